"""From files to the first answer, and the small commands, through the CLI."""

import statistics
from collections.abc import Iterator
from pathlib import Path

import torch

import heteromed
from benchmarks import inputs
from benchmarks.bench import Bench, cli, erase
from benchmarks.measure import Row, Side, apart, timed
from heteromed.models.settings import Settings
from heteromed.publishing.catalogue import finish
from heteromed.publishing.publish import publish
from heteromed.sampling.training_data import pull_training_data
from heteromed.training import fit
from heteromed_cypher.writing import sole_writer

STAY = "20000001"


def pipeline(bench: Bench) -> Iterator[Row]:
    files, home = bench.files, bench.home
    erase(home)
    yield Row("start a new server", Side(cli(home, "server", "start").seconds))
    yield Row(f"load {bench.stays:,} stays", load := cli(home, "load", "mimic3", files))
    yield Row("build the four metapaths", cli(home, "metapaths", "build"))
    training = apart(_train, home)
    yield from (Row(stage, side) for stage, side in training.work.items())
    yield Row("train, in all", training)
    yield Row("first rank", cli(home, "rank", STAY))
    yield Row("evaluate", cli(home, "evaluate"), target="10 s")
    yield Row("report", cli(home, "report", bench.work / "report.html", "--force"), target="60 s")
    yield Row("unchanged reload", cli(home, "load", "mimic3", files), "the first load", load, "3x")


def _train(home: Path) -> Side:
    hm = heteromed.connect(home)
    with timed() as whole, sole_writer(hm.graph, "benchmark"):
        with timed() as pulling:
            data = pull_training_data(hm.graph, Settings())
        with timed() as fitting:
            fitted = fit(data, Settings(), torch.device("cpu"))
        with timed() as publishing:
            finish(hm.graph, publish(hm.graph, fitted, data, None))
    whole.work = {
        "train: pull links and walks": pulling,
        f"train: fit, {len(fitted.history)} epochs": fitting,
        "train: publish": publishing,
    }
    return whole


def small_things(bench: Bench) -> Iterator[Row]:
    home = bench.hospital()

    def median(*words: object) -> Side:
        return Side(statistics.median(cli(home, *words).seconds for _ in range(5)))

    yield Row("`--help`", median("--help"), target="0.2 s")
    yield Row("`status`", median("status"), target="0.7 s")
    yield Row("`rank`", median("rank", STAY), target="0.7 s")
    yield Row("`rank --text`", median("rank", "--text", "three days of fever and cough"))
    times = []
    for number in range(5):
        events = ["symp,,fever", "symp,,cough", "lab,,51301:abnormal", "age,,65+", "diag,icd9cm,486"]
        (path := bench.work / "one.csv").write_text(
            "stay,kind,system,code\n" + "".join(f"new-{number},{it}\n" for it in events)
        )
        times.append(cli(home, "load", "events", path, "--split", "test").seconds)
    yield Row("load one more stay", Side(statistics.median(times)), target="2 s")
    with heteromed.connect(home) as hm:
        hm.graph.write("MATCH (n:Stay|Patient) WHERE n.id STARTS WITH 'new-' DETACH DELETE n")


def full_size_mimic(bench: Bench) -> Iterator[Row]:
    folder = inputs.repeated_demo(bench.work, bench.data / "mimic-iii-demo", 366)
    with bench.empty_home() as home:
        yield Row(
            "load the demo 366 times over: 27.8M lab rows", cli(home, "load", "mimic3", folder), target="3 GB"
        )
