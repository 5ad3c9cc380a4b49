"""mbarriers (PTX ISA 9.7.15.16), fences (9.7.15.4), tensormap.replace (9.7.10.29) and bulk reduces (9.7.10.28.4.2)."""

from gpudesc.intrinsics import (
    BulkReduce,
    MbarrierArrive,
    MbarrierArriveExpectTx,
    MbarrierExpectTx,
    MbarrierInit,
    MbarrierTryWait,
    ProxyFence,
    TensorMapPrefetch,
    TensorMapReplace,
)
from gpudesc.scan import scan
from tests.boundaries.table import LEGAL, Table, error, warning, without

OPERATIONS = {
    "init": (MbarrierInit, {"count": "%n"}),
    "arrive": (MbarrierArrive, {}),
    "expect": (MbarrierExpectTx, {"size": "%n"}),
    "both": (MbarrierArriveExpectTx, {"size": "%n"}),
    "wait": (MbarrierTryWait, {"done": "%p", "parity": "%n"}),
}
REMOTE = ["arrive", "expect", "both"]
FORM, COUNT = error("mbarrier.form"), error("mbarrier.count")


@Table
def mbarrier(operation, **fields):
    cls, operands = OPERATIONS[operation]
    return cls(**{"mbarrier": "%b"} | operands | fields).check()


mbarrier.limit(error("copy.alignment"), "mbarrier", [0, 8], [4, 12], operation=[*OPERATIONS])
mbarrier.limit(COUNT, "count", [1, 2**20 - 1], [0, 2**20], operation=["init", "arrive"])
mbarrier.limit(COUNT, "count", [1, 511], [0, 512], operation="init", layout=1)
mbarrier.limit(COUNT, "size", [0, 2**20 - 1], [2**20], operation=["expect", "both"])
mbarrier.limit(FORM, "layout", [0, 1], [-1, 2], operation="init")
mbarrier.limit(FORM, "space", ["generic", "cta"], ["cluster", "global"], operation=["init", "wait"])
mbarrier.limit(FORM, "space", ["generic", "cta", "cluster"], ["global"], operation=REMOTE)
mbarrier.limit(FORM, "space", ["generic", "cluster"], ["cta"], operation=REMOTE, multicast_mask=3)
mbarrier.limit(FORM, "space", ["generic", "cta"], ["cluster"], operation=["arrive", "both"], state="%s")
mbarrier.limit(FORM, "scope", ["cta", "cluster"], ["gpu", "sys"], operation=[*REMOTE, "wait"])
mbarrier.limit(FORM, "done", ["%p"], ["_"], operation="wait")
mbarrier.limit(error("mbarrier.parity"), "parity", [0, 1], [-1, 2], operation="wait")


@Table
def in_a_kernel(line, target="sm_90a", version="8.0"):
    return scan(f".version {version}\n.target {target}\n.entry k() {{\n{line}\n}}\n").findings


in_a_kernel.expect(
    LEGAL, line=["mbarrier.init.shared.b64 [b], 1;", "mbarrier.arrive.b64 s, [b];"], target="sm_80", version="7.0"
)
in_a_kernel.expect(LEGAL, line="mbarrier.try_wait.parity.b64 p, [b], 1;", target="sm_90", version="7.8")
in_a_kernel.expect(error("intrinsic.target"), line="mbarrier.arrive.expect_tx.b64 _, [b], 16;", target="sm_80")
in_a_kernel.expect(COUNT, line="mov.b32 n, 0; mbarrier.init.b64 [b], n;")
in_a_kernel.limit(
    error("intrinsic.signature"),
    "line",
    [f"mbarrier.arrive{modifiers}.b64 _, [b];" for modifiers in ("", ".release.cta", ".shared::cta.cluster.release")],
    [f"mbarrier.arrive{modifiers}.b64 _, [b];" for modifiers in (".release", ".cta", ".acquire.cta")],
)


@Table
def fence(**fields):
    return ProxyFence(**fields).check()


