# The public names. Type checkers read this file, and so does `lazy.py`, which imports each name on first use.
# isort: skip_file

from gpudesc.intrinsics.base import Intrinsic as Intrinsic
from gpudesc.intrinsics.bulk import (
    BulkClusterCopy as BulkClusterCopy,
    BulkLoad as BulkLoad,
    BulkPrefetch as BulkPrefetch,
    BulkStore as BulkStore,
    CommitGroup as CommitGroup,
    WaitGroup as WaitGroup,
)
from gpudesc.intrinsics.bulk_reduce import BulkReduce as BulkReduce, ReduceType as ReduceType
from gpudesc.intrinsics.fences import MbarrierInitFence as MbarrierInitFence, Proxy as Proxy, ProxyFence as ProxyFence
from gpudesc.intrinsics.fortran import (
    FortranBulkLoad as FortranBulkLoad,
    FortranBulkStore as FortranBulkStore,
    fortran_intrinsics as fortran_intrinsics,
)
from gpudesc.intrinsics.fortran_table import FortranArgument as FortranArgument, FortranIntrinsic as FortranIntrinsic
from gpudesc.intrinsics.llvm import Argument as Argument, Call as Call
from gpudesc.intrinsics.mbarrier import (
    MbarrierArrive as MbarrierArrive,
    MbarrierArriveExpectTx as MbarrierArriveExpectTx,
    MbarrierExpectTx as MbarrierExpectTx,
    MbarrierInit as MbarrierInit,
    MbarrierTryWait as MbarrierTryWait,
)
from gpudesc.intrinsics.mma import (
    BlockScaledMma as BlockScaledMma,
    Mma as Mma,
    WeightStationaryMma as WeightStationaryMma,
)
from gpudesc.intrinsics.parsed import Parsed as Parsed
from gpudesc.intrinsics.parsing import parse as parse, translate as translate, unpack as unpack
from gpudesc.intrinsics.runtime import DescriptorAt as DescriptorAt, DescriptorStep as DescriptorStep
from gpudesc.intrinsics.tensor import (
    TensorLoad as TensorLoad,
    TensorPrefetch as TensorPrefetch,
    TensorReduce as TensorReduce,
    TensorStore as TensorStore,
)
from gpudesc.intrinsics.tensor_map_ops import (
    MapField as MapField,
    TensorMapPrefetch as TensorMapPrefetch,
    TensorMapReplace as TensorMapReplace,
)
from gpudesc.intrinsics.tmem_access import (
    AccessShape as AccessShape,
    RegisterType as RegisterType,
    TmemLoad as TmemLoad,
    TmemLoadReduce as TmemLoadReduce,
    TmemStore as TmemStore,
)
from gpudesc.intrinsics.tmem_allocation import (
    TmemAlloc as TmemAlloc,
    TmemDealloc as TmemDealloc,
    TmemRelinquish as TmemRelinquish,
)
from gpudesc.intrinsics.tmem_copy import (
    CopyMulticast as CopyMulticast,
    CopyShape as CopyShape,
    CopySource as CopySource,
    TmemCopy as TmemCopy,
    TmemShift as TmemShift,
)
from gpudesc.intrinsics.tmem_sync import (
    Access as Access,
    FenceSide as FenceSide,
    TmemCommit as TmemCommit,
    TmemFence as TmemFence,
    TmemWait as TmemWait,
)
from gpudesc.intrinsics.vocabulary import (
    CacheHint as CacheHint,
    Collector as Collector,
    Mode as Mode,
    Reduction as Reduction,
    Scope as Scope,
    Space as Space,
    StateSpace as StateSpace,
    ValidPattern as ValidPattern,
)
from gpudesc.intrinsics.wgmma import Wgmma as Wgmma
from gpudesc.intrinsics.wgmma_groups import WgmmaCommit as WgmmaCommit, WgmmaFence as WgmmaFence, WgmmaWait as WgmmaWait
