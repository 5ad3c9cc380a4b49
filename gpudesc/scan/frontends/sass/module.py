"""The entry point of the SASS front end: it turns each function of a listing into a `Function`."""

import functools
from collections.abc import Iterator

from gpudesc.findings import unreadable
from gpudesc.phrases import quote
from gpudesc.ptx.declarations import PtxSpace, Variable
from gpudesc.scan.frontends.sass.blocks import Blocks
from gpudesc.scan.frontends.sass.instructions import MISSING_LINE, Instructions
from gpudesc.scan.frontends.sass.listing import FunctionListing, listed_functions
from gpudesc.scan.frontends.sass.registers import SassRegisters
from gpudesc.scan.frontends.sass.sites import MAY_HAVE_SITES, SiteFinder
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.program import Frame, Function
from gpudesc.scan.ir.sites import Site

# Machine code has addresses but no variables, so one variable without an end stands for all of shared memory.
_ALL_SHARED_MEMORY = Variable("smem", PtxSpace.SHARED, alignment=1024, size=None, is_dynamic=True)
_STORES = ("STS", "LDGSTS")


class SassModule:
    """A listing of nvdisasm, of `cuobjdump -sass` or of cuda-gdb's `disassemble`, from `first_line` of its file on."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._text, self._first_line = text, first_line

    def functions(self) -> Iterator[Function]:
        for listed in listed_functions(self._text, self._first_line):
            function = _SassFunction(listed)
            if line := function.damaged_line():
                raise unreadable(f"line {line}: an instruction of {quote(listed.name)} is missing or damaged")
            yield function.lifted()
            if function.is_cut_short():
                raise unreadable(f"the function {quote(listed.name)} is not complete", "Is the listing truncated?")


class _SassFunction:
    """One function of a listing. It is parsed only if it may have a site, which most of a library's do not."""

    def __init__(self, listed: FunctionListing) -> None:
        self._listed = listed
        self._matters = bool(MAY_HAVE_SITES.search(listed.text))

    @functools.cached_property
    def _code(self) -> Instructions:
        return Instructions(self._listed)

    @functools.cached_property
    def _blocks(self) -> Blocks:
        return Blocks(self._code, may_be_partial=self._listed.may_be_partial)

    def lifted(self) -> Function:
        listed = self._listed
        return Function(
            listed.name,
            self._sites(),
            listed.target,
            cluster=listed.cluster,
            frame=self._frame,
            stores=self._stores,
            control_flow=lambda: self._registers.control,
        )

    @functools.cached_property
    def _registers(self) -> SassRegisters:
        return SassRegisters(self._code, self._blocks, hides_relocations=self._listed.hides_relocations)

    def _sites(self) -> Iterator[Site]:
        if self._matters and len(self._code):
            yield from SiteFinder(self._code, self._blocks, self._registers)

    def _stores(self, lines: range) -> Iterator[tuple[int, Node]]:
        code = self._code
        for index, opcode in enumerate(code.opcodes):
            if opcode.startswith(_STORES) and (line := code.line_of(index)) in lines and code.operands(index):
                yield line, self._registers.operands_of_site(index).address(code.operands(index)[0])

    def _frame(self) -> Frame:
        return Frame(self._matters and self._is_whole(), (_ALL_SHARED_MEMORY,), is_in_order=True)

    def _is_whole(self) -> bool:
        code = self._code
        # Only a kernel takes its stack pointer from the constant bank.
        is_kernel = any(text.replace(" ", "").startswith("R1,c[0x0]") for text in code.texts[:8])
        if not (is_kernel and code.offsets[0] == 0 and MISSING_LINE not in code.opcodes and self._has_its_end()):
            return False
        return None not in self._blocks.calls.values()

    def _has_its_end(self) -> bool:
        """Whether the function ends as ptxas ends one: with a branch to itself, and then only NOPs."""
        code = self._code
        last = next((index for index in reversed(range(len(code))) if code.opcodes[index] != "NOP"), -1)
        jump = self._blocks.jumps.get(last)
        return jump is not None and jump.targets == (last,) and not self._blocks.lacks_a_target

    def damaged_line(self) -> int | None:
        """The line at which an instruction is missing from a tool's output. An excerpt may leave lines out."""
        if not self._matters or self._listed.may_be_partial or MISSING_LINE not in self._code.opcodes:
            return None
        return self._code.line_of(self._code.opcodes.index(MISSING_LINE) - 1) + 1

    def is_cut_short(self) -> bool:
        if self._listed.may_be_partial:
            return False
        return not (self._has_its_end() if self._matters else self._listed.is_complete)
