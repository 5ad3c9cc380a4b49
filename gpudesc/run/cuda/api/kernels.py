"""Kernels: their registration, their attributes, their occupancy and their launches."""

import enum
import math
import struct
from collections.abc import Mapping

from gpudesc.descriptors.reading import Reading
from gpudesc.findings import InputError
from gpudesc.geometry.fragments import WARP_SIZE
from gpudesc.geometry.storage import shared_memory
from gpudesc.memory.tensor_map import TensorMap
from gpudesc.ptx.declarations import directive_of
from gpudesc.ptx.shared_layout import FIRST_ADDRESS
from gpudesc.run.cuda.api.device import CTAS_IN_SM, DEFAULT_SHARED_BYTES, THREADS_IN_CTA, THREADS_IN_SM
from gpudesc.run.cuda.api.streams import check_stream
from gpudesc.run.cuda.calls import Abandoned, Dim3, Error, Int, Pointer, Size, covers, refusal, uncovered
from gpudesc.run.cuda.context import Context, Launch
from gpudesc.run.cuda.fatbins import DeviceFunction, Fatbin, architecture_of
from gpudesc.run.launch import shape_of
from gpudesc.run.machine.grid import shared_end
from gpudesc.run.observer import Observer
from gpudesc.run.program.kernel import Kernel
from gpudesc.run.program.specials import SM_COUNT, Dims, LaunchShape
from gpudesc.run_rules import ADDRESS, LIMIT, UNMODELLED

_PORTABLE_CLUSTER, _LARGEST_CLUSTER = 8, 16
# The version of a fatbin's wrapper that lists the fatbins from which it was linked.
_LINKED = 2
_FATBIN_HEADER_BYTES = 16
# cudaLaunchConfig_t: the grid, the block, the shared bytes, the stream, the attributes and their number.
_CONFIGURATION = "12s 12s Q Q Q I"
# cudaLaunchAttribute: its id, and the first three integers of its value.
_LAUNCH_ATTRIBUTE, _LAUNCH_ATTRIBUTE_BYTES = "i 4x 3I", 72
_CLUSTER_DIMENSION = 4
# The others only bear on speed or on when a kernel starts. A preferred cluster size need never be granted.
_IDLE_LAUNCH_ATTRIBUTES = (0, 1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16)


class _Attribute(enum.IntEnum):
    """cudaFuncAttribute."""

    MOST_DYNAMIC_SHARED, CARVEOUT, CLUSTER_IS_REQUIRED, CLUSTER_X, CLUSTER_Y, CLUSTER_Z = range(8, 14)
    ALLOWS_LARGE_CLUSTERS, SCHEDULING = 14, 15


@covers("__cudaRegisterFatBinary", needs_device=False)
def _register_fatbin(context: Context, wrapper: Pointer) -> int:
    caller = context.caller

    def fatbin_at(address: int) -> bytes:
        return caller.read(address, _FATBIN_HEADER_BYTES + caller.unpack(address, "8x Q")[0])

    version, linked, listed = caller.unpack(wrapper, "4x i Q Q")
    parts: list[bytes] = []
    while version == _LINKED and (part := caller.unpack(listed + 8 * len(parts), "Q")[0]):
        parts.append(fatbin_at(part))
    context.fatbins[wrapper] = Fatbin(caller.file, fatbin_at(linked), parts, context.allocations.memory)
    return wrapper


@covers("__cudaRegisterFunction", needs_device=False)
def _register_function(context: Context, handle: Pointer, function: Pointer, _: Pointer, name: Pointer) -> None:
    context.functions[function] = DeviceFunction(context.fatbins[handle], context.caller.string(name))


@covers("__cudaRegisterFatBinaryEnd __cudaUnregisterFatBinary __cudaInitModule", needs_device=False)
def _end_registration(_: Context) -> None:
    pass


@covers("__cudaGetKernel cudaGetKernel", needs_device=False)
def _get_handle(context: Context, result: Pointer, function: Pointer) -> None:
    context.store(result, "Q", function)


