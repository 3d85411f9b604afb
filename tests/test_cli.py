import csv
import io
import json
import socket
import subprocess
import sys

import click
import pytest

from helpers import clinic_rows, load_rows, snapshot, write_csv
from heteromed.cli import main
from heteromed.server.home import own_server


def commands(group=main):
    for command in group.commands.values():
        yield command
        if isinstance(command, click.Group):
            yield from commands(command)


def assert_refused(result, message):
    assert result.exit_code != 0
    assert result.stdout == ""
    assert result.stderr.count("Error:") == 1
    assert message in result.stderr


@pytest.mark.parametrize("command", list(commands()), ids=lambda command: command.name)
def test_every_command_has_help_with_an_example(command):
    assert "heteromed " in command.help


def test_quick_commands_import_nothing_heavy(hospital):
    script = """
import sys
from heteromed.cli import main
for words in (["status"], ["rank", "20000001"]):
    main(["--home", sys.argv[1], *words], standalone_mode=False)
assert not {"torch", "pandas", "numpy", "polars"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, hospital.home.folder], check=True, capture_output=True)


def test_rows_come_as_json_csv_or_a_table_and_caveats_stay_out_of_them(hospital, cli):
    results = {
        format: cli(hospital, "rank", 20000001, "--format", format) for format in ("json", "csv", "table")
    }
    expected = hospital.rank(20000001)
    assert json.loads(results["json"].stdout) == expected.to_dict("records")
    assert [row["code"] for row in csv.DictReader(io.StringIO(results["csv"].stdout))] == list(
        expected["code"]
    )
    assert expected["name"][0] in results["table"].stdout.splitlines()[1]
    assert all("simulated" in result.stderr for result in results.values())


def test_named_queries_take_typed_parameters(hospital, cli):
    result = cli(
        hospital, "query", "rank", "--param", "stay=20000001", "--param", "top=3", "--format", "json"
    )
    assert json.loads(result.stdout) == hospital.rank("20000001", top=3).to_dict("records")
    assert_refused(cli(hospital, "query", "rank"), "--param 'stay=")


def test_text_from_data_stays_text(hm, cli, tmp_path):
    names = ["=1+1", "[bold]it's `x` {y} $z\"", "\x1b[2Jgone"]
    load_rows(
        hm,
        tmp_path,
        [["1", "symp", n, name] for n, name in enumerate(names)],
        ["stay", "kind", "code", "name"],
    )
    ask = ("query", "MATCH (s:Symptom) RETURN s.name AS name ORDER BY s.code", "--format")
    assert [row["name"] for row in json.loads(cli(hm, *ask, "json").stdout)] == names
    assert cli(hm, *ask, "csv").stdout.splitlines()[1] == "'=1+1"
    assert cli(hm, *ask, "table").stdout.splitlines()[1:] == [*names[:2], r"\x1b[2Jgone"]


def test_a_dry_run_shows_counts_samples_and_unused_columns(hm, cli, tmp_path):
    path = write_csv(
        tmp_path / "e.csv", ["stay", "kind", "code", "ward"], [[1, "lab", "k:high", "a"], [1, "lab", "", "a"]]
    )
    output = cli(hm, "load", "events", path, "--dry-run").stdout
    assert all(
        text in output for text in ("e.csv: no code", "k:high", "Unused columns of e.csv: ward", "dry run")
    )
    assert snapshot(hm) == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["load", "events", "absent.csv"], "absent.csv does not exist"),
        (["load", "mimic3", "."], "has no ADMISSIONS.csv"),
        (["load", "table", "--mapping", "absent"], "There is no mapping file"),
        (["load", "events", "x", "--split", "tset"], "Did you mean 'test'"),
        (["train"], "None of the"),
        (["train", "--inputs", "diag"], "--inputs cannot hold 'diag'"),
        (["train", "--where", "wrad=3"], "No stay has the property 'wrad'"),
        (["train", "--where", "age) DELETE n"], "Cannot read the condition"),
        (["train", "--dimensions", "0"], "--dimensions must be between"),
        (["train", "--margin", "2"], "Preset default has no --margin"),
        (["train", "--device", "cuda:99"], "--device cpu"),
        (["rank", "s0-0"], "heteromed train"),
        (["evaluate"], "heteromed train"),
        (["models", "drop", "x"], "There is no model"),
        (["query", "MATCH (n RETURN n"], "Neo4j refused the query"),
        (["query", "rnak"], "Did you mean 'rank'"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_bad_input_gives_one_message_and_leaves_the_graph_alone(hm, cli, tmp_path, words, message):
    load_rows(hm, tmp_path, [row for row in clinic_rows(10) if row[3] != "diag"])
    before = snapshot(hm)
    assert_refused(cli(hm, *words), message)
    assert snapshot(hm) == before


def test_unknown_things_are_explained(hospital, cli):
    assert_refused(cli(hospital, "rank", "nobody"), "There is no stay 'nobody'")
    assert_refused(cli(hospital, "rank", "--finding", "purple ears"), "knows no finding 'purple ears'")
    assert_refused(cli(hospital, "similar", "nothing at all"), "knows no stay or concept")
    assert_refused(cli(hospital, "rank", 20000001, "--model", "papr"), "Did you mean 'paper'")


def test_the_variables_point_commands_at_another_server(hm, hospital, cli):
    env = dict(line.split("=", 1) for line in cli(hospital, "server", "env").stdout.splitlines())
    assert list(env) == ["NEO4J_URI", "NEO4J_USERNAME", "NEO4J_PASSWORD"]
    assert cli(hm, "rank", 20000001, env=env).exit_code == 0
    assert_refused(
        cli(hm, "status", env=env | {"NEO4J_PASSWORD": "wrong"}), "Check NEO4J_USERNAME and NEO4J_PASSWORD"
    )
    assert_refused(
        cli(hm, "status", env=env | {"NEO4J_URI": "http://127.0.0.1"}), "NEO4J_URI is not an address"
    )
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        down = f"bolt://127.0.0.1:{reserved.getsockname()[1]}"
        assert_refused(cli(hm, "train", env=env | {"NEO4J_URI": down}), "cannot be reached")


def test_the_demo_runs_the_main_job_but_never_joins_real_records(hm, cli, tmp_path):
    output = cli(hm, "demo", "--stays", 200).stdout
    browser = "Browser of your own server" if own_server() else "/browser/"
    assert all(text in output for text in ("simulated", "popularity", "Before any finding", browser))
    load_rows(hm, tmp_path, clinic_rows(1))
    assert "holds other records" in cli(hm, "demo", "--stays", 200).stderr
