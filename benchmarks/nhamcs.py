"""Ranking quality on NHAMCS: 2016 to 2018 fit, and 2019 tests."""

import time
from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_matrix

import heteromed
from benchmarks.bench import Bench
from benchmarks.measure import Row, Side, apart, timed
from benchmarks.unsupervised import equal_quality
from heteromed.models.data import Stays, TrainingData
from heteromed.models.metrics import hits_of, ranker_hits, summary
from heteromed.models.ranker import top_columns
from heteromed.models.settings import Settings
from heteromed.sampling.links import pull_links, pull_stays
from heteromed.sampling.training_data import pull_training_data
from heteromed.training import fit
from heteromed_cypher.schema import FINDINGS, KINDS, TEST

_WANTED = 0.355
# Chosen on validation stays for a quick start. The defaults are for the best end.
_QUICK = Settings(dimensions=128, learning_rate=0.008, dropout=0.3)
_CPU = torch.device("cpu")


def _load(bench: Bench, hm) -> None:
    folder = bench.data / "nhamcs-ed"
    hm.load("table", *folder.glob("nhamcs_ed_201[678].csv.gz"), mapping="nhamcs", split="fit")
    hm.load("table", folder / "nhamcs_ed_2019.csv.gz", mapping="nhamcs", split="test")


def time_to_quality(bench: Bench) -> Iterator[Row]:
    with bench.empty_home() as home, heteromed.connect(home) as hm:
        _load(bench, hm)
        data = pull_training_data(hm.graph, Settings())
        pulled = pull_links(hm.graph.read, pull_stays(hm.graph.read, TEST, ())[1], list(KINDS), None)
        test = pulled.as_stays(data.vocabulary)[pulled.codes > 0]
        yield from equal_quality(data, home, bench.pyhealth_python)
    peer = apart(_lightgbm, data, test)
    for name, settings in (("default settings", Settings()), ("quick settings", _QUICK)):
        ours = apart(_ours, data, test, settings)
        check = f"MAP@10 {ours.work:.3f} against {peer.work:.3f}"
        yield Row(f"time to MAP@10 of {_WANTED}, {name}", ours, "LightGBM for each code", peer, "30x", check)


def _ours(data: TrainingData, test: Stays, settings: Settings) -> Side:
    """A fit with a look at the test stays after each epoch. Only the last look is on the clock."""
    side, started = Side(), time.perf_counter()

    def enough(ranker) -> bool:
        nonlocal started
        with timed() as look:
            side.work = summary(ranker_hits(ranker, test), test.codes)["map@10"]
        side.seconds = time.perf_counter() - started
        started += look.seconds
        return side.work >= _WANTED

    fit(data, settings, _CPU, enough)
    return side


def _lightgbm(data: TrainingData, test: Stays) -> Side:
    """A model for each code seen 40 times. The others keep their prevalence."""
    import lightgbm

    columns, first = np.flatnonzero(data.vocabulary.of_kinds(FINDINGS)), data.vocabulary.first_diagnosis
    train, held_out = (csr_matrix(stays.links[:, columns], dtype=np.float32) for stays in (data.train, test))
    truth = data.train.links[:, first:].tocsc()
    settings = {
        "objective": "binary",
        "learning_rate": 0.05,
        "num_leaves": 15,
        "lambda_l2": 10,
        "verbose": -1,
    }
    with timed() as side:
        scores = np.tile(data.diagnosis_counts / len(data.train), (len(test), 1))
        binned = lightgbm.Dataset(train, params=settings, free_raw_data=False).construct()
        for code in np.flatnonzero(data.diagnosis_counts >= 40):
            binned.set_label(truth[:, [code]].toarray().ravel())
            scores[:, code] = lightgbm.train(settings, binned, 150).predict(held_out)
        side.work = summary(hits_of(test, top_columns(scores, 10) + first), test.codes)["map@10"]
    return side


def least_stays(bench: Bench) -> Iterator[Row]:
    """What the minimum count of a metapath's pairs does to quality on validation stays."""
    with bench.empty_home() as home, heteromed.connect(home) as hm:
        _load(bench, hm)
        for least in (1, 2, 5):
            with timed() as side:
                pairs = hm.build_metapaths(min_stays=least)["pairs"].sum()
            data = pull_training_data(hm.graph, Settings())
            merit = fit(data, Settings(), _CPU).validation_map
            placed = len(np.unique(data.walks["symp-diag"][:, 1]))
            check = f"{pairs:,} pairs; {placed:,} diagnoses in symp-diag walks; validation MAP@10 {merit:.4f}"
            yield Row(f"NHAMCS metapaths, --min-stays {least}", side, check=check)
