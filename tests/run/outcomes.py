"""A launch together with the result that it must give."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpudesc.run import run

# For each output type: how far an element may be off, as a share of the largest, where the order of sums is unknown.
TOLERANCES = {"float16": 2e-3, "bfloat16": 1e-2, "float32": 1e-5, "int32": 0}


def alarms(result):
    """The errors and warnings of a run."""
    return [finding for finding in result.findings if finding.severity != "note"]


def assert_clean(result):
    assert not alarms(result), "\n".join(map(str, alarms(result)))
    assert result.finished


def stop_of(result):
    """The error that ended a run."""
    assert not result.finished
    return [finding for finding in result.findings if finding.severity == "error"][-1]


def is_close(output, wanted):
    """A check that an output array, once the kernel has run, is near the reference."""

    def check():
        error = np.abs(output.astype(np.float64) - wanted).max()
        return bool(error <= TOLERANCES[output.dtype.name] * np.abs(wanted).max())

    return check


def is_equal(output, wanted):
    return lambda: np.array_equal(output, wanted, equal_nan=True)


class Launch(NamedTuple):
    """`run(ptx, args, **keywords)` changes the arrays, and then `is_right()` compares them with NumPy's result."""

    ptx: str
    args: list
    keywords: dict
    is_right: Callable[[], bool]

    def run(self, ptx=None):
        """Runs the kernel, or an edited text of it."""
        return run(self.ptx if ptx is None else ptx, self.args, **self.keywords)

    def problem(self):
        """Runs a correct kernel, and says what went wrong, if anything did."""
        result = self.run()
        if alarms(result):
            return str(alarms(result)[0])
        if not result.finished:
            return "it did not finish"
        return None if self.is_right() else "its output is wrong"
