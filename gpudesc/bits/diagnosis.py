"""The findings of a packed value: what it breaks, and what was probably meant."""

from collections.abc import Iterator

import attrs

from gpudesc.bits.constraint import Qualifiers
from gpudesc.bits.format import Format
from gpudesc.bits.hooks import Guess, Suspect
from gpudesc.bits.known import KnownBits
from gpudesc.bits.layout import BitLayout, error_count
from gpudesc.findings import Finding, Severity
from gpudesc.targets import target_list


def findings_of(layout: BitLayout, known: KnownBits, given: Qualifiers) -> list[Finding]:
    """The findings of a value under the mode in which it has the fewest errors."""
    (_, best), *others = layout.verdicts(known, given)
    if not best:
        return []
    # Most values are legal, and a process starts faster without the messages.
    from gpudesc.bits.messages import explain_constraint

    findings = [explain_constraint(layout, constraint, known) for constraint in best]
    blamed = {constraint.allowed.field for constraint in best if constraint.allowed}
    for _, broken in others:
        # Where other qualifiers would move the blame to another field, the user may have meant those.
        moved = [new for new in broken if new.is_error and new.allowed and new.allowed.field not in blamed]
        cured = [index for index, old in enumerate(best) if old.is_error and old not in broken]
        if moved and cured and error_count(broken) == error_count(best):
            hint = f"Other qualifiers do not help: {explain_constraint(layout, moved[0], known).message}."
            findings[cured[0]] = attrs.evolve(findings[cured[0]], hint=hint)
            break
    return findings


def diagnose(bit_format: Format, layout: BitLayout, known: KnownBits, given: Qualifiers) -> list[Finding]:
    """The findings, with the format's guesses added to the hints of the errors."""
    findings = findings_of(layout, known, given)
    errors = [index for index, finding in enumerate(findings) if finding.severity is Severity.ERROR]
    if not errors:
        return findings
    suspect = Suspect(layout, known, given)
    for hint, rule in [*bit_format.guesses(suspect), *_other_targets(bit_format, suspect)]:
        explained = [index for index in errors if rule is None or findings[index].rule == rule.name]
        if explained:
            finding = findings[explained[0]]
            findings[explained[0]] = attrs.evolve(finding, hint=f"{finding.hint} {hint}" if finding.hint else hint)
    return findings


def _other_targets(bit_format: Format, suspect: Suspect) -> Iterator[Guess]:
    """A hint that names the targets on which the value is legal, if there are any."""
    layout, known, given = suspect
    if layout.target in bit_format.feature:
        others = [
            target
            for target in bit_format.targets
            if not bit_format.layout(target, layout.kind).count_errors(known, given)
        ]
        if others:
            yield Guess(f"This value is legal on {target_list(others, 'and')}.")
