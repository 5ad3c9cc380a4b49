"""Narrows the surface of a release to what its user docs show. Only that is promised."""

import re

from tests.support import ROOT

# Stored formats are promised whole. The C header is part of export version 1.
_STORED_KEYS = ("export json", "export vectors")


def user_docs():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    return "\n".join(page.read_text() for page in pages if page.name != "architecture.md")


def _shown_parameters(parameters, words):
    """Those that the docs name or a call must give, and the positional ones before them."""
    is_shown = [name in words or is_required or kind.startswith("VAR") for name, kind, is_required in parameters]
    positions = [index for index, (_, kind, _) in enumerate(parameters) if kind.startswith("POSITIONAL")]
    last = max((index for index in positions if is_shown[index]), default=-1)
    return [parameter for index, parameter in enumerate(parameters) if is_shown[index] or index < last]


def documented(surface, docs):
    """`surface` with only the names that `docs` has in a code span or a code block.

    Names are matched as words, so one that the docs show for one class or command is kept for all that have it.
    """
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", docs, re.S))
    words, tokens = set(re.findall(r"\w+", code)), set(re.findall(r"[\w-]+(?:\.[\w-]+)*", code))

    def shows_flag(entry):
        last = entry.removesuffix(" VALUE").split()[-1]
        # The docs say that `encode` has an option for each field.
        return last in tokens or (" encode " in entry and last.lstrip("-").replace("-", "_") in words)

    def shows_key(path):
        return path.startswith(_STORED_KEYS) or set(path.replace("[]", "").split(".")[1:]) <= words

    python = {
        path: _shown_parameters(value, words) if isinstance(value, list) else value
        for path, value in surface["python"].items()
        if set(path.split(".")) <= words
    }
    return surface | {
        "python": python,
        "flags": list(filter(shows_flag, surface["flags"])),
        "json_keys": list(filter(shows_key, surface["json_keys"])),
        "rules": [name for name in surface["rules"] if name in tokens],
    }
