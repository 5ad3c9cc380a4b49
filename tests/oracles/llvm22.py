"""The checks that need Debian's flang-22 and mlir-22-tools, which are on no wheel.

`python -m tests.oracles.llvm22` records flang's output again and fails if it differs from tests/data/flang22.json,
or if MLIR 22 lowers one of our ops to another call. `--write` saves the recording.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

from gpudesc.intrinsics import fortran_intrinsics
from tests.oracles.compilers import call
from tests.oracles.test_intrinsics import mlir_22_differences
from tests.support import DATA

COUNT = 48


def interfaces(folder):
    """Each procedure's arguments and result, from flang's own module files."""
    text = "".join((folder / f"{name}.mod").read_text() for name in ("cudadevice", "cooperative_groups"))
    blocks = re.findall(r"^interface (\w+)\n(.*?)end interface", text, re.S | re.M)
    generics = {name: generic for generic, body in blocks for name in re.findall(r"procedure::(\w+)", body)}
    found = {}
    for name, names, rest, body in re.findall(
        r"(?:function|subroutine) (\w+)\((.*?)\)([^\n]*)\n(.*?)^end\n", text, re.S | re.M
    ):
        declared = {}
        for kind, options, variable, extent in re.findall(
            r"^(\w+\(\w+\))(.*?)::(\w+)(?:\(1_8:(\d+|\*).*\))?$", body, re.M
        ):
            space = re.search(rf"attributes\((\w+)\) {variable}$", body, re.M)
            passed = "value" if "value" in options else "reference"
            declared[variable] = [
                variable,
                kind + (f", dimension({extent})" if extent else ""),
                passed,
                space and space[1],
            ]
        result = declared.get((re.findall(r"result\((\w+)\)", rest) or [name])[0])
        arguments = [declared.get(argument) for argument in names.split(",") if argument]
        found[name] = {"generic": generics.get(name, name), "arguments": arguments, "result": result and result[1]}
    return found


def kernel(index, interface):
    lines, actual = [f"attributes(global) subroutine k{index}()", "use cudadevice", "use cooperative_groups"], []
    for name, kind, _, space in interface["arguments"]:
        actual.append(str(COUNT) if name in ("nelems", "nbytes") else f"v_{name}")
        lines.append(
            f"{kind.replace('*', '64')}, {space or ('device' if 'dimension' in kind else 'volatile')} :: v_{name}"
        )
    invocation = f"{interface['generic']}({', '.join(actual)})"
    if interface["result"]:
        return "\n".join([*lines, f"{interface['result']} :: r", f"r = {invocation}", "end subroutine"])
    return "\n".join([*lines, f"call {invocation}", "end subroutine"])


def record():
    flang = Path(shutil.which("flang-22") or sys.exit("flang-22 is not installed")).resolve()
    known = interfaces(flang.parent.parent / "include" / "flang")
    recording = {entry.name: known[entry.name] for entry in fortran_intrinsics()}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cuf").write_text("\n".join(kernel(*pair) for pair in enumerate(recording.values())) + "\n")
        fir = call(["flang-22", "-fc1", "-emit-fir", "k.cuf", "-o", "-"], cwd=folder)
    bodies = dict(re.findall(r"func\.func @_QPk(\d+)\((.*?)\n  \}", fir, re.S))
    for index, interface in enumerate(recording.values()):
        ops = re.findall(r"(?:nvvm\.|llvm\.(?:atomicrmw|cmpxchg)|fir\.call @__ld).*", bodies[str(index)])
        interface["ops"] = [re.sub(r"%\d+(?=[^\"]*(?:\"[^\"]*\"[^\"]*)*$)", "%", op) for op in ops]
    return "{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in recording.items()) + "\n}\n"


if __name__ == "__main__":
    path, fresh = DATA / "flang22.json", record()
    if "--write" in sys.argv:
        path.write_text(fresh)
    changed = sorted(set(fresh.splitlines()) ^ set(path.read_text().splitlines()))
    problems = [*changed, *mlir_22_differences("mlir-translate-22")]
    sys.exit("\n".join(map(str, problems[:20])) or print("flang 22 and MLIR 22 agree"))
