"""Every stage of a copy is aligned, and what copies and MMAs touch stays inside its variable."""

from collections.abc import Iterator, Sequence

from gpudesc.findings import Finding, rule
from gpudesc.geometry.storage import CHUNK, shared_memory
from gpudesc.intrinsics.model.judge import ALIGNMENT
from gpudesc.scan.addresses.linear import Linear, Role
from gpudesc.scan.addresses.placement import FIRST_ADDRESS, Variable
from gpudesc.scan.addresses.places import is_stepping, lowest, others_keep, staged_values, variable_of
from gpudesc.scan.agreement.feeds import Transfer
from gpudesc.scan.agreement.tiles import Extent
from gpudesc.scan.agreement.uses import Fault, Spot
from gpudesc.scan.facts import Facts
from gpudesc.swizzles import LINE

BUFFER = rule("smem.buffer", "5.1.7", "Every stage of a copy or an operand ends inside its variable")


def alignment_faults(transfers: Sequence[Transfer], facts: Facts) -> Iterator[Fault]:
    """Where the variable itself may be misaligned, only addresses in it that contradict each other are errors."""
    first_in: dict[tuple[str, int], Transfer] = {}
    for transfer in transfers:
        copy = transfer.copy
        alignment = CHUNK if copy.tensor_map is None else LINE
        variable = variable_of(copy.address, facts.layout)
        if variable and others_keep(copy.address, alignment):
            first = first_in.setdefault((variable.name, alignment), transfer)
            if finding := _misalignment(transfer, first, variable, alignment, is_placed=facts.layout.is_exact):
                yield Fault(copy.spot, copy.name, finding)


def _misalignment(
    own: Transfer, first: Transfer, variable: Variable, alignment: int, *, is_placed: bool
) -> Finding | None:
    name, address = own.copy.name, own.addresses[0]
    offset = address - variable.start
    place = f"{name} is {variable.label} + {offset}"
    strides = [abs(factor) for unknown, factor in own.copy.address.terms if factor % alignment]
    is_base_aligned = variable.alignment >= alignment or (is_placed and variable.start % alignment == 0)
    if is_base_aligned and address % alignment:
        hint = f"Use {offset + -offset % alignment}, or another multiple of {alignment}."
        return ALIGNMENT.error(f"{place}, which is not a multiple of {alignment} bytes", hint)
    if strides:
        message = f"the stages of {name} lie {strides[0]} bytes apart, so not all are on a multiple of {alignment}"
        return ALIGNMENT.error(message, f"Pad each stage to {strides[0] + -strides[0] % alignment} bytes.")
    if is_base_aligned:
        return None
    if (distance := abs(address - first.addresses[0])) % alignment:
        message = (
            f"{place}, {distance} bytes from that of the copy {first.copy.spot.place}, so they cannot both be"
            f" on a multiple of {alignment}"
        )
        return ALIGNMENT.error(message, f"Put them a multiple of {alignment} bytes apart.")
    if is_placed and address % alignment and own is first:
        message = f"{place}, and ptxas puts {variable.label} at {variable.start:#x}, off a multiple of {alignment}"
        return ALIGNMENT.note(message, f"Declare {variable.label} with an alignment of {alignment}.")
    return None


def buffer_faults(transfers: Sequence[Transfer], extents: Sequence[Extent], facts: Facts) -> Iterator[Fault]:
    for transfer in transfers:
        copy = transfer.copy
        if transfer.size and (finding := _overrun(copy.spot, copy.name, copy.address, transfer.size, facts)):
            yield Fault(copy.spot, copy.name, finding)
    for extent in extents:
        last = max(extent.tile.slices, key=lambda each: each.start.constant)
        name, span = f"operand {last.name}", last.pattern.span
        if not last.is_faulty and (finding := _overrun(last.spot, name, last.start, span, facts)):
            yield Fault(last.spot, last.name, finding)


def _overrun(spot: Spot, name: str, start: Linear, size: int, facts: Facts) -> Finding | None:
    variable = variable_of(start, facts.layout)
    # With a term such as `warp - 4`, the least value is none that the kernel uses.
    if not variable or (variable.size is None and not all(is_stepping(unknown) for unknown, _ in start.terms)):
        return None
    room = variable.size or shared_memory(facts.target) - (variable.start if facts.layout.is_exact else FIRST_ADDRESS)
    if staged_values(start)[-1] + size - variable.start <= room:
        return None
    # A guard may keep the instruction from the last stage.
    reached = facts.forms.under(start, spot.conditions())
    end = max((staged_values(each)[-1] for each in reached), default=0) + size - variable.start
    if end <= room:
        return None
    has = f"has {room} bytes" if variable.size else f"can have {room} bytes"
    hint = f"Make it {end} bytes, or check the offsets." if variable.size else "Use fewer stages or smaller tiles."
    if lowest(start) + size - variable.start > room and not start.has(Role.CHOICE):
        return BUFFER.error(f"{name} ends at {variable.label} + {end}, but that {has}", hint)
    return BUFFER.warning(f"the last stage of {name} ends at {variable.label} + {end}, but that {has}", hint)
