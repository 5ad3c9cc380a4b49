"""An operand's spelling in LLVM IR, PTX and MLIR, each of which allows different names."""

import re
from typing import Any

from gpudesc.bits.known import signed
from gpudesc.syntax.brackets import NESTING_LIMIT, split_list
from gpudesc.syntax.llvm import NAME, integer, typed_list, unescape

_LLVM_NAME = re.compile(r'[%@](?:[-a-zA-Z$._][-\w$.]*+|\d++|"(?:[ !#-\[\]-~]|\\[0-9a-fA-F]{2})+")', re.A)
_LLVM_CONSTANT = re.compile(
    r"poison|undef|(?:getelementptr|addrspacecast|inttoptr|ptrtoint|bitcast|trunc|add|sub|xor|splat)"
    r"\b[ a-z]*+\([ -:<-~]*\)"
)
_PTX_NAME = r"(?:[a-zA-Z][\w$]*+|[_$%][\w$]++)"
_PTX_OPERAND = re.compile(rf"!?{_PTX_NAME}(?:\.[xyzw])?(?:\+-?\d++)?", re.A)
_INT_TO_POINTER = re.compile(r"inttoptr\s*\(\s*i\d+\s+(-?\d{1,20})\s+to\s[^,]*\)")
_GLOBAL_OFFSET = re.compile(rf"getelementptr[ a-z]*\(i8, ptr(?: addrspace\(\d+\))? (@{NAME}), i\d+ (-?\d{{1,20}})\)")


def llvm_text(kind: str, value: Any, field: str) -> str:
    if isinstance(value, tuple):
        if any(isinstance(word, str) for word in value):
            # A vector of registers is not a value in LLVM. `%v_0, %v_1...` came from `%v`; any other gets a name.
            stem = str(value[0]).removesuffix("_0")
            invented = ".".join(["%lanes", *(str(word).removeprefix("%") for word in value)])
            return llvm_text(kind, stem if value == vector_names(stem, len(value)) else invented, field)
        return f"<{', '.join(f'i32 {signed(word, 32)}' for word in value)}>" if any(value) else "zeroinitializer"
    if isinstance(value, str):
        if _LLVM_NAME.fullmatch(value) or _is_constant(value):
            return value
        name = value.removeprefix("%")
        escaped = "".join(
            chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in name.encode(errors="replace")
        )
        return f"%{name}" if _LLVM_NAME.fullmatch(f"%{name}") else f'%"{escaped}"'
    if kind == "i1":
        return "true" if value else "false"
    if kind.startswith("ptr"):
        return f"inttoptr (i64 {signed(int(value), 64)} to {kind})" if int(value) else "null"
    return str(signed(int(value), int(kind[1:])))


def _is_constant(text: str) -> bool:
    depth = 0
    for index, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth > NESTING_LIMIT or (character == ")" and not depth and index < len(text) - 1):
            return False
    return not depth and bool(_LLVM_CONSTANT.fullmatch(text))


def from_llvm(kind: str, text: str) -> Any:
    if kind.startswith("<"):
        length = int(kind[1:].split()[0])
        if text.startswith("<"):
            return tuple(from_llvm(*word) for word in typed_list(text[1:-1]))
        if splat := re.fullmatch(r"splat\s*\(\s*i32\s+(\S+)\s*\)", text):
            return (from_llvm("i32", splat[1]),) * length
        return (0,) * length if text == "zeroinitializer" else text
    if pointer := _INT_TO_POINTER.fullmatch(text):
        return int(pointer[1])
    if text.startswith('%"') and _PTX_OPERAND.fullmatch(name := unescape(text[2:-1])):
        return name if name[0] in "!%" else f"%{name}"
    number = integer(text)
    return text if number is None else number


def vector_names(name: str, length: int) -> tuple[str, ...]:
    return tuple(f"{name}_{index}" for index in range(length))


def ptx_text(value: Any, field: str, width: int) -> str:
    if not isinstance(value, str):
        number = int(value)
        return f"{number:#0{width // 4 + 2}x}" if number > 0xFFFFF else str(number)
    if offset := _GLOBAL_OFFSET.fullmatch(value):
        return f"{ptx_text(offset[1], field, width)}+{offset[2]}"
    if _is_constant(value):
        return f"%{field}"
    name = value.removeprefix("@")
    if _PTX_OPERAND.fullmatch(name):
        return name
    return "%" + re.sub(r"[^\w$]", _escaped, name.removeprefix("%").strip('"') or field, flags=re.A)


def _escaped(character: re.Match[str]) -> str:
    """`$` marks what a language cannot spell, so that %a.b, %a-b and %a_b stay three names."""
    return "$" if character[0] == "." else f"$${ord(character[0]):02x}"


def from_ptx(text: str) -> Any:
    """An operand without brackets or spaces. The tuple's own normalising turns constant expressions into integers."""
    if text.startswith("{"):
        return tuple(from_ptx(word) for word in split_list(text[1:-1]))
    return re.sub(r"(?<=.)\+0$", "", "".join(text.split())) if not text[:1].isdigit() else text


def mlir_text(value: str, field: str) -> str:
    if _is_constant(value):
        return f"%{field}"
    name = re.sub(r"[^\w$.#-]|#(?!\d+$)", _escaped, value.lstrip("%@").strip('"'), flags=re.A)
    return f"%{name}" if re.fullmatch(r"(?:\d+|[^\d#].*?)(?:#\d+)?", name) else f"%_{name}"
