"""On generated pipelines and their planted faults, runs bear out all that `scan` says.

`python -m tests.pipelines FOLDER FIRST COUNT --agree FAULTS` makes the same comparison for many more.
"""

import functools

import pytest

from gpudesc.scan.ir.ops import Op
from gpudesc.scan.rules.agreement import recorder, regions, tiles
from gpudesc.scan.values.affine.operations import AffineOperations
from gpudesc.scan.values.bits import solver
from tests.pipelines.agreement import comparisons, kernels_of
from tests.pipelines.building import ptx_of
from tests.pipelines.design import design_of

# Between them they have both targets, three kinds of ring, a rolled loop along K and a transposed B.
SEEDS = [16, 3, 26]
compiled = functools.cache(ptx_of)


@pytest.mark.parametrize("seed", SEEDS)
def test_runs_contradict_nothing_that_scan_says(seed):
    design = design_of(seed)
    found = [each for _, text in kernels_of(seed, compiled(design), faults=1) for each in comparisons(design, text)]
    assert [claim for _, holds, claim in found if not holds] == []
    assert {kind for kind, _, _ in found} >= {"known bits", "descriptor", "affine form", "region", "finding"}


def takes_or_for_and(transfer_of):
    return lambda op, width: transfer_of(Op.AND if op is Op.OR else op, width)


def adds_16_too_much(apply):
    return lambda self, op, node, args: apply(self, op, node, args).offset(16 if op is Op.ADD else 0)


def misses_a_stage(stages_of):
    return lambda form: [each._replace(number=each.number - 1) for each in stages_of(form)]


def invents_a_stage(staged_values):
    return lambda form: [*staged_values(form), staged_values(form)[-1] + 1024]


def halves_each_size(number):
    return lambda *args: number(*args).divided(2)


@pytest.mark.parametrize(
    ("owner", "name", "slip", "kind"),
    [
        (solver, "transfer_of", takes_or_for_and, "known bits"),
        (AffineOperations, "apply", adds_16_too_much, "affine form"),
        (tiles, "stages_of", misses_a_stage, "stages"),
        (regions, "staged_values", invents_a_stage, "region"),
        (recorder._AffineOperands, "number", halves_each_size, "finding"),  # noqa: SLF001
    ],
)
def test_a_slip_in_the_analysis_is_contradicted(monkeypatch, owner, name, slip, kind):
    monkeypatch.setattr(owner, name, slip(getattr(owner, name)))
    design = design_of(SEEDS[0])
    assert kind in {found for found, holds, _ in comparisons(design, compiled(design)) if not holds}
