import csv
import json
import random
import stat
from functools import partial
from types import SimpleNamespace

import polars as pl

from heteromed.server.home import Home
from heteromed_loaders.reduction import reduce_files
from heteromed_loaders.sources import reader_for

EVENT_HEADER = ["patient", "stay", "start", "kind", "system", "code", "hour"]
DISEASES = {
    "I50.9": ["edema", "dyspnea", "bnp:high"],
    "I21.4": ["chest pain", "sweating", "troponin:high"],
    "J18.9": ["cough", "fever", "wbc:high"],
    "N39.0": ["dysuria", "fever", "nitrite:high"],
    "K35.80": ["belly pain", "nausea", "crp:high"],
}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def wipe(hm):
    hm.graph.write("MATCH ()-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS OF 50000 ROWS")
    for name in hm.graph.read("SHOW VECTOR INDEXES YIELD name").column("name"):
        hm.graph.write(f"DROP INDEX {name}")
    hm.graph.write("MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS")


def small_home(folder, heap="1g"):
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / "neo4j.conf").write_text(
        f"server.memory.heap.max_size={heap}\nserver.memory.pagecache.size=256m\n"
    )
    return Home(folder)


def run_of(home):
    return json.loads((home.folder / "server.json").read_text())


def server_pid(home):
    home.address()
    return run_of(home)["pid"]


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def load_rows(hm, folder, rows, header=EVENT_HEADER, **options):
    return hm.load("events", write_csv(folder / "events.csv", header, rows), **options)


def clinic_rows(patients=120, seed=0):
    """Events of a tiny clinic. Symptoms are known on arrival, and labs after 30 hours."""
    dice = random.Random(seed)
    rows = []
    for patient in range(patients):
        for visit in range(1 + patient % 2):
            stay = [f"p{patient}", f"s{patient}-{visit}", f"2020-0{visit + 1}-15"]
            for code in dice.sample(sorted(DISEASES), dice.choice([1, 1, 2])):
                first, second, lab = DISEASES[code]
                rows += [[*stay, "diag", "icd10cm", code, ""], [*stay, "pres", "", f"drug for {code}", ""]]
                rows += [[*stay, "symp", "", first, 0], [*stay, "lab", "", lab, 30]]
                rows += [[*stay, "symp", "", second, 0]] * (dice.random() < 0.6)
            rows.append([*stay, "gender", "", "FM"[patient % 3 == 0], ""])
    return rows


def snapshot(hm):
    """Every node and relationship, in a form that does not depend on internal ids."""
    nodes = hm.graph.read("MATCH (n) RETURN labels(n), properties(n)").values
    links = hm.graph.read("MATCH (a)-[r]->(b) RETURN a.id, type(r), b.id, properties(r)").values
    return sorted(repr((sorted(labels), sorted(it.items()))) for labels, it in nodes) + sorted(
        repr((*ends, sorted(it.items()))) for *ends, it in links
    )


def records_snapshot(hm):
    """The same without the bookkeeping, which does remember how the records arrived."""
    return [line for line in snapshot(hm) if not line.startswith(("(['Meta']", "(['Load']"))]


def embeddings(hm):
    return dict(
        hm.graph.read("MATCH (c:Concept) WHERE c.embedding IS NOT NULL RETURN c.id, c.embedding").values
    )


def counts(loaded, section):
    rows = loaded.counts[loaded.counts["section"] == section]
    return rows.groupby("item")["count"].sum().to_dict()


def reduced(format, *paths, dates=None, spark=None, **options):
    """A reduced load, with all its `stays` and `links` at hand."""
    records = reduce_files(partial(reader_for(format), paths=paths, **options), dates, spark=spark)
    return SimpleNamespace(**vars(records), **vars(records.shards.whole()))


def links_of(records):
    """{(stay, concept id): (hour, value, priority)} of reduced records."""
    links = records.links.with_columns(
        stay=records.stays["id"].gather(records.links["stay"]),
        concept=records.concepts["id"].gather(records.links["concept"]),
    )
    return {row[:2]: row[2:] for row in links.select("stay", "concept", "hour", "value", "priority").rows()}


def stay_of(records, id):
    return records.stays.row(by_predicate=pl.col("id") == id, named=True)
