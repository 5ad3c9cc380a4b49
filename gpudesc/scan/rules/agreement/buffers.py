"""The rules that every stage of a copy is aligned, and that copies and MMA operands end inside their variable."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudesc.findings import Finding, explain, naming, rule
from gpudesc.geometry.storage import CHUNK, shared_memory
from gpudesc.intrinsics.model.judge import ALIGNMENT
from gpudesc.ptx.shared_layout import FIRST_ADDRESS, PlacedVariable
from gpudesc.scan.rules.agreement.evidence import Evidence
from gpudesc.scan.rules.agreement.feeds import Transfer
from gpudesc.scan.rules.agreement.tiles import Extent
from gpudesc.scan.rules.agreement.uses import AddressNode, SiteFinding, SiteRef
from gpudesc.scan.values.affine.addresses import lowest, others_keep, staged_values, variable_of
from gpudesc.scan.values.affine.forms import Affine
from gpudesc.scan.values.facts import Facts
from gpudesc.swizzles import LINE

BUFFER = rule("smem.buffer", "5.1.7", "Every stage of a copy or an operand ends inside its variable")

explain(
    BUFFER,
    why="""Neither a bulk copy nor an MMA knows where a variable ends. Past it lie the next variable, often the
        mbarriers, or the end of the CTA's shared memory. The usual cause is a tile or a number of stages that grew
        while the declaration stayed.""",
    example="""
        - .shared .align 128 .b8 tile[1024];
        + .shared .align 128 .b8 tile[2048];
          mbarrier.init.shared.b64 [mbar], 1;
          mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 2048;
          cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [tile], [data], 2048, [mbar];
    """,
    fix="Declare the bytes of all stages, or correct the offsets.",
    exceptions="""The finding is only a warning if only a later stage ends outside, since a launch may never get there.
        The size of dynamic shared memory is not in the kernel, so `scan` takes the most that the target has; `run`
        checks the size that is given.""",
)


def alignment_faults(transfers: Sequence[Transfer], facts: Facts, evidence: Evidence) -> Iterator[SiteFinding]:
    """Misaligned copies. If the variable's alignment is unknown, only copies that contradict each other are errors."""
    first_in: dict[tuple[str, int], Transfer] = {}
    for transfer in transfers:
        copy = transfer.copy
        alignment = CHUNK if copy.tensor_map is None else LINE
        variable = variable_of(copy.address, facts.layout)
        if variable and others_keep(copy.address, alignment):
            first = first_in.setdefault((variable.name, alignment), transfer)
            finding = _misalignment(transfer, first, variable, alignment, is_placed=facts.layout.is_exact)
            if finding and _shows_its_stages(transfer, alignment, evidence):
                yield SiteFinding(copy.site, copy.name, finding)


def _shows_its_stages(transfer: Transfer, alignment: int, evidence: Evidence) -> bool:
    """Whether a later stage is reached, if it is the stride between stages that breaks the alignment."""
    copy = transfer.copy
    if copy.address.step % alignment == 0:
        return True
    return evidence.shows(
        copy.site, ALIGNMENT, lambda visit: (copy.origin.at(visit) - transfer.addresses[0]) % alignment != 0
    )


def _misalignment(
    own: Transfer, first: Transfer, variable: PlacedVariable, alignment: int, *, is_placed: bool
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
            f"{place}, {distance} bytes from that of the copy {first.copy.site.place}, so they cannot both be"
            f" on a multiple of {alignment}"
        )
        hint = f"Put them a multiple of {alignment} bytes apart."
        return naming(ALIGNMENT.error(message, hint), first.copy.site.place)
    if is_placed and address % alignment and own is first:
        message = f"{place}, and ptxas puts {variable.label} at {variable.start:#x}, off a multiple of {alignment}"
        return ALIGNMENT.note(message, f"Declare {variable.label} with an alignment of {alignment}.")
    return None


class _Reach(NamedTuple):
    """The `size` bytes that an instruction touches from `start` on. Messages call that operand `name`."""

    site: SiteRef
    name: str
    start: Affine
    origin: AddressNode
    size: int


def buffer_faults(
    transfers: Sequence[Transfer], extents: Sequence[Extent], facts: Facts, evidence: Evidence
) -> Iterator[SiteFinding]:
    for transfer in transfers:
        copy = transfer.copy
        reach = _Reach(copy.site, copy.name, copy.address, copy.origin, transfer.size or 0)
        if transfer.size and (finding := _overrun(reach, facts, evidence)):
            yield SiteFinding(copy.site, copy.name, finding)
    for extent in extents:
        last = max(extent.tile.slices, key=lambda each: each.start.constant)
        reach = _Reach(last.site, f"operand {last.name}", last.start, last.origin, last.pattern.span)
        if not last.is_faulty and (finding := _overrun(reach, facts, evidence)):
            yield SiteFinding(last.site, last.name, finding)


def _overrun(reach: _Reach, facts: Facts, evidence: Evidence) -> Finding | None:
    site, name, start, origin, size = reach
    variable = variable_of(start, facts.layout)
    if not variable:
        evidence.abstain(site, BUFFER)
        return None
    room = variable.size or shared_memory(facts.target) - (variable.start if facts.layout.is_exact else FIRST_ADDRESS)
    too_far = [address for address in staged_values(start) if address + size - variable.start > room]
    furthest = evidence.greatest(site, BUFFER, origin, too_far)
    if furthest is None:
        return None
    end = furthest + size - variable.start
    has = f"has {room} bytes" if variable.size else f"can have {room} bytes"
    hint = f"Make it {end} bytes, or check the offsets." if variable.size else "Use fewer stages or smaller tiles."
    if lowest(start) in too_far:
        return BUFFER.error(f"{name} ends at {variable.label} + {end}, but that {has}", hint)
    return BUFFER.warning(f"the last stage of {name} ends at {variable.label} + {end}, but that {has}", hint)
