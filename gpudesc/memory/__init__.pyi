# The public names. Type checkers read this file, and so does `lazy.py`, which imports each name on first use.
# isort: skip_file

from gpudesc.geometry.tmem import TmemExtent as TmemExtent
from gpudesc.memory.dumps.reading import read_dumps as read_dumps
from gpudesc.memory.formula import Formula as Formula
from gpudesc.memory.fragment import Fragment as Fragment
from gpudesc.memory.layout import Layout as Layout
from gpudesc.memory.map_enums import (
    DataType as DataType,
    Interleave as Interleave,
    L2Promotion as L2Promotion,
    OobFill as OobFill,
    WideMode as WideMode,
)
from gpudesc.memory.scale_tile import ScaleCopy as ScaleCopy, ScaleTile as ScaleTile
from gpudesc.memory.storage import Packing as Packing
from gpudesc.memory.tensor_map import (
    Im2colMap as Im2colMap,
    Im2colWideMap as Im2colWideMap,
    MapReport as MapReport,
    TensorMap as TensorMap,
    TiledMap as TiledMap,
)
from gpudesc.memory.tile import Box as Box, Slice as Slice, Tile as Tile
from gpudesc.memory.tmem_plan import TmemPart as TmemPart, TmemPlan as TmemPlan, TmemStep as TmemStep
