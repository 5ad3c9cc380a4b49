import attrs
import pytest

from gpudesc.bits.field import bits
from gpudesc.bits.format import Format
from gpudesc.descriptors import CLASSES
from gpudesc.descriptors.base import format_of
from gpudesc.descriptors.tmem import TMEM
from gpudesc.targets import TCGEN05


@pytest.mark.parametrize("cls", CLASSES)
def test_parts_cover_every_bit_exactly_once(cls):
    form = format_of(cls)
    for layout in (form.layout(target, kind) for target in form.targets for kind in form.kinds or [None]):
        assert sum(part.mask for part in layout.parts) == 2**form.width - 1
        assert sum(part.width for part in layout.parts) == form.width


def test_overlapping_fields_are_refused():
    @attrs.frozen
    class Clash:
        a: int = attrs.field(metadata=bits((0, 4), about=""))
        b: int = attrs.field(metadata=bits((4, 7), about=""))

    form = Format(name="tmem", title="", source=TMEM.source, width=8, feature=TCGEN05)
    form.declare(Clash)
    with pytest.raises(ValueError, match="b overlaps"):
        form.layout()
