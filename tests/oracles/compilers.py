"""Drives the real compilers. Each function skips the calling test if its compiler is not installed."""

import ctypes
import importlib.metadata
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

_EXECUTABLE = """
hal.executable @x {{
 hal.executable.variant @v target(<"cuda", "cuda-nvptx-fb", {{iree_codegen.target_info =
   #iree_gpu.target<arch = "{arch}", features = "+ptx{ptx}", wgp = <compute = fp32,
     storage = b32, subgroup = none, subgroup_size_choices = [32],
     max_workgroup_sizes = [1024, 1024, 1024], max_thread_count_per_workgroup = 1024,
     max_workgroup_memory_bytes = 65536, max_workgroup_counts = [1, 1, 1]>>}}>) {{
  {exports}
  builtin.module {{ {functions} }}
 }}
}}"""


def wheel_path(distribution, path):
    try:
        found = Path(importlib.metadata.distribution(distribution).locate_file(path))
    except importlib.metadata.PackageNotFoundError:
        pytest.skip(f"the {distribution} wheel is not installed; the test extra has it on Linux only")
    if not found.exists():
        pytest.skip(f"the {distribution} wheel has no {path} on this platform")
    return found


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def cuda_tool(name):
    return wheel_path("nvidia-cuda-nvcc", f"nvidia/cu13/bin/{name}")


def call(command, **options):
    done = subprocess.run([str(part) for part in command], text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def nvrtc(source, headers, *options):
    """Compiles CUDA with the headers given by name, and no others. Returns the PTX, or None, and the log."""
    path = wheel_path("nvidia-cuda-nvrtc", "nvidia/cu13/lib/libnvrtc.so.13")
    ctypes.CDLL(next(path.parent.glob("libnvrtc-builtins.so*")))
    library, unit = ctypes.CDLL(path), ctypes.c_void_p()

    def strings(texts):
        return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))

    def output(name):
        size = ctypes.c_size_t()
        getattr(library, f"nvrtcGet{name}Size")(unit, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(library, f"nvrtcGet{name}")(unit, buffer)
        return buffer.raw

    included = len(headers), strings(headers.values()), strings(headers)
    assert library.nvrtcCreateProgram(ctypes.byref(unit), source.encode(), b"k.cu", *included) == 0
    failed = library.nvrtcCompileProgram(unit, len(options), strings(options))
    ptx, log = None if failed else output("PTX"), output("ProgramLog").decode().rstrip("\0")
    library.nvrtcDestroyProgram(ctypes.byref(unit))
    return ptx, log


def lower(functions, arch="sm_107a", ptx=94):
    """MLIR llvm.func definitions to (unoptimised LLVM 24 IR, PTX)."""
    pytest.importorskip("iree.compiler")
    exports = "\n".join(
        f"hal.executable.export @{name} ordinal({i}) layout(#hal.pipeline.layout<bindings = []>)"
        for i, name in enumerate(re.findall(r"llvm\.func @(\w+)", functions))
    )
    with tempfile.TemporaryDirectory() as folder:
        dumps = [f"--iree-hal-dump-executable-{what}-to={folder}" for what in ("intermediates", "binaries")]
        compiler = shutil.which("iree-compile", path=Path(sys.executable).parent) or program("iree-compile")
        command = [compiler, "-", "--compile-mode=hal-executable", "-o", f"{folder}/out", *dumps]
        call(command, input=_EXECUTABLE.format(arch=arch, ptx=ptx, exports=exports, functions=functions))
        return tuple(next(Path(folder).glob(pattern)).read_text() for pattern in ("*.linked.ll", "*.ptx"))


def jit(module, name, signature):
    """A function of an LLVM IR module, compiled for this machine."""
    llvm = pytest.importorskip("llvmlite.binding")
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    parsed = llvm.parse_assembly(module)
    parsed.verify()
    engine = llvm.create_mcjit_compiler(parsed, llvm.Target.from_default_triple().create_target_machine())
    engine.finalize_object()
    function = signature(engine.get_function_address(name))
    function.engine = engine
    return function


def cutlass_includes():
    cuda = wheel_path("nvidia-cuda-cccl", "nvidia/cu13/include")
    return [
        f"-I{path}" for path in (wheel_path("nvidia-cutlass", "cutlass_library/source/include"), cuda, cuda / "cccl")
    ]


def build_with_cutlass(source, folder):
    """Compile a host program against the CUTLASS headers and return its path."""
    (folder / "main.cpp").write_text(source)
    call([program("g++"), "-std=c++17", "-w", *cutlass_includes(), "main.cpp", "-o", "main"], cwd=folder)
    return folder / "main"


def llvm22_to_ptx(module, cpu="sm_100a", ptx=88):
    """Verify a module with LLVM 22 and compile it."""
    llvm = pytest.importorskip("llvmlite.binding")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    parsed = llvm.parse_assembly(module)
    parsed.triple = "nvptx64-nvidia-cuda"
    parsed.verify()
    return (
        llvm.Target.from_triple(parsed.triple)
        .create_target_machine(cpu=cpu, features=f"+ptx{ptx}")
        .emit_assembly(parsed)
    )


def ptxas_rejections(bodies, target, version, *, assemble=True):
    """The indexes of the kernel bodies that ptxas refuses. Without `assemble` it stops once it has checked them."""
    kernels = [
        f".entry k{i}() {{ {body} }}" for i, body in enumerate([*bodies, *([] if assemble else ["mov.b32 x, 0;"])])
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_text(
            "\n".join([f".version {version} .target {target} .address_size 64", *kernels, ""])
        )
        command = [cuda_tool("ptxas"), f"-arch={target}", "k.ptx", "-o", "k.cubin"]
        done = subprocess.run(command, cwd=folder, text=True, capture_output=True)
    lines = {int(number) - 2 for number in re.findall(r"line (\d+); (?:error|fatal)", done.stderr)}
    # ptxas expands some instructions from macros, and then blames a line of those for the header.
    if -1 in lines or "does not support .target" in done.stderr:
        return set(range(len(bodies)))
    assert "Parsing error" not in done.stderr and bool(lines) == bool(done.returncode), done.stderr[-2000:]
    assert assemble or len(bodies) in lines, done.stderr[-2000:]
    return lines - {len(bodies)}
