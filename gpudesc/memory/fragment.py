"""Which thread and register holds which element, for an instruction that is given as a tuple or as text."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple, SupportsIndex

import attrs

from gpudesc.arguments import to_integer
from gpudesc.enums import ElementType
from gpudesc.findings import bad_argument
from gpudesc.geometry import fragments
from gpudesc.geometry.fragments import WARP_SIZE, WARPGROUP_SIZE, Index
from gpudesc.geometry.storage import CHUNK
from gpudesc.geometry.tmem import LANES, MOST_COLUMNS, WARP_LANES
from gpudesc.intrinsics import AccessShape, Intrinsic, TmemLoad, Wgmma, parse, wgmma
from gpudesc.memory.formula import Formula, to_index
from gpudesc.phrases import count, one_of, quote
from gpudesc.pictures.fragments import Cell, CellGrid, fragment_svg
from gpudesc.syntax.text import clean

_REGISTER_BITS = 32
_OPCODE = re.compile(
    r"(?<![\w.])(?:wgmma(?!\.(?:fence|commit|wait))|tcgen05\.(?:ld|st)|ldmatrix|stmatrix)\b(?:\.[\w:]++){0,20}"
)
# What may lie between two modifiers: spaces, or the end of one C string and the start of the next.
_GAP = re.compile(r'(?<=\w)[\s\\"]++(?=\.\w)|(?<=\.)"[\s\\]*+"')
_EXAMPLES = "Give an opcode such as wgmma.m64n128k16.f32.bf16.bf16, tcgen05.ld.16x256b.x2 or ldmatrix.x4.trans."
# The modifiers that move no element.
_IGNORED = {
    "wgmma": {"mma_async", "satfinite", "and", "popc"},
    "tcgen05": {"b32", "red", "min", "max", "abs", "NaN", "f32", "u32", "s32"},
    "ldmatrix": {"shared", "shared::cta", "p0", "p3"},
    "stmatrix": {"shared", "shared::cta", "p0", "p3"},
}


class _Distribution(NamedTuple):
    """How one operand is spread over threads. `element` takes a thread and an index into that thread's elements."""

    title: str
    threads: int
    registers: int
    per_register: int
    shape: tuple[int, int]
    element: Callable[[Index, Index], tuple[Index, Index]]
    axes: tuple[str, str] = ("row", "column")
    remark: str = ""


class _MovedMatrices(NamedTuple):
    """A shape of ldmatrix or stmatrix. `transposes` has the ways in which it may be used."""

    instructions: tuple[str, ...]
    types: tuple[str, ...]
    rows: int
    counts: tuple[int, ...]
    transposes: tuple[bool, ...]


_MATRIX_SHAPES = {
    "m8n8": _MovedMatrices(("ldmatrix", "stmatrix"), ("b16",), 8, (1, 2, 4), (False, True)),
    "m8n16": _MovedMatrices(("ldmatrix",), ("b8x16",), 8, (1, 2, 4), (False,)),
    "m16n16": _MovedMatrices(("ldmatrix",), ("b8", "b8x16"), 16, (1, 2), (True,)),
    "m16n8": _MovedMatrices(("stmatrix",), ("b8",), 8, (1, 2, 4), (True,)),
}


