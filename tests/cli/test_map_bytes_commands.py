"""Pasted bytes of tensor maps. map_pastes.json has what gdb 13.1, xxd, hexdump and od printed for one map."""

import json
import pprint
import struct

import numpy as np
import pytest
from click.testing import CliRunner

from gpudesc.cli import main
from tests.memory.maps import EXAMPLE_BYTES, EXAMPLE_WORDS
from tests.support import DATA, load, records

HEX = EXAMPLE_BYTES.hex()
OPTIONS = ["--type", "bf16", "--dims", "4096,1024", "--box", "64,128", "--swizzle", "128B", "--l2-promotion", "128B"]
FORMS = load("map_pastes.json") | {
    "x on one line": " ".join(load("map_pastes.json")["x/16gx &map"].split()),
    "hex": HEX,
    "half in hex": HEX[:128],
    "spaced hex": EXAMPLE_BYTES.hex(" "),
    "bytes": repr(EXAMPLE_BYTES),
    "pprint": pprint.pformat(EXAMPLE_BYTES),
    "one number": hex(int.from_bytes(EXAMPLE_BYTES, "little")),
    "words run together": "".join(f"{word:016x}" for word in EXAMPLE_WORDS),
    "bare words": " ".join(f"{word:x}" for word in EXAMPLE_WORDS),
    "uint8": repr(np.frombuffer(EXAMPLE_BYTES, np.uint8)),
    "int8": repr(np.frombuffer(EXAMPLE_BYTES, np.int8)),
    "scalars": repr(list(np.frombuffer(EXAMPLE_BYTES, np.uint64))),
    "cuda.bindings": f"opaque : [{', '.join(f'<cuuint64_t {word}>' for word in EXAMPLE_WORDS)}]",
    "CUTracer": json.dumps({"pc": "0x1230", "desc_raw": [f"{word:#018x}" for word in EXAMPLE_WORDS], "cta": [0, 0, 0]}),
    "reference": f"(const CUtensorMap &) @0x7fffffffe380: {{opaque = {{{str(EXAMPLE_WORDS)[1:-1]}}}}}",
}


def run(*arguments, input=None):
    return CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)


def read(command, text):
    result = run(command, "--json", input=text)
    return result.exit_code, [record["bytes"] for record in records(result)]


def changed(place, value):
    words = [value if index == place else word for index, word in enumerate(EXAMPLE_WORDS)]
    return struct.pack("<16Q", *words).hex()


def in_a_log(text):
    lines = [
        f"[rank0] 2026-01-02 12:00:{i % 60:02} \x1b[32mINFO\x1b[0m: {line}" for i, line in enumerate(text.split("\n"))
    ]
    return "\r\n".join(["starting 3 jobs", *lines, "done"])


@pytest.mark.parametrize("command", ["tensormap", "decode"])
def test_every_form_gives_the_map(command):
    for name, text in FORMS.items():
        text = text.rstrip("\n")
        assert read(command, text) == (0, [HEX]), name
        assert read(command, in_a_log(text).encode("utf-16")) == (0, [HEX]), name
        assert read(command, f"{text}\n{text}") == (0, [HEX, HEX]), name
        assert [record["bytes"] for record in records(run(command, "--json", "--", text))] == [HEX], name


@pytest.mark.parametrize("name", ["p map", "p/z map", "p *(char(*)[128])&map", "hex", "bytes", "CUTracer"])
def test_a_terminal_may_wrap_a_paste_anywhere(name):
    text = FORMS[name].strip()
    for width in range(76, 100):
        wrapped = "\n".join(text[start : start + width] for start in range(0, len(text), width))
        assert read("tensormap", wrapped) == (0, [HEX]), width


@pytest.mark.parametrize("name", ["p map", "x/16gx &map", "xxd", "hexdump", "hex", "bytes", "uint8", "CUTracer"])
def test_a_paste_that_is_cut_off_is_never_another_map(name):
    text = FORMS[name]
    for end in range(1, len(text), 7):
        status, found = read("tensormap", text[:end])
        assert (status, found) in [(2, []), (0, [HEX])], text[:end]


@pytest.mark.parametrize("command", ["tensormap", "decode"])
def test_a_cut_says_what_is_missing(command):
    result = run(command, input="\n".join(FORMS["x/16gx &map"].split("\n")[:3]))
    assert result.exit_code == 2 and "bytes 48 to 127 are missing" in result.stderr


def test_only_an_ambiguous_order_earns_a_note():
    notes = {name: records(run("tensormap", "--json", input=FORMS[name]))[0]["findings"] for name in FORMS}
    assert notes["xxd"] == notes["hex"] == notes["hexdump -C"] == notes["p map"] == []
    assert "little-endian groups of 16 bits" in notes["hexdump"][0]["message"]


