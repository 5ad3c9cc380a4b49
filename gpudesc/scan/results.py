"""What a scan returns."""

from collections.abc import Mapping
from typing import Any

import attrs

from gpudesc.descriptors.reading import Reading
from gpudesc.findings import Finding, Severity
from gpudesc.phrases import printable


@attrs.frozen(kw_only=True)
class Instruction:
    """One MMA or copy. `operands` has a reading for each value that a descriptor may take.

    `assumed` says that a reading rests on an add not carrying out of its field. `unknown` gives, for each
    descriptor whose layout, types or shape could not be recovered, the reason.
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

    def to_json(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False) | {
            "operands": {name: [reading.to_json() for reading in found] for name, found in self.operands.items()},
            "findings": [finding.to_json() for finding in self.findings],
        }


@attrs.frozen(kw_only=True)
class Report:
    """One file. `problem` says why it could not be read to its end; `instructions` are those found before that."""

    file: str
    instructions: tuple[Instruction, ...]
    problem: Finding | None = None

    @property
    def findings(self) -> tuple[Finding, ...]:
        found = [finding for instruction in self.instructions for finding in instruction.findings]
        return (*found, self.problem) if self.problem else tuple(found)

    def assert_clean(self, *, strict: bool = False, known: bool = False) -> None:
        """Raise `AssertionError` on an error. With `strict` also on a warning.

        With `known` also if a descriptor stayed unknown, or if there was no instruction to check.
        """
        failing = (Severity.ERROR, Severity.WARNING) if strict else (Severity.ERROR,)
        lines = [f"{self.file}: {self.problem}"] if self.problem else []
        for found in self.instructions:
            place = f"{self.file}:{found.line}"
            lines += [f"{place}: {finding}" for finding in found.findings if finding.severity in failing]
            lines += [f"{place}: operand {name} is unknown: {why}" for name, why in found.unknown.items() if known]
        lines += [f"{self.file}: no MMA or bulk copy found"] if known and not self.instructions else []
        if lines:
            shown = [*lines[:20], f"and {len(lines) - 20} more"] if lines[20:] else lines
            raise AssertionError("\n".join(printable(part) for line in shown for part in line.split("\n")))
