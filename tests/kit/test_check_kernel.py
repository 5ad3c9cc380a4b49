"""`check_kernel` on a GEMM that stores the first column of its product."""

import pytest

from gpudesc.memory import TiledMap
from gpudesc.testing import check_kernel
from tests.support import DATA, refusal

np = pytest.importorskip("numpy")
ml_dtypes = pytest.importorskip("ml_dtypes")
pytestmark = pytest.mark.oracle


def launch(a, b, c, k):
    maps = [TiledMap.from_array(x, box=(len(x), 64), swizzle="128B") for x in (a, b)]
    return {"args": [*maps, c, k], "block": 128, "shared": 49152}


ARRAYS = {"a": ("bf16", "128 k"), "b": (ml_dtypes.bfloat16, ("2 * 128", "k")), "c": ("float32", 128)}


def check(file="gemm.ptx", **changes):
    usual = {"sizes": {"k": [64, 128, 192]}, "arrays": ARRAYS, "launch": launch, "examples": 6}
    check_kernel(DATA / "slips" / file, **usual | {"reference": lambda a, b: {"c": a @ b[0]}} | changes)


def complaint(**changes):
    with pytest.raises(AssertionError) as caught:
        check(**changes)
    return str(caught.value)


def test_a_right_kernel_passes_with_memory_of_its_own():
    check(sizes={"k": 72}, launch=lambda a, b, c, k: launch(a, b, c, k) | {"memory": [np.zeros(4)]})


def test_a_wrong_result_shrinks_to_the_simplest_data_that_shows_it():
    text = complaint(reference=lambda a, b: {"c": a @ b[1]})
    assert text.startswith("The kernel fails for k=64, on small integers:\nc differs in")


def test_the_largest_size_is_tried_however_few_the_examples():
    assert "for k=192" in complaint(launch=lambda a, b, c, k: launch(a, b, c, min(k, 128)), examples=1)


def test_a_finding_fails_the_kernel():
    assert "[run.hang]" in complaint(file="gemm_expect_half.ptx", sizes={"k": 64}, examples=1)


def test_an_output_that_is_not_written_shows():
    text = complaint(
        arrays=ARRAYS | {"c": ("f32", 130)}, reference=lambda a, b: {"c": [*a @ b[0], 1, 1]}, sizes={"k": 64}
    )
    assert "within c[128:130]" in text and "has not written" in text


def test_a_narrow_output_may_differ_by_one_rounding_only():
    from gpudesc.run.comparison import difference

    found = np.array([448, 16], ml_dtypes.float8_e4m3fn)
    assert difference("c", found, np.array([440, 17]), None) is None
    assert "c[1] is 16" in difference("c", found, np.array([448, 64]), None)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"launch": lambda a: [a]}, "must give a dict"),
        ({"launch": lambda a: {"threads": 3}}, "block"),
        ({"launch": lambda n: {}}, "'n', which is no array or size"),
        ({"reference": lambda a: a}, "must give a dict"),
        ({"arrays": ARRAYS | {"c": ("f32", "m")}}, "the shape of c"),
        ({"arrays": ARRAYS | {"c": ("f33", 128)}}, "no dtype"),
        ({"sizes": {"k": 64, "a": 1}}, "both a size and an array"),
    ],
    ids=range(7),
)
def test_a_mistake_in_the_call_is_named(changes, words):
    assert words in str(refusal(check, **changes))


def test_an_error_in_the_launch_says_for_which_sizes():
    assert refusal(check, sizes={"k": 100}).__notes__[0] == "This happened for k=100."
