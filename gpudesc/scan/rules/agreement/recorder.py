"""Turns each checked instruction into the uses of memory that it makes."""

import functools

from gpudesc.geometry.storage import CHUNK
from gpudesc.geometry.tmem import COLUMN_BITS
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.form import Form
from gpudesc.intrinsics.model.mma_operands import agreed, first_lanes
from gpudesc.intrinsics.model.operands import constant
from gpudesc.ptx.declarations import Space
from gpudesc.scan.ir.graph import ADDRESS_WIDTH, OFFSET_BITS, WORD
from gpudesc.scan.ir.leaves import LoadedValue
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.sites import MAP_COPY, NodeOf, Site, completes_bytes
from gpudesc.scan.rules.agreement.uses import (
    AddressNode,
    CopyUse,
    Count,
    MapEdit,
    MapUse,
    MmaUse,
    Multicast,
    SiteFinding,
    SiteRef,
    SliceUse,
    TmemUse,
    Uses,
)
from gpudesc.scan.rules.checks.certainty import Verdict
from gpudesc.scan.values.affine.forms import Affine, Unknown
from gpudesc.scan.values.bits.fields import matrix_fields
from gpudesc.scan.values.facts import Facts

# By family: the operand that lies in the shared memory of the CTA that gets the bytes, or else of the one that sends.
_SHARED_OPERAND = {
    "bulk-load": "dst",
    "tensor-load": "dst",
    "bulk-cluster-copy": "dst",
    "bulk-store": "src",
    "tensor-store": "src",
    "tensor-reduce": "src",
    "bulk-reduce": "src",
}
_MAY_BE_SHARED = (Space.SHARED, Space.SHARED_CLUSTER, Space.GENERIC)
_ON_MMA_LANES = ("d", "a", "metadata")
# CUTLASS keeps a scale id above these bits of an address in tensor memory.
TMEM_BITS = 30


