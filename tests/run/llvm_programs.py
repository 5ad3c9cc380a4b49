"""Random programs in LLVM IR. Each is a function of one thread's inputs, with no undefined behaviour or poison.

A NaN's sign and payload differ between machines, so they never reach an integer or another number's sign.
"""

from typing import NamedTuple

from hypothesis import strategies as st

# The inputs and the outputs are tables with a cell of 16 bytes for each thread.
THREADS, CELL = 80, 16
ROWS_OF_A_TYPE = 3

INTEGERS = {f"i{bits}": bits for bits in (32, 64, 16, 8, 1, 128)}
FLOATS = {"float": 32, "double": 64, "half": 16, "bfloat": 16}
BITS = INTEGERS | FLOATS
PTX_NAMES = {"float": "f32", "double": "f64", "half": "f16", "bfloat": "bf16"}


class Type(NamedTuple):
    element: str
    lanes: int = 1

    def __str__(self):
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"

    @property
    def bits(self):
        return BITS[self.element]

    @property
    def suffix(self):
        """As the names of intrinsics have it."""
        return f"v{self.lanes}" * (self.lanes > 1) + PTX_NAMES.get(self.element, self.element)

    def of(self, element):
        return Type(element, self.lanes)

    def splat(self, constant):
        return str(constant) if self.lanes == 1 else f"splat ({self.element} {constant})"


I1, I32 = Type("i1"), Type("i32")
VECTORS = [Type(name, 2) for name in ("half", "bfloat", "float", "i16", "i32", "i8", "double")]
TYPES = [*map(Type, BITS), I32, Type("i64"), Type("float"), *VECTORS, Type("i8", 4), Type("half", 4), Type("float", 4)]
INTEGER_TYPES = [each for each in TYPES if each.element in INTEGERS]
FLOAT_TYPES = [each for each in TYPES if each.element in FLOATS]
INTEGER_TESTS = ["eq", "ne", *(sign + test for sign in "su" for test in ("lt", "le", "gt", "ge"))]
FLOAT_TESTS = ["ord", "uno", *(order + test for order in "ou" for test in ("eq", "ne", "lt", "le", "gt", "ge"))]


class Program(NamedTuple):
    """`text` defines @program(inputs, outputs, thread). `outputs` has the type of each row that it writes."""

    text: str
    outputs: list[Type]
    optimised: bool
    target: str
    seed: int


