"""Shared-memory addresses, tiles, fragments, plans for tensor memory, and TMA tensor maps."""

from gpudesc.lazy import lazy_package

# `__init__.pyi` lists the names.
__getattr__, __dir__, __all__ = lazy_package(__name__)