FENCE = error("fence.form")
fence.limit(FENCE, "space", ["generic", "global", "cta", "cluster"], ["param"])
fence.limit(FENCE, "scope", [None], ["gpu"])
fence.limit(FENCE, "tensor_map", [None], ["%m"])
fence.limit(FENCE, "scope", ["cta", "cluster", "gpu", "sys"], [None], proxy="tensormap", tensor_map=[None, "%m"])
fence.limit(FENCE, "space", ["generic"], ["global"], proxy="tensormap", scope="gpu")
fence.limit(FENCE, "size", [128], [64, 256], proxy="tensormap", scope="gpu", tensor_map="%m")


@Table
def replace(field="rank", value=0, target=None, **fields):
    return TensorMapReplace(tensor_map="%m", field=field, value=value, **fields).check(target)


@Table
def prefetch(space):
    return TensorMapPrefetch(tensor_map="%m", space=space).check()


VALUE, INDEX, SPACE = error("replace.value"), error("replace.index"), error("tensormap.space")
prefetch.limit(SPACE, "space", ["generic", "param", "const"], ["global", "cta"])
replace.limit(SPACE, "space", ["generic", "global", "cta"], ["cluster", "param"])
replace.limit(INDEX, "index", [None], [0])
for name in ["box_dim", "global_dim", "global_stride", "element_stride"]:
    replace.limit(INDEX, "index", [0, 4], [None, -1, 5], field=name, value="%v")
replace.limit(VALUE, "value", [0, 4], [5])
replace.limit(VALUE, "value", [0, 2**63], [8], field="global_address")
replace.limit(VALUE, "value", [1, 256], [257], field="box_dim", index=0)
replace.limit(VALUE, "value", [1, 8], [9], field="element_stride", index=0)
replace.expect(warning("replace.value"), value=0, field=["box_dim", "element_stride"], index=0)
replace.limit(VALUE, "value", [0, 2**40 - 16], [2**40], field="global_stride", index=0)
replace.expect(warning("replace.value"), value=17, field="global_stride", index=0)
replace.limit(error("intrinsic.operand"), "value", [0, 2**32 - 1], [2**32], field="global_dim", index=0)
replace.limit(VALUE, "value", [0, 15, "bf16", "bfloat16"], [16, "%v", "128B"], field="elemtype")
replace.limit(VALUE, "value", [0, 2, "16B"], [3, "64B"], field="interleave_layout")
replace.limit(VALUE, "value", [0, 4, "128B"], [5, "16B"], field="swizzle_mode")
replace.limit(VALUE, "value", [0, 3, "32B_flip8B"], [4, "none"], field="swizzle_atomicity")
replace.limit(VALUE, "value", [0, 1, "zero", "nan"], [2], field="fill_mode")
replace.limit(error("intrinsic.target"), "value", [12], [13, 14, 15], field="elemtype", target="sm_90a")
replace.limit(error("intrinsic.target"), "target", ["sm_103a", "sm_107a"], ["sm_100a"], field="swizzle_mode", value=4)


@Table
def reduce(reduction="add", type="u32", size=16, **fields):
    return BulkReduce(dst="%d", src="%s", size=size, reduction=reduction, type=type, **fields).check()


TYPE = error("copy.reduce-type")
TYPES = ["u32", "s32", "u64", "s64", "f16", "bf16", "f32", "f64", "b32", "b64"]
for reductions, in_global, in_cluster in [
    (["add"], ["u32", "s32", "u64", "f16", "bf16", "f32", "f64"], ["u32", "s32", "u64"]),
    (["min", "max"], ["u32", "s32", "u64", "s64", "f16", "bf16"], ["u32", "s32"]),
    (["inc", "dec"], ["u32"], ["u32"]),
    (["and", "or", "xor"], ["b32", "b64"], ["b32"]),
]:
    reduce.limit(TYPE, "type", in_global, without(TYPES, in_global), reduction=reductions)
    reduce.limit(TYPE, "type", in_cluster, without(TYPES, in_cluster), reduction=reductions, mbarrier="%b")
reduce.limit(TYPE, "type", ["f16", "bf16", "f32"], ["f64", "u32"], noftz=True)
reduce.limit(error("copy.size"), "size", [16], [24])
reduce.limit(error("copy.form"), "scope", [None, "cta", "cluster"], ["gpu", "sys"], mbarrier="%b")
reduce.limit(error("copy.form"), "mbarrier", [None], ["%b"], cache_hint="%h")
