"""Binaries that NVIDIA's compilers made, read with the real nvdisasm and cuobjdump."""

import io
import os
import re

import pytest

from gpudesc.scan import scan, scan_files
from gpudesc.scan.inputs.binaries.cubins import read_cubin
from gpudesc.scan.inputs.binaries.fatbins import EntryKind, fatbins_in
from gpudesc.scan.inputs.binaries.listings import listing_of
from gpudesc.scan.inputs.binaries.spans import FileSpan
from tests.oracles.compilers import call, cuda_tool, program, wheel_path
from tests.scan.binaries import remove_tools
from tests.scan.kernels import MMA, SATURATING, ptx
from tests.support import DATA, rules_of

FAULTY = f"mov.b64 a, 0x4000004000010040; {MMA}"
COPIES = [
    "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [n], [w, {n}], [n];",
    "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [w, {n}], [n];",
    "cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [w, {n}], [n];",
    "cp.async.bulk.prefetch.tensor.1d.L2.global [w, {n}];",
    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [n], [w], 16, [n];",
    "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [w], [n], 16;",
    "cp.async.bulk.prefetch.L2.global [w], 16;",
]
TCGEN05 = [
    *(MMA.replace("f16", kind) for kind in ("f16", "f8f6f4")),
    "tcgen05.mma.cta_group::1.kind::mxf4.block_scale [t], a, b, i, [n], [n], p;",
    "tcgen05.cp.cta_group::1.128x256b [t], a;",
    "tcgen05.ld.sync.aligned.32x32b.x1.b32 {x}, [n]; st.global.b32 [w], x;",
    "tcgen05.st.sync.aligned.32x32b.x1.b32 [n], {n};",
]
WGMMA = [
    f"wgmma.mma_async.sync.aligned.m64n8{form} {{x, y, z, t}}, a, b, p{scales}; st.global.b32 [w], x;"
    for form, scales in (
        ("k16.f32.f16.f16", ", 1, 1, 0, 0"),
        ("k32.f32.e4m3.e4m3", ", 1, 1"),
        ("k32.s32.s8.s8", ""),
        ("k256.s32.b1.b1.and.popc", ""),
    )
]


@pytest.fixture(autouse=True)
def cuobjdump():
    wheel_path("nvidia-cuda-nvdisasm", "nvidia/cu13/bin/nvdisasm")
    return wheel_path("nvidia-cuda-cuobjdump", "nvidia/cu13/bin/cuobjdump")


def assembled(path, text, *options):
    path.with_suffix(".ptx").write_text(text)
    target = re.search(r"\.target (\w+)", text)[1]
    call([cuda_tool("ptxas"), f"-arch={target}", *options, path.with_suffix(".ptx"), "-o", path])
    return path


