"""The next visit: quality beside LightGBM on real histories, and code vectors beside Spark's."""

import os
import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array

import heteromed
from benchmarks.bench import Bench
from benchmarks.measure import Row, Side, apart, timed
from heteromed.models.settings import Settings
from heteromed.models.visits import VisitData, Visits
from heteromed.next_visit.baselines import markov
from heteromed.next_visit.classes import ClassMap
from heteromed.next_visit.evaluation import log_losses
from heteromed.next_visit.histories import Histories, patients_of, pull_histories, visit_data
from heteromed.training.code_vectors import word2vec
from heteromed.training.next_visit import fit_next_visit
from heteromed_cypher.schema import TEST

_HISTORIES = {
    "meps-icd9": "meps-visits/meps_icd9_hospital_2002_2015.csv.gz",
    "diabetes-130": "diabetes-130/diabetic_data.csv.gz",
}
_VISITS, _WORDS, _TOPICS, _DIMENSIONS = 1_000_000, 530, 20, 300


def next_visit(bench: Bench) -> Iterator[Row]:
    settings = Settings.checked(task="next-visit", classes="chapters")
    for mapping, file in _HISTORIES.items():
        with bench.empty_home() as home, heteromed.connect(home) as hm:
            hm.load("table", bench.data / file, mapping=mapping)
            read = hm.graph.read
            codebook, data = visit_data(
                hm.graph, settings, ClassMap.named("chapters"), *pull_histories(read, settings)
            )
            test = Histories.pulled(read, patients_of(read, TEST), settings).as_visits(codebook)
        ours, peer = apart(_ours, data, test, settings), apart(lightgbm, data, test)
        table = markov(data.train, test, test.windows)
        for earlier in (1, 2):
            among = test.depths[test.windows] >= earlier
            own, peers = (log_losses(side.work, test)[among].mean() for side in (ours, peer))
            right = [(it.argmax(axis=1) == test.targets)[among].mean() for it in (ours.work, table)]
            check = (
                f"{among.sum():,} visits; log loss {own:.4f} against {peers:.4f} ({own / peers - 1:+.1%}); "
                f"accuracy {right[0]:.4f} against the Markov table's {right[1]:.4f}"
            )
            yield Row(
                f"next visit after {earlier} or more, {mapping}",
                ours,
                "LightGBM",
                peer,
                "log loss -1%",
                check,
            )


def _ours(data: VisitData, test: Visits, settings: Settings) -> Side:
    with timed() as side:
        side.work = fit_next_visit(data, settings, torch.device("cpu"))[0].chances(test, test.windows)
    return side


def lightgbm(data: VisitData, test: Visits) -> Side:
    """On the whole history under several rates of forgetting, stopped on validation visits."""
    import lightgbm

    settings = {
        "objective": "multiclass", "num_class": test.class_count, "learning_rate": 0.05, "num_leaves": 15,
        "min_data_in_leaf": 50, "feature_fraction": 0.5, "lambda_l2": 10, "verbose": -1,
    }  # fmt: skip
    with timed() as side:
        train, watched = (
            lightgbm.Dataset(it.features(it.windows), it.targets) for it in (data.train, data.validation)
        )
        model = lightgbm.train(
            settings, train, 2000, [watched], callbacks=[lightgbm.early_stopping(20, verbose=False)]
        )
        side.work = model.predict(test.features(test.windows))
    return side


def code_vectors(bench: Bench) -> Iterator[Row]:
    ours, peer = apart(_our_vectors), apart(_spark_vectors)
    check = f"nearest code shares its topic: {_purity(ours.work):.0%} against {_purity(peer.work):.0%}"
    yield Row(f"word2vec, {_VISITS:,} visits", ours, "Spark MLlib", peer, "2x", check)


def _sentences() -> csr_array:
    """As many words as CCSR has. Seven in ten of a visit's come from its own topic, the word's number modulo 20."""
    random = np.random.default_rng(0)
    lengths = 1 + random.poisson(3, _VISITS)
    topics = np.repeat(random.integers(_TOPICS, size=_VISITS), lengths)
    topics = np.where(random.random(len(topics)) < 0.7, topics, random.integers(_TOPICS, size=len(topics)))
    odds = 1 / np.arange(1, _WORDS // _TOPICS + 1)
    words = topics + _TOPICS * random.choice(len(odds), len(topics), p=odds / odds.sum())
    return csr_array((np.ones(len(words), np.float32), words, np.append(0, lengths.cumsum())))


def _purity(vectors: np.ndarray) -> float:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (units @ units.T - 2 * np.eye(len(units))).argmax(axis=1)
    return (nearest % _TOPICS == np.arange(len(units)) % _TOPICS).mean()


def _our_vectors() -> Side:
    sentences = _sentences()
    with timed() as side:
        side.work = word2vec(sentences, _DIMENSIONS).numpy()
    return side


def _spark_vectors() -> Side:
    """One pass, its default, over sentences that are already in Spark's memory."""
    from pyspark.ml.feature import Word2Vec
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "4g")
    spark = builder.config(
        map={"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    ).getOrCreate()
    sentences = _sentences()
    texts = [it.tolist() for it in np.split(sentences.indices.astype(str), sentences.indptr[1:-1])]
    frame = spark.createDataFrame(pd.DataFrame({"words": texts})).cache()
    frame.count()
    with timed() as side:
        model = Word2Vec(
            vectorSize=_DIMENSIONS, windowSize=1, minCount=1, numPartitions=os.cpu_count(), inputCol="words"
        ).fit(frame)
    rows = sorted(model.getVectors().collect(), key=lambda row: int(row.word))
    side.work = np.array([row.vector.toArray() for row in rows])
    spark.stop()
    return side
