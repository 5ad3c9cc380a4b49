"""Whatever is done to a kernel's text, a run ends in a result or in an InputError."""

import contextlib
import re

import numpy as np
import pytest
from hypothesis import given, note
from hypothesis import strategies as st

from gpudesc.findings import InputError
from gpudesc.run import run
from gpudesc.run.values import TYPES
from tests.run.scalar_semantics import FORMS, width
from tests.run.scalar_support import nvcc

pytestmark = pytest.mark.oracle

SOURCE = """
#include <stdio.h>
__device__ short table[4] = {1, 2, 3}, *pointer = &table[1];
__device__ __noinline__ float2 twice(float2 x, int n) { return {x.y * n, fmaxf(x.x, 0.5f)}; }
extern "C" __global__ void k(int *data, int n) {
  __shared__ int tile[32];
  int own[4] = {n, 1, 2, 3}, t = threadIdx.x;
  tile[t] = data[t];
  __syncthreads();
  for (int i = 0; i < t % 3; i++) own[i + 1] += tile[31 - t] / n;
  if (t == 1) printf("%d\\n", own[n & 3]);
  data[t] = __shfl_xor_sync(~0, twice({1.0f * own[t & 3], 2}, *pointer).x, 1);
  atomicAdd(&data[32], 1);
}
"""
TOKEN = re.compile(r"\.?[\w%$:]+|\S")
ODD_TOKENS = ["", "_", "-1", "0", "1e99", "0f7FC00000", "4294967296", "99999999999999999999", ".b128", ".pred", ".v4"]


def ends_well(ptx, *args, **launch):
    with contextlib.suppress(InputError):
        result = run(ptx, args, steps=3000, **launch)
        assert result.finished or result.findings


def damaged(ptx, random):
    tokens = list(TOKEN.finditer(ptx))
    token, other = random.choice(tokens), random.choice(tokens)
    before, after, lines = ptx[: token.start()], ptx[token.end() :], ptx.splitlines(keepends=True)
    alike = [each[0] for each in tokens if each[0][0] == token[0][0]]
    line, moved = random.randrange(len(lines)), random.choice(lines)
    return random.choice(
        [
            before,
            before + after,
            before + other[0] + after,
            before + random.choice(alike) + after,
            before + random.choice(ODD_TOKENS) + after,
            before + token[0] + after[after.find(";") :],
            "".join([*lines[:line], *lines[line + 1 :]]),
            "".join([*lines[:line], moved, *lines[line:]]),
        ]
    )


@given(st.randoms(use_true_random=True))
def test_one_change_to_a_real_kernel(random):
    note(ptx := damaged(re.sub("//.*", "", nvcc(SOURCE)), random))
    ends_well(ptx, np.arange(64, dtype=np.int32), 2, block=32)


def kernel_with(statement):
    registers = "".join(f".reg .b{bits} %r{bits}_<2>;" for bits in (8, 16, 32, 64, 128))
    start = "mov.b32 %r32_1, %tid.x; cvt.u64.u32 %r64_1, %r32_1; cvt.u16.u32 %r16_1, %r32_1;"
    return f".version 9.2 .target sm_100a .entry k() {{ .reg .pred %r1_<2>; {registers} {start} {statement}; }}"


@pytest.mark.parametrize(
    "statement",
    [
        "atom.global",
        "bar.sync",
        "mbarrier.init.shared::cta",
        "cp.async.cg.shared.global [%r32_0], [%r64_0], 0",
        "cvta.global.u64",
        "ld.local.pred %r1_0, [%r64_0]",
        ".local .b8 big[99999999999999999999]; st.local.b8 [big], 1",
        "fence.soon",
    ],
)
def test_a_statement_that_ptxas_refuses_stops_the_run(statement):
    with contextlib.suppress(InputError):
        assert not run(kernel_with(statement), block=2).finished


@given(st.randoms(use_true_random=True))
def test_scalar_instructions_with_other_types_modifiers_and_operands(random):
    for _ in range(3):
        form, other = (random.choice(random.choice(list(FORMS.values()))) for _ in range(2))
        words = [
            random.choice([word, word, word, *random.choices([*TYPES, *other.opcode.words])])
            for word in form.opcode.words
        ]
        words += random.choices([*other.opcode.words, *TYPES], k=random.choice([0, 0, 1]))
        operands = [f"%r{width(name)}_{random.randrange(2)}" for name in (*form.results, *form.sources)]
        operands[random.randrange(len(operands))] = random.choice([*operands, "1", "1.5", "_", "%r1_0", "%r128_0"])
        operands = random.choice([operands] * 4 + [operands[1:], [], [*operands, "3"]])
        note(statement := f"{'.'.join([form.opcode.name, *words])} {', '.join(operands)}")
        ends_well(kernel_with(statement), block=2)
