"""Writes a draft as a PTX instruction."""

from collections.abc import Callable, Iterator, Sequence

from gpudesc.intrinsics.dialects.names import NameSpeller, ptx_number, ptx_text, vector_names
from gpudesc.intrinsics.dialects.tables.pieces import Speller
from gpudesc.intrinsics.dialects.tables.ptx import Either, OperandShape, PtxSlot
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.operands import constant

# A constant that must be in a register passes through one whose name begins like this.
SCRATCH_PREFIX = "const_"


def write_ptx(draft: Draft, guard: str | None = None) -> str:
    return PtxWriter(draft).line(guard)


def guard_prefix(guard: str | None, spell: Callable[[str, str], str] = ptx_text) -> str:
    """What stands before an instruction that runs only under a predicate, such as `@!%p `."""
    if not guard:
        return ""
    negation = "!" if guard.startswith("!") else ""
    return f"@{negation}{spell(guard.removeprefix('!'), 'guard')} "


class PtxWriter:
    """Writes one draft as PTX. Every name goes through `register`, which inline assembly overrides to number them."""

    def __init__(self, draft: Draft) -> None:
        assert draft.form
        self.draft, self.form = draft, draft.form
        self._names = NameSpeller(ptx_text)
        self._setup: list[str] = []

    def line(self, guard: str | None) -> str:
        family = self.draft.family
        opcode = Speller("PTX", family.name, self.form).text(family.ptx.name, *family.ptx.modifiers)
        instruction = f"{opcode} {', '.join(self._operands(family.ptx.operands))}".rstrip() + ";"
        instruction = guard_prefix(guard, lambda name, field: self.register(name, field, 1)) + instruction
        return f"{{ {' '.join(self._setup)} {instruction} }}" if self._setup else instruction

    def register(self, name: str, field: str, width: int) -> str:
        return self._names.spell(name, field)

    def _operands(self, slots: Sequence[PtxSlot | Either]) -> Iterator[str]:
        for entry in slots:
            if isinstance(entry, Either):
                entry = entry.if_true if self.form.flag(entry.trait) else entry.if_false
            operand = self.draft.fields[entry.field]
            if not entry.when(self.form):
                continue
            if operand is not None and operand != ():
                yield self._operand(entry, operand)
            elif entry.absent:
                yield entry.absent

    def _operand(self, slot: PtxSlot, operand: object) -> str:
        if slot.codes:
            return str(next(code for code, meaning in slot.codes.items() if meaning == operand))
        if slot.field in self.draft.family.qualifiers:
            return ptx_number(constant(operand) or 0, 32)
        if slot.shape is OperandShape.ADDRESS:
            return f"[{', '.join([self._address(slot, operand), *self._operands(slot.inner)])}]"
        if slot.shape is OperandShape.VECTOR:
            return f"{{{self._vector(slot, operand)}}}"
        if slot.needs_register:
            return self._address(slot, operand)
        items = operand if isinstance(operand, tuple) else (operand,)
        return ", ".join(self._item(slot, item) for item in items)

    def _width(self, slot: PtxSlot) -> int:
        return self.draft.width_of(slot.field)

    def _item(self, slot: PtxSlot, operand: object) -> str:
        if isinstance(operand, str):
            return self.register(operand, slot.field, self._width(slot))
        return ptx_number(constant(operand) or 0, self._width(slot))

    def _in_register(self, slot: PtxSlot, source: object) -> str:
        name, width = SCRATCH_PREFIX + slot.field, self._width(slot)
        self._setup.append(f".reg .b{width} {name}; mov.b{width} {name}, {source};")
        return name

    def _address(self, slot: PtxSlot, operand: object) -> str:
        """An address, through a scratch register if ptxas would refuse it as an immediate or with an offset."""
        if not isinstance(operand, str):
            return self._in_register(slot, constant(operand))
        text = self._item(slot, operand)
        return self._in_register(slot, text) if (slot.inner or slot.needs_register) and "+" in text else text

    def _vector(self, slot: PtxSlot, operand: object) -> str:
        if isinstance(operand, str) and slot.length:
            operand = vector_names(ptx_text(operand, slot.field), slot.length(self.form))
        assert isinstance(operand, tuple)
        texts = [self._item(slot, item) for item in operand]
        if slot.needs_register and not any(isinstance(item, str) for item in operand):
            texts[0] = self._in_register(slot, operand[0])
        return ", ".join(texts)
