"""Compiles a design with nvcc, and gives the tensor maps that its host would pass."""

import tempfile
from pathlib import Path

from gpudesc.memory import TiledMap
from tests.oracles.compilers import call, cuda_tool
from tests.pipelines.design import BUILDS
from tests.pipelines.source import boxes, source_of


def _compile(design, source, ptx):
    source.write_text(source_of(design))
    call([cuda_tool("nvcc"), f"-arch={design.target}", "-w", "-ptx", *BUILDS[design.build][0], source, "-o", ptx])


def ptx_of(design):
    with tempfile.TemporaryDirectory() as folder:
        _compile(design, Path(folder, "gemm.cu"), Path(folder, "gemm.ptx"))
        return Path(folder, "gemm.ptx").read_text()


def built(design, folder, name="gemm"):
    """The paths of its PTX and its cubin."""
    source, ptx, cubin = (folder / f"{name}{suffix}" for suffix in (".cu", ".ptx", ".cubin"))
    _compile(design, source, ptx)
    call([cuda_tool("ptxas"), f"-arch={design.target}", *BUILDS[design.build][1], ptx, "-o", cubin])
    return ptx, cubin


def maps_of(design, rows=512, columns=512, addresses=(1 << 20, 1 << 21)):
    """For an A of `rows` rows and a B of `columns`."""
    depth, swizzle = design.trips * design.k, f"{design.row_bytes}B"
    a_box, b_box = boxes(design)
    b_dims, b_swizzle = ((columns, depth), "128B") if design.transpose_b else ((depth, columns), swizzle)
    return {
        0: TiledMap(type="bf16", address=addresses[0], dims=(depth, rows), box=a_box, swizzle=swizzle),
        1: TiledMap(type="bf16", address=addresses[1], dims=b_dims, box=b_box, swizzle=b_swizzle),
    }
