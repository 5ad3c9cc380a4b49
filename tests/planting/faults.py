"""Plants legal but wrong values in correct PTX, as a slip in the source would.

A fault goes into operand B or the instruction descriptor of every MMA of one kind, into the allocation, or into every
expect_tx of one size. The scan of the correct kernel only tells what is there to be changed.
"""

import bisect
import re
from typing import NamedTuple

from gpudesc.scan import scan
from gpudesc.syntax.brackets import split_list

# What cluster launch control answers with. No copy brings these.
LAUNCH_ANSWER_BYTES = 16
KINDS_IN_A_KERNEL = SIZES_IN_A_KERNEL = 3

# From the ISA's tables: where the fields lie, and the codes of the swizzles.
LBO_BIT, SBO_BIT, OFFSET_MASK, TRANSPOSE_B_BIT = 16, 32, 0x3FFF, 16
SWIZZLES = {
    "wgmma": (62, {"none": 0, "128B": 1, "64B": 2, "32B": 3}),
    "smem": (61, {"none": 0, "128B_atom32B": 1, "128B": 2, "64B": 4, "32B": 6}),
}

INSTRUCTION = re.compile(
    r"(?P<guard>@!?[%\w]+\s+)?(?P<opcode>(?:wgmma\.mma_async|tcgen05\.(?:mma|alloc|dealloc)|mbarrier\.[\w.]*expect_tx)"
    r"[\w.:]*)\s*(?P<operands>[^;]*);"
)


class Planted(NamedTuple):
    """`text` is None where the fault could not be placed because the scan lost track. That counts as a miss."""

    fault_class: str
    name: str
    text: str | None


class Kernel:
    def __init__(self, text):
        self.text, self.report = text, scan(text)
        line_ends = [match.start() for match in re.finditer("\n", text)]
        self.matches = {bisect.bisect(line_ends, m.start("opcode")) + 1: m for m in INSTRUCTION.finditer(text)}

    def rewritten(self, edits):
        """`edits` gives by line the place of an operand, and a constant for it or PTX that makes `planted` of `{}`."""
        parts, end = [], 0
        for line in sorted(edits):
            match, (place, change) = self.matches[line], edits[line]
            operands = split_list(match["operands"])
            before = "" if isinstance(change, int) else change.format(operands[place])
            operands[place] = str(change) if isinstance(change, int) else "planted"
            statement = f"{match['guard'] or ''}{match['opcode']} {', '.join(operands)};".replace("\n", " ")
            parts += [self.text[end : match.start()], f"{{ {before} {statement} }}", "\n" * match[0].count("\n")]
            end = match.end()
        return "".join(parts) + self.text[end:]

    def kinds_of_mma(self):
        kinds = {}
        for found in self.report.instructions:
            if "b" in found.operands and found.line in self.matches:
                fields = found.operands["b"][0].fields
                layout = fields["swizzle"], fields["leading_byte_offset"], fields["stride_byte_offset"]
                shape = (
                    tuple(found.operands["idesc"][0].fields[name] for name in ("n", "transpose_b"))
                    if "idesc" in found.operands
                    else ()
                )
                kinds.setdefault((found.opcode, layout, shape, self.is_transposed(found)), []).append(found)
        return list(kinds.values())[:KINDS_IN_A_KERNEL]

    def is_transposed(self, mma):
        if "idesc" in mma.operands:
            return bool(mma.operands["idesc"][0].fields["transpose_b"])
        return is_16_bit(mma) and split_list(self.matches[mma.line]["operands"])[-1] == "1"

    def in_b(self, mmas, operation, constant):
        return self.rewritten({mma.line: b_edit(operation, constant) for mma in mmas})


def is_16_bit(mma):
    return mma.opcode.endswith(("f16", "kind::f16"))


def b_edit(operation, constant):
    return 2, f".reg .b64 planted; {operation} planted, {{}}, {constant};"


def swizzle_faults(kernel, mmas):
    reading = mmas[0].operands["b"][0]
    bit, codes = SWIZZLES[reading.format]
    for other in ("none", "32B", "64B", "128B"):
        if reading.fields["swizzle"] not in (other, None):
            change = (codes[reading.fields["swizzle"]] ^ codes[other]) << bit
            yield Planted("swizzle", f"swizzle {other}", kernel.in_b(mmas, "xor.b64", change))


