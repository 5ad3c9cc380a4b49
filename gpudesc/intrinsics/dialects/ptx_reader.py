"""Reads a PTX instruction into a draft."""

import re
from collections.abc import Mapping, Sequence

from gpudesc.findings import Finding
from gpudesc.intrinsics.dialects.names import from_ptx
from gpudesc.intrinsics.dialects.ptx_opcodes import OpcodeReading, read_opcode
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE
from gpudesc.intrinsics.dialects.tables.ptx import Either, OperandShape, PtxSlot
from gpudesc.intrinsics.model.draft import Draft, partial_draft, read_draft
from gpudesc.intrinsics.model.family import Fields
from gpudesc.intrinsics.model.form import Form
from gpudesc.phrases import count, one_of, quote
from gpudesc.syntax.brackets import split_list
from gpudesc.syntax.expressions import evaluate
from gpudesc.targets import Feature

_CLOSING = {"[": "]", "{": "}"}
_NUMERAL = re.compile(r"(?<![\w%$.])\d\w*")
# An f32 by its bits, which a vector of 32-bit registers may hold.
_FLOAT = re.compile(r"(?<![\w%$.])0[fF](?=[0-9a-fA-F]{8}\b)")
_SINK = re.compile(r"(?<![\w%$.])_(?![\w$])")
_TWO_WORDS = re.compile(r"[\w$]\s+[\w%$]")
# Most operands of a kernel are one register, or a vector of up to 256. These need no closer look.
_REGISTER = re.compile(r"%\w+", re.A)
_REGISTERS = re.compile(r"\{\s*+%\w++\s*+(?:,\s*+%\w++\s*+)*\}", re.A)


class _Mismatch(Exception):
    """The operands do not have the shapes that the opcode asks for."""


def read_instruction(opcode_text: str, operands: Sequence[str], known: Mapping[str, object] | None = None) -> Draft:
    """The draft of an opcode and the texts of its operands. `known` maps registers to the operands they stand for.

    Raises `InputError` if the instruction or a modifier is not modelled.
    """
    opcode = read_opcode(opcode_text)
    reader = _OperandReader(opcode, known or {})
    try:
        reader.read(opcode.family.ptx.operands, operands)
    except _Mismatch as mismatch:
        expected = _described(opcode.family.ptx.operands, opcode.family.form(opcode.traits)) or "no operands"
        faults = [*reader.findings, SIGNATURE.error(str(mismatch), f"Expected: {expected}")]
        return partial_draft(opcode.family, reader.fields, reader.traits, faults)
    draft = read_draft(opcode.family, reader.fields, reader.traits, reader.findings)
    return draft._replace(features=_as_spelled(draft.features, opcode)) if opcode.synonyms else draft


def _as_spelled(features: Sequence[Feature], opcode: OpcodeReading) -> tuple[Feature, ...]:
    replaced = [synonym.instead_of for synonym in opcode.synonyms]
    needed = [synonym.needs for synonym in opcode.synonyms if synonym.needs]
    return tuple(dict.fromkeys([*(feature for feature in features if feature not in replaced), *needed]))


def _has_shape(text: str, shape: OperandShape) -> bool:
    if text[:1] in _CLOSING:
        return text[0] == shape.value and text[-1] == _CLOSING[text[0]]
    return bool(text) and shape is OperandShape.VALUE


def _is_mistyped(text: str) -> bool:
    return bool(_TWO_WORDS.search(text)) or any(evaluate(numeral) is None for numeral in _NUMERAL.findall(text))


