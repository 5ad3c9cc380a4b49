"""The runtime's functions as a program sees them, and how a program ends. calls.cu asserts what each call gives."""

import os
import signal
import struct
import subprocess
import sys

import pytest

from gpudesc import Target
from gpudesc.memory import Im2colMap, TensorMap
from tests.exec.programs import ptx_for
from tests.oracles.compilers import call, program, wheel_path

pytestmark = pytest.mark.oracle
COMMAND = [sys.executable, "-m", "gpudesc", "exec"]
LIBRARY = ("-shared", "-Xcompiler=-fPIC")
# Loads a library and calls its kernel, with no CUDA of its own.
LOADER = """
import ctypes, sys
x = ctypes.POINTER(ctypes.c_int)()
ctypes.CDLL("libcudart.so.13").cudaMallocManaged(ctypes.byref(x), ctypes.c_size_t(4), 1)
x[0] = 3
ctypes.CDLL(sys.argv[1]).cudaNegate(x)
print(x[0])
"""


@pytest.fixture(scope="module")
def calls(build):
    """With per-thread default streams, which rename many functions."""
    library = build("library.cu", "library.so", *LIBRARY, ptx_for(80))
    return build("calls.cu", "calls", "-arch=sm_90a", "-default-stream=per-thread", library, "-lcuda")


@pytest.mark.parametrize("case", ["memory", "symbols", "streams", "attributes", "threads", "fork"])
def test_covered_calls(execute, calls, case):
    outcome = execute("--strict", calls, case)
    assert (outcome.status, outcome.printed) == (0, "end\n"), outcome.stderr


def test_a_kernel_prints_among_the_programs_output(execute, calls):
    assert execute(calls, "printf").printed == "before a b 1.5 -3 2.5\nend\n"


def test_a_linked_encoder_gives_the_bytes_of_its_map(execute, calls):
    data, address = execute(calls, "map").printed.split()
    window = {"lower_corner": [-1], "channels_per_pixel": 64, "pixels_per_column": 8}
    wanted = Im2colMap(type="f16", dims=(64, 8, 2), address=int(address, 16), swizzle="128B", **window)
    assert TensorMap.from_bytes(bytes.fromhex(data)) == wanted


def test_a_refused_call_returns_its_code_says_why_and_fails_the_command(execute, calls):
    outcome = execute(calls, "refusals")
    assert (outcome.status, outcome.printed, outcome.stderr.count("[exec.refused]")) == (1, "end\n", 13)
    for words in ("8 bytes at offset 4092 of allocation 1", "NonPortableClusterSizeAllowed", "the rank is 9"):
        assert words in outcome.stderr


@pytest.mark.parametrize(
    ("case", "status", "printed", "words"),
    [
        ("nothing", 2, "end\n", "the program launched no kernel"),
        ("graph", 2, "", "cudaGraphLaunch is not covered"),
        ("lookup", 2, "", "'cuLaunchKernel', which the program looks up, is not covered"),
        ("texture", 2, "", "is not modelled"),
        ("endless", 2, "spinning\n", "still running after 1,000 steps"),
        ("freed", 1, "cudaErrorIllegalAddress\nend\n", "[run.address]"),
        ("dereference", 1, "", "the host cannot read or write what cudaMalloc returns"),
        ("bad source", 1, "", "(Segmentation fault) in cudaMemcpy"),
        ("bad destination", 1, "", "(Segmentation fault) in cudaMemcpy"),
    ],
)
def test_nothing_passes_in_silence(execute, calls, here, case, status, printed, words):
    outcome = execute("--steps=1000", calls, case)
    assert (outcome.status, outcome.printed, words in outcome.stderr) == (status, printed, True), outcome.stderr


@pytest.mark.parametrize(
    ("flags", "runtime", "printed", "words"),
    [
        (["-arch=sm_100a", "-rdc=true"], "shared", "-3\n", "Ran 1 launch of PTX for sm_100a"),
        (["-arch=sm_90a"], "static", "", "-cudart shared"),
        (["-gencode=arch=compute_90a,code=sm_90a", ptx_for(90)], "shared", "", "arch=compute_90a,code=compute_90a"),
    ],
    ids=["relocatable", "static runtime", "no PTX"],
)
def test_a_library_that_is_loaded_later(execute, build, flags, runtime, printed, words):
    library = build("library.cu", "later.so", *LIBRARY, *flags, runtime=runtime)
    outcome = execute(sys.executable, "-c", LOADER, library)
    assert (outcome.status, outcome.printed, words in outcome.stderr) == (0 if printed else 2, printed, True)


