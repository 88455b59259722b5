"""The README's code runs, the manual's links hold, and every public name has an example."""

import inspect
import json
import re
import shlex

import pytest
from cli_helpers import read, run
from helpers import MOLECULES, ROOT, run_python

import kerasgraph as kg

README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("zoo/*/*.md"))]
MODULES = ["analysis", "data", "hub", "layers", "losses", "metrics", "models", "optimizers"]


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", README, re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_readmes_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert blocks("python")
    run_python("\n".join(blocks("python")))
    assert kg.load_model("model.keras").predict(["CCO"], verbose=0).shape == (1, 1)


@pytest.mark.slow
def test_the_readmes_commands(tmp_path, monkeypatch):
    """Its `make` targets are CI's own steps."""
    monkeypatch.chdir(tmp_path)
    table = "\n".join(["smiles,size", *(f"{smiles},{len(smiles)}" for smiles in MOLECULES)])
    for name in ("molecules.csv", "new.csv"):
        (tmp_path / name).write_text(table)
    for line in "".join(blocks("sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "kerasgraph":
            run(*arguments)
        elif program == "make":
            assert re.search(rf"^{arguments[0]}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert len(read(tmp_path / "predictions.csv")) == len(MOLECULES)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize("path", sorted(ROOT.glob("tutorials/*.ipynb")), ids=lambda path: path.stem)
def test_a_tutorial_is_stored_with_clean_outputs(path):
    cells = [cell for cell in json.loads(path.read_text())["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert [output for output in outputs if output.get("name") == "stderr"] == []
    assert not re.search(r"[\s\"']/(home|tmp|usr|Users)/", path.read_text())


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if page.name not in README] == []


@pytest.mark.parametrize("name", ["", *MODULES, "optimizers.schedules", "search"])
def test_public_names_have_examples(name):
    module = kg
    for part in filter(None, name.split(".")):
        module = getattr(module, part)
    values = {public: getattr(module, public) for public in module.__all__}
    documented = {k: v for k, v in values.items() if inspect.isclass(v) or inspect.isroutine(v)}
    assert [
        public for public, value in documented.items() if ">>>" not in (value.__doc__ or "")
    ] == []
