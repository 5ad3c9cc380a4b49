"""`python -m tests.promises.record NAME` records a release: what its docs show, and the data that it stores.

A record, once committed, is never rewritten.
"""

import base64
import json
import pickle
import sys
import tempfile
from pathlib import Path

from click.testing import CliRunner

from gpudesc.cli import main
from tests.promises.documented import documented, user_docs
from tests.promises.surface import LISTS, python_names
from tests.promises.values import EXPRESSIONS, build
from tests.support import DATA

RELEASES = DATA / "releases"
# One kernel with a wrong descriptor, and one whose messages mention line numbers.
BASELINE_KERNELS = [str(DATA / "kernels" / "faulty_missing_version.ptx"), str(DATA / "slips" / "gemm_step_16.ptx")]


def baseline():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "baseline.json")
        CliRunner().invoke(main, ["scan", *BASELINE_KERNELS, "--write-baseline", str(path)], catch_exceptions=False)
        return path.read_text()


def record():
    pickles = {text: base64.b64encode(pickle.dumps(build(text))).decode() for text in EXPRESSIONS}
    lists = {name: sorted(set(find())) for name, find in LISTS.items()}
    return documented({"python": python_names(), **lists}, user_docs()) | {"pickles": pickles, "baseline": baseline()}


def _lines(part):
    """One entry a line, so that a record can be searched and reviewed."""
    if isinstance(part, dict):
        return "{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in part.items()) + "\n}"
    return json.dumps(part, indent=0)


def as_text(parts):
    return "{\n" + ",\n".join(f"{json.dumps(name)}: {_lines(part)}" for name, part in parts.items()) + "\n}\n"


if __name__ == "__main__":
    text = as_text(record())
    with open(RELEASES / f"{sys.argv[1]}.json", "x") as file:
        file.write(text)
