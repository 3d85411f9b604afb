"""Pulling links and answering questions, on the trained hospital."""

import re
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import heteromed
from benchmarks.bench import Bench
from benchmarks.measure import Row, Side, apart, same, timed
from heteromed.sampling.gds import GdsClient
from heteromed.sampling.links import pull_links, pull_stays
from heteromed_cypher.catalogue import query_named, query_names
from heteromed_cypher.schema import KINDS, TRAIN

_ASKED = 100
_PREDICTED = 10_000
_REDUCE = """CALL (model, stay) {
  WITH model.padded_property AS property, stay,
    2 * model.padded_length * sqrt(reduce(sum = 0.0, x IN stay | sum + x * x)) AS scale
  MATCH (node:Diagnosis)
  WITH node, stay, scale, node[property] AS vector WHERE vector IS NOT NULL
  WITH node, 0.5 + reduce(sum = 0.0, i IN range(0, size(stay) - 1) | sum + stay[i] * vector[i]) / scale AS score
  ORDER BY score DESC
"""
_SCAN = """CALL (model, vector) {
  WITH model.sketch_property AS property, vector
  MATCH (other:Stay)
  WITH other, vector.similarity.cosine(vector, other[property]) AS score WHERE score IS NOT NULL
  RETURN other ORDER BY score DESC LIMIT 30
}
"""


def pulling(bench: Bench) -> Iterator[Row]:
    home = bench.hospital()
    ours, peer = apart(_pull, home), apart(_stream, home)
    yield Row(
        "pulling links", ours, "GDS `.stream`", peer, "20x", same(ours, peer, f"{ours.work[0]:,} links")
    )


def _pull(home: Path) -> Side:
    gds = GdsClient(heteromed.connect(home).graph)
    with timed() as side:
        pulled = pull_links(gds.read, pull_stays(gds.read, TRAIN, ())[1], list(KINDS), None)
    nodes = np.append(pulled.concepts.nodes, pulled.diagnoses.nodes)
    side.work = len(nodes), int(nodes.sum())
    return side


def project_training_links(gds: GdsClient, orientation: str = "NATURAL"):
    types = gds.read("MATCH (:TrainStay)-[r]->(:Concept) RETURN collect(DISTINCT type(r))").scalar()
    links = {name: {"orientation": orientation} for name in types}
    gds.read("CALL gds.graph.drop('bench', false) YIELD graphName RETURN 1")
    gds.read(
        "CALL gds.graph.project('bench', ['TrainStay', 'Concept'], $links) YIELD nodeCount RETURN 1",
        links=links,
    )
    return gds.client.graph.get("bench")


def _stream(home: Path) -> Side:
    gds = GdsClient(heteromed.connect(home).graph)
    projection = project_training_links(gds)
    with timed() as side:
        frame = gds.client.graph.relationships.stream(projection)
    projection.drop()
    side.work = len(frame), int(frame["targetNodeId"].sum())
    return side


def _stays(hm, count: int) -> list[str]:
    return hm.graph.read(
        "MATCH (s:Stay) RETURN s.id ORDER BY s.split = 'train', s.id LIMIT $n", n=count
    ).column("s.id")


def _median_query(hm, cypher: str, column: str) -> Side:
    stays = _stays(hm, _ASKED + 20)
    times, answers = [], []
    for stay in stays:
        with timed() as side:
            answers.append(hm.graph.read(cypher, stay=stay, top=10, where=[]).column(column))
        times.append(side.seconds)
    return Side(statistics.median(times[-_ASKED:]), work=answers[-_ASKED:])


def _with_peer(cypher: str, ours: str, peers: str) -> str:
    """The catalogue's query with only its search swapped."""
    swapped, count = re.subn(ours, peers, cypher, flags=re.DOTALL)
    assert count == 1
    return swapped


def answering(bench: Bench) -> Iterator[Row]:
    with heteromed.connect(bench.hospital()) as hm:
        rank = query_named("rank").text
        ours = _median_query(hm, rank, "code")
        peer = _median_query(hm, _with_peer(rank, r"CALL \(model, stay\) \{.*?score\n", _REDUCE), "code")
        yield Row(
            "top ten in Cypher", ours, "`reduce`", peer, "4x", same(ours, peer, f"top ten of {_ASKED} stays")
        )

        similar = query_named("similar_stays").text
        ours = _median_query(hm, similar, "stay")
        peer = _median_query(hm, _with_peer(similar, r"CALL db\.index.*?AS other\n", _SCAN), "stay")
        recall = np.mean([len(set(a) & set(b)) / len(b) for a, b in zip(ours.work, peer.work, strict=True)])
        yield Row("ten similar stays", ours, "exact scan", peer, "10x, recall .95", f"recall {recall:.3f}")


def catalogue(bench: Bench) -> Iterator[Row]:
    """Each query for held-out stays and for diagnoses from the commonest to the 400th."""
    with heteromed.connect(bench.hospital()) as hm:
        if "next-visit" not in list(hm.models()["task"]):
            hm.train(task="next-visit", epochs=1)
        stays = _stays(hm, 40)
        patients = hm.query(
            "MATCH (p)-[:HAS_STAY]->(s:Stay) WHERE s.id IN $ids RETURN p.id AS id", ids=stays
        )["id"]
        codes = hm.query(
            "MATCH (d:Diagnosis) RETURN d.code AS code ORDER BY COUNT { (d)<--() } DESC LIMIT 400"
        )["code"]
        for query in map(query_named, query_names()):
            times = []
            for stay, patient, code in zip(stays, patients, codes[::-1][9::10], strict=True):
                here = {"stay": stay, "stays": [stay], "patient": patient, "concept": code, "diagnosis": code}
                with timed() as side:
                    hm.graph.read(query.text, {key: here.get(key, it) for key, it in query.example.items()})
                times.append(side.seconds)
            slowest = f"slowest {max(times[10:]) * 1000:.0f} ms"
            yield Row(
                f"query `{query.name}`", Side(statistics.median(times[10:])), target="100 ms", check=slowest
            )


def predicting(bench: Bench) -> Iterator[Row]:
    home = bench.hospital()
    ours, peer = apart(_predict, home), apart(_rank_each, home)
    agree = np.mean([ours.work[stay] == codes for stay, codes in peer.work.items()])
    yield Row(
        f"`predict`, {len(ours.work):,} stays",
        ours,
        "`rank` for each",
        peer,
        "20x",
        f"{agree:.2%} of top tens",
    )


def _predict(home: Path) -> Side:
    hm = heteromed.connect(home)
    stays = _stays(hm, _PREDICTED)
    with timed() as side:
        frame = hm.predict(*stays)
    side.work = frame.groupby("stay")["code"].apply(list).to_dict()
    return side


def _rank_each(home: Path) -> Side:
    hm = heteromed.connect(home)
    stays = _stays(hm, _PREDICTED)
    with timed() as side:
        side.work = {stay: list(hm.rank(stay)["code"]) for stay in stays}
    return side
