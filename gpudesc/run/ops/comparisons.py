"""Comparisons, and choices between two values."""

import operator
from collections.abc import Callable

import numpy as np

from gpudesc.run.machine.threads import Strand
from gpudesc.run.ops.registry import operation
from gpudesc.run.program.instruction import RunInstruction
from gpudesc.run.program.kernel import Step
from gpudesc.run.rounding import flushed
from gpudesc.run.values import (
    BIT_TYPES,
    FLOAT_TYPES,
    INTEGER_TYPES,
    PRED,
    TYPES,
    ScalarType,
    Value,
    float_limits,
    packed,
    select,
    unpacked,
)

Test = Callable[[Value, Value], Value]

_ORDERINGS: dict[str, Test] = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_INTEGER_TESTS = _ORDERINGS | {"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge}
# With a NaN, the plain tests fail and those that end in u hold.
_FLOAT_TESTS: dict[str, Test] = _ORDERINGS | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": operator.ne,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: ~(np.isnan(a) | np.isnan(b)),
    "nan": lambda a, b: np.isnan(a) | np.isnan(b),
}
_COMBINATIONS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_COMPARED = (*BIT_TYPES, *INTEGER_TYPES, *FLOAT_TYPES)


def _test(instruction: RunInstruction, kind: ScalarType) -> Test:
    tests = _FLOAT_TESTS if kind.is_float else _INTEGER_TESTS
    test = tests[instruction.need(*tests)]
    return (lambda a, b: test(flushed(a), flushed(b))) if kind.is_float and instruction.take("ftz") else test


def _outcomes(instruction: RunInstruction, kind: ScalarType, test: Test) -> Callable[[Strand], list[Value]]:
    """The test and its opposite, or that of each element of a pair. Each is then combined with a third source."""
    combine = _COMBINATIONS.get(instruction.take(*_COMBINATIONS) or "")
    _, *sources = instruction.expect_operands(4 if combine else 3)
    read_a, read_b, *read_c = map(instruction.source, sources, (kind, kind, PRED))

    def outcomes(strand: Strand) -> list[Value]:
        a, b = read_a(strand.registers), read_b(strand.registers)
        pair = (
            list(map(test, unpacked(a, kind), unpacked(b, kind)))
            if kind.elements > 1
            else [holds := test(a, b), ~holds]
        )
        return [combine(each, read_c[0](strand.registers)) for each in pair] if combine else pair

    return outcomes


@operation("setp")
def set_predicate(instruction: RunInstruction) -> Step:
    kind = TYPES[instruction.need(*_COMPARED)]
    test, results = _test(instruction, kind), instruction.expect_operands(3, 4)[0].split("|")
    if len(results) == 1 and len(instruction.operands) == 3 and kind.elements == 1:
        return instruction.computes(test, PRED, kind, kind)
    outcomes, writers = _outcomes(instruction, kind, test), [instruction.result(text.strip(), PRED) for text in results]

    def step(strand: Strand) -> None:
        for write, outcome in zip(writers, outcomes(strand), strict=False):
            write(strand.registers, outcome)

    return step


@operation("set")
def set_value(instruction: RunInstruction) -> Step:
    """True is 1.0 in a float, and all ones in an integer."""
    result, kind = TYPES[instruction.need(*_COMPARED)], TYPES[instruction.need(*_COMPARED)]
    if result.is_float and result.elements != kind.elements:
        raise instruction.unmodelled()
    outcomes = _outcomes(instruction, kind, _test(instruction, kind))
    write, bits = instruction.result(instruction.operands[0], result.raw), result.bits // kind.elements
    true = result.dtype(1) if result.is_float else np.dtype(f"u{bits // 8}").type((1 << bits) - 1)

    def step(strand: Strand) -> None:
        elements = [select(holds, true, type(true)(0)) for holds in outcomes(strand)[: kind.elements]]
        write(strand.registers, packed(elements, result.bits))

    return step


@operation("selp")
def select_by_predicate(instruction: RunInstruction) -> Step:
    kind = TYPES[instruction.need(*_COMPARED)]
    return instruction.computes(lambda a, b, holds: select(holds, a, b), kind, kind, kind, PRED)


@operation("slct")
def select_by_sign(instruction: RunInstruction) -> Step:
    kind, tested = TYPES[instruction.need(*_COMPARED)], TYPES[instruction.need("s32", "f32")]
    prepared = flushed if tested.is_float and instruction.take("ftz") else operator.pos
    return instruction.computes(lambda a, b, c: select(prepared(c) >= 0, a, b), kind, kind, kind, tested)


def _is_subnormal(a: Value) -> Value:
    return (a != 0) & (abs(a) < float_limits(a.dtype).smallest_normal)


_CLASSES: dict[str, Callable[[Value], Value]] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: ~np.isnan(a),
    "notanumber": np.isnan,
    "normal": lambda a: np.isfinite(a) & ~_is_subnormal(a),
    "subnormal": _is_subnormal,
}


@operation("testp")
def test_class(instruction: RunInstruction) -> Step:
    return instruction.computes(_CLASSES[instruction.need(*_CLASSES)], PRED, TYPES[instruction.need("f32", "f64")])
