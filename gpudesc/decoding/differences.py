"""Compares two descriptors field by field."""

import functools
from collections.abc import Iterator
from typing import Any

import attrs

from gpudesc.bits.field import Field
from gpudesc.decoding.values import decode
from gpudesc.descriptors.base import Packed
from gpudesc.descriptors.reading import Reading, layout_of
from gpudesc.enums import Kind
from gpudesc.findings import bad_argument
from gpudesc.phrases import bit_names
from gpudesc.targets import Target


@attrs.frozen
class Change:
    """One field that differs. `before` or `after` is None where the field is absent or has an illegal code.

    >>> from gpudesc import diff
    >>> (change,) = diff(0x4000404000010040, 0x4000404000010042)
    >>> change.field, change.before, change.after
    ('start_address', 1024, 1056)
    """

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
    """The fields in which two values differ. Takes whatever `decode` takes.

    >>> from gpudesc import diff
    >>> [str(change) for change in diff("0x08400490", "0x08200490")]
    ['n -128 (256 -> 128)']
    """
    return changes(*paired_readings(before, after, format, kind, cta_group, target, ws=ws))


def paired_readings(
    before: "str | Packed",
    after: "str | Packed",
    format: str | None,
    kind: Kind | str | None,
    cta_group: int | None,
    target: Target | str | None,
    *,
    ws: bool | None,
) -> tuple[Reading, Reading]:
    """One reading of each value, under one kind where a kind suits both."""
    decoded = functools.partial(decode, format=format, cta_group=cta_group, target=target, ws=ws)
    olds, news = decoded(before, kind=kind), decoded(after, kind=kind)
    formats = {olds[0].format, news[0].format}
    if len(formats) > 1 and formats != {"smem", "wgmma"}:
        message = f"the first value reads as {olds[0].format} and the second as {news[0].format}"
        raise bad_argument(message, "Name the format with --as.")
    pairs = [(old, new) for old in olds for new in news if old.kind is new.kind]
    if pairs:
        return pairs[0]
    if olds[0].legal != news[0].legal:
        kind = olds[0].kind if olds[0].legal else news[0].kind
        return decoded(before, kind=kind)[0], decoded(after, kind=kind)[0]
    return olds[0], news[0]


def changes(old: Reading, new: Reading) -> tuple[Change, ...]:
    found = []
    for name, before, after in (("format", old.format, new.format), ("kind", old.kind, new.kind)):
        if before != after:
            found.append(Change(name, before, after, f"{name} {before} -> {after}"))
    for name in dict.fromkeys([*old.fields, *new.fields]):
        found += _field_change(name, old, new)
    return (*found, *_version_change(old, new), *_reserved_change(old, new))


def _is_known_in_both(field: Field, old: Reading, new: Reading) -> bool:
    return not field.mask & ~(old.known_mask & new.known_mask)


def _field_change(name: str, old: Reading, new: Reading) -> Iterator[Change]:
    sides = [(reading, layout_of(reading).fields[name]) for reading in (old, new) if name in reading.fields]
    if not all(_is_known_in_both(field, old, new) for _, field in sides):
        return
    reading, field = sides[0]
    # A field that only one format has counts as changed only if it is in use.
    if len(sides) == 1 and not field.extract(reading.value):
        return
    if _shown(old, name) == _shown(new, name):
        return
    before, after = old.fields.get(name), new.fields.get(name)
    if type(before) is int and type(after) is int:
        yield Change(name, before, after, f"{name} {after - before:+}{field.declared.suffix} ({before} -> {after})")
    else:
        yield Change(name, before, after, f"{name} {_shown(old, name)} -> {_shown(new, name)}")


def _shown(reading: Reading, name: str) -> str:
    if name not in reading.fields:
        return "absent"
    value = reading.fields[name]
    if value is None:
        return f"code {layout_of(reading).fields[name].extract(reading.value)}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _version_change(old: Reading, new: Reading) -> Iterator[Change]:
    version = layout_of(old).constant
    if version and layout_of(new).constant and _is_known_in_both(version, old, new):
        before, after = version.extract(old.value), version.extract(new.value)
        if before != after:
            yield Change("version", before, after, f"version {before} -> {after}")


def _reserved_change(old: Reading, new: Reading) -> Iterator[Change]:
    common = old.known_mask & new.known_mask
    before, after = (reading.value & common & layout_of(reading).reserved.mask for reading in (old, new))
    if before != after:
        flips = {"set": after & ~before, "cleared": before & ~after}
        text = ", ".join(f"{bit_names(mask)} {verb}" for verb, mask in flips.items() if mask)
        yield Change("reserved", before, after, f"reserved {text}")
