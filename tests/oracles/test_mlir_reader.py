"""The reader of MLIR against the verifiers of MLIR 22 and 24, and against what mlir-translate makes of an op."""

import functools
import os
import re

import pytest

from gpudesc import DescriptorError
from gpudesc import intrinsics as I
from gpudesc.samples.intrinsics import CLASSES
from tests.intrinsics.variants import can
from tests.oracles import mlir_ops
from tests.oracles.families import some, variants_of, without_results
from tests.oracles.mlir_ops import Op
from tests.support import rules_of

# The mutants of each class. Set the variable for a longer run.
MUTANTS = int(os.environ.get("GPUDESC_MLIR_MUTANTS", 150))

# What we refuse although the verifiers take it, by a part of the message.
ONLY_WE_REFUSE = {
    "must be a constant": "LLVM needs an immediate",
    "with a parity, not with a state": "not modelled",
    "tensormap.replace": "MLIR takes and ignores a value and a code that the field has no use for",
}
# These ops take any pointer, but lower to a call that LLVM refuses.
ANY_POINTER = {"nvvm.tcgen05.alloc", "nvvm.tcgen05.commit", "nvvm.cp.async.bulk.tensor.reduce"}
# MLIR 22 and 24 differ on a vector of one word, and on the width of the multicast mask.
IN_ONE_VERSION = re.compile(r"tcgen05\.(?:(?:ld|st) .*: (?:vector<1xi32>|i32)|commit .*i32)\s*$")


def wgmma(n, k, types, register, count, *more):
    struct = f"!llvm.struct<({', '.join([register] * count)})>"
    properties = [
        f"shape = #nvvm.shape<m = 64, n = {n}, k = {k}>",
        *(f"type{name} = #nvvm.wgmma_type<{kind}>" for name, kind in zip("DAB", types.split(), strict=True)),
        *(f"scale{name} = #nvvm.wgmma_scale_{way}<one>" for name, way in (("D", "out"), ("A", "in"), ("B", "in"))),
        "layoutA = #nvvm.mma_layout<row>",
        "layoutB = #nvvm.mma_layout<col>",
    ]
    return Op("nvvm.wgmma.mma_async", ((struct, None), *[("i64", None)] * 2), (*properties, *more), (), (struct,))


# The ops that gpudesc reads but does not write.
ONLY_READ = {
    "wgmma": [
        wgmma(8, 16, "f32 f16 f16", "f32", 4),
        wgmma(16, 16, "f16 f16 f16", "i32", 4),
        wgmma(16, 32, "f32 e4m3 e5m2", "f32", 8),
        wgmma(8, 32, "s32 s8 s8", "i32", 4, "satfinite = #nvvm.mma_int_overflow<satfinite>"),
    ],
    "descriptor": [
        Op("nvvm.tcgen05.mma_smem_desc", tuple((f"i{n}", None) for n in (32, 32, 32, 8, 1, 8)), (), (), ("i64",))
    ],
}
SUBJECTS = [*(cls.__name__ for cls in CLASSES if cls not in (I.Wgmma, I.BulkReduce)), *ONLY_READ]
each_subject = pytest.mark.parametrize("subject", SUBJECTS)


@functools.cache
def ops_of(subject):
    if subject in ONLY_READ:
        return ONLY_READ[subject]
    variants = variants_of(getattr(I, subject), 60)
    return sorted({Op.read(v.to_mlir(n)) for v in variants for n in (22, 24) if can(v.to_mlir, n)}, key=str)


