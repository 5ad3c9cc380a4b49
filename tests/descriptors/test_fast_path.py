"""The generated code equals the general way for every class, kind and target, and takes all that is plain and legal."""

import functools

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesc import DescriptorError, SmemDescriptor, Target, TmemAddress
from gpudesc.bits.python_steps import DECLINED
from gpudesc.descriptors import CLASSES, base
from gpudesc.descriptors.base import format_of, own_layout, unpack_generally
from gpudesc.descriptors.fast_path import instance_decoder, instance_filler
from gpudesc.samples.descriptors import Descriptors
from gpudesc.testing.strategies import drawn

CLASSES_AND_KINDS = [(cls, kind) for cls in CLASSES for kind in format_of(cls).kinds or [None]]
ODD_VALUES = [None, True, False, 0, 1, 2, 8, 16, 16.0, 32, 64, 96, 128, 192, 256, 576, -16, 2**18, 2**70, "f16", "", []]

decoder_for, filler_for = functools.cache(instance_decoder), functools.cache(instance_filler)


@functools.cache
def legal(cls, kind):
    return drawn(Descriptors(cls, {"kind": kind}).legal)


def content(made):
    return type(made), repr(made), made.pack()


def outcome(refusal, function, *arguments, **keywords):
    try:
        return content(function(*arguments, **keywords))
    except refusal:
        return None


def construct_generally(cls, **fields):
    made = object.__new__(cls)
    cls.__init__.__wrapped__(made, **fields)
    return made


def fill(cls, layout, fields):
    made = object.__new__(cls)
    filler_for(cls, layout)(made, *(fields.get(name, attrs.NOTHING) for name in layout.fields))
    return made


@pytest.mark.parametrize(("cls", "kind"), CLASSES_AND_KINDS)
@settings(max_examples=settings.default.max_examples // 2)
@given(st.data())
def test_the_generated_code_equals_the_general_way(cls, kind, data):
    form, made = format_of(cls), data.draw(legal(cls, kind))
    value = made.pack() ^ sum(1 << bit for bit in data.draw(st.sets(st.integers(0, form.width), max_size=2)))
    fields = {name: getattr(made, name) for name in form.declarations}
    fields |= data.draw(st.dictionaries(st.sampled_from(list(fields)), st.sampled_from(ODD_VALUES), max_size=1))
    settled = [name for name, declared in form.declarations.items() if callable(declared.default)]
    fields = {name: given for name, given in fields.items() if name not in settled or data.draw(st.booleans())}
    # Only the general way takes 0 and 1 for a flag.
    is_plain = all(type(given) is not int for name, given in fields.items() if form.field(name).is_flag)
    for target in [*form.targets, Target.SM_120A]:
        layout = form.layout(target, kind)
        stated = {"target": target, "kind": kind} if kind else {"target": target}
        expected = outcome(DescriptorError, unpack_generally, cls, value, layout)
        assert outcome(DECLINED, decoder_for(cls, layout), value) == expected
        assert outcome(DescriptorError, cls.unpack, value, **stated) == expected
        expected = outcome(DescriptorError, construct_generally, cls, **fields, **stated)
        assert outcome(DECLINED, fill, cls, layout, fields) == (expected if is_plain else None)
        assert outcome(DescriptorError, cls, **fields, **stated) == expected


@pytest.mark.parametrize(("cls", "kind"), CLASSES_AND_KINDS)
@settings(max_examples=10)
@given(st.data())
def test_a_second_call_does_not_go_the_general_way(cls, kind, data):
    made = data.draw(legal(cls, kind))
    fields = {name: str(value) if isinstance(value, str) else value for name, value in attrs.asdict(made).items()}
    stated = {name: fields[name] for name in fields.keys() - own_layout(made).fields.keys()}
    first = cls(**fields), cls.unpack(made.pack(), **stated)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cls, "__attrs_post_init__", None)
        patch.setattr(base, "unpack_generally", None)
        second = cls(**fields), cls.unpack(made.pack(), **stated)
    assert first == second == (made, made)
    assert len({*map(id, first + second)}) == 4
    for instance in second:
        with pytest.raises(attrs.exceptions.FrozenInstanceError):
            instance.target = Target.SM_90


def test_subclasses_keep_their_class_and_their_own_state():
    class Named(SmemDescriptor):
        def __init__(self, name, **fields):
            super().__init__(**fields)
            object.__setattr__(self, "name", name)

    for _ in range(2):
        plain, named = SmemDescriptor(start_address=16), Named("a", start_address=16)
        assert (type(named), named.name, named.pack()) == (Named, "a", plain.pack())
        assert [type(cls.unpack(plain.pack())) for cls in (SmemDescriptor, Named)] == [SmemDescriptor, Named]


def test_what_the_generated_code_declines_is_still_converted():
    for _ in range(2):
        assert (
            TmemAddress(column=np.int64(5), target="SM_100A")
            == TmemAddress(column=5)
            == TmemAddress.unpack(b"\5\0\0\0")
        )
