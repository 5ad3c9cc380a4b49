"""Checks the tensor maps that a failed program printed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from gpudesc.findings import DescriptorError, Finding, InputError, Severity, bad_argument, errors_in, rule, unreadable
from gpudesc.memory.dump_finder import CUTLASS, Dump, find_dumps
from gpudesc.memory.map_rules import ADDRESS, RANK
from gpudesc.memory.tensor_map import MapReport, TiledMap
from gpudesc.phrases import count, one_of, quote
from gpudesc.syntax.text import to_text
from gpudesc.targets import Target

RESULT = rule("tensormap.result", "cuda.h", "Says what the driver's result code means beside the arguments")

_FIELDS = {
    **dict.fromkeys(("format", "tmaFormat"), "type"),
    **dict.fromkeys(("gmem_address", "gmem"), "address"),
    **dict.fromkeys(("globalDim", "Shape"), "dims"),
    **dict.fromkeys(("globalStrides", "Stride"), "strides"),
    **dict.fromkeys(("boxDim", "tileShapes"), "box"),
    **dict.fromkeys(("elementStrides", "tileStrides"), "element_strides"),
    **dict.fromkeys(("swizzle", "swizzleType"), "swizzle"),
    **{"interleave": "interleave", "l2Promotion": "l2_promotion", "oobFill": "oob_fill"},
}
_NUMBER = r"-?(?:0x[0-9a-f]{1,16}|\d{1,20})"
_NUMBERS = re.compile(rf"\((?>\s*+_?{_NUMBER}\s*+,?){{0,99}}\)|(?>{_NUMBER}(?:[\s,]++|$)){{0,99}}", re.I)
# Errors that stay with a context, so that every later call returns them.
_EARLIER = {700: "illegal memory access", 715: "illegal instruction", 719: "launch failure", 999: "unknown error"}
_EARLIER |= {710: "device-side assert", 716: "misaligned address"}


def read_dumps(log: str | bytes | Iterable[str], *, target: Target | str | None = None) -> Iterator[MapReport]:
    """A report for each CUTLASS or trtllm-gen dump in a log. A damaged one has only an `input.syntax` error."""
    if not isinstance(log, Iterable):
        raise bad_argument(f"expected a log, not {quote(log)}")
    for dump in find_dumps(to_text(log).split("\n") if isinstance(log, str | bytes) else log):
        try:
            report = TiledMap.review(**_fields(dump), target=target)
        except DescriptorError as error:
            if isinstance(error, InputError) and error.findings[0].rule != "input.syntax":
                raise
            yield MapReport({}, error.findings, None, dump.line)
        else:
            yield attrs.evolve(with_result(report, dump.failure), line=dump.line)


def _numbers(dump: Dump, key: str, needed: int) -> list[int]:
    text = dump.values[key].replace("(nil)", "0")
    if not _NUMBERS.fullmatch(text):
        raise unreadable(f"the dump's {key} is garbled: {quote(text)}")
    numbers = [int(word, 16 if "x" in word.lower() else 10) for word in re.findall(_NUMBER, text, re.I)]
    if len(numbers) < needed:
        raise unreadable(f"the dump's {key} has {count(len(numbers), 'number')} of the {needed} needed")
    return numbers[:needed]


def _fields(dump: Dump) -> dict[str, Any]:
    if missing := [key for key in dump.keys if key not in dump.values]:
        raise unreadable(f"the dump lacks {one_of(missing, 'and')}", "Paste all of its lines.")
    (rank,) = _numbers(dump, "dim", 1)
    if not 1 <= rank <= 5:
        raise DescriptorError([RANK.error(f"the rank is {rank}, must be 1 to 5")])
    fields: dict[str, Any] = {}
    for key in (key for key in dump.keys if key != "dim"):
        name = _FIELDS[key]
        if name == "strides":
            # CUTLASS prints the element size first, which is no argument of the driver's.
            fields[name] = _numbers(dump, key, rank)[1:] if dump.keys is CUTLASS else _numbers(dump, key, rank - 1)
        else:
            fields[name] = _numbers(dump, key, rank) if name in TiledMap._arrays else _numbers(dump, key, 1)[0]
    return fields


def with_result(report: MapReport, result: str | None) -> MapReport:
    """The report with what the driver's result, a number or a message, adds to it."""
    return report._with_findings(_findings_with(report, result))


def _findings_with(report: MapReport, result: str | None) -> tuple[Finding, ...]:
    text, findings = (result or "").lower(), report.findings
    number = re.match(r"(?:due to )?(\d{1,9})\b", text)
    code = int(number[1]) if number else next((c for c, words in _EARLIER.items() if words in text), None)
    if code in _EARLIER:
        verdict = "The arguments are wrong too." if errors_in(findings) else "The arguments are fine."
        message = f"result {code} ({_EARLIER[code]}) comes from an earlier failure, not from this call"
        return *findings, RESULT.note(message, f"{verdict} Find the kernel that failed with CUDA_LAUNCH_BLOCKING=1.")
    if errors_in(findings) or not text or code == 0:
        return findings
    if code == 1 or re.search(r"invalid.(?:argument|value)", text):
        if report.fields["address"] == 0:
            # Nothing else explains the refusal.
            return tuple(attrs.evolve(f, severity=Severity.ERROR) if f.rule == ADDRESS.name else f for f in findings)
        hint = (
            "Check that the CUtensorMap itself lies on 64 bytes, and that the GPU and"
            " driver have this type and swizzle."
        )
        return *findings, RESULT.note("the driver saw an invalid value, but no documented rule is broken", hint)
    return *findings, RESULT.note(f"the result {quote(result)} is not about the arguments, which are fine")
