import pytest

from gpudesc.intrinsics import Mma
from tests.support import records

NAME = "llvm.nvvm.cp.async.bulk.tensor.reduce"
OLD = f"  tail call void @{NAME}.min.tile.1d(ptr addrspace(3) %s, ptr %m, i32 %x, i64 0, i1 false), !dbg !4"
NEW = f"  tail call void @{NAME}.tile.1d(ptr addrspace(3) %s, ptr %m, i32 %x, i64 0, i32 1, i1 false), !dbg !4"
WIDE = "cp.async.bulk.tensor.3d.global.shared::cta.im2col_no_offs::w.bulk_group [m, {x, y, z}], [s];"


def test_translation_both_ways_keeps_what_surrounds_the_call(run):
    assert run("intrinsic", "--to", "llvm24", input=OLD).output == f"{NEW}\n"
    assert run("intrinsic", "--to", "LLVM22", NEW).output == f"{OLD}\n"


def test_declarations_translate_where_one_name_follows(run):
    old = f"declare void @{NAME}.min.tile.1d(ptr addrspace(3) readonly, ptr, i32, i64, i1 immarg) #1"
    new = f"declare void @{NAME}.tile.1d(ptr addrspace(3), ptr, i32, i64, i32, i1) #1"
    assert run("intrinsic", "--to", "llvm24", old).output == f"{new}\n"
    assert "8 names" in run("intrinsic", "--to", "llvm22", new).stderr


@pytest.mark.parametrize("dialect", ["llvm22", "mlir", "ptx"])
def test_one_line_out_for_each_line_in(run, dialect):
    result = run("intrinsic", "--to", dialect, input=f"{OLD}\n\nnonsense here\n{WIDE}\n{NEW.replace('%x', '7')}\n")
    assert [bool(line) for line in result.stdout.splitlines()] == [True, False, False, dialect != "llvm22", True]
    assert result.exit_code == 2
    assert "line 3" in result.stderr
    assert ("line 4: error: LLVM 22 has no form" in result.stderr) == (dialect == "llvm22")


def test_what_a_translation_drops_is_a_warning(run):
    for text in (f"@p {WIDE}", f"{WIDE} bar.sync 0;"):
        assert run("intrinsic", "--to", "llvm24", "--strict", text).exit_code == 1
    assert run("intrinsic", "--to", "ptx", f"@p {WIDE}").output == f"@p {WIDE}\n"


def test_json(run):
    (record,) = records(run("intrinsic", "--json", WIDE))
    assert list(record) == ["family", "fields", "llvm22", "llvm24", "ptx", "targets", "findings"]
    assert (record["llvm22"], record["ptx"], record["targets"]) == (None, WIDE, {"sm_107a": "9.4", "sm_107f": "9.4"})
    assert run("intrinsic", WIDE, "--target", "sm_100a").exit_code == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (NEW, "min: how it combines"),
        ("ATOMICCAS", "not the old value"),
        (f"cp.async.bulk.prefetch.L2.global.L2::cache_hint [s], 16, {0x14F0 << 48};", "EVICT_LAST"),
        ("tcgen05.mma.cta_group::1.kind::f16 [d], a, b, 0x08400490, p;", "bf16 x bf16 -> f32"),
    ],
)
def test_explanations(run, text, words):
    result = run("intrinsic", text)
    assert result.exit_code == 0
    assert words in result.stdout


def test_an_mlir_op_takes_its_constants_from_earlier_lines(run):
    mma = Mma(kind="f16", d=0, a="%a", b="%b", idesc=0x08400490, enable_input_d=1, disable_output_lane=["%q", 0, 0, 0])
    lines = mma.to_mlir()
    done = run("intrinsic", "--to", "ptx", input=lines)
    assert (done.exit_code, done.stdout) == (0, "\n" * lines.count("\n") + mma.to_ptx() + "\n")


@pytest.mark.parametrize("redefinition", ["%n = llvm.add %x, %y : i32", "llvm.func @g(%n: i32) {"])
def test_a_redefined_mlir_value_is_no_longer_a_constant(run, redefinition):
    op = "nvvm.cp.async.bulk.global.shared.cta %d, %s, %n : !llvm.ptr<1>, !llvm.ptr<3>"
    done = run("intrinsic", "--to", "ptx", input="\n".join(["%n = arith.constant 32 : i32", op, redefinition, op]))
    assert [line.rpartition(" ")[2] for line in done.stdout.splitlines()] == ["", "32;", "", "%n;"]
