"""The rules that a copy suits its tensor map, and that a multicast mask suits the cluster."""

from collections.abc import Iterator, Sequence

from gpudesc.findings import explain, rule
from gpudesc.memory.maps.uses import copy_findings
from gpudesc.scan.ir.graph import WORD
from gpudesc.scan.rules.agreement.maps import MapResolver
from gpudesc.scan.rules.agreement.uses import MapUse, Multicast, SiteFinding
from gpudesc.scan.values.affine.addresses import variable_of
from gpudesc.scan.values.facts import Facts

MULTICAST = rule("kernel.multicast", "9.7.10.28.5.2", "A multicast mask names only CTAs that the cluster has")

explain(
    MULTICAST,
    why="""Bit i of a multicast mask stands for the CTA of rank i in the cluster, so a cluster of n CTAs has only the
        low n bits. A higher bit usually means that the mask was written for another shape of cluster, or that it holds
        a count and not a set of bits.""",
    example="""
          .reqnctapercluster 2
          mbarrier.init.shared.b64 [mbar], 1;
          mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 1024;
          cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
        -     [smem], [data], 1024, [mbar], 0b1111;
        +     [smem], [data], 1024, [mbar], 0b11;
    """,
    fix="Set one bit for each CTA that receives the data. The mask for a whole cluster of n CTAs is `(1 << n) - 1`.",
    exceptions="""`scan` is silent unless the kernel declares the size of its cluster. `run` knows the launch, and
        reports such a mask as run.address.""",
)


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
