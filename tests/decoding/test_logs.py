"""The rules of docs/logs.md."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudesc import DescriptorError, decode, decode_lines
from tests.decoding.logs import logs
from tests.support import DATA, load, records, refusal, rules_of

SMEM = 0x4000404000010040


def values_in(log):
    return [found.readings[0].value for found in decode_lines(log)]


@settings(max_examples=3 * settings().max_examples)
@given(logs())
def test_a_generated_log_yields_its_values_and_no_others(log):
    assert values_in(log.text) == list(log.values)


@pytest.mark.parametrize("case", load("logs.json"), ids=lambda case: case["log"][:50])
def test_how_people_print(run, case):
    result = run("decode", "--json", input=case["log"])
    assert [hex(int(record["readings"][0]["value"], 16)) for record in records(result)] == case["values"]
    assert (": error" in result.stderr) == case.get("refuses", False)


def test_a_listing_yields_its_constants_and_not_its_encodings():
    assert values_in((DATA / "dumps" / "sass.txt").read_text()) == [0x40004040 << 32, 0x08200490]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("desc = 0x40004040 0x00010040", "high half first"),
        ("desc = 0x00010040 0x40004040", "low half first"),
        ("desc = {0x40004040, 0x00010040}", "low half first"),
        ("desc = 40 00 01 00 40 40 00 40", "memory order"),
        ("invalid: 0x6000404000010040", "by its looks"),
        ("saw 0x08400490", "by its looks"),
        (f"values = [{SMEM:#x}, 0x0]", "in a list"),
        ("desc = 0x7f3a40000000", "looks like a pointer"),
        ("desc = 4000404000010040", "read as hexadecimal"),
        ("desc = 4611756662049538000", "loses the low bits"),
    ],
)
def test_a_guess_has_a_note(line, words):
    *_, last = decode_lines(line)
    assert any(words in finding.message for finding in last.readings[0].findings if finding.severity == "note")


@pytest.mark.parametrize("line", [f"desc={SMEM:#x}", f"{SMEM}", "hi=0x40004040 lo=0x10040", "idesc=0x08400490"])
def test_what_is_no_guess_has_no_note(line):
    assert [found.readings[0].findings for found in decode_lines(line)] == [()]


@pytest.mark.parametrize(
    ("text", "words"),
    [("4.6e18", "lost its low bits"), ("logs/12345/out.log", "< FILE"), (f"idesc={SMEM:#x}", "exceeds the 32 bits")],
)
def test_a_refusal_names_its_cause(text, words):
    assert words in str(refusal(decode, text))


PARTS = [
    "desc",
    "idesc",
    "hi",
    "lo",
    "0",
    "12",
    "0x",
    "0x10040",
    "40004040",
    "1e+9",
    "ptr",
    "i32",
    "uint64",
    "\\n",
    "/*",
    "*/",
]


@given(st.lists(st.sampled_from([*PARTS, *" ,;:=|/#$&.-_<>()[]{}\"'\\\t\n\0\u0663\u0130"]), max_size=30).map("".join))
def test_any_log_reads_or_is_refused(text):
    try:
        values_in(text)
    except DescriptorError as error:
        assert rules_of(error.findings) == {"input.syntax"}


@pytest.mark.parametrize("prefix", ["", "[rank0]: ", "12:00:01 INFO "])
def test_a_first_column_of_numbers_is_no_prefix(prefix):
    rows = ["step | desc_a | hash", "0 | 0x0000000000000000 | 0x4000401000010040"]
    assert [each.readings[0].value for each in decode_lines([prefix + row for row in rows])] == [0]
