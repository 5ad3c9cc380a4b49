"""The forms of PTX's scalar instructions, and what each computes for one thread, as the ISA describes them.

A pattern lists its choices in braces. A signature has the types of the results, a colon, and those of the sources.
There T is the opcode's last type, D its first, and W twice T. A reference is given the opcode and the values of the
sources, and gives those of the results. That of a packed form is given one element at a time.
"""

import itertools
import math
import operator
import re
from fractions import Fraction
from typing import NamedTuple

from tests.run import exact_floats as exact

TYPE = re.compile(r"pred|(?:[busf]|bf|tf)\d+(?:x2)?|u?e\dm\d(?:x2)?")
INTEGERS = "{.u16,.u32,.u64,.s16,.s32,.s64}"
MODE, FTZ, SAT = "{.rn,.rz,.rm,.rp}", "{,.ftz}", "{,.sat}"
F16, BF16 = "{.f16,.f16x2}", "{.bf16,.bf16x2}"


def width(name):
    if name.endswith("x2"):
        return 2 * width(name[:-2])
    return {"pred": 1, "e2m1": 4}.get(name) or (8 if "m" in name else int(re.sub(r"\D", "", name)))


def is_float(name):
    return not re.fullmatch(r"pred|[bus]\d+(x2)?", name)


class Opcode(str):
    """`"sat" in opcode` asks for a whole modifier. The types are those of one element."""

    def __init__(self, text):
        self.name, *self.words = text.split(".")
        self.types = [word for word in self.words if TYPE.fullmatch(word)]
        self.first, self.last = (self.types[place].removesuffix("x2") for place in (0, -1))
        self.bits, self.is_signed = width(self.last), self.last[0] == "s"
        self.mode = next((word.rstrip("i") for word in self.words if re.fullmatch("r[nzmp][ia]?", word)), "rn")

    def __contains__(self, word):
        return word in self.words


class Form(NamedTuple):
    opcode: Opcode
    results: list[str]
    sources: list[str]
    reference: object
    # The statement, where it is more than the opcode and its operands in order.
    template: str | None


# By the name of their reference.
FORMS: dict[str, list[Form]] = {}


def expanded(pattern):
    parts = re.split(r"[{}]", pattern)
    return map("".join, itertools.product(*(part.split(",") for part in parts)))


def forms(signature, *patterns, template=None):
    def register(reference):
        for opcode in map(Opcode, itertools.chain(*map(expanded, patterns))):
            names = {"T": opcode.types[-1], "D": opcode.types[0], "W": f"{opcode.last[0]}{2 * opcode.bits}"}
            results, sources = ([names.get(name, name) for name in side.split()] for side in signature.split(":"))
            FORMS.setdefault(reference.__name__, []).append(Form(opcode, results, sources, reference, template))
        return reference

    return register


def clamped(number, name):
    least = -(1 << width(name) - 1) if name[0] == "s" else 0
    return min(max(number, least), least + (1 << width(name)) - 1)


def field(word, start, length, signed=False):
    bits = word >> start & (1 << length) - 1
    return bits - (bits >> length - 1 << length) if signed and length else bits


def from_bits(bits):
    return sum(bit << place for place, bit in enumerate(bits))


# Integers


@forms("T: T T", "{add,sub}" + INTEGERS, "{add,sub}.sat.s32", "add{.u16x2,.s16x2}")
def integer_sum(op, a, b):
    total = a + b if op.name == "add" else a - b
    return clamped(total, "s32") if "sat" in op else total


@forms("T: T T", "mul{.lo,.hi}" + INTEGERS, "mul24{.lo,.hi}{.u32,.s32}")
@forms("T: T T T", "mad{.lo,.hi}" + INTEGERS, "mad24{.lo,.hi}{.u32,.s32}", "{mad,mad24}.hi.sat.s32")
@forms("W: T T", "mul.wide{.u16,.u32,.s16,.s32}")
@forms("W: T T W", "mad.wide{.u16,.u32,.s16,.s32}")
def integer_product(op, a, b, c=0):
    if op.name.endswith("24"):
        total = (field(a, 0, 24, op.is_signed) * field(b, 0, 24, op.is_signed) >> 16 * ("hi" in op)) + c
    else:
        total = (a * b >> op.bits * ("hi" in op)) + c
    return clamped(total, "s32") if "sat" in op else total


