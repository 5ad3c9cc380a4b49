"""Fragments against the thread-value layouts of CuTe's MMA and copy atoms."""

import itertools

import pytest

from gpudesc.memory import Fragment
from tests.oracles.compilers import build_with_cutlass, call

PROGRAM = r"""
#include <cstdio>
#include <cute/tensor.hpp>
#include <cute/atom/mma_traits_sm90_gmma.hpp>
#include <cute/atom/mma_traits_sm90_gmma_sparse.hpp>
#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/copy_traits_sm90.hpp>
#include <cute/atom/copy_traits_sm100.hpp>
using namespace cute;
using namespace cute::SM90::GMMA;
using namespace cute::SM90::GMMA::SPARSE;
constexpr auto K = GMMA::Major::K;

// Each function prints one line, with two numbers for each thread and each value, in that order.
template <class L> void mma(L layout) {
  printf("\nROW");
  for (int t = 0; t < size<0>(layout); ++t) for (int v = 0; v < size<1>(layout); ++v)
    printf(" %d %d", int(layout(t, v)) % 64, int(layout(t, v)) / 64);
}
template <class L, class Cells> void tmem(L registers, Cells cells, int bits) {
  printf("\nROW");
  for (int t = 0; t < 32; ++t) for (int bit = 0; bit < size<1>(registers); bit += bits) {
    long cell = long(cells(registers(t, bit))) / 32;
    printf(" %ld %ld", cell >> 16, cell & 0xffff);
  }
}
// The row is the first thread whose 16 bytes of shared memory hold the value.
template <class L, class Rows> void matrix(L registers, Rows rows, int bits) {
  printf("\nROW");
  for (int t = 0; t < 32; ++t) for (int bit = 0; bit < size<1>(registers); bit += bits) {
    int row = 0, place = registers(t, bit);
    while (int(rows(row, 0)) != place - place % 128) ++row;
    printf(" %d %d", row, place % 128 / bits);
  }
}
#define OF(op, layout) typename Copy_Traits<op>::layout{}
int main() { CALLS printf("\n"); }
"""

WGMMAS = {
    "m64n8k16.f32.bf16.bf16": "MMA_64x8x16_F32BF16BF16_RS<K, K>",
    "m64n256k16.f32.f16.f16": "MMA_64x256x16_F32F16F16_RS<K, K>",
    "m64n96k16.f16.f16.f16": "MMA_64x96x16_F16F16F16_RS<K, K>",
    "m64n64k8.f32.tf32.tf32": "MMA_64x64x8_F32TF32TF32_RS_TN<>",
    "m64n32k32.f32.e4m3.e5m2": "MMA_64x32x32_F32E4M3E5M2_RS_TN<>",
    "m64n16k32.s32.s8.u8": "MMA_64x16x32_S32S8U8_RS_TN",
}
SPARSE_WGMMAS = {
    "m64n16k32.f32.f16.f16": "GMMA_64x16x32_F32F16F16_RS<K, K>",
    "m64n16k16.f32.tf32.tf32": "GMMA_64x16x16_F32TF32TF32_RS_TN<>",
    "m64n16k64.s32.s8.s8": "GMMA_64x16x64_S32S8S8_RS_TN<>",
}
MATRICES = {
    **{f"ldmatrix.m8n8.x{n}.b16": f"SM75_U32x{n}_LDSM_N" for n in (1, 2, 4)},
    **{f"ldmatrix.m8n8.x{n}.trans.b16": f"SM75_U16x{2 * n}_LDSM_T" for n in (1, 2, 4)},
    **{f"ldmatrix.m8n16.x{n}.b8x16.b4x16_p64": f"SM100_SU4_DU8x16_x{n}_LDSM_N" for n in (1, 2, 4)},
    **{f"ldmatrix.m16n16.x{n}.trans.b8": f"SM100_U8x{8 * n}_LDSM_T" for n in (1, 2)},
    **{f"stmatrix.m8n8.x{n}.b16": f"SM90_U32x{n}_STSM_N" for n in (1, 2, 4)},
    **{f"stmatrix.m8n8.x{n}.trans.b16": f"SM90_U16x{2 * n}_STSM_T" for n in (1, 2, 4)},
    **{f"stmatrix.m16n8.x{n}.trans.b8": f"SM100_U8x{4 * n}_STSM_T" for n in (1, 2, 4)},
}
MOST_REPEATS = {"32x32b": 128, "16x64b": 128, "16x128b": 64, "16x256b": 32, "16x32bx2": 128}


def cases():
    """Each fragment with the statement that prints CuTe's."""
    for prefix, ops in (("wgmma.", WGMMAS), ("wgmma.sp.", SPARSE_WGMMAS)):
        for (form, op), (operand, layout) in itertools.product(ops.items(), {"d": "C", "a": "A"}.items()):
            yield Fragment(prefix + form, operand), f"mma(MMA_Traits<{op}>::{layout}Layout{{}});"
    for (shape, most), is_packed, is_load in itertools.product(MOST_REPEATS.items(), (False, True), (False, True)):
        for repeat in (1, 4, most):
            verb, packing, side = ("ld", "pack", "Dst") if is_load else ("st", "unpack", "Src")
            opcode = f"tcgen05.{verb}.{shape}.x{repeat}" + (f".{packing}::16b" if is_packed else "")
            name = f"{shape.removesuffix('x2').replace('x', 'dp')}{repeat}x{'_16b' if is_packed else ''}"
            op = f"SM100_TMEM_{'LOAD' if is_load else 'STORE'}_{name}"
            yield Fragment(opcode), f"tmem(OF({op}, {side}Layout), OF({op}, ValID), {16 if is_packed else 32});"
    for opcode, op in MATRICES.items():
        registers, rows = ("Dst", "Src") if opcode.startswith("ld") else ("Src", "Dst")
        bits = 16 if "m8n8" in opcode else 8
        yield Fragment(opcode), f"matrix(OF({op}, {registers}Layout), OF({op}, {rows}Layout), {bits});"


@pytest.fixture(scope="module")
def cute(tmp_path_factory):
    fragments, statements = zip(*cases(), strict=True)
    program = build_with_cutlass(PROGRAM.replace("CALLS", "\n".join(statements)), tmp_path_factory.mktemp("cute"))
    rows = [list(map(int, line.split()[1:])) for line in call([program]).splitlines() if line.startswith("ROW")]
    return {each: list(zip(row[::2], row[1::2], strict=True)) for each, row in zip(fragments, rows, strict=True)}


def as_the_instruction_has_them(fragment, elements):
    """CuTe's layouts describe its atoms, which differ from the bare instruction in two cases."""
    if ".sp." in fragment.opcode and fragment.operand == "a":
        # A value is a position of the dense matrix, and two of those share each stored element.
        return [(row, k // 2) for row, k in elements[::2]]
    if "m16n16" in fragment.opcode:
        # After the load, the atom exchanges the upper half of each even register with the lower half of the next.
        return [elements[first + i] for first in range(0, len(elements), 8) for i in (0, 1, 4, 5, 2, 3, 6, 7)]
    return elements


def test_every_thread_holds_what_cute_says(cute):
    for fragment, theirs in cute.items():
        # CuTe's copy atoms are one warp wide.
        threads = 128 if fragment.operand else 32
        places = list(itertools.product(range(threads), range(fragment.registers), range(fragment.per_register)))
        theirs = as_the_instruction_has_them(fragment, theirs)
        assert [fragment.element(*place) for place in places] == theirs, fragment
        assert [fragment.holder(*element) for element in theirs] == places, fragment
        assert max(column for _, column in theirs) + 1 == fragment.shape[1], fragment
