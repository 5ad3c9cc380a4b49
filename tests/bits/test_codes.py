import itertools

from hypothesis import given
from hypothesis import strategies as st

from gpudesc import Target
from gpudesc.bits.codes import CodeList, CodeRange, codes_for
from gpudesc.bits.field import Field, bits
from gpudesc.bits.known import KnownBits


def field_of(*spans, **options):
    return Field("x", bits(*spans, about="", **options)["bits"], Target.SM_100A, None)


def test_a_range_says_of_partly_known_bits_what_its_list_would():
    field = field_of((4, 5), (0, 1))
    knowns = [KnownBits(field.deposit(v), field.deposit(m)) for m in range(16) for v in range(16) if v & m == v]
    for (start, stop), step in itertools.product(itertools.combinations(range(17), 2), [1, 2, 3, 4, 6]):
        ranged, listed = CodeRange(field, range(start, stop, step)), CodeList(field, range(start, stop, step))
        for code in range(16):
            assert ranged.nearest(code) == min(listed.codes, key=lambda other: abs(other - code))
        for known in knowns:
            assert ranged.is_certain(known) == listed.is_certain(known)
            if step.bit_count() == 1 or known.covers(field.mask):
                assert ranged.is_possible(known) == listed.is_possible(known)
            else:
                assert ranged.is_possible(known) >= listed.is_possible(known)


@given(
    st.integers(-50, 3000),
    st.integers(-50, 3000),
    st.integers(-20, 20).filter(bool),
    st.sampled_from([1, 4]),
    st.integers(0, 2),
)
def test_a_range_of_values_has_the_codes_of_its_members(start, stop, step, unit, minus):
    field, values = field_of((0, 8), unit=unit, minus=minus), range(start, stop, step)
    assert list(codes_for(field, values).codes) == codes_for(field, list(values)).codes
