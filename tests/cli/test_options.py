"""No option is passed over in silence: it acts, or the command says that it did not."""

import pytest

from gpudesc.memory import TiledMap
from gpudesc.scan import scan
from tests.scan.kernels import MMA, SATURATING, ptx
from tests.scan.pipelines import gemm
from tests.support import records, refusal, rules_of

MAP = ("tensormap", "--type=bf16", "--dims=4096,4096", "--box=64,128", "--swizzle=128B")
OPERAND = ("--type=bf16", "--major=k", "--shape=128,16")


def test_a_target_that_the_code_overrules_gets_one_note(run):
    result = run("scan", "-q", "--strict", "--target=sm_103a", input=ptx(MMA) * 2)
    assert (result.exit_code, result.stdout.count("note: checked for its own target sm_100a, not for sm_103a")) == (
        0,
        1,
    )
    assert rules_of(scan(ptx(MMA), target="sm_103a").findings, "note") == {"input.argument"}
    assert scan(ptx(MMA), target="sm_100a").findings == scan(MMA, target="sm_103a").findings == ()


def test_a_second_map_for_one_parameter_is_refused():
    wide, narrow = (TiledMap(type="bf16", dims=(4096, 4096), box=(inner, 128)) for inner in (64, 32))
    for other in ("0", "0+0", " 0 + 0x0"):
        assert "two maps are given" in str(refusal(scan, gemm(), maps={0: wide, other: narrow}))
    assert "two maps are given" in scan(ptx(MMA), maps={1: wide, "w_": narrow}).problem.message
    assert scan(ptx(MMA), maps={1: wide, "w_": wide}).problem is None


def test_every_descriptor_given_with_a_map_is_checked(run):
    right, wrong = "--descriptor=0x4000404000010040", "--descriptor=0x8000402000010040"
    assert [run(*MAP, *given).exit_code for given in ([right], [wrong, right], [right, wrong])] == [0, 1, 1]


def test_quiet_json_has_only_the_instructions_with_findings(run):
    found = records(run("scan", "--json", "-q", input=ptx(f"{MMA}\n{SATURATING} {MMA}")))
    assert [[finding["rule"] for finding in record["findings"]] for record in found] == [["idesc.saturate"]]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("scan", "--target=sm_90a", "--target=sm_100a"), 0, "--target takes one value"),
        (("decode", "0x08400490", "--kind=i8", "--kind=f16"), 0, "--kind takes one value"),
        (("encode", "tmem", "--lane=1", "--lane=2", "--column=0"), 0, "--lane takes one value"),
        (("scan", "--known", "--ignore=scan.unknown"), 2, "which --ignore drops"),
        (("export", "c", "--json"), 2, "has no JSON form"),
        (("diff", "-", "--kind=f16"), 2, "not a tensor map"),
        ((*MAP, "--descriptor="), 2, "error"),
        (("decode", "0x08400490", "--brief", "--json"), 0, "--brief has no effect"),
        (("layout", "0x4000404000010040", *OPERAND, "--packing=padded"), 0, "--packing has no effect on bf16"),
        (("tile", *OPERAND, "--packing=padded"), 0, "--packing has no effect on bf16"),
    ],
    ids=range(10),
)
def test_an_option_that_cannot_act_says_so(run, arguments, status, words):
    result = run(*arguments, input=ptx(MMA))
    assert (result.exit_code, words in result.stderr) == (status, True)
