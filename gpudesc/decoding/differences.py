"""What changed between two values, in fields and bytes."""

from collections.abc import Sequence
from typing import Any

import attrs

from gpudesc.decoding.values import decode
from gpudesc.descriptors.base import Packed
from gpudesc.descriptors.reading import Reading, layout_of
from gpudesc.enums import Kind
from gpudesc.findings import bad_argument
from gpudesc.phrases import bit_names
from gpudesc.targets import Target


@attrs.frozen
class Change:
    """One field that differs. `before` or `after` is None where the field is absent or has an illegal code."""

    field: str
    before: Any
    after: Any
    text: str

    def __str__(self) -> str:
        return self.text

    def to_json(self) -> dict[str, Any]:
        return attrs.asdict(self)


def diff(
    before: "str | Packed",
    after: "str | Packed",
    format: str | None = None,
    kind: Kind | str | None = None,
    cta_group: int | None = None,
    target: Target | str | None = None,
    *,
    ws: bool | None = None,
) -> tuple[Change, ...]:
    """The fields in which two values differ. Takes whatever `decode` takes."""
    options: dict[str, Any] = {"format": format, "kind": kind, "cta_group": cta_group, "target": target, "ws": ws}
    return changes(*paired_readings(before, after, **options))


def paired_readings(before: "str | Packed", after: "str | Packed", **options: Any) -> tuple[Reading, Reading]:
    """One reading of each value, under one kind where a kind suits both."""
    olds, news = decode(before, **options), decode(after, **options)
    formats = {olds[0].format, news[0].format}
    if len(formats) > 1 and formats != {"smem", "wgmma"}:
        message = f"the first value reads as {olds[0].format} and the second as {news[0].format}"
        raise bad_argument(message, "Name the format with --as.")
    pairs = [(old, new) for old in olds for new in news if old.kind is new.kind]
    if pairs:
        return pairs[0]
    if olds[0].legal != news[0].legal:
        options["kind"] = (olds if olds[0].legal else news)[0].kind
        return decode(before, **options)[0], decode(after, **options)[0]
    return olds[0], news[0]


def changes(old: Reading, new: Reading) -> tuple[Change, ...]:
    found = [
        Change(name, a, b, f"{name} {a} -> {b}")
        for name in ("format", "kind")
        if (a := getattr(old, name)) != (b := getattr(new, name))
    ]
    common, before, after = old.known_mask & new.known_mask, layout_of(old), layout_of(new)
    for name in dict.fromkeys([*old.fields, *new.fields]):
        sides = [(reading, layout_of(reading).fields.get(name)) for reading in (old, new)]
        if any(field and field.mask & ~common for _, field in sides):
            continue
        # A field that only one format has counts as changed only if it is in use.
        if not all(field for _, field in sides) and not any(f and f.extract(r.value) for r, f in sides):
            continue
        a, b = old.fields.get(name), new.fields.get(name)
        shown = [
            "absent" if not f else f"code {f.extract(r.value)}" if r.fields[name] is None else _word(r.fields[name])
            for r, f in sides
        ]
        if shown[0] != shown[1]:
            suffix = next(field.declared.suffix for _, field in sides if field)
            found.append(Change(name, a, b, _describe(name, a, b, shown, suffix)))
    if before.constant and after.constant and not before.constant.mask & ~common:
        a, b = (before.constant.extract(reading.value) for reading in (old, new))
        found += [Change("version", a, b, f"version {a} -> {b}")] if a != b else []
    a, b = (reading.value & common & layout_of(reading).reserved.mask for reading in (old, new))
    if a != b:
        moves = [f"{bit_names(mask)} {verb}" for mask, verb in ((b & ~a, "set"), (a & ~b, "cleared")) if mask]
        found.append(Change("reserved", a, b, f"reserved {', '.join(moves)}"))
    return tuple(found)


def _word(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _describe(name: str, before: Any, after: Any, shown: Sequence[str], suffix: str) -> str:
    if type(before) is int and type(after) is int:
        return f"{name} {after - before:+}{suffix} ({before} -> {after})"
    return f"{name} {shown[0]} -> {shown[1]}"
