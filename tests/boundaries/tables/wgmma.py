"""The shapes and types of wgmma.mma_async (PTX ISA 9.7.17.2, 9.7.17.3 and 9.7.17.6.3)."""

from gpudesc.scan import scan
from tests.boundaries.names import FP8
from tests.boundaries.table import Table, error, without


@Table
def forms(a, b, d, k, m=64, n=64, sparse=False):
    operands = "{x}, a, b, meta, 0, p" if sparse else "{x}, a, b, p"
    sp = ".sp" if sparse else ""
    return scan(f"wgmma.mma_async{sp}.sync.aligned.m{m}n{n}k{k}.{d}.{a}.{b} {operands};", target="sm_90a").findings


FORM = error("wgmma.form")
INPUTS = ["f16", "bf16", "tf32", *FP8, "s8", "u8", "b1", "e2m1", "f32"]
RESULTS = ["f16", "bf16", "f32", "s32"]
# Legal and illegal N.
STEPS_OF_8 = [8, 16, 40, 248, 256], [0, 4, 12, 264]
STEPS_OF_16_FROM_32 = [8, 16, 24, 32, 48, 240, 256], [0, 12, 40, 56, 248, 272]

# The types that A and B may each have, those of D, the dense and the sparse K, and N.
for inputs, results, dense_k, sparse_k, (legal_n, illegal_n) in [
    (["f16"], ["f16", "f32"], 16, 32, STEPS_OF_8),
    (["bf16"], ["f32"], 16, 32, STEPS_OF_8),
    (["tf32"], ["f32"], 8, 16, STEPS_OF_8),
    (FP8, ["f16", "f32"], 32, 64, STEPS_OF_8),
    (["s8", "u8"], ["s32"], 32, 64, STEPS_OF_16_FROM_32),
    (["b1"], ["s32"], 256, None, STEPS_OF_16_FROM_32),
]:
    a, d = inputs[0], results[0]
    forms.limit(FORM, "b", inputs, without(INPUTS, inputs), a=inputs, d=d, k=dense_k)
    forms.limit(FORM, "d", results, without(RESULTS, results), a=a, b=a, k=dense_k)
    forms.limit(FORM, "m", [64], [32, 65, 128], a=a, b=a, d=d, k=dense_k)
    forms.limit(FORM, "n", legal_n, illegal_n, a=a, b=a, d=d, k=dense_k)
    forms.limit(FORM, "k", [dense_k], [dense_k // 2, dense_k * 2], a=a, b=a, d=d)
    if sparse_k:
        forms.limit(FORM, "k", [sparse_k], [dense_k, sparse_k * 2], a=a, b=a, d=d, sparse=True)
forms.expect(FORM, a="e2m1", b="e2m1", d="f32", k=64)
forms.expect(FORM, a="f32", b="f32", d="f32", k=8)
