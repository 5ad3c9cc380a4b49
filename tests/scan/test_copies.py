"""A kernel from another stage of the build is left out only if it shows nothing new."""

import pytest

from gpudesc.scan.inputs.duplicates import SeenKernels
from gpudesc.scan.inputs.outcomes import Artifact, outcome_of
from gpudesc.scan.settings import Settings
from tests.scan.kernels import GOOD, MMA, SATURATING, inlined, ptx
from tests.scan.pipelines import gemm

CLEAN, FAULTY = ptx(MMA), ptx(f"{SATURATING} {MMA}")
WRONG_A, WRONG_B = (ptx(f"mov.b64 {name}, {GOOD ^ 1 << 46}; {MMA}") for name in "ab")


def repeats(earlier, later, artifact=Artifact.LINKED_CUBIN):
    seen = SeenKernels()
    seen.add(outcome_of("k.ptx", earlier, Settings.of()))
    return bool(seen.add(outcome_of("k.cubin", later, Settings.of())._replace(artifact=artifact)))


@pytest.mark.parametrize(
    ("earlier", "later"),
    [(CLEAN, ptx(MMA * 2)), (FAULTY, "\n" + FAULTY), (inlined(), inlined(lines=(40, 40)))],
    ids=["unrolled", "same fault", "one source line"],
)
def test_the_same_kernel_is_left_out(earlier, later):
    assert repeats(earlier, later)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (WRONG_A, WRONG_B),
        (FAULTY, ptx(f"{SATURATING} {MMA} {MMA}")),
        (inlined(), inlined(lines=(50,))),
        (CLEAN, ptx(f"mov.b64 b, w; {MMA}")),
        (CLEAN, ptx(f"mov.b32 i, 0x08400490; {MMA}")),
        (gemm(expected=16384), gemm(expected=8192)),
    ],
    ids=["other operand", "once more", "other source line", "unknown operand", "other shape", "other message"],
)
@pytest.mark.parametrize("artifact", [Artifact.TEXT, Artifact.LINKED_CUBIN])
def test_a_kernel_with_anything_new_is_reported(earlier, later, artifact):
    assert not repeats(earlier, later, artifact)
