"""Random programs, run by LLVM's JIT, never contradict a bit that the scanner calls known.

Nor do they contradict an affine form: its bounds, its step, or the distance between two values.
The same program is scanned as LLVM IR and as the PTX that LLVM's NVPTX back end makes of it.
"""

import ctypes
import itertools
import math
import re

from hypothesis import given
from hypothesis import strategies as st

from gpudesc import rules
from gpudesc.ptx.shared_layout import SharedLayout
from gpudesc.scan import scan
from gpudesc.scan.frontends.llvm.module import LlvmModule
from gpudesc.scan.frontends.ptx.module import PtxModule
from gpudesc.scan.values.affine.solver import AffineSolver
from tests.oracles.compilers import jit, llvm22_to_ptx

CONSTANTS = [0, 1, 2, 3, 4, 16, 255, 0x3FFF, 0x4000, 0x10000, 0x40004040, 0x7FFFFFFF, -1, -2, -16, -(2**31)]
VARIABLES, START_BITS = 4, 14
Observer = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint64)


class Program:
    """Structured code over four i32 variables, written straight into SSA form."""

    def __init__(self, random):
        self.random, self.lines, self.count, self.block, self.sites = random, ["b0:"], 0, "b0", 0
        self.state = ["%x", "%y", *(str(random.choice(CONSTANTS)) for _ in range(VARIABLES - 2))]
        random.shuffle(self.state)
        self.statements(2)
        self.observe()

    def fresh(self, prefix="%v"):
        self.count += 1
        return f"{prefix}{self.count}"

    def emit(self, text):
        self.lines.append(f"{(name := self.fresh())} = {text}")
        return name

    def start(self, label):
        self.lines.append(f"{label}:")
        self.block = label

    def value(self):
        return self.random.choice([*self.state, *map(str, self.random.sample(CONSTANTS, 3))])

    def condition(self):
        test = self.random.choice(["eq", "ne", "ult", "slt", "uge", "sgt"])
        return self.emit(f"icmp {test} i32 {self.random.choice(['%x', '%y', self.value()])}, {self.value()}")

    def wide(self):
        low = self.emit(f"{self.random.choice(['zext', 'sext'])} i32 {self.value()} to i64")
        vector = self.emit(
            f"insertelement <2 x i32> <i32 {self.random.choice(CONSTANTS)}, i32 0>, i32 {self.value()}, i32 1"
        )
        high = self.emit(f"bitcast <2 x i32> {vector} to i64")
        return self.emit(f"{self.random.choice(['or', 'add', 'sub', 'mul'])} i64 {high}, {low}")

    def expression(self):
        choice, a, b = self.random.choice, self.value(), self.value()
        match choice(
            ["plain"] * 5 + ["shift", "shift", "divide", "select", "select", "narrow", "call", "wide", "ring"]
        ):
            case "plain":
                return self.emit(f"{choice(['add', 'add', 'sub', 'mul', 'and', 'and', 'or', 'xor'])} i32 {a}, {b}")
            case "shift":
                amount = choice([1, 4, 14, 16, 31, self.emit(f"and i32 {b}, {choice([1, 3, 31])}")])
                return self.emit(f"{choice(['shl', 'lshr', 'ashr'])} i32 {a}, {amount}")
            case "divide":
                return self.emit(f"{choice(['udiv', 'urem', 'sdiv', 'srem'])} i32 {a}, {choice([1, 3, 6, 7, 8, 1000])}")
            case "select":
                return self.emit(f"select i1 {choice(['%p', '%q', self.condition()])}, i32 {a}, i32 {b}")
            case "ring":
                return self.ring_step(a)
            case "narrow":
                size = choice([8, 16])
                return self.emit(f"{choice(['zext', 'sext'])} i{size} {self.emit(f'trunc i32 {a} to i{size}')} to i32")
            case "call":
                name = choice(["umin", "smax", "fshl", "fshr"])
                return self.emit(
                    f"call i32 @llvm.{name}.i32(i32 {a}, i32 {b}{f', i32 {self.value()}' * (name[0] == 'f')})"
                )
        return self.emit(f"trunc i64 {self.emit(f'lshr i64 {self.wide()}, {choice([0, 20, 32])}')} to i32")

    def ring_step(self, stage):
        """The next stage, as pipelines compute it."""
        choice, stages, size = self.random.choice, self.random.randint(2, 5), self.random.choice([1, 8, 1024])
        following = self.emit(f"add i32 {stage}, {size}")
        match choice(["reset", "wrap", "remainder", "toggle"]):
            case "reset":
                is_last = self.emit(f"icmp {choice(['eq', 'uge', 'sge'])} i32 {following}, {stages * size}")
                return self.emit(f"select i1 {is_last}, i32 0, i32 {following}")
            case "wrap":
                has_next = self.emit(f"icmp {choice(['ult', 'slt'])} i32 {stage}, {(stages - 1) * size}")
                step = self.emit(f"select i1 {has_next}, i32 {size}, i32 {(1 - stages) * size}")
                return self.emit(f"add i32 {stage}, {step}")
            case "remainder":
                return self.emit(f"{choice(['urem', 'srem'])} i32 {following}, {stages * size}")
        return self.emit(f"xor i32 {stage}, {size}")

    def start_address(self):
        """Two descriptors of one tile, with the masks that compilers make of 0x3fff."""
        address = self.emit(f"mul i32 {self.value()}, {self.random.choice([16, 1024, 49152])}")
        for step in (0, self.random.choice([32, 2048])):
            start = self.emit(f"lshr i32 {self.emit(f'add i32 {address}, {1024 + step}')}, 4")
            masked = self.emit(f"and i32 {start}, {self.random.choice([0x3FFF, 0x3FC6, 0x7FFF])}")
            yield self.emit(f"or i64 {self.emit(f'zext i32 {masked} to i64')}, {0x4000404000010000}")

    def observe(self):
        """Two values at once, whose sites are 2n and 2n + 1."""
        plain = (self.emit(f"zext i32 {self.random.choice(self.state)} to i64") for _ in range(2))
        for value in list(self.random.choice([plain, self.start_address(), (self.wide() for _ in range(2))])):
            self.lines.append(f"OBSERVE {self.sites} {value}")
            self.sites += 1

    def statements(self, depth):
        for _ in range(self.random.randint(1, 4)):
            self.random.choice(
                [self.assign] * 4
                + [self.observe]
                + [lambda: self.branch(depth), lambda: self.loop(depth), lambda: self.loop(depth)] * bool(depth)
            )()

    def assign(self):
        self.state[self.random.randrange(VARIABLES)] = self.expression()

    def branch(self, depth):
        labels, before, ends = [self.fresh("b") for _ in range(3)], list(self.state), []
        guard = self.random.choice(["%p", "%q", self.condition()])
        if self.random.random() < 0.3:
            guard = self.emit(f"{self.random.choice(['and', 'or'])} i1 {guard}, {self.condition()}")
        jump = f"br i1 {guard}, label %{labels[0]}, label %{labels[1]}"
        switch = (
            f"switch i32 {self.value()}, label %{labels[0]} [ i32 1, label %{labels[1]} i32 3, label %{labels[1]} ]"
        )
        self.lines.append(switch if self.random.random() < 0.15 else jump)
        for label in labels[:2]:
            self.state = list(before)
            self.start(label)
            self.statements(depth - 1)
            ends.append((self.state, self.block))
            self.lines.append(f"br label %{labels[2]}")
        self.start(labels[2])
        self.state = [self.emit("phi i32 " + ", ".join(f"[{s[i]}, %{b}]" for s, b in ends)) for i in range(VARIABLES)]

    def loop(self, depth):
        limit = self.random.choice([1, 3, 5, 20, self.emit(f"and i32 {self.value()}, 31")])
        head, after, entry, before = self.fresh("b"), self.fresh("b"), self.block, [*self.state, "0"]
        before[1] = self.random.choice([before[1], "0"])
        self.lines.append(f"br label %{head}")
        self.start(head)
        place, names = len(self.lines), [self.fresh() for _ in before]
        self.state = names[:-1]
        self.state[0] = self.random.choice([self.state[0], names[-1]])
        if self.random.random() < 0.6:
            self.state[1] = self.ring_step(self.state[1])
            self.observe()
        self.statements(depth - 1)
        counter = self.emit(f"add i32 {names[-1]}, 1")
        triples = zip(names, before, [*self.state, counter], strict=True)
        self.lines[place:place] = [
            f"{name} = phi i32 [{old}, %{entry}], [{new}, %{self.block}]" for name, old, new in triples
        ]
        self.lines.append(f"br i1 {self.emit(f'icmp ult i32 {counter}, {limit}')}, label %{head}, label %{after}")
        self.start(after)

    def module(self, convention, observation):
        body = re.sub(r"OBSERVE (\d+) (\S+)", observation, "\n".join(self.lines))
        return f"define {convention} void @k(ptr %see, i32 %x, i32 %y, i1 %p, i1 %q) {{\n{body}\nret void\n}}"


