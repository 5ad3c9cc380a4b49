"""flang 22's CUDA device intrinsics: their arguments, how each is passed, and what they lower to."""

from collections.abc import Iterator
from typing import NamedTuple

import attrs

ELEMENT_BYTES = {"i4": 4, "i8": 8, "r2": 2, "r4": 4, "r8": 8, "c4": 8, "c8": 16}


class FortranArgument(NamedTuple):
    """A dummy argument of a CUDA Fortran intrinsic.

    `passed` is "value" or "reference". `space` is "shared" or "device" where the interface demands one.

    >>> from gpudesc.intrinsics import fortran_intrinsics
    >>> fortran_intrinsics("barrier_init")[0].arguments[0]
    FortranArgument(name='barrier', type='integer(8)', passed='reference', space='shared')
    """

    name: str
    type: str
    passed: str
    space: str | None = None


@attrs.frozen
class FortranIntrinsic:
    """A specific procedure of CUDA Fortran. `lowers_to` lists the ops and inline PTX that flang emits, in order.

    >>> from gpudesc.intrinsics import fortran_intrinsics
    >>> fortran_intrinsics("barrier_init")[0].lowers_to
    ('nvvm.mbarrier.init', 'nvvm.fence.proxy')
    """

    name: str
    generic: str
    arguments: tuple[FortranArgument, ...]
    result: str | None
    lowers_to: tuple[str, ...]
    note: str | None = None


def _type(code: str) -> str:
    """`r4x2` is real(4) with 2 elements, `r4x*` an assumed-size array, and anything in brackets itself."""
    if "(" in code:
        return code
    base, _, extent = code.partition("x")
    name = {"i": "integer", "r": "real", "c": "complex", "l": "logical"}[base[0]]
    return f"{name}({base[1:]})" + (f", dimension({extent})" if extent else "")


def _row(
    name: str, arguments: str, result: str, *lowering: str, generic: str = "", note: str | None = None
) -> FortranIntrinsic:
    """An argument is written `name:type`, with `&` before it if passed by reference, and `@space` after it."""
    parsed = []
    for argument in arguments.split():
        label, _, rest = argument.lstrip("&").partition(":")
        code, _, space = rest.partition("@")
        parsed.append(
            FortranArgument(label, _type(code), "reference" if argument[0] == "&" else "value", space or None)
        )
    return FortranIntrinsic(name, generic or name, tuple(parsed), _type(result) if result else None, lowering, note)


def _atomics() -> Iterator[FortranIntrinsic]:
    operations = {"add": "add", "sub": "sub", "max": "max", "min": "min", "exch": "xchg", "cas": ""}
    for operation, op in operations.items():
        generic, long = f"atomic{operation}", "ul" if operation in ("exch", "cas") else "l"
        for suffix, code in (("i", "i4"), (long, "i8"), ("f", "r4"), ("d", "r8")):
            arguments = f"&address:{code} val:{code}"
            if operation == "cas":
                note = "flang 22 returns whether the exchange happened, not the old value"
                yield _row(
                    generic + suffix, f"{arguments} val2:{code}", code, "llvm.cmpxchg", generic=generic, note=note
                )
            else:
                real = "f" if code[0] == "r" and op != "xchg" else ""
                yield _row(generic + suffix, arguments, code, f"llvm.atomicrmw {real}{op}", generic=generic)
    for operation, op in {"and": "_and", "or": "_or", "xor": "_xor", "inc": "uinc_wrap", "dec": "udec_wrap"}.items():
        yield _row(
            f"atomic{operation}i", "&address:i4 val:i4", "i4", f"llvm.atomicrmw {op}", generic=f"atomic{operation}"
        )
    for name, generic, code, result, lowering in (
        ("atomicaddr2", "atomicadd", "r2x2", "i4", "llvm.atomicrmw fadd"),
        ("atomicaddvector_r2x2", "atomicaddvector", "r2x2", "r2x2", "llvm.atomicrmw fadd"),
        ("atomicaddvector_r4x2", "atomicaddvector", "r4x2", "r4x2", "llvm.atomicrmw fadd"),
        ("atomicadd_r4x2", "atomicaddreal4x2", "r4x2", "r4x2", "llvm.atomicrmw fadd"),
        ("atomicadd_r4x4", "atomicaddreal4x4", "r4x4", "r4x4", "atom.add.v4.f32"),
    ):
        yield _row(name, f"&address:{code} &val:{code}", result, lowering, generic=generic)


