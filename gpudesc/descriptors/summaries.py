"""The meaning of a descriptor's fields in one line."""

from collections.abc import Iterator, Mapping
from typing import Any

Fields = Mapping[str, Any]


def summarise(format_name: str, fields: Fields) -> str:
    shown = {name: "?" if value is None else value for name, value in fields.items()}
    parts = {"idesc": _instruction, "tmem": _tmem, "zero-column-mask": _mask}.get(format_name, _matrix)
    return ", ".join(parts(fields, shown))


def _matrix(fields: Fields, shown: Fields) -> Iterator[str]:
    absolute = " (absolute)" if fields.get("leading_mode") == "absolute" else ""
    yield f"start {shown['start_address']}, LBO {shown['leading_byte_offset']}{absolute}"
    yield f"SBO {shown['stride_byte_offset']}"
    yield {"none": "no swizzle", "?": "swizzle ?"}.get(shown["swizzle"], f"{shown['swizzle']} swizzle")
    if fields["base_offset"]:
        yield f"base offset {fields['base_offset']}"


def _instruction(fields: Fields, shown: Fields) -> Iterator[str]:
    a, b = (f"{'-' if fields[f'negate_{x}'] else ''}{shown[f'{x}_type']}" for x in "ab")
    yield f"{a} x {b} -> {shown['d_type']}, {shown['m']}x{shown['n']}x{shown['k']}"
    a, b = ({True: "MN", False: "K", None: "?"}[fields[f"transpose_{x}"]] for x in "ab")
    yield f"both {a}-major" if a == b else f"A {a}-major, B {b}-major"
    if "scale_type" in fields:
        yield f"{shown['scale_type']} scales"
        if (shown["a_scale_id"], shown["b_scale_id"]) != (0, 0):
            yield f"scale ids {shown['a_scale_id']} and {shown['b_scale_id']}"
    yield from (word for name, word in (("sparse", "sparse"), ("saturate", "saturating")) if fields.get(name))


def _tmem(fields: Fields, shown: Fields) -> Iterator[str]:
    yield f"lane {shown['lane']}, column {shown['column']}"


def _mask(fields: Fields, shown: Fields) -> Iterator[str]:
    if None in (fields["non_zero_mask"], fields["skip_span"], fields["use_span"]):
        yield "pattern ?"
    elif fields["non_zero_mask"]:
        yield f"runs of {fields['skip_span'] + 1} zeroed and {fields['use_span'] + 1} used columns"
    else:
        yield "no column zeroed"
    yield f"column shift {shown['column_shift']}"
