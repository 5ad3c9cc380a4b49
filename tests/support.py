"""Paths and small helpers for tests."""

import json
from pathlib import Path

import pytest

from gpudesc import DescriptorError

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"


def load(name):
    return json.loads((DATA / name).read_text())


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def rules_of(findings, severity="error"):
    return {finding.rule for finding in findings if finding.severity == severity}


def refusal(function, *arguments, **keywords):
    with pytest.raises(DescriptorError) as caught:
        function(*arguments, **keywords)
    return caught.value
