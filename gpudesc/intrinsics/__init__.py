"""Argument tuples of NVVM intrinsics, packed and unpacked as LLVM 22 and 24 do, and printed as PTX or MLIR."""

from typing import TYPE_CHECKING

from gpudesc.lazy import lazy_names

if TYPE_CHECKING:
    from gpudesc.intrinsics.base import Intrinsic
    from gpudesc.intrinsics.bulk import BulkClusterCopy, BulkLoad, BulkPrefetch, BulkStore, CommitGroup, WaitGroup
    from gpudesc.intrinsics.bulk_reduce import BulkReduce, ReduceType
    from gpudesc.intrinsics.fences import MbarrierInitFence, Proxy, ProxyFence
    from gpudesc.intrinsics.fortran import FortranBulkLoad, FortranBulkStore, fortran_intrinsics
    from gpudesc.intrinsics.fortran_table import FortranArgument, FortranIntrinsic
    from gpudesc.intrinsics.llvm import Argument, Call
    from gpudesc.intrinsics.mbarrier import (
        MbarrierArrive,
        MbarrierArriveExpectTx,
        MbarrierExpectTx,
        MbarrierInit,
        MbarrierTryWait,
    )
    from gpudesc.intrinsics.mma import BlockScaledMma, Mma, WeightStationaryMma
    from gpudesc.intrinsics.parsed import Parsed
    from gpudesc.intrinsics.parsing import parse, translate, unpack
    from gpudesc.intrinsics.runtime import DescriptorAt, DescriptorStep
    from gpudesc.intrinsics.tensor import TensorLoad, TensorPrefetch, TensorReduce, TensorStore
    from gpudesc.intrinsics.tensor_map_ops import MapField, TensorMapPrefetch, TensorMapReplace
    from gpudesc.intrinsics.tmem_access import AccessShape, RegisterType, TmemLoad, TmemLoadReduce, TmemStore
    from gpudesc.intrinsics.tmem_allocation import TmemAlloc, TmemDealloc, TmemRelinquish
    from gpudesc.intrinsics.tmem_copy import CopyMulticast, CopyShape, CopySource, TmemCopy, TmemShift
    from gpudesc.intrinsics.tmem_sync import Access, FenceSide, TmemCommit, TmemFence, TmemWait
    from gpudesc.intrinsics.vocabulary import (
        CacheHint,
        Collector,
        Mode,
        Reduction,
        Scope,
        Space,
        StateSpace,
        ValidPattern,
    )
    from gpudesc.intrinsics.wgmma import Wgmma
    from gpudesc.intrinsics.wgmma_groups import WgmmaCommit, WgmmaFence, WgmmaWait
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "base": "Intrinsic",
            "bulk": "BulkClusterCopy BulkLoad BulkPrefetch BulkStore CommitGroup WaitGroup",
            "bulk_reduce": "BulkReduce ReduceType",
            "fences": "MbarrierInitFence Proxy ProxyFence",
            "fortran": "FortranBulkLoad FortranBulkStore fortran_intrinsics",
            "fortran_table": "FortranArgument FortranIntrinsic",
            "llvm": "Argument Call",
            "mbarrier": "MbarrierArrive MbarrierArriveExpectTx MbarrierExpectTx MbarrierInit MbarrierTryWait",
            "mma": "BlockScaledMma Mma WeightStationaryMma",
            "parsed": "Parsed",
            "parsing": "parse translate unpack",
            "runtime": "DescriptorAt DescriptorStep",
            "tensor": "TensorLoad TensorPrefetch TensorReduce TensorStore",
            "tensor_map_ops": "MapField TensorMapPrefetch TensorMapReplace",
            "tmem_access": "AccessShape RegisterType TmemLoad TmemLoadReduce TmemStore",
            "tmem_allocation": "TmemAlloc TmemDealloc TmemRelinquish",
            "tmem_copy": "CopyMulticast CopyShape CopySource TmemCopy TmemShift",
            "tmem_sync": "Access FenceSide TmemCommit TmemFence TmemWait",
            "vocabulary": "CacheHint Collector Mode Reduction Scope Space StateSpace ValidPattern",
            "wgmma": "Wgmma",
            "wgmma_groups": "WgmmaCommit WgmmaFence WgmmaWait",
        },
    )

__all__ = [
    "Access",
    "AccessShape",
    "Argument",
    "BlockScaledMma",
    "BulkClusterCopy",
    "BulkLoad",
    "BulkPrefetch",
    "BulkReduce",
    "BulkStore",
    "CacheHint",
    "Call",
    "Collector",
    "CommitGroup",
    "CopyMulticast",
    "CopyShape",
    "CopySource",
    "DescriptorAt",
    "DescriptorStep",
    "FenceSide",
    "FortranArgument",
    "FortranBulkLoad",
    "FortranBulkStore",
    "FortranIntrinsic",
    "Intrinsic",
    "MapField",
    "MbarrierArrive",
    "MbarrierArriveExpectTx",
    "MbarrierExpectTx",
    "MbarrierInit",
    "MbarrierInitFence",
    "MbarrierTryWait",
    "Mma",
    "Mode",
    "Parsed",
    "Proxy",
    "ProxyFence",
    "ReduceType",
    "Reduction",
    "RegisterType",
    "Scope",
    "Space",
    "StateSpace",
    "TensorLoad",
    "TensorMapPrefetch",
    "TensorMapReplace",
    "TensorPrefetch",
    "TensorReduce",
    "TensorStore",
    "TmemAlloc",
    "TmemCommit",
    "TmemCopy",
    "TmemDealloc",
    "TmemFence",
    "TmemLoad",
    "TmemLoadReduce",
    "TmemRelinquish",
    "TmemShift",
    "TmemStore",
    "TmemWait",
    "ValidPattern",
    "WaitGroup",
    "WeightStationaryMma",
    "Wgmma",
    "WgmmaCommit",
    "WgmmaFence",
    "WgmmaWait",
    "fortran_intrinsics",
    "parse",
    "translate",
    "unpack",
]