class _RegisteredKernel:
    """A registered kernel as the device has it, with the limits that its PTX and its attributes set."""

    def __init__(self, context: Context, address: int) -> None:
        if address not in context.functions:
            raise refusal(Error.InvalidDeviceFunction, f"the function at {address:#x} is no __global__ function")
        registered = context.functions[address]
        context.caller.kernel = registered.name
        self.attributes, self.file = registered.attributes, registered.fatbin.file
        self.program, self.kernel = registered.fatbin.kernel(registered.name, context.target)
        self.header = self.kernel.definition.header
        self.shared_in_sm = shared_memory(context.target)
        self.static_shared = shared_end(self.kernel, 0) - FIRST_ADDRESS
        self.dynamic_shared = self.attributes.get(
            _Attribute.MOST_DYNAMIC_SHARED, max(DEFAULT_SHARED_BYTES - self.static_shared, 0)
        )
        self.largest_cluster = _PORTABLE_CLUSTER
        if self.attributes.get(_Attribute.ALLOWS_LARGE_CLUSTERS):
            self.largest_cluster = _LARGEST_CLUSTER
        given = tuple(
            self.attributes.get(axis, 0) for axis in (_Attribute.CLUSTER_X, _Attribute.CLUSTER_Y, _Attribute.CLUSTER_Z)
        )
        self.cluster = directive_of(self.header, "reqnctapercluster") or (given if all(given) else ())
        bounds = directive_of(self.header, "reqntid") or directive_of(self.header, "maxntid")
        self.most_threads = math.prod(bounds) if bounds else THREADS_IN_CTA

    def check_room(self, dynamic: int) -> None:
        room = self.shared_in_sm - FIRST_ADDRESS - self.static_shared
        if not 0 <= dynamic <= room:
            reason = f"it asks for {dynamic} bytes of dynamic shared memory, but {room} are left"
            raise refusal(Error.InvalidValue, f"{reason} beside the kernel's {self.static_shared} static bytes")

    def ctas_in_sm(self, threads: int, dynamic: int) -> int:
        """Registers are not counted, since only ptxas knows how many a kernel takes."""
        if not 0 < threads <= self.most_threads or dynamic > self.dynamic_shared:
            return 0
        by_threads = THREADS_IN_SM // (threads + -threads % WARP_SIZE)
        return min(CTAS_IN_SM, by_threads, self.shared_in_sm // (FIRST_ADDRESS + self.static_shared + dynamic))

    def shape(self, grid: Dims, block: Dims, cluster: Dims | None, dynamic: int) -> LaunchShape:
        """Refuses a launch that the runtime would."""
        if ".blocksareclusters" in self.header.text:
            raise uncovered("a kernel with __block_size__, whose grid counts clusters,")
        self.check_room(dynamic)
        if dynamic > self.dynamic_shared:
            reason = (
                f"it asks for {dynamic} bytes of dynamic shared memory, but the kernel may have {self.dynamic_shared}"
            )
            hint = f"First call cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, {dynamic})."
            raise refusal(Error.InvalidValue, reason, hint)
        try:
            shape = shape_of(self.kernel, grid, block, cluster or self.cluster or None, dynamic)
        except InputError as error:
            reason = error.findings[0].message
            raise refusal(
                Error.InvalidClusterSize if "cluster" in reason else Error.InvalidConfiguration, reason
            ) from None
        if (ctas := math.prod(shape.cluster)) > self.largest_cluster:
            hint = "First call cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1)."
            raise refusal(
                Error.InvalidClusterSize, f"a cluster has {ctas} CTAs, but may have {_PORTABLE_CLUSTER}", hint
            )
        return shape


@covers("cudaFuncSetAttribute")
def _set_attribute(context: Context, address: Pointer, attribute: Int, value: Int) -> None:
    function = _RegisteredKernel(context, address)
    if attribute not in list(_Attribute):
        raise uncovered(f"the attribute {attribute} of cudaFuncSetAttribute")
    if attribute == _Attribute.MOST_DYNAMIC_SHARED:
        function.check_room(value)
    function.attributes[attribute] = value


@covers("cudaFuncGetAttributes")
def _get_attributes(context: Context, result: Pointer, address: Pointer) -> None:
    function = _RegisteredKernel(context, address)
    sizes = function.static_shared, 0, function.kernel.frame.size
    versions = architecture_of(function.kernel.definition.target or ""), architecture_of(context.target)
    # As ctas_in_sm assumes.
    registers = 32
    cluster = (*function.cluster, 1, 1)[:3] if function.cluster else (0, 0, 0)
    settings = {_Attribute.MOST_DYNAMIC_SHARED: function.dynamic_shared, _Attribute.CARVEOUT: -1}
    settings |= dict(zip((_Attribute.CLUSTER_X, _Attribute.CLUSTER_Y, _Attribute.CLUSTER_Z), cluster, strict=True))
    *first, allows_large, scheduling = (function.attributes.get(each, settings.get(each, 0)) for each in _Attribute)
    context.store(
        result, "3Q 4i 4x 8i", *sizes, function.most_threads, registers, *versions, *first, scheduling, allows_large
    )


@covers("cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")
def _count_ctas(context: Context, result: Pointer, address: Pointer, threads: Int, dynamic: Size) -> None:
    context.store(result, "i", _RegisteredKernel(context, address).ctas_in_sm(threads, dynamic))


@covers("cudaOccupancyMaxActiveClusters")
def _count_clusters(context: Context, result: Pointer, address: Pointer, configuration: Pointer) -> None:
    function = _RegisteredKernel(context, address)
    _, block, cluster, dynamic, _ = _configuration_at(context, configuration)
    ctas = SM_COUNT * function.ctas_in_sm(math.prod(block), dynamic)
    context.store(result, "i", ctas // math.prod(cluster or function.cluster))


@covers("cudaOccupancyMaxPotentialClusterSize")
def _largest_cluster(context: Context, result: Pointer, address: Pointer) -> None:
    function = _RegisteredKernel(context, address)
    context.store(result, "i", math.prod(function.cluster) if function.cluster else function.largest_cluster)


def _configuration_at(context: Context, address: int) -> tuple[Dims, Dims, Dims | None, int, int]:
    """The grid, the block, the cluster if it is given, the dynamic shared bytes and the stream."""
    grid, block, dynamic, stream, attributes, count = context.caller.unpack(address, _CONFIGURATION)
    cluster = None
    for index in range(count):
        attribute, x, y, z = context.caller.unpack(attributes + index * _LAUNCH_ATTRIBUTE_BYTES, _LAUNCH_ATTRIBUTE)
        if attribute == _CLUSTER_DIMENSION:
            cluster = (x, y, z) if x or y or z else None
        elif attribute not in _IDLE_LAUNCH_ATTRIBUTES:
            raise uncovered(f"the launch attribute {attribute}")
    return struct.unpack("3I", grid), struct.unpack("3I", block), cluster, dynamic, stream


@covers("__cudaPushCallConfiguration", needs_device=False)
def _push(context: Context, grid: Dim3, block: Dim3, dynamic: Size, stream: Pointer) -> None:
    context.configurations[context.caller.thread].append((grid, block, (dynamic,), (stream,)))


@covers("__cudaPopCallConfiguration", needs_device=False)
def _pop(context: Context, grid: Pointer, block: Pointer, dynamic: Pointer, stream: Pointer) -> None:
    if not (stack := context.configurations[context.caller.thread]):
        raise refusal(Error.MissingConfiguration, "a kernel is called without <<<...>>>")
    for result, layout, values in zip((grid, block, dynamic, stream), ("3I", "3I", "Q", "Q"), stack.pop(), strict=True):
        context.store(result, layout, *values)


@covers("__cudaLaunchKernel cudaLaunchKernel cudaLaunchCooperativeKernel")
def _launch_plainly(
    context: Context, address: Pointer, grid: Dim3, block: Dim3, pointers: Pointer, dynamic: Size, stream: Pointer
) -> None:
    _launch(context, address, pointers, grid, block, None, dynamic, stream)


@covers("cudaLaunchKernelExC")
def _launch_with_attributes(context: Context, configuration: Pointer, address: Pointer, pointers: Pointer) -> None:
    _launch(context, address, pointers, *_configuration_at(context, configuration))


class _Trace(Observer):
    """Gathers the distinct maps and descriptors of a launch, as `Launch` has them."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.maps: dict[TensorMap, int] = {}
        self.descriptors: dict[tuple[str, Reading], int] = {}

    def saw_map(self, pc: int, tensor_map: TensorMap) -> None:
        self.maps.setdefault(tensor_map, self._kernel.line_of(pc))

    def saw_descriptors(self, pc: int, readings: Mapping[str, Reading]) -> None:
        if "mma" in self._kernel.opcode_at(pc):
            for pair in readings.items():
                self.descriptors.setdefault(pair, self._kernel.line_of(pc))


def _launch(
    context: Context,
    address: int,
    pointers: int,
    grid: Dims,
    block: Dims,
    cluster: Dims | None,
    dynamic: int,
    stream: int,
) -> None:
    """`pointers` is the array with the address of each argument. Only the PTX has their number and their sizes."""
    caller, settings, function = context.caller, context.settings, _RegisteredKernel(context, address)
    check_stream(context, stream)
    kernel, shape = function.kernel, function.shape(grid, block, cluster, dynamic)
    sizes = [parameter.size or 0 for parameter in kernel.entry.parameters]
    arguments = list(map(caller.read, caller.unpack(pointers, "Q" * len(sizes)), sizes))
    trace = _Trace(kernel)
    kernel.module.baseline_rules = settings.baseline_rules
    result = function.program.launch(
        kernel, arguments, **shape._asdict(), steps=settings.steps, observer=trace if settings.trace else None
    )
    caller.printed = result.printed
    launch = Launch(function.file, kernel.definition.target or "", shape, result, trace.maps, trace.descriptors)
    context.listener.launched(launch)
    if not result.finished:
        rule = result.findings[-1].rule
        if rule in (UNMODELLED.name, LIMIT.name):
            raise Abandoned
        context.sticky_error = Error.IllegalAddress if rule == ADDRESS.name else Error.LaunchFailure
