"""The rules that need more than one instruction: the file's target and version, and the whole kernel."""

import re
from collections.abc import Iterator, Mapping, Sequence

from gpudesc.findings import Finding, rule
from gpudesc.intrinsics.base import TARGET
from gpudesc.scan.ir.program import Function
from gpudesc.targets import Feature, Target

CTA_GROUP = rule("kernel.cta-group", "9.7.18.10.10", "All tcgen05 instructions of a kernel use one cta_group")
CLUSTER = rule("kernel.cluster", "9.7.18", "cta_group 2 runs in clusters with an even number of CTAs")


def target_findings(function: Function, features: Sequence[Feature], target: Target | None) -> Iterator[Finding]:
    if re.fullmatch(r"sm_[1-8]\d", function.target or ""):
        yield TARGET.error(f"{function.target} has no {features[0].name}")
    elif target and (lacking := next((feature for feature in features if target not in feature), None)):
        yield TARGET.error(lacking.lacking(target))
    newest = max(features, key=lambda feature: feature.ptx)
    if function.version and re.fullmatch(r"\d\.\d", function.version) and function.version < newest.ptx:
        yield TARGET.error(f"the file has .version {function.version}, but {newest.name} needs {newest.ptx}")


def kernel_findings(function: Function, first_lines: Mapping[int, int]) -> Iterator[tuple[int, Finding]]:
    """`first_lines` gives the line on which each cta_group is first used. Each finding comes with its line."""
    if len(first_lines) > 1:
        message = f"the kernel uses cta_group 1 on line {first_lines[1]} and cta_group 2 on line {first_lines[2]}"
        hint = "Use one for every tcgen05 instruction, alloc and commit included."
        yield max(first_lines.values()), CTA_GROUP.error(message, hint)
    if 2 in first_lines and function.cluster and function.cluster % 2:
        yield first_lines[2], CLUSTER.error(f"cta_group 2 needs pairs of CTAs, but a cluster has {function.cluster}")
