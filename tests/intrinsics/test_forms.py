"""A trait's name is checked, in code that serves one family and in code that serves several."""

import re

import pytest

from gpudesc.intrinsics.dialects.ptx_reader import read_instruction
from gpudesc.intrinsics.model.form import SHARED_TRAITS
from gpudesc.intrinsics.model.registry import every_family
from tests.support import ROOT

COMMIT = read_instruction("tcgen05.commit.cta_group::2.mbarrier::arrive::one.b64", ["[bar]"]).form


def test_a_form_answers_for_its_family():
    assert (COMMIT.has("mbarrier"), COMMIT.has("multicast_mask"), COMMIT.number("cta_group")) == (True, False, 2)


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("has", "mbarier"),
        ("has", "size"),
        ("has", "a_read"),
        ("flag", "mbarrier"),
        ("number", "group"),
        ("length", "mbarrier"),
    ],
)
def test_a_name_that_the_family_lacks_raises(method, name):
    with pytest.raises(KeyError, match=f"no trait {name}"):
        getattr(COMMIT, method)(name)


def test_shared_code_may_ask_for_the_listed_traits_only():
    assert (COMMIT.shared.has("multicast_mask"), COMMIT.shared.number("cta_group")) == (False, 2)
    assert COMMIT.shared.number("layout") is None
    with pytest.raises(KeyError):
        COMMIT.shared.has("mbarier")


def test_a_form_that_is_read_in_part_is_checked_too():
    form = every_family()[0].form({})
    assert not form.has("dst")
    with pytest.raises(KeyError):
        form.has("dest")


def test_each_name_that_the_source_asks_for_exists():
    """This also covers the branches that no test runs."""
    known = frozenset().union(*(family.trait_names for family in every_family()))
    assert known >= SHARED_TRAITS
    source = "".join(path.read_text() for path in (ROOT / "gpudesc").rglob("*.py"))
    asked = re.findall(r'\bform(\.shared)?\.(get|number|flag|has|length)\("(\w+)"', source)
    assert len(asked) > 100
    for is_shared, method, name in asked:
        assert name + {"has": "?", "length": "#"}.get(method, "") in (SHARED_TRAITS if is_shared else known)


def test_a_qualifier_that_needs_a_feature_by_value_names_values_that_it_can_have():
    for family in every_family():
        for name, role in family.roles.items():
            if isinstance(role.needs, dict):
                assert role.needs.keys() <= set(family.qualifiers[name].samples), (family.name, name)
