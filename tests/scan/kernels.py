"""Small kernels around a few lines of PTX or LLVM IR."""

from gpudesc.scan import scan

GOOD, IDESC = 0x4000404000010040, 0x08200010
MMA = "tcgen05.mma.cta_group::1.kind::f16 [t], a, b, i, p;"
CALL = (
    "call void @llvm.nvvm.tcgen05.mma.shared(ptr addrspace(6) null, i64 %a, i64 %b, i32 %i, i1 %p, i32 0, i32 1, i32 0)"
)


def ptx(body, target="sm_100a", header=""):
    return f""".version 9.0
.target {target}
.address_size 64
.extern .shared .align 1024 .b8 smem[];
.visible .entry k(.param .u32 n_, .param .u64 w_) {header} {{
.reg .pred p, q; .reg .b32 t, i, n, x, y, z; .reg .b64 a, b, w;
ld.param.u32 n, [n_]; ld.param.u64 w, [w_]; setp.eq.u32 p, n, 0; setp.gt.u32 q, n, 5;
mov.b64 a, {GOOD}; mov.b64 b, {GOOD}; mov.b32 i, {IDESC}; mov.b32 t, 0;
{body}
}}
"""


def only(text, **options):
    report = scan(text, **options)
    assert report.problem is None
    (instruction,) = report.instructions
    return instruction


def verdict(instruction):
    return {(finding.severity.value, finding.rule) for finding in instruction.findings if finding.severity != "note"}


SATURATING = "mov.b32 i, 0x08400498;"
FILES = '.file 1 "{}"\n.file 2 "/opt/cutlass/include/cute/mma.hpp"\n.file 3 "ops/wrap.cuh"\n'


def inlined(user="src/kernel.cu", lines=(40,)):
    """The MMA is in a library's header, which the user's header calls, which the user's kernel calls."""
    calls = "".join(
        f"\n.loc 1 {line} 3\n.loc 3 7 5, function_name f, inlined_at 1 {line} 3\n"
        f".loc 2 900 1, function_name g, inlined_at 3 7 5\n{MMA}"
        for line in lines
    )
    return ptx(SATURATING + calls) + FILES.format(user)
