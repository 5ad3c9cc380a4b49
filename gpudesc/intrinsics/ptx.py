"""Tuples to PTX instructions and back, by the table in `ptx_tables`."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gpudesc.findings import Finding, InputError
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.mma import BLOCK_SIZE
from gpudesc.intrinsics.names import from_ptx, ptx_text, vector_names
from gpudesc.intrinsics.ptx_tables import SCALE_VECTORS, SYNTAXES, Slot, Syntax
from gpudesc.intrinsics.templates import SIGNATURE, UNMODELLED, Piece, field_traits, spell
from gpudesc.intrinsics.tensor import FOUR_ROWS, RANK, coordinate_count
from gpudesc.intrinsics.vocabulary import Mode
from gpudesc.phrases import count, one_of, quote
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.expressions import evaluate

_REQUIRED = ("kind", "rank", "space", "reduction")


def write(source: Intrinsic) -> str:
    syntax = next(syntax for syntax in SYNTAXES if isinstance(source, syntax.cls))
    own: Any = source
    setup, operands = [], []

    def text(value: Any, field: str) -> str:
        return ptx_text(value, field, source._plan.roles[field].width or 32)

    def register(value: Any, name: str, width: int) -> str:
        # ptxas takes no immediate address, no offset on a tensor map, and no lane mask of immediates alone.
        setup.append(
            f".reg .b{width} const_{name}; mov.b{width} const_{name},"
            f" {value if isinstance(value, str) else int(value)};"
        )
        return f"const_{name}"

    def address(field: str) -> str:
        value, width = getattr(source, field), 32 if source.family.startswith("tcgen05") else 64
        spelled = text(value, field) if isinstance(value, str) else value
        direct = isinstance(spelled, str) and not (field == "tensor_map" and "+" in spelled)
        return spelled if direct else register(spelled, field, width)

    def vector(field: str) -> str:
        value = getattr(source, field)
        words = vector_names(text(value, field), 4 * own.cta_group) if isinstance(value, str) else value
        if field == "disable_output_lane" and not any(isinstance(word, str) for word in words):
            words = (register(words[0], "lanes", 32), *words[1:])
        return ", ".join(text(word, field) for word in words)

    for field, form, _ in syntax.slots:
        if (value := getattr(source, field)) is None or value == ():
            continue
        if form == "box":
            operands.append(f"[{address(field)}, {{{vector('coordinates')}}}]")
        elif form == "address" or (form == "either" and own.a_in_tmem):
            operands.append(f"[{address(field)}]")
        elif form == "vector":
            operands.append(f"{{{vector(field)}}}")
        else:
            operands.append(vector(field) if form == "pair" else text(value, field))
    line = f"{spell(syntax.pieces, source, 'PTX')} {', '.join(operands)}".rstrip() + ";"
    return f"{{ {' '.join(setup)} {line} }}" if setup else line


class Opcode(NamedTuple):
    """What the modifiers say, and what is wrong with them."""

    syntax: Syntax
    traits: Mapping[str, Any]
    findings: tuple[Finding, ...]


def _meanings(syntax: Syntax) -> dict[str, Mapping[str, Any]]:
    """Each modifier of a form, in lower case, with the traits that it sets."""
    table: dict[str, Mapping[str, Any]] = {}
    for piece in syntax.pieces:
        if isinstance(piece, str):
            table |= {word: {} for word in piece.lower().split(".") if word}
        else:
            table |= {text[1:].lower(): {piece.trait: v} for v, text in piece.spellings.items() if text[:1] == "."}
    return table | {text[1:].lower(): traits for text, traits in syntax.also.items()}


def syntax_of(opcode: str) -> Syntax | None:
    for syntax in SYNTAXES:
        words = iter(opcode.lower().split("."))
        if all(mark in words for mark in syntax.marks.split()):
            return syntax
    return None


@functools.lru_cache(maxsize=1024)
def read_opcode(opcode: str) -> Opcode:
    """Raises for an instruction, or a modifier, that is not modelled."""
    syntax = syntax_of(f"{opcode}.block_scale" if ".kind::mx" in opcode.lower() else opcode)
    if not syntax:
        hint = "It knows tcgen05.mma and the cp.async.bulk copies."
        raise InputError([UNMODELLED.error(f"gpudesc does not model the instruction {quote(opcode)}", hint)])
    meanings, words = _meanings(syntax), opcode.lower().split(".")
    traits: dict[str, Any] = {}
    findings = []
    for word in words:
        if word not in meanings:
            # A modifier of a sister form is a mistake; one that no form has may be newer than these tables.
            sisters = (s for s in SYNTAXES if s.cls.family[:4] == syntax.cls.family[:4])
            if not any(word in _meanings(sister) for sister in sisters):
                message = f"gpudesc does not model {quote(opcode, 90)}, because of {quote('.' + word)}"
                raise InputError([UNMODELLED.error(message)])
            spelling = "Stores and reduces spell it .im2col_no_offs." if word.startswith("im2col") else None
            findings.append(SIGNATURE.error(f"a {syntax.cls.family} has no modifier .{word}", spelling))
        elif any(trait in traits for trait in meanings[word]):
            findings.append(SIGNATURE.error(f"the modifier .{word} repeats or contradicts another"))
        else:
            traits |= meanings[word]
    findings += _order_findings(syntax, words)
    missing = [f".{word}" for word, sets in meanings.items() if not sets and word not in words]
    for piece in (piece for piece in syntax.pieces if isinstance(piece, Piece) and piece.trait not in traits):
        if piece.trait in _REQUIRED or (piece.trait == "cta_group" and None not in piece.spellings):
            missing.append(f"a {piece.trait} such as {next(iter(piece.spellings.values()))}")
            traits[piece.trait] = None
        elif piece.trait[-1] == "?":
            traits[piece.trait] = False
    if missing:
        findings.append(SIGNATURE.error(f"the instruction lacks {one_of(missing, 'and')}"))
    if (size := traits.get("scale_vec")) and (sizes := SCALE_VECTORS.get(traits["kind"])):
        if size not in sizes or "block_size" in traits:
            wanted = one_of(f".scale_vec::{other}" for other in sizes)
            findings.append(BLOCK_SIZE.error(f"kind {traits['kind']} takes {wanted} or a block size, not these"))
        traits["block_size"] = sizes.get(size, 32)
    return Opcode(syntax, traits, tuple(findings))


def _order_findings(syntax: Syntax, words: Sequence[str]) -> list[Finding]:
    """Modifiers come in any order, but the instruction's name is first, and the destination precedes the source."""
    name = [word for word in syntax.marks.split() if not word.startswith(("shared", "global", "block_scale"))]
    if list(words[: len(name)]) != name:
        return [SIGNATURE.error(f"the instruction must begin {'.'.join(name)}", "Other modifiers come after that.")]
    spaces = [word for word in words if word.startswith(("shared::", "global"))]
    if len(spaces) == 2 and "global" in spaces and (spaces[0] == "global") == ("-load" in syntax.cls.family):
        hint = "A load is .shared::cluster.global with an mbarrier; a store is .global.shared::cta with .bulk_group."
        return [SIGNATURE.error("the state spaces are reversed: the destination comes first", hint)]
    return []


