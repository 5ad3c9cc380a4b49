import sys
from typing import NamedTuple

import pytest

from tests.exec.programs import Builder
from tests.oracles.compilers import program


class Outcome(NamedTuple):
    """`printed` is the program's standard output. `stdout` and `stderr` are gpudesc's own."""

    status: int
    printed: str
    stdout: str
    stderr: str


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    return Builder(tmp_path_factory.mktemp("programs"))


@pytest.fixture
def execute(run, capfd):
    if sys.platform != "linux":
        pytest.skip("gpudesc exec needs Linux")
    program("cc")

    def invoke(*arguments):
        result = run("exec", *arguments)
        return Outcome(result.exit_code, capfd.readouterr().out, result.stdout, result.stderr)

    return invoke
