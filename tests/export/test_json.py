import json

import pytest

from gpudesc import decode
from tests.support import records, rules_of


def test_the_tables_suffice_to_pack_and_judge_the_vectors(run):
    (tables,) = records(run("export", "json"))
    assert tables["version"] == 1
    for vector in records(run("export", "vectors", "--count", 80)):
        assert (vector["version"], vector["legal"]) == (1, vector["rule"] is None)
        if not vector["value"]:
            continue
        (layout,) = (
            layout
            for form in tables["formats"]
            for layout in form["layouts"]
            if (form["format"], layout["kind"]) == (vector["format"], vector["kind"])
            and vector["target"] in layout["targets"]
        )
        value, codes, read = int(vector["value"], 16), {}, {}
        for field in layout["fields"]:
            places = [bit for low, high in field["bits"] for bit in range(low, high + 1)]
            code = codes[field["name"]] = sum((value >> bit & 1) << i for i, bit in enumerate(places))
            meaning = (
                {c["code"]: c["value"] for c in field["codes"]}.get(code) if field["codes"] else code * field["unit"]
            )
            read[field["name"]] = (
                meaning * 2 if meaning and field["doubled_by"] and read[field["doubled_by"]] else meaning
            )
        assert vector["fields"] in (None, read)

        def holds(test, codes=codes):
            return any(low <= codes[test["field"]] <= high for low, high in test["codes"])

        errors = [c for c in layout["constraints"] if c["severity"] == "error" and all(map(holds, c["where"]))]
        broken = [c for c in errors if not (c["allowed"] and holds(c["allowed"]))]
        fixed = value & (int(layout["constant_mask"], 16) | int(layout["reserved_mask"], 16)) == int(
            layout["constant_value"], 16
        )
        suits = any(not any(c["when"].items() <= mode.items() for c in broken) for mode in layout["modes"])
        assert vector["legal"] == (fixed and suits)


def test_vectors_are_seeded_and_take_constraints(run):
    def lines(seed):
        return run("export", "vectors", "--kind", "i8", "--target", "sm_110a", "--count", 20, "--seed", seed).stdout

    assert lines(1) == lines(1) != lines(2)
    for vector in map(json.loads, lines(1).splitlines()):
        assert (vector["kind"], vector["target"]) == ("i8", "sm_110a")
        if vector["value"]:
            assert rules_of(decode(vector["value"], kind="i8", target="sm_110a")[0].findings) == {vector["rule"]} - {
                None
            }


@pytest.mark.parametrize("arguments", ["rust", "c --seed 1", "vectors --count -1", "vectors --as smem --kind f16"])
def test_bad_usage(run, arguments):
    assert run("export", *arguments.split()).exit_code == 2
