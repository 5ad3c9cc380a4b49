"""The list of all rules."""

import importlib

from gpudesc.findings import RULES, Rule, bad_argument
from gpudesc.phrases import one_of, quote

# Rules are declared beside the code that applies them, so listing them means importing that code.
_DECLARING = ("descriptors", "decoding.notes", "intrinsics", "memory", "scan")


def rules(name: str | None = None) -> tuple[Rule, ...]:
    """Every rule, or the one named, or those of a group such as "smem"."""
    for module in _DECLARING:
        importlib.import_module(f"gpudesc.{module}")
    wanted = None if name is None else str(name).strip().strip("[]").lower()
    found = tuple(RULES[key] for key in sorted(RULES) if wanted in (None, key, key.partition(".")[0]))
    if not found:
        import difflib

        close = difflib.get_close_matches(wanted or "", RULES)
        hint = f"Did you mean {one_of(close)}?" if close else "`gpudesc rules` lists them."
        raise bad_argument(f"no rule is named {quote(name)}", hint)
    return found
