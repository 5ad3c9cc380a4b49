"""Seeded inputs around a table's rows. On them a mutant is compared with the real code, and not with the ISA."""

import random

from gpudesc import ElementType, Kind, Swizzle, Target
from gpudesc.intrinsics import Collector, Mode, Reduction
from gpudesc.memory import DataType, Interleave

ENUMS = [Collector, Mode, Reduction, Interleave, Kind, Target, Swizzle, ElementType, DataType]
VOCABULARIES = [[member.value for member in enum] for enum in ENUMS]


def values_by_argument(rows):
    """What any row gives each argument. One that names members of an enum gets all of them, whether in a row or not."""
    found = {}
    for row in rows:
        for name, value in row.arguments.items():
            found.setdefault(name, {})[value] = None
    pools = {}
    for name, values in found.items():
        words = {value for value in values if isinstance(value, str) and not value.startswith("code ")}
        vocabulary = next((known for known in VOCABULARIES if words and words <= set(known)), [])
        pools[name] = [*values, *(word for word in vocabulary if word not in values)]
    return pools


def nearby(value, chance):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        step = chance.choice([1, 1, 2, 4, 8, 8, 16, 16, 32, 64, 128, 1024])
        return chance.choice([value + step, value - step, value + step, value - step, value * 2, value // 2])
    if isinstance(value, tuple) and value:
        index = chance.randrange(len(value))
        return (*value[:index], nearby(value[index], chance), *value[index + 1 :])
    return value


def sweep(table, neighbours, count):
    """Rows with one to three arguments changed: to another row's value, or to a number nearby."""
    chance = random.Random(table.name)
    # Tables that ask through one function lend each other their arguments.
    pools = values_by_argument(row for other in neighbours if other.ask is table.ask for row in other.rows)
    seen = {frozenset(row.arguments.items()) for row in table.rows}
    for _ in range(count):
        arguments = dict(chance.choice(table.rows).arguments)
        for name in chance.choices(list(pools), k=chance.choice([1, 1, 2, 3])):
            if name not in arguments or chance.random() < 0.5:
                arguments[name] = chance.choice(pools[name])
            if chance.random() < 0.5:
                arguments[name] = nearby(arguments[name], chance)
        if frozenset(arguments.items()) not in seen:
            seen.add(frozenset(arguments.items()))
            yield arguments
