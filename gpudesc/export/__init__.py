"""The declarations in other forms: a C header, JSON tables and test vectors."""

from gpudesc.export.c import c_header
from gpudesc.export.tables import FORMAT_VERSION, json_tables
from gpudesc.export.vectors import vectors

__all__ = ["FORMAT_VERSION", "c_header", "json_tables", "vectors"]
