"""Records the uses of memory that each instruction makes, from the effects that its family declares."""

import functools
from typing import TypeVar

from gpudesc.geometry.storage import CHUNK
from gpudesc.geometry.tmem import COLUMN_BITS
from gpudesc.intrinsics.model import effects
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.form import Form
from gpudesc.intrinsics.model.mma_operands import agreed, first_lanes
from gpudesc.intrinsics.model.operands import constant
from gpudesc.ptx.declarations import PtxSpace
from gpudesc.scan.ir.graph import ADDRESS_WIDTH, OFFSET_BITS, WORD
from gpudesc.scan.ir.leaves import LoadedValue
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.sites import MAP_COPY, NodeOf, Site, completes_bytes
from gpudesc.scan.rules.agreement.uses import (
    AddressNode,
    Allocation,
    BarrierInit,
    CopyUse,
    Deallocation,
    ExpectTx,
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

E = TypeVar("E")

_ACCESSES = (effects.Reads, effects.Writes)
_MAY_BE_SHARED = (PtxSpace.SHARED, PtxSpace.SHARED_CLUSTER, PtxSpace.GENERIC)
# CUTLASS keeps a scale id above these bits of an address in tensor memory.
TMEM_BITS = 30


class Recorder:
    """Sees the instructions of one function in order, and collects their `uses`."""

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
            self._record(_AffineOperands(self._facts, site, draft, draft.form, node_of), ref, verdict)
        elif site.opcode.startswith(MAP_COPY) and node_of and len(site.lifted.texts) > 1:
            target, source = (node_of(text.strip("[] \t"), ADDRESS_WIDTH) for text in site.lifted.texts[:2])
            addresses = [self._facts.affine.solve(node).modulo(WORD) for node in (target, source)]
            self.uses.map_edits.append(MapEdit(ref, addresses[0], source=addresses[1]))
        else:
            self._record_unread(site)

    def _record_unread(self, site: Site) -> None:
        """An instruction that is not modelled declares no effects, so its opcode must tell what it may do."""
        uses, opcode = self.uses, site.opcode.removeprefix("llvm.nvvm.")
        uses.lacks_slices |= "mma" in opcode
        uses.lacks_expectations |= "expect" in opcode
        uses.lacks_allocations |= "alloc" in opcode
        if completes_bytes(opcode):
            uses.other_completions.append(self._last_address(site))

    def _last_address(self, site: Site) -> Affine | None:
        """The mbarrier of an instruction that is not modelled: the last of its operands in brackets."""
        node_of, addresses = site.lifted.node_of, [text for text in site.lifted.texts if text.startswith("[")]
        if not (node_of and addresses):
            return None
        return self._facts.affine.solve(node_of(addresses[-1].strip("[] \t"), WORD)).modulo(OFFSET_BITS)

    def _record(self, operands: "_AffineOperands", ref: SiteRef, verdict: Verdict) -> None:
        uses, form = self.uses, operands.form
        in_tmem = self._record_tmem(operands, ref, verdict)
        copy = None
        for effect in operands.effects:
            match effect:
                case effects.Multiplies():
                    self._record_mma(effect, operands, ref, verdict, in_tmem)
                case effects.Copies():
                    uses.copies.append(copy := _copy(effect, operands, ref))
                case effects.Multicasts(mask):
                    uses.multicast_masks.append(Multicast(ref, operands.mask(mask)))
                case effects.Inits(mbarrier, arrivals):
                    uses.barriers.append(BarrierInit(ref, operands.offset(mbarrier), operands.number(arrivals)))
                case effects.Expects(mbarrier, size):
                    address, is_remote = operands.offset(mbarrier), operands.is_remote(mbarrier)
                    arrives = operands.effect(effects.Arrives) is not None
                    uses.expectations.append(ExpectTx(ref, address, operands.number(size), is_remote, arrives))
                case effects.Arrives(after=effects.Queue.TCGEN05):
                    uses.has_commit = True
                case effects.Allocates(slot, columns, exclusive):
                    count = operands.number(columns)
                    uses.allocations.append(Allocation(ref, operands.offset(slot), count, form.flag(exclusive)))
                case effects.Frees(name, columns, exclusive):
                    address, count = operands.affine(name).modulo(WORD), operands.number(columns)
                    uses.deallocations.append(Deallocation(ref, address, count, form.flag(exclusive)))
                case effects.Relinquishes():
                    uses.relinquishes.append(ref)
                case effects.EditsMap(tensor_map, field, dimension, value):
                    key = str(form.traits[field]), form.number(dimension) or 0
                    address = operands.affine(tensor_map).modulo(WORD)
                    uses.map_edits.append(MapEdit(ref, address, key, operands.number(value).value))
        # A prefetch has no effects, but must suit its map too.
        coordinates = operands.draft.fields.get("coordinates")
        if isinstance(coordinates, tuple) and coordinates:
            first = functools.partial(operands.affine_of_text, str(coordinates[0]))
            uses.map_uses.append(MapUse(ref, operands.draft, operands.affine("tensor_map").modulo(WORD), first, copy))

    def _record_tmem(self, operands: "_AffineOperands", ref: SiteRef, verdict: Verdict) -> dict[str, TmemUse]:
        found = {}
        for name, extent in verdict.tmem_extents.items():
            if name not in operands.site.lifted.operands:
                continue
            limits = {each.lanes for each in operands.accesses(name)}
            lanes: tuple[int, ...] = ()
            if effects.Lanes.MMA in limits:
                lanes = first_lanes(operands.form, agreed(verdict.descriptors.get("idesc", ()), "m", int))
            found[name] = TmemUse(
                site=ref,
                name=name,
                address=self._with_one_load(operands.affine(name).modulo(TMEM_BITS)),
                extent=extent,
                lanes=lanes,
                is_in_one_warp=effects.Lanes.ONE_WARP in limits,
                is_faulty=name in verdict.faulty,
                origin=AddressNode(operands.node(name), COLUMN_BITS),
            )
        self.uses.tmem += found.values()
        return found

    def _with_one_load(self, address: Affine) -> Affine:
        """The address, with each load from one slot replaced by the first such load, so that addresses can be compared.

        Some kernels load the address of their allocation anew for each instruction.
        """
        for unknown, factor in address.terms:
            if slot := slot_of(unknown, self._facts):
                first = self._first_loads.setdefault(slot, unknown)
                return address.minus(Affine.of(unknown, factor)).plus(Affine.of(first, factor))
        return address

    def _record_mma(
        self,
        product: effects.Multiplies,
        operands: "_AffineOperands",
        ref: SiteRef,
        verdict: Verdict,
        in_tmem: dict[str, TmemUse],
    ) -> None:
        slices = {}
        for name, pattern in verdict.patterns.items():
            start = operands.affine(name).modulo(self._start_bits).times(CHUNK)
            origin = AddressNode(operands.node(name), self._start_bits, CHUNK)
            slices[name] = SliceUse(ref, name, start, pattern, name in verdict.faulty, origin)
        if any(name in verdict.descriptors and name not in slices for name in (product.a, product.b)):
            self.uses.lacks_slices = True
        fields = operands.draft.fields
        registers = fields[product.a]
        mma = MmaUse(
            site=ref,
            accumulator=in_tmem[product.d].address if product.d in in_tmem else operands.site.accumulator,
            overwrites=constant(fields[product.accumulates]) == 0,
            a=slices.get(product.a),
            b=slices.get(product.b),
            a_in_tmem=in_tmem.get(product.a),
            a_register=operands.node_of(str(registers[0]), WORD) if isinstance(registers, tuple) else None,
        )
        self.uses.mmas.append(mma)


def slot_of(unknown: Unknown, facts: Facts) -> Affine | None:
    """The shared-memory address from which a value was loaded, or None if it is no such load."""
    load = unknown.origin
    if load and isinstance(load.op, LoadedValue) and load.op.space in _MAY_BE_SHARED:
        return facts.affine.solve(load.args[0]).modulo(OFFSET_BITS)
    return None


class _AffineOperands:
    """One instruction's effects, and its operands as affine forms. Methods take the name of an operand's field."""

    def __init__(self, facts: Facts, site: Site, draft: Draft, form: Form, node_of: NodeOf) -> None:
        self.facts, self.site, self.draft, self.form, self.node_of = facts, site, draft, form, node_of
        self.effects = draft.effects

    def effect(self, kind: type[E]) -> E | None:
        return next((each for each in self.effects if isinstance(each, kind)), None)

    def accesses(self, name: str) -> list[effects.Reads | effects.Writes]:
        return [each for each in self.effects if isinstance(each, _ACCESSES) and each.operand == name]

    def node(self, name: str) -> Node:
        return self.site.lifted.operands.get(name) or self.node_of(str(self.draft.fields[name]), WORD)

    def affine(self, name: str) -> Affine:
        return self.facts.affine.solve(self.node(name))

    def affine_of_text(self, text: str) -> Affine:
        return self.facts.affine.solve(self.node_of(text, WORD))

    def offset(self, name: str) -> Affine:
        """An address in shared memory, without the bits that say which CTA's it is."""
        return self.affine(name).modulo(OFFSET_BITS)

    def is_remote(self, name: str) -> bool:
        """Whether the bits above an address's offset are other than the CTA's own rank."""
        terms = self.affine(name).modulo(WORD).terms
        return [unknown for unknown, factor in terms if factor % (1 << OFFSET_BITS) == 0] != [self.facts.affine.rank]

    def number(self, name: str, bits: int = WORD) -> Affine:
        return self.facts.affine.algebra.low_bits(self.affine(name), bits)

    def mask(self, name: str) -> Affine:
        return self.number(name, self.form.shared.number("multicast_bits") or WORD)


def _copy(copies: effects.Copies, operands: _AffineOperands, ref: SiteRef) -> CopyUse:
    is_load = any(each.memory is effects.Memory.SHARED for each in operands.accesses(copies.dst))
    name, other = (copies.dst, copies.src) if is_load else (copies.src, copies.dst)
    completes, multicasts = operands.effect(effects.Completes), operands.effect(effects.Multicasts)
    return CopyUse(
        site=ref,
        form=operands.form,
        name=name,
        is_load=is_load,
        address=operands.offset(name),
        origin=AddressNode(operands.node(name), OFFSET_BITS),
        barrier=operands.offset(completes.mbarrier) if completes else None,
        is_remote=completes is not None and operands.is_remote(completes.mbarrier),
        size=operands.number(copies.size) if copies.size else None,
        tensor_map=operands.affine(other).modulo(WORD) if copies.coordinates else None,
        multicast_mask=operands.mask(multicasts.mask) if multicasts else None,
    )
