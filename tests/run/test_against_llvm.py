"""A run of the PTX that LLVM makes of a random program gives the bits that LLVM's JIT gives on the host."""

import ctypes
import ctypes.util
import functools

import numpy as np
import pytest
from hypothesis import given, note, settings

from tests.oracles.compilers import jit
from tests.run.llvm_programs import BITS, CELL, PTX_NAMES, ROWS_OF_A_TYPE, THREADS, programs
from tests.run.scalar_support import FLOATS, edge_floats, edge_integers, run_cleanly

llvm = pytest.importorskip("llvmlite.binding")
pytestmark = pytest.mark.oracle

KERNEL = """
define ptx_kernel void @kernel(ptr %in, ptr %out) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  call void @program(ptr %in, ptr %out, i32 %thread)
  ret void
}
"""
# The host's code calls this for each bfloat result, and older C runtimes lack it.
HOST_RUNTIME = """
define bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %half = add i32 %odd, 32767
  %sum = add i32 %bits, %half
  %rounded = lshr i32 %sum, 16
  %is_nan = fcmp uno float %x, %x
  %chosen = select i1 %is_nan, i32 32767, i32 %rounded
  %short = trunc i32 %chosen to i16
  %result = bitcast i16 %short to bfloat
  ret bfloat %result
}
"""


@functools.cache
def inputs(seed):
    rng, rows = np.random.default_rng(seed), []
    for name, bits in BITS.items():
        size = max(bits // 8, 1)
        count = ROWS_OF_A_TYPE * THREADS * CELL // size
        values = edge_floats(PTX_NAMES[name], count, rng) if name in PTX_NAMES else edge_integers(bits, count, rng)
        rows += [value.to_bytes(size, "little") for value in values]
    return np.frombuffer(b"".join(rows), np.uint8).copy()


def to_ptx(program):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine(
        cpu=program.target, features="+ptx88", opt=2 * program.optimised
    )
    module = llvm.parse_assembly(program.text + KERNEL)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    if program.optimised:
        builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
        builder.getModulePassManager().run(module, builder)
    return machine.emit_assembly(module)


@functools.cache
def load_conversions_of_half():
    library = ctypes.util.find_library("gcc_s")
    if not library or not hasattr(ctypes.CDLL(library), "__truncdfhf2"):
        pytest.skip("the JIT's code for half needs libgcc_s 12 or later")
    llvm.load_library_permanently(library)


def on_the_host(program):
    load_conversions_of_half()
    function = jit(program.text + HOST_RUNTIME, "program", ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 2, ctypes.c_int))
    table = np.zeros((len(program.outputs), THREADS, CELL), np.uint8)
    for thread in range(THREADS):
        function(inputs(program.seed).ctypes.data, table.ctypes.data, thread)
    return table


def comparable(row, kind):
    """The bits of a row's cells, with one pattern for every NaN."""
    if kind.element not in PTX_NAMES:
        return row.view(f"u{min(kind.bits // 8, 8)}")
    bits = row.view(f"u{kind.bits // 8}")
    with np.errstate(invalid="ignore"):
        return np.where(np.isnan(row.view(FLOATS[PTX_NAMES[kind.element]])), ~bits.dtype.type(0), bits)


def check(program, ptx):
    wanted = on_the_host(program)
    found = np.zeros_like(wanted)
    run_cleanly(ptx, [inputs(program.seed), found], block=THREADS)
    for row, kind in enumerate(program.outputs):
        np.testing.assert_array_equal(comparable(found[row], kind), comparable(wanted[row], kind), f"row {row}, {kind}")


@settings(max_examples=settings.default.max_examples * 3 // 5)
@given(programs())
def test_random_programs_agree_with_the_jit(program):
    ptx = to_ptx(program)
    note(f"{program.text}\n{ptx}")
    check(program, ptx)
