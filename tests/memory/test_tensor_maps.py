import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc.intrinsics import TensorLoad, TensorReduce, TensorStore
from gpudesc.memory import Im2colMap, Im2colWideMap, Tile, TiledMap, read_dumps
from tests.support import DATA, refusal, rules_of

TILED = {"type": "bf16", "dims": (4096, 4096), "box": (64, 128), "swizzle": "128B"}
IM2COL = {"type": "f16", "dims": (64, 8, 8, 1), "channels_per_pixel": 64, "pixels_per_column": 16, "swizzle": "128B"}
CUTLASS, TRTLLM = ((DATA / "dumps" / name).read_text() for name in ("cutlass.log", "trtllm.log"))


def test_pack_gives_the_drivers_order_and_numbers():
    maps = {
        TiledMap(**TILED, address=256): (9, 2, 256, (4096, 4096), (8192,), (64, 128), (1, 1), 0, 3, 0, 0),
        Im2colMap(**IM2COL, lower_corner=(-1, -2), l2_promotion="256B"): (
            *(6, 4, None, (64, 8, 8, 1), (128, 1024, 8192), (-1, -2), (0, 0), 64, 16, (1, 1, 1, 1)),
            *(0, 3, 3, 0),
        ),
        Im2colWideMap(**IM2COL, upper_corner=-1, mode="w128", oob_fill="nan"): (
            *(6, 4, None, (64, 8, 8, 1), (128, 1024, 8192), 0, -1, 64, 16, (1, 1, 1, 1)),
            *(0, 1, 3, 0, 1),
        ),
    }
    for made, arguments in maps.items():
        assert made.pack() == arguments
        assert type(made).unpack(arguments) == made


def test_numpy_order():
    array = np.zeros((3, 100, 72), np.float16)[:, :, :64]
    made = TiledMap.from_array(shape=array.shape, strides=array.strides, type=array.dtype, box=(1, 16, 64))
    assert (made.dims, made.strides, made.box, made.type) == ((64, 100, 3), (144, 14400), (64, 16, 1), "f16")
    assert "element size" in str(refusal(TiledMap.from_array, shape=(8, 8), strides=(8, 1), type="f16", box=(8, 8)))
    assert "reverse them" in TiledMap(type="f16", dims=(4096, 64), strides=(128,), box=(8, 8)).check()[0].hint


@pytest.mark.parametrize(
    ("cls", "change", "rules", "words"),
    [
        # From public reports: SGLang 13775, TileLang 460 and TileLang 2578.
        (
            TiledMap,
            {"dims": (192, 131072, 128, 1), "strides": (49152, 384, 2305843007066210304), "box": (64, 128, 1, 1)},
            "stride",
            "32-bit overflow",
        ),
        (TiledMap, {"type": "f16", "dims": (100, 64), "strides": (200,)}, "stride", "208"),
        (Im2colMap, {"dims": (128, 8, 8, 1), "channels_per_pixel": 128}, "swizzle", "at most 64"),
        (
            TiledMap,
            {
                "dims": (0, 2**33),
                "strides": (-16,),
                "box": (4, 257),
                "address": 8,
                "element_strides": (1, 9),
                "oob_fill": 2,
            },
            "dim stride box address element-stride enum",
            "box[1] is 257",
        ),
        (TiledMap, {"strides": (2, 8192)}, "rank", "Dimension 0 has no stride"),
        (TiledMap, {"interleave": "32B"}, "rank", "must be 3 to 5"),
        (TiledMap, {"type": "u16", "oob_fill": "nan"}, "type", "floating-point"),
        (
            TiledMap,
            {"type": 14, "dims": (192, 8), "strides": (48,), "swizzle": "64B"},
            "dim stride box swizzle",
            "multiple of 32",
        ),
        (TiledMap, {"swizzle": "96B"}, "enum", "tensormap.replace"),
        (
            Im2colMap,
            {"lower_corner": (-129, 5), "upper_corner": (0, -4), "pixels_per_column": 1025},
            "im2col",
            "no pixel in dimension 2",
        ),
        (Im2colWideMap, {"swizzle": "none"}, "swizzle", "wide modes"),
    ],
)
def test_every_violated_rule_is_reported(cls, change, rules, words):
    fields = (TILED if cls is TiledMap else IM2COL) | change
    error = refusal(cls, **fields)
    assert (
        rules_of(error.findings)
        == {f"tensormap.{rule}" for rule in rules.split()}
        == rules_of(cls.review(**fields).findings)
    )
    assert words in str(error)


def test_routine_oddities_raise_no_alarm():
    for change in ({"strides": (0,)}, {"strides": (16,)}, {"dims": (8, 1)}):
        assert TiledMap(**TILED | change).check() == ()


@pytest.mark.parametrize(("scalar", "name"), [(np.float16, "f16"), (np.int32, "s32"), (np.uint8, "u8")])
def test_a_scalar_class_names_a_type_as_its_dtype_does(scalar, name):
    for spelling in (scalar, np.dtype(scalar)):
        assert TiledMap(type=spelling, dims=(64,), box=(16,)).type == name


def test_an_array_is_no_enum_number():
    assert rules_of(refusal(TiledMap, **TILED | {"swizzle": np.array([1, 2])}).findings) == {"input.argument"}


def test_arrays_may_be_iterators():
    once = {"dims": iter(TILED["dims"]), "box": iter(TILED["box"])}
    assert TiledMap.review(**TILED | once).tensor_map == TiledMap(**TILED)


small = st.lists(st.sampled_from([-1, 0, 1, 8, 16, 128, 300, 2**40, 2**70]), max_size=6)


