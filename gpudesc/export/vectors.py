"""Seeded test vectors for encoders in any language."""

from collections.abc import Iterator
from typing import Any

import attrs

from gpudesc.arguments import to_integer
from gpudesc.descriptors import CLASSES, to_format_name
from gpudesc.enums import Kind, to_kind
from gpudesc.export.tables import FORMAT_VERSION
from gpudesc.findings import bad_argument
from gpudesc.phrases import hex_value, quote
from gpudesc.samples.choices import Chooser
from gpudesc.samples.descriptors import Descriptors
from gpudesc.targets import Target, to_target


def vectors(
    *,
    seed: int = 0,
    count: int = 100,
    format: str | None = None,
    kind: Kind | str | None = None,
    target: Target | str | None = None,
) -> Iterator[dict[str, Any]]:
    """For each descriptor class, `count` legal vectors and `count` that each break one rule, the rules in turn."""
    seed, count = to_integer(seed, "seed"), to_integer(count, "count")
    if count < 0:
        raise bad_argument(f"count is {quote(count)}, must not be negative")
    classes = [
        cls
        for cls in CLASSES
        if (format is None or cls._format.name == to_format_name(format))
        and (kind is None or to_kind(kind) in cls._format.kinds)
        and (target is None or to_target(target) in cls._format.feature)
    ]
    if not classes:
        raise bad_argument("no descriptor has this format, kind and target together")
    sources = {cls: Descriptors(cls, {"kind": kind, "target": target}) for cls in classes}
    return (vector for cls, source in sources.items() for vector in _vectors(cls, source, Chooser.seeded(seed), count))


def _vectors(cls: Any, source: Descriptors, chooser: Chooser, count: int) -> Iterator[dict[str, Any]]:
    def vector(kind: Any, target: Any, fields: Any, value: int | None, rule: str | None) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "format": cls._format.name,
            "kind": kind,
            "target": target,
            "legal": rule is None,
            "rule": rule,
            "fields": fields and {name: fields[name] for name in cls._format.declarations},
            "value": None if value is None else hex_value(value, cls._format.width),
        }

    for _ in range(count):
        made = source.legal(chooser)
        yield vector(made._layout.kind, made.target, attrs.asdict(made), made.pack(), None)
    for index in range(count):
        case = source.illegal(chooser, (rules := source.rules())[index % len(rules)])
        yield vector(case.kind, case.target, case.fields, case.value, case.rule)