def stride_faults(kernel, mmas):
    value = mmas[0].operands["b"][0].value
    lbo, sbo = (value >> bit & OFFSET_MASK for bit in (LBO_BIT, SBO_BIT))
    changes = {
        "LBO and SBO swapped": (lbo ^ sbo) << LBO_BIT | (lbo ^ sbo) << SBO_BIT,
        "SBO halved": (sbo ^ sbo // 2) << SBO_BIT,
        "SBO doubled": (sbo ^ sbo * 2 & OFFSET_MASK) << SBO_BIT,
    }
    for name, change in changes.items():
        if change:
            yield Planted("strides", name, kernel.in_b(mmas, "xor.b64", change))


def k_offsets(kernel, mmas):
    """By line: how far each MMA's B lies along K, from the last one that began a tile or a column of atoms."""
    lines, offsets = {mma.line for mma in mmas}, {}
    for steps in (steps for memory in kernel.report.memory for steps in memory.steps if steps.operand == "b"):
        if steps.lines[0] in lines and len(set(steps.lines)) > 1:
            step, along = steps.offsets[1] - steps.offsets[0], 0
            for index, line in enumerate(dict.fromkeys(steps.lines)):
                along = along + step if index and steps.offsets[index] - steps.offsets[index - 1] == step else 0
                offsets[line] = along
    return offsets


def step_faults(kernel, mmas):
    offsets = k_offsets(kernel, mmas)
    accumulators = {split_list(kernel.matches[mma.line]["operands"])[0] for mma in mmas}
    if not any(offsets.values()) and len(accumulators) == len(mmas):
        return
    for name, factor in (("K step zero", 0), ("K step halved", 0.5), ("K step not divided by 16", 16)):
        edits = {
            line: b_edit("add.s64", int(offset * (factor - 1)) // 16) for line, offset in offsets.items() if offset
        }
        yield Planted("K step", name, kernel.rewritten(edits) if edits else None)


def transpose_faults(kernel, mmas):
    if "idesc" in mmas[0].operands:
        place = 4 if ".sp" in mmas[0].opcode else 3
        edit = place, f".reg .b32 planted; xor.b32 planted, {{}}, {1 << TRANSPOSE_B_BIT};"
    elif is_16_bit(mmas[0]):
        edit = -1, int(not kernel.is_transposed(mmas[0]))
    else:
        return
    yield Planted("transpose", "transpose flipped", kernel.rewritten({mma.line: edit for mma in mmas}))


def start_faults(kernel, mmas):
    for offset in (16, 128):
        yield Planted("start", f"start {offset} bytes off", kernel.in_b(mmas, "add.s64", offset // 16))


def stage_faults(kernel, mmas):
    """Only for a B that copies fill, since there is nothing else to compare its stages with."""
    lines = {mma.line for mma in mmas}
    regions = [
        (buffer.address + region.offset, region)
        for memory in kernel.report.memory
        if memory.map_needs
        for buffer in memory.buffers
        for region in buffer.regions
        if region.role == "b" and region.line in lines and buffer.address
    ]
    if regions:
        yield Planted("stage start", "1024 bytes late", kernel.in_b(mmas, "add.s64", 1024 // 16))
    if len(regions) != 1 or regions[0][1].count == 1:
        return
    [(address, ring)] = regions

    def moved_back(span, distance):
        """Moves B back by `distance` bytes for each whole `span` by which it lies past the first stage."""
        steps = ["cvt.u32.u64 move, {0}", f"and.b32 move, move, {OFFSET_MASK}", f"sub.s32 move, move, {address // 16}"]
        steps += [f"div.u32 move, move, {span // 16}", f"mad.wide.s32 planted, move, {-distance // 16}, {{0}}"]
        return kernel.rewritten(dict.fromkeys(lines, (2, f".reg .b64 planted; .reg .b32 move; {'; '.join(steps)};")))

    yield Planted("stage stride", "stride halved", moved_back(ring.stride, ring.stride // 2))
    # A region also takes in another operand's ring that lies next to this one.
    steps = [each for memory in kernel.report.memory for each in memory.steps if each.operand == "b"]
    own = [each.stages for each in steps if each.lines[0] in lines and each.stride == ring.stride and each.stages]
    count = max(own, default=ring.count)
    shorter = count and (count - 1) * ring.stride
    yield Planted("ring length", "a stage too few", shorter and moved_back(shorter, shorter))


def last_number(kernel, line):
    """The constant in an instruction's last operand, given outright or by the nearest move above."""
    match = kernel.matches[line]
    operand = split_list(match["operands"])[-1]
    moves = re.findall(rf"mov\.\w+\s+{re.escape(operand)},\s*(\w+);", kernel.text[: match.start()])
    text = moves[-1] if moves else operand
    return int(text, 0) if text[0].isdigit() else None


def allocation_faults(kernel):
    lines = [line for line, match in kernel.matches.items() if "alloc" in match["opcode"]]
    if any(last_number(kernel, line) != 32 for line in lines):
        yield Planted("allocation", "allocation of 32 columns", kernel.rewritten(dict.fromkeys(lines, (-1, 32))))


def byte_faults(kernel):
    sizes = {}
    for line, match in kernel.matches.items():
        if "expect_tx" in match["opcode"] and (size := last_number(kernel, line) or 0) > LAUNCH_ANSWER_BYTES:
            sizes.setdefault(size, []).append(line)
    for size, lines in list(sizes.items())[:SIZES_IN_A_KERNEL]:
        for name, wrong in (("expect_tx halved", size // 2), ("expect_tx doubled", size * 2)):
            yield Planted("bytes", name, kernel.rewritten(dict.fromkeys(lines, (-1, wrong))))


def planted_in(text):
    kernel = Kernel(text)
    for mmas in kernel.kinds_of_mma():
        for faults in (swizzle_faults, stride_faults, step_faults, transpose_faults, start_faults, stage_faults):
            yield from faults(kernel, mmas)
    yield from allocation_faults(kernel)
    yield from byte_faults(kernel)


def alarms(text):
    report = scan(text)
    assert report.problem is None, report.problem
    return [finding for finding in report.findings if finding.severity != "note"]


def is_caught(planted):
    return planted.text is not None and bool(alarms(planted.text))
