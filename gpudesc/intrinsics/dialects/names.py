"""Spells names, constants and types in LLVM IR, PTX and MLIR, each of which allows different names."""

import re
from collections.abc import Callable

from gpudesc.bits.known import signed
from gpudesc.intrinsics.model.operands import constant
from gpudesc.syntax.brackets import NESTING_LIMIT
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
_LARGEST_DECIMAL = (1 << 20) - 1


class NameSpeller:
    """Spells the names of one instruction, and keeps different ones apart where a language would merge them."""

    def __init__(self, spelling: Callable[[str, str], str]) -> None:
        self._spelling = spelling
        self._spelled: dict[str, str] = {}
        self._taken: set[str] = set()

    def spell(self, name: str, field: str) -> str:
        if name not in self._spelled:
            text = self._spelling(name, field)
            if text in self._taken:
                text = self._spelling(f"%{field}{len(self._taken)}${text.lstrip('%')}", field)
            self._spelled[name] = text
            self._taken.add(text)
        return self._spelled[name]


def vector_names(name: str, length: int) -> tuple[str, ...]:
    """The registers that one name of a vector stands for."""
    return tuple(f"{name}_{index}" for index in range(length))


def vector_name(items: tuple[object, ...]) -> str:
    """The one LLVM name for a list of registers. `%v_0, %v_1...` gives `%v`, and any other list `%lanes.r1.r2...`."""
    stem = str(items[0]).removesuffix("_0")
    if items == vector_names(stem, len(items)):
        return stem
    return ".".join(["%lanes", *(str(item).removeprefix("%") for item in items)])


def _is_constant_expression(text: str) -> bool:
    depth = 0
    for index, character in enumerate(text):
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1
        closes_early = character == ")" and not depth and index < len(text) - 1
        if depth > NESTING_LIMIT or closes_early:
            return False
    return not depth and bool(_LLVM_CONSTANT.fullmatch(text))


def _escaped(character: re.Match[str]) -> str:
    """The escape for a character that a language does not allow. It keeps %a.b, %a-b and %a_b three names."""
    return "$" if character[0] == "." else f"$${ord(character[0]):02x}"


def llvm_text(kind: str, value: object, field: str) -> str:
    if isinstance(value, str):
        return _llvm_name(value)
    if isinstance(value, tuple):
        return _llvm_vector(kind, value, field)
    number = constant(value) or 0
    if kind == "i1":
        return "true" if number else "false"
    if kind.startswith("ptr"):
        return f"inttoptr (i64 {signed(number, 64)} to {kind})" if number else "null"
    return str(signed(number, int(kind[1:])))


def _llvm_vector(kind: str, items: tuple[object, ...], field: str) -> str:
    if not kind.startswith("<"):
        return llvm_text(kind, items[0], field)
    if any(isinstance(item, str) for item in items):
        return _llvm_name(vector_name(items))
    if not any(items):
        return "zeroinitializer"
    return f"<{', '.join('i32 ' + llvm_text('i32', item, field) for item in items)}>"


def _llvm_name(text: str) -> str:
    if _LLVM_NAME.fullmatch(text) or _is_constant_expression(text):
        return text
    name = text.removeprefix("%")
    if _LLVM_NAME.fullmatch(f"%{name}"):
        return f"%{name}"
    unquotable = rb"[^ !#-\[\]-~]"
    escaped = re.sub(unquotable, lambda byte: b"\\%02X" % byte[0][0], name.encode(errors="replace"))
    return f'%"{escaped.decode()}"'


def from_llvm(kind: str, text: str) -> object:
    """A constant as its integer or tuple, and anything else as it is written."""
    if kind.startswith("<"):
        length = min(int(kind[1:].split()[0]), 1024) if re.match(r"<\s*\d{1,9} x ", kind) else 0
        if text.startswith("<"):
            return tuple(from_llvm(*item) for item in typed_list(text[1:-1]))
        if splat := re.fullmatch(r"splat\s*\(\s*i32\s+(\S+)\s*\)", text):
            return (from_llvm("i32", splat[1]),) * length
        return (0,) * length if text == "zeroinitializer" else text
    if pointer := _INT_TO_POINTER.fullmatch(text):
        return int(pointer[1])
    number = integer(text)
    return text if number is None else number


def unquoted(operand: object) -> object:
    """The PTX operand that a quoted LLVM name such as `%"r+16"` was made from."""
    if (
        isinstance(operand, str)
        and operand.startswith('%"')
        and _PTX_OPERAND.fullmatch(name := unescape(operand[2:-1]))
    ):
        return name if name[0] in "!%" else f"%{name}"
    return operand


def ptx_number(number: int, width: int) -> str:
    return f"0x{number:0{width // 4}x}" if number > _LARGEST_DECIMAL else str(number)


def ptx_text(name: str, field: str) -> str:
    if offset := _GLOBAL_OFFSET.fullmatch(name):
        return f"{ptx_text(offset[1], field)}+{offset[2]}"
    if _is_constant_expression(name):
        return f"%{field}"
    name = name.removeprefix("@")
    if _PTX_OPERAND.fullmatch(name):
        return name
    return "%" + re.sub(r"[^\w$]", _escaped, name.removeprefix("%").strip('"') or field, flags=re.A)


def from_ptx(text: str) -> str:
    """An operand without spaces or an offset of 0. A constant expression is left for the draft to evaluate."""
    return text if text[:1].isdigit() else re.sub(r"(?<=.)\+0$", "", "".join(text.split()))


def mlir_text(name: str, field: str) -> str:
    if _is_constant_expression(name):
        return f"%{field}"
    name = re.sub(r"[^\w$.#-]|#(?!\d+$)", _escaped, name.lstrip("%@").strip('"'), flags=re.A)
    return f"%{name}" if re.fullmatch(r"(?:\d+|[^\d#].*?)(?:#\d+)?", name) else f"%_{name}"


def mlir_type(kind: str) -> str:
    """The MLIR type for an LLVM one."""
    if pointer := re.fullmatch(r"ptr(?: addrspace\((\d+)\))?", kind):
        return f"!llvm.ptr<{pointer[1]}>" if pointer[1] else "!llvm.ptr"
    kind = kind.replace("float", "f32")
    return f"vector{kind.replace(' ', '')}" if kind.startswith("<") else kind
