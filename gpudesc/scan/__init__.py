"""Finds the MMAs and bulk copies in PTX or LLVM IR, recovers their descriptors and checks them."""

from gpudesc.scan.files import assert_clean, scan, scan_files
from gpudesc.scan.results import Instruction, Report

__all__ = ["Instruction", "Report", "assert_clean", "scan", "scan_files"]