# Each site is a tcgen05.cp with a made-up modifier that says which it is, since the back end may copy or reorder them.
SITE = r'call void asm sideeffect "tcgen05.cp.cta_group::1.128x256b.site\1 [0], $0;", "l"(i64 \2)'


def sound_readings(text):
    # Nearly all these values are illegal, and the search for a witness to each would take most of the time.
    report, found = scan(text, ignore=[each.name for each in rules()]), {}
    assert report.problem is None
    for instruction in report.instructions:
        readings = [(0, 0)] if instruction.assumed else [(r.value, r.known_mask) for r in instruction.operands["src"]]
        found.setdefault(int(instruction.opcode.rpartition("site")[2]), []).extend(readings)
    return found


def affine_forms(text):
    """For each site, the forms of its copies in the order of the text."""
    (function, *_), found = (LlvmModule if "define" in text else PtxModule)(text).functions(), {}
    solver = AffineSolver(SharedLayout((), is_exact=False))
    for site in function.sites:
        form = solver.solve(site.lifted.operands["src"])
        found.setdefault(int(site.opcode.rpartition("site")[2]), []).append(form)
    return found


def allows(form, value, bits):
    """Whether some number within a form's bounds and on its step has these low bits."""
    (least, most), modulus = form.bounds(), 1 << bits
    is_on_step = (value - form.constant) % math.gcd(form.step, modulus) == 0
    return is_on_step and least + (value - least) % modulus <= most


