"""The forms of wgmma.mma_async (PTX ISA 9.7.17.2, 9.7.17.3 and 9.7.17.6.3) and of tcgen05.cp (9.7.18.9.2)."""

from gpudesc.scan import scan
from tests.boundaries.names import FP8
from tests.boundaries.table import Table, error, without

_SCALES, _TRANSPOSES = ", 1, 1", ", 0, 0"
_TAILS = {"f16": _SCALES + _TRANSPOSES, "bf16": _SCALES + _TRANSPOSES} | dict.fromkeys(["tf32", *FP8], _SCALES)


@Table
def forms(
    a, b, d, k, m=64, n=64, sparse=False, selector=0, tail=None, registers=None, a_operand="a", more="", ptx="8.4"
):
    accumulator = ", ".join(f"d{i}" for i in range(registers or max(n // (4 if d == "f16" else 2), 1)))
    sp, metadata = (".sp", f" meta, {selector},") if sparse else ("", "")
    popc = ".and.popc" if a == "b1" and not more else more
    tail = _TAILS.get(a, "") if tail is None else tail
    opcode = f"wgmma.mma_async{sp}.sync.aligned.m{m}n{n}k{k}.{d}.{a}.{b}{popc}"
    return scan(
        f".version {ptx}\n.target sm_90a\n{opcode} {{{accumulator}}}, {a_operand}, b,{metadata} p{tail};"
    ).findings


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

SIGNATURE, TARGET = error("intrinsic.signature"), error("intrinsic.target")
F16, TF32 = {"a": "f16", "b": "f16", "d": "f32", "k": 16}, {"a": "tf32", "b": "tf32", "d": "f32", "k": 8}
E4M3, S8 = {"a": "e4m3", "b": "e4m3", "d": "f32", "k": 32}, {"a": "s8", "b": "s8", "d": "s32", "k": 32}
B1 = {"a": "b1", "b": "b1", "d": "s32", "k": 256}

forms.limit(FORM, "registers", [32], [16, 31, 33], **F16)
forms.limit(FORM, "registers", [16], [15, 32], **F16 | {"d": "f16"})
forms.limit(FORM, "a_operand", ["{w, x, y, z}"], ["{x, y, z}", "{v, w, x, y, z}"], tail=", 1, 1, 1", **F16)
forms.limit(SIGNATURE, "tail", [", -1, -1, 1, 1"], [", 1, 1", ", 0, 1, 0, 0", ", 1, 2, 0, 0", ", 1, 1, 2, 0"], **F16)
for types in (TF32, E4M3):
    forms.limit(SIGNATURE, "tail", [", -1, -1"], ["", ", 1, 1, 0, 0"], **types)
forms.limit(SIGNATURE, "tail", [""], [", 1, 1"], **S8)
forms.limit(FORM, "more", [".satfinite"], [".and.popc"], **S8)
forms.limit(FORM, "more", [".and.popc"], [".and", ".popc", ".and.popc.satfinite"], **B1)
forms.expect(FORM, more=".satfinite", **F16)
forms.expect(FORM, sparse=True, **B1 | {"k": 512})
for types, legal in [(F16, [0, 1]), (F16 | {"a": "bf16", "b": "bf16"}, [0, 1]), (TF32, [0, 1]), (E4M3, [0]), (S8, [0])]:
    forms.limit(FORM, "selector", legal, [-1, len(legal)], sparse=True, **types | {"k": 2 * types["k"]})
forms.limit(TARGET, "ptx", ["8.2"], ["8.1"], sparse=True, **F16 | {"k": 32})
forms.limit(TARGET, "ptx", ["8.4"], ["8.3"], **S8 | {"b": "u8"})


@Table
def copies(shape, multicast="", source=""):
    return scan(f"tcgen05.cp.cta_group::1.{shape}{multicast}{source} [t], d;", target="sm_100a").findings


PAIRS = [".warpx2::02_13", ".warpx2::01_23"]
MULTICASTS = ["", *PAIRS, ".warpx4"]
for shape, legal in {
    "128x256b": [""],
    "128x128b": [""],
    "4x256b": [""],
    "64x128b": PAIRS,
    "32x128b": [".warpx4"],
}.items():
    copies.limit(error("tmem.copy-multicast"), "multicast", legal, without(MULTICASTS, legal), shape=shape)
copies.limit(SIGNATURE, "source", [".b8x16.b6x16_p32", ".b8x16.b4x16_p64"], [".b8x16", ".b4x16_p64"], shape="128x256b")
