"""Argument tuples of NVVM intrinsics, packed and unpacked as LLVM 22 and 24 do, and printed as PTX or MLIR."""

from gpudesc.lazy import lazy_package

# `__init__.pyi` lists the names.
__getattr__, __dir__, __all__ = lazy_package(__name__)
