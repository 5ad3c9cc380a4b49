"""Maps that are built from arrays, and the elements that a copy through a map moves."""

import pytest

from gpudesc.memory import Im2colMap, Tile, TiledMap
from tests.support import refusal

np = pytest.importorskip("numpy")

TILE = Tile(shape=(128, 64), type="f16", major="k")


class OnlyDLPack:
    """An array of another library. An old one takes no options."""

    def __init__(self, array, *, is_old=False):
        self.array, self.is_old = array, is_old

    def __dlpack__(self, **options):
        if self.is_old and options:
            raise TypeError
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return 2, 0


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDLPack, lambda array: OnlyDLPack(array, is_old=True)], ids=range(3))
def test_a_view_gives_its_own_address_and_strides(wrap):
    whole = np.zeros((3, 40, 96), np.float32)
    made = TiledMap.from_array(wrap(whole[1:, 2::2, 8:72]), box=(1, 8, 32))
    address = whole.ctypes.data + 4 * (40 * 96 + 2 * 96 + 8)
    assert made == TiledMap(type="f32", dims=(64, 19, 2), strides=(768, 15360), box=(32, 8, 1), address=address)


def test_a_tile_gives_the_box_and_the_swizzle():
    made = TiledMap.from_array(np.zeros((4, 256, 512), np.float16), tile=TILE)
    assert (made.dims, made.box, made.swizzle, made.check(TILE)) == ((512, 256, 4), (64, 128, 1), "128B", ())
    transposed = Tile(shape=(128, 32), type="f16", major="mn")
    assert TiledMap.from_array(shape=(512, 256), tile=transposed).box == (64, 32)
    assert (
        TiledMap.from_array(np.zeros((8, 8), np.float32), tile=Tile(shape=(8, 8), type="tf32", major="k")).type == "f32"
    )


@pytest.mark.parametrize(("element", "packing", "wanted"), [("e2m1", None, "b4x16"), ("e2m1", "padded", "b4x16_p64")])
def test_bytes_hold_two_elements_of_four_bits(element, packing, wanted):
    tile = Tile(shape=(8, 256), type=element, major="k", packing=packing)
    made = TiledMap.from_array(np.zeros((8, 256), np.uint8), tile=tile, address=256)
    assert (made.type, made.dims, made.strides) == (wanted, (512, 8), (256,))


@pytest.mark.oracle
def test_the_types_of_ml_dtypes():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    types = {ml_dtypes.bfloat16: "bf16", ml_dtypes.float8_e4m3fn: "u8"}
    assert {each: TiledMap.from_array(np.zeros(64, each), box=[16]).type for each in types} == types
    assert "packed" in str(refusal(TiledMap.from_array, np.zeros(64, ml_dtypes.float4_e2m1fn), box=[32]))


@pytest.mark.parametrize(
    ("array", "keywords", "words"),
    [
        (np.zeros((64, 64), np.float16).T, {"box": (8, 8)}, "transposed"),
        (np.zeros((64, 64), np.float16)[::-1], {"box": (8, 8)}, "a reversed view"),
        (np.zeros((64, 64), np.float32), {"tile": TILE}, "holds float32, but the tile holds f16"),
        (np.zeros((64, 64), np.float16), {"tile": TILE, "box": (8, 8)}, "takes the place"),
        (np.zeros((64, 64), np.float16), {"shape": (8, 8), "box": (8, 8)}, "gives the shape"),
        (np.zeros((64, 64), np.float16), {}, "needs box"),
        (np.zeros(64, np.float16), {"tile": TILE}, "box has 2 entries"),
        ([[1.0]], {"box": (8, 8)}, "no array"),
        (None, {"box": (8, 8)}, "needs an array"),
    ],
    ids=range(9),
)
def test_refusals_name_the_cause(array, keywords, words):
    assert words in str(refusal(TiledMap.from_array, array, **keywords))


def test_a_box_in_the_wrong_order_says_so():
    array, fields = np.zeros((256, 256), np.float16), {"type": "f16", "dims": (256, 256), "swizzle": "128B"}
    assert "wrong order" in str(refusal(TiledMap.from_array, array, box=TILE.box, swizzle="128B"))
    assert "wrong order" in str(refusal(TiledMap, box=(128, 64), **fields))
    assert "wrong order" not in str(refusal(TiledMap, box=(128, 128), **fields))
    assert "wrong order" in str(TiledMap(box=(32, 64), **fields).check(Tile(shape=(32, 64), type="f16", major="k"))[0])
    assert "wrong order" not in str(TiledMap(box=(32, 32), **fields).check(TILE)[0])


def test_a_strided_box_that_leaves_the_tensor():
    m = TiledMap(type="f64", dims=(4, 6, 3), box=(2, 5, 2), element_strides=(1, 2, 1))
    firsts = [row[0] for row in m.elements((2, -1, 2))]
    assert firsts == [None, (2, 1, 2), (2, 3, 2), None, None, None]
    assert m.elements((-2, 0, 0))[0] == [None, None]
    assert "multiple of 2" in str(refusal(m.elements, (1, 0, 0)))
    assert "rank 3" in str(refusal(m.elements, (0, 0)))


def test_gather4_takes_four_rows():
    m = TiledMap(type="f64", dims=(4, 10), box=(2, 1))
    assert [row[1] for row in m.elements((2, 7, 0, 10, 7))] == [(3, 7), (3, 0), None, (3, 7)]


def test_im2col_rows_are_the_pixels_under_one_tap_of_a_filter():
    """A 3 x 3 filter with padding 1 on two images of 3 x 4, from the output pixel (n, h, w) = (0, 2, 1) on."""
    corners = {"lower_corner": (-1, -1), "upper_corner": (-1, -1)}
    m = Im2colMap(type="f64", dims=(2, 4, 3, 2), channels_per_pixel=2, pixels_per_column=14, **corners)
    outputs = [(w, h, n) for n in range(2) for h in range(3) for w in range(4)][9:23]
    wanted = [(1, w + 1, h - 1, n) if w < 3 and h > 0 else None for w, h, n in outputs]
    assert [row[1] for row in m.elements((0, 0, 1, 0), offsets=(2, 0))] == wanted