class _OperandReader:
    """Matches the texts of an instruction's operands to the slots of its family, and collects the fields."""

    def __init__(self, opcode: OpcodeReading, known: Mapping[str, object]) -> None:
        self._family, self._known = opcode.family, known
        self.traits = dict(opcode.traits)
        self.fields: Fields = {}
        self.findings: list[Finding] = list(opcode.findings)

    def read(self, slots: Sequence[PtxSlot | Either], texts: Sequence[str]) -> None:
        rest, form = list(texts), self._family.form(self.traits)
        for place, entry in enumerate(slots, 1):
            slot = self._chosen(entry, rest)
            is_expected = self.traits.get(f"{slot.field}?", not slot.optional or self._fits(slot, rest, slots[place:]))
            if not is_expected or not slot.when(form):
                continue
            length = slot.length(form) if slot.length and slot.shape is OperandShape.VALUE else None
            if length is None:
                self._read_one(slot, self._take(slot, rest))
            else:
                self.fields[slot.field] = tuple(self._operand(self._take(slot, rest)) for _ in range(length))
        if rest:
            raise _Mismatch(f"{count(len(rest), 'operand')} too many, from {quote(rest[0])}")

    def _fits(self, slot: PtxSlot, rest: Sequence[str], later: Sequence[PtxSlot | Either]) -> bool:
        """Whether the next text is this optional operand, which must leave one for each that a modifier asks for."""
        announced = sum(isinstance(other, PtxSlot) and self.traits.get(f"{other.field}?") is True for other in later)
        return len(rest) > announced and _has_shape(rest[0], slot.shape)

    def _chosen(self, entry: PtxSlot | Either, rest: Sequence[str]) -> PtxSlot:
        if isinstance(entry, PtxSlot):
            return entry
        self.traits[entry.trait] = is_true = bool(rest) and _has_shape(rest[0], entry.if_true.shape)
        return entry.if_true if is_true else entry.if_false

    def _take(self, slot: PtxSlot, rest: list[str]) -> str:
        if not rest:
            raise _Mismatch(f"operand {slot.field} is missing")
        text = rest.pop(0)
        if slot.may_be_braced and _has_shape(text, OperandShape.VECTOR) and "," not in text:
            text = text[1:-1].strip()
        if not _has_shape(text, slot.shape):
            raise _Mismatch(f"{quote(text)} cannot be operand {slot.field}")
        if _REGISTER.fullmatch(text) or _REGISTERS.fullmatch(text):
            return text
        role = self._family.operands.get(slot.field)
        if "_" in text and _SINK.search(text) and not (role and role.is_result):
            raise _Mismatch(f"operand {slot.field} is read, so it cannot hold _, which only discards a result")
        if slot.shape is OperandShape.VECTOR:
            text = _FLOAT.sub("0x", text)
        if _is_mistyped(text):
            raise _Mismatch(f"{quote(text)} is neither a name nor a number, so it cannot be operand {slot.field}")
        return text

    def _read_one(self, slot: PtxSlot, text: str) -> None:
        if slot.shape is OperandShape.ADDRESS:
            address, *inner = split_list(text[1:-1]) or [""]
            if not _has_shape(address, OperandShape.VALUE):
                raise _Mismatch(f"{quote(text)} cannot be operand {slot.field}")
            self.fields[slot.field] = self._operand(address)
            self.read(slot.inner, inner)
        elif slot.shape is OperandShape.VECTOR and not self._known and _REGISTERS.fullmatch(text):
            self.fields[slot.field] = tuple(_REGISTER.findall(text))
        elif slot.shape is OperandShape.VECTOR:
            self.fields[slot.field] = tuple(map(self._operand, split_list(text[1:-1])))
        elif slot.field in self._family.qualifiers:
            self.fields[slot.field] = self._immediate(slot, text)
        elif text != slot.absent:
            self._check_immediate(slot, text)
            operand = self._operand(text)
            number = evaluate(str(operand)) if self._family.operands[slot.field].width == 1 else None
            # Any immediate but 0 is a true predicate.
            self.fields[slot.field] = operand if number is None else bool(number)

    def _check_immediate(self, slot: PtxSlot, text: str) -> None:
        number = evaluate(text)
        if number is None:
            return
        if slot.needs_register:
            self.findings.append(SIGNATURE.error(f"{slot.field} is the immediate {number}, must be a register"))
        elif slot.immediates and number not in slot.immediates:
            wanted = f"{slot.immediates.start} to {slot.immediates.stop - 1}"
            self.findings.append(SIGNATURE.error(f"the immediate for {slot.field} is {number}, must be {wanted}"))

    def _operand(self, text: str) -> object:
        name = text if _REGISTER.fullmatch(text) else from_ptx(text)
        return self._known.get(name, name)

    def _immediate(self, slot: PtxSlot, text: str) -> object:
        number = evaluate(text)
        if number is None:
            self.findings.append(SIGNATURE.error(f"{slot.field} is {quote(text)}, must be a constant"))
            return None
        if slot.codes is None:
            return number
        if number not in slot.codes:
            self.findings.append(
                SIGNATURE.error(f"the immediate for {slot.field} is {number}, must be {one_of(slot.codes)}")
            )
        return slot.codes.get(number)


def _described(slots: Sequence[PtxSlot | Either], form: Form) -> str:
    """The operands that a form takes, with a ? after each that it may leave out."""
    texts = []
    for entry in slots:
        slot = entry if isinstance(entry, PtxSlot) else entry.if_false
        if not form.traits.get(f"{slot.field}?", True) or not slot.when(form):
            continue
        text = ", ".join(filter(None, [slot.field, _described(slot.inner, form)]))
        if slot.shape is not OperandShape.VALUE:
            text = slot.shape.value + text + _CLOSING[slot.shape.value]
        elif slot.length:
            text = ", ".join(f"{slot.field}[{index}]" for index in range(slot.length(form)))
        texts.append(f"{text}?" if slot.optional and f"{slot.field}?" not in form.traits else text)
    return ", ".join(texts)
