"""cvt, between integers and floats of every width."""

import operator
from collections.abc import Callable

import numpy as np

from gpudesc.run.ops.floats import finishing
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import RunInstruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.rounding import MODES, TO_INTEGER, exactly, flushed, odd_sum, rounded, stochastically_rounded
from gpudesc.run.values import FLOAT_TYPES, INTEGER_TYPES, TYPES, U32, ScalarType, Value, packed, select, unpacked

Conversion = Callable[[Value], Value]

_INTEGER_MODES = {f"{mode}i": TO_INTEGER[mode] for mode in MODES}
_WITHOUT_NAN = ("e2m1", "e2m3", "e3m2")
_UE8M0_BIAS, _UE8M0_NAN = 127, 255
_NARROW_PAIRS = ("e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "e2m1x2", "ue8m0x2")
_CONVERTED = ("u8", "s8", *INTEGER_TYPES, "tf32", *FLOAT_TYPES, *_NARROW_PAIRS)
_F64, _SCALES, _RANDOM_BITS = TYPES["f64"], TYPES["ue8m0x2"], TYPES["u16x2"]


@operation("cvt")
def convert(instruction: RunInstruction) -> Step:
    """Of two sources, the first goes into the high half of the result."""
    result, source = TYPES[instruction.need(*_CONVERTED)], TYPES[instruction.need(*_CONVERTED)]
    if result.elements < source.elements:
        raise instruction.unmodelled()
    if result.name in ("f16x2", "bf16x2") and source.name == "f32" and instruction.take("rs"):
        return _stochastic(instruction, result, source)
    if result.name == "bf16x2" and source.name in _NARROW_PAIRS and instruction.take("scaled::n2::ue8m0"):
        return _scaled(instruction, result, source)
    conversion = _conversion(instruction, result.element, source.element)
    if result.elements == 1:
        return instruction.computes(conversion, result, source)
    if source.elements == 1:
        return instruction.computes(
            lambda a, b: packed([conversion(b), conversion(a)], result.bits), result, source, source
        )
    return instruction.computes(
        lambda a: packed(list(map(conversion, unpacked(a, source))), result.bits), result, source
    )


def _stochastic(instruction: RunInstruction, result: ScalarType, source: ScalarType) -> Step:
    """Each half of the last source has the random bits for the same half of the result."""
    narrowed = _between_floats(instruction, result.element, _F64)

    def function(a: Value, b: Value, random: Value) -> Value:
        pairs = zip((b, a), unpacked(random, _RANDOM_BITS), strict=True)
        return packed([narrowed(stochastically_rounded(x, result.element, bits)) for x, bits in pairs], result.bits)

    return instruction.computes(function, result, source, source, U32)


def _scaled(instruction: RunInstruction, result: ScalarType, source: ScalarType) -> Step:
    """Each element is multiplied by its own power of two from the last source."""
    narrowed = _between_floats(instruction, result.element, _F64)

    def function(a: Value, scales: Value) -> Value:
        pairs = zip(unpacked(a, source), unpacked(scales, _SCALES), strict=True)
        return packed([narrowed(x.astype(np.float64) * scale.astype(np.float64)) for x, scale in pairs], result.bits)

    return instruction.computes(function, result, source, _SCALES)


def _conversion(instruction: RunInstruction, result: ScalarType, source: ScalarType) -> Conversion:
    if not source.is_float:
        return _integer_to_float(instruction, result) if result.is_float else _between_integers(instruction, result)
    flushes = instruction.take("ftz")
    convert = (
        _between_floats(instruction, result, source) if result.is_float else _to_integer(instruction, result, source)
    )
    if not flushes:
        return convert
    before, after = (flushed if kind.name == "f32" else operator.pos for kind in (source, result))
    return lambda a: after(convert(before(a)))


def _clamped(a: Value, least: int, most: int) -> Value:
    own = np.iinfo(a.dtype)
    return np.clip(a, max(least, own.min), min(most, own.max))


def _between_integers(instruction: RunInstruction, result: ScalarType) -> Conversion:
    dtype, limits = result.dtype, np.iinfo(result.dtype)
    if instruction.take("sat"):
        return lambda a: _clamped(a, limits.min, limits.max).astype(dtype)
    return operator.methodcaller("astype", dtype)


def _integer_to_float(instruction: RunInstruction, result: ScalarType) -> Conversion:
    mode = instruction.need(*MODES)
    instruction.take("ftz")

    def convert(a: Value) -> Value:
        if a.itemsize < 8:
            return a.astype(np.float64) if result.name == "f64" else rounded(a.astype(np.float64), result, mode)
        high, low = (a >> 32 << 32).astype(np.float64), (a & 0xFFFFFFFF).astype(np.float64)
        if result.name != "f64":
            return rounded(odd_sum(high, low), result, mode)
        return high + low if mode == "rn" else exactly(operator.add, mode, high, low)

    return finishing(instruction, convert)


def _to_integer(instruction: RunInstruction, result: ScalarType, source: ScalarType) -> Conversion:
    """The result always saturates. A NaN gives 0, or only the top bit if either type has 64 bits."""
    to_whole, limits = _INTEGER_MODES[instruction.need(*_INTEGER_MODES)], np.iinfo(result.dtype)
    instruction.take("sat")
    of_nan = result.raw.dtype((64 in (result.bits, source.bits)) << result.bits - 1).view(result.dtype)

    def convert(a: Value) -> Value:
        whole = to_whole(a.astype(np.float64))
        inside = np.maximum(whole, limits.min).astype(result.dtype)
        return select(np.isnan(whole), of_nan, select(whole >= float(limits.max), result.dtype(limits.max), inside))

    return convert


def _between_floats(instruction: RunInstruction, result: ScalarType, source: ScalarType) -> Conversion:
    to_whole = _INTEGER_MODES.get(instruction.take(*_INTEGER_MODES) or "")
    mode, saturate = instruction.take(*MODES, "rna") or "rn", bool(instruction.take("satfinite"))
    # NumPy rounds these correctly by itself.
    is_direct = source.name == "f32" and result.name in ("f16", "bf16") and mode == "rn" and not saturate

    def convert(a: Value) -> Value:
        if to_whole:
            return to_whole(a.astype(np.float64)).astype(result.dtype)
        if is_direct or result.name == "f64" or (result.name == "f32" and source.bits <= 32):
            return a.astype(result.dtype)
        wide = a.astype(np.float64)
        if result.name == "ue8m0":
            return _power_of_two(wide, mode, saturate=saturate)
        if result.name in _WITHOUT_NAN:
            wide = select(np.isnan(wide), np.float64(np.inf), wide)
        return rounded(wide, result, mode, saturate=saturate)

    return finishing(instruction, convert)


def _power_of_two(wide: Value, mode: str, *, saturate: bool) -> Value:
    """The type has no sign and no zero: its least value stands for all below it."""
    fraction, exponent = np.frexp(np.clip(abs(wide), 2.0**-_UE8M0_BIAS, 2.0 ** (_UE8M0_BIAS + 1)))
    code = np.minimum(exponent - 1 + _UE8M0_BIAS + ((fraction > 0.5) & (mode == "rp")), _UE8M0_NAN - saturate)
    return np.where(np.isnan(wide), _UE8M0_NAN, code).astype(np.uint8)[()].view(TYPES["ue8m0"].dtype)


@operation("cvt.pack.sat")
def pack_integers(instruction: RunInstruction) -> Step:
    """Two saturated integers in the low bits. Types narrower than 16 bits shift a third source in above them."""
    name = instruction.need(*(f"{sign}{bits}" for sign in "us" for bits in (2, 4, 8, 16)))
    instruction.need("s32")
    instruction.take("b32")
    bits = int(name[1:])
    least = -(1 << bits - 1) if name[0] == "s" else 0

    def function(a: Value, b: Value, rest: Value = 0) -> Value:
        high, low = (
            _clamped(each, least, least + (1 << bits) - 1).view(np.uint32) & (1 << bits) - 1 for each in (a, b)
        )
        return (rest << bits | high) << bits | low

    return instruction.computes(function, U32, TYPES["s32"], TYPES["s32"], *[U32] * (bits < 16))
