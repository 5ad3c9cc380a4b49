"""The rules that an mbarrier expects the bytes that its copies bring, and that those copies do not overlap."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

from gpudesc.findings import Finding, explain, naming, rule
from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.scan.rules.agreement.evidence import Evidence
from gpudesc.scan.rules.agreement.feeds import Feed, Feeds, Transfer
from gpudesc.scan.rules.agreement.phases import MOST_COMPARED, Phase, Phases, together
from gpudesc.scan.rules.agreement.uses import SiteFinding, Uses, places
from gpudesc.scan.values.affine.addresses import is_stepping, lowest, may_meet, stages_of, variable_of
from gpudesc.scan.values.affine.forms import RINGS, Affine, Terms

EXPECTED_BYTES = rule("mbarrier.bytes", "9.7.15.16.14", "An mbarrier expects the bytes that the copies on it bring")
COPY_OVERLAP = rule(
    "copy.overlap", "9.7.10.28", "The copies of one phase, and the stages of one copy, write different bytes"
)

explain(
    EXPECTED_BYTES,
    why="""An mbarrier's phase completes when its arrivals are in and the copies have brought the bytes that `expect_tx`
        announced. If it announces too few, the wait can end before the data is there, or never. If it announces too
        many, the wait never ends.""",
    example="""
          mbarrier.init.shared.b64 [mbar], 1;
        - mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 1024;
        + mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 2048;
          cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [smem], [data], 1024, [mbar];
          cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [smem+1024], [data+1024], 1024, [mbar];
    """,
    fix="""Expect the sum of all copies that complete on the mbarrier in one phase. Count bytes, not elements. A tensor
        copy counts its whole box, even where that lies outside the tensor.""",
    exceptions="""The size of a tensor copy is in its map. Without `--map`, `scan` only warns if the count is less than
        the MMAs read, or more than there is room for. It allows for bytes that may come from another CTA and for
        threads that each expect a share, and does not judge a device function or an excerpt.""",
)
explain(
    COPY_OVERLAP,
    why="""Asynchronous copies complete in any order, so bytes that two of them write hold the data of either. A copy
        that runs into the next pipeline stage overwrites a tile that an MMA may still be reading. The usual cause is an
        offset in elements, or a box that grew while the offsets stayed.""",
    example="""
          mbarrier.init.shared.b64 [mbar], 1;
          mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 2048;
          cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [smem], [data], 1024, [mbar];
        - cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [smem+512], [data+1024], 1024, [mbar];
        + cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [smem+1024], [data+1024], 1024, [mbar];
    """,
    fix="Put the destinations, and the stages, at least as many bytes apart as a copy writes.",
    exceptions="""The finding is only a warning. Only loads that complete in the same phase of one mbarrier are
        compared, so memory may be reused later. A tensor copy is judged only if its map is known.""",
)


def transaction_faults(
    phases: Phases, uses: Uses, feeds: Feeds, layout: SharedLayout, evidence: Evidence
) -> Iterator[SiteFinding]:
    paired = {each.site.number for phase in phases.phases if phase.most_runs for each in phase.expectations}
    for expectation in uses.expectations:
        if expectation.site.number not in paired and not uses.other_completions:
            evidence.abstain(expectation.site, EXPECTED_BYTES)
    short = [] if uses.lacks_expectations else _shortfalls(phases, feeds, layout)
    # Which copies go with which expect_tx is guessed from their order. Too few bytes in one phase of an mbarrier and
    # too many in the next may only show a wrong guess.
    sides = {phase.barrier: [each for each in phases.phases if each.barrier == phase.barrier] for phase, _ in short}
    in_doubt = {barrier for barrier, same in sides.items() if _adds_up(same, feeds)}
    for phase, finding in short:
        if phase.barrier not in in_doubt:
            yield SiteFinding(phase.expectations[0].site, "mbarrier", finding, "too few")
    for phase in phases.phases:
        excess = None if phase.barrier in in_doubt else _too_many(phase, feeds, uses.other_completions, layout)
        if excess and (phase.is_split or not _meets(phase.barrier, phases.stray_copies, layout)):
            yield SiteFinding(phase.expectations[0].site, "mbarrier", excess, "too many")
        if overlap := _overlap(phase):
            yield overlap


def _adds_up(phases: Sequence[Phase], feeds: Feeds) -> bool:
    """Whether some phases, taken together, expect all that their copies surely bring."""
    brought = sum(_surely_brought(together(phase.loads), phase, feeds) for phase in phases)
    return brought <= sum(phase.most_expected for phase in phases)


def _meets(barrier: Affine, others: Iterable[Affine], layout: SharedLayout) -> bool:
    return any(index >= MOST_COMPARED or may_meet(barrier, other, layout) for index, other in enumerate(others))


def _copies(loads: Sequence[Transfer]) -> str:
    return f"the {'copy' if len(loads) == 1 else 'copies'} {places(load.copy.site for load in loads)}"


# Too few bytes expected


def _shortfalls(phases: Phases, feeds: Feeds, layout: SharedLayout) -> list[tuple[Phase, Finding]]:
    strays = {each.address: each for each in sorted(phases.stray_expectations, key=lambda each: each.size.bounds()[1])}
    if len(strays) > MOST_COMPARED:
        return []
    short, sound = [], set[tuple[int, Affine | None]]()
    for phase in phases.phases:
        meeting = [
            each for each in strays.values() if not phase.is_split and may_meet(phase.barrier, each.address, layout)
        ]
        if finding := _too_few(phase, feeds, sum(each.size.bounds()[1] for each in meeting)):
            short.append((phase, finding))
        else:
            sound.update((address, load.copy.tensor_map) for load in phase.loads for address in load.addresses)
    return [pair for pair in short if not any(_is_another_use(load, feeds, sound) for load in pair[0].loads)]


def _is_another_use(load: Transfer, feeds: Feeds, sound: set[tuple[int, Affine | None]]) -> bool:
    """Whether the tile at a copy's address is filled through another map, by a phase whose count is right."""
    rivals = ((address, other.copy.tensor_map) for address in load.addresses for other in feeds.writers_at(address))
    return load.reported is None and any(rival in sound and rival[1] != load.copy.tensor_map for rival in rivals)