@attrs.frozen(init=False)
class Fragment:
    """The elements of a matrix that each thread holds in its registers.

    `instruction` is a wgmma, tcgen05.ld, tcgen05.st, ldmatrix or stmatrix: a tuple, a line of code, or a PTX opcode,
    which may leave out modifiers that move no element. A wgmma's `operand` is "d" or "a". `split` is that of the shape
    16x32bx2, whose halves are by default adjacent. A register has `per_register` parts, from its low bits up.

    >>> from gpudesc.memory import Fragment
    >>> d = Fragment("wgmma.m64n128k16.f32.bf16.bf16")
    >>> d.element(thread=37, register=6), d.holder(25, 10)
    ((25, 10), (37, 6, 0))
    >>> print(d.element("tid", "i")[1].to_c())
    (i >> 2) * 8 + (tid & 3) * 2 + (i & 1)
    """

    opcode: str
    operand: str | None
    split: int | None

    def __init__(
        self, instruction: Intrinsic | str, operand: str | None = None, *, split: SupportsIndex | None = None
    ) -> None:
        opcode, own_split = _read(instruction)
        split = own_split if split is None else to_integer(split, "split")
        if own_split not in (None, split):
            raise bad_argument(f"split is {quote(split)}, but the instruction has {own_split}")
        if opcode.startswith("wgmma"):
            operand = "d" if operand is None else str(operand).lower()
        elif operand is not None:
            raise bad_argument("only a wgmma has operands to choose from")
        if split is not None and AccessShape.S16X32BX2 not in opcode:
            raise bad_argument(f"only the shape {AccessShape.S16X32BX2} has a split")
        self.__attrs_init__(opcode, operand, split)
        spread_of(self)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the matrix. In tensor memory the rows are lanes."""
        return spread_of(self).shape

    @property
    def threads(self) -> int:
        return spread_of(self).threads

    @property
    def registers(self) -> int:
        """The 32-bit registers of each thread."""
        return spread_of(self).registers

    @property
    def per_register(self) -> int:
        """The elements in one register."""
        return spread_of(self).per_register

    def element(self, thread: Index, register: Index, part: Index = 0) -> tuple[Index, Index]:
        """The row and column that a part of a register holds: integers, arrays, or for a name two `Formula`s.

        A named thread may be `threadIdx.x`: only its place in its warp or warpgroup counts.
        """
        spread = spread_of(self)
        if isinstance(thread, str):
            thread = Formula(thread)
        if isinstance(thread, Formula):
            thread %= spread.threads
        first = to_index(register, "register", spread.registers) * spread.per_register
        index = first + to_index(part, "part", spread.per_register)
        return spread.element(to_index(thread, "thread", spread.threads), index)

    def holder(self, row: SupportsIndex, column: SupportsIndex) -> tuple[int, int, int] | None:
        """The thread, register and part with an element, or None for a cell of tensor memory that is skipped."""
        row, column = to_integer(row, "row"), to_integer(column, "column")
        if not (0 <= row < self.shape[0] and 0 <= column < self.shape[1]):
            place = f"({quote(row)}, {quote(column)})"
            raise bad_argument(f"element {place} lies outside the shape {self.shape[0]} x {self.shape[1]}")
        return _holders(self).get((row, column))

    def to_json(self) -> dict[str, Any]:
        """`elements` is indexed [thread][register][part]."""
        registers, parts = range(self.registers), range(self.per_register)
        elements = [[[list(self.element(t, r, p)) for p in parts] for r in registers] for t in range(self.threads)]
        return {**attrs.asdict(self), "shape": list(self.shape), "elements": elements}

    def to_svg(self) -> str:
        """A picture of the first warp's first registers."""
        return fragment_svg(grid_of(self))

    _repr_svg_ = to_svg


@functools.lru_cache(maxsize=8)
def _holders(fragment: Fragment) -> dict[tuple[int, int], tuple[int, int, int]]:
    """If a small split makes the halves overlap, the lower thread is kept."""
    spread = spread_of(fragment)
    return {
        spread.element(thread, index): (thread, *divmod(index, spread.per_register))
        for thread in reversed(range(spread.threads))
        for index in range(spread.registers * spread.per_register)
    }


