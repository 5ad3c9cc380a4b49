"""Each library's dump. The samples are made up, in the formats that the libraries' source prints."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc.memory import Im2colMap, TiledMap, read_dumps
from tests.support import DATA, rules_of

# Every sample is a legal map whose dimension 1 is ROWS, and whose result is RESULT.
CUTLASS = """TMA Desc Addr:   0x7ffc1a2b3c40
format         9
dim            2
gmem_address   0x7f3a40000000
globalDim      (512,ROWS,1,1,1)
globalStrides  (2,1024,0,0,0)
boxDim         (64,32,1,1,1)
elementStrides (1,1,1,1,1)
interleave     0
swizzle        3
l2Promotion    2
oobFill        0
Error: Failed to initialize the TMA descriptor RESULT
"""
TRTLLM = """Error: Failed to initialize the TMA descriptor RESULT
tmaFormat: 9 dim: 2 gmem: 0x7f3a40000000
Shape: 512 ROWS
Stride: 1024
tileShapes: 64 32
tileStrides: 1 1
swizzleType: 3
"""
TILELANG_2025 = """tvm.error.InternalError: Failed to initialize the TMA descriptor RESULT
TMA Desc Addr:   0x7ffc1a2b3c40
format         9
dim            2
gmem_address   0x7f3a40000000
globalDim      [512, ROWS]
globalStrides  [2, 1024]
boxDim         [64, 32]
elementStrides [1, 1]
interleave     0
swizzle        3
l2Promotion    2
oobFill        0
"""
TILELANG = """RuntimeError: Failed to initialize the TMA descriptor RESULT (CUDA_ERROR_SOME: some words)
TMA Desc Addr:   0x7ffc1a2b3c40 (mod64=0)
format         9 (CU_TENSOR_MAP_DATA_TYPE_BFLOAT16)
dim            2
gmem_address   0x7f3a40000000 (mod16=0, mod32=0)
globalDim      [512, ROWS]
globalStridesRaw [2, 1024]
cudaGlobalStrides [1024]
boxDim         [64, 32]
elementStrides [1, 1]
interleave     0 (CU_TENSOR_MAP_INTERLEAVE_NONE)
swizzle        3 (CU_TENSOR_MAP_SWIZZLE_128B)
l2Promotion    2 (CU_TENSOR_MAP_L2_PROMOTION_L2_128B)
oobFill        0 (CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)
"""
TRITON = """RuntimeError: Triton Error [CUDA]: Failed to create tensor map descriptor: RESULT
elemType=9 rank=2 global_address=0x7f3a40000000 elemSize=2 swizzle=3 padding=0
shape=[512, ROWS]
strides=[1024]
blockSize=[64, 32] elementStrides=[1, 1] fill=0
"""
KITTENS = """  what():  Error in tile TMA descriptor creation: RESULT
Parameters:
  rows: ROWS
  ST::rows: 32
cuTensorMapEncodeTiled arguments:
  tma_map: 140720747592768
  tma_format: 9
  tma_dim: 2
  global_addr: 139888158572544
  global_addr memory type: valid device memory
  gmem_shape: 140720747593024 [512, ROWS, 0, 0, 0]
  gmem_stride: 140720747593088 [1024, 0, 0, 0]
  smem_shape: 140720747593152 [64, 32, 0, 0, 0]
  smem_stride: 140720747593184 [1, 1, 1, 1, 1]
  tma_interleave: 0
  tma_swizzle: 3
  tma_l2Promotion: 0
  tma_oobFill: 0
