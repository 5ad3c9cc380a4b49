"""The rules that a copy suits its tensor map, and that a multicast mask suits the cluster."""

from collections.abc import Iterator, Sequence

from gpudesc.findings import rule
from gpudesc.memory.maps.uses import copy_findings
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.rules.agreement.maps import MapResolver
from gpudesc.scan.rules.agreement.uses import MapUse, Multicast, SiteFinding
from gpudesc.scan.values.affine.addresses import variable_of
from gpudesc.scan.values.facts import Facts

MULTICAST = rule("kernel.multicast", "9.7.10.28.5.2", "A multicast mask names only CTAs that the cluster has")


def mask_faults(masks: Sequence[Multicast], cluster: int | None) -> Iterator[SiteFinding]:
    for site, mask in masks:
        if cluster and (least := mask.bounds()[0]) >> cluster:
            value = f"{least:#b}" if mask.value else f"at least {least:#b}"
            message = (
                f"the multicast mask is {value}, which names CTA {least.bit_length() - 1}, but a cluster has {cluster}"
            )
            yield SiteFinding(
                site, "dst", MULTICAST.error(message, f"The mask for the whole cluster is {(1 << cluster) - 1:#b}.")
            )


def map_faults(uses: Sequence[MapUse], maps: MapResolver, facts: Facts) -> Iterator[SiteFinding]:
    for use in uses:
        known, copy = maps.at(use.tensor_map), use.copy
        if not (known.type or known.swizzle):
            continue
        first = facts.affine.algebra.known_bits(use.first_coordinate().modulo(WORD), WORD)
        # An address in a variable is compared with its alignment and with the MMAs, which say more.
        address = copy.address.value if copy and not variable_of(copy.address, facts.layout) else None
        for finding in copy_findings(known, use.draft, first, facts.target, address):
            yield SiteFinding(use.site, copy.name if copy else "tensor_map", finding)
