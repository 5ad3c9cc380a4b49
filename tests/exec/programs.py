"""Builds the programs that the tests of `gpudesc exec` run."""

from pathlib import Path

from tests.oracles.compilers import call, cuda_tool, program, wheel_path

SOURCES = Path(__file__).parent


def link_folder(folder):
    """What a CUDA installation has and the wheels lack: libcudart.so, and libraries to link with in place of others."""
    folder.mkdir()
    (folder / "libcudart.so").symlink_to(wheel_path("nvidia-cuda-runtime", "nvidia/cu13/lib/libcudart.so.13"))
    stubs = {
        "cuda": ("1", "cuTensorMapEncodeIm2col cuTensorMapReplaceAddress cuGetErrorName"),
        "cublas": ("13", "cublasCreate_v2"),
    }
    for name, (version, functions) in stubs.items():
        source = "".join(f"void {function}(void) {{}}" for function in functions.split())
        soname = f"-Wl,-soname,lib{name}.so.{version}"
        call([program("cc"), "-shared", "-xc", "-", soname, "-o", folder / f"lib{name}.so"], input=source)
    return folder


def ptx_for(architecture):
    return f"-gencode=arch=compute_{architecture},code=compute_{architecture}"


class Builder:
    """Its programs find no libcudart and no libcuda when they start, as on a machine without CUDA."""

    def __init__(self, folder):
        self.folder, self.links = folder, link_folder(folder / "links")

    def __call__(self, source, name, *flags, runtime="shared"):
        output = self.folder / name
        call([cuda_tool("nvcc"), "-w", "-cudart", runtime, f"-L{self.links}", SOURCES / source, *flags, "-o", output])
        return output