def grid_of(fragment: Fragment) -> CellGrid:
    """What pictures show: enough of the first warp's registers for the pattern to repeat."""
    spread = spread_of(fragment)
    registers = min(spread.registers, 8 if spread.per_register == 1 else 4)
    # The 32 single bits of a register are neighbours, and too many to show.
    parts = spread.per_register if spread.per_register <= 4 else 1
    cells = {
        fragment.element(thread, register, part): Cell(thread, register, part if parts > 1 else None)
        for thread in reversed(range(WARP_SIZE))
        for register in range(registers)
        for part in range(parts)
    }
    remarks = [spread.remark] if spread.remark else []
    if spread.threads > WARP_SIZE:
        step, _ = fragment.element(WARP_SIZE, 0)
        remarks.append(f"This is the first warp. Each of the next three holds the same, {step} {spread.axes[0]}s on.")
    if registers < spread.registers:
        remarks.append(f"Registers from {registers} on repeat the pattern in further columns.")
    if parts < spread.per_register:
        remarks.append(f"A register has {spread.per_register} neighbouring columns, of which the first is shown.")
    elements = count(spread.per_register, "element")
    size = f"{spread.shape[0]} x {spread.shape[1]} in {spread.threads} threads"
    summary = f"{size}, each with {count(spread.registers, 'register')} of {elements}"
    return CellGrid(spread.title, summary, spread.axes, cells, remarks)


def _read(instruction: Intrinsic | str) -> tuple[str, int | None]:
    """The opcode without the modifiers that move no element, and the split if the instruction gives one."""
    if not isinstance(instruction, Intrinsic | str):
        raise bad_argument(f"{quote(instruction)} is no instruction", _EXAMPLES)
    text = clean(instruction) if isinstance(instruction, str) else instruction.to_ptx()
    # In LLVM IR, only ldmatrix and stmatrix have all their modifiers in the name.
    text = re.sub(r"llvm\.nvvm\.(?=ldmatrix|stmatrix)", "", text)
    if "nvvm." in text:
        text = parse(text).to_intrinsic().to_ptx()
    joined = _GAP.sub("", text)
    if any(re.compile(r'"\s*+[\w#]').match(joined, found.end()) for found in _OPCODE.finditer(joined)):
        raise bad_argument("a macro continues the opcode", "Write the modifiers out.")
    opcodes = list(dict.fromkeys(_OPCODE.findall(joined)))
    if not opcodes:
        raise bad_argument(f"{quote(text)} is no wgmma, tcgen05.ld, tcgen05.st, ldmatrix or stmatrix", _EXAMPLES)
    # A sentence around the code may name the instruction too.
    if len(opcodes := [each for each in opcodes if "." in each] or opcodes) > 1:
        raise bad_argument(f"the text has {len(opcodes)} different instructions", "Give one.")
    name, *words = opcodes[0].split(".")
    opcode = ".".join([name, *(word for word in words if word not in {"sync", "aligned", *_IGNORED[name]})])
    has_split = AccessShape.S16X32BX2 in words and "," in text
    return opcode, parse(text).fields["split"] if has_split else None


@functools.lru_cache(maxsize=64)
def spread_of(fragment: Fragment) -> _Distribution:
    name, *words = fragment.opcode.split(".")
    if name == "wgmma":
        spread = _wgmma(fragment, words)
    elif name == "tcgen05":
        spread = _tensor_memory(fragment, words)
    else:
        spread = _matrices(fragment, name, words)
    if words:
        raise bad_argument(f"{quote(fragment.opcode)} cannot have the modifier {quote('.' + words[0])}", _EXAMPLES)
    return spread


def _take(words: list[str], pattern: str, needed: str = "") -> str:
    """Remove the first modifier that matches. Without one the result is empty, unless `needed` says what is missing."""
    for word in words:
        if re.fullmatch(pattern, word):
            words.remove(word)
            return word
    if needed:
        raise bad_argument(f"the opcode lacks {needed}", _EXAMPLES)
    return ""


