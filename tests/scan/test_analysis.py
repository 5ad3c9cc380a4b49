import pytest

from gpudesc import DescriptorError
from gpudesc.scan import assert_clean, scan
from tests.scan.kernels import CALL, GOOD, IDESC, MMA, only, ptx, verdict

BAD_N, NO_VERSION = IDESC & ~(63 << 17), GOOD ^ 1 << 46
LOOP = "mov.b32 x, 0; L: {} add.u32 x, x, 1; setp.lt.u32 q, x, {}; @q bra L;"


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("{ .reg .b32 i; mov.b32 i, 7; } ", {IDESC}),
        ("{ mov.b32 i, 0x08400010; .reg .b32 i; mov.b32 i, 7; } ", {0x08400010}),
        ("@q mov.b32 i, 0x08400010;", {IDESC, 0x08400010}),
        ("@q bra X; mov.b32 i, 0x08400010; X:", {IDESC, 0x08400010}),
        ("bra X; mov.b32 i, 7; X:", {IDESC}),
        ("{ @q bra X; mov.b32 i, 7; ret; X: } { bra X; mov.b32 i, 9; X: }", {IDESC}),
        ("T: .branchtargets A, B; brx.idx n, T; A: mov.b32 i, 0x08400010; B:", {IDESC, 0x08400010}),
        (
            "selp.b32 x, 0x10000010, 0x04000010, q; selp.b32 y, 1<<22, 1<<17, q; or.b32 i, x, y;",
            {0x10400010, 0x04020010},
        ),
        ("mov.b32 i, (1 ? 010 : 0) << 24 | 0b1 << 21 | -(~15U);", {IDESC}),
        ("mov.b32 x, 0x1008; prmt.b32 y, x, 0x20, 0x0421; shfl.sync.idx.b32 i|q, y, 0, 31, -1;", {IDESC}),
    ],
)
def test_the_values_that_reach_an_instruction(body, values):
    readings = only(ptx(body + MMA)).operands["idesc"]
    assert {(reading.value, reading.known_mask) for reading in readings} == {(value, 0xFFFFFFFF) for value in values}


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("mov.b32 i, n;", "parameter"),
        ("ld.shared.b32 i, [smem];", "memory"),
        ("frobnicate.b32 {x, i}, n;", "frobnicate"),
        ("tcgen05.ld.red.sync.aligned.32x32b.x2.max.u32 {x, y}, i, [t];", "tcgen05.ld"),
        ("add.sat.s32 i, i, 0;", "add.sat"),
        ("@q bra X; mov.b32 z, i; X: mov.b32 i, z;", "not set on every path"),
        ("call.uni (i), f, (n);", "call"),
    ],
)
def test_what_is_unknown_says_why(body, why):
    found = only(ptx(body + MMA, "sm_103a"))
    assert why in found.unknown["idesc"]
    assert not found.findings


ERROR = {("error", "idesc.shape")}


