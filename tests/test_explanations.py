"""The example of each rule that explains itself breaks that rule, and its fix is clean."""

import re
import shlex

import pytest

import gpudesc
from gpudesc.findings import EXPLANATIONS
from gpudesc.render.rules import explanation_of
from tests.oracles.compilers import call, cuda_tool
from tests.promises.values import build
from tests.support import records

EXPLAINED = {rule.name: explanation_of(rule) for rule in gpudesc.rules() if explanation_of(rule)}
EXAMPLES = {name: explanation.to_json() for name, explanation in EXPLAINED.items()}
IN_PTX = {name: example for name, example in EXAMPLES.items() if example["language"] == "ptx"}


def findings_of_python(expression):
    """An expression raises, gives findings, or gives an object that has `findings` or `check()`."""
    try:
        value = build(expression)
    except gpudesc.DescriptorError as error:
        value = error
    if not isinstance(value, tuple):
        value = value.findings if hasattr(value, "findings") else value.check()
    return {(finding.severity, finding.rule) for finding in value}


def findings_of(run, language, code):
    if language == "python":
        return findings_of_python(code)
    result = run("scan", "--quiet", input=code) if language == "ptx" else run(*shlex.split(code)[1:])
    found = set(re.findall(r"\b(error|warning|note): .* \[([\w.-]+)\]$", result.output, re.M))
    assert found or result.exit_code == 0, result.output
    return found


@pytest.mark.parametrize(("name", "example"), EXAMPLES.items(), ids=EXAMPLES)
def test_the_wrong_example_breaks_its_rule_and_the_fix_breaks_none(run, name, example):
    wrong, fixed = (findings_of(run, example["language"], example[version]) for version in ("wrong", "fixed"))
    assert name in {rule for _, rule in wrong}
    assert {rule for severity, rule in fixed if severity != "note" or rule == name} == set()


@pytest.mark.oracle
@pytest.mark.parametrize("example", IN_PTX.values(), ids=IN_PTX)
def test_ptxas_takes_a_fixed_kernel(example, tmp_path):
    (tmp_path / "k.ptx").write_text(example["fixed"])
    call([cuda_tool("ptxas"), "-arch", re.search(r"sm_\w+", example["fixed"])[0], "k.ptx"], cwd=tmp_path)


def test_every_line_of_an_example_has_its_column_of_marks():
    assert EXPLAINED.keys() == EXPLANATIONS.keys()
    lines = [line for explanation in EXPLAINED.values() for line in explanation.example.splitlines()]
    assert [line for line in lines if line and not line.startswith(("- ", "+ ", "  "))] == []


def test_the_command_explains_one_rule_and_only_lists_a_group(run):
    assert "\n  + gpudesc decode 0x4000404000010040\n" in run("rules", "[smem.swizzle]").stdout
    assert len(run("rules", "smem").stdout.splitlines()) == len(gpudesc.rules("smem"))
    by_name = {record["name"]: record["explanation"] for record in records(run("rules", "--json"))}
    assert by_name["smem.swizzle"]["wrong"] == "gpudesc decode 0x6000404000010040"
    assert by_name["input.syntax"] is None