def check_forms(text, observed):
    forms = affine_forms(text)
    for site, value in set(observed):
        assert any(allows(form, value, 64) for form in forms[site]), f"site {site} saw {value:#x}\n{text}"
    for (site, first), (_, second) in set(zip(observed[::2], observed[1::2], strict=True)):
        pairs = itertools.product(forms[site], forms[site + 1])
        distances = [b.modulo(START_BITS).minus(a.modulo(START_BITS)) for a, b in pairs]
        assert any(allows(distance, second - first, START_BITS) for distance in distances), f"site {site}\n{text}"


@given(st.randoms(use_true_random=True))
def test_known_bits_and_linear_forms_hold_on_every_run(random):
    for _ in range(3):
        program, seen = Program(random), []
        signature = ctypes.CFUNCTYPE(None, Observer, ctypes.c_int32, ctypes.c_int32, ctypes.c_bool, ctypes.c_bool)
        run = jit(program.module("", r"call void %see(i32 \1, i64 \2)"), "k", signature)
        observer = Observer(lambda site, value, seen=seen: seen.append((site, value)))
        for _ in range(24):
            run(
                observer,
                *(random.choice([*CONSTANTS, random.getrandbits(31)]) for _ in "xy"),
                *(random.random() < 0.5 for _ in "pq"),
            )
        module = program.module("ptx_kernel", SITE)
        assert seen
        for text in (module, llvm22_to_ptx(module)):
            claims = sound_readings(text)
            check_forms(text, seen)
            for site, value in set(seen):
                assert any(value & mask == known for known, mask in claims[site]), f"site {site} saw {value:#x}\n{text}"