@pytest.mark.parametrize(
    ("body", "expected", "assumed"),
    [
        (f"selp.b32 i, {BAD_N}, i, q; {MMA}", ERROR, False),
        (f"selp.b32 i, {BAD_N}, i, q; @!q {MMA}", set(), False),
        (f"selp.b32 i, {BAD_N}, i, q; selp.b32 x, 8192, 0, p; or.b32 i, i, x; {MMA}", ERROR, False),
        (
            f"selp.b32 x, {BAD_N}, i, q; selp.b32 y, 1<<17, 0, p; or.b32 i, x, y; {MMA}",
            {("warning", "idesc.shape")},
            False,
        ),
        (LOOP.format(f"{MMA} add.s64 a, a, 2;", "n"), set(), True),
        (LOOP.format(f"{MMA} add.s64 a, a, w;", "n"), set(), True),
        (LOOP.format(f"{MMA} selp.b64 w, 2, -6, p; add.s64 a, a, w; sub.s64 b, b, 2;", "n"), set(), True),
        (
            f"mov.b64 a, {NO_VERSION};" + LOOP.format(f"{MMA} add.s64 a, a, 2;", "n"),
            {("error", "smem.version")},
            True,
        ),
        (f"mov.b64 a, {NO_VERSION};" + LOOP.format(f"{MMA} add.s64 a, a, 2;", 4), {("error", "smem.version")}, False),
        (LOOP.format(f"{MMA} add.s64 a, a, 0x1800;", 4), {("warning", "smem.reserved")}, False),
        (LOOP.format(f"{MMA} xor.b32 i, i, 1<<21;", "n"), set(), False),
        (f"add.s64 a, w, 2; {MMA}", set(), False),
        (f"selp.b32 i, {BAD_N}, i, q; @q bra X; {MMA} X:", set(), False),
        (f"selp.b32 i, {BAD_N}, i, q; @p bra X; {MMA} X:", ERROR, False),
        (f"@!q bra X; mov.b32 i, {BAD_N}; X: setp.le.u32 p, n, 5; @!p bra Y; {MMA} Y:", set(), False),
        (f"mov.b32 x, i; mov.b32 i, 7; setp.eq.u32 p|q, n, 1; @p mov.b32 i, x; @q mov.b32 i, x; {MMA}", set(), False),
        ("mov.b64 a, 0;" + LOOP.format(f"setp.gt.u32 p, x, 0; @p {MMA} mov.b64 a, b;", "n"), set(), False),
        (f"add.s64 a, a, 7; {MMA}", {("warning", "layout.row")}, False),
        (f"mov.b64 a, {GOOD - (32 << 32)}; {MMA}", {("warning", "layout.overlap")}, False),
        (f"tcgen05.alloc.cta_group::2.sync.aligned.b32 [x], 32; {MMA}", {("error", "kernel.cta-group")}, False),
        (
            "mov.u32 x, smem; cp.async.bulk.global.shared::cta.bulk_group [w], [x+8], 16;",
            {("error", "copy.alignment")},
            False,
        ),
        ("mov.b32 y, 40; cp.async.bulk.global.shared::cta.bulk_group [w], [x], y;", {("error", "copy.size")}, False),
    ],
)
def test_how_sure_a_finding_is(body, expected, assumed):
    found = only(ptx(body))
    assert (verdict(found), found.assumed) == (expected, assumed)
    assert not assumed or found.operands["a"][0].fields["swizzle"] == "128B"


def test_stepped_scale_ids_are_assumed_to_stay_in_their_fields():
    mma = "tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale [t], a, b, i, [x], [y], p;"
    found = only(ptx("mov.b32 i, 0x08a00000;" + LOOP.format(f"{mma} add.u32 i, i, 0x20000010;", "n")))
    assert (found.assumed, found.findings, {r.fields["n"] for r in found.operands["idesc"]}) == (True, (), {128})


def test_the_target_comes_from_the_file_then_the_argument_then_any():
    wide = f"mov.b64 a, {GOOD | 1 << 14}; {MMA}"
    assert verdict(only(ptx(wide), target="sm_107a")) == {("error", "smem.reserved")}
    assert verdict(only(wide, target="sm_100a")) == {("error", "smem.reserved")}
    assert verdict(only(wide)) == set()
    assert verdict(only(ptx(MMA, "sm_80"))) == verdict(only(ptx(MMA, "sm_120a"))) == {("error", "intrinsic.target")}
    assert verdict(only(ptx(MMA, "sm_101a"))) == set()
    pair = MMA.replace("::1", "::2")
    assert verdict(only(ptx(pair, header=".reqnctapercluster 1, 3"))) == {("error", "kernel.cluster")}


def test_wgmma_and_what_is_not_modelled():
    wgmma = "wgmma.mma_async.sp.sync.aligned.m64n{}k32.f32.f16.f16 {{{}}}, {{y, y, y, y}}, b, z, 0, p, 1, 1, 1;"
    setup = "mov.b64 b, 0x4000004020000000;"
    assert verdict(only(ptx(setup + wgmma.format(64, "x," * 31 + "x"), "sm_90a"))) == set()
    assert verdict(only(ptx(setup + wgmma.format(256, "x," * 127 + "x"), "sm_90a"))) == {("error", "layout.capacity")}
    assert verdict(only(ptx(setup + wgmma.format(12, "x"), "sm_90a"))) == {("error", "wgmma.form")}
    lut = "mov.b32 i, 0x08200410; tcgen05.mma.cta_group::1.kind::f8f6f4.decompress::lut::b [t], a, b, [x], i, p;"
    assert verdict(only(ptx(lut, "sm_107a").replace("9.0", "9.4"))) == {("error", "idesc.qualifiers")}
    future = only(ptx(MMA.replace(".kind", ".future.kind")))
    assert ([finding.rule for finding in future.findings], bool(future.unknown)) == (["intrinsic.unmodelled"], True)


