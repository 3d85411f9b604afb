"""Which treatments, metapaths and inputs help, on validation stays. Nothing is written to the graph."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from heteromed.evaluation.intervals import Estimate, Resampler
from heteromed.evaluation.study import Study
from heteromed.models.data import Floats, Stays, TrainingData, drawn_walks, only_columns
from heteromed.models.metrics import average_precision, ranker_hits
from heteromed.models.ranker import Fitted
from heteromed.models.settings import Settings
from heteromed.progress import quietly
from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Row, Rows
from heteromed_cypher.schema import CANDIDATE_METAPATHS, DEFAULT_METAPATHS, DIAGNOSIS, VALIDATION

log = logging.getLogger("heteromed")

EXPERIMENTS = ("treatments", "metapaths", "inputs")


@dataclass(frozen=True)
class _Result:
    estimate: Estimate
    by_seed: Floats


class Trials[Variant]:
    """Runs each variant once for each seed. `merits` gives a number for each validation case; more is better."""

    def __init__(self, merits: Callable[[Variant, int], Floats], resampler: Resampler, seeds: int) -> None:
        if seeds < 2:
            raise InputError("--seeds must be 2 or more, or the noise cannot be told.")
        self._merits, self._resampler, self._seeds = merits, resampler, seeds
        self._results: dict[Variant, _Result] = {}

    def compared(
        self, experiment: str, variants: Mapping[str, Variant], metric: str, sign: int = 1
    ) -> list[Row]:
        """Each variant against the first. The best is recommended only if its gain exceeds the noise."""
        results = {
            label: self._result(f"{experiment}: {label}", variant) for label, variant in variants.items()
        }
        reference, rows = next(iter(results.values())), list[Row]()
        for label, result in results.items():
            gain = result.estimate - reference.estimate
            # Twice the standard error, from both the patients and the seeds.
            noise = 2 * np.sqrt(
                gain.draws.var() + (result.by_seed - reference.by_seed).var(ddof=1) / self._seeds
            )
            verdict = "within noise" if abs(gain.value) <= noise else "better" if gain.value > 0 else "worse"
            rows.append({
                "experiment": experiment, "variant": label, metric: sign * result.estimate.value, "gain": gain.value,
                "noise": float(noise), "verdict": verdict if rows else "reference", "recommended": False,
            })  # fmt: skip
        if better := [row for row in rows if row["verdict"] == "better"]:
            max(better, key=lambda row: row["gain"])["recommended"] = True
        return rows

    def _result(self, label: str, variant: Variant) -> _Result:
        if variant not in self._results:
            log.info("Trying %s.", label)
            with quietly():
                merits = np.stack([self._merits(variant, seed) for seed in range(self._seeds)])
            self._results[variant] = _Result(
                self._resampler.means({"it": merits.mean(axis=0)})["it"], merits.mean(axis=1)
            )
        return self._results[variant]


def chosen_experiments(only: Sequence[str], known: Sequence[str]) -> Sequence[str]:
    for name in only:
        if name not in known:
            raise InputError(f"Unknown experiment {name!r}. {choices_hint(name, known)}")
    return only or known


def ablate(
    graph: Graph,
    settings: Settings,
    fit: Callable[[TrainingData, Settings], Fitted],
    seeds: int,
    only: Sequence[str],
) -> Rows:
    experiments, study = chosen_experiments(only, EXPERIMENTS), Study(graph, settings, VALIDATION)
    data = study.data
    walks = drawn_walks(
        data.train, data.vocabulary, dict.fromkeys([*CANDIDATE_METAPATHS, *(settings.metapaths or ())])
    )

    def merits(variant: Settings, seed: int) -> Floats:
        kinds = {*variant.inputs, *variant.treatments, DIAGNOSIS.name}
        train = Stays(only_columns(data.train.links, data.vocabulary.of_kinds(kinds)), data.train.codes)
        walked = {name: walks[name] for name in variant.metapaths or () if set(name.split("-")) <= kinds}
        ranker = fit(
            replace(data, train=train, walks=walked), replace(variant, seed=settings.seed + seed)
        ).ranker
        return average_precision(ranker_hits(ranker, data.validation), data.validation.codes, 10)

    def present(kinds: Sequence[str]) -> tuple[str, ...]:
        return tuple(kind for kind in kinds if data.vocabulary.of_kinds([kind]).any())

    usual = tuple(
        name
        for name in (DEFAULT_METAPATHS if settings.metapaths is None else settings.metapaths)
        if name in walks
    )
    whole = replace(
        settings,
        inputs=present(settings.inputs),
        treatments=present(settings.treatments),
        metapaths=usual,
        where=(),
    )
    trials = Trials(merits, study.resampler, seeds)
    rows = [row for name in experiments for row in _experiment(name, trials, whole, list(walks))]
    return Rows.of(["experiment", "variant", "map@10", "gain", "noise", "verdict", "recommended"], rows)


def _experiment(name: str, trials: Trials[Settings], whole: Settings, metapaths: list[str]) -> Iterator[Row]:
    def sets(experiment: str, setting: str, choices: Sequence[Sequence[str]]) -> list[Row]:
        changes: dict[str, Any] = {",".join(it) or "none": {setting: tuple(it)} for it in choices}
        return trials.compared(
            experiment, {label: replace(whole, **it) for label, it in changes.items()}, "map@10"
        )

    if name == "treatments" and whole.treatments:
        yield from sets(name, name, [(), *([kind] for kind in whole.treatments), whole.treatments])
    elif name == "metapaths" and metapaths:
        yield from (alone := sets("metapaths alone", name, [(), *([it] for it in metapaths)]))
        by_merit = [row["variant"] for row in sorted(alone[1:], key=lambda row: -row["gain"])]
        yield from sets(
            "metapaths in order of merit", name, [by_merit[:count] for count in range(len(by_merit) + 1)]
        )
    elif name == "inputs" and len(whole.inputs) > 1:
        fewer = {
            f"without {kind}": replace(whole, inputs=tuple(it for it in whole.inputs if it != kind))
            for kind in whole.inputs
        }
        yield from trials.compared(name, {"all": whole, **fewer}, "map@10")
    else:
        log.warning("Skipped %s: the data has too few kinds to compare.", name)
