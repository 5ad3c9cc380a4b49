"""What a line spells out counts, even where the tuple is the same. tests/oracles holds these tables to compilers."""

import pytest

from gpudesc.intrinsics import parse
from gpudesc.scan import scan
from tests.intrinsics.spellings import MISORDERED, OLDER_CALLS, SPELLED_DEFAULTS
from tests.support import refusal, rules_of


@pytest.mark.parametrize("line", MISORDERED)
def test_a_misordered_line_is_an_error_and_is_not_translated(line):
    assert rules_of(parse(line).findings) == rules_of(scan(line).findings) == {"intrinsic.signature"}
    assert rules_of(refusal(parse(line).translate, "ptx").findings) == {"intrinsic.signature"}


@pytest.mark.parametrize(("line", "first_versions"), SPELLED_DEFAULTS.items())
def test_a_spelled_out_default_needs_its_target_and_version(line, first_versions):
    for target, version in first_versions.items():
        assert parse(line).targets.get(target) == version
        for given in ("9.3", "9.4"):
            findings = scan(f".version {given}\n.target {target}\n{line}").findings
            assert rules_of(findings) == (set() if version == given else {"intrinsic.target"})


@pytest.mark.parametrize(("older", "current"), OLDER_CALLS.items())
def test_a_call_that_llvm_22_upgrades_is_read(older, current):
    assert parse(older).to_intrinsic() == parse(current).to_intrinsic()
    assert scan(older).findings == ()


def test_ignore_oob_excludes_a_validity_report():
    line = "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes{}.ignore_oob [s], [g], 64, 1, 2, [b];"
    assert rules_of(parse(line.format(".mbarrier::report::validity::per_element::ff")).findings) == {"copy.form"}
    assert not parse(line.format(".mbarrier::report::disabled")).findings


def test_mlir_takes_no_hint_with_a_predicate():
    op = "nvvm.cp.async.bulk.tensor.global.shared.cta %m, %s, box[%x]{}, predicate=%p : !llvm.ptr, !llvm.ptr<3>"
    assert rules_of(parse(op.format(" l2_cache_hint=%h")).findings) == {"intrinsic.signature"}
    assert rules_of(parse(op.format("")).findings) == set()


@pytest.mark.parametrize("dialect", ["ptx", "mlir", "llvm24"])
def test_different_names_stay_different(dialect):
    names = ["%a.b", "%a-b", "%a_b", '%"a b"', '%"a+b"']
    call = "call void @llvm.nvvm.cp.async.bulk.tensor.s2g.tile.5d(ptr addrspace(3) %s, ptr %m, {}, i64 0, i1 false)"
    translated = parse(call.format(", ".join(f"i32 {name}" for name in names))).translate(dialect)
    assert len(set(parse(translated).fields["coordinates"])) == len(names)


@pytest.mark.parametrize(
    "line",
    [
        "mbarrier.init.shared::cta.b64 [bar], ?;",
        "mbarrier.arrive.shared::cta.b64 _, [? + 8];",
        "tcgen05.st.sync.aligned.32x32b.x2.b32 [t], {x, ?};",
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [m, {?, 0}], [s];",
    ],
)
def test_the_sink_is_no_source(line):
    assert "only discards a result" in str(refusal(parse(line.replace("?", "_")).to_intrinsic))
    assert rules_of(scan(line.replace("?", "_")).findings) == {"intrinsic.signature"}
    assert [parse(line.replace("?", name)).findings for name in ("_a", "a_", "%_", "_$")] == [()] * 4
