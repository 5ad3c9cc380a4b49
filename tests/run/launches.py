"""Whole kernels by name. `launch(name)` gives the PTX, fresh arguments and keywords, and a check against NumPy.

ptx, args, keywords, is_right = launch("t90_i8_nt")
result = run(ptx, args, **keywords)
assert result.finished and is_right()
"""

import functools
from functools import partial
from pathlib import PurePath

import numpy as np

from tests.pipelines.building import ptx_of
from tests.pipelines.design import design_of
from tests.pipelines.launching import launch_of
from tests.run import cute_launches, fixture_launches, gluon_launches, notebook_launches
from tests.support import DATA

# Between them they have both targets, every role, a cluster, a persistent CTA, a transposed B and a -G build.
_PIPELINE_SEEDS = (0, 7, 19, 43)


def _of_file(path, make, rng):
    return make((DATA / f"{path}.ptx").read_text(), rng)


@functools.cache
def _pipeline_ptx(seed):
    return ptx_of(design_of(seed))


def _pipeline(seed, rng):
    return launch_of(design_of(seed), _pipeline_ptx(seed), rng)


# These need no compiler: GEMMs and attention from Triton, CuTe and nvcc; single boxes from Gluon; and the notebook's.
FIXTURES = {PurePath(path).name: partial(_of_file, path, make) for path, make in fixture_launches.LAUNCHES.items()}
GLUON = {name: partial(_of_file, f"launches/{file}", make) for name, (file, make) in gluon_launches.LAUNCHES.items()}
NOTEBOOK = notebook_launches.LAUNCHES
# nvcc compiles these on first use.
CUTE = cute_launches.LAUNCHES
PIPELINES = {f"pipeline_{seed}": partial(_pipeline, seed) for seed in _PIPELINE_SEEDS}

LAUNCHES = FIXTURES | GLUON | NOTEBOOK | CUTE | PIPELINES


def launch(name, seed=1):
    return LAUNCHES[name](np.random.default_rng(seed))
