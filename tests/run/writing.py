"""Writes small kernels from gpudesc's tuples and lines of PTX, and keeps their arguments."""

import contextlib
import importlib.metadata
import itertools
import os

import numpy as np

from gpudesc import intrinsics as I
from gpudesc.run import run
from tests.oracles.compilers import call, cuda_tool
from tests.run.outcomes import assert_clean
from tests.run.tensors import on_device

HAS_PTXAS = any(importlib.metadata.distributions(name="nvidia-cuda-nvcc"))
_WORD = 4


def assemble(ptx, target):
    """Where ptxas is installed, fails unless it takes the kernel."""
    if HAS_PTXAS:
        call([cuda_tool("ptxas"), f"-arch={target}", "-O0", "-", "-o", os.devnull], input=ptx)


def vector(count, first=0):
    """Some of the registers %v_0 to %v_255."""
    return [f"%v_{index}" for index in range(first, first + count)]


def braced(names):
    return f"{{{', '.join(names)}}}"


class Kernel:
    """One cluster of `ctas` CTAs, unless `grid` gives more. Its code may use these registers:

    | %thread, %warp, %lane, %rank | the thread's place, and the CTA's rank in the cluster        |
    | %pool                        | the address of dynamic shared memory, which `reserve` divides |
    | %leader, %first_warp         | true in thread 0, and in warp 0, of each CTA                  |
    | %first_cta, %issuer          | true in the CTA of rank 0, and in its thread 0                |
    | %v_0 to %v_255               | 32 bits each, for any use                                     |
    """

    def __init__(self, target="sm_100a", *, threads=128, ctas=1, grid=None, version="9.4"):
        self.target, self.threads, self.ctas, self.grid, self.version = target, threads, ctas, grid or ctas, version
        self.lines, self.parameters, self.args, self.memory, self.shared = [], [], [], [], 0
        self._numbers = itertools.count()

    def emit(self, *steps, guard=None):
        """Each step is a tuple or a line of PTX."""
        prefix = f"@{guard} " if guard else ""
        self.lines += [prefix + step if isinstance(step, str) else step.to_ptx(guard=guard) for step in steps]

    def register(self, type="b32"):
        name = f"%x{next(self._numbers)}"
        self.emit(f".reg .{type} {name};")
        return name

    def computed(self, opcode, *sources, type="b32"):
        """A new register with the result of one instruction."""
        result = self.register(type)
        self.emit(f"{opcode} {result}, {', '.join(map(str, sources))};")
        return result

    def _parameter(self, declaration, value):
        name = f"p{len(self.args)}"
        self.parameters.append(f".param {declaration.format(name)}")
        self.args.append(value)
        return name

    def number(self, value, type="b32"):
        """A register whose value the kernel learns only at run time."""
        return self.computed(f"ld.param.{type}", f"[{self._parameter(f'.{type} {{}}', value)}]", type=type)

    def pointer(self, array, *indexes):
        """The address of an array, or with registers as `indexes` that of `array[indexes]`."""
        address = self.number(array, "b64")
        for index, stride in zip(indexes, array.strides, strict=False):
            self.emit(f"mad.wide.u32 {address}, {index}, {stride}, {address};")
        return address

    def tensor_map(self, tensor_map, *arrays):
        """The generic address of a map that is a parameter. It points into one of the arrays."""
        self.memory += arrays
        return self.computed("cvta.param.u64", self._parameter(".align 64 .b8 {}[128]", tensor_map), type="b64")

    def reserve(self, size, alignment=1024):
        """The offset from %pool of new shared memory."""
        start = self.shared + -self.shared % alignment
        self.shared = start + size
        return start

    def address(self, offset):
        return self.computed("add.u32", "%pool", offset)

    def mbarrier(self, count=1):
        """The address of a new mbarrier, which every thread of the cluster may use at once."""
        address = self.address(self.reserve(8, 8))
        self.emit(I.MbarrierInit(mbarrier=address, count=count), I.MbarrierInitFence(), guard="%leader")
        self.publish()
        return address

    def wait(self, mbarrier, parity=0):
        label, done = f"WAIT_{next(self._numbers)}", self.register("pred")
        self.emit(f"{label}:", I.MbarrierTryWait(done=done, mbarrier=mbarrier, parity=parity, scope="cluster"))
        self.emit(f"@!{done} bra {label};")

    def sync(self):
        """A barrier for the whole cluster."""
        self.emit(*(["barrier.cluster.arrive;", "barrier.cluster.wait;"] if self.ctas > 1 else ["bar.sync 0;"]))

    def publish(self):
        """Lets any thread's copies and MMAs see what the threads have written."""
        self.emit(I.ProxyFence())
        self.sync()

    def sync_tensor_memory(self):
        self.emit(I.TmemFence(side="before"))
        self.sync()
        self.emit(I.TmemFence(side="after"))

    @contextlib.contextmanager
    def only(self, predicate):
        """Code that the other threads branch over."""
        label = f"SKIP_{next(self._numbers)}"
        self.emit(f"@!{predicate} bra {label};")
        yield
        self.emit(f"{label}:")

    @contextlib.contextmanager
    def loop(self, first, end, step):
        """Gives the register that counts."""
        index, number = self.computed("mov.b32", first), next(self._numbers)
        self.emit(f"LOOP_{number}:")
        self.emit(f"@{self.computed('setp.ge.u32', index, end, type='pred')} bra END_{number};")
        yield index
        self.emit(f"add.u32 {index}, {index}, {step};", f"bra LOOP_{number};", f"END_{number}:")

    def _words(self, array, offset, move):
        """`array` has a row of bytes for each CTA."""
        first = self.pointer(array, "%ctaid.x" if self.grid > self.ctas else "%rank")
        with self.loop("%thread", array[0].nbytes // _WORD, self.threads) as index:
            far = self.computed("mad.wide.u32", index, _WORD, first, type="b64")
            self.emit(*move(far, f"{self.computed('mad.lo.u32', index, _WORD, '%pool')}+{offset}"))

    def fill_shared(self, array, offset=None):
        """Threads copy each CTA's row of an array to shared memory, and publish it. Returns its offset."""
        offset = self.reserve(array[0].nbytes) if offset is None else offset
        self._words(
            array, offset, lambda far, near: [f"ld.global.b32 %v_0, [{far}];", f"st.shared.b32 [{near}], %v_0;"]
        )
        self.publish()
        return offset

    def dump_shared(self, offset, size):
        """An array that will have a row of shared memory's bytes for each CTA."""
        array = on_device(np.zeros((self.grid, size), np.uint8))
        self._words(
            array, offset, lambda far, near: [f"ld.shared.b32 %v_0, [{near}];", f"st.global.b32 [{far}], %v_0;"]
        )
        return array

    def load_registers(self, registers, array):
        """From an array of words by thread and register."""
        row = self.pointer(array, "%thread")
        self.emit(*(f"ld.global.b32 {name}, [{row}+{_WORD * index}];" for index, name in enumerate(registers)))

    def dump_registers(self, registers):
        """An array of words by thread and register, which the threads of the first CTA will fill."""
        array = on_device(np.zeros((self.threads, len(registers)), np.uint32))
        row = self.pointer(array, "%thread")
        stores = [f"st.global.b32 [{row}+{_WORD * index}], {name};" for index, name in enumerate(registers)]
        self.emit(*stores, guard="%first_cta")
        return array

    @contextlib.contextmanager
    def tensor_memory(self, columns, *, exclusive=False):
        """An allocation, by the whole cluster if that is a pair. %tmem has its address, and %lanes the warp's own."""
        slot, options = self.address(self.reserve(_WORD, _WORD)), {"cta_group": self.ctas, "exclusive": exclusive}
        alloc = I.TmemAlloc(dst=slot, columns=columns, **options)
        self.emit(alloc, I.TmemRelinquish(cta_group=self.ctas), guard="%first_warp")
        self.sync_tensor_memory()
        self.emit(".reg .b32 %tmem, %lanes;", f"ld.shared.b32 %tmem, [{slot}];")
        self.emit(f"mad.lo.u32 %lanes, %warp, {32 << 16}, %tmem;")
        yield
        self.sync_tensor_memory()
        self.emit(I.TmemDealloc(address="%tmem", columns=columns, **options), guard="%first_warp")

    @contextlib.contextmanager
    def _each_four_columns(self, cells, first_column):
        """Gives a global address in `cells`, and one in tensor memory."""
        row = self.pointer(cells, "%rank", "%thread")
        with self.loop(0, cells.shape[2], 4) as column:
            far = self.computed("mad.wide.u32", column, _WORD, row, type="b64")
            yield far, f"{self.computed('add.u32', '%lanes', column)}+{first_column}"

    def fill_tensor_memory(self, cells, first_column=0):
        """From an array of words by CTA, lane and column."""
        with self._each_four_columns(on_device(cells), first_column) as (far, address):
            self.emit(f"ld.global.v4.b32 {braced(vector(4))}, [{far}];")
            self.emit(I.TmemStore(dst=address, src=vector(4), shape="32x32b", repeat=4), I.TmemWait(access="store"))
        self.sync_tensor_memory()

    def dump_tensor_memory(self, columns, first_column=0):
        cells = on_device(np.zeros((self.ctas, 128, columns), np.uint32))
        with self._each_four_columns(cells, first_column) as (far, address):
            self.emit(I.TmemLoad(dst=vector(4), src=address, shape="32x32b", repeat=4), I.TmemWait(access="load"))
            self.emit(f"st.global.v4.b32 [{far}], {braced(vector(4))};")
        return cells

    def commit_and_wait(self, mbarrier, parity=0):
        """All threads wait for the MMAs and copies that %issuer has begun."""
        mask = 0b11 if self.ctas == 2 else None
        self.emit(I.TmemCommit(mbarrier=mbarrier, cta_group=self.ctas, multicast_mask=mask), guard="%issuer")
        self.wait(mbarrier, parity)
        self.emit(I.TmemFence(side="after"))

    def ptx(self):
        cluster = f" .reqnctapercluster {self.ctas}" * (self.ctas > 1)
        head = f"""\
.version {self.version}
.target {self.target}
.address_size 64
.extern .shared .align 1024 .b8 pool[];
.visible .entry k({", ".join(self.parameters)}) .reqntid {self.threads}{cluster} {{
.reg .b32 %thread, %warp, %lane, %rank, %pool, %v_<256>;
.reg .pred %leader, %first_warp, %first_cta, %issuer;
mov.u32 %thread, %tid.x; shr.u32 %warp, %thread, 5; and.b32 %lane, %thread, 31;
mov.u32 %rank, %cluster_ctarank; mov.u32 %pool, pool;
setp.eq.u32 %leader, %thread, 0; setp.eq.u32 %first_warp, %warp, 0;
setp.eq.u32 %first_cta, %rank, 0; and.pred %issuer, %leader, %first_cta;"""
        return "\n".join([head, *self.lines, "ret;\n}\n"])

    def line_of(self, text):
        """The number of the first line that has this text."""
        return next(number for number, line in enumerate(self.ptx().splitlines(), 1) if text in line)

    def attempt(self, **keywords):
        """Assembles the kernel and runs it."""
        assemble(self.ptx(), self.target)
        return run(self.ptx(), self.args, grid=self.grid, shared=self.shared, memory=self.memory, **keywords)

    def run(self):
        """For a correct kernel, which must finish with no error or warning."""
        assert_clean(self.attempt())
