"""Layouts, codes, constraints and the target table as plain data."""

from typing import Any

from gpudesc.bits.codes import CodeSet
from gpudesc.bits.constraint import Constraint
from gpudesc.bits.field import Field
from gpudesc.bits.format import Format
from gpudesc.bits.layout import BitLayout
from gpudesc.descriptors import CLASSES
from gpudesc.descriptors.base import format_of
from gpudesc.phrases import hex_value
from gpudesc.targets import FEATURES, FIRST_PTX, Target

# The version of the C header, the tables and the vectors.
# Keys and names may be added under one version, but none changes its meaning or goes away.
FORMAT_VERSION = 1


def _field(field: Field) -> dict[str, Any]:
    return {
        "name": field.name,
        "about": field.declared.about,
        "bits": [[low, low + length - 1] for low, length, _ in field.runs],
        "unit": field.unit,
        "codes": field.codes and [{"code": code, "value": value} for code, value in field.codes.items()],
        "doubled_by": field.declared.doubled_by,
    }


def _codes(codes: CodeSet) -> dict[str, Any]:
    runs: list[list[int]] = []
    for code in codes.codes:
        if runs and runs[-1][1] == code - 1:
            runs[-1][1] = code
        else:
            runs.append([code, code])
    return {"field": codes.field.name, "codes": runs}


def _constraint(constraint: Constraint) -> dict[str, Any]:
    return {
        "rule": constraint.rule.name,
        "severity": constraint.severity,
        "when": dict(constraint.when),
        "where": [_codes(codes) for codes in constraint.where],
        "allowed": constraint.allowed and _codes(constraint.allowed),
    }


def _layout(layout: BitLayout) -> dict[str, Any]:
    fixed = layout.reserved, layout.constant
    return {
        "kind": layout.kind,
        "constant_mask": hex_value(layout.constant.mask if layout.constant else 0, layout.width),
        "constant_value": hex_value(layout.constant_bits, layout.width),
        "reserved_mask": hex_value(layout.reserved.mask, layout.width),
        "fields": [_field(field) for field in layout.fields.values()],
        "modes": [dict(mode) for mode in layout.modes],
        "constraints": [_constraint(c) for c in layout.constraints if not (c.allowed and c.allowed.field in fixed)],
    }


def _layouts(form: Format) -> list[dict[str, Any]]:
    """Each distinct layout, with the targets that have it."""
    groups: dict[str, dict[str, Any]] = {}
    for kind in form.kinds or [None]:
        for target in form.targets:
            layout = _layout(form.layout(target, kind))
            groups.setdefault(repr(layout), {"targets": [], **layout})["targets"].append(target)
    return list(groups.values())


def json_tables() -> dict[str, Any]:
    """The layouts and constraints of all descriptors as plain data, which `gpudesc export json` prints.

    >>> from gpudesc.export import json_tables
    >>> smem = json_tables()["formats"][0]
    >>> smem["format"], smem["layouts"][0]["fields"][0]["bits"]
    ('smem', [[0, 13]])
    """
    formats = []
    for cls in CLASSES:
        form = format_of(cls)
        formats.append({"format": form.name, "class": cls.__name__, "width": form.width, "layouts": _layouts(form)})
    return {
        "version": FORMAT_VERSION,
        "targets": dict(FIRST_PTX),
        "features": [{"name": f.name, "targets": [t for t in Target if t in f], "ptx": f.ptx} for f in FEATURES],
        "formats": formats,
    }
