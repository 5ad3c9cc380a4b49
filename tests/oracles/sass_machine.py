"""Runs the straight-line SASS that ptxas emits for tensormap.replace, on a buffer in place of the map."""

import re
import struct
import tempfile
from pathlib import Path

from tests.oracles.compilers import call, cuda_tool, wheel_path

WORD = 2**32
# The kernels take the map's address and then the new value.
_FIRST_PARAMETER = {"sm_90a": 0x210}
_LATER_FIRST_PARAMETER = 0x380


def disassembled(ptx, target):
    """Each kernel's instructions up to its first EXIT, as (opcode, operands)."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_text(ptx)
        call([cuda_tool("ptxas"), f"-arch={target}", "k.ptx", "-o", "k.cubin"], cwd=folder)
        text = call([wheel_path("nvidia-cuda-nvdisasm", "nvidia/cu13/bin/nvdisasm"), "-c", "k.cubin"], cwd=folder)
    kernels = {}
    for name, body in re.findall(r"^\.text\.(\w+):(.*?)EXIT", text, re.M | re.S):
        statements = re.findall(r"/\*[0-9a-f]{4}\*/\s+(\S+) (.*?);", body)
        kernels[name] = [(opcode, [part.strip() for part in rest.split(",")]) for opcode, rest in statements]
    return kernels


def _lookup(table, a, b, c):
    result = 0
    for row in range(8):
        if table >> row & 1:
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


class Machine:
    """The map lies at address 0."""

    def __init__(self, target, memory, value):
        self.memory = memory
        self.registers = {"RZ": 0, "URZ": 0}
        first = _FIRST_PARAMETER.get(target, _LATER_FIRST_PARAMETER)
        self.constants = bytes(first + 8) + value.to_bytes(8, "little")

    def read(self, operand):
        operand = operand.removesuffix(".reuse")
        if operand.startswith("c["):
            return int.from_bytes(self.constant(operand, 4), "little")
        return self.registers[operand] if "R" in operand else int(operand, 16) % WORD

    def constant(self, operand, size):
        start = int(re.fullmatch(r"c\[0x0\]\[(\w+)\]", operand)[1], 16)
        return self.constants[start : start + size]

    def place(self, operand, size):
        register, offset = re.search(r"\[(R\d+)\.64(?:\+(\w+))?\]$", operand).groups()
        start = self.registers[register] + int(offset or "0", 16)
        assert start + size <= len(self.memory)
        return slice(start, start + size)

    @staticmethod
    def run_of(register, size):
        kind, number = re.fullmatch(r"(U?R)(\d+)", register).groups()
        return [f"{kind}{int(number) + index}" for index in range(size // 4)]

    def load(self, register, data):
        self.registers |= zip(self.run_of(register, len(data)), struct.unpack(f"<{len(data) // 4}I", data), strict=True)

    def step(self, opcode, operands):
        name, *modifiers = opcode.split(".")
        size = 8 if "64" in modifiers else 4
        first, *rest = [operand for operand in operands if not operand.endswith("PT")]
        if name in ("LDC", "ULDC", "LDCU"):
            self.load(first, self.constant(rest[0], size))
        elif name == "LDG":
            self.load(first, self.memory[self.place(rest[0], size)])
        elif name == "STG":
            words = [self.registers[register] for register in self.run_of(rest[0], size)]
            self.memory[self.place(first, size)] = struct.pack(f"<{len(words)}I", *words)
        elif name == "HFMA2":
            # -0 * 0 plus two halves loads a constant.
            assert rest[:2] == ["-RZ", "RZ"]
            self.load(first, struct.pack("<2e", float(rest[3]), float(rest[2])))
        else:
            self.registers[first] = self.computed(opcode, [self.read(operand) for operand in rest]) % WORD

    @staticmethod
    def computed(opcode, values):
        match opcode, values:
            case "MOV" | "UMOV", [a]:
                return a
            case "IADD" | "IADD3" | "VIADD" | "UIADD3", _:
                return sum(values)
            case "IMAD" | "IMAD.U32" | "IMAD.MOV.U32" | "IMAD.SHL.U32", [a, b, c]:
                return a * b + c
            case "LOP3.LUT" | "ULOP3.LUT", [a, b, c, table]:
                return _lookup(table, a, b, c)
            case "SHF.L.U32" | "USHF.L.U32", [low, shift, _]:
                return low << shift
            case "SHF.R.U64" | "USHF.R.U64", [low, shift, high]:
                return (high * WORD + low) >> shift
            case "SHF.R.U32.HI" | "USHF.R.U32.HI", [_, shift, high]:
                return high >> shift
        raise NotImplementedError(opcode)


def run(instructions, target, memory, value):
    machine = Machine(target, memory, value)
    for opcode, operands in instructions:
        machine.step(opcode, operands)
