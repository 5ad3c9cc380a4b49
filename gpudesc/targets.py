"""GPU targets and what each has. Targets are a table, not an order: sm_103a lacks things that sm_100a has."""

import enum
from collections.abc import Iterable

import attrs

from gpudesc.arguments import Names
from gpudesc.enums import Kind
from gpudesc.phrases import one_of


class Target(enum.StrEnum):
    """A PTX `.target`. sm_101 is the old name of sm_110.

    >>> from gpudesc import Target
    >>> Target("sm_101a"), Target("compute_90a")
    (<Target.SM_110A: 'sm_110a'>, <Target.SM_90A: 'sm_90a'>)
    """

    SM_90 = "sm_90"
    SM_90A = "sm_90a"
    SM_100 = "sm_100"
    SM_100A = "sm_100a"
    SM_100F = "sm_100f"
    SM_103 = "sm_103"
    SM_103A = "sm_103a"
    SM_103F = "sm_103f"
    SM_107 = "sm_107"
    SM_107A = "sm_107a"
    SM_107F = "sm_107f"
    SM_110 = "sm_110"
    SM_110A = "sm_110a"
    SM_110F = "sm_110f"
    SM_120 = "sm_120"
    SM_120A = "sm_120a"
    SM_120F = "sm_120f"
    SM_121 = "sm_121"
    SM_121A = "sm_121a"
    SM_121F = "sm_121f"
    SM_101 = SM_110
    SM_101A = SM_110A
    SM_101F = SM_110F

    @classmethod
    def _missing_(cls, value: object) -> "Target | None":
        return TARGET_NAMES.find(value)


TARGET_NAMES = Names(Target, "target", {name.lower().replace("_", ""): t for name, t in Target.__members__.items()})


def to_target(value: Target | str) -> Target:
    return TARGET_NAMES(value)


def target_list(targets: Iterable[Target], joiner: str = "or") -> str:
    chosen = set(targets)
    return one_of((target for target in Target if target in chosen), joiner)


@attrs.frozen(eq=False)
class Feature:
    """An instruction, modifier or limit that only some targets have, and the PTX version that brought it."""

    name: str
    targets: frozenset[Target]
    ptx: str = "8.0"

    def __contains__(self, target: object) -> bool:
        return target in self.targets

    def lacking(self, target: Target) -> str:
        """The message for a target that lacks this feature."""
        return f"{target} has no {self.name}; it needs {target_list(self.targets)}"


FEATURES: list[Feature] = []


def feature(name: str, targets: str, ptx: str = "8.0") -> Feature:
    """Declare a feature, which the manual's table then lists. `targets` is written as in "90a 100f"."""
    FEATURES.append(Feature(name, frozenset(Target(f"sm_{number}") for number in targets.split()), ptx))
    return FEATURES[-1]


SM_107 = "107a 107f"
SM_100_FAMILY = f"100a 100f 103a 103f {SM_107}"
DATA_CENTRE_BLACKWELL = f"{SM_100_FAMILY} 110a 110f"

WGMMA = feature("wgmma", "90a")
TCGEN05 = feature("tcgen05", DATA_CENTRE_BLACKWELL, "8.6")
KIND_FEATURES = {
    Kind.I8: feature("kind i8", "100a 110a", "8.6"),
    Kind.TI16: feature("kind ti16", SM_107, "9.4"),
    Kind.MXF4NVF4: feature("kind mxf4nvf4", DATA_CENTRE_BLACKWELL, "8.7"),
}
SPARSE_FP4 = feature("sparse mxf4 or mxf4nvf4", "100a 103a 107a 110a", "8.6")
SPARSITY_VERSION_1 = feature("sparsity version 1", "107a", "9.4")
K_SELECT_FP4 = feature("choice of K for mxf4 and mxf4nvf4", f"103a 103f {SM_107}", "8.8")
DENSE_K96 = feature("dense K=96", "103a 103f 107a", "8.8")
SPARSE_K192 = feature("sparse K=192", "107a", "9.4")
DOUBLE_K = feature("doubled K", SM_107, "9.4")
ABSOLUTE_LBO = feature("absolute leading mode", "103a 103f", "8.8")
# The ISA does not name sm_103f for dense K=96 or absolute leading mode, but cuBLAS 13.1 ships both for it.
ONLY_IN_CUBLAS = Feature("48-byte rows outside the ISA", frozenset([Target.SM_103F]), "8.8")
WIDE_ADDRESSES = feature("15-bit address fields", SM_107, "9.4")
LUT_B = feature(".decompress::lut::b", SM_107, "9.4")
MORE_SCALES = feature("ue5m3 scales, ue4m3 with block32, or 128-lane A scales", SM_107, "9.4")
MORE_TENSOR_MEMORY = feature("tensor-memory columns 512 to 575", SM_107, "9.4")

EVERY_TARGET = " ".join(target[3:] for target in Target)
FROM_SM_100 = EVERY_TARGET.removeprefix("90 90a ")

