"""Finds the MMAs and bulk copies in PTX, LLVM IR or machine code, recovers their descriptors and checks them."""

from gpudesc.scan.files import assert_clean, scan, scan_files
from gpudesc.scan.memory_maps import Buffer, MapNeed, MemoryMap, Region, Steps
from gpudesc.scan.results import Instruction, Report

__all__ = [
    "Buffer",
    "Instruction",
    "MapNeed",
    "MemoryMap",
    "Region",
    "Report",
    "Steps",
    "assert_clean",
    "scan",
    "scan_files",
]
