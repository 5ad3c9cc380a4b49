"""Generated pipelines are correct, so `scan` blames none of them: as PTX, with their maps, or as cubins."""

import pytest

from tests.pipelines.__main__ import false_alarms

# Between them they have every ring, every way to expect bytes, every role and every build.
SEEDS = [2, 5, 6, 7, 9, 13, 22, 28, 77, 113, 228, 272]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_generated_pipeline_gets_no_error_or_warning(seed, tmp_path):
    assert false_alarms(tmp_path, seed) == []
