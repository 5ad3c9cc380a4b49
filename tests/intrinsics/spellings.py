"""Lines whose spelling matters. Operands are named as tests/oracles/test_intrinsics.py declares them."""

_SIGNAL = ".mbarrier::complete_tx::bytes"
_COPY = "[%dst], [%src], 64, [%mbarrier]"
_BOX = "[%tensor_map, {%x}]"

MISORDERED = [
    f"cp.async.bulk.global.shared::cluster{_SIGNAL} {_COPY};",
    f"cp.async.bulk.global.shared::cta{_SIGNAL} {_COPY};",
    f"cp.async.bulk.shared::cta.shared::cluster{_SIGNAL} {_COPY};",
    "cp.async.bulk.shared::cta.global.bulk_group [%dst], [%src], 64;",
    f"cp.async.bulk.tensor.1d.global.shared::cluster{_SIGNAL} [%dst], {_BOX}, [%mbarrier];",
    f"cp.async.bulk.tensor.1d.shared::cta.global.bulk_group {_BOX}, [%src];",
    f"cp.reduce.async.bulk.tensor.1d.shared::cta.global.add.bulk_group {_BOX}, [%src];",
    f"cp.async.bulk.1d.tensor.global.shared::cta.bulk_group {_BOX}, [%src];",
    "cp.async.bulk.L2.prefetch.global [%src], 64;",
    "tcgen05.mma.sp.ws.cta_group::1.kind::f16 [%d], %a, %b, [%m], %i, 1;",
    "tcgen05.mma.cta_group::1.ws.kind::f16 [%d], %a, %b, %i, 1;",
]

# The first PTX version on some targets, or None for never.
_ONLY_SM_107 = {"sm_100a": None, "sm_107f": "9.4"}
SPELLED_DEFAULTS = {
    "tcgen05.mma.cta_group::1.kind::f16.collector::b::discard [%d], %a, %b, %i, 1;": _ONLY_SM_107,
    f"cp.async.bulk.shared::cluster.global{_SIGNAL}.mbarrier::report::disabled {_COPY};": _ONLY_SM_107,
    f"cp.async.bulk.shared::cluster.global{_SIGNAL}.multicast::cluster::16b {_COPY}, %multicast_mask;": {
        "sm_90a": "9.4",
        "sm_120a": "9.4",
    },
}

_CALL = "call void @llvm.nvvm.cp.async.bulk.{}(ptr addrspace({}) %d, ptr addrspace(3) %b, {})"
_TAIL = "i16 0, i64 0, i1 false, i1 false"
_TENSOR_LOADS = {"tile.1d": "ptr %m, i32 %x", "im2col.3d": "ptr %m, i32 %x, i32 %y, i32 %z, i16 %o"}
_OTHERS = {
    "global.to.shared.cluster": f"ptr addrspace(1) %s, i32 64, {_TAIL}",
    "shared.cta.to.cluster": "ptr addrspace(3) %s, i32 64",
}
# Each older call, and what LLVM 22 makes of it.
OLDER_CALLS = {_CALL.format(name, 3, rest): _CALL.format(name, 7, rest) for name, rest in _OTHERS.items()} | {
    _CALL.format(f"tensor.g2s.{mode}", space, f"{box}, {_TAIL}{group}"): _CALL.format(
        f"tensor.g2s.{mode}", 7, f"{box}, {_TAIL}, i32 0"
    )
    for mode, box in _TENSOR_LOADS.items()
    for space, group in ((7, ""), (3, ""), (3, ", i32 0"))
}
