"""Findings for those who want a scan to fail unless it could check everything."""

import attrs

from gpudesc.scan.results import UNKNOWN, Instruction, Report

NOTHING_FOUND = UNKNOWN.error("no MMA or bulk copy was found", "Is this the right build?")
_HINT = "Only what a whole, optimised kernel computes itself is followed. A baseline can accept the rest."


def with_unknowns(report: Report) -> Report:
    """The report with an error for each descriptor that stayed unknown."""

    def marked(instruction: Instruction) -> Instruction:
        if not instruction.unknown:
            return instruction
        errors = (
            UNKNOWN.error(f"operand {name} is unknown: {why}", _HINT) for name, why in instruction.unknown.items()
        )
        return attrs.evolve(instruction, findings=(*instruction.findings, *errors))

    return attrs.evolve(report, instructions=tuple(map(marked, report.instructions)))
