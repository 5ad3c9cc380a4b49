"""`check_index`: right functions pass, and each usual slip is named."""

import pytest

from gpudesc.memory import Fragment, Tile
from gpudesc.testing import check_index
from tests.support import refusal

TILE = Tile(shape=(16, 64), type="bf16", major="k", address=2048)
D = Fragment("wgmma.m64n16k16.f32.bf16.bf16")
ROW, COLUMN = "thread / 32 * 16 + thread % 32 / 4 + reg / 2 % 2 * 8", "reg / 4 * 8 + thread % 4 * 2 + reg % 2"


def complaint(*arguments, **keywords):
    with pytest.raises(AssertionError) as caught:
        check_index(*arguments, **keywords)
    return str(caught.value)


def test_right_functions_pass():
    check_index(TILE, lambda mn, k: mn * 128 + (2 * k ^ mn % 8 * 16))
    check_index(TILE, "2048 + mn * 128 + (2 * k ^ mn % 8 * 16)")
    text = "return static_cast<uint32_t>(r * BK + (c ^ (r & 7u) << 3)) * sizeof(half);  // swizzled\r\n"
    check_index(TILE, text, names=("r", "c"), constants={"BK": 64, "sizeof(half)": 2})
    check_index(Tile(shape=(8, 256), type="e2m1", major="k"), "mn * 256 + (k ^ mn * 32)", unit="elements")
    check_index(D, (ROW, COLUMN))
    check_index(Fragment("tcgen05.ld.32x32b.x2"), ("threadIdx.x", "i"), names=("threadIdx.x", "i"))
    check_index(Fragment("ldmatrix.x2"), lambda lane, reg: (reg * 8 + lane // 4, lane % 4 * 2))


@pytest.mark.parametrize(
    ("function", "first", "words"),
    [
        ("mn * 128 + k * 2", "mn=1, k=0 the function gives 128, but the element lies at 144", "a plain matrix"),
        ("mn * 144 + k * 2", "mn=1, k=8", "function  (16,64):(144,2)"),
        ("mn * 64 + (k ^ mn % 8 * 8)", "mn=0, k=1", "with unit 'elements' in place of 'bytes'."),
        ("k / 32 * 1024 + mn * 64 + (k % 32 * 2 ^ mn / 2 % 4 * 16)", "mn=0, k=32", "swizzle 64B in place of 128B."),
        ("k * 32 + (mn * 2 ^ k / 4 % 2 * 16)", "mn=0, k=1", "swizzle 32B in place of 128B and major mn in place of k."),
        ("mn * 128 + (k * 2 ^ mn % 4 * 16)", "mn=4, k=0", "function  Sw<2,4,3> o (16,64):(128,2)"),
        ("mn * 128 + (k * 2 ^ mn % 8 * 16) + 16", "mn=0, k=0", "16 added to every offset"),
        ("mn * 128 + (k * 2 | mn % 8 * 16)", "mn=1, k=8", "mn=1, k=0 and mn=1, k=8 the same result"),
        ("mn * 128 + (k * 2 ^ mn % 8 * 16) + (mn == 15 && k == 63)", "mn=15, k=63", "1 of 1024"),
        # In C the remainder of a negative number is negative.
        ("mn * 128 + (k * 2 ^ (mn - 8) % 8 * 16)", "mn=1, k=0", "no strided layout"),
        ("mn * 128 + 2 * k / (k != 5)", "mn=0, k=5", "ZeroDivisionError"),
        ("mn << k", "mn=0, k=32", "a shift by 32"),
        (lambda mn, k: mn / 2, "mn=0, k=0", "not an integer"),
    ],
    ids=range(13),
)
def test_a_slip_in_a_tile_is_named(function, first, words):
    text = complaint(TILE, function)
    assert text.startswith(f"For {first}") and words in text


def test_swapped_arguments_and_the_suggested_formula():
    tile = Tile(shape=(32, 32), type="f16", major="k")
    text = complaint(tile, lambda k, mn: mn * 64 + (k * 2 ^ mn // 2 % 4 * 16))
    assert "with its two arguments swapped, or else with major mn in place of k." in text
    check_index(tile, text.partition("This is right: ")[2])


@pytest.mark.parametrize(
    ("row", "column", "first", "words"),
    [
        (COLUMN, ROW, "thread=0, reg=1", "with the row and the column swapped"),
        (ROW.replace("* 16", "* 32"), COLUMN, "thread=32, reg=0", "the pattern of tcgen05.ld.16x256b"),
        (ROW.replace("thread % 32", "thread"), COLUMN, "thread=32, reg=0", "wrong, in the row."),
        (
            ROW,
            COLUMN.replace("/ 4 * 8", "/ 4 * 16"),
            "thread=0, reg=4",
            "function  ((4,8,4),(2,2,2)):((128,1,16),(64,8,1024))",
        ),
    ],
    ids=range(4),
)
def test_a_slip_in_a_fragment_is_named(row, column, first, words):
    text = complaint(D, (row, column))
    assert text.startswith(f"For {first} ") and words in text


def test_a_forgotten_transposition_is_named():
    text = complaint(Fragment("ldmatrix.x4.trans"), ("reg * 8 + thread / 4", "thread % 4 * 2 + part"))
    assert "part=1" in text and "the pattern of ldmatrix.x4." in text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("row * 64", "'row', which is no known name"),
        ("__import__('os')", "no known name"),
        ("mn * 1.5", "'1.5'"),
        ("mn ** 2", "no C expression"),
        ("--mn", "no C expression"),
        ("mn; k", "no C expression"),
        ("", "no C expression"),
        ("(" * 200 + "k" + ")" * 200, "no C expression"),
        ("k" + " + 1" * 10**4, "limit"),
    ],
    ids=range(9),
)
def test_text_that_is_no_expression_is_refused(text, words):
    assert words in str(refusal(check_index, TILE, text))


def test_the_longest_expression_is_evaluated():
    check_index(Tile(shape=(8, 16), type="f16", major="k"), "mn * 32 + (k * 2 ^ mn / 4 * 16)" + " + 0u + 0l" * 120)


def test_wrong_arguments_are_refused():
    assert "two C expressions" in str(refusal(check_index, D, ROW))
    assert "must take mn and k" in str(refusal(check_index, TILE, lambda index: 0))
    assert "Tile or a Fragment" in str(refusal(check_index, "tile", "k"))
    assert "name of its own" in str(refusal(check_index, TILE, "k", constants={"k": 1}))
