"""CUDA Fortran's bulk copies, with the checks that flang leaves out, and the look-up of its other intrinsics."""

import re
from collections.abc import Iterator
from typing import Any

import attrs

from gpudesc.findings import Finding, bad_argument, raise_errors, rule
from gpudesc.intrinsics.base import Intrinsic
from gpudesc.intrinsics.bulk import BulkLoad, BulkStore, CommitGroup, WaitGroup, size_findings
from gpudesc.intrinsics.dialects.names import ptx_number, ptx_text
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, unmodelled
from gpudesc.intrinsics.fortran_table import ELEMENT_BYTES, FORTRAN_INTRINSICS, FortranIntrinsic
from gpudesc.intrinsics.model.judge import supporting
from gpudesc.intrinsics.model.operands import Operand, stored_form
from gpudesc.intrinsics.model.roles import OperandRole
from gpudesc.intrinsics.parsed import Parsed
from gpudesc.phrases import count, did_you_mean, one_of, quote
from gpudesc.syntax.brackets import split_list
from gpudesc.targets import BULK_COPY

FORTRAN_COUNT = rule(
    "fortran.count", "flang 22", "A count is not negative, and its bytes fit the 32-bit multiply that flang emits"
)

_BYTES = "%nbytes"
_COUNT = OperandRole(about="elements or bytes to copy", width=64, signed=True)


def _to_type(value: str | None) -> str | None:
    code = re.sub(r"([irc])[a-z]*\(?(\d)\)?", r"\1\2", str(value).strip().lower())
    if value is not None and code not in ELEMENT_BYTES:
        raise bad_argument(f"unknown Fortran type {quote(value)}", f"Use {one_of(ELEMENT_BYTES)}, or None for bytes.")
    return value and code


def _count_findings(number: int, code: str | None) -> Iterator[Finding]:
    size = ELEMENT_BYTES.get(code or "", 1)
    if number < 0:
        yield FORTRAN_COUNT.error(f"count is {quote(number)}, must not be negative")
    elif number * size >= 1 << 31:
        yield FORTRAN_COUNT.error(f"{quote(number)} elements of {count(size, 'byte')} overflow a 32-bit byte count")
    else:
        advice = f"The count of {code} elements must be a multiple of {16 // size}." if code else None
        yield from size_findings(number * size, advice)


def _in_ptx(operand: Operand, field: str, width: int) -> str:
    return ptx_text(operand, field) if isinstance(operand, str) else ptx_number(int(operand), width)


@attrs.frozen(kw_only=True)
class _FortranCopy:
    """The fields and checks that CUDA Fortran's bulk load and store share."""

    src: Operand
    dst: Operand
    count: Operand
    type: str | None = attrs.field(default=None, converter=_to_type)

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "count", stored_form(self.count, "count", _COUNT))
        if isinstance(self.count, int):
            raise_errors(_count_findings(self.count, self.type))
        self.instructions()

    @property
    def byte_count(self) -> int | None:
        """None if the count is a name."""
        return self.count * ELEMENT_BYTES.get(self.type or "", 1) if isinstance(self.count, int) else None

    @property
    def _size(self) -> Operand:
        if self.byte_count is not None:
            return self.byte_count
        return _BYTES if self.type else self.count

    def instructions(self) -> tuple[Intrinsic | str, ...]:
        """What flang emits, in order: tuples, and PTX text for the instructions that have none."""
        if self._size != _BYTES or not self.type:
            return ()
        return (f"mul.lo.s32 {_BYTES}, {_in_ptx(self.count, 'count', 32)}, {ELEMENT_BYTES[self.type]};",)

    def to_ptx(self) -> str:
        """The instructions as lines of PTX."""
        return "\n".join(step if isinstance(step, str) else step.to_ptx() for step in self.instructions())


@attrs.frozen(kw_only=True)
class FortranBulkStore(_FortranCopy):
    """CUDA Fortran's `tma_bulk_store` of `count` elements of `type`; with no type, `tma_bulk_s2g` of `count` bytes.

    >>> from gpudesc.intrinsics import FortranBulkStore
    >>> store = FortranBulkStore(src="%tile", dst="%data", count=64, type="r4")
    >>> store.name, store.byte_count
    ('tma_bulk_store_r4', 256)
    """

    @property
    def name(self) -> str:
        return f"tma_bulk_store_{self.type}" if self.type else "tma_bulk_s2g"

    def instructions(self) -> tuple[Intrinsic | str, ...]:
        store = BulkStore(dst=self.dst, src=self.src, size=self._size)
        return *_FortranCopy.instructions(self), store, CommitGroup(), WaitGroup(count=0)


