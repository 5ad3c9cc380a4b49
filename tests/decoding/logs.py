"""Generates logs from parts whose meaning is known, so that the expected values never come from the reader."""

import json
from typing import NamedTuple

from hypothesis import strategies as st


class Piece(NamedTuple):
    text: str
    values: tuple[int, ...] = ()


def matrix(start, leading, stride, swizzle):
    """A tcgen05 descriptor, from the ISA's table."""
    return start | leading << 16 | stride << 32 | 1 << 46 | swizzle << 61


LEGAL = st.builds(
    matrix,
    st.integers(64, 0x3FFF),
    st.sampled_from([1, 8, 512]),
    st.sampled_from([16, 32, 64]),
    st.sampled_from([2, 4, 6]),
)
GARBAGE = st.sampled_from([0, 64, 0x7F3A40000000, 0xFFFFFFFF80010040, 2**64 - 1]) | st.integers(0, 2**64 - 1)
ANY = LEGAL | GARBAGE
IDESC = st.sampled_from([0x08400490, 0x08400498, 0]) | st.integers(0, 2**32 - 1)
SMALL = st.integers(0, 999)

NAMES = st.sampled_from(
    ["desc", "desc_a", "b_desc", "descB", "smem desc A", "SMEM_DESC", "GmmaDescriptor", "p.desc_", "addr_desc", "desc2"]
)
IDESC_NAMES = st.sampled_from(["idesc", "iDesc", "instr_desc", "InstrDescriptor", "idesc_qk", "instruction descriptor"])
INDEXES = st.sampled_from(["", "", "[{}]", "[{}][0]", "[k={}]", " {}", " #{}", "({})", " (stage {})"])
ASSIGNS = st.sampled_from(["=", " = ", ": ", ":\t"])
WHOLE_SPELLINGS = st.sampled_from(["0x{:016x}", "0X{:016X}ULL", "0x{:019_x}", "0b{:064b}", "'0x{:016x}'"])
LEGAL_SPELLINGS = WHOLE_SPELLINGS | st.sampled_from(["{}", "{:016x}", "np.uint64({})", "(uint64_t) {:#x}"])
PREFIXES = st.sampled_from(
    [
        "",
        "",
        "[rank0]: ",
        "3: ",
        "2026-01-05 12:00:01,123 INFO gemm_desc.py:88] ",
        "pid (0, 1, 0) idx ( 7) ",
        "(W pid=4123) ",
    ]
)


@st.composite
def labels(draw, names):
    return draw(names) + draw(INDEXES).format(draw(SMALL)) + draw(ASSIGNS)


@st.composite
def spelled(draw):
    """Digits without 0x are a fair test only for a legal value: for garbage, their base is anyone's guess."""
    value, spelling = draw(st.tuples(LEGAL, LEGAL_SPELLINGS) | st.tuples(GARBAGE, WHOLE_SPELLINGS))
    return Piece(spelling.format(value), (value,))


@st.composite
def named(draw):
    text, values = draw(spelled())
    return Piece(draw(labels(NAMES)) + text, values)


@st.composite
def named_idesc(draw):
    value = draw(IDESC)
    # A few decimal digits before prose are a count, as in "test_desc: 3 passed".
    spellings = ["{:#x}", "{:#010x}"] if 0 < value < 10**6 else ["{:#x}", "{:#010x}", "{}u"]
    return Piece(draw(labels(IDESC_NAMES)) + draw(st.sampled_from(spellings)).format(value), (value,))


@st.composite
def halves(draw):
    by_name = [
        "desc_hi={hi} desc_lo={lo}",
        "desc.lo = {lo}, desc.hi = {hi}",
        "desc_lo_a: {lo} desc_hi_a: {hi}",
        "descHigh={hi} descLow={lo}",
        "desc hi={hi} lo={lo}",
        "desc (hi, lo) = ({hi}, {lo})",
        "desc {{lo, hi}} = {{{lo}, {hi}}}",
        "desc hi/lo: {hi}/{lo}",
        "desc = {{hi = {hi}, lo = {lo}}}",
        "desc[63:32]={hi} desc[31:0]={lo}",
        "desc = {hi}:{lo}",
    ]
    by_looks = ["desc = {hi} {lo}", "desc = {lo} {hi}", "desc = ({lo}, {hi})", "desc = {{{lo}, {hi}}}"]
    value, form = draw(
        st.tuples(LEGAL, st.sampled_from(by_name + by_looks)) | st.tuples(ANY, st.sampled_from(by_name[:-1]))
    )
    return Piece(form.format(hi=f"{value >> 32:#010x}", lo=f"{value % 2**32:#010x}"), (value,))


