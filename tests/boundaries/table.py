"""A boundary table: a function that asks gpudesc about one input, and rows that say what the answer must be.

A verdict is the set of (rule, severity) of all findings. In a row's arguments a list means "each of these in turn", so
one statement stands for a row of the ISA's table. A tuple is an ordinary value.
"""

import importlib
import itertools
import pkgutil
from pathlib import Path
from typing import NamedTuple

from gpudesc import DescriptorError

LEGAL = frozenset()
TABLE_MODULES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "tables")])]


def error(*rules):
    return frozenset((rule, "error") for rule in rules)


def warning(*rules):
    return frozenset((rule, "warning") for rule in rules)


def note(*rules):
    return frozenset((rule, "note") for rule in rules)


def without(values, excluded):
    return [value for value in values if value not in excluded]


class Row(NamedTuple):
    arguments: dict
    verdict: frozenset


class Table:
    """Decorates a function that returns findings or raises them. Its defaults are a legal input."""

    def __init__(self, ask, name=None):
        self.ask = ask
        self.name = f"{ask.__module__.rpartition('.')[2]}.{name or ask.__name__}"
        self.rows = []

    def expect(self, verdict, **arguments):
        """Add a row for each combination of the arguments."""
        choices = [value if isinstance(value, list) else [value] for value in arguments.values()]
        for values in itertools.product(*choices):
            self.rows.append(Row(dict(zip(arguments, values, strict=True)), verdict))

    def limit(self, verdict, name, legal, illegal, **others):
        """Add both sides of a limit on the argument `name`. The illegal values get `verdict`."""
        self.expect(LEGAL, **others, **{name: legal})
        self.expect(verdict, **others, **{name: illegal})

    def findings(self, arguments):
        return self.ask(**arguments)

    def verdict(self, arguments):
        """What gpudesc says about an input."""
        try:
            findings = self.findings(arguments)
        except DescriptorError as refusal:
            findings = refusal.findings
        return frozenset((finding.rule, str(finding.severity)) for finding in findings)


def tables_in(module_name):
    module = importlib.import_module(f"tests.boundaries.tables.{module_name}")
    # A loop's variable is a second name for a table.
    return list(dict.fromkeys(value for value in vars(module).values() if isinstance(value, Table)))


def all_tables():
    return [table for module_name in TABLE_MODULES for table in tables_in(module_name)]
