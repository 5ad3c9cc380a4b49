"""Plants a slip in the CUDA source of a generated pipeline, so that its MMAs no longer read what its copies write."""

import random
import re

from tests.boundaries.packed import matrix
from tests.oracles.compilers import nvrtc
from tests.pipelines.design import WIDEST_ROW, design_of
from tests.pipelines.source import ROW_OF_N, SLICE, mmas, ring, source_of
from tests.planting.faults import Planted

DIVIDING_TWICE = "[](u32 address, u64 layout) { return descriptor(address / 16, layout); }"


def in_ring(design, old, new):
    """The edits that change a word in the code by which the MMAs' warps go round the stages."""
    return {part: re.sub(rf"\b{old}\b", new, part) for part in ring(design, "read")}


def in_mmas(design, pattern, new):
    return {mmas(design): re.sub(pattern, new, mmas(design))}


def unread_bytes(design):
    found = {}
    if design.k > SLICE:
        found["only the first slice"] = in_mmas(design, r"slice < \d+", "slice < 1")
        found["no K step"] = in_mmas(design, r"slice (?=[/*%])", "0 ")
    if design.k > ROW_OF_N:
        found["second column too near"] = in_mmas(design, r"slice / 4 \* \d+", r"\g<0> / 2")
        found["second column too far"] = in_mmas(design, r"slice / 4 \* \d+", r"\g<0> * 2")
    if design.transpose_b and design.n > ROW_OF_N:
        kind, lbo = "wgmma" if design.is_hopper else "smem", design.k * WIDEST_ROW
        found["LBO halved"] = in_mmas(design, *(str(matrix(kind, 0, each, 1024, "128B")) for each in (lbo, lbo // 2)))
    return found


def slips(design, operand):
    """For each class of fault: the edits of the source, by the name of each fault that the design has room for."""
    start, stride = f"{operand}0", f"{operand.upper()}_STRIDE"
    found = {
        "stage start": {
            "1024 bytes late": in_ring(design, start, f"({start} + 1024)"),
            "1024 bytes early": in_ring(design, "b0", "(b0 - 1024)"),
        },
        "address": {"divided by 16 twice": in_mmas(design, f"(?<=d{operand} = )descriptor", DIVIDING_TWICE)},
        "unread bytes": unread_bytes(design),
    }
    if design.stages > 1:
        found["stage stride"] = {
            "stride halved": in_ring(design, stride, f"({stride} / 2)"),
            "stride doubled": in_ring(design, stride, f"({stride} * 2)"),
        }
        found["ring length"] = {
            "a stage too few": in_ring(design, "STAGES", "(STAGES - 1)"),
            "a stage too many": in_ring(design, "STAGES", "(STAGES + 1)"),
        }
    return found


def planted_in_pipeline(seed):
    """One fault of each class, always in optimised code."""
    design, generator = design_of(seed), random.Random(seed)
    for fault_class, choices in slips(design, generator.choice("ab")).items():
        if choices:
            name, source = generator.choice(list(choices)), source_of(design)
            for old, new in choices[name].items():
                source = source.replace(old, new)
            assert source != source_of(design), (seed, name)
            ptx, log = nvrtc(source, {}, f"-arch={design.target}".replace("sm_", "compute_"))
            assert ptx, log
            yield Planted(fault_class, name, ptx.decode().rstrip("\0"))
