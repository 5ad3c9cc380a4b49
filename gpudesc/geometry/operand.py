"""`TypedFootprint`: a footprint with an element type, which turns bytes into (mn, k) coordinates."""

from typing import NamedTuple

from gpudesc.enums import ElementType, Major
from gpudesc.geometry.footprint import LBO, SBO, Footprint
from gpudesc.geometry.storage import Storage


class TypedFootprint(NamedTuple):
    """A footprint whose rows each hold `columns` elements of a `type`."""

    footprint: Footprint
    type: ElementType
    storage: Storage
    columns: int

    def oriented(self, first: int, second: int) -> tuple[int, int]:
        """(mn, k) for a (row, column), or the other way round."""
        return (first, second) if self.footprint.major is Major.K else (second, first)

    @property
    def shape(self) -> tuple[int, int]:
        return self.oriented(self.footprint.rows, self.columns)

    def element_at(self, row: int, byte: int) -> tuple[int, int]:
        """The (mn, k) of the first element that begins at this byte of a row, or after it."""
        pitch = self.storage.pitch
        return self.oriented(row, (byte * 8 + pitch - 1) // pitch)

    def offsets_in_words(self) -> dict[str, str]:
        footprint, atom = self.footprint, self.footprint.atom
        contiguous, other = ("K", "MN") if footprint.major is Major.K else ("MN", "K")
        if footprint.row_bytes <= footprint.room:
            along = f"unused: along {contiguous} the operand stays within one atom, which is {atom.width} bytes wide"
        elif footprint.is_absolute:
            along = f"the address at which each row continues after its first {footprint.room} bytes"
        else:
            along = f"the step along {contiguous} to the next {atom.width} bytes of each row"
        if footprint.rows <= atom.rows:
            across = f"unused: along {other} the operand stays within one atom, which is {atom.rows} rows high"
        else:
            across = f"the step along {other} to the next {atom.rows} rows"
        words = {footprint.steps.along: along, footprint.steps.across: across}
        return {LBO: words[LBO], SBO: words[SBO]}
