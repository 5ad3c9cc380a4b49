"""Mutates MLIR ops, and asks the verifiers of MLIR 22 and 24 about them."""

import re
import subprocess
from typing import NamedTuple

import pytest

from gpudesc.syntax.brackets import split_list
from tests.oracles.compilers import program

POINTERS = ["!llvm.ptr", *(f"!llvm.ptr<{space}>" for space in (0, 1, 3, 4, 5, 6, 7))]
VECTORS = [f"vector<{shape}>" for shape in ("1xi32", "2xi32", "3xi32", "4xi32", "8xi32", "4xi64", "2xf32", "256xi32")]
STRUCTS = [f"!llvm.struct<({members})>" for members in ("f32, f32", "f32, f32, f32, f32", "f32, f32, f32, i32")]
TYPES = [*POINTERS, *VECTORS, *STRUCTS, "i1", "i8", "i16", "i32", "i64", "f32"]
DISCARDABLE = [
    "num = 2 : i32",
    'my.note = "a, b} // \\"c"',
    "cta_group = #nvvm.cta_group<cta_2>",
    "tag, ids = [1, [2]]",
]
PROPERTIES_OF_24 = ["collectorOpB", "isExclusive", "layout", "smem_a_read"]
_GENERIC = re.compile(r'"(nvvm\.[\w.]+)"\((.*?)\)(?: <\{(.*)\}>)? : \((.*?)\) -> \(?(.*?)\)?$')
_SEGMENTS = re.compile(r"operandSegmentSizes = array<i32: (.*)>")


class Op(NamedTuple):
    """An op in the generic form. Each operand is a type and, if it is a constant, its value."""

    name: str
    operands: tuple
    properties: tuple
    segments: tuple
    results: tuple
    discardable: str = ""

    @classmethod
    def read(cls, body):
        constants = dict(re.findall(r"(%\S+) = llvm.mlir.constant\((-?\d+) ", body))
        name, names, properties, types, results = _GENERIC.search(body).groups("")
        operands = zip(split_list(types, angles=True), map(constants.get, split_list(names)), strict=True)
        properties = split_list(properties, angles=True)
        sizes = [int(size) for each in properties for sizes in _SEGMENTS.findall(each) for size in sizes.split(",")]
        others = tuple(each for each in properties if not _SEGMENTS.match(each))
        return cls(name, tuple(operands), others, tuple(sizes), tuple(split_list(results, angles=True)))

    def body(self):
        """The op after its constants. Operand N is %argN."""
        lines = [
            f"%arg{index} = llvm.mlir.constant({value} : {kind}) : {kind}"
            for index, (kind, value) in enumerate(self.operands)
            if value is not None
        ]
        sizes = [f"operandSegmentSizes = array<i32: {', '.join(map(str, self.segments))}>"] if self.segments else []
        parts = [
            f"%r:{len(self.results)} =" if self.results else "",
            f'"{self.name}"({", ".join(f"%arg{index}" for index in range(len(self.operands)))})',
            f"<{{{', '.join([*self.properties, *sizes])}}}>" if self.properties or sizes else "",
            f"{{{self.discardable}}}" if self.discardable else "",
            f": ({', '.join(kind for kind, _ in self.operands)}) -> ({', '.join(self.results)})",
        ]
        return "\n".join([*lines, " ".join(filter(None, parts))])

    def function(self):
        arguments = (f"%arg{index}: {kind}" for index, (kind, value) in enumerate(self.operands) if value is None)
        return f"llvm.func @k({', '.join(arguments)}) {{\n{self.body()}\nllvm.return\n}}"


def _replaced(items, index, *new):
    return (*items[:index], *new, *items[index + 1 :])


