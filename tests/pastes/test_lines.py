"""What the front end leaves alone, and logs in which other output comes between."""

import itertools
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudesc import decode_lines
from gpudesc.pastes.lines import log_lines
from gpudesc.scan import scan
from tests.pastes.test_wrappings import BAD, GOOD, INPUTS, LLVM, found
from tests.pastes.wrappings import PREFIXES, WRAPPINGS, each_line
from tests.support import DATA

PTX = (DATA / "kernels" / "faulty_missing_version.ptx").read_text()
NOISE = [
    "INFO 01-05 12:00:01 [loader.py:1] Loaded in 12.5 s",
    "[rank7]: Traceback:",
    "12:00:01 WARNING args = {'a': 1}",
]


def values_in(log):
    return [hex(each.readings[0].value) for each in decode_lines(log)]


def test_no_line_of_a_kernel_is_changed():
    for path in [*(DATA / "correct").iterdir(), *(DATA / "kernels").glob("*.ll"), *(DATA / "kernels").glob("nvcc*")]:
        lines = path.read_text().split("\n")
        assert [line.text for line in log_lines(lines)] == lines, path


@pytest.mark.parametrize(
    "text",
    [
        "swizzle: 3",
        "[hash] 0xdeadbeefdeadbeef",
        "desc [rank0]: 0x0",
        "[0] = 139637976727552,",
        "0010: 00 00 00 00 00 7f 00 00",
        "ERROR:",
        "12:                      ; preds = %3",
        "[gpu0], a, b;",
        r'.file 1 "C:\new\k.cu"',
        r'asm("mov.b32 %0, 0;\n" : "=r"(x));',
        r"b'\x00\n\x00\x00'",
        r"PS C:\new> type k.ptx",
    ],
)
def test_data_is_not_taken_for_a_wrapping(text):
    assert [line.text for line in log_lines([text])] == [text]
    assert [line.text for line in log_lines([f"[rank0]: {text}"])] == [text]


@pytest.mark.parametrize("name", INPUTS)
@pytest.mark.parametrize("prefix", ["vllm", "torch rank", "glog"])
def test_other_logging_may_come_between(name, prefix):
    command, text, _ = INPUTS[name]
    lines = zip(PREFIXES[prefix](text).splitlines(), itertools.cycle(NOISE))
    assert found(command, "\n".join(itertools.chain(*lines))) == found(command, text)


@pytest.mark.parametrize("wrapping", ["trimmed", "torch rank", "docker"])
def test_a_log_may_go_on_between_modules(wrapping):
    between = "Compiling kernel 2\nloading weights: 50% done\nconfig = {'a': 1}\n"
    report = scan(WRAPPINGS[wrapping](between.join([PTX, LLVM, PTX, ""])))
    assert (report.problem, len(report.instructions)) == (None, 13)


def test_an_unknown_word_of_the_prefix_keeps_kernels_apart():
    report = scan(each_line("ash>> {line}\nelm>> {line}")(PTX))
    assert (report.problem, len(report.instructions)) == (None, 12)


@pytest.mark.parametrize(
    "record",
    [
        lambda piece, is_last: json.dumps({"log": piece + "\n" * is_last}),
        lambda piece, is_last: f"2026-01-05T12:00:01.1Z stdout {'PF'[is_last]} {piece}",
    ],
    ids=["docker", "cri"],
)
def test_a_long_line_in_several_records(record):
    line, size = json.dumps({"msg": PTX * 3}), 16 << 10
    log = [record(line[start : start + size], start + size >= len(line)) for start in range(0, len(line), size)]
    assert len(log) > 1 and len(scan("\n".join(log)).instructions) == 18


@pytest.mark.parametrize("text", ["128", "0x10", "134217728", "1767614401", "0x7f3a40000000"])
def test_not_every_number_behind_a_prefix_is_a_descriptor(text):
    assert values_in(f"[rank0]: {text}\n12:00:01 INFO {text}\n{json.dumps({'msg': text})}") == []


def test_a_faulty_decimal_behind_a_prefix_is_reported():
    assert values_in("[rank0]: 138413208") == ["0x8400498"]


def test_the_rest_of_a_record_is_read_too():
    assert values_in(json.dumps({"desc": BAD, "msg": f"a={GOOD}"})) == [BAD, GOOD]


def test_numbered_lines_do_not_hold_up_an_endless_log():
    for labels in (itertools.count(), itertools.cycle(range(4))):
        assert len(list(itertools.islice(decode_lines(f"{label}: {GOOD}" for label in labels), 3))) == 3


def test_a_dump_of_other_data_has_no_descriptors():
    data = random.Random(0).randbytes(1024)
    for form, group in (("{:08x}: {}", 2), ("{:08x}: {}", 4), ("{:07o} {}", 8), ("{:08x}  {}", 1)):
        rows = [form.format(start, data[start : start + 16].hex(" ", group)) for start in range(0, len(data), 16)]
        assert values_in("\n".join(rows)) == []


def test_the_sections_that_cuobjdump_prints_have_no_descriptors():
    rows = "0x00000000 0x00000000 0x00000000 0x00000000\n0xff017b82 0x0000df00 0x00000800 0x000fe200\n"
    listing = f".nv.info\n\t<0x1>\n\tValue:\t0x87\n\n.text.k\nlmem=0\tsmem=1024\n{rows}0x00097882 0x40004040\n"
    assert values_in(listing) == values_in(rows) == []
    assert values_in("0x08400490 0x08400498 0x00000000 0x08400490")[:2] == ["0x8400490", "0x8400498"]


PARTS = [
    "[rank0]: ",
    "3: ",
    "12:00:01 ",
    '{"log":"',
    '"}',
    "\\n",
    "\\u00",
    "`",
    "{",
    "0x10: ",
    "0x: ",
    "0000000 ",
    "00 ",
    "*",
]


@given(st.lists(st.sampled_from([*PARTS, GOOD, "mov.b32 a, 1;", *"\n\n \t\"'\\[]>|:"]), max_size=30).map("".join))
def test_any_text_is_read_or_refused(text):
    assert {found(command, text)[0] for command in ("decode", "tensormap", "intrinsic", "scan")} <= {0, 1, 2}