class Recorder:
    """Fills `uses` for one function."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._start_bits = matrix_fields(facts.target).start_address.bit_length()
        self._first_loads: dict[Affine, Unknown] = {}
        self.uses = Uses()
        # What is wrong with operands by themselves.
        self.own_faults: list[SiteFinding] = []

    def see(self, number: int, site: Site, verdict: Verdict) -> None:
        draft, node_of = site.lifted.draft, site.lifted.node_of
        family = draft.family.name if draft else "tensormap"
        ref = SiteRef(
            number,
            site.line,
            site.source,
            site.opcode,
            family,
            site.block,
            site.conditions,
            site.offset,
            site.inlined_at,
        )
        self.own_faults += [
            SiteFinding(ref, name, finding) for name, found in verdict.faulty.items() for finding in found
        ]
        if draft and draft.form and node_of and not site.lifted.reason:
            self._record(_AffineOperands(self._facts, site, draft, node_of), ref, draft.form, verdict)
        elif site.opcode.startswith(MAP_COPY) and node_of and len(site.lifted.texts) > 1:
            target, source = (node_of(text.strip("[] \t"), ADDRESS_WIDTH) for text in site.lifted.texts[:2])
            addresses = [self._facts.affine.solve(node).modulo(WORD) for node in (target, source)]
            self.uses.map_edits.append(MapEdit(ref, addresses[0], source=addresses[1]))
        else:
            opcode = site.opcode.removeprefix("llvm.nvvm.")
            self.uses.unread.add(opcode)
            if completes_bytes(opcode):
                self.uses.other_completions.append(self._last_address(site))

    def _last_address(self, site: Site) -> Affine | None:
        """The mbarrier of an instruction that is not modelled: the last of its operands in brackets."""
        node_of, addresses = site.lifted.node_of, [text for text in site.lifted.texts if text.startswith("[")]
        if not (node_of and addresses):
            return None
        return self._facts.affine.solve(node_of(addresses[-1].strip("[] \t"), WORD)).modulo(OFFSET_BITS)

    def _record(self, operands: "_AffineOperands", ref: SiteRef, form: Form, verdict: Verdict) -> None:
        uses, family = self.uses, ref.family
        in_tmem = self._record_tmem(operands, ref, form, verdict)
        if form.shared.has("multicast_mask"):
            uses.multicast_masks.append(Multicast(ref, operands.mask(form)))
        coordinates = operands.draft.fields.get("coordinates")
        if isinstance(coordinates, tuple) and coordinates:
            name = _SHARED_OPERAND.get(family, "")
            first = functools.partial(_form_of, self._facts, operands.node_of, str(coordinates[0]))
            tensor_map, address = operands.form("tensor_map").modulo(WORD), operands.offset(name) if name else None
            uses.map_uses.append(MapUse(ref, operands.draft, tensor_map, first, name, address))
        if family == "wgmma" or family.startswith("tcgen05.mma"):
            self._record_mma(operands, ref, verdict, in_tmem)
        elif family in _SHARED_OPERAND:
            uses.copies.append(_copy(operands, ref, form))
        elif family in ("mbarrier.expect_tx", "mbarrier.arrive.expect_tx"):
            is_remote = operands.is_remote("mbarrier")
            uses.expectations.append(Count(ref, operands.offset("mbarrier"), operands.number("size"), is_remote))
        elif family == "mbarrier.init":
            uses.barriers.append(Count(ref, operands.offset("mbarrier"), operands.number("count")))
        elif family == "tcgen05.alloc":
            slot, columns = operands.offset("dst"), operands.number("columns")
            uses.allocations.append(Count(ref, slot, columns, is_exclusive=form.flag("exclusive")))
        elif family == "tcgen05.dealloc":
            address, columns = operands.form("address").modulo(WORD), operands.number("columns")
            uses.deallocations.append(Count(ref, address, columns, is_exclusive=form.flag("exclusive")))
        elif family == "tcgen05.relinquish_alloc_permit":
            uses.relinquishes.append(ref)
        elif family == "tcgen05.commit":
            uses.has_commit = True
        elif family == "tensormap.replace":
            field = str(form.traits["field"]), form.number("index") or 0
            address = operands.form("tensor_map").modulo(WORD)
            uses.map_edits.append(MapEdit(ref, address, field, operands.number("value").value))

    def _record_tmem(
        self, operands: "_AffineOperands", ref: SiteRef, form: Form, verdict: Verdict
    ) -> dict[str, TmemUse]:
        found = {}
        for name, extent in verdict.tmem_extents.items():
            if name not in operands.site.lifted.operands:
                continue
            lanes: tuple[int, ...] = ()
            if name in _ON_MMA_LANES:
                lanes = first_lanes(form, agreed(verdict.descriptors.get("idesc", ()), "m", int))
            address = self._with_one_load(operands.form(name).modulo(TMEM_BITS))
            origin = AddressNode(operands.node(name), COLUMN_BITS)
            found[name] = TmemUse(ref, name, address, extent, lanes, name in verdict.faulty, origin)
        self.uses.tmem += found.values()
        return found

    def _with_one_load(self, address: Affine) -> Affine:
        """Some kernels load the address of their allocation anew for each instruction. One load stands for all."""
        for unknown, factor in address.terms:
            if (slot := slot_of(unknown, self._facts)) and not slot.terms:
                first = self._first_loads.setdefault(slot, unknown)
                return address.minus(Affine.of(unknown, factor)).plus(Affine.of(first, factor))
        return address

    def _record_mma(
        self, operands: "_AffineOperands", ref: SiteRef, verdict: Verdict, in_tmem: dict[str, TmemUse]
    ) -> None:
        slices = {}
        for name, pattern in verdict.patterns.items():
            start = operands.form(name).modulo(self._start_bits).times(CHUNK)
            origin = AddressNode(operands.node(name), self._start_bits, CHUNK)
            slices[name] = SliceUse(ref, name, start, pattern, name in verdict.faulty, origin)
        if any(name in verdict.descriptors and name not in slices for name in ("a", "b")):
            self.uses.has_unknown_slices = True
        fields = operands.draft.fields
        registers = fields.get("a_registers")
        mma = MmaUse(
            site=ref,
            accumulator=in_tmem["d"].address if "d" in in_tmem else operands.site.accumulator,
            overwrites=constant(fields["enable_input_d"]) == 0,
            a=slices.get("a"),
            b=slices.get("b"),
            a_in_tmem=in_tmem.get("a"),
            a_register=operands.node_of(str(registers[0]), WORD) if isinstance(registers, tuple) else None,
        )
        self.uses.mmas.append(mma)


def slot_of(unknown: Unknown, facts: Facts) -> Affine | None:
    """The address in shared memory from which a value was loaded, if it may have been."""
    load = unknown.origin
    if load and isinstance(load.op, LoadedValue) and load.op.space in _MAY_BE_SHARED:
        return facts.affine.solve(load.args[0]).modulo(OFFSET_BITS)
    return None


class _AffineOperands:
    """The affine forms of one instruction's operands."""

    def __init__(self, facts: Facts, site: Site, draft: Draft, node_of: NodeOf) -> None:
        self.facts, self.site, self.draft, self.node_of = facts, site, draft, node_of

    def node(self, name: str) -> Node:
        return self.site.lifted.operands.get(name) or self.node_of(str(self.draft.fields[name]), WORD)

    def form(self, name: str) -> Affine:
        return self.facts.affine.solve(self.node(name))

    def offset(self, name: str) -> Affine:
        """An address in shared memory, whichever CTA's that is."""
        return self.form(name).modulo(OFFSET_BITS)

    def is_remote(self, name: str) -> bool:
        """Whether the bits above an address's offset are other than the CTA's own rank."""
        above = [unknown for unknown, factor in self.form(name).modulo(WORD).terms if factor % (1 << OFFSET_BITS) == 0]
        return above != [self.facts.affine.rank]

    def number(self, name: str, bits: int = WORD) -> Affine:
        return self.facts.affine.algebra.low_bits(self.form(name), bits)

    def mask(self, form: Form) -> Affine:
        return self.number("multicast_mask", form.shared.number("multicast_bits") or WORD)


def _copy(operands: _AffineOperands, ref: SiteRef, form: Form) -> CopyUse:
    has_barrier = form.shared.has("mbarrier")
    name = "dst" if has_barrier else _SHARED_OPERAND[ref.family]
    return CopyUse(
        site=ref,
        form=form,
        name=name,
        address=operands.offset(name),
        origin=AddressNode(operands.node(name), OFFSET_BITS),
        barrier=operands.offset("mbarrier") if has_barrier else None,
        is_remote=has_barrier and operands.is_remote("mbarrier"),
        size=operands.number("size") if form.shared.has("size") else None,
        tensor_map=operands.form("tensor_map").modulo(WORD) if form.shared.has("tensor_map") else None,
        multicast_mask=operands.mask(form) if form.shared.has("multicast_mask") else None,
    )


def _form_of(facts: Facts, node_of: NodeOf, text: str) -> Affine:
    return facts.affine.solve(node_of(text, WORD))