@st.composite
def lists(draw, separators=(", ", " ")):
    values = draw(st.lists(ANY, min_size=1, max_size=5))
    name = draw(st.sampled_from(["descs = ", "a_descs: ", '"descriptors": ', "values = "]))
    if name == "values = ":
        values.insert(0, draw(LEGAL))
    form = draw(st.sampled_from(["[{}]", "{{{}}}", "tensor([{}], dtype=torch.uint64)"]))
    items = draw(st.sampled_from(separators)).join(f"0x{value:016x}" for value in values)
    return Piece(name + form.format(items), tuple(values))


@st.composite
def noise(draw):
    form = draw(
        st.sampled_from(
            [
                "desc.sbo={small:#x}",
                "desc_stride={size}",
                "idesc.m_dim = {small}",
                "desc[{small}].start_address_: {small:#06x}",
                "num_descs={small}",
                "desc_ptr={pointer:#x}",
                "tma_desc={pointer:#x}",
                "out={pointer:#018x}",
                "t={time}",
                "at {time}",
                "hash={any:#x}",
                "commId {any:#x}",
                "copied {size} bytes",
                "total={size}",
                "k={small}",
                "grid=({small},1,1)",
                "shape=[{small}, {size}]",
                "q_descale={small}.5",
                "file logs/{size}/desc.log",
            ]
        )
    )
    return Piece(
        form.format(
            small=draw(SMALL),
            size=1 << draw(st.integers(10, 40)),
            pointer=draw(st.integers(0x55 << 40, 2**47 - 1)),
            time=draw(st.integers(1_700_000_000 * 10**9, 1_900_000_000 * 10**9)) // 1000 ** draw(st.integers(0, 3)),
            any=draw(ANY),
        )
    )


def joined(pieces, separator, prefix=""):
    values = tuple(value for piece in pieces for value in piece.values)
    return Piece(prefix + separator.join(piece.text for piece in pieces), values)


@st.composite
def lines(draw):
    pieces = draw(st.lists(named() | named_idesc() | halves() | lists() | noise(), min_size=1, max_size=4))
    return joined(pieces, draw(st.sampled_from([" ", ", ", "; ", " | ", "\t"])), draw(PREFIXES))


@st.composite
def sass(draw):
    first, second = draw(ANY), draw(ANY)
    instruction = draw(st.sampled_from(["MOV R1, c[0x0][0x28]", "@!P0 BRA 0x1230", "FMUL R2, R3, 0x3f800000", "EXIT"]))
    listing = f"  /*0410*/   {instruction} ;   /* 0x{first:016x} */\n     /* 0x{second:016x} */"
    return Piece(draw(st.sampled_from([listing, f"=> 0x{first >> 17:016x} <gemm+1040>:\t{instruction}"])))


@st.composite
def tables(draw):
    rows = draw(st.lists(st.tuples(SMALL, ANY, IDESC, ANY), min_size=1, max_size=3))
    delimiter = draw(st.sampled_from([",", ";", "\t", " | ", "  "]))
    cells = [("step", "desc_a", "idesc", "hash")]
    cells += [(str(step), f"{desc:#018x}", f"{idesc:#x}", f"{other:#x}") for step, desc, idesc, other in rows]
    return Piece("\n".join(map(delimiter.join, cells)), tuple(value for row in rows for value in row[1:3]))


@st.composite
def logs(draw):
    log = joined(draw(st.lists(lines() | sass() | lists([",\n  ", "\n "]), min_size=1, max_size=4)), "\n")
    # A header holds until the next one, so a table comes last.
    log = joined([log, *draw(st.lists(tables(), max_size=1))], "\n")
    wrapping = draw(st.sampled_from(["none", "whole", "each line"]))
    if wrapping == "none":
        return log
    texts = [log.text] if wrapping == "whole" else log.text.split("\n")
    records = (json.dumps({"log": f"{text}\n", "time": "2026-01-05T12:00:01.123456789Z"}) for text in texts)
    return Piece("\n".join(records), log.values)
