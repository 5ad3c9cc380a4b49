import doctest
import re

import nbclient
import nbformat
import pytest

from tests.docs.pages import PAGES, link_samples, refreshed
from tests.support import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_tables_and_command_output_are_current(page):
    assert page.read_text() == refreshed(page), "run: python -m tests.docs.pages"


@each_page
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    link_samples(tmp_path)
    source = "\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text(), re.S))
    examples = doctest.DocTestParser().get_doctest(source, {}, page.name, None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_runs_and_prints_what_it_shows(path):
    def outputs(notebook):
        cells = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
        return [("".join(o.get("text", "") for o in cell), [o.data for o in cell if "data" in o]) for cell in cells]

    stored, fresh = nbformat.read(path, as_version=4), nbformat.read(path, as_version=4)
    for module in stored.metadata.get("needs", []):
        pytest.importorskip(module)
    nbclient.NotebookClient(fresh, timeout=120, kernel_name="python3").execute()
    assert outputs(fresh) == outputs(stored)
