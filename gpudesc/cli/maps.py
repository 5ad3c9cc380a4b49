"""How `tensormap`, `decode` and `diff` read and show tensor maps."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence

import attrs

from gpudesc.cli.common import Console, standard_input
from gpudesc.decoding.numbers import numeral_of
from gpudesc.descriptors.matrix import SmemDescriptor, WgmmaDescriptor
from gpudesc.findings import SYNTAX, DescriptorError, InputError, bad_argument, unreadable
from gpudesc.intrinsics import Intrinsic
from gpudesc.memory import MapReport
from gpudesc.memory.dumps.printed import pasted_reports, read_maps
from gpudesc.memory.maps.differences import map_changes
from gpudesc.memory.maps.format import HALF_SIZE, SIZE
from gpudesc.memory.tensor_map import TensorMap, with_findings
from gpudesc.pastes.byte_forms import ByteReading, PastedBytes
from gpudesc.phrases import count, quote
from gpudesc.render.memory import map_line, map_screen, map_summary
from gpudesc.render.terminal import finding_lines
from gpudesc.syntax.text import decoded, read_lines, to_text

Use = SmemDescriptor | WgmmaDescriptor | Intrinsic

# Less than one read of a file or a pipe returns, so nothing of the input is left behind.
_MOST_BINARY = 16 * SIZE
_FORMS = "Give a library's failure dump, or a map's bytes as gdb, xxd, hexdump, od or Python prints them."


def maps_in(source: str | None, target: str | None) -> Iterator[MapReport]:
    """The maps on standard input, in a file, or in the argument itself. There is at least one."""
    is_empty = True
    for report in _maps_in(source, target):
        is_empty = False
        yield report
    if is_empty:
        raise unreadable("no tensor-map dump found", _FORMS)


def _maps_in(source: str | None, target: str | None) -> Iterator[MapReport]:
    if source is None or source == "-":
        yield from _maps_in_stream(standard_input(), target)
    elif not os.path.exists(source) and (pasted := list(read_maps(to_text(source).split("\n"), target=target))):
        yield from pasted
    elif not os.path.exists(source) and numeral_of(source.strip()):
        raise bad_argument(f"{quote(source)} is one number, and a tensor map has 16 words", _FORMS)
    else:
        with open(source, "rb") as stream:
            yield from _maps_in_stream(stream, target)


def _maps_in_stream(stream: io.BufferedIOBase, target: str | None) -> Iterator[MapReport]:
    head = stream.peek() if isinstance(stream, io.BufferedReader) else b""
    if _is_binary(head):
        return pasted_reports(PastedBytes((ByteReading(head),)), target)
    return read_maps(read_lines(stream), target=target)


def _is_binary(head: bytes) -> bool:
    """Whether a short input is the bytes themselves, as gdb's `dump binary` saves them: nulls, and no sentence."""
    text = decoded(head)
    has_map_size = len(head) < SIZE or len(head) % HALF_SIZE == 0
    return has_map_size and len(head) <= _MOST_BINARY and "\0" in text and not re.search(r"[ -~]{24}", text)


def _is_unreadable(report: MapReport) -> bool:
    return any(finding.rule == SYNTAX.name for finding in report.findings)


def checked(report: MapReport, uses: Sequence[Use], target: str | None) -> MapReport:
    """The report with the findings from checking its map against descriptors and copies."""
    if not report.tensor_map or not uses:
        return report
    more = (finding for use in uses for finding in report.tensor_map.check(use, target=target))
    return with_findings(report, dict.fromkeys([*report.findings, *more]))


class MapPrinter:
    """Shows each map once, since every worker of a job tends to print the same."""

    def __init__(self, console: Console, *, brief: bool = False) -> None:
        self._console = console
        self._brief = brief and not console.json
        self._seen: set[str] = set()
        self._repeats = 0

    def show(self, reports: Iterable[MapReport]) -> None:
        for report in reports:
            if _is_unreadable(report):
                self._console.trouble(InputError(report.findings), f"line {report.line}" if report.line else "")
            elif self._brief:
                self._console.count(report.findings)
                self._console.lines([map_line(report, self._console.paint)])
            else:
                self._show_once(report)

    def _show_once(self, report: MapReport) -> None:
        console, key = self._console, repr(report.to_json() | {"line": None})
        if key in self._seen and not console.json:
            self._repeats += 1
        else:
            self._seen.add(key)
            console.show(report.findings, report.to_json, lambda: map_screen(report, console.paint))

    def finish(self) -> None:
        if self._repeats:
            self._console.lines(["", f"Not shown: {count(self._repeats, 'repeat')} of the above."])


def _readable(reports: Iterable[MapReport]) -> list[MapReport]:
    """The reports, unless a map among them is cut off or garbled."""
    found = list(reports)
    for report in found:
        if not report.fields:
            raise InputError(report.findings)
    return found


def only_map(source: str, target: str | None) -> MapReport:
    reports = _readable(maps_in(source, target))
    if len(reports) > 1:
        raise bad_argument(f"{quote(source)} holds {len(reports)} tensor maps", "Give one on each side.")
    return reports[0]


def map_for_parameter(source: str, parameter: str, target: str | None) -> TensorMap:
    """The one legal map in a source, for `scan` or `run` to use with a kernel."""
    first, *others = _readable(maps_in(source, target))
    if others:
        raise bad_argument(f"{quote(source)} holds {1 + len(others)} tensor maps", "Give one for each parameter.")
    if not first.tensor_map:
        where = f"the map for parameter {quote(parameter)}"
        raise DescriptorError(attrs.evolve(each, message=f"{where}: {each.message}") for each in first.findings)
    return first.tensor_map


def two_maps(sources: Sequence[str], target: str | None) -> tuple[MapReport, MapReport]:
    """One map from each of two sources, or both from one."""
    if len(sources) == 2:
        return only_map(sources[0], target), only_map(sources[1], target)
    reports = _readable(maps_in(sources[0], target))
    if len(reports) != 2:
        raise bad_argument(f"{quote(sources[0])} holds {count(len(reports), 'tensor map')}", "Give two.")
    return reports[0], reports[1]


def show_difference(console: Console, old: MapReport, new: MapReport) -> None:
    changes = map_changes(old, new)
    sides = (("- ", old), ("+ ", new))

    def screen() -> list[str]:
        lines = [console.paint(sign + map_summary(report), "dim") for sign, report in sides]
        lines += [change.text for change in changes] or ["no difference"]
        for sign, report in sides:
            lines += finding_lines(report.findings, console.paint, sign)
        return lines

    console.show(
        old.findings + new.findings,
        lambda: {"before": old.to_json(), "after": new.to_json(), "changes": [change.to_json() for change in changes]},
        screen,
    )