"""
DEEPGEMM = (
    "Making TMA desc: global memory: 512 ROWS, shared memory: 64 32, outer stride: 512,"
    " swizzle: 128 (base: 0), elem size: 2, pointer: 139888158572544\n"
)
MAP = {"type": "bf16", "dims": (512, 96), "box": (64, 32), "swizzle": "128B", "address": 0x7F3A40000000}
FORMATS = {
    "cutlass": (CUTLASS, {"l2_promotion": "128B"}),
    "trtllm": (TRTLLM, {}),
    "tilelang-2025": (TILELANG_2025, {"l2_promotion": "128B"}),
    "tilelang": (TILELANG, {"l2_promotion": "128B"}),
    "triton": (TRITON, {"l2_promotion": "128B"}),
    "kittens": (KITTENS, {}),
    "deepgemm": (DEEPGEMM, {"type": "u16", "l2_promotion": "256B"}),
}
SAMPLES = [sample for sample, _ in FORMATS.values()]
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=FORMATS)


def filled(sample, rows=96, result=700):
    return sample.replace("ROWS", str(rows)).replace("RESULT", str(result))


def verdicts(log):
    return [(report.fields, report.findings) for report in read_dumps(log)]


def said(log):
    (report,) = read_dumps(log)
    return "\n".join(map(str, report.findings))


def prefixed(prefix, text):
    return [f"{prefix}{line}\n" for line in text.splitlines()]


@pytest.mark.parametrize(("sample", "changes"), FORMATS.values(), ids=FORMATS)
def test_each_format_gives_the_arguments_and_the_result(sample, changes):
    (report,) = read_dumps(filled(sample))
    assert report.tensor_map == TiledMap(**MAP | changes)
    assert ("earlier failure" in said(filled(sample))) == ("RESULT" in sample)


def test_any_format_may_follow_any_other():
    for first, second in itertools.product(SAMPLES, repeat=2):
        one, other = filled(first, 8, 700), filled(second, 16, 719)
        assert verdicts(one + other) == verdicts(one) + verdicts(other)


@each_sample
def test_dumps_as_people_paste_them(sample):
    text = filled(sample)
    noise = "INFO rank=1 shape=[8, 0] padding=same, pointer: 3, shared memory: 0 bytes, swizzle=1\n"
    for variant in (
        text.replace("\n", "\r\n").encode("utf-16"),
        text.replace(" ", "\xa0"),
        "".join(prefixed("E       ", text)),
        "".join(prefixed("[rank=3] \x1b[31m", text)),
        "".join(f"│ {line}   │\n" for line in text.splitlines()),
        f"(Worker pid=7) ERROR {text!r}",
        text.replace("\n", f"\n{noise}"),
    ):
        assert verdicts(variant) == verdicts(text), variant


@each_sample
def test_a_dump_cut_anywhere_raises_no_false_alarm(sample):
    text = filled(sample).replace(", pointer: 139888158572544", "")
    for end in range(len(text)):
        for report in read_dumps(text[:end]):
            assert rules_of(report.findings) <= {"input.syntax"}, text[:end]


PREFIXES = [
    "{worker}: ",
    "[GPU {worker}] ",
    "[1,{worker}]<stderr>:",
    "{name}-1  | ",
    "{line}:{name}: ",
    "2026-01-02T03:04:{line:02}.{line:03}Z node{host} gpu{local} ",
    "[{line}.250 s] 10.0.0.{worker} ",
]


@given(st.sampled_from(PREFIXES), st.lists(st.sampled_from(SAMPLES), min_size=2, max_size=4), st.randoms())
def test_interleaved_workers_stay_apart_under_any_prefix(prefix, samples, random):
    texts = [
        filled(sample, 8 + worker, 700) + filled(sample, 80 + worker, 719) for worker, sample in enumerate(samples)
    ]
    queues = [text.splitlines() for text in texts]
    turns = [worker for worker, queue in enumerate(queues) for _ in queue]
    random.shuffle(turns)
    log = []
    for line, worker in enumerate(turns):
        name = ("ash", "elm", "fir", "oak")[worker]
        start = prefix.format(worker=worker, name=name, host=worker // 2, local=worker % 2, line=line)
        log.append(start + queues[worker].pop(0))
    assert sorted(verdicts(log), key=str) == sorted(verdicts("".join(texts)), key=str)


@pytest.mark.parametrize("prefix", ["{}: ", "[GPU {}] ", "[rank{}]: "])
def test_the_start_of_one_dump_and_the_end_of_another_make_no_map(prefix):
    log = prefixed(prefix.format(0), filled(CUTLASS))[:7] + prefixed(prefix.format(1), filled(CUTLASS))[7:]
    assert [rules_of(findings) for _, findings in verdicts(log)] == [{"input.syntax"}] * 2


def test_an_excerpt_with_the_end_of_another_workers_dump():
    own, other = prefixed("ash | ", filled(CUTLASS)), prefixed("elm | ", filled(CUTLASS.replace("  3\n", "  1\n")))
    whole, broken = verdicts(own[:7] + other[7:] + own[7:])
    assert ([whole], rules_of(broken[1])) == (verdicts(own), {"input.syntax"})


def test_interleaving_without_a_prefix_is_named():
    one, other = prefixed("", filled(CUTLASS, 8)), prefixed("", filled(CUTLASS, 16))
    reports = list(read_dumps(one[:5] + other[:5] + one[5:] + other[5:]))
    assert [report.fields for report in reports] == [{}] * 3
    assert "no prefix tells them apart" in reports[1].findings[0].message


@each_sample
def test_an_endless_log_is_read_as_it_comes(sample):
    assert len(list(itertools.islice(read_dumps(itertools.cycle(filled(sample).splitlines())), 3))) == 3


def test_a_common_word_out_of_place_gives_way():
    assert verdicts(filled(CUTLASS).replace("gmem_", "swizzle 2\ngmem_")) == verdicts(filled(CUTLASS))


def test_a_log_of_other_things_has_no_dump():
    log = """x = make(elemType=kind, global_address=ptr, elementStrides=steps)
    shape=[3, 4] strides=[4, 1] blockSize=256 padding=1 swizzle=2
    global memory: 81559 MB, shared memory: 228 KB
    FAILED test.py - RuntimeError: Triton Error [CUDA]: Failed to create tensor map descriptor: invalid argument"""
    assert verdicts(log) == []


IMAGE = Im2colMap(
    **{"type": "bf16", "dims": (64, 8, 6, 2), "swizzle": "128B", "l2_promotion": "128B", "address": 0x7F3A40000000},
    **{"channels_per_pixel": 64, "pixels_per_column": 16, "lower_corner": (-1, -2), "upper_corner": (0, -3)},
)


@pytest.mark.parametrize(
    "strides", ["globalStrides  [2, 128, 1024, 6144]", "cudaGlobalStrides [128, 1024, 6144]"], ids=["2025", "since"]
)
def test_tilelangs_im2col(strides):
    log = f"""TMA Desc Addr:   0x7ffc1a2b3c40\nformat 9\ndim 4\ngmem_address 0x7f3a40000000\nglobalDim [64, 8, 6, 2]
    {strides}\nsmem_box_pixel 16\nsmem_box_channel 64\npixelBoxLowerCorner  [-1, -2]\npixelBoxUpperCorner  [0, -3]
    elementStrides [1, 1, 1, 1]\ninterleave 0\nswizzle 3\nl2Promotion 2\noobFill 0"""
    assert [report.tensor_map for report in read_dumps(log)] == [IMAGE]


def test_tritons_im2col():
    log = """Triton Error [CUDA]: Failed to create im2col tensor map descriptor: invalid argument
    elemType=9 rank=4 global_address=0x7f3a40000000 elemSize=2 swizzle=3 padding=0 channelsPerPixel=64 pixelsPerColumn=16
    shape=[64, 8, 6, 2]\nstrides=[128, 1024, 6144, 12288]\nblockSize=[64, 16]
    pixelBoxLower=[-1, -2] pixelBoxUpper=[0, -3]\nelementStrides=[1, 1, 1, 1]"""  # noqa: E501
    assert [report.tensor_map for report in read_dumps(log)] == [IMAGE]
    assert "the driver saw an invalid value" in said(log)


def test_triton_at_rank_1_with_nan_padding():
    log = "elemType=7 rank=1 global_address=0x100 elemSize=4 swizzle=0 padding=1\nshape=[64]\nstrides=[]\n"
    (report,) = read_dumps(log + "blockSize=[16] elementStrides=[1] fill=1")
    assert report.tensor_map == TiledMap(type="f32", dims=[64], box=[16], address=256, oob_fill="nan", l2_promotion=2)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "Making 3D TMA desc: global memory: 64 8 2, shared memory: 32 8 1, outer stride: 64 512, swizzle: 0,"
            " elem size: 4",
            {"type": "u32", "strides": (256, 2048), "swizzle": "none", "address": None},
        ),
        (
            "Making TMA desc: global memory: 64 8, shared memory: 32 8, outer stride: 64, swizzle: 128 (base: 32),"
            " elem size: 4",
            {"swizzle": "128B_atom32B"},
        ),
        (
            "Making TMA desc: global memory: 512 8, shared memory: 128 8, outer stride: 256, swizzle: 64, elem size: 1",
            {"type": "b4x16", "strides": (256,), "swizzle": "64B"},
        ),
        *(
            (
                f"Making TMA desc: global memory: 4096 {rows}, shared memory: 128 128, outer stride: {stride},"
                " swizzle: 128 (base: 0), elem size: 1",
                {"type": type, "strides": (stride,)},
            )
            for rows in (1, 64)
            for stride, type in [(2048, "b4x16_p64"), (4064, "b4x16_p64"), (4096, "u8"), (0, "u8")]
        ),
        (
            "Making 3D TMA desc: global memory: 512 8 4, shared memory: 128 8 1, outer stride: 1024 256, swizzle: 128,"
            " elem size: 1",
            {"type": "b4x16_p64", "strides": (1024, 256)},
        ),
    ],
)
def test_deepgemms_variants(line, expected):
    (report,) = read_dumps(line)
    assert report.tensor_map
    assert {name: report.fields[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("sample", "old", "new", "words"),
    [
        (CUTLASS, "RESULT", "801", "need sm_90 or later"),
        (CUTLASS, "RESULT", "999", "toolkit is not newer than the driver"),
        (TRITON, "RESULT", "operation not supported", "need sm_90 or later"),
        (KITTENS, "tile TMA descriptor creation:", "TMA descriptor creation (vector):", "earlier failure"),
        (KITTENS, "RESULT", "unspecified launch failure", "earlier failure"),
        (TILELANG, "Failed to initialize the TMA descriptor", "Invalid TMA descriptor arguments", "check of its own"),
        (TILELANG, "9 (CU_TENSOR_MAP_DATA_TYPE_BFLOAT16)", "99 (<unknown CUtensorMapDataType>)", "tensormap.enum"),
        (TILELANG, "cudaGlobalStrides [1024]\n", "", "lacks cudaGlobalStrides"),
        (CUTLASS, "(512,ROWS,1,1,1)", "0x7ffc1a2b3c00", "globalDim is the list's address"),
        (TRITON, "[512, ", "[512,\n", "shape is garbled"),
        (TRITON, "strides=[1024]\n", "", "lacks strides"),
        (DEEPGEMM, "size: 2", "size: 3", "element size is 3"),
        (DEEPGEMM, "base: 0", "base: 64", "Only 128 may have a base"),
    ],
)
def test_messages(sample, old, new, words):
    assert words in said(filled(sample.replace(old, new)))


def test_tilelangs_own_reasons_are_not_taken_for_the_dump():
    assert "Pad the pitch to 1008" in said((DATA / "dumps" / "tilelang.log").read_text())


def test_deepgemms_padded_fp4_is_held_to_its_own_strides():
    line = (
        "Making TMA desc: global memory: 4096 64, shared memory: 128 64, outer stride: 2064, swizzle: 128, elem size: 1"
    )
    (report,) = read_dumps(line)
    assert [finding.rule for finding in report.findings] == ["tensormap.stride", "input.argument"]
    assert "multiple of 32" in report.findings[0].message
