import re
import subprocess
import tempfile
from pathlib import Path

from gpudesc.scan.inputs.binaries.tools import find_tools
from tests.benchmarks.measure import GPUDESC, best_times, faster, larger, peak_bytes, slower
from tests.oracles.compilers import call, cuda_tool
from tests.scan.binaries import host
from tests.support import DATA

FEW, MANY = 4, 40
# Most of a real library's bytes are kernels without an MMA. This stands in for them.
BALLAST = ".visible .global .b8 ballast[4000000] = {1};\n"


def assemble(text, path):
    target = re.search(r"\.target (\w+)", text)[1]
    path.with_suffix(".ptx").write_text(text)
    call([cuda_tool("ptxas"), f"-arch={target}", path.with_suffix(".ptx"), "-o", path])
    return path


def command(jobs, *paths):
    return lambda: subprocess.run([GPUDESC, "scan", f"--jobs={jobs}", *paths], stdout=subprocess.DEVNULL)


def fatbins(folder, number):
    """Each has a kernel of its own name, so that none is skipped as a copy."""
    text = (DATA / "kernels" / "triton_sm100_attention_f16_d128.ptx").read_text()
    cubin, fatbin = assemble(text.replace("attention", "kernel0000") + BALLAST, folder / "k.cubin"), folder / "k.fatbin"
    call([cuda_tool("fatbinary"), f"--create={fatbin}", "--compress=false", f"--image3=kind=elf,sm=100a,file={cubin}"])
    return [fatbin.read_bytes().replace(b"kernel0000", b"kernel%04d" % index) for index in range(number)]


def rows():
    corpus = sorted((DATA / "kernels").glob("*.ptx"))
    with tempfile.TemporaryDirectory() as name:
        folder, nvdisasm = Path(name), find_tools("nvdisasm")[0]
        cubins = [assemble(path.read_text(), folder / f"{path.stem}.cubin") for path in corpus]
        one, two, theirs = best_times(
            command(1, *cubins), command(2, *cubins), lambda: [call([nvdisasm, "-c", c]) for c in cubins], rounds=3
        )
        yield slower("`gpudesc scan` on the test kernels' cubins, one job", one, "nvdisasm", theirs)
        yield faster("`gpudesc scan` on the test kernels' cubins, two jobs", two, "one job", one)
        parts, library, peaks = fatbins(folder, MANY), folder / "libk.so", []
        for number in (MANY, FEW):
            library.write_bytes(host(*parts[:number]))
            peaks.append(peak_bytes(GPUDESC, "scan", "--jobs=1", library))
        yield larger(f"Peak memory for a library of {MANY} cubins of 4 MB", peaks[0], f"of {FEW}", peaks[1])
