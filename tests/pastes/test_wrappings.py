"""Every reader finds the same in wrapped text as in the text itself."""

import functools
import itertools
import json
import re

import pytest
from click.testing import CliRunner

from gpudesc.cli import main
from tests.memory.maps import EXAMPLE_BYTES
from tests.pastes.wrappings import COMBINED, LAUNCHERS, WRAPPINGS, each_line
from tests.scan import test_sass as sass
from tests.scan.kernels import SATURATING, ptx
from tests.support import DATA, load, records

MAPS = load("map_pastes.json")
GOOD, BAD = "0x4000404000010040", "0x6000404000010040"
MMA = "tcgen05.mma.cta_group::1.kind::f16 [t], a, b, {}, p;"
LLVM = f"""; ModuleID = 'k'
define void @k(i1 %p) #0 {{
  br i1 %p, label %1, label %error

1:                                                ; preds = %0
  br label %error

error:
  %i = phi i32 [ 136315928, %1 ],
    [ 136315928, %0 ]
  call void @llvm.nvvm.tcgen05.mma.shared(ptr addrspace(6) null, i64 {int(GOOD, 16)}, i64 {int(GOOD, 16)}, \
i32 %i, i1 %p, i32 0, i32 1, i32 0)
  ret void
}}
attributes #0 = {{ "target-cpu"="sm_103a" }}
"""
MLIR = "%n = arith.constant 24 : i32\nnvvm.cp.async.bulk.global.shared.cta %d, %s, %n : !llvm.ptr<1>, !llvm.ptr<3>\n"
GDB_BYTES = "0x4020 <d>:\t0x40\t0x00\t0x01\t0x00\t0x40\t0x40\t0x00\t0x40\n"
XXD = "00000000: 4000 0100 4040 0040 4000 0100 4040 0060  @...@@.@@...@@.`\n00000010: 0000 0000 0000 0000  ........\n"
OD = "0000000 00010040 40004040 00010040 60004040\n0000020\n"

# The command, its input, and what it must find: values, bytes or the rules of errors.
INPUTS = {
    "named values": ("decode", f"desc_a={GOOD} idesc=0x08400498\n", [GOOD, "0x08400498"]),
    "a list": ("decode", f"descs = [\n  {GOOD},\n  0x0,\n  0]\n", [GOOD, "0x00000000", "0x00000000"]),
    "a table": ("decode", f"k,desc,hash\n0,{BAD},{GOOD}\n1,0,{GOOD}\n", [BAD, "0x00000000"]),
    "gdb's bytes": ("decode", GDB_BYTES, [GOOD]),
    "xxd of values": ("decode", XXD, [GOOD, BAD, "0x0000000000000000"]),
    "od of values": ("decode", OD, [GOOD, BAD]),
    "a map among values": ("decode", f"{MAPS['x/32wx &map']}desc = {BAD}\n", [EXAMPLE_BYTES.hex(), BAD]),
    "a library's dump": ("tensormap", (DATA / "dumps" / "cutlass.log").read_text(), ["tensormap.dim"]),
    **{
        name: ("tensormap", MAPS[name], [EXAMPLE_BYTES.hex()])
        for name in ("x/16gx &map", "hexdump -C", "od -An -tx8", "xxd -p", "p -array on -- map")
    },
    "bytes": ("tensormap", f"{EXAMPLE_BYTES!r}\n", [EXAMPLE_BYTES.hex()]),
    "an instruction": ("intrinsic", MMA.format("0x08400498") + "\n", ["idesc.saturate"]),
    "an op and its constant": ("intrinsic", MLIR, ["copy.size"]),
    "ptx": ("scan", ptx(f"bra L;\nL:\n{SATURATING}\n{MMA.format('i')}", "sm_103a"), ["idesc.saturate"]),
    "llvm": ("scan", LLVM, ["idesc.saturate"]),
    "sass": (
        "scan",
        sass.listing(f"{sass.DESCRIPTOR}; UMOV UR11, {sass.BAD_IDESC:#x}; {sass.MMA}"),
        ["idesc.saturate"],
    ),
}
each_input = pytest.mark.parametrize("name", INPUTS)


@functools.cache
def found(command, text):
    """The exit status and the results, without what tells where they stood."""
    result = CliRunner().invoke(main, [command, "--json"], input=text, catch_exceptions=False)
    unplaced = [record | {"input": None, "line": None} for record in records(result)]
    return result.exit_code, json.loads(re.sub(r"Line \d+ sets", "A line sets", json.dumps(unplaced)))


def gist(record):
    if "readings" in record:
        return [record["readings"][0]["value"]]
    errors = [finding["rule"] for finding in record.get("findings", ()) if finding["severity"] == "error"]
    return errors or [record["bytes"]] if "bytes" in record else errors


@each_input
def test_the_text_itself(name):
    command, text, expected = INPUTS[name]
    assert [item for record in found(command, text)[1] for item in gist(record)] == expected


@each_input
def test_every_wrapping(name):
    command, text, _ = INPUTS[name]
    misread = []
    for layers in [*((wrapping,) for wrapping in WRAPPINGS), *COMBINED]:
        wrapped = functools.reduce(lambda inner, layer: WRAPPINGS[layer](inner), layers, text)
        if found(command, wrapped) != found(command, text):
            misread.append(layers)
    assert misread == []


@each_input
def test_three_processes_that_take_turns(name):
    command, text, _ = INPUTS[name]
    status, alone = found(command, text)
    misread = []
    for launcher, form in LAUNCHERS.items():
        outputs = [each_line(form, p=process)(text).splitlines(keepends=True) for process in (1, 2, 3)]
        got_status, got = found(command, "".join(itertools.chain(*zip(*outputs, strict=True))))
        if (got_status, sorted(map(json.dumps, got))) != (status, sorted(map(json.dumps, alone * 3))):
            misread.append(launcher)
    assert misread == []
