"""Finds the families. A family's file is imported only when it may be needed, since all of them slow a short run."""

import functools
import importlib

from gpudesc.intrinsics.model.family import FAMILIES, Family

# Each file of families, and the first words of its PTX opcodes.
FIRST_WORDS = {
    "bulk": ("cp",),
    "bulk_reduce": ("cp",),
    "fences": ("fence",),
    "mbarrier": ("mbarrier",),
    "mma": ("tcgen05",),
    "wgmma": ("wgmma",),
    "tensor": ("cp",),
    "tensor_map_ops": ("tensormap", "prefetch"),
    "tmem_access": ("tcgen05",),
    "tmem_allocation": ("tcgen05",),
    "tmem_copy": ("tcgen05",),
    "tmem_sync": ("tcgen05",),
    "wgmma_groups": ("wgmma",),
}


@functools.cache
def _families_in(file: str) -> tuple[Family, ...]:
    module = importlib.import_module(f"gpudesc.intrinsics.{file}")
    # A copy, since another thread may be importing a file that adds to it.
    registered = list(FAMILIES.values())
    return tuple(family for family in registered if family.cls.__module__ == module.__name__)


@functools.cache
def every_family() -> tuple[Family, ...]:
    """All families, in an order that does not depend on which files were imported first."""
    return tuple(family for file in FIRST_WORDS for family in _families_in(file))


def families_beginning(word: str) -> list[Family]:
    """The families of each file that has a PTX opcode with this first word."""
    return [family for file, words in FIRST_WORDS.items() if word in words for family in _families_in(file)]


def sisters_of(family: Family) -> tuple[Family, ...]:
    """The families that are defined in the same file as this one."""
    return _families_in(family.cls.__module__.rpartition(".")[2])


def family_named(name: str) -> Family | None:
    return FAMILIES.get(name) or next((family for family in every_family() if family.name == name), None)
