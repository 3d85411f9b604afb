"""A simulated hospital in MIMIC-III form, for the demo, tests and benchmarks. No record is a real person's."""

from pathlib import Path

import numpy as np

from heteromed.simulation.clinic import PAPER_SCALE, Clinic
from heteromed.simulation.stays import draw_events, draw_stays
from heteromed.simulation.tables import mimic_tables
from heteromed_cypher.errors import InputError
from heteromed_loaders.sources.mimic3 import SIMULATION_MARKER


def simulate(folder: Path, stays: int, seed: int = 0) -> None:
    marker = folder / SIMULATION_MARKER
    if folder.exists() and any(folder.iterdir()) and not marker.exists():
        raise InputError(
            f"{folder} holds other files, which could be overwritten. Name a new or empty folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    marker.write_text(
        f"These records are simulated, and describe no real person.\nstays: {stays}\nseed: {seed}\n"
    )
    random = np.random.default_rng(seed)
    clinic = Clinic(scale=min(stays / PAPER_SCALE, 1))
    admissions = draw_stays(stays, random)
    for name, table in mimic_tables(clinic, admissions, draw_events(clinic, admissions, random), random):
        table.write_csv(
            folder / f"{name}.csv.gz",
            compression="gzip",
            compression_level=1,
            quote_style="non_numeric",
            datetime_format="%Y-%m-%d %H:%M:%S",
        )
