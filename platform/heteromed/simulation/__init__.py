"""A simulated hospital in MIMIC-III form, or a state's visits, for demos and tests. No record is a real person's."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from heteromed.simulation.clinic import PAPER_SCALE, Clinic
from heteromed.simulation.state import state_tables
from heteromed.simulation.stays import draw_events, draw_stays
from heteromed.simulation.tables import mimic_tables
from heteromed_cypher.errors import InputError, choices_hint
from heteromed_loaders.sources.mimic3 import SIMULATION_MARKER

# That many take about 15 GB.
_LARGEST_HOSPITAL = 1_000_000


def simulate(folder: Path, stays: int, seed: int = 0, form: str = "mimic3") -> None:
    forms = {"mimic3": _hospital_tables, "state": state_tables}
    if form not in forms:
        raise InputError(f"Unknown form {form!r}. {choices_hint(form, forms)}")
    marker = folder / SIMULATION_MARKER
    if folder.exists() and any(folder.iterdir()) and not marker.exists():
        raise InputError(
            f"{folder} holds other files, which could be overwritten. Name a new or empty folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    # Parts of an earlier, larger state would be loaded with the new ones.
    for part in folder.glob("state_ed_[0-9][0-9][0-9][0-9].csv.gz"):
        part.unlink()
    marker.write_text(
        f"These records are simulated, and describe no real person.\nstays: {stays}\nseed: {seed}\n"
    )
    for name, table in forms[form](stays, np.random.default_rng(seed)):
        table.write_csv(
            folder / f"{name}.csv.gz",
            compression="gzip",
            compression_level=1,
            quote_style="non_numeric" if form == "mimic3" else "necessary",
            datetime_format="%Y-%m-%d %H:%M:%S",
        )


def _hospital_tables(stays: int, random: np.random.Generator) -> Iterable[tuple[str, pl.DataFrame]]:
    if stays > _LARGEST_HOSPITAL:
        raise InputError(
            f"A hospital is simulated in memory, up to {_LARGEST_HOSPITAL:,} stays. "
            "For more, use `simulate --form state`."
        )
    clinic = Clinic(scale=min(stays / PAPER_SCALE, 1))
    admissions = draw_stays(stays, random)
    return mimic_tables(clinic, admissions, draw_events(clinic, admissions, random), random)
