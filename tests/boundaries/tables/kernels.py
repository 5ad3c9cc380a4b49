"""What `scan` checks beyond one pasted line: a whole kernel, and the bytes that an MMA's operands cover."""

from gpudesc.scan import scan
from gpudesc.scan.results import with_unknowns
from tests.boundaries.names import SCALED_KINDS
from tests.boundaries.packed import idesc, matrix
from tests.boundaries.table import LEGAL, Table, error, warning


def scanned(body, target="sm_100a", directives=""):
    return scan(f".version 9.4\n.target {target}\n.entry k() {directives} {{\n{body}\n}}\n").findings


TCGEN05 = {
    "mma": "tcgen05.mma.cta_group::{}.kind::f16 [d], a, b, i, p;",
    "cp": "tcgen05.cp.cta_group::{}.128x256b [d], a;",
    "alloc": "tcgen05.alloc.cta_group::{}.sync.aligned.b32 [d], 32;",
    "commit": "tcgen05.commit.cta_group::{}.mbarrier::arrive::one.b64 [bar];",
}


@Table
def kernel(group=1, other="mma", other_group=None, cluster=None):
    """An MMA, and then another tcgen05 instruction."""
    body = TCGEN05["mma"].format(group) + "\n" + TCGEN05[other].format(other_group or group)
    directives = f".reqnctapercluster {', '.join(map(str, cluster))}" if cluster else ""
    return scanned(body, directives=directives)


# 9.7.18.10.10 and 9.7.18.5.
kernel.limit(error("kernel.cta-group"), "other_group", [1], [2], group=1, other=[*TCGEN05])
kernel.limit(error("kernel.cta-group"), "other_group", [2], [1], group=2, other=[*TCGEN05])
EVEN, ODD = [(2,), (4,), (6,), (1, 2), (3, 1, 2)], [(1,), (3,), (1, 1, 1), (3, 3)]
kernel.limit(error("kernel.cluster"), "cluster", [None, *EVEN], ODD, group=2)
kernel.expect(LEGAL, cluster=[*EVEN, *ODD], group=1)


@Table
def with_known(b="0x4000404000010040"):
    """The rule that `scan --known` adds."""
    text = f"tcgen05.mma.cta_group::1.kind::f16 [d], 0x4000404000010040, {b}, {idesc('f16')}, p;"
    return with_unknowns(scan(text)).findings


with_known.limit(error("scan.unknown"), "b", ["0x4000404000010040"], ["b"])


@Table
def partly_known(operand, low_bits):
    """A copy whose operand is an unknown multiple of 256, plus `low_bits`."""
    copy = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [dst], [src], size, [bar];"
    return scanned(f"shl.b32 x, unknown, 8; or.b32 {operand}, x, {low_bits}; {copy}")


partly_known.limit(error("copy.size"), "low_bits", [0, 16], [1, 2, 4, 8], operand="size")
partly_known.limit(error("copy.alignment"), "low_bits", [0, 16], [1, 2, 4, 8], operand="dst")


@Table
def tcgen05(
    operand="b", kind="f16", cta_group=1, target="sm_100a", start=0, lbo=16, sbo=1024, swizzle="128B", **fields
):
    """An MMA of which one operand's descriptor is known. `fields` are those of the instruction descriptor."""
    descriptors = {"a": "a", "b": "b", operand: matrix("smem", start, lbo, sbo, swizzle)}
    sp, metadata = (".sp", "[meta], ") if fields.get("sparse") else ("", "")
    block_scale, scales = (".block_scale.block32", "[sa], [sb], ") if kind in SCALED_KINDS else ("", "")
    opcode = f"tcgen05.mma{sp}.cta_group::{cta_group}.kind::{kind}{block_scale}"
    operands = f"[d], {descriptors['a']}, {descriptors['b']}, {metadata}{idesc(kind, target, **fields)}, {scales}p"
    return scanned(f"{opcode} {operands};", target)


