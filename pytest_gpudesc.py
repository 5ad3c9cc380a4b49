"""The pytest option --triton-on-cpu. This module lies outside the package, so that pytest starts without gpudesc."""

import contextlib
from collections.abc import Generator
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    about = "compile Triton kernels for TARGET, such as sm_90a or sm_100a, and run and check them on the CPU"
    parser.getgroup("gpudesc").addoption("--triton-on-cpu", metavar="TARGET", help=about)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """The block opens this early because a conftest.py may ask Triton for its device."""
    if (target := early_config.known_args_namespace.triton_on_cpu) is None:
        return
    block = contextlib.ExitStack()
    early_config.add_cleanup(block.close)
    try:
        from gpudesc.run import triton_on_cpu

        results = block.enter_context(triton_on_cpu(target))
    except (ImportError, RuntimeError, ValueError) as error:
        raise pytest.UsageError(f"--triton-on-cpu: {str(error).removeprefix('error: ')}") from None
    early_config.pluginmanager.register(_Session(target, results))


class _Session:
    """Counts the launches: a suite that skips its tests where PyTorch has no GPU must not pass."""

    def __init__(self, target: str, results: list[Any]) -> None:
        self.target, self.results, self.launches, self.silenced = target, results, 0, 0
        self.has_tests = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        from gpudesc import DescriptorError
        from gpudesc.run.triton.block import explain_torch_cuda

        if call.excinfo:
            explain_torch_cuda(call.excinfo.value)
            if isinstance(call.excinfo.value, DescriptorError):
                # pytest prints the last frame's source, which should be the user's launch and not Triton's launcher.
                for frame in (entry.frame for entry in call.excinfo.traceback):
                    if frame.f_globals.get("__name__", "").startswith("triton.runtime."):
                        frame.f_locals["__tracebackhide__"] = True
        report = yield
        # A report carries its attributes from an xdist worker to the process that prints the summary.
        report.triton_launches = len(self.results)
        report.triton_silenced = sum(len(result.silenced) for result in self.results)
        self.results.clear()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.has_tests = True
        self.launches += getattr(report, "triton_launches", 0)
        self.silenced += getattr(report, "triton_silenced", 0)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_xdist_worker = hasattr(session.config, "workerinput")
        if self.has_tests and not (self.launches or is_xdist_worker) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(f"Triton launches that gpudesc ran for {self.target}: {self.launches}")
        if self.silenced:
            terminalreporter.write_line(f"Findings that comments silence: {self.silenced}")
        if self.has_tests and not self.launches:
            advice = "PyTorch still has no GPU. Tests must take their device from triton.runtime.driver.active."
            terminalreporter.write_line(f"No kernel was checked, which is no pass. {advice}", yellow=True)
