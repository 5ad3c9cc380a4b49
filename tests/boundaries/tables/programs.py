"""What `gpudesc exec` says of a program's calls and of its status."""

import re
import sys

from click.testing import CliRunner

from gpudesc import Finding, Severity
from gpudesc.cli import main
from tests.boundaries.table import Table, error
from tests.oracles.compilers import program


@Table
def script(call="cudaSetDevice(0)", status=0):
    """A script that launches no kernel, which makes every run of it inconclusive."""
    program("ldd"), program("cc")
    source = f"from ctypes import *; CDLL('libcudart.so.13').{call}; exit({status})"
    said = CliRunner().invoke(main, ["exec", sys.executable, "-c", source]).stderr
    found = re.findall(r"(error|warning|note): .* \[(exec\.\w+)\]", said)
    return [Finding(rule, Severity(severity), "") for severity, rule in found]


LOOKUP = "cudaGetDriverEntryPoint(b'{}', byref(c_void_p()), None, None)"
script.limit(error("exec.refused"), "call", ["cudaSetDevice(0)"], ["cudaSetDevice(1)"])
script.limit(error("exec.uncovered"), "call", [LOOKUP.format("cuInit")], [LOOKUP.format("cuLaunchKernel")])
script.expect(error("exec.failed"), status=1)
