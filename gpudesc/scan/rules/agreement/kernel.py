"""Builds the model of how one function uses memory, and applies the rules between instructions to it."""

from collections.abc import Iterator, Sequence

from gpudesc.findings import RULES, naming
from gpudesc.scan.ir.program import Function
from gpudesc.scan.rules.agreement.allocations import Allocations, tmem_faults
from gpudesc.scan.rules.agreement.boxes import BoxSize, sizes_in
from gpudesc.scan.rules.agreement.buffers import alignment_faults, buffer_faults
from gpudesc.scan.rules.agreement.copies import map_faults, mask_faults
from gpudesc.scan.rules.agreement.coverage import coverage_faults
from gpudesc.scan.rules.agreement.evidence import Evidence
from gpudesc.scan.rules.agreement.feeds import Feeds, Transfer, feed_faults, not_rewritten
from gpudesc.scan.rules.agreement.lifetimes import lifetime_faults
from gpudesc.scan.rules.agreement.maps import GivenMaps, MapResolver
from gpudesc.scan.rules.agreement.phases import Phases
from gpudesc.scan.rules.agreement.slices import slice_faults
from gpudesc.scan.rules.agreement.starts import Starts
from gpudesc.scan.rules.agreement.tiles import Extent, anchored, tiles_of
from gpudesc.scan.rules.agreement.transactions import transaction_faults, unexpected_faults
from gpudesc.scan.rules.agreement.uses import SiteFinding, SiteRef, Uses
from gpudesc.scan.values.facts import Facts

# An instruction's number, an operand, a rule, and which of the rule's checks it is.
_FaultKey = tuple[int, str, str, str]


class KernelModel:
    """One function's copies, operand tiles, mbarrier phases and allocations, and how they relate."""

    def __init__(self, function: Function, uses: Uses, facts: Facts, given: GivenMaps) -> None:
        self._function, self._given = function, given
        self.uses, self.facts, self.layout = uses, facts, facts.layout
        self.evidence = Evidence(facts)
        self.maps = MapResolver(uses.map_edits, given)
        self.transfers = [Transfer.of(copy, self.maps, self.layout) for copy in uses.copies]
        written = {address for each in self.transfers if each.copy.is_load for address in each.addresses}
        self.extents = [Extent.of(tile) for tile in tiles_of(anchored(uses.mmas, written, facts))]
        self._as_copied = not_rewritten(self.extents, uses, facts)
        self.feeds = Feeds(self.transfers, self._as_copied, uses.barriers, self.layout)
        self.phases = Phases(uses, self.transfers)
        self.allocations = Allocations(uses, facts)

    def faults(self) -> Iterator[SiteFinding]:
        """The findings about instructions that some path runs.

        A parameter may choose one of several layouts of shared memory, and the copies of one say nothing about the MMAs
        of another. So each finding must recur in a model of only the blocks that can run together with its instruction.
        """
        suspected = self.suspects()
        among = {frozenset[int](): suspected}
        for key, (first, *_) in suspected.items():
            excluded = self._blocks_excluded_by(first.site)
            if excluded not in among:
                among[excluded] = self._without(excluded).suspects()
            for fault in among[excluded].get(key, ()):
                if self.evidence.shows(fault.site, RULES[fault.finding.rule]):
                    yield fault._replace(finding=naming(fault.finding, *self.maps.built_names))

    def _without(self, blocks: frozenset[int]) -> "KernelModel":
        return KernelModel(self._function, self.uses.without(blocks), self.facts, self._given)

    def suspects(self) -> dict[_FaultKey, list[SiteFinding]]:
        found: dict[_FaultKey, list[SiteFinding]] = {}
        for fault in self._apply_rules():
            found.setdefault((fault.site.number, fault.operand, fault.finding.rule, fault.check), []).append(fault)
        return found

    def _blocks_excluded_by(self, site: SiteRef) -> frozenset[int]:
        by_block = {other.block: other for other in self.uses.sites()}
        can_share_a_cta = self.facts.witnesses.can_share_a_cta
        return frozenset(block for block, other in by_block.items() if not can_share_a_cta(site, other))

    def _apply_rules(self) -> Iterator[SiteFinding]:
        """What the rules find if all the instructions run."""
        uses, facts, layout, evidence = self.uses, self.facts, self.layout, self.evidence
        sees_every_slice = facts.frame.is_whole and not uses.lacks_slices
        starts = Starts(self.extents, self.transfers, layout, evidence)
        of_slices = list(
            slice_faults(self.extents, starts, self.feeds.filled, evidence, sees_every_slice=sees_every_slice)
        )
        yield from of_slices
        yield from alignment_faults(self.transfers, facts, evidence)
        yield from buffer_faults(self.transfers, self.extents, facts, evidence)
        yield from mask_faults(uses.multicast_masks, self._function.cluster)
        yield from map_faults(uses.map_uses, self.maps, facts)
        yield from feed_faults(self.feeds)
        # Elsewhere, the caller may expect or bring the rest.
        if facts.frame.is_whole:
            yield from transaction_faults(self.phases, uses, self.feeds, layout, evidence)
            yield from unexpected_faults(self.phases, uses, layout)
        yield from tmem_faults(uses, self.allocations, facts, evidence)
        yield from lifetime_faults(uses, self.allocations, facts, evidence)
        if sees_every_slice:
            yield from self.faults_of_coverage(of_slices)

    def faults_of_coverage(self, earlier: Sequence[SiteFinding]) -> list[SiteFinding]:
        """A tile that has a finding already gets no second one."""
        blamed = {(fault.site.number, fault.operand) for fault in earlier}
        judged = {
            extent.tile
            for extent in self._as_copied
            if not any(each.is_faulty or (each.site.number, each.name) in blamed for each in extent.tile.slices)
        }
        if not (judged and self.feeds.loads):
            return []
        # The layout that a parameter does not choose would hide the faults of the one that it does.
        first, last = self.uses.mmas[0].site, self.uses.mmas[-1].site
        if first.block != last.block and first.excludes(last):
            by_first, by_last = self._blocks_excluded_by(first), self._blocks_excluded_by(last)
            if last.block in by_first and first.block in by_last:
                variants = self._without(by_first), self._without(by_last)
                return [fault for variant in variants for fault in variant.faults_of_coverage(earlier)]
        shapes = (extent.tile.pattern.shape for extent in self.extents)
        may_be_padded = any(shape.bits != shape.element_bits for shape in shapes)
        sizes: dict[int, BoxSize] = {}
        for phase in self.phases.phases:
            sizes |= sizes_in(phase, self.feeds, may_be_padded=may_be_padded)
        return coverage_faults(self.extents, judged, self.transfers, sizes, self.facts, self.evidence)
