"""Lets a package offer names without importing their modules, so that a process loads only what it uses."""

import importlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from typing import cast

_Getattr = Callable[[str], object]
_Dir = Callable[[], list[str]]


def lazy_names(package: str, names_by_module: Mapping[str, str]) -> tuple[_Getattr, _Dir]:
    """The package's `__getattr__` and `__dir__`. Each key is a module, and its value lists names between spaces."""
    homes = {name: module for module, names in names_by_module.items() for name in names.split()}
    namespace = vars(sys.modules[package])

    def get(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        namespace[name] = getattr(importlib.import_module(homes[name]), name)
        return namespace[name]

    def listing() -> list[str]:
        return sorted({*namespace, *homes})

    return get, listing


def lazy_package(package: str) -> tuple[_Getattr, _Dir, list[str]]:
    """The `__getattr__`, `__dir__` and `__all__` of a package whose `__init__.pyi` imports each `name as name`."""
    module = sys.modules[package]
    # The loader also reads from a zip file.
    loader = cast("importlib.abc.SourceLoader", module.__loader__)
    stub = loader.get_data(os.path.join(module.__path__[0], "__init__.pyi")).decode()
    imports = re.findall(r"^from (\S+) import (\([^)]*|.*)", stub, re.M)
    names_by_module = {home: " ".join(re.findall(r" as (\w+)", names)) for home, names in imports}
    return *lazy_names(package, names_by_module), sorted(" ".join(names_by_module.values()).split())


def load_whole(name: str) -> None:
    """Import a module, and every module that its public names come from."""
    module = importlib.import_module(name)
    for public in getattr(module, "__all__", ()):
        getattr(module, public)
