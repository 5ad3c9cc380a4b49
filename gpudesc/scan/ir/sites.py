"""Sites: the instructions of a kernel that some rule is about, each with SSA nodes for its operands."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from gpudesc.bits.known import KnownBits
from gpudesc.findings import Finding, InputError
from gpudesc.intrinsics.dialects.llvm import match_signature, read_call
from gpudesc.intrinsics.dialects.names import from_llvm
from gpudesc.intrinsics.dialects.ptx_opcodes import family_of_opcode, modelled_part
from gpudesc.intrinsics.dialects.ptx_reader import read_instruction
from gpudesc.intrinsics.dialects.ptx_writer import SCRATCH_PREFIX
from gpudesc.intrinsics.dialects.tables.llvm import PREFIX
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.family import Family
from gpudesc.scan.ir.nodes import Node

# Instructions that are not modelled, but that bear on those which are.
MAP_COPY = "tensormap.cp_fenceproxy"
# In PTX, whatever completes bytes on an mbarrier says complete_tx. These are for the names of LLVM, which do not.
_COMPLETING = ("st.async", "red.async", "clusterlaunchcontrol.try_cancel", "fabric.", "cp.async.bulk.", "cp.reduce.")
_BEGINNINGS = ("tcgen05.", "wgmma.", "mbarrier.", MAP_COPY, *_COMPLETING)

# Fences, waits and the instructions of an unrolled loop recur word for word.
_read_again = functools.lru_cache(maxsize=256)(read_instruction)

# Gives the node of this width for the text of an operand, at the instruction.
NodeOf = Callable[[str, int], Node]


class Lifted(NamedTuple):
    """An instruction read as a `Draft`, with a node for each operand whose value the judge needs.

    A `reason` says what is not modelled: the whole instruction if there is no `draft`, and else a modifier that was
    left out.
    """

    draft: Draft | None
    operands: Mapping[str, Node]
    reason: Finding | None = None
    # Gives the node for the text of any other operand.
    node_of: NodeOf | None = None
    # The operands' texts, if there is no draft.
    texts: Sequence[str] = ()


class Unsettled(NamedTuple):
    """What completes an instruction in machine code that lacks qualifiers: `settle` takes the known bits of `node`."""

    node: Node
    settle: "Callable[[KnownBits], Site]"


class Site(NamedTuple):
    """An instruction of interest. `block` numbers its basic block, and `conditions` gives predicates that hold there.

    `accumulator` is the same for the wgmmas that add to the same registers. Machine code has an `offset` in its
    function. `inlined_at` has the calls through which the `source` was reached, innermost first.
    """

    line: int
    source: str | None
    opcode: str
    lifted: Lifted
    conditions: Callable[[], list[Node]]
    block: int = 0
    accumulator: Hashable = None
    offset: int | None = None
    inlined_at: tuple[str, ...] = ()
    unsettled: Unsettled | None = None


def likely_family(opcode: str) -> Family | None:
    """The family that best fits a PTX opcode or an LLVM intrinsic which could not be read."""
    return family_of_opcode(opcode.removeprefix(PREFIX).replace(".group", "_group"))


def is_tcgen05(opcode: str) -> bool:
    return "tcgen05" in opcode


def is_of_interest(opcode: str) -> bool:
    return opcode.startswith(_BEGINNINGS) or "complete_tx" in opcode or family_of_opcode(opcode) is not None


def completes_bytes(opcode: str) -> bool:
    """Whether an instruction may bring bytes that an mbarrier expects."""
    return opcode.startswith(_COMPLETING) or "complete_tx" in opcode or "complete.tx" in opcode


def lift_instruction(opcode: str, operands: Sequence[str], node_of: NodeOf) -> Lifted:
    try:
        return with_nodes(_read_again(opcode, tuple(operands)), node_of)
    except InputError as error:
        reason = error.findings[0]
    if _keeps_its_descriptors(family_of_opcode(opcode)):
        with contextlib.suppress(InputError):
            draft = read_instruction(modelled_part(opcode), operands)
            if draft.is_well_formed:
                return with_nodes(draft, node_of)._replace(reason=reason)
    return Lifted(None, {}, reason, node_of, operands)


def _keeps_its_descriptors(family: Family | None) -> bool:
    """Whether a new modifier surely leaves the descriptors as they are. It may change an instruction descriptor."""
    formats = {name for role in family.operands.values() for name in role.holds} if family else set()
    return bool(formats & {"smem", "wgmma"}) and "idesc" not in formats


def lift_call(name: str, arguments: Sequence[tuple[str, str]], node_of: NodeOf) -> Lifted:
    """Read a call of an NVVM intrinsic. An unknown signature may be another LLVM's, so it counts as not modelled."""
    try:
        _, versions, mismatch = match_signature(name, [kind for kind, _ in arguments])
        if not versions:
            return Lifted(None, {}, mismatch[0])
        draft, _ = read_call(name, [(kind, from_llvm(kind, text)) for kind, text in arguments])
    except InputError as error:
        return Lifted(None, {}, error.findings[0])
    return with_nodes(draft, node_of)


def with_nodes(draft: Draft, node_of: NodeOf) -> Lifted:
    nodes = {}
    for key, operand, role in draft.followed():
        # PTX has no immediate addresses, so a constant one stands in a scratch register.
        is_constant = not isinstance(operand, str) or operand.startswith(SCRATCH_PREFIX)
        if is_constant or key not in draft.family.untraced:
            nodes[key] = node_of(str(operand), role.width)
    return Lifted(draft, nodes, None, node_of)