@Table
def wgmma(operand="b", n=64, transposed=False, sparse=False, start=0, lbo=16, sbo=1024, swizzle="128B"):
    """An f16 wgmma of which one operand's descriptor is known. If that is B, A is in registers."""
    descriptor = matrix("wgmma", start, lbo, sbo, swizzle)
    sp, k, metadata = (".sp", 32, "meta, 0, ") if sparse else ("", 16, "")
    if operand == "a":
        operands = f"{descriptor}, b, {metadata}p, 1, 1, {int(transposed)}, 0"
    else:
        operands = f"{{r0, r1, r2, r3}}, {descriptor}, {metadata}p, 1, 1, {int(transposed)}"
    d = ", ".join(f"d{index}" for index in range(n // 2))
    return scanned(f"wgmma.mma_async{sp}.sync.aligned.m64n{n}k{k}.f32.f16.f16 {{{d}}}, {operands};", "sm_90a")


CAPACITY = error("layout.capacity")
OVERLAP = warning("layout.overlap")
ROW = warning("layout.row")
KIB = 1024

# 5.1.7: shared memory ends at 228 KiB. With these strides eight rows take 1 KiB, and each CTA of a pair holds half.
tcgen05.limit(CAPACITY, "start", [212 * KIB], [213 * KIB], operand="a", m=128, n=8)
tcgen05.limit(CAPACITY, "start", [220 * KIB], [221 * KIB], operand="a", m=64)
tcgen05.limit(CAPACITY, "start", [196 * KIB], [197 * KIB], n=256)
tcgen05.limit(CAPACITY, "start", [212 * KIB], [213 * KIB], operand=["a", "b"], m=256, n=256, cta_group=2)
wgmma.limit(CAPACITY, "start", [220 * KIB], [221 * KIB], operand="a", n=8)
wgmma.limit(CAPACITY, "start", [196 * KIB], [197 * KIB], n=256)

# Without a swizzle each further 16 bytes of K cost one LBO. One MMA reads 32 bytes of K, and 64 of a sparse MMA's B.
UNSWIZZLED = {"swizzle": "none", "sbo": 128, "n": 8}
END = 228 * KIB - 128
for table in [tcgen05, wgmma]:
    table.limit(CAPACITY, "lbo", [END], [END + 16], **UNSWIZZLED)
    table.limit(CAPACITY, "start", [END - 3 * KIB], [END - 3 * KIB + 16], lbo=KIB, sparse=True, **UNSWIZZLED)
    # 9.7.18.3.3: those bytes must lie in one row of a swizzle's atom.
    table.limit(ROW, "start", [96], [112], operand=["a", "b"])
    table.limit(ROW, "start", [96], [112], operand="a", sparse=True)
    table.limit(ROW, "start", [64], [80], operand="b", sparse=True)
    for swizzle, atom in [("32B", 256), ("64B", 512), ("128B", 1024)]:
        table.limit(OVERLAP, "sbo", [atom], [0, atom - atom // 8], swizzle=swizzle, operand=["a", "b"])
    table.limit(OVERLAP, "n", [8], [16], sbo=[0, 128])
    table.limit(OVERLAP, "lbo", [128], [0, 112], swizzle="none", n=8)
    table.limit(OVERLAP, "lbo", [256], [128, 240], swizzle="none", sbo=128, n=16)
    table.limit(ROW, "start", [0, 256], [16], swizzle="32B", sbo=256)
    table.limit(ROW, "start", [32], [48], swizzle="64B", sbo=512)
    # Compilers step a slice that is wider than its atom by the LBO.
    table.expect(LEGAL, swizzle="32B", sbo=256, lbo=4096, sparse=True)
tcgen05.limit(ROW, "start", [96], [112], kind=["tf32", "f8f6f4", "i8", *SCALED_KINDS])
tcgen05.limit(ROW, "start", [96], [112], kind=["f8f6f4", "mxf8f6f4"], b_type=["e2m1", "e2m3"])
tcgen05.limit(ROW, "start", [64], [80], kind="f8f6f4", b_type="e2m1", sparse=True)
tcgen05.limit(ROW, "start", [80], [96], kind="mxf4", k=96, target="sm_103a")
tcgen05.limit(ROW, "start", [80], [96], kind="mxf8f6f4", b_type="e2m3", k=64, target="sm_107a")
tcgen05.limit(ROW, "start", [64], [80], kind="f8f6f4", k=64, target="sm_107a")

# An MN-major operand steps by the LBO to each further 128 bytes of MN, and by the SBO to the second 8 of K.
tcgen05.limit(CAPACITY, "lbo", [226 * KIB], [227 * KIB], transpose_b=True, n=128)
tcgen05.limit(CAPACITY, "lbo", [226 * KIB], [227 * KIB], operand="a", transpose_a=True, m=128)
wgmma.limit(CAPACITY, "lbo", [226 * KIB], [227 * KIB], transposed=True, n=128)
wgmma.limit(CAPACITY, "sbo", [227 * KIB], [228 * KIB], transposed=True, operand=["a", "b"])
wgmma.limit(OVERLAP, "sbo", [1024], [512], transposed=True, operand=["a", "b"])
wgmma.limit(OVERLAP, "lbo", [2048], [0, 1024, 2032], transposed=True, n=128)
tcgen05.limit(OVERLAP, "lbo", [2048], [0, 1024, 2032], transpose_b=True, n=128)
