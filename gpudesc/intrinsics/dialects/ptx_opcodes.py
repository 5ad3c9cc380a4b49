"""Reads a PTX opcode: which family it names, and what its modifiers say."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpudesc.findings import Finding
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, Numbers, TraitText, traits_in, unmodelled
from gpudesc.intrinsics.dialects.tables.ptx import Ptx, Synonym
from gpudesc.intrinsics.model.family import Family
from gpudesc.intrinsics.model.form import Traits
from gpudesc.intrinsics.model.registry import families_beginning, sisters_of
from gpudesc.phrases import one_of, quote

_STATE_SPACES = ("global", "shared")


class OpcodeReading(NamedTuple):
    """What an opcode says: its family, the traits that its modifiers spell, and what is wrong with them.

    `synonyms` are kept because such a spelling may need more of a target than its meaning does.
    """

    family: Family
    traits: Traits
    synonyms: tuple[Synonym, ...]
    findings: tuple[Finding, ...]


class _ModifierMeaning(NamedTuple):
    """The traits that a modifier sets, and its place in the table. A fixed word sets a trait named after itself."""

    sets: Traits
    place: int
    synonym: Synonym | None = None


def _words(text: str) -> list[str]:
    return [word for word in text.lower().split(".") if word]


def _fixed_words(syntax: Ptx) -> Iterator[tuple[int, str]]:
    for place, part in enumerate((syntax.name, *syntax.modifiers)):
        if isinstance(part, str):
            yield from ((place, word) for word in _words(part))


@functools.cache
def _vocabulary(syntax: Ptx) -> dict[str, list[_ModifierMeaning]]:
    """The meanings of each modifier. One with several, such as a type, takes the first whose trait is still unset."""
    meanings: dict[str, list[_ModifierMeaning]] = {}
    for place, word in _fixed_words(syntax):
        meanings.setdefault(word, []).append(_ModifierMeaning({f".{word}": True}, place))
    places = {}
    for place, part in enumerate(syntax.modifiers, 1):
        if isinstance(part, TraitText):
            places[part.trait] = place
            for value, text in part.spellings.items():
                if text.startswith("."):
                    meanings.setdefault(text[1:].lower(), []).append(_ModifierMeaning({part.trait: value}, place))
    for synonym in syntax.synonyms:
        place = next((places[trait] for trait in synonym.sets if trait in places), 0)
        meanings[synonym.text[1:].lower()] = [_ModifierMeaning(synonym.sets, place, synonym)]
    return meanings


def _meanings(syntax: Ptx, word: str) -> Sequence[_ModifierMeaning]:
    for part in syntax.modifiers:
        if isinstance(part, Numbers) and (match := re.fullmatch(part.pattern, f".{word}")):
            return [_ModifierMeaning({trait: int(digits) for trait, digits in match.groupdict().items()}, 0)]
    return _vocabulary(syntax).get(word, ())


def _fit(syntax: Ptx, words: Sequence[str]) -> tuple[int, int] | None:
    """How well an opcode matches a family: the words matched of its name, then of its marks. None for no match."""
    name = _words(syntax.name)
    if name[:1] != words[:1] or not set(name) <= set(words):
        return None
    lengths = []
    for mark in syntax.marks:
        rest = iter(words)
        if all(word in rest for word in mark.split()):
            lengths.append(len(mark.split()))
    return (len(name), max(lengths)) if lengths else None


@functools.lru_cache(maxsize=1024)
def family_of_opcode(opcode: str) -> Family | None:
    words = _words(opcode)
    candidates = families_beginning(words[0]) if words else []
    fits = {family: fit for family in candidates if (fit := _fit(family.ptx, words))}
    return max(fits, key=fits.__getitem__, default=None)


@functools.lru_cache(maxsize=1024)
def read_opcode(opcode: str) -> OpcodeReading:
    """Read an opcode with its modifiers. Raises `InputError` if the instruction or a modifier is not modelled."""
    family = family_of_opcode(opcode)
    if not family:
        hint = "docs/intrinsics.md lists the instructions that it knows."
        raise unmodelled(f"gpudesc does not model the instruction {quote(opcode)}", hint)
    traits: dict[str, object] = {}
    used: list[tuple[str, _ModifierMeaning]] = []
    findings = []
    for word in opcode.lower().split("."):
        meanings = _meanings(family.ptx, word)
        meaning = next((meaning for meaning in meanings if not meaning.sets.keys() & traits.keys()), None)
        if meaning:
            traits |= meaning.sets
            used.append((word, meaning))
        elif meanings:
            findings.append(SIGNATURE.error(f"the modifier .{word} repeats or contradicts another"))
        else:
            findings.append(_foreign(word, family, opcode))
    findings += _order_findings(family.ptx, used)
    findings += _fill_in(family, traits)
    return OpcodeReading(
        family, traits, tuple(meaning.synonym for _, meaning in used if meaning.synonym), tuple(findings)
    )


def modelled_part(opcode: str) -> str:
    """The opcode without the modifiers that its family does not have."""
    family = family_of_opcode(opcode)
    return ".".join(word for word in _words(opcode) if family and _meanings(family.ptx, word))


def _foreign(word: str, family: Family, opcode: str) -> Finding:
    """The error for a modifier that the family lacks, if it is a known slip or belongs to a family of the same file.

    Any other may be newer than these tables, so it raises as not modelled.
    """
    if word not in family.ptx.slips and not any(_meanings(sister.ptx, word) for sister in sisters_of(family)):
        raise unmodelled(f"gpudesc does not model {quote(opcode, 90)}, because of {quote('.' + word)}")
    return SIGNATURE.error(f"a {family.name} has no modifier .{word}", family.ptx.slips.get(word))


def _order_findings(syntax: Ptx, used: Sequence[tuple[str, _ModifierMeaning]]) -> Iterator[Finding]:
    name = _words(syntax.name)
    if [word for word, _ in used[: len(name)]] != name:
        yield SIGNATURE.error(f"the instruction must begin {syntax.name}", "Other modifiers come after that.")
    for (before, _), (word, meaning) in itertools.pairwise(used):
        for wanted in (syntax.follows[trait] for trait in meaning.sets if trait in syntax.follows):
            if before != wanted:
                yield SIGNATURE.error(f"the modifier .{word} must directly follow {wanted}")
    spaces = [(meaning.place, word) for word, meaning in used if word.startswith(_STATE_SPACES)]
    if spaces != sorted(spaces):
        in_order = "".join(f".{word}" for _, word in sorted(spaces))
        yield SIGNATURE.error("the state spaces are reversed: the destination comes first", f"Write {in_order}.")


def _fill_in(family: Family, traits: dict[str, object]) -> Iterator[Finding]:
    """Settle each trait that no modifier spelled, and report those that must be spelled."""
    missing = [f".{word}" for _, word in _fixed_words(family.ptx) if f".{word}" not in traits]
    for word in family.ptx.unenforced:
        if word in missing:
            missing.remove(word)
            yield SIGNATURE.warning(f"the instruction lacks {word}, which the ISA demands, although ptxas does not")
    for part in family.ptx.modifiers:
        if isinstance(part, str) or set(traits_in([part])) <= traits.keys():
            continue
        if isinstance(part, Numbers):
            missing.append(re.sub(r"\{(\w)\w*\}", lambda name: name[1].upper(), part.template))
            traits |= dict.fromkeys(traits_in([part]))
        elif silent := [value for value, text in part.spellings.items() if not text]:
            traits[part.trait] = silent[0]
        elif part.trait not in family.ptx.may_omit:
            missing.append(f"a {part.trait} such as {next(iter(part.spellings.values()))}")
            traits[part.trait] = None
    if missing:
        yield SIGNATURE.error(f"the instruction lacks {one_of(missing, 'and')}")
