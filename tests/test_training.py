"""Training from arrays alone, with no Neo4j."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from heteromed.models.metrics import average_precision, hits_of, ranker_hits, summary
from heteromed.models.ranker import log_sum_exp, top_columns
from heteromed.models.settings import Settings
from heteromed.simulation.arrays import simulated_arrays
from heteromed.training import fit
from heteromed.training.bags import Bags, spread
from heteromed.training.loop import TRAINERS, with_defaults
from heteromed.training.skipgram import Noise, PathType, RowAdagrad, skipgram_step

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data():
    return simulated_arrays(2000)


@pytest.fixture(scope="module")
def fitted(data):
    return fit(data, Settings(), CPU)


def test_average_precision_of_the_papers_worked_example():
    hits = np.isin(np.arange(1, 11), [1, 2, 3, 5, 6, 9])[None]
    assert average_precision(hits, np.array([9]), 5)[0] == pytest.approx(0.76)


@given(st.lists(st.booleans(), min_size=1, max_size=10), st.integers(0, 5))
def test_metrics_are_shares_and_a_perfect_ranking_gets_one(hits, missed):
    codes = np.array([max(sum(hits) + missed, 1)])
    assert all(0 <= value <= 1 for value in summary(np.array([hits]), codes).values())
    assert summary(np.arange(10)[None] < codes, codes)["map@10"] == pytest.approx(1)


@given(st.integers(0, 1000), st.integers(1, 700), st.integers(1, 30))
def test_top_columns_are_those_of_a_full_sort(seed, columns, top):
    scores = np.random.default_rng(seed).normal(size=(3, columns))
    assert np.array_equal(top_columns(scores, top), np.argsort(-scores)[:, :top])


@given(st.lists(st.lists(st.integers(0, 5), max_size=4), min_size=1, max_size=6), st.randoms())
def test_bags_are_reordered_cut_and_differentiated_like_plain_lists(lists, random):
    order = np.array(random.choices(range(len(lists)), k=5))
    rows = np.array([row for bag in lists for row in bag], int)
    bags = Bags.of(np.cumsum([0, *map(len, lists)]), rows, CPU).reordered(order)[1:4]
    table = torch.arange(12.0).reshape(6, 2).requires_grad_()
    expected = torch.stack([table[lists[n]].sum(0) for n in order[1:4]])
    assert torch.equal(bags.sums(table), expected)
    of_sums = torch.arange(6.0).reshape(3, 2)
    assert torch.equal(
        spread(6, (bags, bags.weights, of_sums)), torch.autograd.grad(expected, table, of_sums)[0]
    )


def test_the_written_out_skipgram_gradient_is_autograds():
    class Recorder:
        table = torch.randn(9, 4, generator=torch.Generator().manual_seed(0))

        def update(self, rows, vectors, gradients):
            self.gradient = torch.zeros_like(self.table).index_add_(0, rows, gradients)

    rows, recorder = torch.tensor([0, 1, 1, 4, 5, 4, 6, 7, 4]), Recorder()
    skipgram_step(recorder, rows, pairs=3)
    table = recorder.table.clone().requires_grad_()
    sources, targets, negatives = table[rows].chunk(3)
    log_sigmoid = torch.nn.functional.logsigmoid
    true, false = (sources * targets).sum(1) - np.log(3), sources @ negatives.T - np.log(3)
    (-log_sigmoid(true).sum() - log_sigmoid(-false).sum()).backward()
    assert torch.allclose(recorder.gradient, table.grad, atol=1e-5)


def test_skipgram_steps_with_a_hundred_negatives_bring_pairs_together():
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    sources = random.integers(200, size=20_000)
    # Two in three targets are the source's own, and the others are by chance.
    targets = 200 + np.where(random.random(20_000) < 2 / 3, sources, random.integers(200, size=20_000))
    rows = RowAdagrad(torch.randn(400, 32) / 32, 0.05, 0.01)
    for batch in PathType.of(np.stack([sources, targets], 1), 0.75, CPU).draw(100, 500, 100, 1):
        skipgram_step(rows, batch, 500)
    nearest = (rows.table[:200] @ rows.table[200:].T).argmax(dim=1)
    assert (nearest == torch.arange(200)).float().mean() > 0.9


def test_negatives_are_drawn_by_degree_to_a_power():
    torch.manual_seed(0)
    drawn = Noise.of(np.repeat([2, 5], [16, 81]), 0.75, CPU).draw(50_000)
    assert set(drawn.tolist()) == {2, 5}
    assert (drawn == 2).float().mean() == pytest.approx(8 / (8 + 27), abs=0.01)


def test_the_papers_negatives_have_their_targets_type_and_its_type_weights_are_learned(data):
    settings = with_defaults(Settings(preset="paper"), data)
    assert (settings.dimensions, settings.batch_size, settings.negatives, settings.unsupervised_share) == (
        128,
        500,
        100,
        0.8,
    )
    trainer = TRAINERS["paper"](data, settings, CPU)
    kinds = np.concatenate([data.vocabulary.kinds, np.full(len(data.train), -1)])
    assert all(len(set(kinds[rows[500:]])) == 1 for rows in trainer.unsupervised_batches(200))
    trainer.epoch()
    assert trainer.ranker().weights["lab"] != trainer.ranker().weights["symp"]


def test_training_stops_on_validation_stays_and_beats_popularity(data, fitted):
    stays = data.validation
    commonest = np.argsort(-data.diagnosis_counts)[:10] + data.vocabulary.first_diagnosis
    popularity = summary(hits_of(stays, np.tile(commonest, (len(stays), 1))), stays.codes)["map@10"]
    assert len(fitted.history) < fitted.settings.epochs
    assert fitted.validation_map == pytest.approx(
        summary(ranker_hits(fitted.ranker, stays), stays.codes)["map@10"]
    )
    assert fitted.validation_map > 2 * popularity


def test_probabilities_add_up_to_the_codes_that_stays_carry(data, fitted):
    expected = sum(
        fitted.ranker.probabilities(it - log_sum_exp(it)).sum()
        for _, it in fitted.ranker.scores(data.validation.links)
    )
    assert expected == pytest.approx(
        data.validation.links[:, data.vocabulary.first_diagnosis :].nnz, rel=0.02
    )


@pytest.mark.parametrize("preset", TRAINERS)
def test_regularisation_follows_the_size_of_the_data(preset):
    decays = [TRAINERS[preset].defaults(stays)["weight_decay"] for stays in (100, 3000, 100_000)]
    assert decays[0] > decays[1] > decays[2] > 0


@pytest.mark.parametrize("preset", TRAINERS)
def test_an_epoch_keeps_every_tensor_on_the_device_and_never_reads_one(data, preset):
    """Meta tensors have no values: reading one, or mixing one with a CPU tensor, raises."""
    small = replace(data, train=data.train[:50])
    with np.errstate(divide="ignore"):
        trainer = TRAINERS[preset](small, with_defaults(Settings(preset=preset), small), torch.device("meta"))
    assert trainer.epoch().is_meta
