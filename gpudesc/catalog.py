"""The list of all rules."""

import importlib

from gpudesc.findings import Rule, rules_named

# Rules are declared beside the code that applies them, so listing them means importing that code.
_DECLARING = ("descriptors", "decoding.notes", "intrinsics", "memory", "scan")


def rules(name: str | None = None) -> tuple[Rule, ...]:
    """Every rule, or the one named, or those of a group such as "smem"."""
    for module in _DECLARING:
        importlib.import_module(f"gpudesc.{module}")
    return rules_named(name)