@given(st.integers(0, 16), small, st.none() | small, small, st.integers(0, 7), st.integers(0, 3))
def test_any_numbers_get_a_verdict(kind, dims, strides, box, swizzle, interleave):
    shared = {"type": kind, "dims": dims, "strides": strides, "swizzle": swizzle, "interleave": interleave}
    pixels = {"channels_per_pixel": 128, "pixels_per_column": len(box)}
    for report in (TiledMap.review(box=box, **shared), Im2colMap.review(lower_corner=box, **shared, **pixels)):
        assert bool(report.tensor_map) != bool(rules_of(report.findings))


BOX = {"tensor_map": "%m", "coordinates": (0, 0)}


@pytest.mark.parametrize(
    ("change", "use", "words"),
    [
        ({}, 0x8000402000010040, "writes swizzle 128B, but the descriptor reads 64B"),
        ({"box": (32, 128)}, 0x4000404000010040, "Set box[0] to 64"),
        # TileLang 2379 and Triton 8657.
        ({}, 0x4000404000010008, "Align the tile to 1024"),
        (
            {"type": "f32", "box": (32, 8)},
            TensorStore(src="%s", tensor_map="%m", coordinates=(2, "%y")),
            "multiple of 4",
        ),
        ({"box": (64, 48)}, Tile(shape=(128, 64), type="bf16", major="k"), "(64, 128)"),
        ({}, TensorStore(src="%s", tensor_map="%m", coordinates=(0,)), "rank 2"),
        ({}, TensorLoad(dst="%d", mbarrier="%b", tensor_map="%m", coordinates=[0] * 5, mode="gather4"), "box of 1"),
        ({"swizzle": 6}, TensorLoad(dst=1040, mbarrier="%b", **BOX), "multiple of 64"),
        ({}, TensorReduce(src="%s", reduction="xor", **BOX), "not bf16"),
        ({"type": 14, "box": (128, 8)}, TensorStore(src="%s", **BOX), "only be loaded"),
    ],
)
def test_a_map_against_its_use(change, use, words):
    errors = [finding for finding in TiledMap(**TILED | change).check(use) if finding.severity == "error"]
    assert words in "\n".join(map(str, errors))


def verdicts(log):
    return [(report.fields.get("dims"), [str(finding) for finding in report.findings]) for report in read_dumps(log)]


def test_the_two_dump_formats():
    # recsys-examples 86 and FlashInfer 2232.
    (dims, (empty,)), (_, (stray,)) = verdicts(CUTLASS + TRTLLM)
    assert (dims, "dimension 1 (dims[1]) is 0" in empty) == ((128, 0, 4), True)
    assert "dimension 2 (strides[1]) is 2" in stray
    assert "any multiple of 16" in stray


def test_dumps_in_a_noisy_log_with_interleaved_workers():
    other = CUTLASS.replace("(128,0,4", "(128,8,4")
    lines = [
        f"(Worker pid={pid}) 12:00:{index:02} {line}\r\nINFO hidden dim 4096, format json, swizzle on\r\n"
        for index, pair in enumerate(zip(CUTLASS.splitlines(), other.splitlines(), strict=True))
        for pid, line in zip((41, 42), pair, strict=True)
    ]
    log = "Shape: 3 4\n" + "".join(lines) + "".join(f"[rank0]: {line}\n" for line in 2 * TRTLLM.splitlines())
    assert (
        verdicts(log.encode("utf-16"))
        == verdicts(CUTLASS + other + TRTLLM * 2)
        == verdicts((CUTLASS + other + TRTLLM * 2).upper())
    )


@pytest.mark.parametrize("dump", [CUTLASS, TRTLLM], ids=["cutlass", "trtllm"])
def test_a_dump_that_lacks_a_line_says_which(dump):
    lines = dump.splitlines(keepends=True)
    for index, line in enumerate(lines):
        if not line.startswith(("TMA", "Error")):
            damaged, whole = verdicts("".join(lines[:index] + lines[index + 1 :]) + dump)
            assert f"lacks {line.split()[0].rstrip(':')}" in damaged[1][0]
            assert [whole] == verdicts(dump)


def test_dumps_in_awkward_logs():
    lines = TRTLLM.splitlines(keepends=True)
    noisy = "".join([*lines[:2], "INFO input shape: 8 0 3 4\n", lines[2], "INFO conv stride: 1 1 1\n", *lines[3:]])
    assert verdicts(noisy) == verdicts(TRTLLM.replace("\n", " ")) == verdicts(TRTLLM)
    wrapped = "".join(
        f'{i}: {{"log": "{line} [repeated 7x across cluster]"}}\n' for i, line in enumerate(CUTLASS.splitlines())
    )
    assert verdicts(wrapped) == verdicts(CUTLASS.replace("\n", " ")) == verdicts(CUTLASS)
    assert "lacks tmaFormat" in verdicts(CUTLASS + lines[0])[1][1][0]


def test_result_codes():
    # SGLang 1413.
    fine = (
        "tmaFormat: 0 dim: 3 gmem: 0x7f00\nShape: 12288 3584 1\nStride: 12288"
        " 0\ntileShapes: 128 64 1\ntileStrides: 1 1 1\n"
    )
    for result in ("700", "due to an illegal memory access was encountered"):
        (report,) = read_dumps(f"Error: Failed to initialize the TMA descriptor {result}\n{fine}swizzleType: 3")
        assert [finding.severity for finding in report.findings] == ["note"]
        assert "earlier failure" in report.findings[0].message
    (null,) = read_dumps(CUTLASS.replace("(128,0,4", "(128,8,4").replace("0x7f3a40000000", "0"))
    assert rules_of(null.findings) == {"tensormap.address"}
