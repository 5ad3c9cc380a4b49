"""What a scan returns."""

from collections.abc import Mapping
from typing import Any

import attrs

from gpudesc.descriptors.reading import Reading
from gpudesc.findings import Finding, Severity, rule
from gpudesc.phrases import printable
from gpudesc.pickles import opens_older_pickles
from gpudesc.places import Place
from gpudesc.scan.memory_maps import MemoryMap

UNKNOWN = rule("scan.unknown", "gpudesc", "With --known: there is something to check, and every descriptor is known")
NOTHING_FOUND = UNKNOWN.error("no MMA or bulk copy was found", "Is this the right build?")

_UNKNOWN_HINT = "Only what a whole, optimised kernel computes itself is followed. A baseline can accept the rest."
_LINES_IN_ASSERTION = 20


@opens_older_pickles
@attrs.frozen(kw_only=True)
class Instruction:
    """One MMA or copy that a scan found. `operands` has a reading for each value that a descriptor may take.

    `assumed` says that a reading rests on an add not carrying out of its field. `unknown` gives, for each
    descriptor whose layout, types or shape could not be recovered, the reason. In machine code it has an `offset` in
    its function, and `line` is that of the listing. `inlined_at` has the calls that lead to `source`, innermost first.
    `part` says where in a fatbin, an object or a library it lies, as in "gemm.o, sm_100a cubin". `silenced` has
    the findings that a comment accepts.

    >>> from gpudesc.scan import scan
    >>> [mma] = scan("tcgen05.mma.cta_group::1.kind::f16 [d], a, b, 0x08400490, 1;").instructions
    >>> mma.operands["idesc"][0].summary, list(mma.unknown)
    ('bf16 x bf16 -> f32, 128x256x16, both K-major', ['a', 'b'])
    """

    file: str
    line: int
    function: str
    source: str | None
    opcode: str
    family: str
    assumed: bool
    operands: Mapping[str, tuple[Reading, ...]] = attrs.field(hash=False)
    unknown: Mapping[str, str] = attrs.field(hash=False)
    findings: tuple[Finding, ...]
    offset: int | None = None
    inlined_at: tuple[str, ...] = ()
    part: str | None = None
    silenced: tuple[Finding, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False) | {
            "operands": {name: [reading.to_json() for reading in found] for name, found in self.operands.items()},
            "findings": [finding.to_json() for finding in self.findings],
            "silenced": [finding.to_json() for finding in self.silenced],
        }


@opens_older_pickles
@attrs.frozen(kw_only=True)
class Report:
    """The result of scanning one file.

    `problem` says why it could not be read to its end; `instructions` are then those found before that. `kernels` holds
    the findings about a whole kernel that belong to no listed instruction. Each is recorded like an instruction, of the
    family "kernel". `memory` has a map for each function whose addresses could be followed.

    >>> from gpudesc.scan import scan_files
    >>> [report] = scan_files("gemm.ptx")
    >>> len(report.instructions), report.findings, report.problem
    (30, (), None)
    """

    file: str
    instructions: tuple[Instruction, ...]
    kernels: tuple[Instruction, ...] = ()
    problem: Finding | None = None
    memory: tuple[MemoryMap, ...] = attrs.field(default=(), eq=False, repr=False)

    @property
    def findings(self) -> tuple[Finding, ...]:
        found = [finding for record in (*self.instructions, *self.kernels) for finding in record.findings]
        return (*found, self.problem) if self.problem else tuple(found)

    def to_svg(self) -> str:
        """The maps of shared and tensor memory, with each fault marked."""
        return self._repr_svg_()

    def _repr_svg_(self) -> str:
        from gpudesc.render.memory_svg import memory_svg

        return memory_svg((self.file, memory) for memory in self.memory)

    def assert_clean(self, *, strict: bool = False, known: bool = False) -> None:
        """Raise `AssertionError` on an error. With `strict` also on a warning.

        With `known` also if a descriptor stayed unknown, or if there was no instruction to check.
        """
        failing = (Severity.ERROR, Severity.WARNING) if strict else (Severity.ERROR,)
        lines = [f"{self.file}: {self.problem}"] if self.problem else []
        for record in (*self.instructions, *self.kernels):
            own = place_of(record)._replace(file=self.file)
            place = f"{own.label()} (from {own.users_source})" if own.source else own.label()
            lines += [f"{place}: {finding}" for finding in record.findings if finding.severity in failing]
            if known:
                lines += [f"{place}: operand {name} is unknown: {why}" for name, why in record.unknown.items()]
        if known and not self.instructions:
            lines.append(f"{self.file}: no MMA or bulk copy found")
        if len(lines) > _LINES_IN_ASSERTION:
            lines[_LINES_IN_ASSERTION:] = [f"and {len(lines) - _LINES_IN_ASSERTION} more"]
        if lines:
            raise AssertionError("\n".join(printable(part) for line in lines for part in line.split("\n")))


def place_of(record: Instruction) -> Place:
    return Place(
        record.file, record.line, record.function, record.source, record.inlined_at, record.offset, record.part
    )


def with_unknowns(report: Report) -> Report:
    """The report with an error for each descriptor that stayed unknown, as --known asks."""

    def marked(instruction: Instruction) -> Instruction:
        errors = [
            UNKNOWN.error(f"operand {name} is unknown: {why}", _UNKNOWN_HINT)
            for name, why in instruction.unknown.items()
        ]
        return attrs.evolve(instruction, findings=(*instruction.findings, *errors)) if errors else instruction

    return attrs.evolve(report, instructions=tuple(map(marked, report.instructions)))