def least_bytes(load: Transfer, phase: Phase, feeds: Feeds) -> int:
    """A lower bound on the bytes of a copy. If warps or CTAs each copy a part, it covers all their parts."""
    is_in_parts = load.copy.multicast_mask is not None or (not load.runs_once and phase.most_arrivals == 1)
    feed = feeds.of(load) if is_in_parts or load.runs_once else None
    if feed and not load.runs_once and _may_be_shifted(load, feed, phase, feeds):
        feed = None
    read = feed.reported if feed else 0
    if load.reported is None:
        return read if load.copy.tensor_map else 0
    return max(load.reported, read) if is_in_parts else load.reported


def _may_be_shifted(load: Transfer, feed: Feed, phase: Phase, feeds: Feeds) -> bool:
    """Whether a copy may overlap a tile only in its affine form, as with `warp - 4`, which never runs for warp 0."""
    fills_from_start = any(feed.start in other.addresses for other in phase.loads[:MOST_COMPARED])
    return not (fills_from_start and all(map(feeds.at, load.addresses)))


def _surely_brought(loads: Sequence[Transfer], phase: Phase, feeds: Feeds) -> int:
    """The bytes that reach each CTA's mbarrier. Copies that name different CTAs need not reach the same one."""
    by_receivers = Counter[Hashable]()
    for load in loads:
        by_receivers[load.receivers] += least_bytes(load, phase, feeds)
    return phase.senders * (by_receivers.pop(None, 0) + min(by_receivers.values(), default=0))


