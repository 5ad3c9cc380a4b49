"""Legal PTX that compilers seldom write: constants, initialisers, calls in registers, and modifiers in any order."""

import numpy as np
import pytest

from tests.run.scalar_support import assembled, only_finding, run_cleanly

pytestmark = pytest.mark.oracle


def module_with(body, above=""):
    """Its kernel stores %d for each thread."""
    return assembled(f"""{above}
.entry k(.param .u64 out) {{
  .reg .pred %p;
  .reg .b32 %t, %r;
  .reg .b64 %d, %a;
  mov.u32 %t, %tid.x;
  {body}
  ld.param.u64 %a, [out];
  mad.wide.u32 %a, %t, 8, %a;
  st.global.b64 [%a], %d;
}}""")


def results_of(body, above="", threads=1):
    run_cleanly(module_with(body, above), [out := np.zeros(threads, np.uint64)], block=threads)
    return out.tolist()


@pytest.mark.parametrize(
    ("body", "bits"),
    [
        ("mov.b64 %d, 1.5;", 0x3FF8 << 48),
        ("mov.f64 %d, -0d3FF8000000000000;", 0xBFF8 << 48),
        ("mov.f64 %d, 0f3F800000;", 0x3F800000),
        ("mov.f32 %r, 0d3FF8000000000000; cvt.u64.u32 %d, %r;", 0x3FC00000),
        ("mov.f32 %r, 1e-1; cvt.u64.u32 %d, %r;", 0x3DCCCCCD),
        ("mov.u64 %d, 010 + 0b11 * WARP_SZ;", 104),
        ("mov.s32 %r, -1; cvt.u64.u32 %d, %r;", 0xFFFFFFFF),
        ("mov.pred %p, 2; selp.b64 %d, 5, 6, %p;", 5),
    ],
)
def test_a_constant_has_the_bits_that_ptxas_gives_it(body, bits):
    assert results_of(body) == [bits]


def test_a_long_chain_of_initialisers():
    links = "".join(f".global .u64 n{number + 1} = generic(n{number});\n" for number in range(1500))
    walk = "mov.u64 %d, n1500; again: ld.u64 %d, [%d]; setp.gt.u64 %p, %d, 7; @%p bra again;"
    assert results_of(walk, f".global .u64 n0 = 7;\n{links}") == [7]


def test_each_function_has_its_own_variable_of_one_name():
    function = ".func (.reg .b64 r) f() { .global .u64 own = 1; ld.global.u64 r, [own]; }"
    body = ".global .u64 own = 20; call (%a), f; ld.global.u64 %d, [own]; add.u64 %d, %d, %a;"
    assert results_of(body, function) == [21]


def test_a_guarded_call_with_arguments_in_registers():
    function = """.func (.reg .b64 r) f(.reg .b32 x, .reg .b32 y) {
      .reg .pred q; mul.wide.u32 r, x, y; setp.eq.u32 q, x, 3; @q ret; add.u64 r, r, 1; }"""
    body = "mov.u64 %d, 99; setp.ne.u32 %p, %t, 1; @%p call (%d), f, (%t, 10);"
    assert results_of(body, function, threads=4) == [1, 99, 21, 30]


def test_an_indexed_branch():
    body = """labels: .branchtargets one, two, one; brx.idx %t, labels;
      one: mov.u64 %d, 1; bra end;
      two: mov.u64 %d, 2;
      end:"""
    assert results_of(body, threads=3) == [1, 2, 1]
    finding, _ = only_finding(module_with(body), [np.zeros(4, np.uint64)], block=4)
    assert finding.rule == "run.trap" and "the index is 3" in finding.message


def test_a_guard_keeps_the_carry_of_the_other_threads():
    body = "add.cc.u64 %d, -1, 1; setp.eq.u32 %p, %t, 1; @%p add.cc.u64 %d, 1, 1; addc.u64 %d, %d, 10;"
    assert results_of(body, threads=3) == [11, 12, 11]


def test_hints_change_nothing():
    body = """ld.param.u64 %a, [out]; prefetch.global.L2::evict_last [%a]; prefetchu.L1 [%a]; nanosleep.u32 5;
      applypriority.global.L2::evict_normal [%a], 128; griddepcontrol.wait; pmevent.mask 1;
      createpolicy.fractional.L2::evict_last.L2::evict_unchanged.b64 %d, 0.5;
      createpolicy.range.L2::evict_last.b64 %d, [%a], 128, 256; createpolicy.cvt.L2.b64 %d, %d; mov.u64 %d, 4;"""
    assert results_of(body) == [4]


@pytest.mark.parametrize(
    ("statement", "modifier"),
    [("ld.global.L2::64B.b64 %d, [%a];", "L2::64B"), ("prefetch.L2 [%a];", "L2"), ("fence.sc.gpu;", "sc")],
)
def test_a_modifier_that_only_begins_like_a_hint_is_refused(statement, modifier):
    ptx = module_with(statement).replace(f".{modifier}", f".{modifier}x")
    finding, _ = only_finding(ptx, [np.zeros(1, np.uint64)], block=1)
    assert finding.rule == "run.unmodelled" and f"modifier .{modifier}x" in finding.message


def test_a_modifier_may_follow_the_type():
    assert results_of("add.f64.rp %d, 1.0, 1e-30;") == [0x3FF0000000000001]


def test_movmatrix_transposes_the_matrix_of_each_warp():
    """By the ISA, a thread holds two neighbours in a row of 8. Each element starts as its own index."""
    body = """mad.lo.u32 %r, %t, 0x20002, 0x10000;
      movmatrix.sync.aligned.m8n8.trans.b16 %r, %r; cvt.u64.u32 %d, %r;"""
    transposed = np.arange(128, dtype=np.uint16).reshape(2, 8, 8).transpose(0, 2, 1)
    assert results_of(body, threads=64) == transposed.ravel().view(np.uint32).tolist()
