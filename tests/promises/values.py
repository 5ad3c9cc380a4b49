"""A value of every public class, by the expression that makes it."""

import importlib

import gpudesc.arrays
from tests.promises.surface import MODULES
from tests.support import refusal

_MMA = "d='%d', a='%a', b='%b', idesc='%i', enable_input_d='%p'"
_BOX = "tensor_map='%m', coordinates=(1, '%y')"
_PIXELS = "type='f16', dims=(64, 8, 2), channels_per_pixel=64, pixels_per_column=8, swizzle='128B'"
_PLAN = "TmemPlan(BlockScaledDescriptor(kind='mxf8f6f4', a_type='e4m3', b_type='e4m3', m=128, n=128), k=128, stages=2)"
_LINE = "tcgen05.mma.cta_group::1.kind::f16 [d], a, b, 0x08400498, p;"

EXPRESSIONS = [
    "SmemDescriptor(start_address=1024, stride_byte_offset=1024, swizzle='128B')",
    "SmemDescriptor(start_address=300000, target='sm_107a')",
    "WgmmaDescriptor(start_address=1024, swizzle='64B')",
    "InstructionDescriptor(kind='f16', a_type='bf16', b_type='bf16', m=128, n=256, sparse=True)",
    "BlockScaledDescriptor(kind='mxf4nvf4', a_type='e2m1', b_type='e2m1', scale_type='ue4m3', m=128, n=64)",
    "ZeroColumnMask(non_zero_mask=True, skip_span=2)",
    "TmemAddress(lane=32, column=64)",
    "Reading(format='tmem', kind=None, target=Target.SM_100A, value=1, known_mask=2**32 - 1,"
    " fields={'column': 1, 'lane': 0}, findings=())",
    "next(decode_lines('0x08400490'))",
    "diff(0x4000404000010040, 0x4000404000010042)[0]",
    "Finding('smem.version', Severity.ERROR, 'message', 'hint')",
    "Rule('smem.version', 'source', 'summary')",
    "DescriptorError([Finding('smem.version', Severity.ERROR, 'message')])",
    "refusal(decode, 'hello')",
    "refusal(gpudesc.arrays.pack, TmemAddress, lane=[0, 128])",
    f"Mma(kind='f16', {_MMA}, disable_output_lane=(1, 2, 3, '%x'), scale_input_d=3)",
    "Mma(kind='f16', d=TmemAddress(), a=TmemAddress(column=256), b='%b', idesc=0x08400490, enable_input_d=True)",
    f"BlockScaledMma(kind='mxf4', {_MMA}, scale_a='%x', scale_b='%y', block_size=32)",
    f"WeightStationaryMma(kind='i8', {_MMA}, buffer=2, collector_b='fill', metadata='%s')",
    "BulkLoad(dst='%d', src='%s', size=32, mbarrier='%b', space='cta', ignore_oob=(1, 2))",
    "BulkStore(dst='%d', src='%s', size=32, byte_mask=3)",
    "BulkClusterCopy(dst='%d', src='%s', size=32, mbarrier='%b')",
    "BulkPrefetch(src='%s', size=32, cache_hint=CacheHint.EVICT_LAST)",
    "CommitGroup()",
    "Wgmma(n=8, a_type='f16', b_type='f16', d='%d', a='%a', b='%b', enable_input_d=True, result='%e')",
    "WgmmaFence()",
    "DescriptorAt(result='%d', descriptor=WgmmaDescriptor(swizzle='64B'), address='%a')",
    "DescriptorStep(result='%e', descriptor='%d', byte_count=32)",
    "WgmmaCommit()",
    "WgmmaWait(count=1)",
    "WaitGroup(count=2, read=True)",
    f"TensorLoad(dst='%d', mbarrier='%b', {_BOX}, multicast_mask=3, cta_group=2)",
    f"TensorPrefetch({_BOX})",
    f"TensorStore(src='%s', {_BOX})",
    f"TensorReduce(src='%s', {_BOX}, reduction='xor')",
    "TmemAlloc(dst='%s', columns=96, exclusive=True)",
    "TmemDealloc(address='%t', columns=64, cta_group=2)",
    "TmemRelinquish(cta_group=2)",
    "TmemCommit(mbarrier='%b', multicast_mask=3, cta_group=2)",
    "TmemFence(side='after')",
    "TmemWait(access='load')",
    "TmemCopy(dst=TmemAddress(column=256), src='%s', shape='32x128b', multicast='warpx4')",
    "TmemShift(address='%t')",
    "TmemLoad(dst='%v', src='%t', shape='16x32bx2', repeat=8, split=8)",
    "TmemLoadReduce(dst=('%x', '%y'), result='%r', src='%t', shape='32x32b', repeat=2, reduction='max', type='f32')",
    "TmemStore(dst='%t', src=('%x', 0), shape='16x128b', repeat=1, packed=True)",
    "WaitGroup(count=2).pack(24)",
    "Argument('i32', 2)",
    "FortranBulkLoad(src='%s', dst='%d', barrier='%b', count=4, type='r4')",
    "FortranBulkStore(src='%s', dst='%d', count='%n')",
    "fortran_intrinsics('barrier_init')[0]",
    "fortran_intrinsics('barrier_init')[0].arguments[0]",
    "parse('@p cp.async.bulk.wait_group.read 1;')",
    "parse('tail call void @llvm.nvvm.cp.async.bulk.wait.group(i32 1), !dbg !7')",
    f"parse('{_LINE}')",
    "parse('cp.async.bulk.prefetch.L2.global [p];')",
    "parse('barrier_init')",
    "Layout(0x4000404000010040, type='bf16', major='k', shape=(8, 16))",
    "Tile(shape=(128, 64), type='bf16', major='k', address=1024)",
    "Tile(shape=(128, 64), type='bf16', major='k').slices[1]",
    "Box(0, 64, 1024)",
    _PLAN,
    f"{_PLAN}.scale_b",
    f"{_PLAN}.steps[1]",
    "TmemExtent(32, 8)",
    "ScaleTile(shape=(256, 128), address=1024, column=260)",
    "ScaleTile(shape=(256, 128)).copies[1]",
    "TiledMap(type='bf16', dims=(4096, 1024), box=(64, 128), swizzle='128B', address=0x7F0000000000)",
    f"Im2colMap({_PIXELS}, lower_corner=(-1,))",
    f"Im2colWideMap({_PIXELS}, mode='w128')",
    "TiledMap.review(type='f16', dims=(64,), box=(8,))",
    f"scan('{_LINE}')",
    f"scan('{_LINE}').instructions[0]",
    "scan('')",
    "Illegal('tmem.range', TmemAddress, {'lane': 128}, 128 << 16, None, Target.SM_100A)",
    *(
        f"list({name})"
        for name in [
            "Access",
            "AccessShape",
            "CacheHint",
            "Collector",
            "CopyMulticast",
            "CopyShape",
            "CopySource",
            "DataType",
            "ElementType",
            "FenceSide",
            "Interleave",
            "Kind",
            "L2Promotion",
            "LeadingMode",
            "Major",
            "Mode",
            "OobFill",
            "Packing",
            "Reduction",
            "RegisterType",
            "Severity",
            "Space",
            "Swizzle",
            "Target",
            "ValidPattern",
            "WideMode",
        ]
    ),
]


def build(expression):
    names = {"gpudesc": gpudesc, "refusal": refusal}
    for module in map(importlib.import_module, MODULES):
        names |= {name: getattr(module, name) for name in module.__all__}
    return eval(expression, names)