class Writer:
    """Writes one function. `values` has those that dominate the present block."""

    def __init__(self, draw, functions, outputs):
        self.draw, self.functions, self.outputs = draw, functions, outputs
        self.lines, self.allocas, self.values = [], [], []
        self.block, self.count, self.depth = "entry", 0, 0

    def choose(self, options):
        return self.draw(st.sampled_from(options))

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def emit(self, text):
        self.lines.append(f"%{(name := self.name())} = {text}")
        return f"%{name}"

    def start(self, block):
        self.lines.append(f"{block}:")
        self.block = block

    def intrinsic(self, name, kind, *operands, result=None, flag=""):
        arguments = ", ".join(f"{kind} {each}" for each in operands)
        return self.emit(f"call {result or kind} @llvm.{name}.{kind.suffix}({arguments}{flag})")

    def cell(self, table, row, thread="%thread"):
        index = self.emit(f"add i32 {thread}, {row * THREADS}")
        return self.emit(f"getelementptr [{CELL} x i8], ptr {table}, i32 {index}")

    def value(self, kind):
        """An earlier result, an input of this thread, an input of all threads, or a constant."""
        known = [name for each, name in reversed(self.values) if each == kind]
        source = self.choose(["known", "known", "known", "own", "own", "uniform", "constant"])
        if source == "known" and known:
            return self.choose(known[:4])
        if source == "constant" and kind.element in FLOATS:
            return kind.splat(self.choose(["1.0", "0.0", "-0.0", "-1.5", "0.25", "256.0", "0x7FF0000000000000"]))
        if source == "constant":
            power = 1 << self.draw(st.integers(0, kind.bits - 1))
            return kind.splat(self.choose([power, power - 1, -power, 3, 7, 10, 255]) % (1 << kind.bits))
        row = list(BITS).index(kind.element) * ROWS_OF_A_TYPE + self.draw(st.integers(0, ROWS_OF_A_TYPE - 1))
        thread = self.draw(st.integers(0, THREADS - 1)) if source == "uniform" else "%thread"
        loaded = self.emit(f"load {I32 if kind == I1 else kind}, ptr {self.cell('%in', row, thread)}, align {CELL}")
        return self.emit(f"trunc i32 {loaded} to i1") if kind == I1 else loaded

    def number(self, kind):
        """A value that is no NaN."""
        value = self.value(kind)
        if kind.element in INTEGERS:
            return value
        is_nan = self.emit(f"fcmp uno {kind} {value}, {value}")
        return self.emit(f"select {kind.of('i1')} {is_nan}, {kind} {kind.splat('2.0')}, {kind} {value}")

    def below(self, limit, kind=I32):
        return self.emit(f"and {kind} {self.value(kind)}, {kind.splat(limit - 1)}")

    def output(self, kind, value):
        if kind == I1:
            kind, value = I32, self.emit(f"zext i1 {value} to i32")
        self.lines.append(f"store {kind} {value}, ptr {self.cell('%out', len(self.outputs))}, align {CELL}")
        self.outputs.append(kind)

    def statements(self, most):
        for _ in range(self.draw(st.integers(most // 3, most))):
            kind, value = self.choose(COMPUTATIONS * 2 + STRUCTURES * (self.depth < 3))(self)
            self.values.append((kind, value))
            # A result that is not stored can be fused with its use.
            if self.draw(st.integers(0, 3)) < 3:
                self.output(kind, value)

    def nested(self, kind, *known):
        """Writes statements whose results go out of scope, and gives one of them."""
        outer = self.values
        self.values, self.depth = [*outer, *known], self.depth + 1
        self.statements(4)
        result = self.value(kind)
        self.values, self.depth = outer, self.depth - 1
        return result

    def define(self, header, ending):
        lines = [f"define {header} {{", "entry:", *self.allocas, *self.lines, ending, "}"]
        self.functions.append("\n".join(lines))

    # Each of the following writes a statement, and gives its type and its result.

    def integer_operation(self):
        kind, name = self.choose(INTEGER_TYPES), self.choose(["add", "sub", "mul", "and", "or", "xor"])
        return kind, self.emit(f"{name} {kind} {self.value(kind)}, {self.value(kind)}")

    def shift(self):
        kind, name = self.choose(INTEGER_TYPES), self.choose(["shl", "lshr", "ashr"])
        return kind, self.emit(f"{name} {kind} {self.value(kind)}, {self.below(kind.bits, kind)}")

    def bit_field(self):
        kind = self.choose([I32, Type("i64")])
        start, length = (self.draw(st.integers(1, kind.bits - 1)) for _ in range(2))
        if self.draw(st.booleans()):
            return kind, self.emit(f"ashr {kind} {self.emit(f'shl {kind} {self.value(kind)}, {start}')}, {length}")
        return kind, self.emit(f"and {kind} {self.emit(f'lshr {kind} {self.value(kind)}, {start}')}, {2**length - 1}")

    def division(self):
        kind = self.choose([each for each in INTEGER_TYPES if 1 < each.bits < 128])
        a, b, flags = self.value(kind), self.value(kind), kind.of("i1")
        is_0_or_minus_1 = self.emit(f"icmp ult {kind} {self.emit(f'add {kind} {b}, {kind.splat(1)}')}, {kind.splat(2)}")
        b = self.emit(f"select {flags} {is_0_or_minus_1}, {kind} {kind.splat(1)}, {kind} {b}")
        return kind, self.emit(f"{self.choose(['udiv', 'sdiv', 'urem', 'srem'])} {kind} {a}, {b}")

    def wide_product(self):
        kind, extend = Type(self.choose(["i32", "i16", "i64"])), self.choose(["zext", "sext"])
        wide = Type(f"i{2 * kind.bits}")
        a, b = (self.emit(f"{extend} {kind} {self.value(kind)} to {wide}") for _ in range(2))
        product = self.emit(f"mul {wide} {a}, {b}")
        if self.draw(st.booleans()):
            return wide, self.emit(f"add {wide} {product}, {self.value(wide)}")
        return kind, self.emit(f"trunc {wide} {self.emit(f'lshr {wide} {product}, {kind.bits}')} to {kind}")

    def integer_intrinsic(self):
        kind = self.choose([each for each in INTEGER_TYPES if each.bits > 1])
        # LLVM 22 aborts on a bswap of <2 x i32>.
        sources = dict.fromkeys(
            ["ctpop", "bitreverse", "ctlz", "cttz", "abs", *["bswap"] * (kind.bits > 8 and kind.lanes == 1)], 1
        )
        sources |= dict.fromkeys(["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"], 2)
        name, count = self.choose([*sources.items(), ("fshl", 3), ("fshr", 3)])
        flag = ", i1 false" * (name in ("ctlz", "cttz", "abs"))
        return kind, self.intrinsic(name, kind, *[self.value(kind) for _ in range(count)], flag=flag)

    def overflow(self):
        kind, name = (
            Type(self.choose(["i32", "i64", "i16", "i8"])),
            self.choose("su") + self.choose(["add", "sub", "mul"]),
        )
        pair = f"{{{kind}, i1}}"
        both = self.intrinsic(f"{name}.with.overflow", kind, self.value(kind), self.value(kind), result=pair)
        return I1, self.emit(f"extractvalue {pair} {both}, 1")

    def float_operation(self):
        kind, name = self.choose(FLOAT_TYPES), self.choose(["fadd", "fsub", "fmul", "fdiv"])
        return kind, self.emit(f"{name} {kind} {self.value(kind)}, {self.value(kind)}")

    def float_intrinsic(self):
        kind = self.choose(FLOAT_TYPES)
        sources = dict.fromkeys(["sqrt", "fabs", "fneg", "floor", "ceil", "trunc", "roundeven", "round"], 1)
        sources |= dict.fromkeys(["minimum", "maximum", "minimumnum", "maximumnum", "copysign"], 2)
        # The host computes a 16-bit fma in a wider type, and so rounds twice.
        name, count = self.choose([*sources.items(), *[("fma", 3)] * 3 * (kind.bits > 16)])
        operands = [self.number(kind) if name == "copysign" else self.value(kind) for _ in range(count)]
        return kind, self.emit(f"fneg {kind} {operands[0]}") if name == "fneg" else self.intrinsic(
            name, kind, *operands
        )

    def condition(self, kind=None):
        kind = kind or Type(self.choose(list(BITS)))
        test = f"fcmp {self.choose(FLOAT_TESTS)}" if kind.element in FLOATS else f"icmp {self.choose(INTEGER_TESTS)}"
        return kind.of("i1"), self.emit(f"{test} {kind} {self.value(kind)}, {self.value(kind)}")

    def select(self):
        kind = self.choose(TYPES)
        flags, holds = self.condition(self.choose([None, kind]))
        return kind, self.emit(f"select {flags} {holds}, {kind} {self.value(kind)}, {kind} {self.value(kind)}")

    def cast(self):
        source = self.choose(TYPES)
        result = self.choose([each for each in TYPES if each.lanes == source.lanes and each.element != source.element])
        value, names = self.value(source), {source.element, result.element}
        if names <= INTEGERS.keys():
            name = "trunc" if result.bits < source.bits else self.choose(["zext", "sext"])
        elif names == {"half", "bfloat"} or "i128" in names or result == I1:
            return source, value
        elif names <= FLOATS.keys():
            name = "fptrunc" if result.bits < source.bits else "fpext"
        elif source.element in FLOATS:
            return result, self.intrinsic(f"fpto{self.choose('su')}i.sat.{result.suffix}", source, value, result=result)
        else:
            name = self.choose(["sitofp", "uitofp"])
        # The host goes to bfloat by way of float, and so rounds twice unless that holds the source. For NVPTX,
        # LLVM 22 converts a signed i1 to bfloat as if it were unsigned.
        if result.element == "bfloat" and source.element not in ("i8", "i16", "float"):
            return source, value
        return result, self.emit(f"{name} {source} {value} to {result}")

    def bitcast(self):
        source = self.choose(TYPES)
        result = self.choose([each for each in TYPES if each.bits * each.lanes == source.bits * source.lanes])
        return result, self.emit(f"bitcast {source} {self.number(source)} to {result}")

    def lanes(self):
        kind = self.choose([each for each in TYPES if each.lanes > 1])
        vector, element = self.value(kind), Type(kind.element)
        name = self.choose(["extractelement", "insertelement", "shufflevector"])
        if name == "shufflevector":
            mask = ", ".join(f"i32 {self.draw(st.integers(0, 2 * kind.lanes - 1))}" for _ in range(kind.lanes))
            return kind, self.emit(f"{name} {kind} {vector}, {kind} {self.value(kind)}, {kind.of('i32')} <{mask}>")
        index = self.below(kind.lanes) if self.draw(st.booleans()) else self.choose(range(kind.lanes))
        if name == "extractelement":
            return element, self.emit(f"{name} {kind} {vector}, i32 {index}")
        return kind, self.emit(f"{name} {kind} {vector}, {element} {self.value(element)}, i32 {index}")

    def local_array(self):
        kind, array = self.choose(TYPES), f"%{self.name()}"
        self.allocas.append(f"{array} = alloca [4 x {kind}], align {CELL}")
        for index in (0, 1, 2, 3, self.below(4)):
            place = self.emit(f"getelementptr {kind}, ptr {array}, i32 {index}")
            self.lines.append(f"store {kind} {self.value(kind)}, ptr {place}")
        place = self.emit(f"getelementptr {kind}, ptr {array}, i32 {self.below(4)}")
        return kind, self.emit(f"load {kind}, ptr {place}")

    def _arms(self, labels):
        kind, join, ends = self.choose(TYPES), self.name(), []
        for label in labels:
            self.start(label)
            ends.append(f"[{self.nested(kind)}, %{self.block}]")
            self.lines.append(f"br label %{join}")
        self.start(join)
        return kind, self.emit(f"phi {kind} {', '.join(ends)}")

    def branch(self):
        labels = self.name(), self.name()
        self.lines.append(f"br i1 {self.condition()[1]}, label %{labels[0]}, label %{labels[1]}")
        return self._arms(labels)

    def switch(self):
        default, *labels = (self.name() for _ in range(self.draw(st.integers(2, 7))))
        cases = " ".join(f"i32 {case}, label %{label}" for case, label in enumerate(labels))
        self.lines.append(f"switch i32 {self.below(8)}, label %{default} [{cases}]")
        return self._arms([default, *labels])

    def loop(self):
        """Each thread has its own number of trips, and may also leave early."""
        kind = self.choose(TYPES)
        head, latch, after, trip, carried = (self.name() for _ in range(5))
        first, last, before = self.value(kind), self.below(4), self.block
        self.lines.append(f"br label %{head}")
        self.start(head)
        phis = len(self.lines)
        middle = self.nested(kind, (I32, f"%{trip}"), (kind, f"%{carried}"))
        self.lines.append(f"br i1 {self.choose(['false', self.condition()[1]])}, label %{after}, label %{latch}")
        early = self.block
        self.start(latch)
        result = self.nested(kind, (kind, middle))
        if kind.element in INTEGERS:
            result = self.emit(f"add {kind} {result}, %{carried}")
        following, goes_on = self.emit(f"add i32 %{trip}, 1"), self.emit(f"icmp ult i32 %{trip}, {last}")
        self.lines.append(f"br i1 {goes_on}, label %{head}, label %{after}")
        self.lines[phis:phis] = [
            f"%{trip} = phi i32 [0, %{before}], [{following}, %{self.block}]",
            f"%{carried} = phi {kind} [{first}, %{before}], [{result}, %{self.block}]",
        ]
        late = self.block
        self.start(after)
        return kind, self.emit(f"phi {kind} [{middle}, %{early}], [{result}, %{late}]")

    def call(self):
        """Of a new function, from two places that different threads reach."""
        kind, kinds = self.choose(TYPES), self.draw(st.lists(st.sampled_from(TYPES), max_size=3))
        callee = Writer(self.draw, self.functions, self.outputs)
        callee.depth, parameters = self.depth, [(each, f"%p{place}") for place, each in enumerate(kinds)]
        result = callee.nested(kind, *parameters)

        def signature(name, pairs):
            return f"{kind} @{name}(ptr %in, ptr %out, i32 %thread{''.join(f', {t} {v}' for t, v in pairs)})"

        name = f"f{len(self.functions)}"
        callee.define(f"{signature(name, parameters)} noinline", f"ret {kind} {result}")
        first, before = self.emit(f"call {signature(name, [(each, self.value(each)) for each in kinds])}"), self.block
        again, join = self.name(), self.name()
        self.lines.append(f"br i1 {self.condition()[1]}, label %{again}, label %{join}")
        self.start(again)
        second = self.emit(f"call {signature(name, [(each, self.value(each)) for each in kinds])}")
        self.lines.append(f"br label %{join}")
        self.start(join)
        return kind, self.emit(f"phi {kind} [{first}, %{before}], [{second}, %{again}]")

    def early_return(self):
        if self.depth:
            return self.condition()
        leaves, stays, (_, holds) = self.name(), self.name(), self.condition()
        is_rare = self.emit(f"icmp eq i32 {self.emit('urem i32 %thread, 5')}, 3")
        self.lines.append(f"br i1 {self.emit(f'and i1 {holds}, {is_rare}')}, label %{leaves}, label %{stays}")
        self.lines += [f"{leaves}:", "ret void"]
        self.start(stays)
        return I1, holds


COMPUTATIONS = [
    *(Writer.integer_operation, Writer.shift, Writer.bit_field, Writer.division, Writer.wide_product, Writer.overflow),
    *(Writer.integer_intrinsic, Writer.float_operation, Writer.float_intrinsic, Writer.cast) * 2,
    *(Writer.condition, Writer.select, Writer.bitcast, Writer.lanes),
]
STRUCTURES = [Writer.local_array, Writer.branch, Writer.switch, Writer.loop, Writer.call, Writer.early_return]


@st.composite
def programs(draw):
    optimised, target = draw(st.booleans()), draw(st.sampled_from(["sm_90a", "sm_100a"]))
    seed, functions, outputs = draw(st.integers(0, 15)), [], []
    writer = Writer(draw, functions, outputs)
    writer.statements(30)
    writer.define("void @program(ptr %in, ptr %out, i32 %thread)", "ret void")
    return Program("\n".join(functions), outputs, optimised, target, seed)
