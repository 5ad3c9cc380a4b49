"""The `>>>` examples of all docstrings run, and every public class and function has one."""

import doctest
import importlib
import inspect
import re

import pytest

from tests.docs.pages import link_samples
from tests.promises.surface import public_objects
from tests.support import ROOT

WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in (ROOT / "gpudesc").rglob("*.py")
    if re.search(r"(?m)^ *>>> ", path.read_text())
)
NEEDS_TRITON = "gpudesc.run.triton.block"


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.oracle) if name == NEEDS_TRITON else name for name in WITH_EXAMPLES]
)
def test_examples_print_what_they_show(name, here):
    """An example starts with no names, so it imports what it needs. It may open the kernels that the docs use."""
    if name == NEEDS_TRITON:
        pytest.importorskip("triton")
    link_samples(here)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    results = [runner.run(test) for test in doctest.DocTestFinder().find(importlib.import_module(name), globs={})]
    assert sum(result.attempted for result in results) and not any(result.failed for result in results)


def test_every_public_class_and_function_has_an_example():
    things = {name: thing for name, thing in public_objects() if inspect.isclass(thing) or inspect.isroutine(thing)}
    assert [
        name for name, thing in things.items() if not doctest.DocTestParser().get_examples(thing.__doc__ or "")
    ] == []
