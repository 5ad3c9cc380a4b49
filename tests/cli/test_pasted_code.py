"""Code reads the same whatever surrounds it."""

import json
import re

import pytest

from gpudesc.intrinsics import parse
from gpudesc.scan import scan
from tests.support import DATA, records

PTX = (DATA / "kernels" / "faulty_missing_version.ptx").read_text()
LLVM = (DATA / "kernels" / "mlir_sm100_bf16_intrinsics.ll").read_text()
MMA = "tcgen05.mma.cta_group::1.kind::f16 [d], a, b, 0x08400498, p;"
CALL = "call void @llvm.nvvm.tcgen05.mma.shared(ptr addrspace(6) %d, i64 {}, i64 %b, i32 136316056, i1 %p, {})"
IMMEDIATES = "i32 0, i32 1, i32 0"

# Formats for one line: {n} is its number.
PREFIXES = [
    "> {line}",
    "> > {line}",
    "+{line}",
    "+ {line}",
    "-{line}",
    "{n:6}\t{line}",
    "{n}: {line}",
    "{n:4} | {line}",
    "build/k.ptx:{n}:{line}",
    "(EngineCore_0 pid=7) {line}",
    "[rank0]: {line}",
    "(Worker_TP0 pid=81) ERROR 01-05 12:00:{n:02} [core.py:{n}] {line}",
    "2026-01-05T12:00:01.{n:07}Z {line}",
    "server-1  | {line}",
    "#12 3.{n} {line}",
    "E       {line}",
]


def prefixed(form, text):
    return "".join(form.format(n=n, line=line) + "\n" for n, line in enumerate(text.splitlines(), 1))


def verdicts(text, first_line=1):
    report = scan(text)
    assert not report.problem
    # A hint may name the line that set a field, which moves with the paste.
    return [
        (i.line - first_line, i.opcode, i.operands, re.sub(r"Line \d+", "Line", repr(i.findings)))
        for i in report.instructions
    ]


@pytest.mark.parametrize("code", [PTX, LLVM], ids=["ptx", "llvm"])
class TestWholeFiles:
    @pytest.mark.parametrize("form", PREFIXES)
    def test_behind_a_prefix(self, code, form):
        assert verdicts(prefixed(form, code)) == verdicts(code) != []

    def test_in_a_chat(self, code):
        chat = f"Why is my tcgen05.mma wrong?\n```cuda\nint x = 1;\n```\n~~~ptx\n{code}~~~\nThanks"
        assert verdicts(chat, first_line=6) == verdicts(code)

    def test_between_other_lines_of_a_log(self, code):
        text = f"Traceback (most recent call last):\n=====\n{code}\nplease share the reproducer\n"
        assert verdicts(text, first_line=3) == verdicts(code)
        assert verdicts(prefixed("(pid=7) {line}", text) + "INFO shutting down", first_line=3) == verdicts(code)

    def test_with_escaped_newlines(self, code):
        docker = "\n".join(json.dumps({"log": f"{line}\n", "stream": "stdout"}) for line in code.splitlines())
        for text in (json.dumps({"name": "k", "code": code}), repr(code), json.dumps(code)[1:-1], docker):
            assert verdicts(text) == verdicts(code)

    def test_from_two_workers_at_once(self, code):
        text = prefixed("(pid=7) {line}\n(pid=8) {line}", code)
        assert [found[1:] for found in verdicts(text)] == [found[1:] for found in verdicts(code)] * 2

    def test_cut_short_behind_a_prefix(self, code):
        assert scan(prefixed("[rank0]: {line}", code[: code.rindex("ret")])).problem


def test_a_patch_is_read_as_the_code_after_it():
    patch = "--- a/k.ptx\n+++ b/k.ptx\n@@ -1,2 +1,2 @@\n{}mov.b32 i, 0x08400498;\n{}mov.b32 i, 0x08400490;\n "
    mma = MMA.replace("0x08400498", "i")
    assert not scan(patch.format("-", "+") + mma).findings
    assert [finding.rule for finding in scan(patch.format("+", "-") + mma).findings] == ["idesc.saturate"]


def test_comments_stay_comments_beside_code():
    assert len(scan(f"// CHECK: {MMA}\n// {MMA}\n{MMA}").instructions) == 1
    assert scan(f"// {MMA}").problem


@pytest.mark.parametrize("line", [MMA, CALL.format("%a", IMMEDIATES), "call tma_bulk_store_r4(t, c, 3)", "atomiccas"])
@pytest.mark.parametrize("form", ["`{line}`", "```\n{line}\n```", "> {line}", "+ {line}", "k.ptx:12: {line}"])
def test_one_instruction(run, line, form):
    text = form.format(line=line)
    assert parse(text) == parse(line)
    assert run("intrinsic", input=text).output == run("intrinsic", line).output


@pytest.mark.parametrize(
    "form", [*PREFIXES, "; CHECK-PTX64-NEXT:    {line}", "// CHECK: {line}", '{{"m":"{line}\\n"}}']
)
def test_one_instruction_behind_a_prefix(run, form):
    for line in (f"@p {MMA}", CALL.format("%a", IMMEDIATES)):
        assert run("intrinsic", input=prefixed(form, line)).output == run("intrinsic", line).output


@pytest.mark.parametrize("hole", ["%{{.*}}", "{{%[0-9]+}}", "%[[A:.*]]", "%[[A]]", "[[A:%[a-z0-9]+]]", "{{.*}}"])
def test_filecheck_patterns_are_names(hole):
    line = CALL.format(hole, "/* kind=f16 */ i32 0, /* cta_group= */ i32 1, i32 0")
    assert [finding.rule for finding in parse(f"// CHECK: {line}").findings] == ["idesc.saturate"]


