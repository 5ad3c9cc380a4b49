"""Every row of every boundary table gets exactly its verdict."""

import pytest

from tests.boundaries.table import all_tables


@pytest.mark.parametrize("table", all_tables(), ids=lambda table: table.name)
def test_each_row_gets_its_verdict(table):
    wrong = []
    for arguments, expected in table.rows:
        found = table.verdict(arguments)
        if found != expected:
            wrong.append(f"{arguments}: expected {sorted(expected)}, found {sorted(found)}")
    assert table.rows
    assert not wrong, "\n".join(wrong)
