"""wgmma.mma_async has no instruction descriptor: its shape and types are modifiers, and its layout immediates."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudesc.descriptors.instruction_rules import INTEGER_N, steps
from gpudesc.enums import ElementType as T
from gpudesc.findings import Finding, rule
from gpudesc.geometry.storage import SLICE_BYTES
from gpudesc.memory.storage import WGMMA_TYPES
from gpudesc.phrases import number_list, one_of
from gpudesc.syntax.expressions import evaluate

FORM = rule("wgmma.form", "9.7.17.5.2, 9.7.17.6.3", "The shape and types of a wgmma belong together")


class Wgmma(NamedTuple):
    """`descriptors` holds the text of each operand that is in shared memory. A transpose is None if not constant."""

    m: int
    n: int
    k: int
    d_type: T
    types: dict[str, T]
    sparse: bool
    descriptors: dict[str, str]
    transposed: dict[str, bool | None]


def read_wgmma(opcode: str, operands: Sequence[str]) -> Wgmma | None:
    words, shape = opcode.split("."), re.search(r"\.m(\d{1,4})n(\d{1,4})k(\d{1,4})\b", opcode)
    types = [T(word) for word in words if word.upper() in T.__members__ and word.islower()]
    if not shape or len(types) != 3 or len(operands) < 3:
        return None
    descriptors = {name: text for name, text in zip("ab", operands[1:3], strict=True) if not text.startswith("{")}
    # After scale-d, scale-a and scale-b come the transposes of those operands that are in shared memory.
    flags = [evaluate(text) for text in operands[8 if "sp" in words else 6 :]] or [0] * len(descriptors)
    known = dict(zip(descriptors, flags, strict=False)) if len(flags) == len(descriptors) else {}
    transposed = {name: None if known.get(name) is None else bool(known[name]) for name in descriptors}
    m, n, k = map(int, shape.groups())
    return Wgmma(m, n, k, types[0], {"a": types[1], "b": types[2]}, "sp" in words, descriptors, transposed)


def form_findings(mma: Wgmma) -> Iterator[Finding]:
    a, b = mma.types.values()
    results = next((d for inputs, d in WGMMA_TYPES.items() if a in inputs and b in inputs), None)
    if not results:
        yield FORM.error(f"wgmma does not multiply {a} by {b}")
        return
    if mma.d_type not in results:
        yield FORM.error(f"D is {mma.d_type}, must be {one_of(results)} for {a}")
    sizes = {
        "m": [64],
        "n": INTEGER_N if results == (T.S32,) else steps(8),
        "k": [8 * SLICE_BYTES // a.bits << mma.sparse],
    }
    for name, allowed in sizes.items():
        if getattr(mma, name) not in allowed:
            yield FORM.error(f"{name} is {getattr(mma, name)}, must be {number_list(allowed)} for {a}")
