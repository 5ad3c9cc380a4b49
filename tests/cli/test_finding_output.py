"""The outputs of findings, used as a command other than `scan` would use them."""

import json
import sys

import click
import pytest
from click.testing import CliRunner

from gpudesc import Finding, Severity
from gpudesc.cli.common import Command, json_option, strict_option
from gpudesc.cli.finding_output import FindingOutput, ci_options, ignore_option
from gpudesc.findings import rule_names
from gpudesc.places import Place, PlacedFinding
from tests.oracles.compilers import call
from tests.support import records

WARNING = Finding("slice.step", Severity.WARNING, "it overlaps the slice on line 3", "Step by 32.")
FINDINGS = [
    PlacedFinding(WARNING, Place("k.ptx", line, "k", "mma.cuh:9", (f"k.cu:{source}",)))
    for line, source in ((7, 40), (8, 40), (9, 50))
]


def invoke(*arguments, findings=FINDINGS):
    @click.command(cls=Command)
    @ignore_option
    @ci_options
    @json_option
    @strict_option
    def command(console, ignore, github, sarif):
        output = FindingOutput(console, github=github, sarif=sarif)
        output.add([placed for placed in findings if placed.finding.rule not in rule_names(ignore)])
        output.finish(["Done"])

    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def test_a_terminal_gets_each_fault_once():
    assert invoke().stdout.splitlines() == [
        "k.ptx:7: warning: it overlaps the slice on line 3 [slice.step]",
        "  Step by 32.",
        "  (from k.cu:40, k.cu:50, through mma.cuh:9; also on lines 8, 9)",
        "Done",
    ]


def test_ci_gets_each_of_the_users_lines():
    annotations = invoke("--github").stdout.splitlines()[:-1]
    assert [line.partition(",title")[0] for line in annotations] == [f"::warning file=k.cu,line={n}" for n in (40, 50)]
    results = json.loads(invoke("--sarif").stdout)["runs"][0]["results"]
    assert [result["locations"][0]["physicalLocation"]["region"]["startLine"] for result in results] == [40, 50]


def test_json_has_every_finding_under_the_keys_of_a_scanned_instruction(run):
    printed = records(invoke("--json"))
    [scanned] = records(run("scan", "--json", input="tcgen05.mma.cta_group::1.kind::f16 [d], a, b, i, 1;"))
    assert [record["line"] for record in printed] == [7, 8, 9]
    assert printed[0].keys() <= scanned.keys()


@pytest.mark.parametrize("form", [(), ("--json",), ("--github",), ("--sarif",)])
def test_the_status_is_the_same_in_every_form(form):
    options = (), ("--strict",), ("--strict", "--ignore", "smem,slice"), ("--ignore", "slise")
    assert [invoke(*form, *more).exit_code for more in options] == [0, 1, 0, 2]


def test_a_repeat_key_joins_findings_whose_messages_differ():
    def count(key):
        faults = [Finding("slice.step", Severity.ERROR, f"thread {thread} is off") for thread in (0, 1)]
        return invoke(findings=[PlacedFinding(each, Place("k.ptx", 7), key) for each in faults]).stdout.count("error:")

    assert (count(None), count("off")) == (2, 1)


def test_nothing_of_scan_is_loaded():
    script = "import sys, gpudesc.cli.finding_output, gpudesc.render.sarif; print(*sys.modules)"
    assert "gpudesc.scan" not in call([sys.executable, "-c", script]).split()
