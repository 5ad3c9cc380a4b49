"""Finds the instruction that put a wrong field into a descriptor, and adds its line to the finding's hint."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs

from gpudesc.bits.field import Field, ones
from gpudesc.bits.messages import explain_constraint
from gpudesc.descriptors.reading import Reading, known_bits_of, layout_of
from gpudesc.findings import Finding, Severity
from gpudesc.places import Place
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.ir.nodes import LoopPhi, Node, Phi
from gpudesc.scan.ir.ops import COPIES, SHIFTS, Op
from gpudesc.scan.results import Instruction
from gpudesc.scan.values.facts import Facts

_OWN_OPERAND = re.compile(r"operand (\w+): (.*)")
_OTHER_SWIZZLE = re.compile(r"writes swizzle .*operand (\w+) of the MMA on line (\d+)")
# The operations that can leave the bits of any of their inputs where they are.
_JOINING = (Op.OR, Op.XOR, Op.ADD, Op.AND, Op.SELECT, Op.SHUFFLE)


class _OriginStep(NamedTuple):
    """One point on the trail of a field: a node that has `value` in the bits of `mask`."""

    node: Node
    mask: int
    value: int


class FieldOrigins:
    """Traces fields back through one function. `instructions` has each MMA and copy with its descriptors' nodes."""

    def __init__(self, facts: Facts, instructions: Iterable[tuple[Instruction, Sequence[Node]]]) -> None:
        self._facts = facts
        self._by_line = {instruction.line: (instruction, nodes) for instruction, nodes in instructions}

    @functools.cached_property
    def _indexes(self) -> dict[Node, int]:
        """The instruction that computes each node which the analyses have reached."""
        return {node: index for index, node in enumerate(self._facts.function.results) if node}

    def added_to(self, instruction: Instruction, nodes: Sequence[Node]) -> Instruction:
        findings = (self._with_origin(finding, instruction, nodes) for finding in instruction.findings)
        return attrs.evolve(instruction, findings=tuple(findings))

    def _with_origin(self, finding: Finding, instruction: Instruction, nodes: Sequence[Node]) -> Finding:
        if own := _OWN_OPERAND.match(finding.message):
            name, message = own.groups()
        elif (other := _OTHER_SWIZZLE.search(finding.message)) and int(other[2]) in self._by_line:
            name, message, (instruction, nodes) = other[1], "swizzle", self._by_line[int(other[2])]
        else:
            return finding
        readings = instruction.operands.get(name, ())
        blamed = [each for each in readings if any(one.message == message for one in each.findings)] or readings
        if finding.severity is Severity.NOTE or not (blamed and (field := _blamed_field(blamed[0], message))):
            return finding
        descriptor = nodes[list(instruction.operands).index(name)]
        node = self._setter(descriptor, field, blamed[0], assumed=instruction.assumed)
        if not node:
            return finding
        line, sources = self._facts.function.place_of(self._indexes[node])
        if line == instruction.line:
            return finding
        layout = layout_of(blamed[0])
        what = "those bits" if field in (layout.reserved, layout.constant) else f"the descriptor's {field.name}"
        origin = f"Line {line} sets {what}"
        # A compiler puts the move of a constant wherever it likes, under any source line.
        if sources and node.constant is None:
            users = Place("", line, source=sources[0], inlined_at=tuple(sources[1:])).users_source
            origin += f" (from {users})" if users == sources[0] else f" (from {users}, through {sources[0]})"
        return attrs.evolve(finding, hint=f"{finding.hint} {origin}." if finding.hint else f"{origin}.")

    def _setter(self, node: Node, field: Field, reading: Reading, *, assumed: bool) -> Node | None:
        """The earliest instruction's result that has the reading's field, on a trail that does not fork."""
        solve = self._facts.assumed_values if assumed else self._facts.values

        def may_hold(step: _OriginStep) -> bool:
            values = self._facts.bounded(step.node, solve(step.node), is_matrix=False)
            return any(known.covers(step.mask) and known.value & step.mask == step.value for known, _ in values)

        mask = field.mask & reading.value if field is layout_of(reading).reserved else field.mask
        if not reading.value & mask:
            # Any part has zeros there, so follow the word that should have held the field.
            mask = ones(WORD) << WORD if mask >> WORD else ones(WORD)
        mask &= reading.known_mask
        start = _OriginStep(node, mask, reading.value & mask)
        steps, found, seen = [start] if start.value and may_hold(start) else [], None, {node}
        while len(steps) == 1:
            [step] = steps
            found = step.node if step.node in self._indexes else found
            steps = [each for each in _steps_back(step) if each.node not in seen and may_hold(each)]
            seen.update(each.node for each in steps)
            if isinstance(step.node.op, LoopPhi):
                # A loop hands the same bits around, and its first argument brought them in.
                del steps[1:]
        return None if steps else found


def _steps_back(step: _OriginStep) -> Iterator[_OriginStep]:
    """The inputs from which the bits may come unchanged, and where they lie in each."""
    node, mask, value = step
    if isinstance(node.op, Phi) or node.op in COPIES or node.op in _JOINING:
        yield from (_OriginStep(part, mask, value) for part in (node.args[1:] if node.op is Op.SELECT else node.args))
    elif node.op in SHIFTS and (shift := node.args[1].constant) is not None and shift < node.width:
        if node.op is not Op.SHIFT_LEFT:
            yield _OriginStep(node.args[0], mask << shift, value << shift)
        elif not mask & ones(shift):
            yield _OriginStep(node.args[0], mask >> shift, value >> shift)
    elif node.op is Op.INSERT:
        part, whole, position, length = *node.args[:2], node.args[2].constant, node.args[3].constant
        if position is not None and length is not None and position + length <= node.width:
            inserted = ones(length) << position
            if not mask & inserted:
                yield _OriginStep(whole, mask, value)
            elif not mask & ~inserted:
                yield _OriginStep(part, mask >> position, value >> position)


def _blamed_field(reading: Reading, message: str) -> Field | None:
    """The field of the constraint that a message explains, or else the one that it begins with."""
    layout, known = layout_of(reading), known_bits_of(reading)
    for constraint in layout.constraints:
        allowed = constraint.allowed
        if allowed and constraint.is_broken(known) and explain_constraint(layout, constraint, known).message == message:
            return allowed.field
    return layout.fields.get(message.removeprefix("with ").partition(" ")[0])
