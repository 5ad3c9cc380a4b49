"""The list of all rules."""

from gpudesc.findings import Rule, rules_named


def rules(name: str | None = None) -> tuple[Rule, ...]:
    """Every rule, or the one named, or those of a group such as "smem"."""
    return rules_named(name)
