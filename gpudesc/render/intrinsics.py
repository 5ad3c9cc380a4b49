"""A parsed intrinsic, argument by argument."""

import itertools
from collections.abc import Mapping, Sequence

from gpudesc.findings import DescriptorError
from gpudesc.intrinsics import FortranIntrinsic, Parsed, fortran_intrinsics
from gpudesc.intrinsics.dialects import descriptor_op
from gpudesc.intrinsics.dialects.assembly import write_llvm
from gpudesc.intrinsics.dialects.names import llvm_text
from gpudesc.intrinsics.model.draft import Draft
from gpudesc.intrinsics.model.judge import judge
from gpudesc.intrinsics.parsed import LLVM_DIALECTS, bare, draft_behind, plain_fields
from gpudesc.phrases import one_of, printable
from gpudesc.render.readings import value_of
from gpudesc.render.terminal import Paint, finding_lines, table
from gpudesc.targets import Target

_TITLES = {"ptx": "PTX", "mlir": "MLIR", "llvm": "LLVM", "fortran": "CUDA Fortran"}
_TITLES |= {dialect: f"LLVM {version}" for dialect, version in LLVM_DIALECTS.items()}
_LONGEST_VALUE = 70

Rows = list[tuple[str, ...]]


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        text = ", ".join(map(_shown, value))
    else:
        text = printable(str(value).lower() if isinstance(value, bool) else str(value))
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def _meanings(draft: Draft, target: Target | None) -> Mapping[str, str]:
    """What each field is for, or what its constant means."""
    if not draft.form:
        return {name: role.about for name, role in draft.family.roles.items()}
    meanings = dict(draft.family.meanings(draft.form))
    for name, role in draft.family.operands.items():
        if names := [word for word, value in role.named.items() if value == draft.fields[name]]:
            meanings[name] = f"{role.about} {names[0]}"
    readings = judge(draft, draft.constants(), target).readings
    return meanings | {name: reading.summary for name, (reading,) in readings.items()}


def _field_rows(parsed: Parsed, meanings: Mapping[str, str]) -> Rows:
    fields = plain_fields(parsed)
    rows = [
        (name, _shown(fields[name]), meaning) for name, meaning in meanings.items() if fields[name] not in (None, ())
    ]
    return [("field", "value", "meaning"), *rows]


def _argument_rows(draft: Draft, version: int, meanings: Mapping[str, str]) -> Rows:
    call = write_llvm(draft, version)
    rows: Rows = [("#", "argument", "field", "meaning")]
    for number, (kind, value, field) in enumerate(zip(call.types, call.values, call.fields, strict=True), 1):
        if field not in draft.fields:
            meaning = f"{field.removeprefix('use_')} is {'used' if value else 'ignored'}"
        elif draft.fields[field] is None:
            meaning = "not given"
        elif field in draft.family.qualifiers:
            meaning = f"{_shown(draft.fields[field])}: {meanings[field]}"
        else:
            meaning = meanings[field]
        rows.append((str(number), f"{kind} {_shown(llvm_text(kind, value, field))}", field, meaning))
    return rows


def _procedure(procedure: FortranIntrinsic) -> list[str]:
    heading = f"{procedure.name}({', '.join(argument.name for argument in procedure.arguments)})"
    rows = [(name, kind, f"by {passed}", space or "") for name, kind, passed, space in procedure.arguments]
    lines = [f"{heading} -> {procedure.result}" if procedure.result else heading, *table(rows)]
    lines.append(f"  lowers to: {'; '.join(procedure.lowers_to)}")
    if procedure.note:
        lines.append(f"  note: {procedure.note}")
    return lines


def _fortran(parsed: Parsed) -> list[str]:
    names = [procedure["name"] for procedure in parsed.fields["procedures"]]
    lines = [line for procedure in fortran_intrinsics() if procedure.name in names for line in _procedure(procedure)]
    if "byte_count" in parsed.fields:
        lines.append(f"Copies {parsed.fields['byte_count']} bytes.")
    return lines


def _descriptor_op(parsed: Parsed, paint: Paint) -> list[str]:
    rows: Rows = [("#", "operand", "field", "meaning")]
    for number, (field, (width, about)) in enumerate(descriptor_op.OPERANDS.items(), 1):
        rows.append((str(number), f"i{width} {_shown(parsed.fields[field])}", field, about))
    head, *body = table(rows)
    reading = descriptor_op.reading_of(parsed.fields)
    return [paint(head, "dim"), *body, f"Value: {value_of(reading)}  {reading.summary}"]


def _translations(parsed: Parsed) -> list[str]:
    lines = []
    for dialect in (*LLVM_DIALECTS, "ptx"):
        try:
            text = printable(bare(parsed).translate(dialect))
        except DescriptorError as error:
            text = f"none: {error.findings[0].message}"
        lines.append(f"{_TITLES[dialect] + ':':8} {text}")
    return lines


def _instruction(parsed: Parsed, draft: Draft, paint: Paint) -> list[str]:
    meanings = _meanings(draft, next(iter(parsed.targets), None))
    # Every well-formed instruction has a form in PTX.
    is_well_formed = parsed.to_json()["ptx"] is not None
    if is_well_formed and parsed.dialects[-1] in LLVM_DIALECTS:
        rows = _argument_rows(draft, LLVM_DIALECTS[parsed.dialects[-1]], meanings)
    else:
        rows = _field_rows(parsed, meanings)
    head, *body = table(rows)
    lines = [paint(head, "dim"), *body] if body else []
    return lines + _translations(parsed) if is_well_formed else lines


def _targets(first_versions: Mapping[Target, str]) -> Sequence[str]:
    by_version = itertools.groupby(sorted(first_versions, key=first_versions.__getitem__), first_versions.__getitem__)
    groups = [f"{' '.join(targets)} from PTX {version}" for version, targets in by_version]
    return [f"Targets: {'; '.join(groups)}"] if groups else []


def screen(parsed: Parsed, paint: Paint) -> list[str]:
    if draft := draft_behind(parsed):
        body = _instruction(parsed, draft, paint)
    elif parsed.family == descriptor_op.FAMILY:
        body = _descriptor_op(parsed, paint)
    else:
        body = _fortran(parsed)
    return [
        f"{paint(parsed.family, 'bold')}  read as {one_of(_TITLES[dialect] for dialect in parsed.dialects)}",
        *body,
        *_targets(parsed.targets),
        *finding_lines(parsed.findings, paint),
    ]
