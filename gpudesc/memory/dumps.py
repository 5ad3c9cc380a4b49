"""Checks the tensor maps that a failed program printed."""

import re
from collections.abc import Iterable, Iterator

import attrs

from gpudesc.findings import DescriptorError, bad_argument, unreadable
from gpudesc.memory.driver_results import with_result
from gpudesc.memory.dump_finder import Dump, find_dumps
from gpudesc.memory.map_calls import ENCODE_TILED
from gpudesc.memory.map_limits import RANKS, array_length
from gpudesc.memory.map_rules import RANK
from gpudesc.memory.tensor_map import MapReport, TiledMap
from gpudesc.phrases import count, one_of, quote
from gpudesc.syntax.text import to_text
from gpudesc.targets import Target

_NUMBER = r"-?(?:0x[0-9a-f]{1,16}|\d{1,20})"
# CuTe prints a tuple in brackets, with an underscore before each static number.
_CUTE_TUPLE = rf"\((?>\s*+_?{_NUMBER}\s*+,?){{0,99}}\)"
_BARE_LIST = rf"(?>{_NUMBER}(?:[\s,]++|$)){{0,99}}"
_NUMBERS = re.compile(f"{_CUTE_TUPLE}|{_BARE_LIST}", re.I)


def read_dumps(log: str | bytes | Iterable[str], *, target: Target | str | None = None) -> Iterator[MapReport]:
    """A report for each CUTLASS or trtllm-gen dump in a log. A damaged one has only an `input.syntax` error."""
    if not isinstance(log, Iterable):
        raise bad_argument(f"expected a log, not {quote(log)}")
    lines = to_text(log).split("\n") if isinstance(log, str | bytes) else log
    for dump in find_dumps(lines):
        try:
            fields = _fields(dump)
        except DescriptorError as error:
            yield MapReport({}, error.findings, None, dump.line)
        else:
            report = with_result(TiledMap.review(**fields, target=target), dump.failure)
            yield attrs.evolve(report, line=dump.line)


def _numbers(dump: Dump, key: str, needed: int) -> list[int]:
    text = dump.values[key].replace("(nil)", "0")
    if not _NUMBERS.fullmatch(text):
        raise unreadable(f"the dump's {key} is garbled: {quote(text)}")
    numbers = [int(word, 16 if "x" in word.lower() else 10) for word in re.findall(_NUMBER, text, re.I)]
    if len(numbers) < needed:
        raise unreadable(f"the dump's {key} has {count(len(numbers), 'number')} of the {needed} needed")
    return numbers[:needed]


def _fields(dump: Dump) -> dict[str, int | list[int]]:
    keys = {name: key for key, name in dump.library.arguments.items()}
    if missing := [key for key in keys.values() if key not in dump.values]:
        raise unreadable(f"the dump lacks {one_of(missing, 'and')}", "Paste all of its lines.")
    (rank,) = _numbers(dump, keys.pop("rank"), 1)
    if rank not in RANKS:
        raise DescriptorError([RANK.error(f"the rank is {rank}, must be {RANKS[0]} to {RANKS[-1]}")])
    fields: dict[str, int | list[int]] = {}
    for name, key in keys.items():
        if name == "strides" and dump.library.prints_first_stride:
            fields[name] = _numbers(dump, key, rank)[1:]
        elif name in ENCODE_TILED.arrays:
            fields[name] = _numbers(dump, key, array_length(name, rank))
        else:
            (fields[name],) = _numbers(dump, key, 1)
    return fields
