"""Texts that hold several modules, source paths outside ASCII, and source code that is given in place of PTX."""

import itertools

import pytest

from gpudesc.scan import scan
from tests.scan import test_sass as sass
from tests.scan.kernels import CALL, GOOD, MMA, SATURATING, inlined, only, ptx
from tests.support import rules_of

SASS_CODE = f"{sass.DESCRIPTOR}; UMOV UR11, {sass.BAD_IDESC:#x}; {sass.MMA}"


def llvm(cpu="sm_100a", file="k.py", header="; ModuleID = 'k'\nsource_filename = \"k\"\n"):
    return f"""; A comment before the module
{header}define void @k(i1 %p) #0 {{
%a = add i64 {GOOD}, 0
%b = add i64 {GOOD}, 0
%i = add i32 {sass.BAD_IDESC}, 0
{CALL}, !dbg !5
ret void
}}
attributes #0 = {{ "target-cpu"="{cpu}" }}
!1 = !DIFile(filename: "{file}", directory: "")
!2 = distinct !DISubprogram(name: "k", file: !1)
!5 = !DILocation(line: 9, column: 1, scope: !2)
"""


MODULES = {
    "ptx": "// A comment before the module\n" + inlined("one.cu"),
    "other ptx": inlined("two.cu").replace("sm_100a", "sm_103a"),
    "dumped ptx": "\nFatbin ptx code:\n====\narch = sm_100a\ncompressed\nptxasOptions = \n\n" + inlined("three.cu"),
    "llvm": llvm(),
    "other llvm": llvm("sm_103a", "other.py"),
    "nvdisasm": sass.listing(SASS_CODE, '\t.target\tsm_110a\n\n\t.elftype\t@"ET_EXEC"\n'),
    "cuobjdump": sass.dumped(SASS_CODE),
}


def seen(text, lines_before=0):
    report = scan(text)
    assert report.problem is None
    return [
        (each.line + lines_before, each.source, each.operands["a"][0].target, rules_of(each.findings))
        for each in report.instructions
    ]


def test_modules_in_any_order_read_as_they_do_alone():
    for names in (*itertools.permutations(MODULES, 2), list(MODULES), list(MODULES)[::-1]):
        text, expected = "", []
        for name in names:
            expected += seen(MODULES[name], text.count("\n"))
            text += MODULES[name]
        assert [rules for *_, rules in expected] == [{"idesc.saturate"}] * len(names)
        assert seen(text) == expected, names


def test_modules_in_fences_or_behind_a_prefix_are_all_read():
    fenced = "".join(f"This one:\n```\n{MODULES[name]}```\n" for name in ("nvdisasm", "ptx", "llvm"))
    assert len(seen(fenced)) == 3
    logged = "".join(f"[rank0]: {line}\n" for line in (MODULES["nvdisasm"] + MODULES["ptx"]).splitlines())
    assert len(seen(logged)) == 2


def test_a_cubin_without_functions_may_stand_before_ptx():
    assert len(seen("\nFatbin elf code:\n====\narch = sm_100a\n\n\tcode for sm_100a\n" + MODULES["dumped ptx"])) == 1


def test_comments_begin_no_module():
    quoted = "/*\n.version 8.0\ncode for sm_90\ndefine void @f() {\n*/\n// /*0010*/ UMOV UR4, 0x1 ;\n"
    assert len(seen(ptx(f"{SATURATING}\n{quoted}{MMA}"))) == 1


def test_a_variable_belongs_to_its_module():
    def module(size):
        copy = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [tile], [w], 256, [n];"
        return ptx(copy).replace(".visible", f".shared .align 16 .b8 tile[{size}];\n.visible")

    assert ["smem.buffer" in rules_of(each.findings) for each in scan(module(256) + module(128)).instructions] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("text", "source"),
    [
        (inlined(r"jos\303\251/\346\227\245.cu"), "josé/日.cu:40"),
        (inlined("josé/k.cu"), "josé/k.cu:40"),
        (inlined(r"C:\\src\\303.cu"), r"C:\src\303.cu:40"),
        (inlined(r"latin\351.cu"), r"latin\xe9.cu:40"),
        (llvm(file=r"jos\C3\A9/k.py"), "josé/k.py:9"),
        (sass.listing(rf'//## File "jos\303\251/k.cu", line 7; {sass.MMA}'), "josé/k.cu:7"),
    ],
    ids=range(6),
)
def test_escapes_in_a_source_path_are_undone(text, source):
    instruction = only(text)
    assert (instruction.source, *instruction.inlined_at)[-1] == source


@pytest.mark.parametrize(
    "source",
    [
        '__device__ void f(int d) {\n  asm volatile("{.reg .pred p;\\n tcgen05.mma [%0], p;}" :: "r"(d));\n}\n',
        'asm volatile(\n"tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, 1;"\n:: "r"(d), "l"(a), "l"(b), "r"(i));',
        "#include <cute/tensor.hpp>\nint main() {}\n",
    ],
    ids=range(3),
)
def test_cuda_source_is_sent_to_the_compiler(source):
    assert "nvcc -ptx" in scan(source).problem.hint and "CUDA source" in scan(source).problem.message
    assert len(seen(f"```cuda\n__global__ void k() {{}}\n```\n```ptx\n{MODULES['ptx']}```\n")) == 1


@pytest.mark.parametrize("stray", ["loading weights done", "step 3,", "mov.b32 x, 1", "rank.0 ready", ".reg .b32 t"])
def test_a_stray_line_does_not_hide_the_next_instruction(stray):
    assert "has no semicolon, or is not PTX" in scan(ptx(f"{stray}\n{MMA}")).problem.message
