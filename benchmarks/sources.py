"""Each format's rate of reading beside MIMIC-III's, and the memory that MIMIC-IV's largest table takes."""

import json
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from isal import igzip

from benchmarks.bench import Bench, cli
from benchmarks.measure import Row, Side, apart
from heteromed.loading import Load
from heteromed.simulation.clinic import PAPER_SCALE

_ROWS_FOR_EACH_STAY = 150
_FULL_LAB_ROWS = 158_374_764
_UUID = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class Sample:
    format: str
    folder: str
    # The tables that the source reads, and the columns whose ids must differ in each copy.
    tables: str
    ids: str

    def files(self, data: Path) -> list[Path]:
        paths = sorted((data / self.folder).rglob("*.*"))
        return [path for path in paths if re.fullmatch(self.tables, path.name.split(".")[0], re.IGNORECASE)]


_MIMIC = "admissions|patients|diagnoses_icd|labevents|d_labitems"
_WHOLE_MIMIC = f"{_MIMIC}|microbiologyevents|prescriptions|procedures_icd"
_OMOP = "person|concept|(visit|condition|procedure)_occurrence|drug_exposure|measurement|observation"
_EICU = "patient|diagnosis|lab|physicalExam|pastHistory|note|microLab|medication|treatment"
_SYNTHEA = "patients|encounters|conditions|observations|medications|procedures|immunizations"
_SAMPLES = (
    Sample("mimic3", "mimic-iii-demo", _WHOLE_MIMIC, "subject_id|hadm_id"),
    Sample("mimic4", "mimic-iv-demo", _WHOLE_MIMIC, "subject_id|hadm_id"),
    Sample("eicu", "eicu-demo", _EICU, "patientunitstayid|patienthealthsystemstayid|uniquepid"),
    Sample("omop", "omop-synthea27nj", _OMOP, "person_id|visit_occurrence_id"),
    Sample("meds", "mimic-iv-demo-meds", "0|codes|subject_splits", "subject_id|hadm_id"),
    Sample("synthea", "synthea-csv", _SYNTHEA, "Id|PATIENT|ENCOUNTER"),
)


def sources(bench: Bench) -> Iterator[Row]:
    """Files to checked tables. The writer is the same for all, so it is left out."""
    wanted = bench.stays * _ROWS_FOR_EACH_STAY
    mimic3 = None
    for sample in _SAMPLES:
        folder, rows = _repeated(bench, sample, wanted)
        ours = apart(_read, sample.format, folder)
        shutil.rmtree(folder)
        check = f"{rows:,} rows, {rows / ours.seconds:,.0f} a second, {rows / ours.work:,.0f} a CPU second"
        if mimic3 is None:
            mimic3 = ours.seconds / rows
            yield Row("reading mimic3", ours, check=check)
        else:
            yield Row(
                f"reading {sample.format}", ours, "mimic3, as many rows", Side(mimic3 * rows), "0.33x", check
            )
    folder, resources = _repeated_fhir(bench, wanted // 20)
    ours = apart(_read, "fhir", folder)
    shutil.rmtree(folder)
    yield Row(
        "reading fhir", ours, check=f"{resources:,} resources, {resources / ours.seconds:,.0f} a second"
    )


def mimic4_labs(bench: Bench) -> Iterator[Row]:
    """--stays sets the size: at its default the lab table has the rows of release 3.1, and at 4664 a tenth."""
    sample = Sample("mimic4", "mimic-iv-demo", _MIMIC, "subject_id|hadm_id")
    folder, rows = _repeated(bench, sample, _FULL_LAB_ROWS * bench.stays // PAPER_SCALE, of="labevents")
    with bench.empty_home() as home:
        ours = cli(home, "load", "mimic4", folder, "--format", "json")
    shutil.rmtree(folder)
    loaded = {row["item"]: row["count"] for row in json.loads(ours.work) if row["section"] == "loaded"}
    check = f"{rows:,} gzipped lab rows, {loaded['stays']:,} stays, {loaded['lab']:,} lab links"
    yield Row("loading MIMIC-IV's labs", ours, target="6,000 MB", check=check)


def _read(format: str, folder: Path) -> Side:
    started, cpu = time.perf_counter(), time.process_time()
    Load.read(format, [folder])
    return Side(time.perf_counter() - started, work=time.process_time() - cpu)


def _repeated(bench: Bench, sample: Sample, wanted: int, of: str = "") -> tuple[Path, int]:
    """Enough copies of a sample, each with ids of its own, for so many rows in the tables named like `of`."""
    folder = bench.work / f"repeated-{sample.format}"
    shutil.rmtree(folder, ignore_errors=True)
    tables = {
        path: pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, infer_schema=False)
        for path in sample.files(bench.data)
    }
    ids = {
        path: [name for name in table.columns if re.fullmatch(sample.ids, name)]
        for path, table in tables.items()
    }
    rows = sum(len(table) for path, table in tables.items() if ids[path] and of in path.name)
    copies = -(-wanted // rows)
    for path, table in tables.items():
        target = folder / path.relative_to(bench.data / sample.folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        parts = (_copy(table, ids[path], number) for number in range(copies))
        if not ids[path]:
            shutil.copyfile(path, target)
        elif path.suffix == ".parquet":
            pl.concat(parts).write_parquet(target)
        else:
            with igzip.open(target, "wb", compresslevel=1) as file:
                for number, part in enumerate(parts):
                    file.write(part.write_csv(include_header=number == 0).encode())
    return folder, rows * copies


def _copy(table: pl.DataFrame, ids: list[str], number: int) -> pl.DataFrame:
    return table.with_columns(
        (pl.col(id).cast(pl.String) + f"{number:05}").cast(table[id].dtype) for id in ids
    )


def _repeated_fhir(bench: Bench, wanted: int) -> tuple[Path, int]:
    folder = bench.work / "repeated-fhir"
    folder.mkdir(exist_ok=True)
    paths = (bench.data / "fhir-bulk-10-patients").glob("[A-Z]*.ndjson.gz")
    texts = {path.name: igzip.decompress(path.read_bytes()) for path in paths}
    resources = sum(text.count(b"\n") for text in texts.values())
    copies = -(-wanted // resources)
    for name, text in texts.items():
        with igzip.open(folder / name, "wb", compresslevel=1) as file:
            for number in range(copies):
                file.write(_UUID.sub(rb"\g<0>-%d" % number, text))
    return folder, resources * copies


STAGES = (sources, mimic4_labs)
