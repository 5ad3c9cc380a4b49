"""The code that makes and steps a descriptor, run in each language and held to the classes."""

import ctypes
import itertools
from ctypes import CFUNCTYPE, c_int32, c_uint32, c_uint64

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesc import SmemDescriptor, WgmmaDescriptor
from gpudesc.intrinsics import DescriptorAt, DescriptorStep
from gpudesc.scan import scan
from gpudesc.testing.strategies import descriptors
from tests.oracles.compilers import call, jit, program, ptxas_rejections

# A cluster address holds the rank of its CTA from bit 24 on.
CTA_RANK = 1 << 24
AT, STEP = CFUNCTYPE(c_uint64, c_uint32), CFUNCTYPE(c_uint64, c_uint64, c_int32)
ABSOLUTE = descriptors(SmemDescriptor, leading_mode="absolute", target="sm_103a")
TEMPLATES = [
    SmemDescriptor(leading_byte_offset=16, stride_byte_offset=1024, swizzle="128B"),
    SmemDescriptor(start_address=96, stride_byte_offset=256, swizzle="32B", target="sm_107a"),
    WgmmaDescriptor(start_address=32, leading_byte_offset=4096, stride_byte_offset=256, swizzle="32B"),
    SmemDescriptor(
        start_address=96, leading_byte_offset=512, swizzle="128B", leading_mode="absolute", target="sm_103a"
    ),
]


def starts_of(descriptor):
    return range(0, 1 << (19 if descriptor.target.startswith("sm_107") else 18), 16)


def placed(template, address):
    """An absolute LBO is an address in the same buffer as the start, and wraps around as the start would."""
    made = template.advance(address)
    if getattr(template, "leading_mode", None) != "absolute":
        return made
    return attrs.evolve(made, leading_byte_offset=(made.leading_byte_offset + address) % starts_of(made).stop)


def at(template, **more):
    return DescriptorAt(result="%desc", descriptor=template, address="%address", **more)


def step(byte_count):
    return DescriptorStep(result="%next", descriptor="%desc", byte_count=byte_count)


@given(descriptors(SmemDescriptor) | descriptors(WgmmaDescriptor) | ABSOLUTE, st.booleans(), st.data())
@settings(max_examples=60)
def test_the_llvm_form_equals_the_class(template, is_pointer, data):
    starts = starts_of(template)
    start = data.draw(st.sampled_from(starts[template.start_address // 16 :]))
    address = start - template.start_address + data.draw(st.integers(0, 15)) * CTA_RANK
    define = "inttoptr i32 %given to ptr addrspace(3)" if is_pointer else "add i32 %given, 0"
    body = at(template, is_pointer=is_pointer).to_llvm()
    make = jit(f"define i64 @f(i32 %given) {{\n%address = {define}\n{body}\nret i64 %desc\n}}", "f", AT)
    made = placed(template, start - template.start_address)
    assert make(address) == made.pack() == made.high_word << 32 | made.low_word

    byte_count = data.draw(st.sampled_from(starts)) - start
    for code in (step(byte_count), step("%bytes")):
        move = jit(f"define i64 @f(i64 %desc, i32 %bytes) {{\n{code.to_llvm()}\nret i64 %next\n}}", "f", STEP)
        assert move(made.pack(), byte_count) == made.advance(byte_count).pack()


def assert_equal_to_the_class(template, make, move, move_back_32):
    for address, byte_count in itertools.product([1024, 0x3FC00], [-1024, 0, 48]):
        made = placed(template, address)
        assert make(address) == make(address + 3 * CTA_RANK) == made.pack()
        assert move(made.pack(), byte_count) == made.advance(byte_count).pack()
        assert move_back_32(made.pack(), 0) == made.advance(-32).pack()


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_mlir_form_equals_the_class(template):
    pointer = "%address = llvm.inttoptr %given : i32 to !llvm.ptr<3>"
    module = f"""
        llvm.func @make(%given: i32) -> i64 {{
          {pointer}\n{at(template, is_pointer=True).to_mlir()}\nllvm.return %desc : i64 }}
        llvm.func @move(%desc: i64, %bytes: i32) -> i64 {{ {step("%bytes").to_mlir()}\nllvm.return %next : i64 }}
        llvm.func @back(%desc: i64, %bytes: i32) -> i64 {{ {step(-32).to_mlir()}\nllvm.return %next : i64 }}"""
    ir = call([program("mlir-translate-22"), "--mlir-to-llvmir"], input=module)
    assert_equal_to_the_class(template, jit(ir, "make", AT), jit(ir, "move", STEP), jit(ir, "back", STEP))


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_c_form_equals_the_class(template, tmp_path):
    source = f"""#include <stdint.h>
        uint64_t make(uint32_t address) {{ return {at(template).to_c()}; }}
        uint64_t move(uint64_t desc, int32_t bytes) {{ return {step("bytes + 0").to_c()}; }}
        uint64_t back(uint64_t desc, int32_t bytes) {{ return {step(-32).to_c()}; }}"""
    call([program("gcc"), "-std=c99", "-Wall", "-Werror", "-shared", "-xc", "-", "-o", tmp_path / "f.so"], input=source)
    library = ctypes.CDLL(tmp_path / "f.so")
    assert_equal_to_the_class(template, AT(("make", library)), STEP(("move", library)), STEP(("back", library)))


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_ptx_form_assembles_and_evaluates_to_the_class(template):
    code = f"""
        .reg .b32 %address, %bytes, %d, %idesc; .reg .b64 %desc, %next, %last;
        mov.u32 %address, {2048 + CTA_RANK}; mov.u32 %bytes, -1024;
        {at(template).to_ptx()} {step("%bytes").to_ptx()}
        {DescriptorStep(result="%last", descriptor="%next", byte_count=32).to_ptx()}""".replace("\n", " ")
    assert ptxas_rejections([code], template.target, "9.4") == set()
    if isinstance(template, WgmmaDescriptor):
        use = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %desc, %last, 1, 1, 1, 0, 0;"
    else:
        use = "tcgen05.mma.cta_group::1.kind::f16 [%d], %desc, %last, %idesc, 1;"
    [instruction] = scan(f"{code}\n{use}", target=template.target).instructions
    values = {name: instruction.operands[name][0].value for name in "ab"}
    assert values == {"a": placed(template, 2048).pack(), "b": placed(template, 2048).advance(32 - 1024).pack()}
