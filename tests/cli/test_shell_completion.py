"""What a shell is offered, asked for as click's script for Bash asks."""

import pytest
from click.testing import CliRunner

from gpudesc.cli import main


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("sc", "plain,scan"),
        ("scan --iso", "plain,--isolated"),
        ("scan --ignore slice.ste", "plain,slice.step"),
        ("run --ignore smem,run.rac", "plain,smem,run.race"),
        ("rules idesc.sat", "plain,idesc.saturate"),
        ("exec --target sm_90", "plain,sm_90 plain,sm_90a"),
        ("decode --kind mxf4n", "plain,mxf4nvf4"),
        ("decode --as wg", "plain,wgmma"),
        ("encode idesc --a-type bf", "plain,bf16"),
        ("tile --type e4", "plain,e4m3"),
        ("tensormap --swizzle 6", "plain,64B"),
        ("tensormap --type bf", "plain,bf16"),
        ("scan a.ptx bu", "file,bu"),
        ("exec --strict ./te", "file,./te"),
        ("run --baseline g", "file,g"),
    ],
)
def test_completion(line, offered, here):
    (here / "gpudesc.toml").write_text("damaged")
    words = {"COMP_WORDS": f"gpudesc {line}", "COMP_CWORD": str(len(line.split()))}
    result = CliRunner().invoke(main, prog_name="gpudesc", env={"_GPUDESC_COMPLETE": "bash_complete", **words})
    assert (result.exit_code, result.output.split()) == (0, offered.split())
