"""`gpudesc tile --formula` and `--svg`."""

from gpudesc.memory import Tile
from tests.support import records

TILE = ("tile", "--shape=128,64", "--type=bf16", "--major=k", "--address=1024")


def test_the_formula_is_all_that_is_printed(run):
    exec(run(*TILE, "--formula=python").stdout, names := {"mn": 1, "k": 0})
    assert names["address"] == 1168
    assert records(run(*TILE, "--formula=C", "--json"))[0]["formula"].startswith("int address = mn * 128")
    pasted = run("tile", "--from", "Sw<3,4,3> o smem_ptr[16b](unset) o (_128,_64):(_64,_1)", "--formula=llvm")
    assert pasted.stdout.splitlines()[-1].startswith("%address = add i32") and "bf16" in pasted.stderr
    checked = run(*TILE, "--formula=ptx", "--descriptor=0x4000402000010040")
    assert checked.exit_code == 1 and "%address" in checked.stdout


def test_the_picture_is_written_and_overwrites_nothing_else(run, here):
    assert run(*TILE, "--svg=tile.svg").exit_code == 0
    assert (here / "tile.svg").read_text() == Tile(shape=(128, 64), type="bf16", major="k", address=1024).to_svg()
    (here / "kernel.cu").write_text("code")
    assert (run(*TILE, "--svg=kernel.cu").exit_code, (here / "kernel.cu").read_text()) == (2, "code")
