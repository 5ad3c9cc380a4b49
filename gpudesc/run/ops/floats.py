"""Floating-point arithmetic. An .approx or .full form gives the nearest result, which lies within its error bound."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from gpudesc.run.ops.registry import float_operation
from gpudesc.run.program.instruction import Instruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.rounding import MODES, exactly, flushed, fma_of_doubles, odd_sum, rounded
from gpudesc.run.values import TYPES, ScalarType, Value, per_element, select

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


def finishing(instruction: Instruction, function: Function) -> Function:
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


def _step(instruction: Instruction, function: Function, kind: ScalarType, *sources: ScalarType) -> Step:
    return instruction.computes(per_element(finishing(instruction, function), kind), kind, *sources)


def _through_float64(function: Function, kind: ScalarType, mode: str) -> Function:
    return lambda *sources: rounded(function(*[each.astype(np.float64) for each in sources]), kind, mode)


def _correctly_rounded(name: str, kind: ScalarType, mode: str) -> Function | None:
    """Float64 holds a narrower type's product exactly, and its quotient and root closely enough for any mode."""
    if mode == "rn" and name != "fma" and kind.name in ("f32", "f64"):
        return _PLAIN[name]
    if kind.name == "f64":
        if name == "sqrt":
            return None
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


@float_operation(*_PLAIN, "mad")
def arithmetic(instruction: Instruction) -> Step:
    """Without a rounding mode, ptxas may fuse a mul and an add. A run does not."""
    name, kind = instruction.name.replace("mad", "fma"), instruction.take_type()
    mode = "rn" if instruction.take("approx", "full") else instruction.take(*MODES) or "rn"
    function = _correctly_rounded(name, kind.element, mode)
    if not function:
        raise instruction.unmodelled()
    sources = [kind] * _SOURCES.get(name, 1)
    if kind.name == "f32" and (narrow := instruction.take("f16", "bf16")):
        sources[:-1] = [TYPES[narrow]] * (len(sources) - 1)
    return _step(instruction, function, kind, *sources)


@float_operation(*_APPROXIMATE)
def approximation(instruction: Instruction) -> Step:
    instruction.need("approx")
    kind, function = instruction.take_type(), _APPROXIMATE[instruction.name]
    return _step(
        instruction, function if kind.name == "f64" else _through_float64(function, kind.element, "rn"), kind, kind
    )


@float_operation("abs", "neg")
def absolute_or_negated(instruction: Instruction) -> Step:
    kind = instruction.take_type()
    return _step(instruction, np.abs if instruction.name == "abs" else np.negative, kind, kind)


@float_operation("copysign")
def copy_sign(instruction: Instruction) -> Step:
    kind = instruction.take_type()
    return instruction.computes(lambda sign, magnitude: np.copysign(magnitude, sign), kind, kind, kind)


def extreme_of(a: Value, b: Value, *, is_least: bool, keeps_nan: bool) -> Value:
    """The lesser or greater of two floats, of which -0 is below +0."""
    choose = ((np.fmax, np.fmin), (np.maximum, np.minimum))[keeps_nan][is_least]
    is_tie = a == b
    if not is_tie.any():
        return choose(a, b)
    return select(is_tie, select(np.signbit(a) == is_least, a, b), choose(a, b))


@float_operation("min", "max")
def extreme(instruction: Instruction) -> Step:
    kind, keeps_nan = instruction.take_type(), bool(instruction.take("NaN"))
    choose = functools.partial(extreme_of, is_least=instruction.name == "min", keeps_nan=keeps_nan)
    xors_signs, takes_magnitudes = instruction.take("xorsign"), instruction.take("abs")

    def function(*sources: Value) -> Value:
        result = functools.reduce(choose, map(np.abs, sources) if takes_magnitudes else sources)
        return select(np.signbit(sources[0]) != np.signbit(sources[1]), -result, result) if xors_signs else result

    return _step(instruction, function, kind, *[kind] * (len(instruction.expect_operands(3, 4)) - 1))
