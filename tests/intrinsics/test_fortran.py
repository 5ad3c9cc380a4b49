"""The Fortran table against flang's recorded output, which tests/oracles/llvm22.py keeps honest."""

import re

import pytest

from gpudesc import intrinsics as I
from tests.support import load, refusal, rules_of

RECORDED = load("flang22.json")
TYPES = [None, "i4", "i8", "r2", "r4", "r8", "c4", "c8"]


@pytest.mark.parametrize("name", RECORDED)
def test_an_entry_matches_flang(name):
    entry, flang = next(entry for entry in I.fortran_intrinsics(name.upper()) if entry.name == name), RECORDED[name]
    assert [entry.generic, [*map(list, entry.arguments)], entry.result] == [
        flang[k] for k in ("generic", "arguments", "result")
    ]
    steps = [
        ".*?".join(rf"(?<![a-z]){re.escape(word)}(?![a-z0-9])" for word in step.split()) for step in entry.lowers_to
    ]
    assert re.search(r"[\s\S]*".join(steps), "\n".join(flang["ops"]))
    assert all(any(re.search(step, op) for step in steps) for op in flang["ops"])


def test_the_recording_covers_the_table():
    assert list(RECORDED) == [entry.name for entry in I.fortran_intrinsics()]


@pytest.mark.parametrize("code", TYPES)
def test_sequence_and_byte_count_match_flang(code):
    operands = {"src": "%s", "dst": "%d", "count": 48, "type": code}
    for copy in (I.FortranBulkStore(**operands), I.FortranBulkLoad(barrier="%b", **operands)):
        ops = RECORDED[copy.name]["ops"]
        assert re.findall(r"%c(\d+)_i32", ops[0]) == [str(copy.byte_count)]
        for step, op in zip(copy.instructions(), ops, strict=True):
            text = step if isinstance(step, str) else step.to_ptx()
            if op.startswith("nvvm.inline_ptx"):
                assert text.split()[0] == op.split('"')[1].split()[0]
            else:
                assert step.to_mlir(22).splitlines()[-1].split('"')[1] == op.split()[0]


@pytest.mark.parametrize(
    ("count", "code", "rule", "words"),
    [
        (3, "r4", "copy.size", "multiple of 4"),
        (7, None, "copy.size", "multiple of 16"),
        (2**27, "complex(8)", "fortran.count", "overflow"),
        (-4, "r4", "fortran.count", "negative"),
        (2**20, "i4", "copy.size", "at most"),
        (8, "i2", "input.argument", "i4"),
    ],
)
def test_what_flang_does_not_check(count, code, rule, words):
    error = refusal(I.FortranBulkStore, src="t", dst="c", count=count, type=code)
    assert rules_of(error.findings) == {rule}
    assert words in str(error)
