"""Puts tuples of any family into functions that a compiler takes, and finds them again in what it emits."""

import random
import re

import attrs

from gpudesc import intrinsics as I
from gpudesc.intrinsics.dialects.names import mlir_type
from gpudesc.intrinsics.dialects.ptx_writer import PtxWriter
from gpudesc.intrinsics.model.draft import draft_of
from gpudesc.intrinsics.model.family import FAMILIES
from gpudesc.samples import intrinsics as samples
from tests.oracles.exceptions import PRINTED_WITH


def some(items, count):
    """The same few on every run."""
    return items if len(items) <= count else random.Random(0).sample(items, count)


def variants_of(cls, count):
    return [cls(**sample.fields) for sample in some(samples.variants(cls), count)]


def draft_behind(made):
    return draft_of(FAMILIES[made.family], attrs.asdict(made, recurse=False))


class _Declaring(PtxWriter):
    def __init__(self, draft):
        super().__init__(draft)
        self.widths = {}

    def register(self, name, field, width):
        text = super().register(name, field, width)
        self.widths.setdefault(text, set()).add(width)
        return text


def ptx_body(draft, line=None):
    """The instruction, or another spelling of it, after its registers. None if one would need two widths."""
    writer = _Declaring(draft)
    written = writer.line(None)
    if any(len(widths) > 1 for widths in writer.widths.values()):
        return None
    kinds = {name: "pred" if widths == {1} else f"b{min(widths)}" for name, widths in writer.widths.items()}
    return " ".join([*(f".reg .{kind} {name};" for name, kind in kinds.items()), line or written])


def parameters(call):
    """The named arguments of a call, with their LLVM types."""
    return {value: kind for kind, value in call.arguments if isinstance(value, str)}


def llvm_function(index, call):
    arguments = ", ".join(f"{kind} {name}" for name, kind in parameters(call).items())
    return f"define ptx_kernel void @k{index}({arguments}) {{\n{call}\nret void\n}}"


def mlir_function(index, call, body):
    arguments = ", ".join(f"{name}: {mlir_type(kind)}" for name, kind in parameters(call).items())
    if "in_param_space" in body:
        # This op takes a generic pointer, and casts it for the call.
        arguments = arguments.replace("ptr<101>", "ptr")
    return f"llvm.func @k{index}({arguments}) {{\n{body}\nllvm.return\n}}"


def as_call_intrinsic(call):
    """The call itself in MLIR, so that LLVM 24 checks our name, types and immediates where MLIR has no op."""
    lines, names = [], []
    for index, (kind, value) in enumerate(call.arguments):
        names.append(value if isinstance(value, str) else f"%i{index}")
        if not isinstance(value, str):
            lines.append(f"%i{index} = llvm.mlir.constant({int(value)} : {kind}) : {kind}")
    results = [mlir_type(kind) for kind, _ in getattr(call, "results", ())]
    result = f"!llvm.struct<({', '.join(results)})>" if len(results) > 1 else "".join(results)
    types = ", ".join(map(mlir_type, call.types))
    op = f'llvm.call_intrinsic "{call.name}"({", ".join(names)}) : ({types}) -> ({result})'
    return "\n".join([*lines, f"%result = {op}" if results else op])


def without_results(made):
    """The fields of a tuple, less the names that it defines, which a compiler chooses anew."""
    family = FAMILIES[made.family]
    fields = attrs.asdict(made, recurse=False)
    return type(made), {
        name: value for name, value in fields.items() if not getattr(family.roles[name], "is_result", 0)
    }


def _renamed(text, pattern, call):
    """The text with a compiler's numbered parameters under our names."""
    names = list(parameters(call))
    return re.sub(pattern, lambda match: names[int(match[1])] if int(match[1]) < len(names) else match[0], text)


def calls_in(ir, calls):
    """The call in each function of LLVM IR."""
    found = dict(re.findall(r"^define[^@]*@k(\d+)\(.*?(call [^\n]*(?:@llvm\.nvvm\.|asm )[^\n]*)", ir, re.M | re.S))
    return [_renamed(found[str(index)], r"%(\d+)", call) for index, call in enumerate(calls)]


def ops_in(module, calls):
    """The body of each function of MLIR, as one line."""
    found = dict(re.findall(r"llvm\.func @k(\d+)\([^\n]*\n(.*?)llvm\.return", module, re.S))
    return [_renamed(" ".join(found[str(index)].split()), r"%arg(\d+)", call) for index, call in enumerate(calls)]


def assert_same_ptx(ptx, variants, calls):
    """Each kernel's instruction has our modifiers, and its operands come from the same parameters as ours."""
    bodies = dict(re.findall(r"\.entry k(\d+)\((.*?)\bret;", ptx, re.S))
    for index, (variant, call) in enumerate(zip(variants, calls, strict=True)):
        names, origin = list(parameters(call)), {}
        first_word = re.search(r"\b(?!reg|mov)([a-z]\w*)\.", variant.to_ptx())[1]
        for line in re.findall(r"^\s*([a-z].*);", bodies[str(index)], re.M):
            registers = re.findall(r"%\w+", line)
            if line.startswith(f"{first_word}."):
                theirs = re.sub(r"%\w+", lambda match, origin=origin: origin.get(match[0]) or match[0], line)
            elif parameter := re.search(r"_param_(\d+)", line):
                origin |= dict.fromkeys(registers, names[int(parameter[1])])
            elif registers:
                origin |= dict.fromkeys(registers[:-1], origin.get(registers[-1]))
        expected = attrs.evolve(variant, **PRINTED_WITH.get(type(variant).__name__, {}))
        assert _outline(I.parse(theirs).to_intrinsic(), names) == _outline(expected, names), theirs


def _outline(made, names):
    """The PTX of a tuple, with each register named after the parameter that it is part of."""

    def parameter(match):
        return next((name for name in (match[0], re.sub(r"_\d+$", "", match[0])) if name in names), "%result")

    return re.sub(r"%\w+|\b_\b", parameter, made.to_ptx())


def mutations(line, words):
    """Each line that is one slip away: a modifier or an operand dropped, added, swapped or misspelled."""
    opcode, _, rest = line.removesuffix(";").partition(" ")
    parts, operands = opcode.split("."), re.findall(r"\[[^\]]*\]|\{[^}]*\}|[^\s,]+", rest)
    opcodes = [[*parts, word] for word in words]
    for i, part in enumerate(parts):
        before, after = parts[:i], parts[i + 1 :]
        opcodes += [before + after, [*before, f"{part}x", *after], [*before, part, part, *after]]
        opcodes += [[*before, *after[:1], part, *after[1:]], [*before, *after, part]]
        opcodes += [[*before, word, *after] for word in words]
    lists = [[*operands, extra] for extra in ("%extra", "1", "[%extra]", "{%extra}")]
    for i, operand in enumerate(operands):
        before, after = operands[:i], operands[i + 1 :]
        lists += [before + after, [*before, *after[:1], operand, *after[1:]]]
        others = ["%other", "[%other]", "{%other}", "0", "2", "-1", operand.replace("}", ", %more}"), f"[{operand}]"]
        others += [re.sub(r"%\w+", "_", operand, count=1), re.sub(r"%\w+(?=\W*$)", "_", operand)]
        lists += [[*before, other, *after] for other in others]
    lines = [f"{'.'.join(changed)} {rest};" for changed in opcodes]
    return lines + [f"{opcode} {', '.join(changed)};" for changed in lists]
