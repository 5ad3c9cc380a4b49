"""Holds what `scan` says of a kernel to the executions of a run.

Each function yields, for every claim that it compares, the claim's kind, whether it held, and what was claimed.
"""

import itertools
from collections import defaultdict

from gpudesc.scan.frontends.ptx.module import PtxModule
from gpudesc.scan.values.facts import Facts
from gpudesc.targets import TARGET_NAMES

# From the ISA: a descriptor's start address, a CTA's part of a shared address, and the column of a tensor-memory one.
START_MASK, START_UNIT, OFFSET_MASK, COLUMN_MASK = 0x3FFF, 16, 0xFFFFFF, 0xFFFF
# A swizzle moves bytes only within a line of this many.
SWIZZLED_LINE = 128
WORD, WARPGROUP = 32, 128


def _values_by_line(executions):
    seen = defaultdict(dict)
    for each in executions:
        seen[each.line][tuple(each.values.items())] = each.values
    return {line: list(found.values()) for line, found in seen.items()}


def _matches(value, readings):
    return any((value ^ each.value) & each.known_mask == 0 for each in readings)


def descriptors(report, executions):
    """Each descriptor has the known bits of one of its readings."""
    seen = _values_by_line(executions)
    for instruction in report.instructions:
        for name, readings in instruction.operands.items():
            for value in {values[name] for values in seen.get(instruction.line, ())}:
                yield "descriptor", _matches(value, readings), f"line {instruction.line}: {name} is {value:#x}"


def descriptors_anywhere(report, executions):
    """The same for machine code, whose lines are not those of the PTX: some MMA has a reading that fits."""
    for name in ("a", "b", "idesc"):
        readings = [each for instruction in report.instructions for each in instruction.operands.get(name, ())]
        for value in {each.values[name] for each in executions if each.ends and name in each.values and readings}:
            yield "descriptor", _matches(value, readings), f"{name} is {value:#x}"


def _allows(form, value, width):
    """Whether an affine form can have these low bits. Each unknown with few values is tried at every one."""
    least, most = form.bounds()
    nearest = least + (value - least) % (1 << width)
    if nearest > most or not form.terms:
        return nearest <= most
    if root := next((unknown.root for unknown, _ in form.terms if unknown.root.has_few_values), None):
        return any(_allows(form.at(root, each), value, width) for each in range(root.most + 1))
    candidates = itertools.islice(range(nearest, most + 1, 1 << width), form.step)
    return any((each - form.constant) % form.step == 0 for each in itertools.islice(candidates, 1 << 12))


def analyses(ptx, executions):
    """Every operand has the known bits and the affine form that the rules are given, and so has each difference."""
    seen = _values_by_line(executions)
    for function in PtxModule(ptx).functions():
        facts = Facts(TARGET_NAMES.get(function.target), function)
        for site in function.sites:
            for values in seen.get(site.line, ()) if site.lifted.draft else ():
                yield from _operands(facts, site, values)


def _operands(facts, site, values):
    draft, forms = site.lifted.draft, {}
    for name, value in values.items():
        node = site.lifted.operands.get(name) or site.lifted.node_of(str(draft.fields[name]), WORD)
        what = f"line {site.line}: {name} is {value:#x}"
        bits = [known for known, _ in facts.values(node)]
        if all(known.mask for known in bits):
            yield "known bits", any((value ^ known.value) & known.mask == 0 for known in bits), f"{what}, not {bits}"
        forms[name] = facts.affine.solve(node)
        yield "affine form", _allows(forms[name], value, node.width), f"{what}, not {forms[name]}"
    for (one, first), (other, second) in itertools.combinations(forms.items(), 2):
        if {unknown.root for unknown, _ in first.terms} & {unknown.root for unknown, _ in second.terms}:
            form, value = first.minus(second), values[one] - values[other]
            yield "affine form", _allows(form, value, WORD), f"line {site.line}: {one} - {other} is {value}, not {form}"


def _start(execution, name):
    return (execution.values[name] & START_MASK) * START_UNIT


def _lowest_thread(execution):
    return (execution.threads & -execution.threads).bit_length() - 1