def _too_few(phase: Phase, feeds: Feeds, from_elsewhere: int) -> Finding | None:
    """A finding if a phase expects fewer bytes than its copies surely bring, even with those expected elsewhere."""
    # Sorting out the branches and the threads costs more than the sum.
    if _surely_brought(phase.loads, phase, feeds) <= phase.most_expected + from_elsewhere or not phase.most_runs:
        return None
    loads, expected = together(phase.loads), phase.most_expected
    if (brought := _surely_brought(loads, phase, feeds)) <= expected * phase.most_runs + from_elsewhere:
        return None
    copies = _copies(loads) + (" in the two CTAs" if phase.senders == 2 else "")
    is_exact = all(load.reported == least_bytes(load, phase, feeds) for load in loads)
    if is_exact:
        gets, fix = f"gets {brought}", f"Expect {brought}."
    else:
        has_a_size = any(load.reported == least_bytes(load, phase, feeds) for load in loads)
        gets, fix = f"{'gets at least' if has_a_size else 'the MMAs read'} {brought}", f"Expect at least {brought}."
    smaller_boxes = _smaller_boxes(loads, feeds, (brought - expected) // phase.senders)
    report = EXPECTED_BYTES.error if is_exact and phase.is_one_block else EXPECTED_BYTES.warning
    message = f"the mbarrier expects {expected} bytes, but {gets} from {copies}"
    hint = smaller_boxes or f"{fix} With less, the wait can end before the data is there."
    return naming(report(message, hint), _copies(loads))


def _smaller_boxes(loads: Sequence[Transfer], feeds: Feeds, excess: int) -> str | None:
    """A hint to shrink the boxes, if the count is right for what the MMAs read and the boxes hold more."""
    fixes, unread = {}, 0
    for load in loads:
        feed, known = feeds.of(load), load.tensor_map
        if feed and known and known.whole and load.reported and load.reported > feed.reported:
            unread += load.reported - feed.reported
            rows = known.whole.rows * feed.reported // load.reported
            fixes[known.name] = (
                f"A box of {known.name} has {load.reported} bytes, of which the MMAs read {feed.reported}:"
                f" make it {rows} rows high."
            )
    return " ".join(fixes.values()) if unread == excess else None


# Too many bytes expected


def _too_many(
    phase: Phase, feeds: Feeds, other_completions: Sequence[Affine | None], layout: SharedLayout
) -> Finding | None:
    """A finding if a phase expects more bytes than its copies bring or, with no map, than there is room for."""
    loads = phase.loads
    has_unseen_bytes = any(not barrier or may_meet(barrier, phase.barrier, layout) for barrier in other_completions)
    if any(barrier and lowest(barrier) == lowest(phase.barrier) for barrier in other_completions):
        return None
    if not (phase.is_whole or phase.is_one_block) or len(loads) > MOST_COMPARED:
        return None
    if any(load.copy.is_remote and not load.copy.is_for_a_pair for load in loads):
        return None
    # What st.async brings has no map, and goes to no tile that TMA fills.
    if has_unseen_bytes and not all(feeds.of(load) and load.tensor_map for load in loads):
        return None
    sizes = [exact_bytes(load) or most_bytes(load, loads, feeds) for load in loads]
    if not all(sizes):
        return None
    # Branches may spell one copy in several ways.
    by_place = {
        load.copy.address: size for size, load in sorted(zip(sizes, loads, strict=True), key=lambda pair: pair[0] or 0)
    }
    is_exact = all(map(exact_bytes, loads))
    brought = sum(filter(None, sizes if is_exact else by_place.values())) * (2 if phase.is_joined else 1)
    expected = max(each.size.bounds()[0] for each in phase.expectations)
    if expected <= brought:
        return None
    danger = "With more, the wait never ends."
    if not is_exact:
        message = f"the mbarrier expects {expected} bytes, but there is room for only {brought} from {_copies(loads)}"
        return naming(EXPECTED_BYTES.warning(message, f"Expect at most {brought}. {danger}"), _copies(loads))
    report = EXPECTED_BYTES.error if phase.is_one_block and not has_unseen_bytes else EXPECTED_BYTES.warning
    message = f"the mbarrier expects {expected} bytes, but gets only {brought} from {_copies(loads)}"
    return naming(report(message, f"Expect {brought}. {danger}"), _copies(loads))


def exact_bytes(load: Transfer) -> int | None:
    return load.reported if load.runs_once and load.copy.multicast_mask is None else None


def most_bytes(load: Transfer, loads: Sequence[Transfer], feeds: Feeds) -> int | None:
    """An upper bound on the bytes of a copy, with the parts that other warps or CTAs add to it."""
    room = min(filter(None, (room_of(load, loads), feeds.free_bytes(load))), default=None)
    in_barrier = {unknown.root for unknown, _ in load.copy.barrier.terms} if load.copy.barrier else set()
    parts = [
        abs(factor)
        for unknown, factor in load.copy.address.terms
        if unknown.root not in in_barrier and unknown.cause not in RINGS
    ]
    return room if room and all(part < room for part in parts) else None


def room_of(load: Transfer, loads: Sequence[Transfer]) -> int | None:
    """The distance from a copy to its own next stage, or to the next copy of its phase."""
    address = load.copy.address
    strides = [each.stride for each in stages_of(address) if each.number]
    limits = list(strides)
    for other in loads[:MOST_COMPARED]:
        if _stepping_terms(other) != _stepping_terms(load) or (address.terms and not other.addresses):
            continue
        distance = lowest(other.copy.address) - lowest(address)
        if distance > 0:
            limits.append(distance)
        elif distance and len(strides) == 1 and distance + strides[0] > 0:
            limits.append(distance + strides[0])
    return min(limits, default=None)


def _stepping_terms(load: Transfer) -> Terms:
    return tuple([term for term in load.copy.address.terms if is_stepping(term[0])])


def _overlap(phase: Phase) -> SiteFinding | None:
    for load in phase.loads:
        if load.size and load.part_step and load.size > load.part_step:
            return _overlap_fault(load, load.size, load.part_step)
    sized = [load for load in phase.loads[:MOST_COMPARED] if load.size and load.runs_once]
    if not any(load.size and load.size > (room_of(load, sized) or load.size) for load in sized):
        return None
    loads = together(sized)
    for load in loads:
        room = room_of(load, loads)
        if load.size and room and load.size > room:
            return _overlap_fault(load, load.size, room)
    return None


def _overlap_fault(load: Transfer, size: int, room: int) -> SiteFinding:
    message = f"the copy writes {size} bytes, but the next copy or stage begins {room} bytes on"
    box = f"Is the box of {load.tensor_map.name} too large? " if load.tensor_map else ""
    return SiteFinding(load.copy.site, "dst", COPY_OVERLAP.warning(message, f"{box}Leave {size} bytes for each."))


# No bytes expected


def unexpected_faults(phases: Phases, uses: Uses, layout: SharedLayout) -> Iterator[SiteFinding]:
    """The copies that complete on an mbarrier on which the whole kernel never expects a byte."""
    if uses.lacks_expectations or not uses.barriers:
        return
    expecting = {each.address for each in uses.expectations}
    for barrier, loads in phases.stray_copies.items():
        if variable_of(barrier, layout) and not _meets(barrier, expecting, layout):
            message = "the copy completes on an mbarrier that has no expect_tx anywhere in the kernel"
            finding = EXPECTED_BYTES.error(message, "Arrive on it with mbarrier.arrive.expect_tx.")
            yield from (SiteFinding(load.copy.site, "mbarrier", finding) for load in loads)
