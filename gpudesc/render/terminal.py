"""Tables, colour and findings for a terminal."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from gpudesc.findings import Finding
from gpudesc.phrases import printable

# The keywords of `click.style`, which the command passes in.
_STYLES: Mapping[str, Mapping[str, object]] = {
    "bold": {"bold": True},
    "dim": {"dim": True},
    "error": {"fg": "red", "bold": True},
    "warning": {"fg": "yellow", "bold": True},
    "note": {"fg": "cyan", "bold": True},
    "good": {"fg": "green"},
}


class Paint(NamedTuple):
    """A function that colours text by the name of a style. Without `style`, it leaves text as it is."""

    style: Callable[..., str] | None = None

    def __call__(self, text: str, name: str) -> str:
        return self.style(text, **_STYLES[name]) if self.style and name else text

    def on_background(self, text: str, colour: int) -> str:
        return self.style(text, fg="black", bg=colour) if self.style else text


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