@attrs.frozen(kw_only=True)
class FortranBulkLoad(_FortranCopy):
    """CUDA Fortran's `tma_bulk_load` of `count` elements of `type`; with no type, `tma_bulk_g2s` of `count` bytes.

    Only the first issues an expect_tx.

    >>> from gpudesc.intrinsics import FortranBulkLoad
    >>> print(FortranBulkLoad(barrier="%full", src="%data", dst="%tile", count=64, type="r8").to_ptx())
    cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%tile], [%data], 512, [%full];
    mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%full], 512;
    """

    barrier: Operand

    @property
    def name(self) -> str:
        return f"tma_bulk_ld{self.type}" if self.type else "tma_bulk_g2s"

    def instructions(self) -> tuple[Intrinsic | str, ...]:
        load = BulkLoad(dst=self.dst, src=self.src, size=self._size, mbarrier=self.barrier)
        operands = f"[{_in_ptx(load.mbarrier, 'barrier', 64)}], {_in_ptx(load.size, 'size', 32)}"
        expect = [f"mbarrier.expect_tx.relaxed.cta.shared::cta.b64 {operands};"] if self.type else []
        return *_FortranCopy.instructions(self), load, *expect


def fortran_intrinsics(name: str | None = None) -> tuple[FortranIntrinsic, ...]:
    """The specific procedures that a generic or specific name stands for, in upper or lower case; with no name, all.

    >>> from gpudesc.intrinsics import fortran_intrinsics
    >>> [procedure.name for procedure in fortran_intrinsics("barrier_arrive")]
    ['barrier_arrive', 'barrier_arrive_cnt']
    """
    wanted = None if name is None else str(name).strip().lower()
    found = tuple(entry for entry in FORTRAN_INTRINSICS if wanted in (None, entry.name, entry.generic))
    if not found:
        hint = did_you_mean(wanted, {entry.generic for entry in FORTRAN_INTRINSICS})
        hint = hint or "Give an LLVM call, a PTX instruction or a Fortran name."
        raise unmodelled(f"gpudesc does not model an intrinsic named {quote(name)}", hint)
    return found


def parse(text: str) -> Parsed | None:
    """Read a name, or a call such as `call tma_bulk_store_r4(t, c, 3)`. None if the text is not like Fortran."""
    match = re.fullmatch(
        r"(?:call\s++|[\w%()]++\s*+=\s*+)?(\w++)\s*+(?:\((.*)\))?", text.partition("!")[0].strip(), re.I
    )
    if not match:
        return None
    entries, findings = fortran_intrinsics(match[1]), []
    fields: dict[str, Any] = {"name": match[1].lower()}
    if match[2] is not None:
        arguments, lengths = split_list(match[2]), sorted({len(entry.arguments) for entry in entries})
        if len(arguments) not in lengths:
            findings.append(
                SIGNATURE.error(f"{fields['name']} takes {one_of(lengths)} arguments, not {len(arguments)}")
            )
        elif re.match(r"tma_bulk_(?:s|l|g)", entries[0].name) and (
            number := re.fullmatch(r"(?:\w+\s*=\s*)?(-?\d{1,18})(?:_\w+)?", arguments[-1])
        ):
            findings += _check_count(entries, int(number[1]), fields)
        entries = tuple(entry for entry in entries if len(entry.arguments) == len(arguments)) or entries
    fields["procedures"] = [
        attrs.asdict(entry, recurse=False) | {"arguments": [argument._asdict() for argument in entry.arguments]}
        for entry in entries
    ]
    targets = dict(supporting((BULK_COPY,))) if entries[0].name.startswith("tma_") else {}
    return Parsed(family="fortran", dialects=("fortran",), fields=fields, targets=targets, findings=tuple(findings))


def _check_count(entries: tuple[FortranIntrinsic, ...], number: int, fields: dict[str, Any]) -> list[Finding]:
    codes = [entry.name[-2:] if entry.name[-2:] in ELEMENT_BYTES else None for entry in entries]
    faults = {code: list(_count_findings(number, code)) for code in codes}
    bad = [code for code in codes if faults[code]]
    if len(codes) == 1:
        fields["byte_count"] = number * ELEMENT_BYTES.get(codes[0] or "", 1)
    if len(bad) == len(codes):
        return faults[bad[0]]
    return [FORTRAN_COUNT.note(f"a count of {number} is illegal if the arrays are {one_of(bad)}")] if bad else []
