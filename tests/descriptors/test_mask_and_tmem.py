import pytest

from gpudesc import TmemAddress, ZeroColumnMask
from tests.support import refusal, rules_of


# The four worked examples of the ISA's section on the zero-column mask.
@pytest.mark.parametrize(
    ("value", "m", "n", "masks"),
    [
        (0x0003040000000000, 128, 64, (0,)),
        (0x0003028000000000, 128, 64, (0x70E1C3870E1C3870,)),
        (0x0003028100000000, 64, 64, (0x70E1C387, 0x0E1C3870)),
        (0x0203028301020100, 32, 128, (0x70E1C387, 0x3870E1C3, 0xC3870E1C, 0x870E1C38)),
    ],
)
def test_expansion(value, m, n, masks):
    mask = ZeroColumnMask.unpack(value)
    assert mask.sub_masks(m, n) == masks
    assert mask.expand(m, n) == sum(part << i * n // len(masks) for i, part in enumerate(masks))


def test_column_shift_limits():
    assert rules_of(refusal(ZeroColumnMask, column_shift=33).findings) == {"zero-column-mask.shift"}
    shifted = ZeroColumnMask(column_shift=17)
    assert not shifted.check(m=64)
    assert rules_of(refusal(shifted.expand, 32, 64).findings) == {"zero-column-mask.shift"}
    assert rules_of(refusal(shifted.expand, 128, 72).findings) == {"zero-column-mask.shape"}


def test_tensor_memory_address():
    assert TmemAddress(lane=96, column=511).pack() == 0x006001FF
    assert TmemAddress.unpack(575, target="sm_107a").column == 575
    for fields in ({"column": 512}, {"lane": 128}, {"column": -1}, {"column": 2**16}):
        assert rules_of(refusal(TmemAddress, **fields).findings) == {"tmem.range"}
