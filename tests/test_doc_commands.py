"""The docs' commands and programs run, in order, on the files that they name."""

import gzip
import re
import shlex
import shutil
from itertools import islice
from pathlib import Path

import pytest
from click.testing import CliRunner

from helpers import clinic_rows, load_rows, write_csv
from heteromed.cli import main
from heteromed.server.home import Home
from heteromed.simulation import simulate
from heteromed.training.stopping import Stopper
from test_docs import PAGES, blocks, example

ON_MIMIC = ("README", "graph", "models", "evidence", "report", "next-visit", "notes", "queries", "workbench")
ON_OTHER_FILES = ("loading", "sources", "results", "operations")
# Small fits, unless a command says otherwise.
BRIEF = {"train": {"dimensions": 8}, "ablate": {"dimensions": 8, "seeds": 2}}
ELSEWHERE = {
    "--engine spark": "test_spark.py",
    "heteromed demo": "test_cli.py",
    "server jars": "test_jars.py",
}


def commands(page):
    # The old backup must never be made again.
    kept = (block for block in blocks(page, "sh") if "tests/data/" not in block)
    lines = re.findall(r"^heteromed .*", "".join(kept), re.MULTILINE)
    return [line for line in lines if not any(words in line for words in ELSEWHERE)]


@pytest.fixture
def run(hm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HETEROMED_HOME", str(hm.home.folder))
    # Every fit ends after one epoch.
    is_done = Stopper.is_done
    monkeypatch.setattr(Stopper, "is_done", lambda *given: is_done(*given) or True)

    def run_all(lines, *more):
        assert lines
        for line in lines:
            words = shlex.split(line, comments=True)[1:]
            words = [name for word in words for name in (matches(word) if "[" in word else [word])]
            result = CliRunner().invoke(main, [*words, *more], default_map=BRIEF, catch_exceptions=False)
            assert result.exit_code == 0 and result.output, f"{line}\n{result.output}"

    return run_all


def matches(pattern):
    return sorted(map(str, Path().glob(pattern)))


def link(name, target):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).symlink_to(target)


def test_every_page_with_commands_is_run():
    assert {page.stem for page in PAGES if commands(page.stem)} <= {*ON_MIMIC, *ON_OTHER_FILES}


def test_the_way_from_the_mimic_demo_to_exports(run, hm, real_data):
    link("mimic-iii-demo", real_data("mimic-iii-demo"))
    Path("note.txt").write_text(text := "Chief Complaint:\nfever and cough, with a fuzzy head")
    run(commands("README")[:1])
    stays = hm.query("MATCH (s:Stay) RETURN s.id AS id")["id"]
    write_csv(Path("notes.csv"), ["stay", "text"], [[stay, text] for stay in stays])
    run(["heteromed load notes notes.csv"])
    # None of the demo's test patients comes back.
    load_rows(hm, Path(), clinic_rows(24), split="test")
    run([line for page in ON_MIMIC for line in commands(page) if "nhamcs" not in line])
    for program in (block for page in ON_MIMIC for block in blocks(page, "python")):
        exec(program, {"hm": hm})
    assert {"adults", "first-day"} <= set(hm.models()["name"])
    assert all(map(Path.exists, map(Path, ("report.html", "full.html", "mined.txt", "heart-failure.csv"))))


def test_each_way_of_loading(run, real_data):
    for name, sample in {
        "mimic-iii-demo": "mimic-iii-demo", "mimiciv/3.1": "mimic-iv-demo", "mimic-iv-ed/2.2": "mimic-iv-ed-demo",
        "eicu-crd/2.0": "eicu-demo", "cdm-export": "omop-synthea27nj", "my-meds": "mimic-iv-demo-meds",
        "bulk-export": "fhir-bulk-10-patients", "output/csv": "synthea-csv",
    }.items():  # fmt: skip
        link(name, real_data(sample))
    for folder in ("mimic-iv-note/2.2", "vocabulary", "exports"):
        Path(folder).mkdir(parents=True)
    header, *findings, diagnosis = example("loading.md", "csv").splitlines()
    visit = "visit,person,arrived,age,site,setting,complaint1,hx_gout,pulse,drugs,DX1,DX5"
    for name, text in {
        "findings.csv": "\n".join([header, *findings]),
        "diagnoses.csv": "\n".join([header, diagnosis]),
        "notes.csv": "stay,text\ns1,fever",
        "lab-ranges.csv": example("sources.md", "csv"),
        "my-export.toml": example("loading.md", "toml"),
        "exports/visits_1.csv": f"{visit}\nv1,p1,2020-01-31,70,north,emergency,cough,1,120,aspirin,J18.9,",
        "exports/labs.csv": "visit,test,flag,taken,result\nv1,crp,H,2020-01-31 09:00,80",
    }.items():
        Path(name).write_text(text)
    lines = [*commands("loading"), *commands("sources")]
    run([line.replace("100000", "300") for line in lines if " simulate " in line])
    # These samples share ids, so they cannot all be written to one graph.
    run([line for line in lines if " load " in line], "--dry-run")


def test_the_recipe_of_the_results(run, hm, real_data):
    for path in real_data("nhamcs-ed").glob("*.csv"):
        shutil.copy(path, path.name)
    for path in real_data("nhamcs-ed").glob("*.gz"):
        with gzip.open(path) as rows:
            Path(path.name).write_bytes(gzip.compress(b"".join(islice(rows, 60))))
    run(commands("results"))
    assert set(commands("README")[-4:-2]) <= set(commands("results"))
    assert list(hm.models()["preset"]) == ["paper", "default"]


@pytest.mark.managed
@pytest.mark.soak
def test_backing_up_and_erasing(run, hm):
    simulate(Path("hospital"), 30)
    hm.load("mimic3", "hospital")
    patient = hm.query("MATCH (p:Patient) RETURN min(p.id)").iat[0, 0]
    try:
        run([line.replace("10006", patient) for line in commands("operations")])
    finally:
        Home("copy").stop()
    assert hm.query("MATCH (s:Stay) RETURN s").empty
