"""A parsed intrinsic, argument by argument."""

import itertools
from collections.abc import Mapping
from typing import Any

from gpudesc.findings import DescriptorError
from gpudesc.intrinsics import CacheHint, Intrinsic, Parsed
from gpudesc.intrinsics.mma import AnyMma
from gpudesc.intrinsics.mma_operands import read_operands
from gpudesc.intrinsics.names import llvm_text
from gpudesc.phrases import one_of, printable
from gpudesc.render.terminal import Paint, finding_lines, table
from gpudesc.targets import Target

_TITLES = {"ptx": "PTX", "mlir": "MLIR", "llvm": "LLVM", "fortran": "CUDA Fortran"}


def _title(dialect: str) -> str:
    return _TITLES.get(dialect, f"LLVM {dialect[4:]}")


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_shown, value))
    return printable(str(value).lower() if isinstance(value, bool) else str(value))[:70]


def _meanings(parsed: Parsed, source: Intrinsic) -> dict[str, str]:
    meanings = {name: role.about for name, role in source._plan.roles.items()}
    hint = parsed.fields.get("cache_hint")
    if hint in list(CacheHint):
        meanings["cache_hint"] = f"L2 cache policy {CacheHint(hint).name}"
    if isinstance(source, AnyMma) and "sparse" in parsed.fields:
        meanings["a"] = "A: tensor-memory address" if source.a_in_tmem else "A: shared-memory descriptor"
        target = next(iter(parsed.targets), Target.SM_100A)
        for name, (reading,) in read_operands(
            source._constants(), source._own_kind(), target, source._qualifiers()
        ).items():
            meanings[name] = reading.summary
    return meanings


def _rows(parsed: Parsed, source: Intrinsic) -> list[tuple[str, ...]]:
    meanings, record = _meanings(parsed, source), parsed._plain_fields()
    if not (parsed._well_formed and parsed.dialects[0].startswith("llvm")):
        given = [name for name in meanings if record[name] not in (None, ())]
        return [("field", "value", "meaning"), *((name, _shown(record[name]), meanings[name]) for name in given)]
    call = source.pack(int(parsed.dialects[-1][4:]))
    rows: list[tuple[str, ...]] = [("#", "argument", "field", "meaning")]
    for number, (kind, value, field) in enumerate(zip(call.types, call.values, call.fields, strict=True), 1):
        role, held = source._plan.roles.get(field), parsed.fields.get(field)
        if not role:
            meaning = f"{field[4:]} is {'used' if value else 'ignored'}"
        else:
            meaning = (
                "not given" if held is None else meanings[field] if role.width else f"{_shown(held)}: {meanings[field]}"
            )
        rows.append((str(number), f"{kind} {_shown(llvm_text(kind, value, field))}", field, meaning))
    return rows


def _fortran(procedures: list[Mapping[str, Any]]) -> list[str]:
    lines = []
    for procedure in procedures:
        names = ", ".join(argument["name"] for argument in procedure["arguments"])
        lines.append(f"{procedure['name']}({names})" + (f" -> {procedure['result']}" if procedure["result"] else ""))
        rows = [(a["name"], a["type"], f"by {a['passed']}", a["space"] or "") for a in procedure["arguments"]]
        lines += [*table(rows), f"  lowers to: {'; '.join(procedure['lowers_to'])}"]
        lines += [f"  note: {procedure['note']}"] if procedure["note"] else []
    return lines


def screen(parsed: Parsed, paint: Paint) -> list[str]:
    lines = [f"{paint(parsed.family, 'bold')}  read as {one_of(map(_title, parsed.dialects))}"]
    if not parsed._source:
        lines += _fortran(parsed.fields["procedures"])
        lines += [f"Copies {parsed.fields['byte_count']} bytes."] if "byte_count" in parsed.fields else []
    elif len(rows := _rows(parsed, parsed._source)) > 1:
        head, *body = table(rows)
        lines += [paint(head, "dim"), *body]
    for dialect in ("llvm22", "llvm24", "ptx") if parsed._well_formed else ():
        try:
            text = printable(parsed._bare().translate(dialect))
        except DescriptorError as error:
            text = f"none: {error.findings[0].message}"
        lines.append(f"{_title(dialect) + ':':8} {text}")
    by_version = itertools.groupby(sorted(parsed.targets, key=parsed.targets.__getitem__), parsed.targets.__getitem__)
    if parsed.targets:
        lines.append(
            "Targets: " + "; ".join(f"{' '.join(targets)} from PTX {version}" for version, targets in by_version)
        )
    return lines + finding_lines(parsed.findings, paint)
