"""Finds the SASS instructions that the rules check, and makes a site of each by spelling it as PTX."""

import bisect
import functools
import re
from collections.abc import Callable, Hashable, Iterator, Sequence

from gpudesc.bits.arithmetic import UNKNOWN
from gpudesc.bits.known import KnownBits
from gpudesc.findings import InputError
from gpudesc.intrinsics.dialects.ptx_reader import read_instruction
from gpudesc.intrinsics.dialects.tables.pieces import UNMODELLED
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.phrases import quote
from gpudesc.scan.frontends.sass import allocations, copies, mmas, tmem
from gpudesc.scan.frontends.sass.blocks import Blocks
from gpudesc.scan.frontends.sass.instructions import Instructions
from gpudesc.scan.frontends.sass.operands import SassOperands
from gpudesc.scan.frontends.sass.registers import SassRegisters
from gpudesc.scan.frontends.sass.spelling import Spelling
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.sites import Lifted, Site, Unsettled, with_nodes

Speller = Callable[[str, Sequence[str], SassOperands], Spelling | None]

_TCGEN05_MMA = re.compile(r"UTC\w+MMA\b")
_WGMMA_OPCODE = re.compile(r"[A-Z]GMMA\b")
_ALLOCATOR, _RELINQUISH = "UTCATOMSWS", "UVIRTCOUNT.DEALLOC"
# A text in which this is not found has no site.
MAY_HAVE_SITES = re.compile(r"U(?:TC|TMA|BLK)|GMMA|SYNCS|[DT]TM")

# The function that spells each family, by how its opcodes begin.
_SPELLERS: tuple[tuple[re.Pattern[str], Speller], ...] = (
    (_WGMMA_OPCODE, mmas.wgmma),
    (re.compile(r"UTMA(?:LDG|STG|REDG|PF|L2CCTL\.P[FM])\b"), copies.tensor_copy),
    (re.compile(r"UBLK(?:CP|RED|PF|L2CCTL\.P[FM])\b"), copies.bulk_copy),
    (re.compile(r"U?SYNCS\.(?:ARRIVE|EXCH)\b"), copies.mbarrier),
    (re.compile(r"UTCCP\b"), tmem.tmem_copy),
    (re.compile(r"(?:LD|ST)TM\b"), tmem.tmem_access),
    (re.compile(r"UTCSHIFT\b"), tmem.tmem_shift),
    (re.compile(r"UTCBAR\b"), tmem.commit),
    (re.compile(r"U?(?:STAS|REDAS)\b|UGETNEXTWORKID\b"), lambda *_: Spelling("st.async")),
)


@functools.lru_cache(maxsize=1024)
def _speller_of(opcode: str) -> Speller | None:
    return next((speller for pattern, speller in _SPELLERS if pattern.match(opcode)), None)


def _is_wanted(opcode: str) -> bool:
    return bool(_speller_of(opcode) or _TCGEN05_MMA.match(opcode)) or opcode.startswith((_ALLOCATOR, _RELINQUISH))


@functools.lru_cache(maxsize=1024)
def _draft_of(opcode: str, operands: tuple[str, ...]) -> Draft | None:
    """The draft of a PTX spelling, or None if that is ill formed.

    ptxas has accepted the original, so such a fault would lie in the spelling, and must not be reported.
    """
    try:
        draft = read_instruction(opcode, operands)
    except InputError:
        return None
    return draft if draft.is_well_formed else None


class SiteFinder:
    """Iterates over the sites of one function, in the order of the text."""

    def __init__(self, code: Instructions, blocks: Blocks, registers: SassRegisters) -> None:
        self._code, self._blocks, self._registers = code, blocks, registers

    def __iter__(self) -> Iterator[Site]:
        opcodes = self._code.opcodes
        wanted = set(filter(_is_wanted, set(opcodes)))
        for index in [index for index, opcode in enumerate(opcodes) if opcode in wanted]:
            if not self._blocks.is_on_slow_path(index) and (site := self._site_at(index)):
                yield site

    def _site_at(self, index: int) -> Site | None:
        opcode, operands = self._code.opcodes[index], self._code.operands(index)
        read = self._registers.operands_of_site(index)
        if _TCGEN05_MMA.match(opcode):
            return self._tcgen05_mma(index, read)
        if mmas.is_invented(opcode, operands, read):
            return None
        speller = _speller_of(opcode)
        spelling = speller(opcode, operands, read) if speller else self._allocation(index, read)
        return self._site(index, spelling, read) if spelling else None

    def _allocation(self, index: int, read: SassOperands) -> Spelling | None:
        code = self._code
        if code.opcodes[index].startswith(_RELINQUISH):
            return allocations.relinquish(code)
        if code.opcodes[index] == f"{_ALLOCATOR}.AND":
            return allocations.dealloc(code, index, read)
        if "FIND_AND_SET" not in code.opcodes[index]:
            return Spelling("tcgen05.alloc")
        if allocations.is_retry(code, index):
            return None
        return allocations.alloc(code, index, self._registers.operands_of_site)

    def _tcgen05_mma(self, index: int, read: SassOperands) -> Site:
        opcode, operands = self._code.opcodes[index], self._code.operands(index)

        def settled(idesc: KnownBits) -> Site:
            return self._site(index, mmas.tcgen05_mma(opcode, operands, read, idesc), read)

        node = read.word(mmas.idesc_of(operands) or "")
        if (number := node.constant) is not None:
            return settled(KnownBits.exactly(number, node.width))
        return settled(UNKNOWN)._replace(unsettled=Unsettled(node, settled))

    def _site(self, index: int, spelling: Spelling, read: SassOperands) -> Site:
        code = self._code
        source, *inlined_at = code.sources_of(index) or [""]
        return Site(
            line=code.line_of(index),
            source=source or None,
            opcode=spelling.opcode,
            lifted=self._lifted(index, spelling, read),
            conditions=functools.partial(self._registers.conditions, index),
            block=self._blocks.block_of(index),
            accumulator=self._accumulator(index) if _WGMMA_OPCODE.match(code.opcodes[index]) else None,
            offset=code.offsets[index],
            inlined_at=tuple(inlined_at),
        )

    def _lifted(self, index: int, spelling: Spelling, read: SassOperands) -> Lifted:
        def node_of(text: str, width: int) -> Node:
            if text.isdigit():
                return read.values.graph.constant(int(text), width)
            if text not in spelling.values:
                return read.unreadable(width)
            node = spelling.values[text]()
            return read.values.truncate(node, width) if width < node.width else read.values.extend(node, width)

        draft = None if spelling.operands is None else _draft_of(spelling.opcode, tuple(spelling.operands))
        if draft:
            return with_nodes(draft, node_of)
        return Lifted(None, {}, UNMODELLED.error(f"this form of {quote(self._code.opcodes[index])} is not modelled"))

    def _accumulator(self, index: int) -> Hashable:
        """A key for a wgmma's accumulator: its first register, and the last write to that by anything but a wgmma."""
        code = self._code
        first = "".join(code.operands(index)[:1])
        writers = self._registers.writers.of(first)
        place = bisect.bisect_left(writers, index) - 1
        while place >= 0 and _WGMMA_OPCODE.match(code.opcodes[writers[place]]):
            place -= 1
        return first, place
