"""The docs' examples work."""

import json
import re
import shlex
from pathlib import Path

import click
import pytest

from helpers import links_of, reduced
from heteromed.cli import main
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.sources.mapping import read_mapping

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    (path,) = (path for path in PAGES if path.stem == page)
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


def example(page, language):
    return blocks(Path(page).stem, language)[0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    for line in re.findall(r"^(?:\$ )?heteromed (.*)", page.read_text(), re.MULTILINE):
        command, words = main, shlex.split(re.split(r" [>|] ", line)[0], comments=True)
        while True:
            words = command.make_parser(context := click.Context(command)).parse_args(words)[1]
            if not isinstance(command, click.Group) or not words:
                break
            command, words = command.get_command(context, words[0]), words[1:]
            assert command, line


def test_the_commands_of_the_table_of_questions_answer(hospital, cli):
    stay = hospital.query("MATCH (s:Stay)-->(:Age {code: '65+'}) RETURN min(s.id)").iat[0, 0]
    page = (ROOT / "docs" / "queries.md").read_text().replace("142345", stay)
    lines = re.findall(r"^\| [^|]+ \| `([^`]+)` \| `hm\.", page, re.MULTILINE)
    assert len(lines) > 10
    # The others need another model, or stand for any query.
    for line in (it for it in lines if not re.search(r"--within|--task|\.\.\.", it)):
        result = cli(hospital, *shlex.split(line), "--format", "json")
        assert result.exit_code == 0 and json.loads(result.stdout), line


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
