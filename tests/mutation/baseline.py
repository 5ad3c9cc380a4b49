"""What the unmutated code does: its verdicts on the sweep, and which of its functions each table runs."""

import contextlib
import importlib
import sys
from typing import NamedTuple

from tests.boundaries.table import Row, tables_in
from tests.mutation.sweep import sweep


class Baseline(NamedTuple):
    """Of table `index` in `module`. `called` holds (file, function), and `mentioned` the global names in that code."""

    module: str
    index: int
    name: str
    rows: list
    sweep: list
    called: set
    mentioned: set


@contextlib.contextmanager
def code_that_runs():
    codes = set()
    sys.settrace(lambda frame, event, argument: codes.add(frame.f_code))
    yield codes
    sys.settrace(None)


def functions_of(codes):
    return {(code.co_filename, code.co_name) for code in codes}


def record(module, index, inputs_per_row):
    """Run this in a fork, so that no cache hides a call."""
    table, swept = tables_in(module)[index], []
    with code_that_runs() as codes:
        for row in table.rows:
            assert table.verdict(row.arguments) == row.verdict, f"{table.name} fails without any mutation on {row}"
        for arguments in sweep(table, tables_in(module), inputs_per_row * len(table.rows)):
            # A table's own function cannot build some inputs, such as an N of 12 in a field that counts eights.
            with contextlib.suppress(ValueError, TypeError, LookupError, OverflowError):
                swept.append(Row(arguments, table.verdict(arguments)))
    mentioned = {name for code in codes for name in code.co_names}
    return Baseline(module, index, table.name, table.rows, swept, functions_of(codes), mentioned)


def called_on_import():
    """Run this in a fork: it imports the package anew."""
    modules = [name for name in sys.modules if name.startswith("gpudesc")]
    for name in modules:
        del sys.modules[name]
    with code_that_runs() as codes:
        for name in modules:
            importlib.import_module(name)
    return functions_of(codes)
