import importlib.util

import pytest

# Without the extra `run`, none of these tests can be imported.
if not all(map(importlib.util.find_spec, ("numpy", "ml_dtypes"))):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture
def rng():
    import numpy as np

    return np.random.default_rng(0)
