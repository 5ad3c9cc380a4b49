"""The explanations of rules, as text for a terminal, as Markdown and as JSON. `findings.explain` declares them."""

import re
import textwrap
from typing import Any, NamedTuple

from gpudesc.findings import EXPLANATIONS, Rule
from gpudesc.phrases import one_of

# The kernel in which an example in PTX stands. It declares all that an example may use without declaring it.
KERNEL_FRAME = """\
// COMMAND
.version 9.4
.target TARGET
.address_size 64
.extern .shared .align 1024 .b8 smem[];
.visible .entry example(.param .u64 data_param, .param .align 64 .b8 map_param[128])
DIRECTIVES
{
  .shared .align 8 .b64 mbar;
  .shared .align 4 .b32 tmem_slot[2];
  .reg .pred first, p;
  .reg .b32 tid, mine, tmem, r<16>;
  .reg .b64 data, map, start, desc_a, desc_b, rd0;
  .reg .f32 d<4>;
  ld.param.u64 data, [data_param];
  cvta.param.u64 map, map_param;
  mov.u32 tid, %tid.x;
  setp.eq.u32 first, tid, 0;
  mov.u32 mine, smem;
  mad.lo.u32 mine, tid, 16, mine; // 16 bytes of smem for each thread
  mov.u64 start, smem;
  shr.u64 start, start, 4; // smem's address as a descriptor holds it
  EXAMPLE
  ret;
}
"""
RUN_COMMAND = (
    "gpudesc run --grid 1 --block 128 --shared 4096 --steps 10000 --arg 0=noise:4096"
    " --map '1=--type f16 --dims 32,64 --box 16,64 --swizzle 32B'"
)
# An example that needs operands for an MMA has only the first of these lines.
LOADED_TILES = """\
// TMA has loaded two boxes, to smem and smem+2048. Each is 64 x 16, with 32B swizzle.
@first mbarrier.init.shared.b64 [mbar], 1;
bar.sync 0;
@first mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 4096;
@first cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [smem], [map, {0, 0}], [mbar];
@first cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [smem+2048], [map, {16, 0}], [mbar];
wait: mbarrier.try_wait.parity.shared.b64 p, [mbar], 0;
@!p bra wait;"""
# Such as `.reqnctapercluster 2`, which goes before the kernel's body.
_DIRECTIVE = re.compile(r"^\.[^;\n]*\n", re.M)
_WIDTH = 100
_WRONG, _FIXED = "- ", "+ "


class Explanation(NamedTuple):
    """A rule's name, and the texts of `findings.explain`. The prose is in one line each, and the example dedented."""

    rule: str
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

    @property
    def is_run(self) -> bool:
        """Whether an example in PTX is for `gpudesc run`, and not for `gpudesc scan`."""
        return self.rule.startswith("run.")

    def _lines(self, mark: str) -> str:
        """The example's lines that have this mark or none, without the column of marks."""
        kept = [line for line in self.example.splitlines() if line[:2] in (mark, "  ", "")]
        return "\n".join(line[2:] for line in kept)

    def _program(self, mark: str) -> str:
        code = self._lines(mark)
        if self.language != "ptx":
            return code
        body = _DIRECTIVE.sub("", code).replace(LOADED_TILES.splitlines()[0], LOADED_TILES)
        return (
            KERNEL_FRAME.replace("COMMAND", RUN_COMMAND if self.is_run else "gpudesc scan")
            .replace("TARGET", "sm_100a" if "tcgen05." in self.example else "sm_90a")
            .replace("DIRECTIVES\n", "".join(_DIRECTIVE.findall(code)))
            .replace("  EXAMPLE", textwrap.indent(body, "  "))
        )

    def to_json(self) -> dict[str, Any]:
        """`wrong` and `fixed` are ready to run: PTX is a whole kernel, whose first line is the command to check it."""
        programs = {"language": self.language, "wrong": self._program(_WRONG), "fixed": self._program(_FIXED)}
        return {"why": self.why, "fix": self.fix, "exceptions": self.exceptions or None, **programs}


def explanation_of(rule: Rule) -> Explanation | None:
    if rule.name not in EXPLANATIONS:
        return None
    why, example, fix, exceptions = EXPLANATIONS[rule.name]
    why, fix, exceptions = (" ".join(prose.split()) for prose in (why, fix, exceptions))
    return Explanation(rule.name, why, textwrap.dedent(example).strip("\n"), fix, exceptions)


def _paragraphs(explanation: Explanation, example: str, label: str) -> str:
    """The parts in their order. `label` is the template of a heading."""

    def paragraph(heading: str, prose: str) -> str:
        # A code span stays on one line.
        glued = re.sub(r"`[^`]*`", lambda span: span[0].replace(" ", "\0"), f"{label.format(heading)} {prose}")
        return textwrap.fill(glued, _WIDTH, break_on_hyphens=False).replace("\0", " ")

    parts = [
        paragraph("Why it matters:", explanation.why),
        paragraph("Example (- wrong, + fixed):", _caption(explanation)),
        example,
        paragraph("Fix:", explanation.fix),
    ]
    return "\n\n".join([*parts, paragraph("Exceptions:", explanation.exceptions)] if explanation.exceptions else parts)


def _caption(explanation: Explanation) -> str:
    """What a reader must know of the kernel around an example."""
    if explanation.language != "ptx":
        return ""
    names = {
        "smem": "`smem` is shared memory",
        "data": "`data` points to global memory",
        "first": "`first` is true in thread 0",
        "mine": "`mine` is smem + 16 * tid",
        "start": "`start` is smem's address divided by 16",
    }
    code = re.sub(r"//.*", "", explanation.example)
    used = [meaning for name, meaning in names.items() if re.search(rf"\b{name}\b", code)]
    where = "The body of a kernel"
    if explanation.is_run:
        where += " of 128 threads"
    return f"{where}, where {one_of(used, 'and')}." if used else f"{where}."


def as_text(explanation: Explanation) -> str:
    return _paragraphs(explanation, textwrap.indent(explanation.example, "  "), "{}")


def as_markdown(explanation: Explanation) -> str:
    return _paragraphs(explanation, f"```diff\n{explanation.example}\n```", "**{}**")
