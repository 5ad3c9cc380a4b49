"""The choices that make one MMA kernel, and a Hypothesis strategy that draws legal ones."""

import attrs
from hypothesis import strategies as st

from tests.run.isa_layouts import row_bytes
from tests.run.tensors import bits_of

_NARROW = ("e4m3", "e5m2", "e2m3", "e3m2", "e2m1")
# By kind: each group of types that A and B may mix, with the types of D.
TYPES = {
    "wgmma": [
        (("f16",), ("f32", "f16")),
        (("bf16",), ("f32",)),
        (("tf32",), ("f32",)),
        (("e4m3", "e5m2"), ("f32", "f16")),
        (("s8", "u8"), ("s32",)),
    ],
    "f16": [(("f16",), ("f32", "f16")), (("bf16",), ("f32",))],
    "tf32": [(("tf32",), ("f32",))],
    "f8f6f4": [(_NARROW, ("f32", "f16"))],
    "i8": [(("s8", "u8"), ("s32",))],
    "mxf8f6f4": [(_NARROW, ("f32",))],
    "mxf4": [(("e2m1",), ("f32",))],
    "mxf4nvf4": [(("e2m1",), ("f32",))],
}
_DENSE_FP4 = ("mxf4", "mxf4nvf4")
_SLICE_BYTES = 32


@attrs.frozen(kw_only=True)
class Operand:
    """How A or B lies in shared memory, and who puts it there: "tma", or "threads" by the ISA's formulas."""

    type: str
    major: str = "k"
    swizzle: str = "128B"
    writer: str = "threads"
    # For TMA: the tile lies inside a larger tensor; the map has a third dimension; the tensor ends within the tile.
    has_margin: bool = False
    is_batched: bool = False
    is_ragged: bool = False
    # For threads: the atoms lie twice as far apart as a Tile has them; the swizzle's pattern begins on this line.
    is_spread: bool = False
    base_offset: int = 0
    # For threads, and one MMA with rows of 48 bytes: the last 16 lie in a second tile, at an absolute LBO.
    is_split: bool = False


@attrs.frozen(kw_only=True)
class Design:
    """`steps` MMAs along K. `kind` is "wgmma", or that of tcgen05.mma.

    A's `home` is "shared", "registers", or tensor memory, into which it is "stored" by threads or "copied" by
    tcgen05.cp. Scale factors are stored or copied too.
    """

    kind: str
    a: Operand
    b: Operand
    d_type: str = "f32"
    m: int = 128
    n: int = 64
    steps: int = 2
    home: str = "shared"
    sparse: bool = False
    # Whether the first MMA adds to a D that the threads have set.
    accumulates: bool = False
    negate_a: bool = False
    negate_b: bool = False
    saturate: bool = False
    seed: int = 0
    # For wgmma.
    selector: int = 0
    # For tcgen05.mma.
    target: str = "sm_100a"
    larger_k: int | None = None
    cta_group: int = 1
    ws: bool = False
    in_upper_lanes: bool = False
    masks_lanes: bool = False
    masks_columns: bool = False
    scale_input_d: int | None = None
    block_size: int = 32
    scale_type: str = "ue8m0"
    scales: str = "stored"

    @property
    def is_scaled(self):
        return self.kind.startswith("mx")

    def is_padded(self, operand):
        return bits_of(operand.type) < 8 and self.kind not in _DENSE_FP4

    def pitch(self, operand):
        """The bits that an element takes in shared or tensor memory."""
        return 8 if self.is_padded(operand) else bits_of(operand.type)

    @property
    def stored_k(self):
        """The elements of a row of A that one MMA reads."""
        return self.larger_k or 8 * _SLICE_BYTES // self.pitch(self.a)

    @property
    def k(self):
        return self.stored_k * (2 if self.sparse else 1)

    @property
    def layout(self):
        """The ISA's letter for the layout of D in tensor memory."""
        if self.cta_group == 2:
            return "A" if self.m == 256 else "C" if self.sparse else "B"
        return "D" if self.m == 128 else "G" if self.m == 32 else "E" if self.ws else "F"


def _one_of(*values):
    return st.sampled_from(values)


_RARELY = _one_of(False, False, False, True)


