"""What differs between two tensor maps: their arguments, and what else their bytes hold."""

from collections.abc import Iterator, Mapping

from gpudesc.decoding.differences import Change
from gpudesc.memory.maps.codec import Stored
from gpudesc.memory.tensor_map import BytesReport, MapReport, bytes_of
from gpudesc.phrases import bit_names

_ABSENT = "absent"


def map_changes(old: MapReport, new: MapReport) -> list[Change]:
    before, after = _entries(old), _entries(new)
    if None in (before["address"], after["address"]):
        # An address that was left out may be any.
        del before["address"], after["address"]
    changes = list(_changes(before, after))
    old_bytes, new_bytes = _stored(old), _stored(new)
    if old_bytes and new_bytes and (isinstance(old, BytesReport) or isinstance(new, BytesReport)):
        common = min(len(old_bytes.data), len(new_bytes.data))
        changes += _byte_changes(Stored(old_bytes.data[:common]), Stored(new_bytes.data[:common]))
    return changes


def _stored(report: MapReport) -> Stored | None:
    data = report.data if isinstance(report, BytesReport) else bytes_of(report)
    return Stored(data) if data else None


def _entries(report: MapReport) -> dict[str, object]:
    """The arguments, with each entry of an array by itself."""
    entries: dict[str, object] = {"rank": len(report.fields["dims"])}
    for name, value in report.fields.items():
        if isinstance(value, tuple):
            entries |= {f"{name}[{index}]": entry for index, entry in enumerate(value)}
        else:
            entries[name] = value
    return entries


def _changes(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[Change]:
    for name in dict.fromkeys([*old, *new]):
        before, after = old.get(name), new.get(name)
        if before == after:
            continue
        if type(before) is not int or type(after) is not int:
            yield Change(name, before, after, f"{name} {_shown(old, name)} -> {_shown(new, name)}")
        elif name == "address":
            text = f"address {after - before:+} bytes ({before:#x} -> {after:#x})"
            yield Change(name, f"{before:#018x}", f"{after:#018x}", text)
        else:
            yield Change(name, before, after, f"{name} {after - before:+} ({before} -> {after})")


def _shown(entries: Mapping[str, object], name: str) -> str:
    value = entries.get(name, _ABSENT)
    if value is None:
        return "illegal"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _byte_changes(old: Stored, new: Stored) -> Iterator[Change]:
    yield from _changes(old.producer_fields(), new.producer_fields())
    before, after = old.unexplained_bits(), new.unexplained_bits()
    if before != after:
        flips = {"set": after & ~before, "cleared": before & ~after}
        text = ", ".join(f"{bit_names(mask)} {verb}" for verb, mask in flips.items() if mask)
        yield Change("other", hex(before), hex(after), f"outside the arguments: {text}")