@functools.cache
def mutants_of(subject):
    """Each mutant, with its short syntax in each version that takes it."""
    ops = ops_of(subject)
    every = {new for op in ops for new in mlir_ops.mutations(op, [other for other in ops if other.name == op.name])}
    # Most mutants have one wrong type. The others are few, and each is its own kind of slip.
    shapes = {(op.name, len(op.operands), op.properties, op.segments, len(op.results), "") for op in ops}
    retyped = {op for op in every if (op.name, len(op.operands), *op[2:4], len(op.results), op.discardable) in shapes}
    chosen = [op for group in (retyped, every - retyped) for op in some(sorted(group, key=str), MUTANTS // 2)]
    return list(zip(chosen, mlir_ops.short_forms(chosen), strict=True))


def errors_of(text):
    try:
        findings = I.parse(text).findings
    except DescriptorError as error:
        findings = error.findings
    return [finding for finding in findings if finding.severity == "error"]


@each_subject
def test_no_op_that_mlir_refuses_is_called_clean(subject):
    refused = [op.body() for op, printings in mutants_of(subject) if not printings]
    assert refused and [text for text in refused if not errors_of(text)][:3] == []


@each_subject
def test_an_op_that_mlir_takes_is_read_in_every_syntax(subject):
    """It may break a rule of the ISA, which ptxas judges, but not one about spelling."""
    for op, printings in mutants_of(subject):
        for text in (op.body(), *printings.values()) if printings else ():
            for error in errors_of(text):
                is_spelling = error.rule in ("input.syntax", "intrinsic.signature", "intrinsic.unmodelled")
                is_excused = op.name in ANY_POINTER and "has type '!llvm.ptr<" in error.message
                assert not is_spelling or is_excused or any(part in error.message for part in ONLY_WE_REFUSE), text


@each_subject
def test_no_short_form_with_a_type_that_mlir_refuses_is_called_clean(subject):
    for printed_by in (mlir_ops.printed_by_22, mlir_ops.printed_by_24):
        functions = filter(None, printed_by([op.function() for op in some(ops_of(subject), MUTANTS // 75)]))
        typed = [text for text in functions if '"nvvm.' not in text and " : " in text.split("nvvm.", 1)[1]]
        clean = [(op, holders) for text in typed for op, holders in mlir_ops.retypings(text) if not errors_of(op)]
        functions = [function for _, holders in clean for function in holders]
        taken = {function for function, printed in zip(functions, printed_by(functions), strict=True) if printed}
        assert [op for op, holders in clean if taken.isdisjoint(holders) and not IN_ONE_VERSION.search(op)] == []


@each_subject
def test_a_clean_op_is_the_call_that_mlir_translate_makes(subject):
    def is_one_call(op):
        """Another pass makes inline assembly of wgmma and of an op with a predicate, and in_param_space adds a cast."""
        parsed = I.parse(op.body())
        is_guarded = "intrinsic.lost" in rules_of(parsed.findings, "note")
        is_special = subject == "wgmma" or is_guarded or "in_param_space" in op.body()
        return not is_special and can(parsed.translate, "llvm22")

    clean = [op for op, forms in mutants_of(subject) if 22 in forms and not errors_of(op.body()) and is_one_call(op)]
    for op, module in zip(clean, mlir_ops.translated_by_22([op.function() for op in clean]), strict=True):
        names = [f"%arg{index}" for index, (_, value) in enumerate(op.operands) if value is None]
        call = re.search(r"call [^\n]*@llvm\.nvvm\.[^\n]*", module)[0]
        theirs = I.unpack(re.sub(r"%(\d+)", lambda number, names=names: names[int(number[1])], call))
        assert without_results(I.parse(op.body()).to_intrinsic()) == without_results(theirs), op.body()


BULK = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
INLINE_PTX = [
    f'nvvm.inline_ptx "{BULK}" ro(%p, %g, %size, %q : !llvm.ptr<3>, !llvm.ptr<1>, i32, !llvm.ptr<3>)',
    'nvvm.inline_ptx "cp.async.bulk.commit_group;"',
    'nvvm.inline_ptx "cp.async.bulk.wait_group {$r0};\\n\\t// \\"a\\"" ro(%one : i32) {tag = "x -> y"}',
    'nvvm.inline_ptx "mbarrier.init.shared.b64 [$0], $1;" ro(%p, %n : !llvm.ptr<3>, i32), predicate = %guard',
    'nvvm.inline_ptx "mbarrier.init.shared.b64 [{$r2}], {$r0};" ro(%n, %p, %q : i32, !llvm.ptr<3>, !llvm.ptr<3>)',
    '%s = nvvm.inline_ptx "mbarrier.arrive.shared.b64 %0, [%1], %2;" ro(%p, %n : !llvm.ptr<3>, i32) -> i64',
    '%s = nvvm.inline_ptx "mbarrier.arrive.shared.b64 {$w0}, [{$r0}];" ro(%p : !llvm.ptr<3>) -> i64',
    '%v:2 = nvvm.inline_ptx "tcgen05.ld.sync.aligned.32x32b.x2.b32 {%0, %1}, [%2];" ro(%n : i32) -> i32, i32',
]
ARGUMENTS = "%p: !llvm.ptr<3>, %q: !llvm.ptr<3>, %g: !llvm.ptr<1>, %n: i32, %guard: i1"


@pytest.mark.parametrize("op", INLINE_PTX)
def test_inline_ptx_is_read_as_it_is_lowered(op):
    constants = "%size = llvm.mlir.constant(256 : i32) : i32\n%one = llvm.mlir.constant(1 : i32) : i32"
    function = f"llvm.func @k({ARGUMENTS}) {{\n{constants}\n{op}\nllvm.return\n}}"
    names = re.findall(r"%\w+", ARGUMENTS)

    def outline(text):
        parsed = I.parse(re.sub(r"%arg(\d)", lambda number: names[int(number[1])], text))
        return without_results(parsed.to_intrinsic()), parsed.findings and parsed.findings[-1].message

    (lowered,) = mlir_ops.printed_by_22([function], "--convert-nvvm-to-llvm")
    (generic,) = mlir_ops.printed_by_22([function], "--mlir-print-op-generic")
    printings = [*mlir_ops.printed_by_22([function]), *mlir_ops.printed_by_24([function])]
    generic = "%0 = arith.constant 256 : i32\n%1 = arith.constant 1 : i32" + re.search(r"\n.*nvvm\..*", generic)[0]
    texts = [f"{constants}\n{op}", generic, *map(mlir_ops.body_of, printings)]
    assert [outline(text) for text in texts] == [outline(mlir_ops.body_of(lowered))] * len(texts)