def test_maps_dumps_and_descriptors_share_a_log():
    other = changed(0, 0x7F0000001000)
    pair = f"$1 = {{n = 3, a = {{opaque = {EXAMPLE_WORDS}}}, b = {{opaque = {{0 <repeats 16 times>}}}}}}"
    log = "\n".join([other, (DATA / "dumps" / "cutlass.log").read_text(), "desc = 0x4000404000010040", pair])
    assert read("tensormap", log) == (1, [other, None, HEX, "00" * 128])
    found = records(run("decode", "--json", input=log))
    assert [record.get("bytes", "descriptor") for record in found] == [other, "descriptor", HEX, "00" * 128]
    assert "probably never encoded" in run("tensormap", input=pair).stdout


def test_maps_may_lie_64_bytes_apart():
    other = changed(0, 0x7F0000001000)
    assert read("tensormap", (HEX[:128] + other[:128]) * 2) == (0, [HEX, other, HEX, other])


@pytest.mark.parametrize("first", [0x4000404000010040, 0x0000400800100040, 0x0000000800100040, 0x4000004000010040])
@pytest.mark.parametrize("count", [4, 8, 16])
def test_an_array_of_descriptors_is_no_map(first, count):
    rows = [f"{0x7FFE0 + 8 * i:#x}:\t{first + 16 * i:#018x}\t{first + 16 * i + 16:#018x}" for i in range(0, count, 2)]
    assert ["readings" in record for record in records(run("decode", "--json", input="\n".join(rows)))] == [
        True
    ] * count


def test_an_illegal_map_is_still_decoded():
    illegal = changed(6, 0x7F << 56)
    for command in ("tensormap", "decode"):
        result = run(command, illegal)
        assert result.exit_code == 1 and "128, 128" in result.stdout and "[tensormap.swizzle]" in result.stdout
    assert "[tensormap.swizzle]" in run("decode", "--brief", illegal).stdout


def test_bytes_are_checked_against_their_uses():
    assert run("tensormap", HEX, "--descriptor", "0x4000404000010040").exit_code == 0
    assert "[tensormap.operand]" in run("tensormap", HEX, "--descriptor", "0x8000402000010040").stdout
    copy = "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [m, {x}], [s];"
    assert "[tensormap.copy]" in run("tensormap", HEX, "--copy", copy).stdout


def test_the_bytes_of_options_are_printed_and_read_back(tmp_path):
    screen = run("tensormap", *OPTIONS, "--address", "0x7f0000000000").stdout
    assert read("tensormap", screen) == (0, [HEX])
    (tmp_path / "map.bin").write_bytes(EXAMPLE_BYTES)
    assert records(run("tensormap", "--json", str(tmp_path / "map.bin")))[0]["bytes"] == HEX
    (tmp_path / "map.bin").write_bytes(EXAMPLE_BYTES[:50])
    assert "bytes 50 to 127 are missing" in run("tensormap", str(tmp_path / "map.bin")).stderr


def test_two_maps_differ_field_by_field(tmp_path):
    # The CuTe DSL's version, a smaller dimension, and a stride past the rank.
    other = struct.pack("<16Q", EXAMPLE_WORDS[0], 0x20000246512, 1, 0, 0x1FF00000FFF, *EXAMPLE_WORDS[5:]).hex()
    wanted = ["dims[1] -512 (1024 -> 512)", "version +1 (0 -> 1)", "outside the arguments: bit 128 set"]
    (tmp_path / "both").write_text(f"{FORMS['xxd']}\n{other}")
    for arguments in (
        ["diff", FORMS["p map"], other],
        ["diff", str(tmp_path / "both")],
        ["tensormap", HEX, "--diff", other],
        ["tensormap", *OPTIONS, "--diff", other],
    ):
        assert [change["text"] for change in records(run(*arguments, "--json"))[0]["changes"]] == wanted
    assert "no difference" in run("diff", HEX, HEX[:128]).stdout
    assert run("diff", HEX, "0x4000404000010040").exit_code == run("diff", HEX, HEX[:100]).exit_code == 2


def test_overlapping_rows_earn_a_note_as_options_and_a_warning_as_bytes():
    (given,) = records(run("tensormap", *OPTIONS, "--strides", "16", "--address", "4096", "--json"))
    (decoded,) = records(run("tensormap", given["bytes"], "--json"))
    verdicts = [[(finding["rule"], finding["severity"]) for finding in r["findings"]] for r in (given, decoded)]
    assert verdicts == [[("tensormap.allocation", "note")], [("tensormap.allocation", "warning")]]


def test_neighbouring_lines_do_not_join_a_map():
    assert read("tensormap", f"commit {'5a' * 20}\n{HEX}\n4000404000010040") == (0, [HEX])
    first, second = FORMS["uint8"].split("\n", 1)
    mixed = [f"[rank0] {first}", *(f"[rank1] {line}" for line in second.split("\n"))]
    assert read("tensormap", "\n".join(mixed)) == (2, [])
