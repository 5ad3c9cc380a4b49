"""The rules about a file's target and PTX version, and about the cta_group of a whole kernel."""

import re
from collections.abc import Iterator, Sequence

import attrs

from gpudesc.findings import Finding, Severity, explain, naming, rule
from gpudesc.intrinsics.model.judge import TARGET
from gpudesc.places import mention
from gpudesc.scan.ir.program import Function
from gpudesc.scan.ir.sites import Site, is_tcgen05
from gpudesc.targets import FIRST_PTX, Feature, Target

CTA_GROUP = rule("kernel.cta-group", "9.7.18.10.10", "All tcgen05 instructions of a kernel use one cta_group")
CLUSTER = rule("kernel.cluster", "9.7.18", "cta_group 2 runs in clusters with an even number of CTAs")

explain(
    CTA_GROUP,
    why="""`.cta_group` says whether tcgen05 instructions work for one CTA or for a pair, and the ISA demands the same
        value throughout a kernel. When a kernel is changed to use pairs, the alloc, the dealloc and the commit are
        easily missed.""",
    example="""
          .reqnctapercluster 2
          tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [tmem_slot], 32;
          ld.shared.b32 tmem, [tmem_slot];
        - tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 32;
        + tcgen05.dealloc.cta_group::2.sync.aligned.b32 tmem, 32;
    """,
    fix="Take the qualifier of every tcgen05 instruction from one constant.",
    exceptions="The `.cta_group` of a tensor copy does not count, since that is no tcgen05 instruction.",
)
explain(
    CLUSTER,
    why="""With `.cta_group::2`, two CTAs of a cluster whose ranks differ only in bit 0 allocate and multiply together.
        In a cluster of odd size the last CTA has no peer.""",
    example="""
        - .reqnctapercluster 1
        + .reqnctapercluster 2
          tcgen05.alloc.cta_group::2.sync.aligned.shared::cta.b32 [tmem_slot], 32;
          ld.shared.b32 tmem, [tmem_slot];
          tcgen05.dealloc.cta_group::2.sync.aligned.b32 tmem, 32;
    """,
    fix="Use clusters of an even size, as with `__cluster_dims__(2)`, or use `.cta_group::1`.",
    exceptions="""`scan` is silent if the kernel leaves the size of its cluster to the launch. `run` reports a CTA with
        no peer as run.address.""",
)

_BEFORE_HOPPER = re.compile(r"sm_[1-8]\d")
_VERSION = re.compile(r"\d\.\d")
_SPELLED_GROUP = re.compile(r"\.(?:cta_group::|cg)([12])\b")
# By its own name only: sm_101 is older than sm_110, as which it is read.
_FIRST_VERSIONS = {str(target): version for target, version in FIRST_PTX.items()}


def header_findings(function: Function, features: Sequence[Feature]) -> Iterator[Finding]:
    """Whether the file's `.target` and `.version` allow these features, beyond what the judge knows of a `Target`."""
    # What came before PTX 8.0 may exist on targets and versions that the tables do not know.
    features = [feature for feature in features if feature.ptx >= FIRST_PTX[Target.SM_90]]
    if not features:
        return
    if function.target and _BEFORE_HOPPER.fullmatch(function.target):
        yield TARGET.error(f"{function.target} has no {features[0].name}")
    if not (function.version and _VERSION.fullmatch(function.version)):
        return
    newest = max(features, key=lambda feature: feature.ptx)
    if function.version < newest.ptx:
        yield TARGET.error(f"the file has .version {function.version}, but {newest.name} needs {newest.ptx}")
    elif function.version < (first := _FIRST_VERSIONS.get(function.target or "", "")):
        yield TARGET.error(f"the file has .version {function.version}, but {function.target} needs {first}")


def under_version(findings: Sequence[Finding], version: str | None) -> Sequence[Finding]:
    """Settle the judge's warning about an unaligned replaced stride, whose unit depends on the PTX version."""
    if not (findings and version and _VERSION.fullmatch(version)):
        return findings
    from gpudesc.intrinsics.tensor_map_ops import STRIDES_IN_BYTES, UNALIGNED_STRIDE

    settled = attrs.evolve(UNALIGNED_STRIDE, severity=Severity.ERROR if version >= STRIDES_IN_BYTES else Severity.NOTE)
    return [settled if finding == UNALIGNED_STRIDE else finding for finding in findings]


class KernelChecker:
    """Sees every site of a function, and then checks that its cta_group is uniform and suits its cluster."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._first_use_of_group: dict[int, Site] = {}

    def see(self, site: Site) -> None:
        if not is_tcgen05(site.opcode):
            return
        draft, spelled = site.lifted.draft, _SPELLED_GROUP.search(site.opcode)
        group = draft.form.shared.number("cta_group") if draft and draft.form else None
        if not group and spelled:
            group = int(spelled[1])
        if group == 1 or group == 2:
            self._first_use_of_group.setdefault(group, site)

    def findings(self) -> Iterator[tuple[Site, Finding]]:
        """Each finding, with the site at which it shows."""
        first, cluster = self._first_use_of_group, self._function.cluster
        if len(first) > 1:
            one, two = (mention(first[group].line, first[group].offset) for group in (1, 2))
            where = f"{one} and cta_group 2 {two}"
            hint = "Use one for every tcgen05 instruction, alloc and commit included."
            finding = naming(CTA_GROUP.error(f"the kernel uses cta_group 1 {where}", hint), where)
            yield max(first.values(), key=lambda site: site.line), finding
        if 2 in first and cluster and cluster % 2:
            yield first[2], CLUSTER.error(f"cta_group 2 needs pairs of CTAs, but a cluster has {cluster}")
