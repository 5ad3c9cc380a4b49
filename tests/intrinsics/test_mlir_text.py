"""MLIR as people paste it. tests/oracles/test_mlir_reader.py holds the reader to MLIR itself."""

import pytest

from gpudesc import intrinsics as I
from tests.support import load, refusal, rules_of

MMA = (
    "nvvm.tcgen05.mma %d, %a, %b, %i, %p mask = %m {{kind = #nvvm.tcgen05_mma_kind<f16>,"
    " ctaGroup = #nvvm.cta_group<cta_1>}} : (!llvm.ptr<6>, i64, i64, i32, i1, {})"
)
STORE = "nvvm.cp.async.bulk.global.shared.cta %d, %s, %n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "nvvm.mbarrier.init %b, %n : !llvm.ptr<1>, i32",
            "must have !llvm.ptr<3> (shared::cta) or !llvm.ptr (generic)",
        ),
        ("nvvm.mbarrier.init %b, %n : !llvm.ptr<3>, i64", "count has type 'i64', must have i32"),
        ("nvvm.mbarrier.init %b, %n : !llvm.ptr<3>", "lists 1 type, must list 2"),
        ("nvvm.mbarrier.arrive %b : !llvm.ptr<7> -> i64", "no space cluster with a state"),
        (f"{STORE} : <3>, <1>", "dst has type '!llvm.ptr<3>'"),
        (f"%n = arith.constant 32 : i64\n{STORE} : <1>, <3>", "size has type 'i64'"),
        (f"llvm.func @k(%d: !llvm.ptr<1>, %n: i16) {{\n{STORE} : <1>, <3>\nllvm.return\n}}", "size has type 'i16'"),
        (MMA.format("vector<8xi32>"), "has 8 words, must have 4"),
        (
            "nvvm.cp.async.bulk.tensor.global.shared.cta %m, %s, box[%x, %y, %z], predicate = %p"
            " {mode = #nvvm.tma_store_mode<im2col>} : !llvm.ptr, !llvm.ptr<3>",
            "no mode im2col with a predicate",
        ),
        ("nvvm.cp.async.bulk.wait_group 0 {read = false}", "Write read."),
    ],
)
def test_what_the_verifier_refuses_is_an_error_and_is_not_translated(text, words):
    assert words in str(refusal(I.parse(text).translate, "ptx"))


@pytest.mark.parametrize("types", ["!llvm.ptr<0>, i32", '!llvm.ptr, i32 loc("a//b.py":1:2)', "!llvm.ptr< 0 >, !count"])
def test_address_space_0_is_generic(types):
    assert I.parse(f"nvvm.tcgen05.alloc %s, %n : {types}").to_intrinsic().generic


@pytest.mark.parametrize("ending", ["", " : !shared, i32", " : {{.*}}"])
def test_a_type_that_decides_the_instruction_is_not_guessed(ending):
    assert "no type for dst" in str(refusal(I.parse, f"// CHECK: nvvm.tcgen05.alloc %s, %n{ending}"))


@pytest.mark.parametrize("ending", ["", " : !global, !shared", " : {{.*}}", " : <1>, {{.*}}"])
def test_other_types_may_be_left_out(ending):
    assert I.parse(f"// CHECK: {STORE}{ending}").findings == ()


@pytest.mark.parametrize(
    "attribute", ["num = 2 : i32", '"a.b" = "x } // y"', "map = affine_map<(d0) -> (d0)>", "in = {x = [1, 2]}", "read"]
)
def test_an_attribute_that_mlir_discards_gets_a_note(attribute):
    parsed = I.parse(f"{STORE} {{{attribute}}} : <1>, <3>")
    assert parsed.to_intrinsic() == I.BulkStore(dst="%d", src="%s", size="%n")
    assert [(finding.rule, finding.severity) for finding in parsed.findings] == [("intrinsic.discarded", "note")]


def test_an_attribute_that_the_op_has_is_never_discarded():
    op = "nvvm.prefetch tensormap, %m {evictPriority = #nvvm<cache_eviction_priority evict_last>} : !llvm.ptr"
    assert rules_of(refusal(I.parse, op).findings) == {"intrinsic.unmodelled"}


def test_inline_ptx_that_updates_its_operands():
    code = "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {{$rw0}, {$rw1}}, {$r0}, {$r1}, 1, 1, 1, 0, 0;"
    mma = I.parse(f'nvvm.inline_ptx "{code}" ro(%a, %b : i64, i64) rw(%x, %y : i32, i32)').to_intrinsic()
    assert (mma.d, mma.a, mma.b) == (("%x", "%y"), "%a", "%b")


def test_inline_ptx_with_too_few_operands():
    op = 'nvvm.inline_ptx "mbarrier.init.b64 [%0], %1;" ro(%b : !llvm.ptr)'
    assert "uses operand 1, but the op has 1 operand" in str(refusal(I.parse, op))


def test_the_ops_of_flangs_bulk_load(run):
    ops = [op for op in load("flang22.json")["tma_bulk_ldr4"]["ops"] if op.startswith("nvvm.")]
    listing = ["%c192_i32 = arith.constant 192 : i32", *(op.replace("%,", "%p,").replace("% ", "%b ") for op in ops)]
    assert run("intrinsic", "--to", "ptx", input="\n".join(listing)).stdout.split("\n")[1:3] == [
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%p], [%p], 192, [%b];",
        "mbarrier.expect_tx.relaxed.cta.shared.b64 [%p], 192;",
    ]
