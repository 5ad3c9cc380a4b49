"""Terminal escapes are dropped, and NUL characters refused, by every command that reads text."""

import json

import pytest

from gpudesc import decode_lines
from gpudesc.intrinsics import parse
from gpudesc.memory import read_dumps
from tests.support import refusal

# For each command, an input with an error in it, cut around the word that a terminal would highlight.
MMA = ("tcgen05.mma.cta_group::1.kind::f16 [d], a, b, ", "0x08400498", ", p;\n")
INPUTS = {
    "decode": ("desc_a=0x4000404000010040\nidesc=", "0x08400498", "\n"),
    "intrinsic": MMA,
    "scan": MMA,
    "tensormap": (
        "Making TMA desc: global memory: 64 64, shared memory: 64 64, outer stride: ",
        "100",
        ", swizzle: 128 (base: 0), elem size: 2\n",
    ),
}
HIGHLIGHTS = {
    "colour": ("\x1b[1;31m", "\x1b[m"),
    "colons": ("\x1b[38:2::255:0:0m", "\x1b[0m"),
    "curly underline": ("\x1b[4:3m", "\x1b[4:0m"),
    "grep": ("\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"),
    "tput for xterm": ("\x1b[31m", "\x1b(B\x1b[m"),
    "tput for screen": ("\x1b[31m", "\x1b[m\x0f"),
    "eight bits": ("\x9b31m", "\x9b0m"),
    "link": ("\x1b]8;;file:///a/0x4000404000010040\x1b\\", "\x1b]8;;\x1b\\"),
    "title": ("\x1b]0;job 12345678\x07", ""),
    "cursor": ("\x1b[?25l\x1b7\x1b[2 q", "\x1b8\x1b[?25h"),
    "cat -v": ("^[[31m", "^[[0m"),
    "less": ("ESC[31m", "ESC[0m"),
    "repr": ("\\x1b[31m", "\\x1b[0m"),
    "syslog": ("#033[31m", "#033[0m"),
    "browser": ("\ufffd[1;31m", "\ufffd[0;0m"),
    "lost escape": ("[31m", "[0m"),
}


def result_of(run, command, text):
    result = run(command, "-", "--json", input=text)
    records = [json.loads(line) for line in result.stdout.splitlines()]
    return result.exit_code, [record | {"input": None} for record in records]


@pytest.mark.parametrize("command", INPUTS)
class TestEveryCommand:
    @pytest.mark.parametrize("name", HIGHLIGHTS)
    def test_escapes_are_dropped(self, run, command, name):
        (before, word, after), (on, off) = INPUTS[command], HIGHLIGHTS[name]
        plain = result_of(run, command, before + word + after)
        assert result_of(run, command, before + on + word + off + after) == plain and plain[0] == 1

    def test_colours_in_a_json_log(self, run, command):
        before, word, after = INPUTS[command]
        plain, coloured = (json.dumps({"log": before + w + after}) for w in (word, f"\x1b[38:5:2m{word}\x1b[0m"))
        assert result_of(run, command, coloured) == result_of(run, command, plain)

    @pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
    @pytest.mark.parametrize("blank_lines", [0, 100_000])
    def test_appended_utf_16_is_named(self, run, command, encoding, blank_lines):
        text = "".join(INPUTS[command])
        result = run(command, "-", input=(text + "\n" * blank_lines).encode() + text.encode(encoding))
        assert (result.exit_code, result.stderr.count("NUL characters"), "UTF-16" in result.stderr) == (2, 1, True)

    @pytest.mark.parametrize("ending", ["\0", "\0\n", "\0\r\n\n"])
    def test_the_terminator_of_a_c_string_is_dropped(self, run, command, ending):
        text = "".join(INPUTS[command])
        assert result_of(run, command, text + ending) == result_of(run, command, text)


def test_a_move_of_the_cursor_parts_words():
    assert len(list(decode_lines("descs: 0x4000404000010040\x1b[4C0x4000404000010440"))) == 2


def test_brackets_that_only_look_like_colours_stay():
    line = "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [m, {0}], [s]; // [5ms] [0m"
    assert parse(line).fields["tensor_map"] == "m"


@pytest.mark.parametrize("read", [decode_lines, read_dumps, lambda lines: [parse("\n".join(lines))]])
def test_python_callers_get_the_message_too(read):
    assert "UTF-16" in str(refusal(lambda: list(read(["a", "d\0e\0s\0c\0"]))))
