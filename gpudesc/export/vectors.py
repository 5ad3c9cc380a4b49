"""Seeded test vectors for encoders in any language."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from gpudesc.arguments import to_integer
from gpudesc.descriptors import CLASSES, to_format_name
from gpudesc.descriptors.base import Descriptor, format_of, own_layout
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
    """Test vectors: for each descriptor class, `count` legal ones and `count` that each break one rule.

    >>> from gpudesc.export import vectors
    >>> [(vector["legal"], vector["rule"]) for vector in vectors(format="tmem", count=1)]
    [(True, None), (False, 'tmem.range')]
    """
    seed, count = to_integer(seed, "seed"), to_integer(count, "count")
    if count < 0:
        raise bad_argument(f"count is {quote(count)}, must not be negative")
    classes = [
        cls
        for cls in CLASSES
        if (format is None or format_of(cls).name == to_format_name(format))
        and (kind is None or to_kind(kind) in format_of(cls).kinds)
        and (target is None or to_target(target) in format_of(cls).feature)
    ]
    if not classes:
        raise bad_argument("no descriptor has this format, kind and target together")
    sources = {cls: Descriptors(cls, {"kind": kind, "target": target}) for cls in classes}
    return (vector for cls, source in sources.items() for vector in _vectors(cls, source, Chooser.seeded(seed), count))


def _vectors(
    cls: type[Descriptor], source: Descriptors[Descriptor], chooser: Chooser, count: int
) -> Iterator[dict[str, Any]]:
    form = format_of(cls)

    def vector(
        kind: Kind | None,
        target: Target | None,
        fields: Mapping[str, object] | None,
        value: int | None,
        rule: str | None,
    ) -> dict[str, Any]:
        return {
            "version": FORMAT_VERSION,
            "format": form.name,
            "kind": kind,
            "target": target,
            "legal": rule is None,
            "rule": rule,
            "fields": fields and {name: fields[name] for name in form.declarations},
            "value": None if value is None else hex_value(value, form.width),
        }

    for _ in range(count):
        made = source.legal(chooser)
        yield vector(own_layout(made).kind, made.target, attrs.asdict(made), made.pack(), None)
    for index in range(count):
        rules = source.rules()
        case = source.illegal(chooser, rules[index % len(rules)])
        yield vector(case.kind, case.target, case.fields, case.value, case.rule)
