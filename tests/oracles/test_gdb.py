"""The script of `gpudesc export gdb`, in a real gdb that has stopped a program built with CuTe's own headers."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tests.oracles.compilers import call, cutlass_includes, program

SOURCE = """
#include <cstdint>
#include <cute/arch/mma_sm90_desc.hpp>
#include <cute/arch/mma_sm100_desc.hpp>

typedef struct CUtensorMap_st { alignas(64) uint64_t opaque[16]; } CUtensorMap;
typedef uint64_t Word;
typedef const Word Handle;
struct Empty {};
struct Iterator : Empty { static int made; cute::GmmaDescriptor desc_; };
struct Params { CUtensorMap a; int k; };
struct Bytes { char bytes[128]; };
int Iterator::made;

// bf16, dims (4096, 1024), box (64, 128), 128B swizzle.
CUtensorMap map = {{0x7f0000000000, 0x20000246510, 0, 0, 0x3ff00000fff, 0, 0x3f00000000000000, 0x7f, 0x4000, 0x400}};
CUtensorMap maps[2] = {map, map};
Params params = {map, 1};
Bytes bytes;
Handle handle = 0x4000404000010040;
int64_t negative = (int64_t)0x8000402000010040;
int32_t idesc = 0x08400490;
uint32_t halves[2] = {0x00010040, 0x40004040};
uint64_t stages[2] = {0x4000404000010040, 0x4000404000010440};
cute::UMMA::SmemDescriptor smem;
cute::UMMA::InstrDescriptor instr;
cute::UMMA::MaskAndShiftB mask;
Iterator iterator;
CUtensorMap *null;
void *untyped = &map;
float ratio;

__attribute__((noipa)) void stop() { asm volatile(""); }
__attribute__((noipa)) uint64_t make() { return 1; }
__attribute__((noipa, optimize("O0")))
void kernel(const CUtensorMap by_value, const CUtensorMap &reference, const CUtensorMap *pointer, Word &&moved) {
  stop();
}
int main() {
  uint64_t gone = make();
  __builtin_memcpy(&bytes, &map, 128);
  smem.desc_ = 0x4000004000010040;
  instr.desc_ = 0x08400490;
  mask.uri[1] = 0x00030280;
  iterator.desc_.desc_ = 0x4000004000010040;
  kernel(map, map, &map, 0x4000404000010040);
  stop();
}
"""
REGISTER = "$rax" if platform.machine() == "x86_64" else "$x0"
SMEM, WGMMA, IDESC = "0x4000404000010040", "0x4000004000010040", "0x08400490"

# What is typed in gdb, and the arguments of `decode` that must print the same.
VALUES = {
    "handle": SMEM,
    "moved --brief": f"{SMEM} --brief",
    "negative --json": "0x8000402000010040 --json",
    "idesc --kind f16 --cta-group 2": f"{IDESC} --kind f16 --cta-group 2",
    "(handle | 1UL << 61)   --target 'sm_103a'": "0x6000404000010040 --target sm_103a",
    "halves": SMEM,
    "{halves[0], halves[1]}": SMEM,
    "stages --brief": f"{SMEM} 0x4000404000010440 --brief",
    "smem": f"{WGMMA} --as smem",
    "&smem --as=wgmma": f"{WGMMA} --as wgmma",
    "instr": f"{IDESC} --as idesc",
    "mask": "0x0003028000000000 --as zero-column-mask",
    "iterator": f"{WGMMA} --as wgmma",
    f"{REGISTER} --brief": f"{IDESC} --brief",
}
MAPS = {"by_value": 1, "reference": 1, "pointer": 1, "params.a.opaque": 1, "bytes": 1, "maps": 2}
REFUSALS = {
    "": "the expression comes first",
    "--as idesc idesc": "the expression comes first",
    "nothing": 'No symbol "nothing"',
    "null": "Cannot access memory at address 0x0",
    "untyped": "Cast it",
    "ratio": "type float is no descriptor",
    "params": "Name one of its members: a, k.",
    "stages[0]@100": "Give 1 to 64 elements",
    "handle --bogus": "No such option",
    "handle --target '$(touch made); `touch made`'": "touch made",
}
COMMANDS = [
    f"set var {REGISTER} = {IDESC}",
    *(f"gpudesc {text}" for text in [*VALUES, *REFUSALS, *(f"{name} --json" for name in MAPS)]),
    "gpudesc --help",
    "up",
    "gpudesc gone",
    "set gpudesc-program /no such/gpudesc",
    "gpudesc idesc",
]


def gdb(folder, *arguments):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    command = [program("gdb"), "-nx", "-batch", "-iex", "set debuginfod enabled off", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, timeout=300, **output).stdout


@pytest.fixture(scope="module")
def script():
    return call([sys.executable, "-m", "gpudesc", "export", "gdb"])


def test_a_session(tmp_path, script, run):
    """One test, since building the program and starting it take most of the time."""
    (tmp_path / "main.cpp").write_text(SOURCE)
    (tmp_path / "script.gdb").write_text(script)
    call([program("g++"), "-std=c++17", "-w", "-g", "-O1", *cutlass_includes(), "main.cpp"], cwd=tmp_path)
    steps = ["source script.gdb", "break stop", "run", "finish"]
    for command in COMMANDS:
        steps += ["echo <next>", command]
    _, *outputs = gdb(tmp_path, *(part for step in steps for part in ("-ex", step)), "a.out").split("<next>")
    printed = dict(zip(COMMANDS, outputs, strict=True))

    for text, arguments in VALUES.items():
        assert printed[f"gpudesc {text}"] == run("decode", *arguments.split()).stdout != "", text
    for text, words in REFUSALS.items():
        assert words in printed[f"gpudesc {text}"]
    assert not (tmp_path / "made").exists()
    assert "Usage: gpudesc EXPRESSION" in printed["gpudesc --help"]
    assert "optimized out" in printed["gpudesc gone"]
    assert "cannot run the program '/no such/gpudesc'" in printed["gpudesc idesc"]
    assert "Python Exception" not in "".join(outputs)
    for name, number in MAPS.items():
        found = [json.loads(line)["fields"] for line in printed[f"gpudesc {name} --json"].splitlines()]
        expected = ("bf16", [4096, 1024], [64, 128], "128B")
        assert [(m["type"], m["dims"], m["box"], m["swizzle"]) for m in found] == [expected] * number, name


@pytest.mark.parametrize(("name", "newline"), [("script.py", "\n"), (".gdbinit", "\r\n")])
def test_the_script_loads_twice_under_any_name(tmp_path, script, run, name, newline):
    (tmp_path / name).write_text(script, newline=newline)
    assert gdb(tmp_path, "-x", name, "-x", name, "-ex", f"gpudesc {SMEM}") == run("decode", SMEM).stdout


def test_an_illegal_value_does_not_end_a_command_file(tmp_path, script):
    (tmp_path / "commands").write_text(f"{script}gpudesc 0x6000404000010040\necho went on\n")
    assert gdb(tmp_path, "-x", "commands").endswith("went on")