SCALE_INPUT_D = feature("scale-input-d", SM_100_FAMILY, "8.6")
BLOCK_SPELLING = feature(".block16 or .block32", DATA_CENTRE_BLACKWELL, "8.8")
SCALE_VEC_SPELLING = feature(".scale_vec", "100a 103a 107a 110a", "8.6")
COLLECTOR_B = feature(".collector::b", SM_107, "9.4")
BULK_COPY = feature("bulk copies", EVERY_TARGET)
CTA_LOAD = feature("bulk loads into shared::cta", EVERY_TARGET, "8.6")
IGNORE_OOB = feature(".ignore_oob", EVERY_TARGET, "9.2")
BYTE_MASK = feature(".cp_mask", FROM_SM_100, "8.6")
CTA_LOAD_MODES = feature("gather4 or im2col::w into shared::cta", FROM_SM_100, "8.6")
MORE_COPY_MODES = feature("gather4, scatter4 or im2col::w copies of this form", DATA_CENTRE_BLACKWELL, "8.6")
LOAD_CTA_GROUP = feature(".cta_group on a load", DATA_CENTRE_BLACKWELL, "8.6")
WIDE_STORE = feature("im2col::w stores or reduces", SM_107, "9.4")
WIDE_MULTICAST = feature("32-bit multicast masks", SM_107, "9.4")
VALIDITY_REPORT = feature(".mbarrier::report::validity", SM_107, "9.4")
SPELLED_16B = feature("the spelling .multicast::cluster::16b", EVERY_TARGET, "9.4")
EXCLUSIVE_ALLOCATION = feature(".exclusive", DATA_CENTRE_BLACKWELL, "9.4")
TMEM_SHIFT = feature("tcgen05.shift", "100a 103a 107a 110a", "8.6")
TMEM_LOAD_REDUCE = feature("tcgen05.ld.red", f"103a 103f {SM_107} 110a 110f", "8.8")
COMMIT_OF_A_READ = feature(".sync_restrict on a commit", SM_107, "9.4")
RELAXED_COPY = feature(".relaxed or .weak on a bulk copy", EVERY_TARGET, "9.3")
RELAXED_CLUSTER_LOAD = feature("relaxed loads into shared::cluster", f"90a {DATA_CENTRE_BLACKWELL}", "9.3")
OVERRIDES = feature("overrides of a tensor map's address or sizes", SM_107, "9.4")
EVICT_LAST = feature(".L2::evict_last on a bulk prefetch", SM_107, "9.4")
NOFTZ_F32 = feature("bulk reduces with .noftz.f32", EVERY_TARGET, "9.4")
MBARRIER = feature("mbarriers", EVERY_TARGET, "7.8")
EXPECT_TX = feature(".expect_tx", EVERY_TARGET)
CLUSTER_MBARRIER = feature("mbarrier operations across a cluster", EVERY_TARGET)
RELAXED_MBARRIER = feature("relaxed arrivals or waits", EVERY_TARGET, "8.6")
MBARRIER_LAYOUT = feature(".layout on mbarrier.init", EVERY_TARGET, "9.3")
MBARRIER_MULTICAST = feature("multicast mbarrier operations", SM_107, "9.4")
ASYNC_FENCE = feature("fence.proxy.async", EVERY_TARGET)
INIT_FENCE = feature("fence.mbarrier_init", EVERY_TARGET)
MAP_FENCE = feature("tensormap proxy fences", EVERY_TARGET, "8.3")
MAP_PREFETCH = feature("prefetch.tensormap", EVERY_TARGET)
_SUFFIXED_BLACKWELL = f"{DATA_CENTRE_BLACKWELL} 120a 120f 121a 121f"
REPLACE = feature("tensormap.replace", f"90a {_SUFFIXED_BLACKWELL}", "8.3")
REPLACE_ATOMICITY = feature("tensormap.replace of swizzle_atomicity", _SUFFIXED_BLACKWELL, "8.6")
REPLACE_PACKED = feature("tensormap.replace with a packed type", _SUFFIXED_BLACKWELL, "8.7")
REPLACE_96B = feature("tensormap.replace with the 96B swizzle", "103a 107a", "8.8")
SPARSE_WGMMA = feature("sparse wgmma", "90a", "8.2")
MIXED_SIGNS_WGMMA = feature("wgmma of s8 with u8", "90a", "8.4")
BLACKWELL_TENSOR_MAPS = feature("tensor maps with packed types, swizzle atoms or wide im2col", FROM_SM_100, "8.6")

_FIRST_PTX = {"90": "8.0", "100": "8.6", "103": "8.8", "107": "9.4", "110": "9.0", "120": "8.7", "121": "8.8"}
# The first PTX version of each target. Those that end in f came with 8.8.
FIRST_PTX = {t: max(_FIRST_PTX[t[3:].rstrip("af")], "8.8" if t.endswith("f") else "") for t in Target}