def mutations(op, sisters):
    """Each op that is one slip away: a type changed, or an operand, an attribute or a result dropped or added.

    `sisters` are ops of the same name. They lend their attributes, and show which operands are always there.
    """
    for index, (_, value) in enumerate(op.operands):
        for kind in TYPES if value is None else ["i16", "i32", "i64"]:
            yield op._replace(operands=_replaced(op.operands, index, (kind, value)))
        if not op.segments:
            yield op._replace(operands=_replaced(op.operands, index))
    for kind in ("i1", "i16", "i32", "i64"):
        yield op._replace(operands=(*op.operands, (kind, None)))
        yield op._replace(results=(*op.results, kind))
    for index, size in enumerate(op.segments):
        # The verifier does not look at the size of a segment that must have one operand.
        if all(sister.segments[index] == 1 for sister in sisters):
            continue
        start = sum(op.segments[:index])
        for kind in ("i1", "i16", "i32", "i64"):
            operands = (*op.operands[:start], (kind, None), *op.operands[start:])
            yield op._replace(operands=operands, segments=_replaced(op.segments, index, size + 1))
        if size:
            yield op._replace(operands=_replaced(op.operands, start), segments=_replaced(op.segments, index, size - 1))
    yield op._replace(segments=op.segments[:-1])
    for index in range(len(op.results)):
        yield op._replace(results=_replaced(op.results, index))
        yield from (op._replace(results=_replaced(op.results, index, kind)) for kind in TYPES)
    for index, entry in enumerate(op.properties):
        key = entry.split()[0]
        yield op._replace(properties=_replaced(op.properties, index))
        yield op._replace(properties=_replaced(op.properties, index), discardable=entry)
        others = [
            key,
            f"{key} = true",
            f"{key} = 1",
            f"{key} = 1 : i32",
            re.sub(r"#nvvm\.\w+", "#nvvm.mem_scope", entry),
        ]
        yield from (op._replace(properties=_replaced(op.properties, index, other)) for other in others)
    for entry in {entry for sister in sisters for entry in sister.properties}:
        others = (each for each in op.properties if each.split()[0] != entry.split()[0])
        yield op._replace(properties=(*others, entry))
    yield from (op._replace(discardable=entry) for entry in DISCARDABLE)


def _split_run(command, modules):
    """What a tool of MLIR 22 prints for each module; None if it refuses that one."""
    text = "\n// -----\n".join(modules)
    markers = ["--split-input-file", "--output-split-marker=// -----"]
    done = subprocess.run([*command, *markers], input=text, text=True, capture_output=True)
    outputs = done.stdout.split("// -----")
    assert done.returncode in (0, 1) and len(outputs) == max(len(modules), 1), done.stderr[-2000:]
    return [output.strip() or None for output in outputs[: len(modules)]]


def printed_by_22(modules, *options):
    """Each module in the short syntax; None if the verifier refuses it."""
    return _split_run([program("mlir-opt-22"), *options], modules)


def translated_by_22(modules):
    return _split_run([program("mlir-translate-22"), "--mlir-to-llvmir"], modules)


def printed_by_24(modules):
    ir = pytest.importorskip("iree.compiler.ir")

    def printed(module):
        try:
            return str(ir.Module.parse(module))
        except ir.MLIRError:
            return None

    with ir.Context():
        return [printed(module) for module in modules]


def short_forms(ops):
    """For each op, how each version that takes it prints it.

    The generic form of an unknown op or property passes, but is printed in that form, or dropped. Those do not count.
    """
    functions = [op.function() for op in ops]
    printings = zip(ops, printed_by_22(functions), printed_by_24(functions), strict=True)
    for op, old, new in printings:
        is_new = re.search(rf"\b(?:{'|'.join(PROPERTIES_OF_24)})\b", op.body())
        printed = {22: None if is_new else old, 24: new}
        yield {version: body_of(text) for version, text in printed.items() if text and '"nvvm.' not in text}


def body_of(module):
    return re.search(r"llvm\.func [^\n]*\n(.*)llvm\.return", module, re.S)[1]


def retypings(function):
    """For each type in an op's short syntax, and each other type: the op with that change, and functions to hold it.

    The text does not show which argument a type belongs to, so one function changes each that had the old type.
    """
    header, body = re.search(r"(llvm\.func [^\n]*)\n(.*)llvm\.return", function, re.S).groups()
    for old in re.compile(r"(?:!llvm\.ptr(?:<\d>)?|vector<\w+>|\b[if]\d+\b)").finditer(body, body.rindex(" : ")):
        arguments = list(re.finditer(rf"(?<=: ){re.escape(old[0])}(?=[,)])", header))
        for new in TYPES:
            changed = body[: old.start()] + new + body[old.end() :]
            headers = [header, *(header[: each.start()] + new + header[each.end() :] for each in arguments)]
            yield changed, [f"{each}\n{changed}llvm.return\n}}" for each in headers]
