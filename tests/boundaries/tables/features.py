"""Which targets and PTX versions have each instruction and modifier, from the notes that end their ISA sections."""

from gpudesc.intrinsics import parse
from gpudesc.scan import scan
from tests.boundaries.names import FROM_SM_100, SM_100_FAMILY, SM_107, TARGETS, TCGEN05
from tests.boundaries.table import LEGAL, Table, error, without

MMA = "[d], a, b, i, p"
SCALED = "[d], a, b, i, [sa], [sb], p"
SPARSE_SCALED = "[d], a, b, [meta], i, [sa], [sb], p"
SIGNAL = "mbarrier::complete_tx::bytes"
COMMIT = "tcgen05.commit.cta_group::1.mbarrier::arrive::one"
LOAD = "[dst], [src], 16, [bar]"
FOUR_ROWS = "[map, {x, y, y, y, y}]"
PIXELS = "[map, {c, w, n}]"
SPARSE_FP4 = ["sm_100a", "sm_103a", "sm_107a", "sm_110a"]


def mma(modifiers, operands=MMA):
    return f"tcgen05.mma{modifiers} {operands};"


def tensor_load(rank, space, modifiers, box, more=""):
    return f"cp.async.bulk.tensor.{rank}d.shared::{space}.global{modifiers}.{SIGNAL} [dst], {box}, [bar]{more};"


# An instruction, its targets and its first PTX version.
FEATURES = [
    ("tcgen05.alloc.cta_group::1.sync.aligned.b32 [slot], n;", TCGEN05, "8.6"),
    ("tcgen05.dealloc.exclusive.cta_group::1.sync.aligned.b32 t, n;", TCGEN05, "9.4"),
    ("tcgen05.shift.cta_group::1.down [t];", ["sm_100a", "sm_103a", "sm_107a", "sm_110a"], "8.6"),
    ("tcgen05.ld.red.sync.aligned.32x32b.x2.min.f32 {x, y}, r, [t];", without(TCGEN05, ["sm_100a", "sm_100f"]), "8.8"),
    (f"{COMMIT}.multicast::cluster::16b.b64 [bar], mask;", TCGEN05, "9.4"),
    (f"{COMMIT}.multicast::cluster::32b.b64 [bar], mask;", SM_107, "9.4"),
    (f"{COMMIT}.sync_restrict::shared::read::mma::a.b64 [bar];", SM_107, "9.4"),
    (mma(".cta_group::1.kind::f16"), TCGEN05, "8.6"),
    (mma(".cta_group::2.kind::tf32"), TCGEN05, "8.6"),
    (mma(".ws.cta_group::1.kind::f8f6f4.collector::b1::fill"), TCGEN05, "8.6"),
    (mma(".sp.cta_group::1.kind::f16", "[d], a, b, [meta], i, p"), TCGEN05, "8.6"),
    (mma(".cta_group::1.kind::i8"), ["sm_100a", "sm_110a"], "8.6"),
    (mma(".cta_group::1.kind::ti16"), SM_107, "9.4"),
    (mma(".cta_group::1.kind::f16", f"{MMA}, 0"), SM_100_FAMILY, "8.6"),
    (mma(".cta_group::1.kind::f16.collector::b::fill"), SM_107, "9.4"),
    # A default needs its target too, once it is spelled out.
    (mma(".cta_group::1.kind::f16.collector::b::discard"), SM_107, "9.4"),
    (f"cp.async.bulk.shared::cta.global.{SIGNAL}.mbarrier::report::disabled {LOAD};", SM_107, "9.4"),
    (mma(".cta_group::1.kind::mxf4.block_scale", SCALED), TCGEN05, "8.6"),
    (mma(".cta_group::1.kind::mxf4.block_scale.collector::b::use", SCALED), SM_107, "9.4"),
    (mma(".cta_group::1.kind::mxf4.block_scale.block32", SCALED), TCGEN05, "8.8"),
    (mma(".cta_group::1.kind::mxf4nvf4.block_scale.block16", SCALED), TCGEN05, "8.8"),
    (mma(".sp.cta_group::1.kind::mxf8f6f4.block_scale", SPARSE_SCALED), TCGEN05, "8.6"),
    (mma(".sp.cta_group::1.kind::mxf4.block_scale", SPARSE_SCALED), SPARSE_FP4, "8.6"),
    (mma(".sp.cta_group::1.kind::mxf4nvf4.block_scale.block16", SPARSE_SCALED), SPARSE_FP4, "8.8"),
    # The ISA names only sm_100a for .scale_vec; ptxas takes it on these.
    (mma(".cta_group::1.kind::mxf4.block_scale.scale_vec::2X", SCALED), SPARSE_FP4, "8.6"),
    (mma(".cta_group::1.kind::mxf4nvf4.block_scale.scale_vec::4X", SCALED), SPARSE_FP4, "8.7"),
    (f"cp.async.bulk.shared::cluster.global.{SIGNAL} {LOAD};", TARGETS, "8.0"),
    (f"cp.async.bulk.shared::cluster.shared::cta.{SIGNAL} {LOAD};", TARGETS, "8.0"),
    (f"cp.async.bulk.shared::cluster.global.{SIGNAL}.multicast::cluster {LOAD}, mask;", TARGETS, "8.0"),
    (f"cp.async.bulk.shared::cluster.global.{SIGNAL}.multicast::cluster::16b {LOAD}, mask;", TARGETS, "9.4"),
    (f"cp.async.bulk.shared::cluster.global.{SIGNAL}.multicast::cluster::32b {LOAD}, mask;", SM_107, "9.4"),
    (f"cp.async.bulk.shared::cta.global.{SIGNAL} {LOAD};", TARGETS, "8.6"),
    (f"cp.async.bulk.shared::cta.global.{SIGNAL}.ignore_oob [dst], [src], 16, 0, 0, [bar];", TARGETS, "9.2"),
    (f"cp.async.bulk.shared::cta.global.{SIGNAL}.mbarrier::report::validity::per_element::ff {LOAD};", SM_107, "9.4"),
    ("cp.async.bulk.global.shared::cta.bulk_group [dst], [src], 16;", TARGETS, "8.0"),
    ("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [dst], [src], 16, mask;", FROM_SM_100, "8.6"),
    ("cp.async.bulk.prefetch.L2.global [src], 16;", TARGETS, "8.0"),
    (tensor_load(1, "cluster", "", "[map, {x}]"), TARGETS, "8.0"),
    (tensor_load(1, "cta", "", "[map, {x}]"), TARGETS, "8.6"),
    (tensor_load(1, "cluster", ".cta_group::1", "[map, {x}]"), TCGEN05, "8.6"),
    (tensor_load(3, "cluster", ".im2col", PIXELS, ", {o}"), TARGETS, "8.0"),
    (tensor_load(3, "cta", ".im2col", PIXELS, ", {o}"), TARGETS, "8.6"),
    (tensor_load(2, "cluster", ".tile::gather4", FOUR_ROWS), TCGEN05, "8.6"),
    (tensor_load(2, "cta", ".tile::gather4", FOUR_ROWS), FROM_SM_100, "8.6"),
    (tensor_load(3, "cluster", ".im2col::w", PIXELS, ", {h, o}"), TCGEN05, "8.6"),
    (tensor_load(3, "cta", ".im2col::w", PIXELS, ", {h, o}"), FROM_SM_100, "8.6"),
    (tensor_load(3, "cluster", ".im2col::w::128", PIXELS, ", {h, o}"), TCGEN05, "8.6"),
    (tensor_load(3, "cta", ".im2col::w::128", PIXELS, ", {h, o}"), TCGEN05, "8.6"),
    (f"cp.async.bulk.prefetch.tensor.2d.L2.global.tile::gather4 {FOUR_ROWS};", TCGEN05, "8.6"),
    (f"cp.async.bulk.prefetch.tensor.3d.L2.global.im2col::w {PIXELS}, {{h, o}};", TCGEN05, "8.6"),
    (f"cp.async.bulk.tensor.3d.global.shared::cta.im2col_no_offs.bulk_group {PIXELS}, [src];", TARGETS, "8.0"),
    (f"cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group {FOUR_ROWS}, [src];", TCGEN05, "8.6"),
    (f"cp.async.bulk.tensor.3d.global.shared::cta.im2col_no_offs::w.bulk_group {PIXELS}, [src];", SM_107, "9.4"),
    (
        f"cp.reduce.async.bulk.tensor.3d.global.shared::cta.add.im2col_no_offs::w.bulk_group {PIXELS}, [src];",
        SM_107,
        "9.4",
    ),
]
WGMMA = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {w, x, y, z}, a, b, p, 1, 1, 0, 0;"
TCGEN05_CP = "tcgen05.cp.cta_group::1.128x256b [d], a;"

