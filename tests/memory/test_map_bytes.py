"""A map's bytes against recorded output of the CuTe DSL and ptxas, and against bit strings typed by hand."""

import copy
import pickle
import re
from xml.etree import ElementTree

import attrs
import pytest
from bitstring import Bits
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesc.intrinsics import TensorMapReplace, parse
from gpudesc.memory import Im2colMap, Im2colWideMap, TensorMap, TiledMap
from tests.memory.maps import EXAMPLE, EXAMPLE_BYTES, im2col_maps, tiled_maps
from tests.support import load, refusal, rules_of

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)


def number(data):
    return int.from_bytes(data, "little")


def test_recorded_compiler_output_is_what_we_write_and_reads_back():
    for case in load("map_bytes.json"):
        m = {"tiled": TiledMap, "im2col": Im2colMap}[case["call"]](**case["arguments"])
        theirs, mask = bytes.fromhex(case["bytes"]), number(bytes.fromhex(case["compare_mask"]))
        assert number(m.to_bytes()) & mask == number(theirs) & mask, case
        read = TensorMap.from_bytes(theirs)
        assert (attrs.evolve(read, l2_promotion=m.l2_promotion), read.to_bytes()) == (m, theirs)


def test_the_bytes_are_the_drivers():
    assert EXAMPLE.to_bytes() == EXAMPLE_BYTES
    assert EXAMPLE.to_bits() == Bits.from_bytes(EXAMPLE_BYTES[::-1])
    for data in (EXAMPLE_BYTES, EXAMPLE_BYTES[:64], bytearray(EXAMPLE_BYTES), EXAMPLE.to_bits()):
        read = TiledMap.from_bytes(data)
        assert (read, hash(read), read.to_bytes()) == (EXAMPLE, hash(EXAMPLE), EXAMPLE_BYTES)


@pytest.mark.parametrize(
    ("arguments", "is_large", "box_bytes", "repeat"),
    [
        ({"dims": (256, 255)}, False, 512, 16),
        ({"dims": (256, 256), "swizzle": "32B"}, True, 512, 256),
        ({"dims": (256, 256), "strides": (0,), "swizzle": "64B"}, True, 512, 512),
        ({"dims": (2**32, 2**31), "swizzle": "128B_atom64B"}, False, 512, 1024),
        ({"dims": (256, 8), "element_strides": (1, 3)}, False, 160, 16),
        ({"dims": (64, 64, 2), "box": (16, 2, 1), "interleave": "16B"}, True, 512, 16),
        ({"dims": (256, 8), "box": (32, 2), "type": "b4x16"}, False, 0, 16),
    ],
)
def test_what_the_driver_derives(arguments, is_large, box_bytes, repeat):
    data = TiledMap(**{"type": "f16", "box": (16, 16)} | arguments).to_bytes()
    assert (number(data) >> 85 & 1, number(data[64:72]), number(data[72:])) == (is_large, box_bytes, repeat)


@quick
@given(tiled_maps() | im2col_maps(), st.integers(0, 7), st.booleans(), st.binary(min_size=64, max_size=64))
def test_whatever_a_producer_adds_is_kept(m, version, is_large, tail):
    head = number(m.to_bytes(large_allocation=is_large)[:64]) | version << 65
    assert head >> 85 & 1 == is_large
    data = head.to_bytes(64, "little") + tail
    read = TensorMap.from_bytes(data)
    for same in (read, copy.deepcopy(read), pickle.loads(pickle.dumps(read))):
        assert (same, same.to_bytes()) == (m, data)
    assert attrs.evolve(read).to_bytes() == m.to_bytes()


@quick
@given(st.binary(min_size=128, max_size=128))
def test_any_bytes_are_reviewed(data):
    assert TensorMap.review_bytes(data).to_json()["bytes"] == data.hex()


def test_what_has_no_known_bytes_says_so():
    image = {"type": "u8", "dims": (64, 8, 8), "channels_per_pixel": 64, "swizzle": "128B"}
    for m in (Im2colWideMap(**image, pixels_per_column=8), Im2colMap(**image, pixels_per_column=0)):
        assert rules_of(refusal(m.to_bytes).findings) == {"tensormap.bytes"}
        assert m._repr_html_() is None
    assert Im2colWideMap.review(**image, pixels_per_column=8).to_json()["bytes"] is None


def test_from_bytes_names_what_is_wrong():
    assert "127 bytes" in str(refusal(TensorMap.from_bytes, EXAMPLE_BYTES[:127]))
    assert "fromhex" in str(refusal(TensorMap.from_bytes, EXAMPLE_BYTES.hex()))
    assert "bytes of a tensor map" in str(refusal(TensorMap.from_bytes, 128))
    assert "TiledMap" in str(refusal(Im2colMap.from_bytes, EXAMPLE_BYTES))
    assert rules_of(refusal(TensorMap.from_bytes, b"\x08" + EXAMPLE_BYTES[1:]).findings) == {"tensormap.address"}


def test_the_96_byte_swizzle_has_bytes_but_no_call():
    data = (number(EXAMPLE_BYTES) & ~(3 << 77) | 1 << 86).to_bytes(128, "little")
    m = TensorMap.from_bytes(data)
    assert (m.swizzle, m.check(), m.to_bytes()) == ("96B", (), data)
    assert "96B" in str(refusal(m.pack))


def test_the_diagram_has_every_word_and_names_the_fields():
    svg = ElementTree.fromstring(re.search("<svg.*</svg>", EXAMPLE._repr_html_(), re.S)[0])
    texts = [element.text or "" for element in svg.iter("{http://www.w3.org/2000/svg}text")]
    words = [int(text, 2) for text in texts if re.fullmatch("[01]{64}", text)]
    assert b"".join(word.to_bytes(8, "little") for word in words) == EXAMPLE_BYTES[:80]
    assert {"dims[1] [288-319] = 1024", "type [71-74] = bf16"} <= set(texts)


def replace(field, value, index=None):
    return TensorMapReplace(tensor_map="m", field=field, value=value, index=index)


def test_only_the_result_of_replacements_has_to_be_legal():
    narrower = [replace("swizzle_mode", "64B"), replace("box_dim", 32, 0)]
    assert EXAMPLE.apply(*narrower) == attrs.evolve(EXAMPLE, swizzle="64B", box=(32, 128))
    assert rules_of(refusal(EXAMPLE.apply, narrower[0]).findings) == {"tensormap.swizzle"}
    assert "must be a number" in str(refusal(EXAMPLE.apply, replace("global_address", "%rd1")))
    assert "TensorMapReplace" in str(refusal(EXAMPLE.apply, narrower))


def test_a_shrunken_tensor_keeps_its_allocation_class_until_it_moves():
    shrunken = EXAMPLE.apply(replace("global_dim", 4, 1))
    assert rules_of(shrunken.check(), "warning") == {"tensormap.allocation"}
    assert shrunken.apply(replace("global_address", 2**40)).check() == ()


def test_a_wide_copy_is_not_held_to_bytes():
    m = Im2colMap(type="u8", dims=(64, 8, 8), channels_per_pixel=64, pixels_per_column=8, swizzle="64B", address=2**40)
    line = "cp.async.bulk.prefetch.tensor.3d.L2.global.im2col::w [m, {x, y, z}], {h, o};"
    wide_copy = parse(line).to_intrinsic()
    assert rules_of(m.check(wide_copy)) == {"tensormap.copy"}
    assert [finding.severity for finding in TensorMap.from_bytes(m.to_bytes()).check(wide_copy)] == ["note"]
