"""A sample of the learners' mistakes. `python -m tests.learners` runs them all."""

import pytest

from gpudesc.memory import TiledMap
from gpudesc.testing import check_kernel
from tests.learners.mistakes import MISTAKES, NEED_A_REFERENCE, NOT_EXPLAINED, TOLERATED
from tests.support import ROOT

pytest.importorskip("numpy")
pytest.importorskip("ml_dtypes")

from tests.learners.building import LAUNCHES, PICTURES, launch_of, ptx_of, result_of
from tests.run.outcomes import alarms

# For each mistake: the rule of its one finding, text on the source line that is blamed, and words of the finding.
NAMED = {
    "attention/no-xor": ("run.layout", "q_fragment[step], make_desc", "writes B with no XOR, 128 bytes a row"),
    "hopper/sbo-doubled": ("run.race", "wgmma<", "In row 32, B leaves the stage"),
    "hopper/b-transposed": ("run.unread", "&map_b", "that is along N, not K. Check its transpose flag"),
    "blackwell/swizzle-64": ("run.race", "mma(tmem", "with swizzle 128B, but its descriptor has 64B"),
    "blackwell/a-from-stage-0": ("run.race", "&map_a", "A has moved -48 elements along K, but B 16"),
    "attention/ldmatrix-transposed": ("run.layout", "q_fragment[step], make_desc", "q[0, 0], q[1, 0] and q[0, 8]"),
    "attention/p-packed-backwards": ("run.layout", "(o, p[step]", "Each pair is reversed"),
    "hopper/producer-parity": ("run.hang", "mbar_wait(&s.empty", "must pass at once: wait with parity 1"),
    "hopper/parity-never-flips": ("run.hang", "mbar_wait(&s.full", "nothing has waited for phase 1"),
    "hopper/barrier-counts-one-group": ("run.race", "tma_store", "a bar.sync that counts both warps"),
    "hopper/one-warp-multiplies": ("run.aligned", "wgmma<", "needs a whole warpgroup"),
    "hopper/store-uncommitted": ("run.in-flight", "tma_store", "run cp.async.bulk.commit_group"),
    "blackwell/arrive-signals-done": ("run.race", "tmem_load(v,", "a plain arrival does not wait for it"),
    "attention/no-barrier-for-k-and-v": ("run.race", "q_fragment[step], make_desc", "Put a barrier"),
}


@pytest.mark.parametrize("kernel", LAUNCHES)
def test_without_a_mistake_a_kernel_is_right_and_has_no_finding(kernel):
    launch = launch_of(kernel, ptx_of(kernel))
    assert launch.run().findings == () and launch.is_right()


@pytest.mark.parametrize("label", NAMED)
def test_a_mistake_gets_one_finding_with_its_line_and_its_fix(label):
    rule, source, words = NAMED[label]
    result = result_of(MISTAKES[label])
    (finding,) = alarms(result)
    assert finding.rule == rule and words in str(finding)
    place = result.placed[result.findings.index(finding)].place
    in_kernel = int([place.source, *place.inlined_at][-1].rpartition(":")[2])
    lines = (ROOT / "tests" / "learners" / f"{MISTAKES[label].kernel}.cu").read_text().splitlines()
    assert source in lines[in_kernel - 1]


def test_other_instructions_are_named_by_their_source_line_and_its_call():
    text = str(result_of(MISTAKES["blackwell/whole-warp-multiplies"]))
    assert "blackwell.cu:23 from 83: warning: 32 threads of a warp each issue this MMA" in text
    assert "(blackwell.cu:26 from 85)" in text


def test_an_epilogue_that_leaves_an_operand_in_its_tile():
    reuse = "&s.c[row", "&s.a[0][row", "m0, s.c)", "m0, s.a[0])", "i < 32; i += 2", "i < 28; i += 2"
    (finding,) = launch_of("hopper", ptx_of("hopper", reuse)).run().findings
    assert finding.rule == "run.unwritten" and "still holds the operand a[0, 440]" in finding.message


def test_check_kernel_shrinks_to_the_first_size_whose_tail_a_kernel_drops():
    """The kernel takes K / 64 tiles, rounded down."""

    def launch(a, b, c, n, k):
        maps = [TiledMap.from_array(x, box=(rows, 64), swizzle="128B") for x, rows in ((a, 128), (b, 64), (c, 128))]
        return {"args": [*maps, k], "grid": -(-n // 64), "block": 384, "shared": 91136}

    with pytest.raises(AssertionError) as caught:
        check_kernel(
            ptx_of("hopper"),
            sizes={"n": [64, 72], "k": [64, 128, 136, 200]},
            arrays={"a": ("bf16", "128 k"), "b": ("bf16", "n k"), "c": ("bf16", "128 n")},
            launch=launch,
            reference=lambda a, b: {"c": a @ b.T},
            examples=4,
        )
    assert str(caught.value).splitlines() == [
        "The kernel fails for n=64, k=136, on ones:",
        "c differs in 8192 of 8192 elements, all within c[0:128, 0:64]. c[0, 0] is 128, and should be 136.",
    ]


@pytest.mark.parametrize("name", PICTURES)
def test_the_pictures_of_the_docs_are_current(name):
    drawn = result_of(MISTAKES[PICTURES[name]]).to_svg()
    assert drawn == (ROOT / "docs" / name).read_text(), "run: python -m tests.learners --pictures"


def test_the_labels_are_of_known_mistakes():
    assert MISTAKES.keys() >= NEED_A_REFERENCE | TOLERATED | NOT_EXPLAINED