@st.composite
def _operands(draw, kind, type, *, may_transpose, slice_bytes):
    can_transpose = bits_of(type) == 16 if kind == "wgmma" else kind not in _DENSE_FP4
    major = draw(_one_of("k", "mn")) if may_transpose and can_transpose else "k"
    writer = draw(_one_of("tma", "threads"))
    swizzles = ["128B", "64B", "32B", "none"]
    if major == "k":
        swizzles = [each for each in swizzles if each == "none" or row_bytes(each) >= slice_bytes]
    elif type == "tf32":
        swizzles = ["128B_atom32B"]
    if writer == "tma" and bits_of(type) < 8 and kind not in _DENSE_FP4:
        swizzles = ["128B"]
    options = ("has_margin", "is_batched", "is_ragged") if writer == "tma" else ("is_spread",)
    flags = {name: draw(_RARELY) for name in options}
    return Operand(type=type, major=major, swizzle=draw(_one_of(*swizzles)), writer=writer, **flags)


def _shapes(kind, sparse):
    """Each (cta_group, ws, M) that a kind has."""
    if kind == "wgmma":
        return [(1, False, 64), (1, False, 128)]
    if kind.startswith("mx"):
        return [(1, False, 128), (2, False, 256), *[(2, False, 128)] * (not sparse)]
    plain = [(1, False, 128), (1, False, 64), (2, False, 256), (2, False, 128)]
    return [*plain, (1, True, 128), (1, True, 64), (1, True, 32)]


def _widths(b, cta_group, ws, sparse):
    if ws:
        return [64, 128] if sparse else [64, 128, 256]
    needs_whole_chunks = b.major == "mn" and bits_of(b.type) <= 8
    step = cta_group * (16 if needs_whole_chunks or b.type in ("s8", "u8") else 8)
    # Twice the largest B would not fit in shared memory.
    return range(step, (128 if sparse and b.is_spread else 256) + 1, step)


@st.composite
def designs(draw, kind):
    inputs, results = draw(_one_of(*TYPES[kind]))
    a_type, b_type, d_type = draw(_one_of(*inputs)), draw(_one_of(*inputs)), draw(_one_of(*results))
    sparse = draw(st.booleans())
    cta_group, ws, m = draw(_one_of(*_shapes(kind, sparse)))
    elsewhere = ["registers"] if kind == "wgmma" else ["stored", *["copied"] * (m == 128 * cta_group)]
    home = draw(_one_of("shared", "shared", *elsewhere))
    a = draw(_operands(kind, a_type, may_transpose=home == "shared", slice_bytes=_SLICE_BYTES))
    b = draw(_operands(kind, b_type, may_transpose=True, slice_bytes=_SLICE_BYTES * (1 + sparse)))
    design = Design(
        kind=kind,
        a=a,
        b=b,
        d_type=d_type,
        m=m,
        n=draw(_one_of(*_widths(b, cta_group, ws, sparse))),
        steps=draw(st.integers(1, 5)),
        home=home,
        sparse=sparse,
        accumulates=draw(st.booleans()),
        cta_group=cta_group,
        ws=ws,
        seed=draw(st.integers(0, 255)),
    )
    return attrs.evolve(design, **draw(st.fixed_dictionaries(dict(_options(design)))))


def _options(design):
    """The name and a strategy for each modifier that a design's instruction has."""
    if design.d_type == "s32":
        yield "saturate", st.booleans()
    else:
        yield from (("negate_a", _RARELY), ("negate_b", _RARELY))
    if design.kind == "wgmma":
        if design.sparse and bits_of(design.a.type) > 8:
            yield "selector", _one_of(0, 1)
        return
    if design.layout in "CF":
        yield "in_upper_lanes", st.booleans()
    if design.ws:
        yield "masks_columns", st.booleans()
    elif not design.is_scaled:
        yield "masks_lanes", _RARELY
        if design.kind in ("f16", "tf32"):
            yield "scale_input_d", _one_of(None, None, 0, 1, 5, 15)
    if design.is_scaled and design.layout != "B":
        yield "scales", _one_of("stored", "copied")
    if design.kind == "mxf4nvf4" and design.seed % 4:
        yield from (("block_size", st.just(16)), ("scale_type", _one_of("ue4m3", "ue8m0")))
