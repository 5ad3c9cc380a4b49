"""Explains the result code of a cuTensorMapEncode call, given what the rules say about its arguments."""

import re

import attrs

from gpudesc.findings import Finding, Severity, errors_in, rule
from gpudesc.memory.maps.rules import ADDRESS
from gpudesc.memory.tensor_map import MapReport, with_findings
from gpudesc.phrases import quote

RESULT = rule("tensormap.result", "cuda.h", "Says what the driver's result code means beside the arguments")

_SUCCESS = 0
_INVALID_VALUE = 1
_NOT_SUPPORTED = 801
_UNKNOWN = 999
# Errors that stay with a context, so that every later call returns them.
_STICKY_ERRORS = {
    700: "illegal memory access",
    715: "illegal instruction",
    719: "launch failure",
    _UNKNOWN: "unknown error",
    710: "device-side assert",
    716: "misaligned address",
}
_WORDS = {**_STICKY_ERRORS, _NOT_SUPPORTED: "not supported"}


def with_result(report: MapReport, result: str | None) -> MapReport:
    """The report with a note on the driver's result, which is a number or a message."""
    if not result:
        return report
    text = result.lower()
    code = _code_in(text)
    is_illegal = bool(errors_in(report.findings))
    if code in _STICKY_ERRORS:
        message = f"result {code} ({_STICKY_ERRORS[code]}) comes from an earlier failure, not from this call"
        verdict = "The arguments are wrong too." if is_illegal else "The arguments are fine."
        hint = f"{verdict} Find the kernel that failed with CUDA_LAUNCH_BLOCKING=1."
        if code == _UNKNOWN:
            hint += " If none did, check that the CUDA toolkit is not newer than the driver."
        note = RESULT.note(message, hint)
    elif code == _NOT_SUPPORTED:
        message = f"result {code} (not supported) is about the GPU or the driver, not the arguments"
        note = RESULT.note(message, "Tensor maps need sm_90 or later: check which GPU the process runs on.")
    elif is_illegal or code == _SUCCESS:
        return report
    elif code == _INVALID_VALUE or re.search(r"invalid.(?:argument|value)", text):
        if report.fields["address"] == 0:
            # Nothing else explains the refusal.
            return with_findings(report, map(_blaming_the_address, report.findings))
        hint = (
            "Check that the CUtensorMap itself lies on 64 bytes,"
            " and that the GPU and driver have this type and swizzle."
        )
        note = RESULT.note("the driver saw an invalid value, but no documented rule is broken", hint)
    else:
        note = RESULT.note(f"the result {quote(result)} is not about the arguments, which are fine")
    return with_findings(report, [*report.findings, note])


def _code_in(text: str) -> int | None:
    if number := re.match(r"(?:due to )?(\d{1,9})\b", text):
        return int(number[1])
    for code, words in _WORDS.items():
        if words in text:
            return code
    return None


def _blaming_the_address(finding: Finding) -> Finding:
    return attrs.evolve(finding, severity=Severity.ERROR) if finding.rule == ADDRESS.name else finding
