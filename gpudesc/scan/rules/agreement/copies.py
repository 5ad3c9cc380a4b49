"""A copy suits its tensor map and its cluster, and does not write where another does."""

from collections.abc import Iterator, Sequence

from gpudesc.bits.known import signed
from gpudesc.findings import Finding, rule
from gpudesc.intrinsics.tensor import FOUR_ROWS
from gpudesc.intrinsics.vocabulary import Mode
from gpudesc.memory.maps.uses import COPY, mode_findings, start_multiple
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.rules.agreement.feeds import Transfer
from gpudesc.scan.rules.agreement.uses import Fault, Multicast
from gpudesc.scan.values.affine.addresses import lowest
from gpudesc.targets import Target

MULTICAST = rule("kernel.multicast", "9.7.10.28.5.2", "A multicast mask names only CTAs that the cluster has")


def mask_faults(masks: Sequence[Multicast], cluster: int | None) -> Iterator[Fault]:
    for spot, mask in masks:
        if cluster and (least := lowest(mask)) >> cluster and mask.bounds()[0] == least:
            value = f"{least:#b}" if mask.value else f"at least {least:#b}"
            message = (
                f"the multicast mask is {value}, which names CTA {least.bit_length() - 1}, but a cluster has {cluster}"
            )
            yield Fault(
                spot, "dst", MULTICAST.error(message, f"The mask for the whole cluster is {(1 << cluster) - 1:#b}.")
            )


def map_faults(transfers: Sequence[Transfer], target: Target | None) -> Iterator[Fault]:
    for transfer in transfers:
        for finding in _map_findings(transfer, target):
            yield Fault(transfer.copy.spot, transfer.copy.name, finding)


def _map_findings(transfer: Transfer, target: Target | None) -> Iterator[Finding]:
    known, copy = transfer.tensor_map, transfer.copy
    if not known:
        return
    mode = copy.form.get("mode", Mode)
    rank = 2 if mode in FOUR_ROWS else copy.form.length("coordinates")
    if known.whole and mode:
        if rank != known.whole.rank:
            yield COPY.error(f"the copy is {rank}d, but {known.name} has rank {known.whole.rank}")
        yield from mode_findings(known.whole, mode)
    if known.type and copy.first_coordinate:
        multiple, why = start_multiple(known.type, target, is_write=not copy.is_load)
        first = copy.first_coordinate().modulo(WORD)
        if excess := first.residue(multiple):
            value = signed(first.constant, WORD) if not first.terms else f"{excess} past a multiple of {multiple}"
            message = f"coordinates[0] is {value}, must be a multiple of {multiple} {why}"
            yield COPY.error(message, f"The elements of {known.name} are {known.type}.")
