"""`gpudesc decode`, which explains the values in its arguments or in a log."""

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from gpudesc.cli.common import Command, Console, input_lines, reading_options
from gpudesc.decoding.formats import Options
from gpudesc.decoding.likeness import FoundValue
from gpudesc.decoding.values import Decoded, decode_argument
from gpudesc.findings import InputError, unreadable
from gpudesc.phrases import count, quote
from gpudesc.render.readings import brief_line, screen

if TYPE_CHECKING:
    from gpudesc.cli.maps import MapPrinter
    from gpudesc.pastes.byte_forms import PastedBytes

# A 64-bit value in binary.
_LONGEST_PLAIN_VALUE = len("0b") + 64
# Parts of what CuTe and Triton print for a layout.
_LAYOUT = r"\bS(?:w|wizzle)?<\d++, ?\d|[\d)]\) ?: ?\([(_\d]|nvmma_shared<|NVMMASharedLayout"
_LAYOUT_HINT = "To get a layout's descriptors, use gpudesc tile --from TEXT, or --from - for standard input."


@click.command("decode", cls=Command)
@click.argument("values", metavar="[VALUE]...", nargs=-1)
@click.option("--brief", is_flag=True, help="Print one line for each value.")
@reading_options
def command(console: Console, values: tuple[str, ...], brief: bool, **given: Any) -> None:
    """Say what a value means and whether it is legal.

    A VALUE is hex, decimal (signed too) or binary, as source code, LLVM IR or gdb writes it. With no VALUE, standard
    input is read: one value a line, or a whole log. A tensor map's bytes are shown as `gpudesc tensormap` shows them.

    \b
    Examples:
      gpudesc decode 0x4000404000010040
      gpudesc decode 0x08400490 --kind f16 --cta-group 2
      gpudesc decode --brief < kernel.log
      gpudesc decode --json < kernel.log
    """
    options = Options.of(**given)
    if brief and console.json:
        console.remark("--brief has no effect beside --json.")
    if not values or values == ("-",):
        _decode_log(console, options, given["target"], brief=brief)
        return
    maps = _LazyMapPrinter(console, given["target"], brief=brief)
    texts = rejoin(values)
    # The shell splits a paste that has no quotes around it.
    if not options.format and len(texts) > 2 and len(whole := pasted_maps(" ".join(values))) == 1:
        maps.show(whole[0])
        return
    for text in texts:
        if not options.format and (found := pasted_maps(text)):
            for pasted in found:
                maps.show(pasted)
            continue
        try:
            results = decode_argument(text, options)
        except InputError as error:
            results = [error]
        # The only number of a CuTe tensor that could be a descriptor is its pointer.
        if _is_layout(text) and all(isinstance(result, InputError) or "ptr" in result.name for result in results):
            results = [unreadable(f"{quote(text)} is a layout, not a descriptor", _LAYOUT_HINT)]
        for result in results:
            _show(result, "", console, options, brief=brief)
    maps.finish()


def _is_layout(text: str) -> bool:
    return ("<" in text or ")" in text) and bool(re.search(_LAYOUT, text))


def pasted_maps(text: str) -> "list[PastedBytes]":
    """The tensor maps in an argument. One that is too short to hold any is decoded without loading their reader."""
    if len(text) <= _LONGEST_PLAIN_VALUE and "opaque" not in text and "repeats" not in text:
        return []
    from gpudesc.pastes.byte_finder import bytes_and_lines
    from gpudesc.pastes.byte_forms import PastedBytes, loose_numbers
    from gpudesc.pastes.lines import log_lines

    lines = list(log_lines(text.split("\n")))
    if found := [item for item in bytes_and_lines(lines, _is_map) if isinstance(item, PastedBytes)]:
        return found
    loose = loose_numbers("\n".join(line.text for line in lines))
    return [loose] if loose and _is_map(loose) else []


def _is_map(pasted: "PastedBytes") -> bool:
    if pasted.is_too_short_to_tell:
        return False
    # Most logs hold no map, and are read sooner without the tensor-map code.
    from gpudesc.memory.dumps.printed import is_map

    return is_map(pasted)


class _LazyMapPrinter:
    """Shows tensor maps, and loads their code only for the first."""

    def __init__(self, console: Console, target: str | None, *, brief: bool) -> None:
        self._console, self._target, self._brief = console, target, brief
        self.printer: MapPrinter | None = None

    def show(self, pasted: "PastedBytes") -> None:
        from gpudesc.cli.maps import MapPrinter
        from gpudesc.memory.dumps.printed import pasted_reports

        self.printer = self.printer or MapPrinter(self._console, brief=self._brief)
        self.printer.show(pasted_reports(pasted, self._target))

    def finish(self) -> None:
        if self.printer:
            self.printer.finish()


def _decode_log(console: Console, options: Options, target: str | None, *, brief: bool) -> None:
    from gpudesc.decoding.logs.reader import LogReader
    from gpudesc.pastes.byte_finder import bytes_and_lines
    from gpudesc.pastes.lines import LogLine, log_lines

    reader, maps = LogReader(options), _LazyMapPrinter(console, target, brief=brief)
    found = with_text = with_results = last_with_text = last_with_results = 0
    has_layout = False
    lines = log_lines(line for _, line in input_lines(console))
    # With --as, the user has said that the numbers are descriptors. Otherwise a map's words must not be read as such.
    for item in lines if options.format else bytes_and_lines(lines, _is_map):
        if not isinstance(item, LogLine):
            maps.show(item)
            continue
        if item.number != last_with_text and (item.prefix or item.text.strip()):
            with_text, last_with_text = with_text + 1, item.number
        has_layout = has_layout or (not found and _is_layout(item.text))
        for result in reader.read(item):
            _show(result, f"line {item.number}", console, options, brief=brief)
            found += isinstance(result, FoundValue)
            if item.number != last_with_results:
                with_results, last_with_results = with_results + 1, item.number
    skipped = with_text - with_results
    maps.finish()
    if not found and not maps.printer and not console.status:
        hint = _LAYOUT_HINT if has_layout else "Give one value a line, or a log."
        raise unreadable("no number that looks like a descriptor on standard input", hint)
    if found and skipped:
        console.remark(f"{count(found, 'value')} read; {count(skipped, 'line')} without a descriptor skipped")
    if found > 2 and not brief and not console.json and sys.stdout.isatty():
        console.remark("--brief prints one line for each value.")


def _show(result: FoundValue | InputError, where: str, console: Console, options: Options, *, brief: bool) -> None:
    if isinstance(result, InputError):
        console.trouble(result, where)
        return
    name, text, readings = result
    if brief and not console.json:
        console.count(readings[0].findings)
        console.lines([brief_line(where, name, readings[0], console.paint)])
        return
    console.show(
        readings[0].findings,
        Decoded(text, readings).to_json,
        lambda: screen(text, readings, options.qualifiers, console.paint, kind_given=bool(options.kind)),
    )


def rejoin(arguments: Sequence[str]) -> list[str]:
    """Undo the shell's splitting of `i64 -9223...`, `desc = 0x...` and `hi=... lo=...`."""
    values: list[str] = []
    for argument in arguments:
        previous = values[-1].strip().lower() if values else ""
        named = re.search(r"(?:^|\s)[ius](?:32|64)$|[=:]$", previous) or argument == "="
        halves = [re.findall(r"(hi|lo)\w*\s*=", text[:200]) for text in (previous, argument.lower())]
        if values and (named or sorted(halves) == [["hi"], ["lo"]]):
            values[-1] += f" {argument.strip()}"
        else:
            values.append(argument)
    return values
