"""Large inputs, made once and kept in the work folder."""

import gzip
import shutil
from pathlib import Path

import polars as pl

from heteromed.simulation import simulate

_IDS = ("subject_id", "hadm_id", "icustay_id")


def simulated(work: Path, stays: int) -> Path:
    folder = work / f"simulated-{stays}"
    if not (folder / "NOTEEVENTS.csv.gz").exists():
        simulate(folder, stays)
    return folder


def repeated_demo(work: Path, demo: Path, times: int) -> Path:
    """The MIMIC-III demo, with new patient and stay ids for each copy."""
    folder = work / f"demo-x{times}"
    if folder.exists():
        return folder
    partial = folder.with_suffix(".part")
    partial.mkdir(parents=True, exist_ok=True)
    for source in demo.glob("*.csv.gz"):
        table = pl.read_csv(source, infer_schema=False)
        ids = [column for column in _IDS if column in table.columns]
        if not ids:
            shutil.copyfile(source, partial / source.name)
            continue
        with gzip.open(partial / source.name, "wb", compresslevel=1) as file:
            for copy in range(times):
                shifted = table.with_columns(pl.col(ids).cast(pl.Int64) + copy * 1_000_000)
                file.write(shifted.write_csv(include_header=copy == 0).encode())
    return partial.rename(folder)
