"""The example of each rule that explains itself breaks that rule, and its fix is clean."""

import re
import shlex
import sys

import numpy as np
import pytest

import gpudesc
from gpudesc.findings import EXPLANATIONS
from gpudesc.memory import TiledMap
from gpudesc.render.rules import explanation_of
from gpudesc.run import run as run_kernel
from tests.docs.pages import link_samples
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


def findings_of_run(kernel):
    """The launch of `RUN_COMMAND`. That command reports run.limit and run.unmodelled only as run.inconclusive."""
    data, tensor = np.ones(4096, np.uint8), np.ones((64, 32), np.float16)
    tiled = TiledMap(type="f16", dims=(32, 64), box=(16, 64), swizzle="32B", address=tensor.ctypes.data)
    result = run_kernel(kernel, [data, tiled], grid=1, block=128, shared=4096, steps=10_000, memory=[tensor])
    return {(finding.severity, finding.rule) for finding in result.findings}


def findings_of_command(run, command, text=None):
    result = run(*shlex.split(command)[1:], input=text)
    found = set(re.findall(r"\b(error|warning|note): .* \[([\w.-]+)\]$", result.output, re.M))
    assert found or result.exit_code == 0, result.output
    return found


def findings_of(run, language, code):
    if language == "python":
        return findings_of_python(code)
    if language == "shell":
        return findings_of_command(run, code)
    command = code.splitlines()[0].removeprefix("// ")
    found = findings_of_command(run, command, code)
    return found | findings_of_run(code) if command.startswith("gpudesc run") else found


@pytest.mark.parametrize(("name", "example"), EXAMPLES.items(), ids=EXAMPLES)
def test_the_wrong_example_breaks_its_rule_and_the_fix_breaks_none(run, here, name, example):
    link_samples(here)
    wrong, fixed = (findings_of(run, example["language"], example[version]) for version in ("wrong", "fixed"))
    assert name in {rule for _, rule in wrong}
    assert {rule for severity, rule in fixed if severity != "note" or rule == name} == set()


def test_every_rule_between_instructions_and_every_rule_of_a_run_is_explained():
    """The rules between instructions are those that `scan`'s agreement package declares or imports."""
    modules = [module for name, module in sys.modules.items() if name.startswith("gpudesc.scan.rules.agreement.")]
    applied = {value for module in modules for value in vars(module).values() if isinstance(value, gpudesc.Rule)}
    assert gpudesc.rules("slice.step")[0] in applied
    wanted = {rule.name for rule in (*applied, *gpudesc.rules("kernel"), *gpudesc.rules("run"))}
    assert wanted - EXPLAINED.keys() == set()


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
