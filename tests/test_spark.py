"""Both engines give the same graph."""

import shutil

import pytest

from exports import write_tables
from helpers import links_of, records_snapshot, reduced, wipe
from heteromed import InputError
from test_omop_source import zoned_export
from test_synthea_source import TABLES

VISITS = '''visit,person,arrived,age,pulse,hx_copd,drugs,DX1,DX2,ward
1.0,007,2020-01-31 08:00,30,101,1," aspirin|heparin |",401.9,0389,"North, ""A"""
2,007,2020-03-01T09:30:00+01:00,31,60,0,,428.0,NA,"South
wing"
3,12,2021-11-25,70,,1,aspirin,486,,closed
'''
LABS = """visit;test;taken;result
1;sodium;2020-01-31 12:00:00;140
1;sodium;2020-01-31 09:00:00;
1;sodium;2020-01-31 10:30:00;131.5
9;sodium;2020-01-31 10:30:00;120
"""
MAPPING = """
file = "visits*.csv"
where = { ward = { not = ["closed"] } }
stay = { id = "visit", patient = "person", start = "arrived", age = "age", ward = "ward" }
hist = [{ columns = "hx_*", values = { 1 = "{column}" }, hour = 0 }]
vital = [{ columns = "pulse", bands = ["pulse:low", 60, "", 101, "pulse:high"] }]
symp = [{ columns = "drugs", separator = "|" }]
diag = [{ columns = "DX1..DX2", system = "icd9cm", names = "names.csv" }]
lab = [{ file = "labs.csv", join = { stay = "visit" }, columns = "test", hour = "taken", value = "result" }]
"""


needs_java = pytest.mark.skipif(not shutil.which("java"), reason="Spark needs a Java of its own.")


@needs_java
def test_both_engines_give_the_same_graph_and_report(hm, tmp_path):
    for name, text in {"visits [1].csv": VISITS, "labs.csv": LABS, "export.toml": MAPPING}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "names.csv").write_text("code,name\n486,Pneumonia\n", "utf-16")

    def load(engine):
        wipe(hm)
        loaded = hm.load("table", mapping=tmp_path / "export.toml", engine=engine)
        return records_snapshot(hm), loaded.counts.to_dict(), loaded.notes

    graph, counts, notes = load("polars")
    assert "('1', 'HAS_LAB', 'lab:local:sodium', [('hour', 1.0), ('value', 131.5)])" in graph
    assert load("spark") == (
        graph,
        counts,
        ["Spark could not read names.csv as it is, so this machine did.", *notes],
    )


@needs_java
@pytest.mark.soak
def test_both_engines_read_a_format_with_joins_and_history_alike(tmp_path):
    polars, spark = (
        reduced("synthea", write_tables(tmp_path, TABLES), spark=it) for it in (None, "local[1]")
    )
    assert ("c", "hist:snomed:59621000") in links_of(spark)
    assert (links_of(spark), spark.left_out, spark.notes) == (links_of(polars), polars.left_out, polars.notes)


@needs_java
def test_both_engines_keep_the_local_clock_of_omop(tmp_path):
    export = zoned_export(tmp_path / "csv", "America/Los_Angeles", "csv")
    typed = zoned_export(tmp_path / "parquet", "America/Los_Angeles", "parquet")
    (export / "measurement.csv").unlink()
    shutil.copy(typed / "measurement.parquet", export)
    for table in ("observation", "drug_exposure", "procedure_occurrence", "note"):
        (export / f"{table}.csv").unlink()
    polars, spark = (reduced("omop", export, spark=it) for it in (None, "local[1]"))
    assert (links_of(spark), spark.stays.rows(), spark.notes) == (
        links_of(polars),
        polars.stays.rows(),
        polars.notes,
    )


def test_a_master_needs_the_spark_engine(hm, tmp_path):
    with pytest.raises(InputError, match="needs --engine spark"):
        hm.load("events", tmp_path, master="local[1]")