@pytest.mark.parametrize(
    ("target", "bodies"),
    [("sm_90a", COPIES + WGMMA), ("sm_100f", COPIES + TCGEN05), ("sm_110a", COPIES + TCGEN05), ("sm_120", COPIES)],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_the_functions_that_matter_are_chosen(tmp_path, target, bodies):
    kernels = [ptx(body, target).partition(".visible") for body in (*bodies, "st.global.b32 [w], n;")]
    text = kernels[0][0] + "".join(f".visible{k[2].replace(' k(', f' k{i}(')}" for i, k in enumerate(kernels))
    cubin = read_cubin(assembled(tmp_path / "k.cubin", text).read_bytes())
    assert {function.name for function in cubin.functions} == {f"k{i}" for i in range(len(bodies))}
    assert cubin.target == target


def test_a_listing_has_the_chosen_functions_with_their_target_and_cluster(tmp_path):
    text = ptx(MMA, "sm_100f", ".reqnctapercluster 2, 1, 3") + ".visible .entry other() { ret; }"
    data = assembled(tmp_path / "k.cubin", text).read_bytes()
    listing = listing_of(data, read_cubin(data), "sm_100f")
    assert re.findall(r"\.section\s+\.text\.(\w+)", listing) == ["k"]
    assert re.findall(r"//## gpudesc (.*)", listing) == ["target sm_100f", "cluster 6"]


def test_a_cubin_is_checked_with_its_suffix_and_cluster(tmp_path):
    pair = f"mov.b32 i, 0x10200010; {MMA.replace('::1', '::2')}"
    report = scan(assembled(tmp_path / "k.cubin", ptx(pair, "sm_100f", ".reqnctapercluster 3")).read_bytes())
    assert report.instructions[0].operands["a"][0].target == "sm_100f"
    assert rules_of(report.findings) == rules_of(scan((tmp_path / "k.ptx").read_text()).findings) != set()


@pytest.mark.parametrize("compression", ["--compress=false", "--compress-all"])
def test_a_fatbin_is_cut_as_cuobjdump_cuts_it(tmp_path, cuobjdump, compression):
    images = []
    for target in ("90", "90a", "100f", "103a", "120"):
        path = assembled(tmp_path / f"{target}.cubin", ptx(FAULTY if target[:2] == "10" else "", f"sm_{target}"))
        images.append(f"--image3=kind=elf,sm={target},file={path}")
    images.append(f"--image3=kind=ptx,sm=100f,file={tmp_path}/100f.ptx")
    path = tmp_path / "k.fatbin"
    call([cuda_tool("fatbinary"), f"--create={path}", compression, *images])
    [entries] = fatbins_in(FileSpan.whole(io.BytesIO(path.read_bytes())))
    listed = re.findall(r"Fatbin (\w+) code:\n=+\narch = (\w+)", call([cuobjdump, "-ptx", path]))
    assert [("ptx" if entry.kind == EntryKind.PTX else "elf", entry.target) for entry in entries] == listed
    [report] = scan_files(path, jobs=2)
    assert report.problem is None
    found = {each.part: rules_of(each.findings) for each in report.instructions}
    assert found == {"sm_100f PTX": {"smem.version"}, "sm_103a cubin": {"smem.version"}}


SOURCE = r"""
__global__ void k(unsigned d) {
  asm volatile("tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, 0x08400490, 1;"
               :: "r"(d), "l"(0x4000004000010040), "l"(0x4000404000010040));
}
"""


def test_a_build_with_device_linking_reports_its_kernel_once(tmp_path):
    (tmp_path / "k.cu").write_text(SOURCE)
    nvcc = [cuda_tool("nvcc"), "-gencode=arch=compute_100a,code=[sm_100a,compute_100a]", "-Xcompiler=-fPIC"]
    compiler = program("g++")
    call([*nvcc, "-lineinfo", "-dc", "k.cu"], cwd=tmp_path)
    call([*nvcc, "-dlink", "--cudadevrt=none", "k.o", "-o", "linked.o"], cwd=tmp_path)
    call([program("ar"), "rc", "libk.a", "k.o", "linked.o"], cwd=tmp_path)
    call([compiler, "-shared", "k.o", "linked.o", "-o", "libk.so"], cwd=tmp_path)
    for paths in (tmp_path, tmp_path / "libk.a", tmp_path / "libk.so"):
        reports = list(scan_files(paths))
        assert [report.problem for report in reports if report.problem] == []
        [instruction] = [each for report in reports for each in report.instructions]
        assert rules_of(instruction.findings) == {"smem.version"}
        assert instruction.part.endswith("sm_100a PTX") and "k.cu:3" in instruction.source


TARGETS = ["-gencode=arch=compute_103a,code=sm_103a", "-gencode=arch=compute_100f,code=[sm_100f,compute_100f]"]


def faults(report):
    assert report.problem is None
    return {each.part: rules_of(each.findings) for each in report.instructions}


def test_concatenated_entries_read_like_separate_ones(here):
    (here / "k.cu").write_text(SOURCE)
    call([cuda_tool("nvcc"), *TARGETS, "--concat", "-fatbin", "k.cu"])
    data = (here / "k.fatbin").read_bytes()
    assert EntryKind.BUNDLE in [entry.kind for entry in next(fatbins_in(FileSpan.whole(io.BytesIO(data))))]
    assert faults(scan(data)) == {"sm_100f PTX": {"smem.version"}, "sm_103a cubin": {"smem.version"}}


@pytest.mark.parametrize("name", ["k.cubin", "k.fatbin", "k.ptx"])
def test_code_that_bin2c_made_into_an_array_is_found(here, name):
    assembled(here / "k.cubin", ptx(FAULTY))
    call([cuda_tool("fatbinary"), "--create=k.fatbin", "--compress-all", "--image3=kind=elf,sm=100a,file=k.cubin"])
    (here / "data.cpp").write_text(call([cuda_tool("bin2c"), name]) + "int main() {}")
    call([program("g++"), "data.cpp", "-o", "program"])
    [(part, rules)] = faults(scan((here / "program").read_bytes())).items()
    assert (part.startswith("data at 0x"), rules) == (True, {"smem.version"})


def test_code_for_link_time_optimisation_is_refused(run, here):
    (here / "k.cu").write_text(SOURCE)
    nvcc = [cuda_tool("nvcc"), "-gencode=arch=compute_100a,code=lto_100a"]
    call([*nvcc, "-dc", "k.cu", "-o", "device.o"])
    call([*nvcc, "-ltoir", "k.cu"])
    call([cuda_tool("nvcc"), TARGETS[0], "-Xcompiler=-flto", "-c", "k.cu", "-o", "host.o"])
    (here / "main.cpp").write_text("int main() {}")
    call([program("g++"), "-flto", "-c", "main.cpp"])
    refused = {report.file: "only once it is linked" in report.problem.hint for report in scan_files(".")}
    assert refused == {"device.o": True, "host.o": True, "k.ltoir": True}


@pytest.mark.parametrize("padding", range(8))
def test_only_bitcode_for_a_gpu_is_refused(here, padding):
    llvm = pytest.importorskip("llvmlite.binding")
    types = "".join(f"@g{width} = global i{width + 2} 0\n" for width in range(padding))
    for name, triple in {"gpu.bc": "nvptx64-nvidia-cuda", "cpu.bc": "x86_64-unknown-linux-gnu"}.items():
        (here / name).write_bytes(llvm.parse_assembly(f'target triple = "{triple}"\n{types}').as_bitcode())
    assert [(report.file, "llvm-dis" in report.problem.hint) for report in scan_files(".")] == [("gpu.bc", True)]


def test_a_thin_archive_is_read_through_its_objects(here):
    assembled(here / "k.cubin", ptx(FAULTY))
    (here / "build").mkdir()
    call([program("ar"), "rcT", "build/libk.a", "k.cubin"])
    assert [faults(report) for report in scan_files("build")] == [{"../k.cubin": {"smem.version"}}]
    (here / "k.cubin").unlink()
    assert "it is not there" in next(scan_files("build")).problem.message


class TestACubinBesidePtx:
    TRITON = (DATA / "kernels" / "triton_sm100_f16_128x128x64.ptx").read_text()

    @pytest.mark.parametrize("options", [["-lineinfo"], ["-lineinfo", "-suppress-debug-info"]], ids=["lines", "bare"])
    def test_its_own_needs_no_tool(self, run, here, monkeypatch, options):
        assembled(here / "k.cubin", self.TRITON, *options)
        with_tools = run("scan", "--known", ".")
        remove_tools(monkeypatch)
        without = run("scan", "--known", ".")
        assert with_tools.exit_code == without.exit_code == 0
        assert ("Not disassembled" in without.stdout) == (len(options) == 2)
        assert run("scan", "--exclude", "*.ptx", ".").exit_code == 2

    @pytest.mark.parametrize("options", [["-lineinfo"], []], ids=["lines", "bare"])
    def test_a_different_one_is_read_or_refused(self, run, here, monkeypatch, options):
        assembled(here / "k.cubin", ptx(f".loc 1 1 0\n{SATURATING} {MMA}") + '.file 1 "k.cu"\n', *options)
        (here / "k.ptx").write_text(ptx(MMA))
        assert run("scan", ".").exit_code == 1
        remove_tools(monkeypatch)
        assert run("scan", ".").exit_code == 2

    def test_an_older_one_is_not_taken_on_its_looks(self, run, here, monkeypatch):
        assembled(here / "k.cubin", ptx(MMA))
        remove_tools(monkeypatch)
        assert run("scan", ".").exit_code == 0
        os.utime(here / "k.cubin", (0, 0))
        assert run("scan", ".").exit_code == 2