def _wgmma(fragment: Fragment, words: list[str]) -> _Distribution:
    shape = _take(words, rf"m{wgmma.M}n[0-9]{{1,4}}k[0-9]{{1,4}}", "a shape such as .m64n128k16")
    _, n, k = map(int, re.findall(r"\d+", shape))
    d_type, a_type, b_type = (_take(words, "|".join(ElementType), "the types of D, A and B") for _ in range(3))
    metadata = "%e" if _take(words, "sp") else None
    mma = Wgmma(
        n=n, d_type=d_type, a_type=a_type, b_type=b_type, d="%d", a="%a", b="%b", enable_input_d=1, metadata=metadata
    )
    if k != mma.k:
        raise bad_argument(f"K is {k}, must be {mma.k} for {'sparse' if mma.sparse else 'dense'} {a_type}")
    if fragment.operand == "d":
        columns, bits, remark = n, mma.d_type.bits, ""
    elif fragment.operand == "a":
        columns, bits, remark = k, mma.a_type.bits, ""
        if mma.sparse:
            columns, remark = k // 2, "The columns count the elements that a sparse A keeps."
    else:
        raise bad_argument(f"operand is {quote(fragment.operand)}, must be 'd' or 'a'", "B is never in registers.")
    per_register = _REGISTER_BITS // bits
    registers = wgmma.M * columns // WARPGROUP_SIZE // per_register
    a_element = functools.partial(fragments.a_element, per_register=per_register)
    element = fragments.accumulator_element if fragment.operand == "d" else a_element
    title = f"{fragment.operand.upper()} of {fragment.opcode}"
    return _Distribution(title, WARPGROUP_SIZE, registers, per_register, (wgmma.M, columns), element, remark=remark)


def _tensor_memory(fragment: Fragment, words: list[str]) -> _Distribution:
    """Each warp of the warpgroup reaches its own 32 lanes, and its address is taken to name the first of them."""
    is_packed = bool(_take(words, "pack::16b" if words.pop(0) == "ld" else "unpack::16b"))
    shape = _take(words, "|".join(AccessShape), f"a shape: {one_of(AccessShape)}")
    repeat = int(_take(words, "x[0-9]{1,4}", "a repeat such as .x4")[1:])
    per_register, split, title = 2 if is_packed else 1, fragment.split, fragment.opcode
    if shape == AccessShape.S16X32BX2:
        split = repeat * per_register if split is None else split
        title += f" with split {split}"
        if split not in range(MOST_COLUMNS):
            raise bad_argument(f"split is {quote(split)}, must be 0 to {MOST_COLUMNS - 1} columns")
    load = TmemLoad(dst="%d", src="%s", shape=shape, repeat=repeat, packed=is_packed, split=split)

    def element(thread: Index, index: Index) -> tuple[Index, Index]:
        in_warp = thread % WARP_SIZE
        lane, column = fragments.tmem_cell(shape, in_warp, index // per_register)
        to_upper_half = in_warp // (WARP_SIZE // 2) * (split or 0)
        return thread // WARP_SIZE * WARP_LANES + lane, column * per_register + index % per_register + to_upper_half

    size, remark = (LANES, load.extent.columns), "Columns count from the instruction's address."
    return _Distribution(
        title, WARPGROUP_SIZE, load.register_count, per_register, size, element, ("lane", "column"), remark
    )


def _matrices(fragment: Fragment, name: str, words: list[str]) -> _Distribution:
    shapes = [shape for shape, known in _MATRIX_SHAPES.items() if name in known.instructions]
    shape = _take(words, "|".join(shapes)) or "m8n8"
    _, types, rows, counts, transposes = _MATRIX_SHAPES[shape]
    repeats = [f".x{each}" for each in counts]
    rows *= int(_take(words, f"x(?:{'|'.join(map(str, counts))})", f"a count of matrices: {one_of(repeats)}")[1:])
    is_transposed = bool(_take(words, "trans"))
    if is_transposed not in transposes:
        raise bad_argument(f"shape {shape} {'cannot have' if is_transposed else 'needs'} .trans")
    if _take(words, "|".join(types)) == "b8x16":
        _take(words, "b4x16_p64|b6x16_p32")
    size = 2 if shape == "m8n8" else 1

    def element(lane: Index, index: Index) -> tuple[Index, Index]:
        # m8n16 widens its elements to bytes, which then lie as those of m8n8 do.
        like = "m8n8" if shape == "m8n16" else shape
        row, byte = fragments.matrix_byte(like, lane, index * size, transposed=is_transposed)
        return row, byte // size

    remark = f"Row r is the {CHUNK} bytes of shared memory whose address thread r gives."
    return _Distribution(
        fragment.opcode, WARP_SIZE, rows // 8, 4 // size, (rows, CHUNK // size), element, remark=remark
    )
