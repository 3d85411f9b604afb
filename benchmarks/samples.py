"""Every public sample of patient records: loaded by one command, trained and asked; and read by both engines."""

from collections.abc import Iterator
from pathlib import Path

import heteromed
from benchmarks.bench import Bench, cli
from benchmarks.measure import Row, Side, same, timed
from heteromed.loading import Load
from heteromed_cypher.schema import DIAGNOSIS_TASK, NEXT_VISIT_TASK

# The words after `load`, and the folders.
_SAMPLES = (
    ("mimic3", "mimic-iii-demo"),
    ("mimic4", "mimic-iv-demo mimic-iv-ed-demo"),
    ("mimic4", "mimic-iv-ed-demo"),
    ("meds", "mimic-iv-demo-meds"),
    ("eicu", "eicu-demo"),
    ("omop", "omop-synthea27nj"),
    ("fhir", "fhir-bulk-10-patients"),
    ("fhir", "fhir-synthea-bundles"),
    ("synthea", "synthea-csv"),
    ("table --mapping codiesp", "codiesp-en"),
    ("table --mapping diabetes-130", "diabetes-130"),
    ("table --mapping nhamcs", "nhamcs-ed"),
    ("table --mapping nhds", "nhds-2010"),
    ("table --mapping meps-icd9", "meps-visits"),
    ("table --mapping meps-icd10", "meps-visits"),
)
# Model-labelled.
_SOCIAL = (
    "employ|labor force|^stress$|social iso|social con|education|school|criminal|violence|housing|homeless"
)


def samples(bench: Bench) -> Iterator[Row]:
    for words, folders in _SAMPLES:
        # MEPS has no findings to rank diagnoses from.
        task = NEXT_VISIT_TASK if "meps" in words else DIAGNOSIS_TASK
        with bench.empty_home() as home:
            load = cli(home, "load", *words.split(), *(bench.data / it for it in folders.split()))
            train = cli(home, "train", "--task", task)
            check = f"load {load.seconds:.0f} s; {_first_answers(home, task)}"
        yield Row(f"{words} {folders}", Side(load.seconds + train.seconds), check=check)


def _first_answers(home: Path, task: str) -> str:
    with heteromed.connect(home) as hm:
        firsts = hm.predict(task=task, top=1)["name"].fillna("")
        stays = hm.query("MATCH (s:Stay) RETURN count(s)").iat[0, 0]
    commonest = firsts.value_counts(normalize=True).head(3)
    return (
        f"{stays:,} stays; ranked first: {'; '.join(f'{name} {share:.0%}' for name, share in commonest.items())}; "
        f"social: {firsts[firsts.str.contains(_SOCIAL, case=False)].value_counts().to_dict()}"
    )


def engines(bench: Bench) -> Iterator[Row]:
    """The samples are small, so Spark's time is nearly all its start and its plans."""
    for format, folders in (sample for sample in _SAMPLES if "--mapping" not in sample[0]):
        polars, spark = (_read(bench, format, folders, engine) for engine in ("polars", "spark"))
        check = same(polars, spark, "stays, links, concepts and rows left out")
        yield Row(f"reading {folders}", polars, "Spark", spark, check=check)


def _read(bench: Bench, format: str, folders: str, engine: str) -> Side:
    with timed() as side:
        reduced = Load.read(format, [bench.data / it for it in folders.split()], engine=engine).reduced
    whole = reduced.shards.whole()
    tables = whole.stays, whole.links.sort("stay", "concept"), reduced.concepts
    side.work = [table.hash_rows().implode().hash().item() for table in tables], reduced.left_out
    return side


STAGES = (samples, engines)
