"""The steps of `heteromed demo` that are not verbs of the API."""

import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

from heteromed.api import HeteroMed, Loaded
from heteromed.publishing.catalogue import all_models
from heteromed_cypher.errors import InputError
from heteromed_cypher.schema import SIMULATED_DATASET, TASKS
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")


def load_simulated_hospital[Table](hm: HeteroMed[Table], stays: int) -> Loaded[Table]:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
        # The server takes longest to start, so everything else is made ready meanwhile.
        starting = pool.submit(lambda: hm.graph)
        from heteromed.simulation import simulate

        simulate(folder := Path(scratch) / "simulated-hospital", stays, seed=0)
        for module in ("heteromed.loading", "heteromed.training", "heteromed.sampling.gds"):
            import_module(module)
        datasets = set(starting.result().read(statement("status/loads")).column("dataset"))
        if real := sorted(datasets - {SIMULATED_DATASET}):
            raise InputError(
                f"This database holds other records ({', '.join(real)}), which simulated ones must not join. "
                "Run the demo with another --home, and without NEO4J_URI."
            )
        return hm.load("mimic3", folder)


def train_unless_current[Table](hm: HeteroMed[Table]) -> None:
    current = {model.task for model in all_models(hm.graph) if model.active and not model.stale}
    for task in (task for task in TASKS if task not in current):
        hm.train(task=task)


def pick_stay[Table](hm: HeteroMed[Table]) -> tuple[str, list[str], str]:
    """The first held-out stay with a few symptoms, its diagnoses' codes, and its patient."""
    stay, codes, patient = hm.graph.read(statement("status/demo_stay")).values[0]
    return stay, codes, patient