_WORDS = "{.u32,.s32,.u64,.s64}"
_AFTER_AN_ADD = "add.cc.u32 {1}, {last}, {last}; {op} {0}, {2}, {3}%s; addc.u32 {1}, 0, 0;"
_AFTER_A_SUB = "sub.cc.u32 {1}, 0x7fffffff, {4}; {op} {0}, {2}, {3}; subc.u32 {1}, 0, 0; neg.s32 {1}, {1};"
_MADS = "{mad.lo.cc,mad.hi.cc,madc.lo,madc.hi,madc.lo.cc,madc.hi.cc}"


@forms("T u32: T T u32", "{add.cc,addc,addc.cc}" + _WORDS, template=_AFTER_AN_ADD % "")
@forms("T u32: T T u32", "{sub.cc,subc,subc.cc}" + _WORDS, template=_AFTER_A_SUB)
@forms("T u32: T T T u32", _MADS + _WORDS, template=_AFTER_AN_ADD % ", {4}")
def with_carry(op, *sources):
    """The top bit of the last source is the carry or borrow before. The second result is the one after."""
    *factors, b, flag = sources
    flag, modulus = flag >> 31, 1 << op.bits
    a = (math.prod(factors) >> op.bits * ("hi" in op)) % modulus
    b = b % modulus + flag * op.name.endswith("c")
    total = a - b if op.name.startswith("sub") else a + b
    return total, not 0 <= total < modulus if "cc" in op else flag


@forms("T u32: T T u32", "subc.cc" + _WORDS, template=_AFTER_AN_ADD % "")
def subtraction_between_additions(op, a, b, flag):
    """In the machine code that ptxas makes, a carry stands for no borrow."""
    difference, borrows = with_carry(op, a, b, flag ^ 1 << 31)
    return difference, not borrows


@forms("T: T T", "{div,rem}" + INTEGERS)
def integer_division(op, a, b):
    """The ISA leaves a division by zero open. A run promises 0."""
    quotient = int(Fraction(a, b)) if b else 0
    return quotient if op.name == "div" or not b else a - quotient * b


@forms("T: T", "{abs,neg}{.s16,.s32,.s64}")
def integer_sign(op, a):
    return abs(a) if op.name == "abs" else -a


@forms("T: T T", "{min,max}" + INTEGERS, "{min,max}{.u16x2,.s16x2,.relu.s16x2,.relu.s32}")
def integer_extreme(op, a, b):
    chosen = min(a, b) if op.name == "min" else max(a, b)
    return max(chosen, 0) if "relu" in op else chosen


@forms("T: T T T", "sad" + INTEGERS)
def sad(op, a, b, c):
    return c + abs(a - b)


