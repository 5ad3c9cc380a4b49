"""Rules, what they find, and the errors that carry findings."""

import enum
import functools
from collections.abc import Iterable
from typing import Any

import attrs

from gpudesc.lazy import load_whole
from gpudesc.phrases import did_you_mean, quote


class Severity(enum.StrEnum):
    """How serious a finding is.

    An error is forbidden or proved wrong, a warning is disputed or probably a slip, and a note only informs.

    >>> from gpudesc import Severity, decode
    >>> decode(0x6000404000010040)[0].findings[0].severity is Severity.ERROR
    True
    """

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


@attrs.frozen
class Finding:
    """What one rule found in one value or instruction. `hint` gives the likely fix, where there is one.

    >>> from gpudesc import decode
    >>> print(decode(0x08400498, kind="f16")[0].findings[0].message)
    saturate is set, must be clear for kind f16
    """

    rule: str
    severity: Severity
    message: str
    hint: str | None = None
    # Set by `about` and read by `operand_of`.
    _operand: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False, alias="operand")
    # Set by `naming` and read by `gist_of`.
    _gist: str | None = attrs.field(default=None, kw_only=True, eq=False, repr=False, alias="gist")

    def __getstate__(self) -> dict[str, object]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, object]) -> None:
        """An older pickle lacks the private fields."""
        for name, value in {"_operand": None, "_gist": None, **state}.items():
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        return f"{self.severity}: {self.message} [{self.rule}]" + (f"\n  {self.hint}" if self.hint else "")

    def to_json(self) -> dict[str, Any]:
        return {"rule": self.rule, "severity": self.severity.value, "message": self.message, "hint": self.hint}


@attrs.frozen
class Rule:
    """A check with a stable name. `summary` says what it demands, and `source` which document demands that.

    >>> from gpudesc import rules
    >>> rules("smem.version")
    (Rule(name='smem.version', source='PTX ISA 9.7.18.4.1', summary='Bits 46-48 hold 1'),)
    """

    name: str
    source: str
    summary: str

    def error(self, message: str, hint: str | None = None) -> Finding:
        return Finding(self.name, Severity.ERROR, message, hint)

    def warning(self, message: str, hint: str | None = None) -> Finding:
        return Finding(self.name, Severity.WARNING, message, hint)

    def note(self, message: str, hint: str | None = None) -> Finding:
        return Finding(self.name, Severity.NOTE, message, hint)


RULES: dict[str, Rule] = {}
# By the name of a rule, the texts given to `explain`. They lie outside `Rule`, which users pickle.
EXPLANATIONS: dict[str, tuple[str, str, str, str]] = {}


def rule(name: str, source: str, summary: str) -> Rule:
    """Declare a rule. A source that starts with a digit is a section of PTX ISA 9.4."""
    new = Rule(name, f"PTX ISA {source}" if source[0].isdigit() else source, summary)
    if RULES.setdefault(name, new) != new:
        raise ValueError(f"two rules are named {name}")
    return new


def explain(rule: Rule, *, why: str, example: str, fix: str, exceptions: str = "") -> None:
    """Give a rule the explanation that `gpudesc rules NAME`, docs/rules.md and SARIF's help show.

    `why` says what goes wrong, `fix` what to do about it, and `exceptions` when the rule is silent or milder.
    `example` is written as a diff: a line starts with "- " if only the wrong version has it, with "+ " if only the
    fixed one has it, and else with two spaces. It is a `gpudesc` command, a Python expression of public names, or PTX
    for the kernel in `render/rules.py`, which `run` checks for a run.* rule and `scan` for any other. A test runs both
    versions: the wrong one must give this rule, and the fixed one no error or warning.
    """
    EXPLANATIONS[rule.name] = why, example, fix, exceptions


@functools.cache
def _declare_every_rule() -> None:
    """Rules are declared beside the code that applies them, so listing them means importing that code."""
    for part in (
        "descriptors",
        "decoding.notes",
        "intrinsics",
        "memory",
        "memory.notations.matching",
        "scan",
        "run_rules",
    ):
        load_whole(f"gpudesc.{part}")


def rules(name: str | None = None) -> tuple[Rule, ...]:
    """Every rule, or the one named, or those of a group such as "smem".

    >>> from gpudesc import rules
    >>> [rule.name for rule in rules("input")]
    ['input.argument', 'input.syntax']
    """
    _declare_every_rule()
    wanted = None if name is None else str(name).strip().strip("[]").lower()
    found = tuple(RULES[key] for key in sorted(RULES) if wanted in (None, key, key.partition(".")[0]))
    if not found:
        raise bad_argument(
            f"no rule is named {quote(name)}", did_you_mean(wanted, RULES) or "`gpudesc rules` lists them."
        )
    return found


def rule_names(names: str | Iterable[str]) -> frozenset[str]:
    """The names of all rules that some names of rules or groups stand for, as `--ignore` takes them."""
    return frozenset(rule.name for name in ([names] if isinstance(names, str) else names) for rule in rules(name))


class DescriptorError(ValueError):
    """The error for illegal or unreadable input. `findings` holds every reason.

    >>> from gpudesc import DescriptorError, TmemAddress
    >>> try:
    ...     TmemAddress(lane=128)
    ... except DescriptorError as error:
    ...     print(error.findings[0].message)
    lane is 128, must be 0 to 127
    """

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


class InputError(DescriptorError):
    """Input that cannot be read at all, as opposed to input that reads as something illegal."""


ARGUMENT = rule("input.argument", "gpudesc", "An argument has the right type and is one of the known names")
SYNTAX = rule("input.syntax", "gpudesc", "Text is complete, well formed and within the stated limits")


def bad_argument(message: str, hint: str | None = None) -> InputError:
    return InputError([ARGUMENT.error(message, hint)])


def unreadable(message: str, hint: str | None = None) -> InputError:
    return InputError([SYNTAX.error(message, hint)])


def about(operand: str, finding: Finding) -> Finding:
    """The finding, marked as being about the operand of an instruction that has this field's name."""
    return attrs.evolve(finding, operand=operand)


def operand_of(finding: Finding) -> str | None:
    """The operand whose value a finding is about, if it is about one."""
    return finding._operand  # noqa: SLF001


def naming(finding: Finding, *places: str) -> Finding:
    """The finding, marked as having a message in which these phrases give the places of other instructions."""
    gist = gist_of(finding)
    for place in places:
        gist = gist.replace(place, "...")
    return attrs.evolve(finding, gist=gist)


def gist_of(finding: Finding) -> str:
    """The message without the places that it names. An unrolled loop repeats a mistake with the same gist."""
    return finding._gist or finding.message  # noqa: SLF001


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is Severity.ERROR]


def raise_errors(findings: Iterable[Finding]) -> None:
    if errors := errors_in(findings):
        raise DescriptorError(errors)
