"""A value that only a path which cannot run would give is no finding, however the path is ruled out."""

import pytest

from tests.scan.kernels import CALL, GOOD, MMA, only, ptx, verdict

LEGAL, SATURATING = 0x08400490, 0x08400498
CHOICE = f".reg .pred r, s; elect.sync _|r, -1; selp.b32 i, {LEGAL}, {SATURATING}, q;"
BY_INDEX = f"setp.eq.u32 r, n, 1; selp.b32 i, {LEGAL}, {SATURATING}, r; cases: .branchtargets"
FAULT = {("error", "idesc.saturate")}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (f"@!q ret; {MMA}", set()),
        (f"@!q exit; {MMA}", set()),
        (f"@!q trap; {MMA}", set()),
        (f"@q ret; {MMA}", FAULT),
        (f"and.pred s, q, r; @s {MMA}", set()),
        (f"and.pred s, r, q; and.pred s, s, p; @s {MMA}", set()),
        (f"and.pred s, q, r; @!s {MMA}", FAULT),
        (f"or.pred s, q, r; @s {MMA}", FAULT),
        (f"not.pred s, q; or.pred s, s, r; @s bra end; {MMA} end:", set()),
        (f"setp.gt.and.u32 s, n, 5, r; @s {MMA}", set()),
        (f"setp.gt.or.u32 s, n, 5, r; @s {MMA}", FAULT),
        (f"{BY_INDEX} end, work, end; brx.idx n, cases; work: {MMA} end:", set()),
        (f"{BY_INDEX} end, work, work; brx.idx n, cases; work: {MMA} end:", FAULT),
    ],
)
def test_guards_in_ptx(code, expected):
    assert verdict(only(ptx(f"{CHOICE} {code} ret;"))) == expected


@pytest.mark.parametrize(
    ("test", "jump", "expected"),
    [
        ("eq", "switch i32 %n, label %end [\n i32 1, label %work\n i32 2, label %end\n]", set()),
        ("eq", "switch i32 %n, label %end [\n i32 1, label %work\n i32 2, label %work\n]", FAULT),
        ("ne", "switch i32 %n, label %work [\n i32 1, label %end\n i32 2, label %end\n]", set()),
        ("ne", "switch i32 %n, label %work [\n i32 2, label %end\n]", FAULT),
        ("eq", "%both = select i1 %p, i1 %q, i1 false\nbr i1 %both, label %work, label %end", set()),
        ("eq", "%either = select i1 %p, i1 true, i1 %q\nbr i1 %either, label %work, label %end", FAULT),
    ],
)
def test_guards_in_llvm(test, jump, expected):
    text = f"""define void @k(i32 %n, i1 %p) {{
    %a = add i64 {GOOD}, 0
    %b = add i64 {GOOD}, 0
    %q = icmp {test} i32 %n, 1
    %i = select i1 %q, i32 {LEGAL}, i32 {SATURATING}
    {jump}
    work:
    {CALL}
    br label %end
    end:
    ret void
    }}"""
    assert verdict(only(text)) == expected
