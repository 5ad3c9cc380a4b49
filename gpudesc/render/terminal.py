"""Tables, colour and findings for a terminal."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpudesc.findings import Finding
from gpudesc.phrases import printable

_CODES = {"bold": "1", "dim": "2", "error": "1;31", "warning": "1;33", "note": "1;36", "good": "32"}


class Paint(NamedTuple):
    """Colours text, or leaves it alone."""

    enabled: bool = False

    def __call__(self, text: str, style: str) -> str:
        return f"\x1b[{_CODES.get(style, style)}m{text}\x1b[0m" if self.enabled and style else text


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]


def finding_lines(findings: Iterable[Finding], paint: Paint, prefix: str = "") -> list[str]:
    lines = []
    for finding in findings:
        label, name = paint(f"{finding.severity}:", finding.severity), paint(f"[{finding.rule}]", "dim")
        lines.append(f"{prefix}{label} {printable(finding.message)} {name}")
        if finding.hint:
            lines.append(f"  {printable(finding.hint)}")
    return lines
