"""tcgen05.mma in its three families."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import attrs

from gpudesc import targets
from gpudesc.bits.constraint import Qualifiers
from gpudesc.descriptors.base import Descriptor
from gpudesc.descriptors.instruction import MmaDescriptor
from gpudesc.descriptors.instruction_rules import BLOCK_SIZES, FP4_KINDS, PLAIN_KINDS, SCALED_KINDS
from gpudesc.descriptors.tmem import TmemAddress
from gpudesc.enums import Kind, to_kind
from gpudesc.findings import Finding, rule
from gpudesc.intrinsics.base import TARGET, Intrinsic, Values, intrinsic
from gpudesc.intrinsics.mma_operands import operand_findings, read_operands
from gpudesc.intrinsics.operands import OPERAND, Operand, Operands, comparable, role
from gpudesc.intrinsics.vocabulary import Collector, to_collector
from gpudesc.phrases import one_of, quote
from gpudesc.targets import Feature, Target

KIND = rule("mma.kind", "9.7.18.10.10", "The kind suits the form of the MMA and its instruction descriptor")
CTA_GROUP = rule("mma.cta-group", "9.7.18.10.10", "cta_group is 1 or 2, and 1 with .ws")
ASHIFT = rule("mma.ashift", "9.7.18.10.10.1", ".ashift needs A in tensor memory, and no collector fill or use")
SCALE = rule("mma.scale-input-d", "9.7.18.10.10.1", "scale-input-d is a constant from 0 to 15, for kinds f16 and tf32")
LANE_MASK = rule("mma.lane-mask", "9.7.18.10.10.1", "disable-output-lane has 4 words for each CTA of the group")
BLOCK_SIZE = rule("mma.block-size", "9.7.18.10.7.1", "The block size suits the kind, and mxf4nvf4 states it")
BUFFER = rule("mma.buffer", "9.7.18.10.10", "The collector buffer of .ws is 0 to 3")

_TMEM: dict[str, Any] = {"holds": ("tmem",)}
_SCALABLE = (Kind.F16, Kind.TF32, None)


@attrs.frozen(kw_only=True)
class AnyMma(Intrinsic):
    """What the three families share. Giving `metadata` makes the MMA sparse."""

    _kinds: ClassVar[tuple[Kind, ...]] = PLAIN_KINDS

    kind: Kind = attrs.field(converter=to_kind, metadata=role("family of element types"))
    d: Operand = attrs.field(eq=comparable, metadata=role("accumulator, in tensor memory", 32, **_TMEM))
    a: Operand = attrs.field(eq=comparable, metadata=role("A: descriptor or address", 64, holds=("smem", "tmem")))
    b: Operand = attrs.field(eq=comparable, metadata=role("B: shared-memory descriptor", 64, holds=("smem",)))
    idesc: Operand = attrs.field(eq=comparable, metadata=role("instruction descriptor", 32, holds=("idesc",)))
    enable_input_d: Operand = attrs.field(metadata=role("add to D if true, overwrite it if false", 1))
    metadata: Operand | None = attrs.field(default=None, eq=comparable, metadata=role("sparsity metadata", 32, **_TMEM))
    a_in_tmem: bool = attrs.field(default=False, metadata=role("A is a tensor-memory address"))
    cta_group: int = attrs.field(default=1, metadata=role("CTAs that work on the MMA"))
    collector_b: Collector = attrs.field(
        default=Collector.DISCARD, converter=to_collector, metadata=role("use of B's collector buffer")
    )

    @property
    def sparse(self) -> bool:
        return self.metadata is not None

    def __attrs_post_init__(self) -> None:
        if type(self.a) is TmemAddress:
            object.__setattr__(self, "a_in_tmem", True)
        Intrinsic.__attrs_post_init__(self)

    def _shared_structure(self) -> Iterator[Finding]:
        if self.kind not in self._kinds and self.kind is not None:
            hint = "Block-scaled kinds need .block_scale (BlockScaledMma), and only they take it."
            yield KIND.error(f"kind is {self.kind}, must be {one_of(self._kinds)} for {self.family}", hint)
        if self.cta_group not in (1, 2, None):
            yield CTA_GROUP.error(f"cta_group is {quote(self.cta_group)}, must be 1 or 2")
        if isinstance(self.idesc, MmaDescriptor) and self.idesc.kind is not self.kind:
            yield KIND.error(f"idesc was built for kind {self.idesc.kind}, but the instruction has kind {self.kind}")
        if self.a_in_tmem and type(self.a) is not str:
            wrong = not isinstance(self.a, TmemAddress) and (isinstance(self.a, Descriptor) or int(self.a) >> 32)
            if wrong:
                yield OPERAND.error("a is a shared-memory descriptor, but the instruction takes A from tensor memory")
        if (
            self.kind is Kind.I8
            and self.collector_b is not Collector.DISCARD
            and targets.COLLECTOR_B in self._features()
        ):
            yield TARGET.error("no target has both kind i8 and .collector::b")

    def _features(self) -> Iterator[Feature]:
        yield targets.TCGEN05
        if self.kind in targets.KIND_FEATURES:
            yield targets.KIND_FEATURES[self.kind]
        if self.collector_b not in (Collector.DISCARD, None) and not isinstance(self, WeightStationaryMma):
            yield targets.COLLECTOR_B

    def _qualifiers(self) -> Qualifiers:
        """What the instruction says that its descriptor does not; an illegal qualifier has its own finding."""
        ws, size = isinstance(self, WeightStationaryMma), getattr(self, "block_size", None)
        given = {
            "ws": ws,
            "cta_group": 1 if ws else self.cta_group if self.cta_group in (1, 2) else None,
            "sparse": self.sparse,
            "a_in_tmem": self.a_in_tmem,
            "ashift": getattr(self, "ashift", False),
            "block_size": size if size in BLOCK_SIZES.get(self.kind, ()) else None,
            "lut_b": False,
        }
        return {name: value for name, value in given.items() if value is not None}

    def _operand_findings(self, values: Values, target: Target) -> Iterable[Finding]:
        return operand_findings(read_operands(values, self._own_kind(), target, self._qualifiers()))

    def _own_kind(self) -> Kind | None:
        return self.kind if self.kind in self._kinds else None


@intrinsic("tcgen05.mma")
@attrs.frozen(kw_only=True)
class Mma(AnyMma):
    """tcgen05.mma and tcgen05.mma.sp. `disable_output_lane` is a sequence of words, or the name of a vector."""

    collector_a: Collector = attrs.field(
        default=Collector.DISCARD, converter=to_collector, metadata=role("use of A's collector buffer")
    )
    ashift: bool = attrs.field(default=False, metadata=role("shift A's rows down by one"))
    scale_input_d: int | None = attrs.field(default=None, metadata=role("D is first multiplied by 2 to minus this"))
    disable_output_lane: Operands | None = attrs.field(
        default=None, metadata=role("a 1 for each lane of D to leave alone", 32, many=True, vector=True)
    )

    def _structure(self) -> Iterator[Finding]:
        yield from self._shared_structure()
        if self.ashift and not self.a_in_tmem:
            yield ASHIFT.error(".ashift needs A in tensor memory", "Pass A as an address, or drop .ashift.")
        if self.ashift and self.collector_a in (Collector.FILL, Collector.USE):
            yield ASHIFT.error(f"collector_a is {self.collector_a}, must be discard or lastuse with .ashift")
        if self.scale_input_d is not None:
            if self.kind not in _SCALABLE:
                yield SCALE.error(f"scale_input_d needs kind f16 or tf32, not {self.kind}")
            if not 0 <= self.scale_input_d <= 15:
                yield SCALE.error(f"scale_input_d is {quote(self.scale_input_d)}, must be 0 to 15")
        lanes = self.disable_output_lane
        if type(lanes) is tuple and self.cta_group in (1, 2) and len(lanes) != 4 * self.cta_group:
            wanted = f"{4 * self.cta_group} with cta_group {self.cta_group}"
            yield LANE_MASK.error(f"disable_output_lane has {len(lanes)} words, must have {wanted}")

    def _features(self) -> Iterator[Feature]:
        yield from AnyMma._features(self)
        if self.scale_input_d is not None:
            yield targets.SCALE_INPUT_D


@intrinsic("tcgen05.mma.block_scale")
@attrs.frozen(kw_only=True)
class BlockScaledMma(AnyMma):
    """tcgen05.mma.block_scale. `block_size` None leaves the qualifier out, which means 32."""

    _kinds: ClassVar[tuple[Kind, ...]] = SCALED_KINDS

    scale_a: Operand = attrs.field(eq=comparable, metadata=role("A's scale factors, in tensor memory", 32, **_TMEM))
    scale_b: Operand = attrs.field(eq=comparable, metadata=role("B's scale factors, in tensor memory", 32, **_TMEM))
    block_size: int | None = attrs.field(default=None, metadata=role("elements that share a scale factor"))
    collector_a: Collector = attrs.field(
        default=Collector.DISCARD, converter=to_collector, metadata=role("use of A's collector buffer")
    )

    def _structure(self) -> Iterator[Finding]:
        yield from self._shared_structure()
        sizes = BLOCK_SIZES.get(self.kind, (16, 32))
        if self.block_size is None and self.kind is Kind.MXF4NVF4:
            yield BLOCK_SIZE.error("kind mxf4nvf4 needs a block size", "NVFP4 uses .block16; MXFP4 uses .block32.")
        elif self.block_size is not None and self.block_size not in sizes:
            yield BLOCK_SIZE.error(f"block_size is {quote(self.block_size)}, must be {one_of(sizes)} for {self.kind}")

    def _features(self) -> Iterator[Feature]:
        yield from AnyMma._features(self)
        if self.block_size:
            yield targets.BLOCK_SPELLING
        if self.sparse and self.kind in FP4_KINDS:
            yield targets.SPARSE_FP4


@intrinsic("tcgen05.mma.ws")
@attrs.frozen(kw_only=True)
class WeightStationaryMma(AnyMma):
    """tcgen05.mma.ws. `collector_b` applies to the buffer numbered `buffer`."""

    buffer: int = attrs.field(default=0, metadata=role("which of B's collector buffers"))
    zero_column_mask: Operand | None = attrs.field(
        default=None, eq=comparable, metadata=role("zero-column mask descriptor", 64, holds=("zero-column-mask",))
    )

    def _structure(self) -> Iterator[Finding]:
        yield from self._shared_structure()
        if self.cta_group == 2:
            yield CTA_GROUP.error("cta_group is 2, must be 1 with .ws")
        if self.buffer not in (0, 1, 2, 3, None):
            yield BUFFER.error(f"buffer is {quote(self.buffer)}, must be 0 to 3")
