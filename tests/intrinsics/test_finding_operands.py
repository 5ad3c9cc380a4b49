"""A finding about an operand's value knows the operand, and nothing that a user sees depends on that."""

import pickle

import attrs
import pytest

from gpudesc import Finding, Severity
from gpudesc.findings import about, operand_of
from gpudesc.intrinsics import parse

_STORE = "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group"


@pytest.mark.parametrize(
    ("line", "operand"),
    [
        ("cp.async.bulk.global.shared::cta.bulk_group [8], [s], 16;", "dst"),
        ("cp.async.bulk.global.shared::cta.bulk_group [d], [s], 8;", "size"),
        (f"{_STORE} [m, {{x}}], [16];", "src"),
        (f"{_STORE} [m, {{-1}}], [s];", "coordinates"),
        ("mbarrier.init.shared.b64 [b], 0;", "count"),
        ("tcgen05.cp.cta_group::1.128x256b [d], 0;", "src"),
        ("tcgen05.cp.cta_group::1.32x128b [d], s;", None),
    ],
)
def test_the_judge_names_the_operand(line, operand):
    assert {operand_of(finding) for finding in parse(line).findings} == {operand}


def test_the_operand_is_kept_but_not_shown():
    plain = Finding("copy.size", Severity.ERROR, "too large")
    marked = about("size", plain)
    assert (marked, hash(marked), repr(marked), marked.to_json()) == (plain, hash(plain), repr(plain), plain.to_json())
    assert operand_of(pickle.loads(pickle.dumps(marked))) == operand_of(attrs.evolve(marked, hint="Split.")) == "size"
