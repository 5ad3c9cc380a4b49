import importlib.util
import os

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from gpudesc.cli import main

_COMMON = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", derandomize=True, max_examples=100, **_COMMON)
settings.register_profile("thorough", max_examples=3000, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
if settings.default.derandomize and hasattr(providers, "_local_constants"):
    # Hypothesis also draws the constants of whichever modules are loaded, so a test's examples would depend on the
    # tests that ran before it in the same worker.
    providers._get_local_constants = lambda: providers._local_constants  # noqa: SLF001


def pytest_collection_modifyitems(config, items):
    if not importlib.util.find_spec("torch"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("needs_torch")])
        items[:] = [item for item in items if not item.get_closest_marker("needs_torch")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("GPUDESC_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped although GPUDESC_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """`gpudesc exec` must not write to the cache of whoever runs the tests."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def run():
    """Runs the command in process. Any exception but an exit fails the test, as a traceback would."""

    def invoke(*arguments, input=None):
        return CliRunner().invoke(main, [str(a) for a in arguments], input=input, catch_exceptions=False)

    return invoke


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty folder, which is the working one."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
