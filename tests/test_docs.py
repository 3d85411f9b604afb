"""The docs' examples work."""

import re
from pathlib import Path

import pytest

from helpers import links_of, reduced
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.sources.mapping import read_mapping

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_the_example_files_are_valid(tmp_path):
    (tmp_path / "events.csv").write_text(example("loading.md", "csv"))
    assert links_of(reduced("events", tmp_path / "events.csv"))["s1", "lab:local:troponin:high"] == (
        1.5,
        2.4,
        None,
    )
    (tmp_path / "mapping.toml").write_text(example("loading.md", "toml"))
    assert len(read_mapping(tmp_path / "mapping.toml").rules) == 6
    assert Lexicon(example("notes.md", "text")).meanings["temp", "spike"].concepts == ("fever",)


def test_the_example_query_answers(hospital):
    assert len(hospital.query(example("graph.md", "cypher"))) == 5
