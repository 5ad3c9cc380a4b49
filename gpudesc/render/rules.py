"""The explanations of rules, as text for a terminal, as Markdown and as JSON. `findings.explain` declares them."""

import re
import textwrap
from typing import Any, NamedTuple

from gpudesc.findings import EXPLANATIONS, Rule

# The kernel in which an example in PTX stands. It declares all that an example may use without declaring it.
KERNEL_FRAME = """\
.version 9.4
.target TARGET
.address_size 64
.extern .shared .align 1024 .b8 smem[];
.visible .entry example(.param .u64 data_param, .param .u64 map_param)
DIRECTIVES{
  .shared .align 8 .b64 mbar;
  .shared .align 4 .b32 tmem_slot[2];
  .reg .pred p;
  .reg .b32 tmem, r<8>;
  .reg .b64 data, map, start, desc_a, desc_b, rd<8>;
  .reg .f32 d<4>;
  ld.param.u64 data, [data_param];
  ld.param.u64 map, [map_param];
  mov.u64 start, smem;
  shr.u64 start, start, 4; // smem's address as a descriptor holds it
  EXAMPLE
  ret;
}
"""
# Such as `.reqnctapercluster 2`, which goes before the kernel's body.
_DIRECTIVE = re.compile(r"^\.[^;\n]*\n", re.M)
_WIDTH = 100
_WRONG, _FIXED = "- ", "+ "


class Explanation(NamedTuple):
    """The texts of `findings.explain`. The prose is in one line each, and the example is dedented."""

    why: str
    example: str
    fix: str
    exceptions: str

    @property
    def language(self) -> str:
        """What the example is written in: "shell", "ptx" or "python"."""
        if self._lines(_WRONG).startswith("gpudesc "):
            return "shell"
        return "ptx" if ";" in self.example else "python"

    def _lines(self, mark: str) -> str:
        """The example's lines that have this mark or none, without the column of marks."""
        kept = [line for line in self.example.splitlines() if line[:2] in (mark, "  ", "")]
        return "\n".join(line[2:] for line in kept)

    def _program(self, mark: str) -> str:
        code = self._lines(mark)
        if self.language != "ptx":
            return code
        frame = KERNEL_FRAME.replace("TARGET", "sm_90a" if "wgmma." in code else "sm_100a")
        frame = frame.replace("DIRECTIVES", "".join(_DIRECTIVE.findall(code)))
        return frame.replace("  EXAMPLE", textwrap.indent(_DIRECTIVE.sub("", code), "  "))

    def to_json(self) -> dict[str, Any]:
        """`wrong` and `fixed` are ready to run: PTX is a whole kernel."""
        programs = {"language": self.language, "wrong": self._program(_WRONG), "fixed": self._program(_FIXED)}
        return {"why": self.why, "fix": self.fix, "exceptions": self.exceptions or None, **programs}


def explanation_of(rule: Rule) -> Explanation | None:
    if rule.name not in EXPLANATIONS:
        return None
    why, example, fix, exceptions = EXPLANATIONS[rule.name]
    why, fix, exceptions = (" ".join(prose.split()) for prose in (why, fix, exceptions))
    return Explanation(why, textwrap.dedent(example).strip("\n"), fix, exceptions)


def _paragraphs(explanation: Explanation, example: str, label: str) -> str:
    """The parts in their order. `label` is the template of a heading."""

    def paragraph(heading: str, prose: str) -> str:
        return textwrap.fill(f"{label.format(heading)} {prose}", _WIDTH, break_on_hyphens=False)

    parts = [
        paragraph("Why it matters:", explanation.why),
        paragraph("Example:", "A line marked - is wrong, and one marked + is the fix."),
        example,
        paragraph("Fix:", explanation.fix),
    ]
    return "\n\n".join([*parts, paragraph("Exceptions:", explanation.exceptions)] if explanation.exceptions else parts)


def as_text(explanation: Explanation) -> str:
    return _paragraphs(explanation, textwrap.indent(explanation.example, "  "), "{}")


def as_markdown(explanation: Explanation) -> str:
    return _paragraphs(explanation, f"```diff\n{explanation.example}\n```", "**{}**")