def _fits(slot: Slot, text: str) -> bool:
    opening = text[0] if text[:1] in ("[", "{") else ""
    closed = not opening or text[-1] == {"[": "]", "{": "}"}[opening]
    return (
        closed
        and bool(text)
        and opening in {"address": ["["], "box": ["["], "either": ["[", ""], "vector": ["{"]}.get(slot.form, [""])
    )


def _is_mistyped(text: str) -> bool:
    numerals = re.findall(r"(?<![\w%$.])\d\w*", text)
    return bool(re.search(r"[\w$]\s+[\w%$]", text)) or any(evaluate(numeral) is None for numeral in numerals)


def read_operands(opcode: Opcode, operands: Sequence[str]) -> tuple[dict[str, Any], list[Finding], bool]:
    """The fields, what is wrong, and whether the operands had the form's shape."""
    syntax, traits = opcode.syntax, opcode.traits
    fields, findings = field_traits(syntax.cls, traits), list(opcode.findings)
    rest = list(operands)

    def mismatch(problem: str) -> tuple[dict[str, Any], list[Finding], bool]:
        slots = (slot for slot in syntax.slots if traits.get(f"{slot.field}?", True))
        forms = {"address": "[{}]", "box": "[{}, {{coordinates}}]", "vector": "{{{}}}", "pair": "{} left, right"}
        shown = (
            forms.get(s.form, "{}").format(s.field) + "?" * (s.optional and f"{s.field}?" not in traits) for s in slots
        )
        return fields, [*findings, SIGNATURE.error(problem, f"Expected: {', '.join(shown) or 'no operands'}")], False

    for slot in syntax.slots:
        fits = bool(rest) and _fits(slot, rest[0])
        if not traits.get(f"{slot.field}?", fits or not slot.optional):
            continue
        if not fits or (slot.form == "pair" and len(rest) < 2):
            return mismatch(
                f"{quote(rest[0])} cannot be operand {slot.field}" if rest else f"operand {slot.field} is missing"
            )
        text = rest.pop(0)
        if _is_mistyped(text):
            return mismatch(f"{quote(text)} is neither a name nor a number, so it cannot be operand {slot.field}")
        if slot.form == "either":
            fields["a_in_tmem"] = text[0] == "["
        inner = split_list(text[1:-1]) if text[0] == "[" else [text]
        if len(inner) != 1 + (slot.form == "box") or not all(inner) or (slot.form == "box" and inner[1][0] != "{"):
            return mismatch(f"{quote(text)} cannot be operand {slot.field}")
        fields[slot.field] = (from_ptx(text), from_ptx(rest.pop(0))) if slot.form == "pair" else from_ptx(inner[0])
        if slot.form == "box":
            fields["coordinates"] = from_ptx(inner[1])
        if not syntax.cls._plan.roles[slot.field].width:
            fields[slot.field] = evaluate(text)
            if fields[slot.field] is None:
                findings.append(SIGNATURE.error(f"{slot.field} is {quote(text)}, must be a constant"))
    if rest:
        return mismatch(f"{count(len(rest), 'operand')} too many, from {quote(rest[0])}")
    if (number := evaluate(str(fields.get("enable_input_d")))) is not None:
        fields["enable_input_d"] = bool(number)
    return fields, findings + rank_findings(traits, fields), True


def rank_findings(traits: Mapping[str, Any], fields: Mapping[str, Any]) -> list[Finding]:
    """A tuple takes its rank from its coordinates, so a rank that is spelled out must be compared here."""
    rank, mode = traits.get("rank"), fields.get("mode", Mode.TILE)
    if rank and (given := len(fields["coordinates"])) != coordinate_count(mode, rank):
        return [RANK.error(f"{rank}d {mode} needs {count(coordinate_count(mode, rank), 'coordinate')}, not {given}")]
    return [RANK.error(f"mode {mode} is 2d, not {rank}d")] if mode in FOUR_ROWS and rank not in (None, 2) else []
