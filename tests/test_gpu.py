"""Training on CUDA. These need no Neo4j, nor its drivers: pytest --noconftest tests/test_gpu.py"""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

from heteromed.models.settings import EMBEDDINGS, Settings
from heteromed.models.visits import VisitData, Visits
from heteromed.simulation.arrays import simulated_arrays
from heteromed.training import fit
from heteromed.training.loop import TRAINERS
from heteromed.training.next_visit import Forecaster, fit_next_visit

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="This machine has no CUDA device."),
    pytest.mark.filterwarnings("error::UserWarning"),
]

CPU, GPU = torch.device("cpu"), torch.device("cuda")


@pytest.mark.parametrize("preset", TRAINERS)
def test_a_gpu_trains_as_well_as_a_cpu(preset):
    data = simulated_arrays(2000)
    on_cpu, on_gpu = (fit(data, Settings(preset=preset), device) for device in (CPU, GPU))
    assert on_gpu.validation_map == pytest.approx(on_cpu.validation_map, abs=0.03)


def visits_in_a_round(patients, seed):
    """Each patient has four visits, and nine in ten visits have the class after the last one's."""
    random = np.random.default_rng(seed)
    moves = np.where(random.random((patients, 4)) < 0.9, 1, 2)
    classes = ((random.integers(3, size=(patients, 1)) + moves.cumsum(axis=1)) % 3).ravel()
    numbers, links = np.arange(len(classes)), csr_array(np.eye(3, dtype=np.float32)[classes])
    return Visits(numbers // 4, numbers, numbers * 7.0, classes, links, links, links, links)


@pytest.mark.parametrize(
    ("preset", "embedding"), [("paper", "scratch"), *(("default", it) for it in EMBEDDINGS)]
)
def test_a_next_visit_model_from_a_gpu_learns_and_opens_on_a_cpu(preset, embedding):
    data = VisitData(visits_in_a_round(400, 0), visits_in_a_round(100, 1), [["a"], ["a"], ["b"]])
    settings = Settings.checked(
        task="next-visit", preset=preset, embedding=embedding, epochs=6, learning_rate=0.01, dimensions=8
    )
    trained, _ = fit_next_visit(data, settings, GPU)
    visits = data.validation
    # The paper's network learns from windows of two visits alone.
    windows = visits.windows[visits.depths[visits.windows] > 1]
    chances = Forecaster.from_bytes(trained.to_bytes(), 3, settings).chances(visits, windows)
    assert np.allclose(chances, trained.chances(visits, windows), atol=1e-5)
    assert np.array_equal(chances.argmax(axis=1), (visits.classes[windows] + 1) % 3)
