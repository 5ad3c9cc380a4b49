"""Shared-memory addresses, tiles, plans for tensor memory, and TMA tensor maps."""

from typing import TYPE_CHECKING

from gpudesc.geometry.tmem import TmemExtent
from gpudesc.lazy import lazy_names

if TYPE_CHECKING:
    from gpudesc.memory.dumps.reading import read_dumps
    from gpudesc.memory.layout import Layout
    from gpudesc.memory.map_enums import DataType, Interleave, L2Promotion, OobFill, WideMode
    from gpudesc.memory.scale_tile import ScaleCopy, ScaleTile
    from gpudesc.memory.storage import Packing
    from gpudesc.memory.tensor_map import Im2colMap, Im2colWideMap, MapReport, TensorMap, TiledMap
    from gpudesc.memory.tile import Box, Slice, Tile
    from gpudesc.memory.tmem_plan import TmemPart, TmemPlan, TmemStep
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "dumps.reading": "read_dumps",
            "layout": "Layout",
            "map_enums": "DataType Interleave L2Promotion OobFill WideMode",
            "scale_tile": "ScaleCopy ScaleTile",
            "storage": "Packing",
            "tensor_map": "Im2colMap Im2colWideMap MapReport TensorMap TiledMap",
            "tile": "Box Slice Tile",
            "tmem_plan": "TmemPart TmemPlan TmemStep",
        },
    )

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
    "ScaleCopy",
    "ScaleTile",
    "Slice",
    "TensorMap",
    "Tile",
    "TiledMap",
    "TmemExtent",
    "TmemPart",
    "TmemPlan",
    "TmemStep",
    "WideMode",
    "read_dumps",
]
