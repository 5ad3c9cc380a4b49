"""Turns a library's failure dump into the arguments of the encode call, and checks them."""

import re
from collections.abc import Iterable, Iterator

import attrs

from gpudesc.findings import ARGUMENT, DescriptorError, bad_argument, errors_in, unreadable
from gpudesc.memory.dumps.assembly import Dump
from gpudesc.memory.dumps.driver_results import RESULT, with_result
from gpudesc.memory.dumps.finder import find_dumps
from gpudesc.memory.dumps.formats import HEADING, OWN_REFUSAL, UNUSED
from gpudesc.memory.map_enums import DriverNumber
from gpudesc.memory.maps.calls import ENCODE_IM2COL, ENCODE_TILED
from gpudesc.memory.maps.limits import PADDED_INNER_SIZE, RANKS, array_length
from gpudesc.memory.maps.rules import RANK
from gpudesc.memory.tensor_map import Im2colMap, MapReport, TiledMap, with_findings
from gpudesc.pastes.lines import LogLine, log_lines
from gpudesc.phrases import count, one_of, quote
from gpudesc.syntax.text import to_text
from gpudesc.targets import Target

_NUMBER = r"-?(?:0x[0-9a-f]{1,16}|\d{1,20})"
# CuTe has an underscore before each static number.
_ITEMS = rf"(?>\s*+_?{_NUMBER}\s*+,?){{0,99}}"
# ThunderKittens has a list's address before it.
_BRACKETED = rf"\((?P<round>{_ITEMS})\)|(?:\d{{1,20}}\s++)?\[(?P<square>{_ITEMS})\]"
_BARE = rf"(?P<bare>(?>{_NUMBER}(?:[\s,]++|$)){{0,99}})"
# TileLang and DeepGEMM explain a number in brackets, and Triton has settings that repeat what others say.
_REMARKS = r"(?:\([a-z<][^()]*+\),?)?(?>(?:\s*+\w++=\w++){0,9})"
_VALUE = re.compile(rf"(?:{_BRACKETED}|{_BARE}){_REMARKS}", re.I)
_POINTER = re.compile(r"0x[0-9a-f]{9,16}", re.I)
_SWIZZLE_BASE = re.compile(r"\(base: *(\d{1,9})\)", re.I)

_ARRAYS = {*ENCODE_TILED.arrays, *ENCODE_IM2COL.arrays}
_TYPES_BY_SIZE = {1: "u8", 2: "u16", 4: "u32", 8: "u64"}
# By DeepGEMM's swizzle and base, both in bytes.
_SWIZZLES_BY_SIZE = {
    (0, 0): "none",
    (16, 0): "none",
    (32, 0): "32B",
    (64, 0): "64B",
    (128, 0): "128B",
    (128, 32): "128B_ATOM_32B",
}


def read_dumps(log: str | bytes | Iterable[str], *, target: Target | str | None = None) -> Iterator[MapReport]:
    """A report for each library's failure dump in a log. A damaged one has only an `input.syntax` error.

    >>> from gpudesc.memory import read_dumps
    >>> log = "Making TMA desc: global memory: 64 8, shared memory: 64 8, outer stride: 100, swizzle: 128, elem size: 2"
    >>> [report.findings[0].rule for report in read_dumps(f"[rank0]: {log}")]
    ['tensormap.stride']
    """
    if not isinstance(log, Iterable):
        raise bad_argument(f"expected a log, not {quote(log)}")
    lines = to_text(log).split("\n") if isinstance(log, str | bytes) else log
    yield from dump_reports(log_lines(lines), target)


def dump_reports(lines: Iterable[LogLine], target: Target | str | None) -> Iterator[MapReport]:
    for dump in find_dumps(lines):
        try:
            fields = _fields(dump)
        except DescriptorError as error:
            yield MapReport({}, error.findings, None, dump.line)
        else:
            map_class = TiledMap if "box" in fields else Im2colMap
            report = _with_remarks(map_class.review(**fields, target=target), dump)
            yield attrs.evolve(report, line=dump.line)


def _with_remarks(report: MapReport, dump: Dump) -> MapReport:
    """The report with notes on the library's failure message, and on what its format does not print."""
    library = dump.library
    if library.prints_sizes:
        assumed = str(report.fields["type"])
        why = None if assumed in _TYPES_BY_SIZE.values() else "Its FP4 has size 1, and the sizes here show 4 bits."
        note = ARGUMENT.note(f"{library.name} prints only the element size, so {assumed} is assumed", why)
        return with_findings(report, [*report.findings, note])
    if not dump.failure:
        return report
    if dump.failure.mark.re is not OWN_REFUSAL:
        return with_result(report, dump.failure.value)
    if errors_in(report.findings):
        return report
    message = f"{library.name} refused the map by a check of its own, and did not call the driver"
    return with_findings(report, [*report.findings, RESULT.note(message, "Its reasons stand above the dump.")])


