"""Lines read one after another, where an MLIR op takes its constants from the lines before it."""

import re

from gpudesc.syntax.mlir import NVVM_OP, SSA_VALUE

_DEFINITION = re.compile(rf"\s*+({SSA_VALUE})\s*+=\s*+(?:(?:llvm\.mlir|llvm|arith)\.)?(\w*+)")
_ARGUMENT = re.compile(rf"[(,]\s*+({SSA_VALUE}):\s")
# The ops that build a constant operand, and the one that takes a result apart.
_SUPPORTING = ("constant", "inttoptr", "insertelement", "extractvalue")
# No instruction has an operand that takes more ops to build.
_MOST_OPS = 300


class Listing:
    def __init__(self) -> None:
        # For each value, the lines that build it, in order.
        self._definitions: dict[str, list[str]] = {}

    def complete(self, line: str) -> str:
        """The line after the definitions that it uses; or nothing, if it only supports an instruction."""
        definition = _DEFINITION.match(line)
        if definition:
            self._definitions.pop(definition[1], None)
        for argument in _ARGUMENT.findall(line):
            self._definitions.pop(argument, None)
        used = (self._definitions.get(name, []) for name in dict.fromkeys(re.findall(SSA_VALUE, line)))
        lines = list(dict.fromkeys(earlier for lines in used for earlier in lines))[-_MOST_OPS:]
        is_op = bool(NVVM_OP.search(line)) or "llvm.inline_asm" in line
        if definition and definition[2] in _SUPPORTING and not is_op:
            if definition[2] != "extractvalue":
                self._definitions[definition[1]] = [*lines, line]
            return ""
        is_mlir = is_op and "@llvm.nvvm." not in line
        return "\n".join([*lines, line]) if is_mlir else line