def steps(report, executions):
    """Each pass of a thread through some MMAs has the offsets of their `Steps`, and stays within the stages."""
    mmas = [each for each in executions if each.ends]
    issuers = {(each.cta, _lowest_thread(each)) for each in mmas}
    for claim, (cta, thread) in itertools.product([s for memory in report.memory for s in memory.steps], issuers):
        own = [each for each in mmas if each.cta is cta and each.threads >> thread & 1 and each.line in claim.lines]
        length, bases = len(claim.lines), set()
        while len(own) >= length:
            if tuple(each.line for each in own[:length]) != claim.lines:
                del own[0]
                continue
            starts = [_start(each, claim.operand) for each in own[:length]]
            yield "steps", tuple(start - min(starts) for start in starts) == claim.offsets, f"{claim}, not {starts}"
            bases.add(min(starts))
            del own[:length]
        if claim.stride and claim.stages and bases:
            # Other counters may move an operand within a stage, but never past the last one.
            reach = max(bases) - min(bases)
            yield "stages", reach < claim.stages * claim.stride, f"{claim}, but it starts at {sorted(bases)}"


def _uses(executions, space):
    """For each use of a memory: its role in a `Region`, its execution, its address, and its end if that is known."""
    for each in executions:
        if space == "tensor":
            if each.opcode.startswith("tcgen05.mma"):
                yield "d", each, each.values["d"] & COLUMN_MASK, None
        elif each.ends:
            yield from ((name, each, _start(each, name), end) for name, end in each.ends.items())
        elif each.opcode.startswith("mbarrier.init"):
            yield "mbarrier", each, each.values["mbarrier"] & OFFSET_MASK, None
        elif each.opcode.startswith("cp.async.bulk") and "mbarrier" in each.values:
            yield "copy", each, each.values["dst"] & OFFSET_MASK, None


def _line_up(address):
    return -(-address // SWIZZLED_LINE)


def regions(report, executions):
    """Each stage of each region begins and ends where a use does. This needs runs that have reached every stage."""
    for buffer in (each for memory in report.memory for each in memory.buffers):
        if buffer.space == "shared" and buffer.address is None:
            continue
        uses = list(_uses(executions, buffer.space))
        for region in buffer.regions:
            starts = {start for role, _, start, _ in uses if role == region.role}
            ends = {_line_up(end) for role, _, _, end in uses if role == region.role and end}
            # A faulty slice may leave its atom, and then the swizzle decides where it ends.
            has_end = ends and not region.faults
            for stage in range(region.count or 1) if starts else ():
                start = (buffer.address or 0) + region.offset + stage * region.stride
                is_used = start in starts and (not has_end or _line_up(start + region.size) in ends)
                what = f"no {region.role} of {region.size} bytes or columns lies at {start}, in {buffer.name}"
                yield "region", is_used, f"line {region.line}: {what}"


def coverage(report, executions):
    """The instruction that a region names stays within the regions of its role. A map shows the first warpgroup's."""
    first = min((_lowest_thread(each) for each in executions if each.ends), default=0)
    for space in ("shared", "tensor"):
        buffers = [each for memory in report.memory for each in memory.buffers if each.space == space]
        placed = [((each.address or 0) + region.offset, region) for each in buffers for region in each.regions]
        named = {(region.role, region.line) for _, region in placed}
        starts = {
            (role, each.line, start)
            for role, each, start, _ in _uses(executions, space)
            if (role, each.line) in named and not (each.ends and _lowest_thread(each) >= first + WARPGROUP)
        }
        for role, line, start in starts:
            is_inside = any(_is_in(region, start - address) for address, region in placed if region.role == role)
            yield "region", is_inside, f"line {line}: {role} at {start} is in no region"


def _is_in(region, offset):
    stage, within = divmod(offset, region.stride) if region.stride else (0, offset)
    return offset >= 0 and stage < (region.count or stage + 1) and within < (region.size or 1)


def map_needs(report, maps):
    """The maps with which a kernel gives the right product meet what it is said to need."""
    for need in (each for memory in report.memory for each in memory.map_needs):
        given = maps[need.index]
        fits = need.box_bytes is None or (
            given.box_bytes == need.box_bytes if need.is_exact else given.box_bytes >= need.box_bytes
        )
        is_met = fits and (given.swizzle, given.box[0] * given.type.bits // 8) == (need.swizzle, need.inner_bytes)
        yield "map's need", is_met, f"{need}, but {given} works"
