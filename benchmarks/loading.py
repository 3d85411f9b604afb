"""Files into the graph, links into Neo4j, and metapaths, each beside the usual way."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

import heteromed
from benchmarks import inputs
from benchmarks.bench import Bench, cli
from benchmarks.measure import Row, Side, apart, command, same, timed
from heteromed.loading import Load
from heteromed.metapaths import DEFAULT_MIN_STAYS
from heteromed_cypher.schema import DEFAULT_METAPATHS, KINDS, Metapath
from heteromed_loaders.writer import plan_load, write_plan

_PROPERTIES = {"hour": "toFloat", "value": "toFloat", "priority": "toInteger"}
# A whole metapath in one transaction outgrows the default heap.
_PEER_SETTINGS = """
dbms.security.allow_csv_import_from_file_urls=true
server.memory.heap.max_size=14g
server.memory.pagecache.size=3g
db.memory.transaction.max=0
dbms.memory.transaction.total.max=0
"""
_LINK_TOTALS = """
MATCH (:Stay)-[r]->(:Concept)
RETURN type(r) AS type, count(r), count(r.hour), count(r.value), sum(r.priority) ORDER BY type
"""


def mimic_files(bench: Bench) -> Iterator[Row]:
    folder = inputs.repeated_demo(bench.work, bench.data / "mimic-iii-demo", 37)
    with bench.empty_home() as home:
        ours = cli(home, "load", "mimic3", folder, "--format", "json")
    ours.work = next(row["count"] for row in json.loads(ours.work) if row["item"] == "stays")
    peer = command(bench.pyhealth_python, "-P", Path(__file__).with_name("peer_pyhealth.py"), folder)
    # Our time includes starting Python; the peer's leaves out its imports.
    peer.seconds, peer.work = json.loads(peer.work.splitlines()[-1]).values()
    yield Row(
        "MIMIC-III demo x37",
        ours,
        "PyHealth",
        peer,
        "6x, 1/4 memory",
        same(ours, peer, f"{ours.work:,} stays"),
    )


def links_and_metapaths(bench: Bench) -> Iterator[Row]:
    with bench.empty_home() as home:
        our_links, our_pairs = apart(_write, home, bench.files), apart(_build, home)
    with bench.empty_home(_PEER_SETTINGS) as home:
        peer = apart(_load_csv, home, bench.files, bench.work)
        links = f"{sum(row[1] for row in our_links.work):,} links and their properties"
        yield Row("writing links", our_links, "LOAD CSV, MERGE", peer, "2x", same(our_links, peer, links))
        peer_pairs = apart(_match_and_merge, home)
    pairs = f"{sum(row[0] for row in our_pairs.work):,} pairs and their weights"
    yield Row(
        "four metapaths", our_pairs, "MATCH, MERGE", peer_pairs, "3x", same(our_pairs, peer_pairs, pairs)
    )


def _write(home: Path, files: Path) -> Side:
    graph, reduced = heteromed.connect(home).graph, Load.read("mimic3", [files]).reduced
    # Ours also writes the patients, stays and concepts, which the peer finds in place.
    with timed() as side:
        write_plan(graph, plan_load(graph, reduced, None))
    side.work = graph.read(_LINK_TOTALS).values
    return side


def _load_csv(home: Path, files: Path, work: Path) -> Side:
    graph, reduced = heteromed.connect(home).graph, Load.read("mimic3", [files]).reduced
    whole = reduced.shards.whole()
    write_plan(
        graph, plan_load(graph, replace(reduced, shards=[replace(whole, links=whole.links.clear())]), None)
    )
    concepts = reduced.concepts[whole.links["concept"]]
    links = whole.links.with_columns(
        concepts["kind"], stay=whole.stays["id"].gather(whole.links["stay"]), concept=concepts["id"]
    )
    side = Side()
    for (kind,), rows in links.sort("stay").group_by("kind"):
        properties = [name for name in _PROPERTIES if rows[name].count()]
        rows.select(pl.col("stay", "concept", *properties)).write_csv(path := work.resolve() / "links.csv")
        assignments = ", ".join(f"r.{name} = {_PROPERTIES[name]}(row.{name})" for name in properties)
        cypher = f"""
            LOAD CSV WITH HEADERS FROM $url AS row
            CALL (row) {{
              MATCH (s:Stay {{id: row.stay}}), (c:Concept {{id: row.concept}})
              MERGE (s)-[r:{KINDS[kind].link}]->(c) SET {assignments}
            }} IN TRANSACTIONS OF 20000 ROWS"""
        with timed() as part:
            graph.write(cypher, url=path.as_uri())
        side.seconds += part.seconds
    side.work = graph.read(_LINK_TOTALS).values
    return side


def _build(home: Path) -> Side:
    hm = heteromed.connect(home)
    with timed() as side:
        hm.build_metapaths()
    side.work = _pair_totals(hm.graph)
    return side


def _match_and_merge(home: Path) -> Side:
    graph = heteromed.connect(home).graph
    with timed() as side:
        for it in map(Metapath.named, DEFAULT_METAPATHS):
            cypher = f"""
                MATCH (a:{it.source.label})<-[:{it.source.link}]-(:TrainStay)-[:{it.target.link}]->(b:{it.target.label})
                WITH a, b, count(*) AS stays WHERE stays >= $least
                MERGE (a)-[r:{it.link}]->(b) SET r.stays = stays"""
            graph.write(cypher, least=DEFAULT_MIN_STAYS)
    side.work = _pair_totals(graph)
    return side


def _pair_totals(graph) -> list[tuple[int, int]]:
    links = [Metapath.named(name).link for name in DEFAULT_METAPATHS]
    return [graph.read(f"MATCH ()-[r:{link}]->() RETURN count(r), sum(r.stays)").values[0] for link in links]