# 11.1.2: the PTX version that brought each target.
FIRST_VERSIONS = {
    "8.0": ["sm_90", "sm_90a"],
    "8.6": ["sm_100", "sm_100a"],
    "8.7": ["sm_120", "sm_120a"],
    "8.8": ["sm_100f", "sm_103", "sm_103a", "sm_103f", "sm_120f", "sm_121", "sm_121a", "sm_121f"],
    "9.0": ["sm_110", "sm_110a", "sm_110f"],
    "9.4": ["sm_107", "sm_107a", "sm_107f"],
}
VERSION_BEFORE = {"8.0": "7.8", "8.6": "8.5", "8.7": "8.6", "8.8": "8.7", "9.2": "9.1", "9.4": "9.3"}
TARGET = error("intrinsic.target")


@Table
def pasted(line, target):
    return parse(line, target).findings


@Table
def in_a_module(line, target, version="9.4"):
    return scan(f".version {version}\n.target {target}\n.entry k() {{\n{line}\n}}\n").findings


for line, targets, version in FEATURES:
    pasted.limit(TARGET, "target", targets, without(TARGETS, targets), line=line)
    in_a_module.limit(TARGET, "version", [version], [VERSION_BEFORE[version]], line=line, target=targets[0])
    in_a_module.expect(TARGET, line=line, target=without(["sm_89", *TARGETS], targets)[-1])

in_a_module.limit(TARGET, "target", ["sm_90a"], ["sm_80", *without(TARGETS, ["sm_90a"])], line=WGMMA)
in_a_module.limit(TARGET, "version", ["8.0"], ["7.8"], line=WGMMA, target="sm_90a")
in_a_module.limit(TARGET, "version", ["8.8"], ["8.7"], line=TCGEN05_CP, target="sm_103a")
in_a_module.limit(TARGET, "target", TCGEN05, without(TARGETS, TCGEN05), line=TCGEN05_CP)
in_a_module.limit(TARGET, "version", ["8.6"], ["8.5"], line=TCGEN05_CP, target="sm_100a")
# sm_101 is the name of sm_110 before PTX 9.0.
in_a_module.expect(LEGAL, line=mma(".cta_group::1.kind::i8"), target="sm_101a", version="8.6")
in_a_module.limit(TARGET, "target", ["sm_101a", "sm_101f"], ["sm_101"], line=TCGEN05_CP, version="8.8")
in_a_module.expect(TARGET, line=mma(".cta_group::1.kind::i8"), target="sm_101f", version="8.8")