def _numbers(dump: Dump, label: str, needed: int | None = None) -> list[int]:
    """The first `needed` numbers after a label, or all of them."""
    text = dump.entries[label.lower()].value.replace("(nil)", "0")
    value = _VALUE.fullmatch(text)
    if not value:
        raise unreadable(f"the dump's {label} is garbled: {quote(text)}", "Is the line cut off, or wrapped?")
    if dump.library.labels[label] in _ARRAYS and _POINTER.fullmatch(text):
        hint = "This version of the library prints no sizes: give them as options."
        raise unreadable(f"the dump's {label} is the list's address, {text}, and not its numbers", hint)
    words = re.findall(_NUMBER, value["round"] or value["square"] or value["bare"] or "", re.I)
    numbers = [int(word, 16 if "x" in word.lower() else 10) for word in words]
    if needed is not None and len(numbers) < needed:
        raise unreadable(f"the dump's {label} has {count(len(numbers), 'number')} of the {needed} needed")
    return numbers[:needed]


def _labels(dump: Dump) -> dict[str, str]:
    """The label of each argument, if the dump has all that it needs."""
    library = dump.library
    if dump.is_mixed:
        hint = "Give each process a prefix (srun --label, mpirun --tag-output) or a log of its own."
        raise unreadable("the lines of several dumps are mixed here, and no prefix tells them apart", hint)
    if missing := dump.missing(library):
        raise unreadable(f"the dump lacks {one_of(missing, 'and')}", "Paste all of its lines.")
    printed = {name: label for label, name in library.labels.items() if label.lower() in dump.entries}
    return {name: label for name, label in printed.items() if name not in (HEADING, UNUSED)}


def _fields(dump: Dump) -> dict[str, object]:
    library, labels = dump.library, _labels(dump)
    if "rank" in labels:
        (rank,) = _numbers(dump, labels.pop("rank"), 1)
    else:
        rank = len(_numbers(dump, labels["dims"]))
    if rank not in RANKS:
        raise DescriptorError([RANK.error(f"the rank is {rank}, must be {RANKS[0]} to {RANKS[-1]}")])
    arrays: dict[str, list[int]] = {}
    scalars: dict[str, int] = {}
    for name, label in labels.items():
        if name == "strides" and library.prints_first_stride:
            arrays[name] = _numbers(dump, label, rank)[1:]
        elif name in _ARRAYS:
            arrays[name] = _numbers(dump, label, array_length(name, rank))
        else:
            (scalars[name],) = _numbers(dump, label, 1)
    fields: dict[str, object] = {**library.constants, **arrays, **scalars}
    if library.prints_sizes:
        fields |= _from_sizes(scalars, arrays, dump.entries[labels["swizzle"]].value)
    elif "swizzle" in scalars:
        fields["swizzle"] = DriverNumber(scalars["swizzle"])
    return fields


def _from_sizes(scalars: dict[str, int], arrays: dict[str, list[int]], swizzle_text: str) -> dict[str, object]:
    """The driver's type, strides and swizzle for an element size, strides in elements and a swizzle in bytes."""
    size, span = scalars["type"], scalars["swizzle"]
    if size not in _TYPES_BY_SIZE:
        raise unreadable(f"the dump's element size is {size}, must be {one_of(map(str, _TYPES_BY_SIZE))}")
    base = _SWIZZLE_BASE.search(swizzle_text)
    swizzle = _SWIZZLES_BY_SIZE.get((span, int(base[1]) if base else 0))
    if not swizzle:
        message = f"the dump's swizzle is {quote(swizzle_text.rstrip(','))}, must be 0, 16, 32, 64 or 128 bytes"
        raise unreadable(message, "Only 128 may have a base, of 32.")
    return {
        "type": _byte_or_fp4_type(arrays, span) if size == 1 else _TYPES_BY_SIZE[size],
        "strides": [stride * size for stride in arrays["strides"]],
        "swizzle": swizzle,
    }


def _byte_or_fp4_type(arrays: dict[str, list[int]], span: int) -> str:
    """The type behind an element size of 1. For FP4, DeepGEMM counts dims in 4-bit elements and strides in bytes."""
    box_row, row = arrays["box"][0], arrays["dims"][0]
    # A row of the box is as wide as the swizzle, so it has twice as many elements only if they stay packed.
    if span and box_row == 2 * span:
        return "b4x16"
    # The stride of a dimension of size 1 may be anything.
    strides = [stride for stride, size in zip(arrays["strides"], arrays["dims"][1:], strict=True) if size > 1]
    pitch = min(strides or arrays["strides"], default=row)
    if not pitch < row <= 2 * pitch:
        return "u8"
    return "b4x16_p64" if span or box_row == PADDED_INNER_SIZE else "b4x16"
