"""Lets a package offer names without importing their modules, so that a process loads only what it uses."""

import importlib
import sys
from collections.abc import Callable, Mapping


def lazy_names(
    package: str, names_by_module: Mapping[str, str]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`. Each key is a module inside it, and its names are split at spaces."""
    homes = {name: module for module, names in names_by_module.items() for name in names.split()}
    namespace = vars(sys.modules[package])

    def get(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        namespace[name] = getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
        return namespace[name]

    def listing() -> list[str]:
        return sorted({*namespace, *homes})

    return get, listing


def load_whole(name: str) -> None:
    """Import a module, and every module that its public names come from."""
    module = importlib.import_module(name)
    for public in getattr(module, "__all__", ()):
        getattr(module, public)
