"""The zero-column mask descriptor of tcgen05.mma.ws."""

from collections.abc import Iterator

import attrs

from gpudesc.arguments import any_integer, to_integer
from gpudesc.bits.constraint import Constraints
from gpudesc.bits.field import FLAG, bits
from gpudesc.bits.format import Format
from gpudesc.bits.hooks import FieldValues, Phrase, shown
from gpudesc.descriptors.base import PlainDescriptor, descriptor
from gpudesc.descriptors.instruction_rules import WS_M, WS_N
from gpudesc.enums import Kind
from gpudesc.findings import DescriptorError, Finding, raise_errors, rule
from gpudesc.phrases import one_of, quote
from gpudesc.targets import TCGEN05, Target, to_target

SHIFT = rule("zero-column-mask.shift", "9.7.18.4.3", "The column shift is at most 32, and at most 16 for M=32")
SHAPE = rule("zero-column-mask.shape", "9.7.18.4.3", "A mask expands for the shapes of tcgen05.mma.ws only")


def _constrain(rules: Constraints, target: Target, kind: Kind | None) -> None:
    rules.require(SHIFT, "column_shift", range(33))
    rules.require(SHIFT, "column_shift", range(17), "for M=32", where={"column_shift": range(33)}, when={"m": 32})


def _summary(fields: FieldValues) -> Iterator[Phrase]:
    is_applied, skip_span, use_span = fields["non_zero_mask"], fields["skip_span"], fields["use_span"]
    if is_applied is None or skip_span is None or use_span is None:
        yield Phrase("pattern ?")
    elif is_applied:
        yield Phrase(f"runs of {int(skip_span) + 1} zeroed and {int(use_span) + 1} used columns")
    else:
        yield Phrase("no column zeroed")
    yield Phrase(f"column shift {shown(fields)['column_shift']}")


MASK = Format(
    name="zero-column-mask",
    title="zero-column mask descriptor",
    source="9.7.18.4.3",
    width=64,
    feature=TCGEN05,
    constrain=_constrain,
    summary=_summary,
)


@descriptor(MASK)
@attrs.frozen(kw_only=True, repr=False)
class ZeroColumnMask(PlainDescriptor):
    """The descriptor that makes tcgen05.mma.ws replace a repeating pattern of B's columns with zeros.

    Fields hold the ISA's values, so a span of 2 means 3 columns.

    >>> from gpudesc import ZeroColumnMask
    >>> mask = ZeroColumnMask(non_zero_mask=True, skip_span=0, use_span=2)
    >>> hex(mask.expand(m=128, n=64))  # Every fourth column is zeroed.
    '0x8888888888888888'
    """

    start_count0: int = attrs.field(
        default=0, converter=any_integer, metadata=bits((0, 7), about="Pattern bits that sub-mask 0 drops")
    )
    start_count1: int = attrs.field(
        default=0, converter=any_integer, metadata=bits((8, 15), about="Pattern bits that sub-mask 1 drops")
    )
    start_count2: int = attrs.field(
        default=0, converter=any_integer, metadata=bits((16, 23), about="Pattern bits that sub-mask 2 drops")
    )
    start_count3: int = attrs.field(
        default=0, converter=any_integer, metadata=bits((24, 31), about="Pattern bits that sub-mask 3 drops")
    )
    first_span0: bool = attrs.field(default=False, metadata=bits(32, codes=FLAG, about="Sub-mask 0 begins zeroed"))
    first_span1: bool = attrs.field(default=False, metadata=bits(33, codes=FLAG, about="Sub-mask 1 begins zeroed"))
    first_span2: bool = attrs.field(default=False, metadata=bits(34, codes=FLAG, about="Sub-mask 2 begins zeroed"))
    first_span3: bool = attrs.field(default=False, metadata=bits(35, codes=FLAG, about="Sub-mask 3 begins zeroed"))
    non_zero_mask: bool = attrs.field(default=False, metadata=bits(39, codes=FLAG, about="Apply the pattern at all"))
    skip_span: int = attrs.field(
        default=0, converter=any_integer, metadata=bits((40, 47), about="Length of a zeroed run, less 1")
    )
    use_span: int = attrs.field(
        default=0, converter=any_integer, metadata=bits((48, 55), about="Length of a used run, less 1")
    )
    column_shift: int = attrs.field(
        default=0, converter=any_integer, metadata=bits((56, 61), rule=SHIFT, about="First column of B to read")
    )
    target: Target = attrs.field(default=MASK.default_target, converter=to_target)

    def check(self, *, m: int | None = None) -> tuple[Finding, ...]:
        """The findings for use in an MMA of `m` rows."""
        return self._check({"m": None if m is None else _dimension("m", m, WS_M)})

    def sub_masks(self, m: int, n: int) -> tuple[int, ...]:
        """The 128/m sub-masks, each of n*m/128 bits. A 1 zeroes its column."""
        raise_errors(self.check(m=m))
        parts = 128 // _dimension("m", m, WS_M)
        length = _dimension("n", n, WS_N) // parts
        zeroed, used = self.skip_span + 1, self.use_span + 1
        starts = (self.start_count0, self.start_count1, self.start_count2, self.start_count3)
        begins_zeroed = (self.first_span0, self.first_span1, self.first_span2, self.first_span3)

        def is_zeroed(part: int, column: int) -> bool:
            phase = (column + starts[part]) % (zeroed + used)
            return self.non_zero_mask and (phase < zeroed if begins_zeroed[part] else phase >= used)

        return tuple(sum(is_zeroed(part, column) << column for column in range(length)) for part in range(parts))

    def expand(self, m: int, n: int) -> int:
        """The whole mask of `n` bits: bit j is 1 if column j of B is replaced with zeros."""
        masks = self.sub_masks(m, n)
        return sum(mask << part * int(n) // len(masks) for part, mask in enumerate(masks))


def _dimension(name: str, value: int, allowed: tuple[int, ...]) -> int:
    if (size := to_integer(value, name)) not in allowed:
        raise DescriptorError([SHAPE.error(f"{name} is {quote(size)}, must be {one_of(allowed)} for .ws")])
    return size
