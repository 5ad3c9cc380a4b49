"""The tables of tests/intrinsics/spellings.py against ptxas and LLVM 22."""

import re

import pytest

from gpudesc.intrinsics import parse
from gpudesc.scan import scan
from tests.intrinsics.spellings import MISORDERED, OLDER_CALLS, SPELLED_DEFAULTS
from tests.oracles.compilers import call, cuda_tool, program, ptxas_rejections
from tests.oracles.test_intrinsics import kernel_body


def test_ptxas_refuses_each_misordered_line():
    assert ptxas_rejections([*map(kernel_body, MISORDERED)], "sm_107a", "9.4") == set(range(len(MISORDERED)))


@pytest.mark.parametrize(("line", "first_versions"), SPELLED_DEFAULTS.items())
def test_spelled_out_defaults(line, first_versions):
    for target, first in first_versions.items():
        for version in ("9.3", "9.4"):
            assert bool(ptxas_rejections([kernel_body(line)], target, version)) == (version != first)


@pytest.mark.parametrize(("older", "current"), OLDER_CALLS.items())
def test_llvm_22_upgrades_the_older_calls(older, current):
    llvm = pytest.importorskip("llvmlite.binding")
    parameters = ", ".join(re.findall(r"(?:ptr(?: addrspace\(\d\))?|i\d+) %\w", older))
    declaration = re.sub(r" (?:%\w|\d+|false)(?=[,)])", "", older).replace("call", "declare")
    module = llvm.parse_assembly(f"{declaration}\ndefine void @k({parameters}) {{\n{older}\nret void\n}}")
    module.verify()
    assert parse(re.search(r"call void.*", str(module))[0]).to_intrinsic().pack(22).types == (
        parse(current).to_intrinsic().pack(22).types
    )


WGMMA_OP = """llvm.func @f(%acc: {d}, %a: i64, %b: i64) -> {d} {{
  %r = nvvm.wgmma.mma_async %a, %b, %acc, #nvvm.shape<m = 64, n = 8, k = {k}>, {groups} : {d} -> {d}
  llvm.return %r : {d} }}"""


@pytest.mark.parametrize(
    ("register", "k", "groups"),
    [
        ("f32", 16, "D [<f32>, <zero>], A [<f16>, #nvvm.wgmma_scale_in<neg>, <col>], B [<f16>, <one>, <col>]"),
        ("f32", 16, "D [<f32>, <one>], A [<bf16>, <one>, <row>], B [<bf16>, <neg>, <row>]"),
        ("f32", 32, "D [<f32>, <one>], A [<e4m3>, <one>, <row>], B [<e5m2>, <one>, <col>]"),
        ("i32", 32, "D [<s32>, <one>, <satfinite>], A [<s8>, <one>, <row>], B [<s8>, <one>, <col>]"),
    ],
)
def test_mlirs_wgmma_op_is_read_as_it_is_lowered(register, k, groups):
    module = WGMMA_OP.format(d=f"!llvm.struct<({', '.join([register] * 4)})>", k=k, groups=groups)
    printings = [
        call([program("mlir-opt-22"), *flags], input=module)
        for flags in ([], ["--mlir-print-op-generic"], ["--convert-nvvm-to-llvm"])
    ]
    *ops, lowered = (text[: text.index("\n", text.index("wgmma.mma_async"))] for text in printings)
    expected = parse(lowered).fields
    for op in (module.splitlines()[1], *ops):
        fields = parse(op).to_intrinsic()
        names = ("n", "a_type", "b_type", "d_type", "negate_a", "negate_b", "transpose_a", "transpose_b", "saturate")
        assert {name: getattr(fields, name) for name in names} == {name: expected[name] for name in names}
        assert fields.enable_input_d == ("<zero>" not in groups)
        assert (fields.a, fields.b) in [("%a", "%b"), (expected["a"], expected["b"])]


@pytest.mark.parametrize(
    ("line", "target", "severities"),
    [
        ("tcgen05.ld.red.sync.aligned.32x32b.x2.max.abs.f32 {x, y}, {z}, [t];", "sm_103a", []),
        ("wgmma.mma_async.sync.m64n8k16.f16.f16.f16 {x, y}, a, a, 1, 1, 1, 0, 0;", "sm_90a", ["warning"]),
        ("wgmma.fence.sync;", "sm_90a", ["warning"]),
        ("wgmma.commit_group.sync;", "sm_90a", ["warning"]),
        ("wgmma.wait_group.sync 0;", "sm_90a", ["warning"]),
    ],
)
def test_a_spelling_that_only_ptxas_has_is_no_error(line, target, severities):
    assert ptxas_rejections([f".reg .b32 x, y, z, t; .reg .b64 a; {line}"], target, "9.4") == set()
    assert [finding.severity for finding in parse(line, target).findings] == severities


TILEIRAS = """.version 9.5 .target sm_90a .address_size 64
.visible .entry k() {{
  .reg .b32 %n; .shared .align 8 .b8 bar[8];
  mov.b32 %n, 1;
  .loc 1 4 0
  .loc_intermediate 2 2 2
  mov.b32 %n, 0;
  mbarrier.init.shared::cta.b64 [bar], %n; // .source_begin
}}
.file 1 "k.py"
.file 2 "k.ir"
.nv_intermediate_source_section {{
  .code_block {{ .ir_name: "tile {{ ir" .sourceFileName: 2 .source_begin
{source}
  .source_end }}
  .code_block {{ .ir_name: "other" .sourceFileName: 2 .source_begin
.source_end
  }}
}}
.visible .entry later() {{ .reg .b32 %n; mov.b32 %n, 0; mbarrier.init.shared::cta.b64 [%n], %n; }}
"""


@pytest.mark.parametrize(
    "source", ["entry @k() {\n  return\n}", '} } " /* ;', "a .source_end\n.source_ends", "wgmma.fence.sync.aligned;"]
)
def test_tileirass_directives_are_passed_over(source, tmp_path):
    text = TILEIRAS.format(source=source)
    (tmp_path / "k.ptx").write_text(text)
    call([cuda_tool("ptxas"), "-arch=sm_90a", "k.ptx", "-o", "k.cubin"], cwd=tmp_path)
    found = [(each.line, each.source, [finding.rule for finding in each.findings]) for each in scan(text).instructions]
    assert found == [(8, "k.py:4", ["mbarrier.count"]), (text.count("\n"), None, ["mbarrier.count"])]
    assert ".source_end" in str(scan(text[: text.index(source)]).problem)
