"""Shared-memory addresses, tiles and TMA tensor maps."""

from gpudesc.memory.dumps import read_dumps
from gpudesc.memory.layout import Layout
from gpudesc.memory.map_enums import DataType, Interleave, L2Promotion, OobFill, WideMode
from gpudesc.memory.storage import Packing
from gpudesc.memory.tensor_map import Im2colMap, Im2colWideMap, MapReport, TensorMap, TiledMap
from gpudesc.memory.tile import Box, Slice, Tile

__all__ = [
    "Box",
    "DataType",
    "Im2colMap",
    "Im2colWideMap",
    "Interleave",
    "L2Promotion",
    "Layout",
    "MapReport",
    "OobFill",
    "Packing",
    "Slice",
    "TensorMap",
    "Tile",
    "TiledMap",
    "WideMode",
    "read_dumps",
]
