"""Programs that follow a release's docs keep working, and the pickles and baselines that it wrote keep opening."""

import base64
import json
import pickle

import attrs
import pytest

from gpudesc import DescriptorError, Finding
from gpudesc.intrinsics import Intrinsic, Parsed
from gpudesc.memory import TensorMap
from tests.promises.documented import documented
from tests.promises.record import BASELINE_KERNELS, RELEASES
from tests.promises.surface import LISTS, public_objects, python_names
from tests.promises.values import EXPRESSIONS, build

RECORDS = {path.stem: json.loads(path.read_text()) for path in sorted(RELEASES.glob("*.json"))}
PICKLES = [(name, *entry) for name, record in RECORDS.items() for entry in record["pickles"].items()]
each_release = pytest.mark.parametrize("release", RECORDS.values(), ids=RECORDS)


def takes_every_old_call(old, new):
    def positional(parameters):
        return [name for name, kind, _ in parameters if kind.startswith("POSITIONAL")]

    def required(parameters):
        return {name for name, _, is_required in parameters if is_required}

    def accepted(parameters):
        return {kind if kind.startswith("VAR") else name for name, kind, _ in parameters}

    same_order = positional(new)[: len(positional(old))] == positional(old)
    return same_order and accepted(old) <= accepted(new) and required(new) <= required(old)


def test_the_comparison_of_signatures_sees_each_kind_of_break():
    a, b = ["a", "POSITIONAL_OR_KEYWORD", True], ["b", "POSITIONAL_OR_KEYWORD", False]
    assert takes_every_old_call([a], [a, b])
    for broken in ([a], [b, a], [a, ["b", "KEYWORD_ONLY", False]], [a, b, ["c", "KEYWORD_ONLY", True]]):
        assert not takes_every_old_call([a, b], broken)


def test_only_what_the_docs_show_is_recorded():
    def optional(name, kind="POSITIONAL_OR_KEYWORD"):
        return [name, kind, False]

    surface = {
        "python": {
            "gpudesc.f": [optional("a"), optional("b"), optional("c"), optional("d", "KEYWORD_ONLY")],
            "gpudesc.Hidden": None,
            "gpudesc.Hidden.b": None,
        },
        "flags": [
            "gpudesc scan --no",
            "gpudesc scan --no-x VALUE",
            "gpudesc encode smem --a-b VALUE",
            "gpudesc x --a-b",
        ],
        "json_keys": ["scan[].b", "scan[].c.b", "export json.c"],
        "rules": ["smem.one", "smem.one-more"],
    }
    docs = "Hidden is prose. `gpudesc.f(b=1)`, `a_b`\n```sh\ngpudesc scan --no-x smem.one-more\n```"
    assert documented(surface, docs) == {
        "python": {"gpudesc.f": [optional("a"), optional("b")]},
        "flags": ["gpudesc scan --no-x VALUE", "gpudesc encode smem --a-b VALUE"],
        "json_keys": ["scan[].b", "export json.c"],
        "rules": ["smem.one-more"],
    }


@each_release
def test_python_names_and_their_parameters_remain(release):
    now = python_names()
    assert release["python"].keys() - now.keys() == set()
    for name, old in release["python"].items():
        if isinstance(old, list):
            assert takes_every_old_call(old, now[name]), name
        elif old is not None:
            assert now[name] == old, name


@each_release
@pytest.mark.parametrize("part", LISTS)
def test_flags_keys_and_names_remain(release, part):
    assert set(release[part]) - set(LISTS[part]()) == set()


def content(value):
    """What a program can see of a value, less the wording of findings, which may change."""
    if isinstance(value, Finding):
        return value.rule, value.severity
    if isinstance(value, DescriptorError):
        return type(value), content(value.findings), getattr(value, "index", None)
    if isinstance(value, dict):
        return {key: content(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [content(item) for item in value]
    if not attrs.has(type(value)) or isinstance(value, type):
        return value
    seen = {name: content(getattr(value, name)) for name in attrs.fields_dict(type(value)) if name[0] != "_"}
    for method in ("findings", "summary", "pack", "to_ptx"):
        if hasattr(value, method) and not (method == "pack" and isinstance(value, Intrinsic)):
            found = getattr(value, method)
            seen[method] = content(found() if callable(found) else found)
    if isinstance(value, Parsed):
        seen |= {dialect: translation(value, dialect) for dialect in ("llvm24", "ptx", "mlir")}
    return type(value), seen


def translation(parsed, dialect):
    try:
        return parsed.translate(dialect, prefix="c")
    except DescriptorError as error:
        return content(error.findings)


@pytest.mark.parametrize(("release", "expression", "stored"), PICKLES, ids=[f"{r} {e[:40]}" for r, e, _ in PICKLES])
def test_a_released_pickle_opens_whole(release, expression, stored):
    opened, fresh = pickle.loads(base64.b64decode(stored)), build(expression)
    if expression.startswith("list("):
        fresh = fresh[: len(opened)]  # An enum may gain members, at its end.
    assert content(opened) == content(fresh)
    assert content(pickle.loads(pickle.dumps(opened))) == content(fresh)


@pytest.mark.parametrize("release", [name for name, record in RECORDS.items() if "baseline" in record])
def test_a_released_baseline_opens_and_hides_its_findings(release, run, here):
    (here / "known.json").write_text(RECORDS[release]["baseline"])
    assert run("scan", "--strict", *BASELINE_KERNELS).exit_code == 1
    result = run("scan", "--strict", *BASELINE_KERNELS, "--baseline", "known.json")
    assert (result.exit_code, "nothing matches" in result.stdout) == (0, False)


def test_every_public_class_has_a_value_to_pickle():
    values = [build(expression) for expression in EXPRESSIONS]
    covered = {type(value[0] if type(value) is list else value) for value in values} | {Intrinsic, TensorMap}
    assert {thing for _, thing in public_objects() if isinstance(thing, type)} - covered == set()
