"""`python -m tests.promises.record NAME` records a release. A record, once committed, is never rewritten."""

import base64
import json
import pickle
import sys

from tests.promises.surface import LISTS, python_names
from tests.promises.values import EXPRESSIONS, build
from tests.support import DATA

RELEASES = DATA / "releases"


def record():
    pickles = {text: base64.b64encode(pickle.dumps(build(text))).decode() for text in EXPRESSIONS}
    lists = {name: sorted(set(find())) for name, find in LISTS.items()}
    return {"python": python_names(), **lists, "pickles": pickles}


def _lines(part):
    """One entry a line, so that a record can be searched and reviewed."""
    if isinstance(part, dict):
        return "{\n" + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in part.items()) + "\n}"
    return json.dumps(part, indent=0)


if __name__ == "__main__":
    parts = ",\n".join(f"{json.dumps(name)}: {_lines(part)}" for name, part in record().items())
    with open(RELEASES / f"{sys.argv[1]}.json", "x") as file:
        file.write(f"{{\n{parts}\n}}\n")
