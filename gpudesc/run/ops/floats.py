"""Floating-point arithmetic. An .approx or .full form gives the nearest result, which lies within its error bound.

Where the ISA says that such a form drops bits or fails for some inputs, it does so here too.
"""

import functools
import operator
from collections.abc import Callable

import numpy as np

from gpudesc.run.ops.registry import float_operation
from gpudesc.run.program.instruction import RunInstruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.rounding import MODES, exactly, flushed, fma_of_doubles, odd_sum, root_of_double, rounded
from gpudesc.run.values import FLOAT_TYPES, TYPES, ScalarType, Value, per_element, select

Function = Callable[..., Value]

_PLAIN: dict[str, Function] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "rcp": lambda a: 1 / a,
    "sqrt": np.sqrt,
    "fma": lambda a, b, c: a * b + c,
}
_APPROXIMATE: dict[str, Function] = {
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sin": np.sin,
    "cos": np.cos,
    "lg2": np.log2,
    "ex2": np.exp2,
    "tanh": np.tanh,
}
_SOURCES = {"add": 2, "sub": 2, "mul": 2, "div": 2, "fma": 3}
_HIGH_WORD = np.uint64(0xFFFFFFFF << 32)
# div.approx multiplies by a reciprocal, and flushes that of a larger divisor to zero.
_LARGEST_FAST_DIVISOR = np.float32(2.0**126)


def _float_type(instruction: RunInstruction) -> ScalarType:
    return TYPES[instruction.need(*FLOAT_TYPES)]


def finishing(instruction: RunInstruction, function: Function) -> Function:
    """With what .ftz, .sat and .relu do to the sources and the result."""
    flushes, saturates, rectifies = instruction.take("ftz"), instruction.take("sat"), instruction.take("relu")
    if not (flushes or saturates or rectifies):
        return function

    def finished(*sources: Value) -> Value:
        result = flushed(function(*map(flushed, sources))) if flushes else function(*sources)
        zero = result.dtype.type(0)
        if saturates:
            return select(result > zero, np.minimum(result, result.dtype.type(1)), zero)
        return select(result <= zero, zero, result) if rectifies else result

    return finished


def _step(instruction: RunInstruction, function: Function, kind: ScalarType, *sources: ScalarType) -> Step:
    return instruction.computes(per_element(finishing(instruction, function), kind), kind, *sources)


def _through_float64(function: Function, kind: ScalarType, mode: str) -> Function:
    return lambda *sources: rounded(function(*[each.astype(np.float64) for each in sources]), kind, mode)


def _correctly_rounded(name: str, kind: ScalarType, mode: str) -> Function:
    """Float64 holds a narrower type's product exactly, and its quotient and root closely enough for any mode."""
    if mode == "rn" and name != "fma" and kind.name in ("f32", "f64"):
        return _PLAIN[name]
    if kind.name == "f64":
        if name == "sqrt":
            return functools.partial(root_of_double, mode=mode)
        # Negating twice gives an exact zero the sign that rounding down does.
        if mode == "rm" and name in ("add", "sub", "fma"):
            return lambda a, *rest: -exactly(_PLAIN[name], "rp", -a, *rest[:-1], -rest[-1])
        return fma_of_doubles if mode == "rn" else functools.partial(exactly, _PLAIN[name], mode)
    sums: dict[str, Function] = {
        "add": lambda a, b: odd_sum(a, b, mode),
        "sub": lambda a, b: odd_sum(a, -b, mode),
        "fma": lambda a, b, c: odd_sum(a * b, c, mode),
    }
    return _through_float64(sums.get(name, _PLAIN[name]), kind, mode)


def _fast_quotient(a: Value, b: Value) -> Value:
    return select(abs(b) > _LARGEST_FAST_DIVISOR, a * np.copysign(np.float32(0), b), a / b)


def _on_high_word(function: Function) -> Function:
    """The .approx.ftz forms of f64 read and write only the upper 32 bits."""

    def high_word(value: Value) -> Value:
        return (value.view(np.uint64) & _HIGH_WORD).view(np.float64)

    return lambda a: high_word(function(high_word(a)))


@float_operation(*_PLAIN, "mad")
def arithmetic(instruction: RunInstruction) -> Step:
    """Without a rounding mode, ptxas may fuse a mul and an add. A run does not."""
    name, kind = instruction.name.replace("mad", "fma"), _float_type(instruction)
    mode = instruction.take(*MODES, "approx", "full")
    function = _correctly_rounded(name, kind.element, mode if mode in MODES else "rn")
    if mode == "approx" and (name, kind.name) == ("div", "f32"):
        function = _fast_quotient
    elif mode == "approx" and (name, kind.name) == ("rcp", "f64"):
        function = _on_high_word(function)
    sources = [kind] * _SOURCES.get(name, 1)
    if kind.name == "f32" and name in ("add", "sub", "fma") and (narrow := instruction.take("f16", "bf16")):
        sources[:-1] = [TYPES[narrow]] * (len(sources) - 1)
    return _step(instruction, function, kind, *sources)


@float_operation(*_APPROXIMATE)
def approximation(instruction: RunInstruction) -> Step:
    instruction.need("approx")
    kind, function = _float_type(instruction), _APPROXIMATE[instruction.name]
    if instruction.name in ("sin", "cos") and instruction.take("2pi"):
        function = _of_turns(function)
    if kind.name != "f64":
        function = _through_float64(function, kind.element, "rn")
    elif "ftz" in instruction.modifiers:
        function = _on_high_word(function)
    return _step(instruction, function, kind, kind)


def _of_turns(function: Function) -> Function:
    return lambda turns: function(2 * np.pi * np.fmod(turns, 1))


@float_operation("abs", "neg")
def absolute_or_negated(instruction: RunInstruction) -> Step:
    kind = _float_type(instruction)
    return _step(instruction, np.abs if instruction.name == "abs" else np.negative, kind, kind)


@float_operation("copysign")
def copy_sign(instruction: RunInstruction) -> Step:
    kind = TYPES[instruction.need("f32", "f64")]
    return instruction.computes(lambda sign, magnitude: np.copysign(magnitude, sign), kind, kind, kind)


def extreme_of(a: Value, b: Value, *, is_least: bool, keeps_nan: bool) -> Value:
    """The lesser or greater of two floats, of which -0 is below +0. `np.fmin` would not drop a signalling NaN."""
    wins = (a < b if is_least else a > b) | np.isnan(a if keeps_nan else b)
    return select(wins | ((a == b) & (np.signbit(a) == is_least)), a, b)


@float_operation("min", "max")
def extreme(instruction: RunInstruction) -> Step:
    kind, keeps_nan = _float_type(instruction), bool(instruction.take("NaN"))
    choose = functools.partial(extreme_of, is_least=instruction.name == "min", keeps_nan=keeps_nan)
    xors_signs, takes_magnitudes = instruction.take("xorsign"), instruction.take("abs")

    def function(*sources: Value) -> Value:
        result = functools.reduce(choose, map(np.abs, sources) if takes_magnitudes else sources)
        return select(np.signbit(sources[0]) != np.signbit(sources[1]), -result, result) if xors_signs else result

    return _step(instruction, function, kind, *[kind] * (len(instruction.expect_operands(3, 4)) - 1))
