"""A map's bytes against the code that ptxas emits for tensormap.replace. PTX's codes are typed from the ISA."""

import functools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesc.intrinsics import TensorMapReplace
from gpudesc.memory import TensorMap
from gpudesc.memory.maps.replace import replaced
from tests.memory.maps import tiled_maps
from tests.oracles.sass_machine import disassembled, run

TYPES = ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16", "tf32", "tf32.ftz"]
TYPES += ["b4x16", "b4x16_p64", "b6x16_p32"]
INTERLEAVES = ["none", "16B", "32B"]
FILLS = ["none", "nan"]
# Each swizzle's mode and atomicity.
SWIZZLES = {
    "none": (0, 0),
    "32B": (1, 0),
    "64B": (2, 0),
    "128B": (3, 0),
    "128B_atom32B": (3, 1),
    "128B_atom32B_flip8B": (3, 2),
    "128B_atom64B": (3, 3),
}
CODE_COUNTS = {
    "sm_90a": {"elemtype": 13, "interleave_layout": 3, "swizzle_mode": 4, "fill_mode": 2},
    "sm_103a": {"elemtype": 16, "interleave_layout": 3, "swizzle_mode": 5, "fill_mode": 2, "swizzle_atomicity": 4},
}
INDEXED = ["box_dim", "global_dim", "global_stride", "element_stride"]
WIDE = ["global_address", "global_stride"]

# PTX can set neither the promotion, nor the allocation class, nor the driver's words.
SET_BY_PTX = (1 << 512) - 1 & ~(3 << 81 | 1 << 85)


def kernel(name, field, operands):
    return (
        f".entry {name}(.param .u64 map, .param .u64 value) {{ .reg .b64 m, v64; .reg .b32 v32;"
        " ld.param.u64 m, [map]; ld.param.u64 v64, [value]; ld.param.u32 v32, [value];"
        f" tensormap.replace.tile.{field}.global.b1024.b{64 if field in WIDE else 32} [m], {operands}; ret; }}"
    )


@functools.cache
def kernels(target):
    """One for each field and index, with the value as a parameter; or for each code, which must be a constant."""
    entries = [kernel("global_address", "global_address", "v64"), kernel("rank", "rank", "v32")]
    for field in INDEXED:
        entries += [kernel(f"{field}{i}", field, f"{i}, {'v64' if field in WIDE else 'v32'}") for i in range(5)]
    for field, count in CODE_COUNTS[target].items():
        entries += [kernel(f"{field}{code}", field, code) for code in range(count)]
    return disassembled("\n".join([f".version 8.8 .target {target} .address_size 64", *entries]), target)


def lowered(target, data, replacements):
    memory = bytearray(data)
    for field, value, index in replacements:
        suffix = value if field in CODE_COUNTS[target] else index
        run(kernels(target)[field if suffix is None else f"{field}{suffix}"], target, memory, value)
    return bytes(memory)


def replacements_for(m, target):
    mode, atomicity = SWIZZLES[m.swizzle]
    yield "global_address", m.address, None
    yield "rank", len(m.dims) - 1, None
    for field, values in zip(INDEXED, [m.box, m.dims, m.strides, m.element_strides], strict=True):
        yield from ((field, value, index) for index, value in enumerate(values))
    yield "elemtype", TYPES.index(m.type), None
    yield "interleave_layout", INTERLEAVES.index(m.interleave), None
    yield "fill_mode", FILLS.index(m.oob_fill), None
    yield "swizzle_mode", mode, None
    if target != "sm_90a":
        yield "swizzle_atomicity", atomicity, None


@pytest.mark.parametrize("target", CODE_COUNTS)
def test_a_map_built_by_ptxas_from_zeros_has_our_bytes(target):
    @settings(max_examples=150, deadline=None, derandomize=True, database=None)
    @given(tiled_maps(hopper=target == "sm_90a"))
    def check(m):
        theirs = lowered(target, bytes(128), replacements_for(m, target))
        assert int.from_bytes(theirs, "little") == int.from_bytes(m.to_bytes(), "little") & SET_BY_PTX
        # The last arguments are the promotion and the fill.
        read = TensorMap.from_bytes(theirs)
        assert (read.pack()[:-2], read.oob_fill, read.to_bytes()) == (m.pack()[:-2], m.oob_fill, theirs)

    check()


def any_replacement(target):
    """Any that the tuple takes, the odd ones too: sizes of 0, strides off their unit, and the fifth stride."""
    limits = {"box_dim": 256, "global_dim": 2**32 - 1, "global_stride": 2**40 - 1, "element_stride": 8}
    choices = [(field, st.integers(0, limit) | st.just(limit), st.integers(0, 4)) for field, limit in limits.items()]
    choices += [(field, st.integers(0, count - 1), st.none()) for field, count in CODE_COUNTS[target].items()]
    choices.append(("global_address", st.integers(0, 2**60 - 1).map(lambda number: 16 * number), st.none()))
    choices.append(("rank", st.integers(0, 4), st.none()))
    return st.one_of(st.tuples(st.just(field), values, indexes) for field, values, indexes in choices)


def tuples_of(replacements):
    return [TensorMapReplace(tensor_map="m", field=field, value=value, index=i) for field, value, i in replacements]


@pytest.mark.parametrize("target", CODE_COUNTS)
def test_a_replacement_changes_the_bits_that_ptxas_changes(target):
    @settings(max_examples=200, deadline=None, derandomize=True, database=None)
    @given(st.randoms(use_true_random=True), st.lists(any_replacement(target), min_size=1, max_size=4))
    def check(random, replacements):
        data = random.randbytes(128)
        assert replaced(data, tuples_of(replacements)) == lowered(target, data, replacements)

    check()
