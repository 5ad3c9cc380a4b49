"""A finding about a descriptor's field names the line that set it."""

import re

import pytest

from gpudesc.scan import scan
from tests.scan.kernels import CALL, MMA, ptx

# In each, code 3 gets into the swizzle of A on the line marked with "here".
WAYS = {
    "constant": "mov.b64 w, 0x6000404000010040; // here\nmov.b64 a, w;",
    "or": "mov.b64 w, 0x404000010040;\nor.b64 w, w, 0x6000000000000000; // here\nadd.u64 a, w, 2;",
    "shift": "mov.b32 x, 3; // here\ncvt.u64.u32 w, x;\nshl.b64 w, w, 61;\nor.b64 a, w, 0x404000010040;",
    "insert": "mov.b64 w, 3; // here\nmov.b32 y, 0;\nbfi.b64 a, w, a, 61, 3;",
    "halves": "mov.b32 x, 0x10040;\nmov.b32 y, 0x60004040; // here\nmov.b64 a, {x, y};",
    "split": "mov.b64 w, 0x6000404000010040; // here\nmov.b64 {x, y}, w;\nmov.b64 a, {x, y};",
    "two parts": "mov.b64 w, 0x2000000000000000;\nor.b64 a, a, w; // here",
    "branch": "@q bra L;\nmov.b64 a, 0x6000404000010040; // here\nL:",
    "loop": "mov.b64 a, 0x6000404000010040; // here\nmov.b32 x, 0;\nL: add.u64 a, a, 2; add.u32 x, x, 1;\n"
    "setp.lt.u32 q, x, 3; @q bra L;",
}


def hint_of(text):
    return next(finding.hint for finding in scan(text).findings if finding.rule == "smem.swizzle")


@pytest.mark.parametrize("way", WAYS)
def test_the_line_is_the_one_that_brings_the_bits(way):
    text = ptx(f"{WAYS[way]}\n{MMA}")
    line = text[: text.index("// here")].count("\n") + 1
    assert hint_of(text).endswith(f"Line {line} sets the descriptor's swizzle.")


def test_two_origins_give_no_line():
    wrong = "0x6000404000010040"
    assert "Line" not in hint_of(ptx(f"mov.b64 a, {wrong};\n@q bra L;\nmov.b64 a, {wrong};\nL: {MMA}"))


def test_a_source_line_is_given_unless_it_is_that_of_a_bare_constant():
    def with_source(way):
        return hint_of(ptx(f".loc 1 12 0\n{WAYS[way]}\n.loc 1 30 0\n{MMA}") + '.file 1 "k.cu"')

    assert with_source("or").endswith("swizzle (from k.cu:12).") and "k.cu" not in with_source("constant")


def test_llvm_ir():
    lines = ["%low = and i64 %x, 16383", f"%a = or i64 %low, {0x6000404000010000}", "%b = add i64 %a, 2", CALL]
    assert re.search(r"Line 2 sets the descriptor's swizzle\.$", hint_of("\n".join(lines)))
