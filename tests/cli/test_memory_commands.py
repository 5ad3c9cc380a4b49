import pytest

from tests.support import DATA, ROOT, records

OPERAND = ["--type", "bf16", "--major", "k", "--shape", "128,64"]
MAP = "tensormap --type f16 --dims 128,64 --box 64,64 --swizzle 128B"


def test_layout(run, tmp_path):
    picture = tmp_path / "a.svg"
    (record,) = records(run("layout", "0x4000404000010040", *OPERAND, "--json", "--svg", picture, "--at", "0x490"))
    assert (record["addresses"][1][:9:8], record["elements_at"], record["findings"]) == ([1168, 1152], [[1, 0]], [])
    assert picture.read_text() == (ROOT / "docs" / "swizzle.svg").read_text()


def test_tile(run):
    (record,) = records(run("tile", *OPERAND[:-1], "128x64", "--address", 1024, "--target", "sm_90a", "--json"))
    assert record["slices"][1] == {"k": 16, "descriptor": "0x4000004000010042"}
    assert (record["box"], record["bytes"]) == ([64, 128], 16384)
    assert records(run("tile", *OPERAND, "--address", 128, "--json"))[0]["findings"][0]["rule"] == "tile.alignment"


def test_tile_answers_for_each_descriptor(run):
    given = ["--descriptor", "0x4000404000010042", "--descriptor", "desc_b=0x4000402000010040"]
    result = run("tile", *OPERAND, "--address", 1024, *given, "--json")
    right, wrong = records(result)[0]["descriptors"]
    assert right == {"descriptor": "0x4000404000010042", "mn": 0, "k": 16, "findings": []}
    assert (wrong["mn"], wrong["k"], wrong["findings"][0]["rule"], result.exit_code) == (None, None, "tile.slice", 1)

    result = run("tile", *OPERAND, "--address", 1024, *given[:2])
    assert (result.stdout.splitlines()[-1], result.exit_code) == ("0x4000404000010042 is the slice at mn=0, k=16", 0)
    assert run("tile", *OPERAND, "--descriptor", "0x08400490").exit_code == 2


def test_tile_suggests_one_address_for_all_descriptors_unless_it_was_given(run):
    given = ["--descriptor", "0x4000404000010440", "--descriptor", "0x4000404000010642"]
    assert "--address 17408, the slice at mn=64, k=16" in run("tile", *OPERAND, *given).stdout
    assert "--address" not in run("tile", *OPERAND, "--address", 0, *given).stdout


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (f"layout 0x6000404000010040 {' '.join(OPERAND)}", 1),
        (f"layout 0x08400490 {' '.join(OPERAND)}", 2),
        (f"layout 0x40004040 {' '.join(OPERAND)}", 2),
        (f"layout 0x4000404000010040 {' '.join(OPERAND)}000000", 2),
        (f"layout 0x4000404000010040 {' '.join(OPERAND)} --svg /no/such/folder/a.svg", 2),
        (MAP, 0),
        (f"{MAP} --strides -16", 1),
        (f"{MAP} --descriptor 0x8000402000010040", 1),
        (f"{MAP} --numpy-order --strides 128,2", 0),
        (f"{MAP} --swizzle 4 --target sm_90a", 1),
        (f"{MAP} --pixels 16 --channels 8", 2),
        ("tensormap --type f16 --dims 64,8,8 --channels 64 --pixels 16 --mode w --lower-corner -1 --swizzle 3", 0),
        ("tensormap --type f16 --dims 8", 2),
        ("tensormap missing.log", 2),
        ("tensormap -", 2),
    ],
)
def test_exit_status(run, arguments, status):
    assert run(*arguments.split()).exit_code == status


def test_a_garbled_dump_loses_no_other(run):
    dump = (DATA / "dumps" / "cutlass.log").read_text()
    result = run("tensormap", "--json", input=dump.replace("(64,128,1,1,1)", "(64,12") + dump)
    assert (result.exit_code, len(records(result))) == (2, 1)
    assert "boxDim is garbled" in result.stderr
    assert "2 repeats" in run("tensormap", input=dump * 3).stdout