def test_filecheck_patterns_inside_ptx_brackets():
    line = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [[[MAP]], {%r{{[0-9]+}}, {{%r[0-9]+}}}], [[[S]]];"
    fields = parse(f"; CHECK-DAG: {line}").to_intrinsic()
    assert (fields.tensor_map, fields.src, len(set(fields.coordinates))) == ("%MAP", "%S", 2)


def test_other_check_lines_are_comments(run):
    test = f"; RUN: llc < %s\n; CHECK-LABEL: f(\n; CHECK: ld.param.b32 %r1, [f_0];\n; CHECK-NOT: {MMA}\n; CHECK: {MMA}"
    result = run("intrinsic", "--json", input=test)
    assert (len(records(result)), result.exit_code) == (1, 1)


def test_llvm_ir_needs_no_line_breaks():
    call = CALL.format("%x", IMMEDIATES)
    text = f"define void @k({{i32, i8}} %s, i64 %b) {{ entry: %x = or i64 64, 1024 {call} tail {call} ret void }}"
    found = scan(text).instructions
    assert [(i.function, i.operands["a"][0].value) for i in found] == [("k", 1088)] * 2


PROMPTS = [
    "$ ",
    "% ",
    "\u276f ",
    "me@box:~/work$ ",
    "(venv) root@3f2a:/w# ",
    "[me@login-1 build]$ ",
    "me@mac gemm % ",
    "bash-5.1$ ",
    "~/work (main) $ ",
    "PS C:\\My Work> ",
    "C:\\work>",
    "\x1b]0;me@box: ~\x07\x1b[01;32mme@box\x1b[00m:\x1b[01;34m~\x1b[00m$ ",
]
STEP = """##[group]Run python build.py
\x1b[36;1mpython build.py\x1b[0m
\x1b[36;1mfor f in out/*.ptx; do cat $f; done;\x1b[0m
shell: /usr/bin/bash -e {{0}}
env:
  FLAGS: {{}}
##[endgroup]
{code}##[error]Process completed with exit code 1.
Post job cleanup.
"""
RUNNER_PREFIXES = ["2026-01-05T12:00:01.{n:07}Z {line}", "test (3.11)\tRun it\t2026-01-05T12:00:01.{n:07}Z {line}"]


@pytest.mark.parametrize("code", [PTX, LLVM], ids=["ptx", "llvm"])
class TestTranscripts:
    @pytest.mark.parametrize("prompt", [*PROMPTS, "# ", ">>> ", "In [3]: "])
    def test_below_a_prompt(self, code, prompt):
        assert verdicts(f"{prompt}cat out/*.ptx\n{code}{prompt}", first_line=2) == verdicts(code)

    @pytest.mark.parametrize("prompt", PROMPTS)
    def test_every_command_is_read(self, code, prompt):
        text = f"{prompt}ls\nk.cu\n{prompt}cat k\n{code}{prompt}grep -c tcgen05.mma k\n4\n{prompt}./dump\n{PTX}Aborted"
        assert [found[1:] for found in verdicts(text)] == [found[1:] for found in verdicts(code) + verdicts(PTX)]

    @pytest.mark.parametrize("form", RUNNER_PREFIXES)
    def test_in_a_github_actions_log(self, code, form):
        log = prefixed(form, STEP.format(code=code) + STEP.format(code="ok\n"))
        assert verdicts(log, first_line=8) == verdicts(code)

    def test_in_a_step_copied_from_the_browser(self, code):
        assert verdicts(f"Run make\n  shell: bash -e {{0}}\nk.o\n{code}Error: exit code 1", 4) == verdicts(code)

    def test_cut_short_by_the_next_prompt(self, code):
        assert scan(f"$ head k\n{code[: code.rindex('ret')]}\n$ cat k\n{code}").problem


def test_a_prompt_in_a_comment_parts_nothing():
    head, brace, body = PTX.partition("{\n")
    assert verdicts(f"{head}{brace}/*\n$ nvcc -ptx k.cu\n*/\n{body}", first_line=4) == verdicts(PTX)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{prompt}grep tcgen05.mma k.ptx\n{MMA}\n{prompt}" for prompt in PROMPTS),
        *(prefixed(form, STEP.format(code=f"{MMA}\n").replace("done;", "done")) for form in RUNNER_PREFIXES),
    ],
)
def test_one_instruction_in_a_transcript(run, text):
    assert run("intrinsic", input=text).output == run("intrinsic", MMA).output
    assert parse(text) == parse(MMA)


@pytest.mark.parametrize("mark", ["+", "+ ", "+\t", "-", "-  "])
@pytest.mark.parametrize("check", ["// CHECK-NEXT:", "; CHECK:", ";PTX64:", "# CHECK:"])
def test_a_check_line_in_a_patch(run, mark, check):
    for line in (MMA, CALL.format("%{{.*}}", IMMEDIATES)):
        patched = run("intrinsic", input=f"{mark}// a comment\n{mark}{check} {line}")
        assert (patched.output, patched.exit_code) == (run("intrinsic", input=f"{check} {line}").output, 1)
    assert [finding.rule for finding in scan(f"{mark}{check} {MMA}").findings] == ["idesc.saturate"]


def test_the_limit_on_pieces_of_code():
    assert len(scan(f"$ cat k\n{MMA}\n" * 1000).instructions) == 1000
    assert "limit of 1000" in str(scan(f"$ cat k\n{MMA}\n" * 1001).problem)
