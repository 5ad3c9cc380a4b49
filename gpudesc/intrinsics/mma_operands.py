"""Reads an MMA's descriptors against the instruction and against each other."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from gpudesc.bits.constraint import Qualifiers
from gpudesc.descriptors.reading import Reading, read, with_findings
from gpudesc.enums import Kind, Major
from gpudesc.findings import Finding, rule
from gpudesc.intrinsics.base import Values
from gpudesc.phrases import one_of
from gpudesc.targets import Target

LANE = rule(
    "mma.lane", "9.7.18.10.5", "A, D and the metadata start at tensor-memory lane 0, or all at 16 in half layouts"
)

Readings = Mapping[str, Sequence[Reading]]


def agreed(readings: Sequence[Reading], name: str) -> Any:
    """A field's value if every possible reading has the same, else None."""
    values = {reading.fields.get(name) for reading in readings}
    return values.pop() if len(values) == 1 else None


def major_of(transposed: bool | None) -> Major | None:
    return None if transposed is None else Major.MN if transposed else Major.K


def read_operands(
    values: Values, kind: Kind | None, target: Target, qualifiers: Qualifiers
) -> dict[str, list[Reading]]:
    """A reading for each possible value. Which values go together is not known, so only what all agree on is used."""
    idescs = [read("idesc", known, kind, target, qualifiers) for known in values.get("idesc", ())] if kind else []
    found, in_tmem = {"idesc": idescs}, qualifiers["a_in_tmem"]
    transposed = bool(agreed(idescs, "transpose_a") or agreed(idescs, "transpose_b"))
    for name in ("b",) if in_tmem else ("a", "b"):
        element = agreed(idescs, f"{name}_type")
        use = {
            "major": major_of(agreed(idescs, f"transpose_{name}")),
            "element_bits": element and element.bits,
            "transposed": transposed,
            "lut_b": qualifiers["lut_b"] and name == "b",
        }
        found[name] = [read("smem", known, None, target, use) for known in values.get(name, ())]
    m = agreed(idescs, "m")
    found["zero_column_mask"] = [
        read("zero-column-mask", known, None, target, {"m": m}) for known in values.get("zero_column_mask", ())
    ]
    half = (
        m is None
        or (m == 64 and not qualifiers["ws"])
        or (m == 128 and qualifiers.get("cta_group") != 1 and qualifiers["sparse"])
    )
    lanes = (0, 16) if half else (0,)
    for name in ("d", "metadata", *(["a"] if in_tmem else [])):
        found[name] = []
        for known in values.get(name, ()):
            reading = read("tmem", known._replace(mask=known.mask & 0xFFFFFFFF), None, target)
            if reading.legal and (lane := reading.fields["lane"]) not in (*lanes, None):
                reading = with_findings(reading, LANE.error(f"lane is {lane}, must be {one_of(lanes)} here"))
            found[name].append(reading)
        if agreed(found[name], "lane") in lanes and len(found[name]) == 1:
            lanes = (agreed(found[name], "lane"),)
    return {name: found[name] for name in ("a", "b", *found) if found.get(name)}


def operand_findings(readings: Readings) -> Iterator[Finding]:
    """Each distinct finding of the readings, with its operand named."""
    for name, possible in readings.items():
        for finding in dict.fromkeys(finding for reading in possible for finding in reading.findings):
            yield attrs.evolve(finding, message=f"operand {name}: {finding.message}")
