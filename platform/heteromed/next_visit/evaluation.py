"""Next-visit models beside their baselines, on the natural mix of classes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from heteromed.evaluation.ablate import Trials, chosen_experiments
from heteromed.evaluation.intervals import Estimate, Resampler
from heteromed.evaluation.reliability import reliability
from heteromed.models.data import Floats, Mask
from heteromed.models.settings import EMBEDDINGS, Settings
from heteromed.models.visits import VisitData, Visits
from heteromed.next_visit.baselines import BASELINES
from heteromed.next_visit.classes import ClassMap
from heteromed.next_visit.forecasts import NextVisitModel
from heteromed.next_visit.histories import Histories, patients_of, pull_histories, visit_data
from heteromed.publishing.catalogue import Model
from heteromed_cypher.errors import InputError, NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Row, Rows
from heteromed_cypher.schema import TRAIN
from heteromed_cypher.statements import statement

TABLES = ("summary", "classes", "calibration")
_MOST_PATIENTS = 100_000
_HISTORIES = (1, 2, 5, 20)


class VisitComparison:
    """Models with the same cohort and classes."""

    def __init__(self, graph: Graph, models: Sequence[Model], split: str) -> None:
        self.lead, self.split = max(models, key=lambda model: (model.active, model.number)), split
        settings, opened = (
            self.lead.settings,
            {model.name: NextVisitModel.read(graph, model) for model in models},
        )
        self.model = opened[self.lead.name]
        held_out, train = (
            Histories.pulled(graph.read, patients_of(graph.read, it, _MOST_PATIENTS), settings)
            for it in (split, TRAIN)
        )
        self.visits = held_out.as_visits(self.model.codebook)
        windows, self.targets = self.visits.windows, self.visits.targets
        if not len(windows):
            raise NotFoundError(f"No {split} patient has repeat visits to score. Choose another --split.")
        self.resampler = Resampler(self.visits.patients[windows])
        self.chances = {
            name: it.forecaster.chances(held_out.as_visits(it.codebook), windows)
            for name, it in opened.items()
        }
        trained = train.as_visits(self.model.codebook)
        self.chances |= {
            name: baseline(trained, self.visits, windows) for name, baseline in BASELINES.items()
        }

    def summary(self) -> list[Row]:
        """`gain` is the row's log loss less that of the leading model."""
        windows = self.visits.windows
        subsets = {
            "all": windows >= 0,
            "after two or more": self.visits.depths[windows] > 1,
            "category changed": self.targets != self.visits.classes[windows],
        }
        rows = []
        for label, among in ((label, among) for label, among in subsets.items() if among.any()):
            found = {name: self._estimates(chances, among) for name, chances in self.chances.items()}
            for name, metrics in found.items():
                row: Row = {
                    "model": name,
                    "split": self.split,
                    "next_visits": label,
                    "visits": int(among.sum()),
                }
                for key, estimate in metrics.items():
                    row |= estimate.cells(key)
                gain = (metrics["log_loss"] - found[self.lead.name]["log_loss"]).cells("gain")
                rows.append(row | (dict.fromkeys(gain) if name == self.lead.name else gain))
        return rows

    def classes(self) -> list[Row]:
        return [
            {"model": name, "class": label, "visits": int(truth.sum())}
            | self.resampler.auroc(truth, chances[:, number]).cells("auroc")
            | self.resampler.means({"it": chances[truth].argmax(axis=1) == number}, truth)["it"].cells(
                "recall"
            )
            for number, label in enumerate(self.model.codebook.class_names)
            if 0 < (truth := self.targets == number).sum() < len(truth)
            for name, chances in self.chances.items()
        ]

    def calibration(self) -> list[Row]:
        """Of the chance given to the likeliest class."""
        return [
            {"model": name} | row
            for name, chances in self.chances.items()
            if name not in BASELINES
            for row in reliability(chances.max(axis=1), chances.argmax(axis=1) == self.targets)
        ]

    def _estimates(self, chances: Floats, among: Mask) -> dict[str, Estimate]:
        right = (chances.argmax(axis=1) == self.targets).astype(np.float64)
        found = self.resampler.means(
            {"accuracy": right[among], "log_loss": log_losses(chances, self.visits)[among]}, among
        )
        of_classes = [among & (self.targets == number) for number in np.unique(self.targets[among])]
        recalls = [self.resampler.means({"it": right[it]}, it)["it"] for it in of_classes]
        return {
            "accuracy": found["accuracy"],
            "balanced_accuracy": Estimate.mean(recalls),
            "log_loss": found["log_loss"],
        }


def log_losses(chances: Floats, visits: Visits) -> Floats:
    return -np.log(chances[np.arange(len(chances)), visits.targets].clip(1e-12))


def evaluate(graph: Graph, models: Sequence[Model], split: str, table: str) -> Rows:
    if table not in TABLES:
        raise InputError(f"Next-visit models have no table {table!r}. They have: {', '.join(TABLES)}.")
    alike: dict[object, list[Model]] = {}
    for model in models:
        classes = graph.read(statement("next_visit/classes"), name=model.name)
        alike.setdefault(repr((model.settings.where, classes.values)), []).append(model)
    rows = []
    for of_scope in alike.values():
        comparison = VisitComparison(graph, of_scope, split)
        suffix = f" (beside {comparison.lead.name})" if len(alike) > 1 else ""
        rows += [
            row | {"model": row["model"] + suffix * (row["model"] in BASELINES)}
            for row in getattr(comparison, table)()
        ]
    if not rows:
        raise NotFoundError(
            f"All next visits of {split} patients have one class, so there is nothing to tell apart."
        )
    return Rows.of(list(rows[0]), rows)


def ablate(
    graph: Graph,
    settings: Settings,
    forecast: Callable[[VisitData, Settings], Floats],
    seeds: int,
    only: Sequence[str],
) -> Rows:
    """`forecast` fits a model and gives its chances for the validation windows."""
    assert settings.classes
    experiments = chosen_experiments(only, ("embeddings", "history"))
    classes, histories = ClassMap.named(settings.classes), pull_histories(graph.read, settings)

    @cache
    def data_for(embedding: str | None) -> VisitData:
        return visit_data(graph, replace(settings, embedding=embedding), classes, *histories)[1]

    def merits(variant: Settings, seed: int) -> Floats:
        data = data_for(variant.embedding)
        return -log_losses(forecast(data, replace(variant, seed=settings.seed + seed)), data.validation)

    validation, whole = data_for(settings.embedding).validation, replace(settings, where=())
    if not len(validation.windows):
        raise NotFoundError("No validation patient has repeat visits, so there is nothing to compare on.")
    trials = Trials(merits, Resampler(validation.patients[validation.windows]), seeds)
    variants = {
        "embeddings": {f"{it}": replace(whole, embedding=it) for it in (settings.embedding, *EMBEDDINGS)},
        "history": {
            f"up to {it} visits": replace(whole, history=it) for it in (settings.history, *_HISTORIES)
        },
    }
    rows = [row for name in experiments for row in trials.compared(name, variants[name], "log_loss", sign=-1)]
    return Rows.of(list(rows[0]), rows)