def test_llvm_scopes_structs_vectors_and_targets():
    module = f"""
@smem = external addrspace(3) global [0 x i8], align 1024
define void @"a b"(i1 %p, i32 %n) #0 {{
  %pair = call {{ i32, i32 }} asm "{{ .reg .b32 t;\\0A mov.b32 t, 0x4040; or.b32 $1, t, $2; mov.b32 $0, 1; }}",
      "=r,=r,n"(i32 1073741824)
  %hi = extractvalue {{ i32, i32 }} %pair, 1  ; a comment with " and (
  %lo = lshr exact i32 ptrtoint (ptr addrspace(3)
      getelementptr inbounds ([4 x i32], ptr addrspace(3) @smem, i32 2) to i32), 4
  %masked = and i32 %lo, 16383
  %v = insertelement <2 x i32> <i32 poison, i32 0>, i32 %masked, i64 0
  %w = insertelement <2 x i32> %v, i32 %hi, i64 1
  %a = bitcast <2 x i32> %w to i64
  switch i32 %n, label %x [
    i32 0, label %y
  ]
x:
  br label %y
y:
  %i = phi i32 [ {IDESC}, %0 ], [ {BAD_N}, %x ]
  %b = freeze i64 {GOOD}
  tail {CALL}
  ret void
}}
attributes #0 = {{ "target-cpu"="sm_103a" }}
"""
    found = only(module)
    (a,) = found.operands["a"]
    assert (found.function, a.target, a.value, a.known_mask) == (
        "a b",
        "sm_103a",
        0x4000404000000002,
        2**64 - 1 - 0x3FC0,
    )
    assert verdict(found) == ERROR


def test_immediates_of_inline_assembly_are_filled_in():
    call = 'call void asm "tcgen05.mma.cta_group::$3.kind::f16 [$0], $1, $1, $2, 1;", "=*m,l,r,n"'
    call += "(ptr %t, i64 %a, i32 {}, i32 2)"
    assert verdict(only(f"define void @k(i64 %a) {{\n{call.format(0x04200010)}\nret void\n}}")) == ERROR


def test_a_module_cut_after_its_functions_is_reported():
    whole = f'source_filename = "k"\ndefine void @k() #0 {{\n{CALL}\nret void\n}}\nattributes #0 = {{ nounwind }}\n'
    assert [bool(scan(whole[:cut]).problem) for cut in (None, -4, -16, whole.index("attributes"))] == [
        False,
        True,
        True,
        True,
    ]
    assert scan(ptx(MMA) + "/* cut").problem


def test_long_and_deep_input_needs_no_recursion():
    chain = "".join(f"@q bra L{k}; add.u32 i, i, 0; L{k}: xor.b32 i, i, 0;\n" for k in range(3000))
    assert only(ptx(chain + MMA)).operands["idesc"][0].value == IDESC
    assert "nested deeper" in scan(ptx("{" * 10**5)).problem.message
    assert only(ptx(f"mov.b32 i, {'(' * 90}1{')' * 90}; {MMA}".replace("(", "-(")).replace("k-(", "k(")).function == "k"


@pytest.mark.parametrize("step", ["add.s64 a, a, 2;", "L{0}: add.s64 a, a, 2; @q bra L{0};"])
def test_a_long_loop_keeps_what_a_short_one_does(step):
    found = only(ptx(f"O: {' '.join(map(step.format, range(400)))} {MMA} @p bra O;"))
    assert (found.assumed, found.unknown, found.findings) == (True, {}, ())


def test_assert_clean():
    assert len(assert_clean(ptx(MMA), strict=True, known=True).instructions) == 1
    assert_clean(ptx(f"mov.b32 i, {BAD_N}; {MMA}"), ignore=["idesc.shape"])
    for text, options, words in (
        (ptx(f"mov.b32 i, {BAD_N}; {MMA}"), {}, "<text>:9: error: operand idesc"),
        (ptx(f"mov.b32 i, n; {MMA}"), {"known": True}, "parameter"),
        ("int main() {}", {}, "neither PTX nor LLVM IR"),
    ):
        with pytest.raises(AssertionError, match=words):
            assert_clean(text, **options)
    with pytest.raises(DescriptorError, match="no rule"):
        scan(ptx(MMA), ignore=["nonsense"])