def _barriers() -> Iterator[FortranIntrinsic]:
    barrier, wait = "&barrier:i8@shared", ("mbarrier.try_wait.shared.b64", "selp.b32")
    yield _row("barrier_init", f"{barrier} count:i4", "", "nvvm.mbarrier.init", "nvvm.fence.proxy")
    yield _row("barrier_arrive", barrier, "i8", "nvvm.mbarrier.arrive")
    expect = "mbarrier.arrive.expect_tx.release.cta.shared::cta.b64"
    note = "count is the number of bytes to expect, not of arrivals"
    yield _row("barrier_arrive_cnt", f"{barrier} count:i4", "i8", expect, generic="barrier_arrive", note=note)
    yield _row("barrier_try_wait", f"{barrier} token:i8", "i4", *wait, note="loops until the wait succeeds")
    yield _row("barrier_try_wait_sleep", f"{barrier} token:i8 ns:i4", "i4", *wait)
    yield _row("syncthreads", "", "", "nvvm.barrier0")
    yield _row("syncwarp", "mask:i4", "", "nvvm.bar.warp.sync")
    for operation, op in {"and": "and", "or": "or", "count": "popc"}.items():
        for code in ("i4", "l4"):
            generic = f"syncthreads_{operation}"
            yield _row(f"{generic}_{code}", f"value:{code}", "i4", f"nvvm.barrier {op}", generic=generic)
    yield _row("fence_proxy_async", "", "", "nvvm.fence.proxy")
    for suffix, scope in {"": "gpu", "_block": "cta", "_system": "sys"}.items():
        yield _row(f"threadfence{suffix}", "", "", f"nvvm.memory.barrier {scope}")


def _warp() -> Iterator[FortranIntrinsic]:
    for vote in ("all", "any", "ballot"):
        yield _row(f"{vote}_sync", "mask:i4 pred:i4", "i4", f"nvvm.vote.sync {vote}")
    for match, extra in (("any", ""), ("all", " &pred:i4")):
        for suffix, code in (("jj", "i4"), ("jx", "i8"), ("jf", "r4"), ("jd", "r8")):
            note = "flang 22 converts the real to an integer by value, not by its bits" if code[0] == "r" else None
            generic, lowering = f"match_{match}_sync", f"nvvm.match.sync {match}"
            yield _row(generic + suffix, f"mask:i4 val:{code}{extra}", "i4", lowering, generic=generic, note=note)


def _registers() -> Iterator[FortranIntrinsic]:
    sreg = "nvvm.read.ptx.sreg."
    for name, code in (("clock", "i4"), ("clock64", "i8"), ("globaltimer", "i8")):
        yield _row(name, "", code, sreg + name)
    for name, result, registers in (
        ("this_grid", "grid_group", "tid ctaid ntid nctaid"),
        ("this_thread_block", "thread_group", "ntid tid"),
        ("this_warp", "coalesced_group", "tid"),
        ("this_cluster", "cluster_group", "cluster.nctarank cluster.ctarank"),
        ("cluster_block_index", "dim3", "cluster.ctaid"),
        ("cluster_dim_blocks", "dim3", "cluster.nctaid"),
    ):
        yield _row(name, "", f"type({result})", *(sreg + register for register in registers.split()))
    for cache in ("ca", "cg", "cs", "cv", "lu"):
        for code in ("i4x4", "i8x2", "r2x2", "r4x4", "r8x2"):
            yield _row(
                f"__ld{cache}_{code}", f"&x:{code}", code, f"fir.call @__ld{cache}_{code}_", generic=f"__ld{cache}"
            )


def _copies() -> Iterator[FortranIntrinsic]:
    wait = "nvvm.cp.async.bulk.wait_group 0"
    store = "nvvm.cp.async.bulk.global.shared.cta", "cp.async.bulk.commit_group", wait
    load = (
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes",
        "mbarrier.expect_tx.relaxed.cta.shared::cta.b64",
    )
    outward, inward = "&src:{0}x*@shared &dst:{0}x*@device", "&barrier:i8@shared &src:{0}x*@device &dst:{0}x*@shared"
    for code in ELEMENT_BYTES:
        yield _row(f"tma_bulk_store_{code}", f"{outward.format(code)} nelems:i4", "", *store, generic="tma_bulk_store")
        yield _row(f"tma_bulk_ld{code}", f"{inward.format(code)} nelems:i4", "", *load, generic="tma_bulk_load")
    yield _row("tma_bulk_s2g", f"{outward.format('i4')} nbytes:i4", "", *store, note="takes arrays of any type")
    note = "takes arrays of any type; unlike tma_bulk_load it issues no expect_tx"
    yield _row(
        "tma_bulk_g2s", f"{inward.format('i4')} nbytes:i4", "", "nvvm.cp.async.bulk.shared.cluster.global", note=note
    )
    yield _row("tma_bulk_commit_group", "", "", "nvvm.cp.async.bulk.commit.group")
    yield _row("tma_bulk_wait_group", "", "", wait)


FORTRAN_INTRINSICS = (*_copies(), *_atomics(), *_barriers(), *_warp(), *_registers())