def _parts(word, count, name):
    return [field(word, start, 32 // count, name == "s32") for start in range(0, 32, 32 // count)]


@forms("u32: u32 u32 u32", "{dp4a,dp2a.lo,dp2a.hi}{.u32,.s32}{.u32,.s32}")
def dot_product(op, a, b, c):
    return c + sum(map(operator.mul, _parts(a, int(op.name[2]), op.first), _parts(b, 4, op.last)[2 * ("hi" in op) :]))


@forms("u32: u32 u32 u32", "vabsdiff{2,4}{.u32,.s32}{.u32,.s32}{.u32,.s32}{,.add}")
def video_difference(op, a, b, c):
    count = int(op.name[-1])
    parts = [abs(x - y) for x, y in zip(_parts(a, count, op.types[1]), _parts(b, count, op.last), strict=True)]
    bits = 32 // count
    return c + sum(parts) if "add" in op else sum(field(x, 0, bits) << bits * place for place, x in enumerate(parts))


# Bits


@forms("T: T T", "{and,or,xor}{.pred,.b16,.b32,.b64}")
@forms("T: T", "not{.pred,.b16,.b32,.b64}", "cnot{.b16,.b32,.b64}")
def logic(op, a, b=0):
    return {"and": a & b, "or": a | b, "xor": a ^ b, "not": ~a, "cnot": a == 0}[op.name]


@forms("T: T T T", "lop3.b32", template="{op} {0}, {1}, {2}, {3}, ((0xF0 & 0xCC) | 0xAA) ^ 0xF0;")
@forms("T pred: T T T pred", "lop3{.and,.or}.b32", template="{op} {0}|{1}, {2}, {3}, {4}, 0x1A, {5};")
def lop3(op, a, b, c, q=None):
    d = (a & b | c) ^ a
    return d if q is None else (d, bool(d) and q if "and" in op else bool(d) or q)


@forms("T: T u32", "shl{.b16,.b32,.b64}", "shr{.b16,.b32,.b64}", "shr" + INTEGERS)
def shift(op, a, amount):
    return a << min(amount, op.bits) if op.name == "shl" else a >> amount


@forms("T: T T u32", "shf{.l,.r}{.clamp,.wrap}.b32")
def funnel_shift(op, a, b, amount):
    amount = min(amount, 32) if "clamp" in op else amount % 32
    return (b << 32 | a) >> (32 - amount if "l" in op else amount)


@forms("u32: T", "{popc,clz}{.b32,.b64}")
@forms("T: T", "brev{.b32,.b64}")
def all_bits(op, a):
    digits = f"{a:0{op.bits}b}"
    return {"popc": digits.count("1"), "clz": (digits + "1").index("1"), "brev": int(digits[::-1], 2)}[op.name]


@forms("u32: T", "bfind{,.shiftamt}" + _WORDS)
def bfind(op, a):
    place = max(a, ~a).bit_length() - 1
    return op.bits - 1 - place if "shiftamt" in op and place >= 0 else place


@forms("T: T u32 s32", "fns.b32", template="and.b32 {2}, {2}, 31; rem.s32 {3}, {3}, 5; {op} {0}, {1}, {2}, {3};")
def fns(op, mask, base, offset):
    base, offset = base % 32, int(math.fmod(offset, 5))
    places = {0: [base], 1: range(base, 32), -1: range(base, -1, -1)}[(offset > 0) - (offset < 0)]
    return [*(place for place in places if mask >> place & 1), *[-1] * 5][max(abs(offset) - 1, 0)]


@forms("T: T u32 u32", "bfe" + _WORDS)
def bfe(op, a, start, length):
    start, length = start % 256, length % 256
    sign = a >> min(start + length - 1, op.bits - 1) & 1 if op.is_signed and length else 0
    return from_bits(a >> start + i & 1 if i < length and start + i < op.bits else sign for i in range(op.bits))


@forms("T: T T u32 u32", "bfi{.b32,.b64}")
def bfi(op, a, b, start, length):
    start, length = start % 256, length % 256
    return from_bits((a >> i - start if start <= i < start + length else b >> i) & 1 for i in range(op.bits))


@forms("T: T u32", "szext{.clamp,.wrap}{.u32,.s32}")
def szext(op, a, length):
    return field(a, 0, min(length, 32) if "clamp" in op else length % 32, op.is_signed)


@forms("T: u32 u32", "bmsk{.clamp,.wrap}.b32")
def bmsk(op, start, length):
    start, length = (start, length) if "clamp" in op else (start % 32, length % 32)
    return from_bits(start <= i < start + length for i in range(32))


# The source of bytes 3, 2, 1 and 0, for each value of the selector's low two bits.
_BYTE_SOURCES = {
    "f4e": "3210 4321 5432 6543",
    "b4e": "5670 6701 7012 0123",
    "rc8": "0000 1111 2222 3333",
    "ecl": "3210 3211 3222 3333",
    "ecr": "0000 1110 2210 3210",
    "rc16": "1010 3232 1010 3232",
}


@forms("T: T T T", "prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}")
def prmt(op, a, b, c):
    digits = _BYTE_SOURCES[op.words[1]].split()[c % 4] if op.words[1:] else f"{c % 65536:04x}"
    data = (b << 32 | a).to_bytes(8, "little")
    return int.from_bytes([*data, *(255 * (byte > 127) for byte in data)][int(digit, 16)] for digit in digits)


# Floats


def finished(op, result, name):
    """A zero that .sat or .relu clamps is taken to be positive."""
    result = exact.flushed(result, name) if "ftz" in op and (op.name != "cvt" or name == "f32") else result
    if "sat" in op:
        return min(result, 1.0) if result > 0 else 0.0
    return 0.0 if "relu" in op and result <= 0 else result


def prepared(op, *sources):
    return [exact.flushed(x, op.last) if "ftz" in op else x for x in sources]


_ROUNDED = [MODE + FTZ + SAT + ".f32", MODE + FTZ + ".f32x2", MODE + ".f64", ".rn" + FTZ + SAT + F16, ".rn" + BF16]


@forms("T: T T", *("{add,sub,mul}" + rest for rest in _ROUNDED), "{add,sub,mul}{.f16,.bf16,.f32,.f32x2,.f64}")
@forms("D: T D", "{add,sub}{,.rn,.rz,.rm,.rp}" + SAT + ".f32{.f16,.bf16}")
def float_sum_or_product(op, a, b):
    a, b = prepared(op, a, b)
    if op.name == "mul":
        return finished(op, exact.product(a, b, op.first, op.mode), op.first)
    return finished(op, exact.fma(b, 1.0 if op.name == "add" else -1.0, a, op.first, op.mode), op.first)


@forms("T: T T T", *("fma" + rest for rest in _ROUNDED), "fma.rn" + FTZ + ".relu" + F16, "fma.rn.relu" + BF16)
@forms("T: T T T", "mad" + MODE + "{.f32,.ftz.sat.f32,.f64}")
@forms("D: T T D", "fma" + MODE + SAT + ".f32{.f16,.bf16}")
def fma(op, *sources):
    return finished(op, exact.fma(*prepared(op, *sources), op.first, op.mode), op.first)


_QUOTIENTS = MODE + "{.f32,.ftz.f32,.f64}", ".approx" + FTZ + ".f32"


@forms("T: T T", *("div" + rest for rest in _QUOTIENTS), "div.full" + FTZ + ".f32")
@forms("T: T", *("rcp" + rest for rest in _QUOTIENTS))
def float_division(op, *sources):
    a, b = [1.0, *prepared(op, *sources)][-2:]
    if op.name == "div" and "approx" in op and 2**126 < abs(b) < 2**128:
        return a * math.copysign(0, b)
    return finished(op, exact.quotient(a, b, op.last, op.mode), op.last)


@forms("T: T", *("sqrt" + rest for rest in _QUOTIENTS))
def sqrt(op, a):
    return exact.root(*prepared(op, a), op.last, op.mode)


def _approximated(name, x):
    if math.isnan(x) or (name in ("sin", "cos") and math.isinf(x)) or (name in ("lg2", "rsqrt") and x < 0):
        return math.nan
    if name == "rsqrt":
        return exact.quotient(1.0, math.sqrt(x), "f64", "rn")
    if name == "lg2":
        return math.log2(x) if x else -math.inf
    return 2 ** min(x, 1000.0) if name == "ex2" else getattr(math, name)(x)


@forms("T: T", "{sin,cos,lg2,ex2,rsqrt}.approx" + FTZ + ".f32", "rsqrt.approx.f64", "tanh.approx.f32")
@forms("T: T", "{ex2,tanh}.approx" + F16, "{ex2.approx.ftz,tanh.approx}" + BF16)
def approximation(op, a):
    """The ISA only bounds the error. A run promises the nearest result."""
    return finished(op, exact.rounded(_approximated(op.name, *prepared(op, a)), op.last), op.last)


@forms("b64: b64", "{rcp,rsqrt}.approx.ftz.f64", template="{op} {0}, {1}; and.b64 {0}, {0}, 0x7ff00000ffffffff;")
def gross_approximation(op, a):
    """Of the result, only the exponent and the low word are compared."""
    (x,) = prepared(op, exact.decoded(a >> 32 << 32, "f64"))
    result = exact.flushed(
        abs(exact.quotient(1.0, x, "f64", "rn") if op.name == "rcp" else _approximated("rsqrt", x)), "f64"
    )
    return (math.frexp(result)[1] + 1022 if 0 < result < math.inf else 2047 * (result != 0)) << 52


@forms("T: T", "{abs,neg}" + FTZ + "{.f16,.f16x2,.f32}", "{abs,neg}{.bf16,.bf16x2,.f64}")
@forms("T: T T", "copysign{.f32,.f64}")
def float_sign(op, *sources):
    a, *rest = prepared(op, *sources)
    return math.copysign(rest[0], a) if rest else {"abs": abs(a), "neg": -a}[op.name]


_EXTREME = "{min,max}{,.NaN}{,.xorsign.abs}"


@forms("T: T T", _EXTREME + FTZ + "{.f16,.f16x2,.f32}", _EXTREME + BF16, "{min,max}.f64")
@forms("T: T T T", "{min,max}" + FTZ + "{,.NaN}{,.abs}.f32")
def float_extreme(op, *sources):
    numbers = [abs(x) if "abs" in op else x for x in prepared(op, *sources) if not math.isnan(x)]
    if not numbers or ("NaN" in op and len(numbers) < len(sources)):
        return math.nan
    chosen = (min if op.name == "min" else max)(numbers, key=lambda x: (x, not exact.is_negative(x)))
    return -chosen if "xorsign" in op and exact.is_negative(sources[0]) != exact.is_negative(sources[1]) else chosen


# Comparisons

_FLOAT_TESTS = "{.eq,.ne,.lt,.le,.gt,.ge,.equ,.neu,.ltu,.leu,.gtu,.geu,.num,.nan}"
_ORDERINGS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


def holds(op, a, b):
    test, (a, b) = op.words[0], prepared(op, a, b)
    if a != a or b != b:
        return test == "nan" or test.endswith("u")
    return test == "num" if test in ("num", "nan") else getattr(operator, _ORDERINGS.get(test, test[:2]))(a, b)


def combined(op, outcome, c):
    return {"and": outcome and c, "or": outcome or c, "xor": outcome != c}.get(op.words[1], outcome)


@forms("pred: T T", "setp" + _FLOAT_TESTS + "{.f16,.ftz.f16,.bf16,.f32,.ftz.f32,.f64}")
@forms("pred: T T", "setp{.eq,.ne,.lt,.le,.gt,.ge}" + INTEGERS, "setp{.eq,.ne}{.b16,.b32,.b64}")
@forms("pred: T T", "setp{.lo,.ls,.hi,.hs}{.u16,.u32,.u64}")
@forms("pred: T T pred", "setp.le{.and,.or,.xor}{.s32,.f16,.f64}")
def setp(op, a, b, c=None):
    return combined(op, holds(op, a, b), c)


@forms("pred pred: T T pred", "setp.lt{.and,.or,.xor}{.s32,.f32}", template="{op} {0}|{1}, {2}, {3}, !{4};")
@forms("pred pred: T T pred", "setp{.lt.s64,.geu.f32}", template="{op} {0}|{1}, {2}, {3};")
def setp_and_its_opposite(op, a, b, c):
    return combined(op, holds(op, a, b), not c), combined(op, not holds(op, a, b), not c)


@forms("pred pred: b32 b32 pred", "setp{.lt,.gtu}{.f16x2,.ftz.f16x2,.bf16x2}", template="{op} {0}|{1}, {2}, {3};")
@forms("pred pred: b32 b32 pred", "setp.ge{.and,.xor}{.f16x2,.bf16x2}", template="{op} {0}|{1}, {2}, {3}, {4};")
def setp_of_pairs(op, a, b, c):
    halves = ([exact.decoded(field(word, start, 16), op.last) for word in (a, b)] for start in (0, 16))
    return tuple(combined(op, holds(op, *pair), c) for pair in halves)


_SET = ["{.u32,.s32,.f32,.f16,.bf16}{.u16,.s64,.f32,.f64}", "{.u16,.s16,.u32}{.f16,.bf16}", ".ftz.u32.f32", ".f16.f16"]
_SET += [FTZ + ".f16x2.f16x2", ".bf16x2.bf16x2", ".bf16.bf16"]


@forms("D: T T", *("set.lt" + rest for rest in _SET), "set" + _FLOAT_TESTS + ".f16x2.f16x2")
@forms("D: T T pred", "set.ge{.and,.or,.xor}{.u32.s32,.f32.f64,.f16x2.f16x2}")
@forms("u16x2: T T", "set{.lt,.neu}{.u32,.s32}{.f16x2,.bf16x2}")
def set_(op, a, b, c=None):
    outcome = combined(op, holds(op, a, b), c)
    return float(outcome) if is_float(op.first) else -outcome


@forms("T: T T pred", "selp{.b16,.s32,.u64,.f32,.f64}")
@forms("D: D D T", "slct{.b16,.s32,.u64,.f32,.f64}{.s32,.f32}", "slct.ftz{.u32,.f32}.f32")
def selection(op, a, b, c):
    return a if (c if op.name == "selp" else prepared(op, c)[0] >= 0) else b


@forms("pred: T", "testp{.finite,.infinite,.number,.notanumber,.normal,.subnormal}{.f32,.f64}")
def property_of_a_float(op, a):
    is_subnormal = 0 < abs(a) < exact.FORMATS[op.last].least_normal
    classes = {"finite": math.isfinite(a), "infinite": math.isinf(a), "number": a == a, "notanumber": a != a}
    return {**classes, "subnormal": is_subnormal, "normal": math.isfinite(a) and not is_subnormal}[op.words[0]]


# Conversions

_ALL_INTEGERS = "{.u8,.s8," + INTEGERS[1:]
_WHOLE, _FLOATS = "{.rni,.rzi,.rmi,.rpi}", "{.f16,.bf16,.f32,.f64}"
_NARROW = "{.e4m3x2,.e5m2x2,.e2m3x2,.e3m2x2,.e2m1x2}"
_FINITE = "{,.relu}{,.satfinite}"


@forms("D: T", "cvt" + _ALL_INTEGERS * 2, "cvt.sat{.u8,.s8,.u16,.s16}{.u32,.s32,.u64,.s64}")
@forms("D: T", "cvt.sat{.u32.s32,.s32.u32,.u64.s8,.u64.s64,.s64.u64,.s32.s64,.u32.u64,.s8.u8}")
def between_integers(op, a):
    return clamped(a, op.first) if "sat" in op else a


@forms("D: T", "cvt" + MODE + _FLOATS + _ALL_INTEGERS, "cvt.rn.sat{.f16,.f32,.f64}.s32", "cvt.rn.ftz.f32.s32")
def integer_to_float(op, a):
    return finished(op, exact.rounded(a, op.first, op.mode), op.first)


def _source_of_cvt(op, a):
    return exact.flushed(a, "f32") if "ftz" in op and op.last == "f32" else a


def _whole(op, a):
    return math.copysign(exact.to_whole(abs(Fraction(a)), op.mode, a < 0), a) if math.isfinite(a) else a


@forms("D: T", "cvt" + _WHOLE + _ALL_INTEGERS + _FLOATS, "cvt" + _WHOLE + ".ftz" + SAT + "{.s32,.u64}.f32")
def float_to_integer(op, a):
    if math.isnan(a):
        return 1 << width(op.first) - 1 if op.last == "f64" or width(op.first) == 64 else 0
    return int(clamped(_whole(op, _source_of_cvt(op, a)), op.first))


@forms("T: T", "cvt" + _WHOLE + "{.f16.f16,.bf16.bf16,.f32.f32,.ftz.f32.f32,.sat.f32.f32,.f64.f64}")
def float_to_whole_float(op, a):
    return finished(op, _whole(op, _source_of_cvt(op, a)), op.first)


def _narrowed(op, a, mode):
    if math.isnan(a) and op.first in ("e2m1", "e2m3", "e3m2"):
        return exact.FORMATS[op.first].largest
    result = exact.rounded(a, op.first, mode)
    if "satfinite" in op and math.isinf(result):
        result = math.copysign(exact.FORMATS[op.first].largest, result)
    return finished(op, result, op.first)


@forms("D: T", "cvt" + MODE + "{.f16,.bf16}{.f32,.f64}", "cvt" + MODE + FTZ + SAT + "{.f32.f64,.f16.f32}")
@forms("D: T", "cvt{,.rn,.rz,.rm,.rp}{.f16.bf16,.bf16.f16}", "cvt{.f32.bf16,.ftz.f32.bf16,.f64.bf16}")
@forms("D: T", "cvt" + SAT + "{.f16.f16,.f32.f16,.f64.f16,.f32.f32,.ftz.f32.f32,.f64.f32,.ftz.f64.f32,.f64.f64}")
@forms("D: T", "cvt{.rn,.rz}" + _FINITE + "{.f16,.bf16,.tf32}.f32", "cvt.rna{,.satfinite}.tf32.f32")
@forms("D: T T", "cvt{.rn,.rz}" + _FINITE + "{.f16x2,.bf16x2}.f32", "cvt.rn.satfinite{,.relu}" + _NARROW + ".f32")
@forms("D: T", "cvt.rn.satfinite{,.relu}" + _NARROW + "{.f16x2,.bf16x2}", "cvt.rn.bf16x2.ue8m0x2")
@forms("D: T", "cvt.rn{,.relu}.f16x2" + _NARROW, "cvt.rn" + _FINITE + ".bf16x2" + _NARROW)
@forms("D: T ue8m0x2", "cvt.rn" + _FINITE + ".scaled::n2::ue8m0.bf16x2" + _NARROW)
def between_floats(op, a, scale=1.0):
    return _narrowed(op, _source_of_cvt(op, a) * scale, op.mode)


@forms("D: T T u16x2", "cvt.rs" + _FINITE + "{.f16x2,.bf16x2}.f32")
def stochastic_rounding(op, a, random):
    if not a or not math.isfinite(a):
        return _narrowed(op, a, "rn")
    magnitude, steps = abs(Fraction(a)), 2 ** {"f16": 13, "bf16": 16}[op.first]
    unit = exact.last_place(magnitude, op.first)
    kept, dropped = divmod(int(magnitude / unit * steps), steps)
    return _narrowed(op, math.copysign((kept + (dropped + random % steps >= steps)) * unit, a), "rn")


@forms("D: T T", "cvt{.rz,.rp}{,.satfinite}.ue8m0x2.f32")
@forms("D: T", "cvt{.rz,.rp}{,.satfinite}.ue8m0x2.bf16x2")
def to_a_power_of_two(op, a):
    powers = [2.0**exponent for exponent in range(-127, 128)]
    if math.isnan(a) or (math.isinf(a) and "satfinite" not in op):
        return math.nan
    if op.mode == "rz":
        return max((power for power in powers if power <= abs(a)), default=powers[0])
    return min((power for power in powers if power >= abs(a)), default=powers[-1] if "satfinite" in op else math.nan)


@forms("u32: s32 s32", "cvt.pack.sat{.u16,.s16}.s32")
@forms("u32: s32 s32 b32", "cvt.pack.sat{.u2,.s2,.u4,.s4,.u8,.s8}.s32.b32")
def pack_integers(op, a, b, c=0):
    bits = width(op.first)
    return (c << bits | field(clamped(a, op.first), 0, bits)) << bits | field(clamped(b, op.first), 0, bits)