def test_cublas_stops_a_program_by_name_even_if_it_is_not_installed(execute, build, here):
    source = 'int puts(const char*), cublasCreate_v2(void); int main(void) { puts("before"); cublasCreate_v2(); }'
    call(["cc", "-xc", "-", "-Wl,-z,now", f"-L{build.links}", "-lcublas"], input=source)
    outcome = execute("./a.out")
    assert (outcome.status, outcome.printed) == (2, "before\n")
    assert "cuBLAS (cublasCreate) is not covered" in outcome.stderr


def test_arguments_input_and_output_pass_through(calls):
    script = f'printf "[%s]" "$@"; cat; echo own >&2; {calls} streams; exit 7'
    arguments = ["-5", "--json", "--", "--help", "a b", ""]
    done = subprocess.run([*COMMAND, "sh", "-c", script, "sh", *arguments], input=b"\xff\0", capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"[-5][--json][--][--help][a b][]\xff\0end\n")
    assert done.stderr.startswith(b"own\nsh: error: the program exited with status 7")


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9), (None, 1)]
)
def test_a_signal_or_a_crash_leaves_nothing_behind(calls, here, number, status):
    """Every process has the pipe, which closes when the last has gone. Nothing can clean up after SIGKILL."""
    background = "" if number == signal.SIGKILL else "(trap '' INT TERM; sleep 100 &);"
    script = f"{background} exec {calls} endless" if number else f"{background} echo spinning; kill -ABRT $$"
    options = {"stdout": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(here)}}
    with subprocess.Popen([*COMMAND, "sh", "-c", f"ulimit -c 0; {script}"], **options) as process:
        assert process.stdout.readline() == b"spinning\n"
        if number:
            process.send_signal(number)
        process.communicate(timeout=60)
    assert (process.returncode, list(here.iterdir())) == (status, [])


def test_two_first_runs_build_the_stand_in_at_once_and_without_a_warning(calls, here):
    environment = os.environ | {"XDG_CACHE_HOME": str(here / "a b:c"), "CC": "cc -O1 -Wall -Wextra -Werror"}
    runs = [subprocess.Popen([*COMMAND, calls, "streams"], env=environment) for _ in range(2)]
    assert [each.wait() for each in runs] == [0, 0]
    (folder,) = (here / "a b:c" / "gpudesc").iterdir()
    assert all(file.name.startswith("lib") for file in folder.iterdir())


def test_what_is_missing_is_explained(execute, calls, here, monkeypatch):
    def refusal(*arguments):
        outcome = execute(*arguments)
        assert outcome.status == 2
        return outcome.stderr

    (here / "k.ptx").touch()
    assert "is no executable" in refusal("k.ptx") and "was not found" in refusal("./absent")
    monkeypatch.setenv("XDG_CACHE_HOME", str(here / "k.ptx"))
    assert "Set XDG_CACHE_HOME" in refusal(calls)
    monkeypatch.setenv("XDG_CACHE_HOME", str(here))
    monkeypatch.setenv("CC", "false")
    assert "'false' cannot compile the stand-in" in refusal(calls)
    (here / "ldd").symlink_to(program("ldd"))
    monkeypatch.setenv("PATH", str(here))
    assert "Install gcc or clang, or set CC" in refusal(calls)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "runs only on Linux" in refusal(calls)


def test_properties_and_errors_are_those_of_the_real_runtime():
    from gpudesc.run.cuda.api.device import properties_of
    from gpudesc.run.cuda.calls import Error

    include = wheel_path("nvidia-cuda-runtime", "nvidia/cu13/include")
    checks = [f"cudaError{error.name} == {error}" for error in Error]
    for each in properties_of(Target.SM_90A):
        if each.offset_13 is not None:
            checks.append(f"offsetof(cudaDeviceProp, {each.name}) == {each.offset_13}")
            checks.append(f"sizeof(cudaDeviceProp{{}}.{each.name}) == {struct.calcsize(each.layout)}")
    source = "#include <driver_types.h>\n" + "".join(f"static_assert({check});\n" for check in checks)
    call([program("g++"), "-std=c++17", "-fsyntax-only", f"-I{include}", "-xc++", "-"], input=source)
