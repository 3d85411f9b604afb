"""The Python API. Every command of the CLI calls one of these verbs.

Verbs import what they need when they are called, so that quick ones stay quick.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from heteromed import metapaths, queries
from heteromed.answers import Answers
from heteromed.models.settings import Settings
from heteromed.publishing import catalogue
from heteromed.server.home import Home, own_server
from heteromed.status import status
from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DEFAULT_METAPATHS, SPLITS, TEST, Metapath
from heteromed_cypher.writing import sole_writer

log = logging.getLogger("heteromed")

Table = TypeVar("Table")


@dataclass(frozen=True)
class Loaded(Generic[Table]):
    """What a load did, or with `dry_run` would do."""

    dataset: str
    counts: Table
    samples: Table
    unused_columns: dict[str, list[str]]
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join([f"Data set {self.dataset}", str(self.counts), *self.notes])


class HeteroMed(Generic[Table]):
    """Made by `heteromed.connect()`, whose tables are pandas frames. The server is reached on first use."""

    def __init__(self, home: str | Path | None, as_table: Callable[[Rows], Table]) -> None:
        self.home = Home(home)
        self._as_table = as_table

    @cached_property
    def graph(self) -> Graph:
        return Graph(own_server() or self.home.address())

    def close(self) -> None:
        """Close the connection. The server keeps running."""
        if graph := vars(self).pop("graph", None):
            graph.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def load(self, format: str, *paths: str | Path, dry_run: bool = False, **options: Any) -> Loaded[Table]:
        """Load `events`, `table` (with `mapping=`) or `mimic3`.

        All formats take `split`, `dataset`, `source`, `prefix` and `dates`.
        """
        from heteromed.loading import Load

        load = Load.read(format, [Path(path).expanduser() for path in paths], **options)
        report = load.preview(self.graph) if dry_run else load.write(self.graph)
        counts, samples = self._as_table(report.counts), self._as_table(report.samples)
        return Loaded(report.dataset, counts, samples, report.unused_columns, report.notes)

    def status(self) -> Table:
        """Counts, splits, last loads, metapaths and models, with what is stale and what to do next."""
        return self._as_table(status(self.graph))

    def metapaths(self) -> Table:
        return self._as_table(Rows.of(metapaths.COLUMNS, metapaths.built(self.graph).values()))

    def build_metapaths(self, *names: str, min_stays: int | None = None, dry_run: bool = False) -> Table:
        """Build the named metapaths, such as `lab-proc`, or the default four. A dry run tells their size."""
        wanted = metapaths.chosen(self.graph, names or DEFAULT_METAPATHS)
        if dry_run:
            return self._as_table(metapaths.build(self.graph, wanted, min_stays, dry_run=True))
        with sole_writer(self.graph, "heteromed metapaths build"):
            return self._as_table(metapaths.build(self.graph, wanted, min_stays))

    def drop_metapath(self, name: str) -> None:
        with sole_writer(self.graph, "heteromed metapaths drop"):
            metapaths.drop(self.graph, Metapath.named(name))

    def train(
        self, *, name: str | None = None, device: str = "auto", activate: bool = True, **settings: Any
    ) -> Table:
        """Build what is missing, train and publish. `settings` are the fields of `Settings`."""
        from heteromed.publishing.publish import publish
        from heteromed.sampling.training_data import pull_training_data
        from heteromed.training import fit, refuse_unused, usable_device

        checked = Settings.checked(**settings)
        refuse_unused(checked)
        chosen_device = usable_device(device)
        with sole_writer(self.graph, "heteromed train"):
            catalogue.check_new_name(self.graph, name)
            data = pull_training_data(self.graph, checked)
            name = publish(self.graph, fit(data, checked, chosen_device), data, name)
            if activate:
                catalogue.point_at(self.graph, name)
        model = catalogue.find_model(self.graph, name)
        model.warn_of_caveats()
        return self._as_table(catalogue.listing([model]))

    def models(self) -> Table:
        return self._as_table(catalogue.listing(catalogue.all_models(self.graph)))

    def activate_model(self, name: str) -> None:
        from heteromed.publishing.sketches import refresh_sketches

        with sole_writer(self.graph, "heteromed models activate"):
            refresh_sketches(self.graph, catalogue.find_model(self.graph, name))
            catalogue.point_at(self.graph, name)

    def drop_model(self, name: str) -> None:
        with sole_writer(self.graph, "heteromed models drop"):
            catalogue.drop(self.graph, catalogue.find_model(self.graph, name))

    def rank(
        self,
        stay: str | int | None = None,
        *,
        findings: str | Sequence[str] = (),
        top: int = 10,
        model: str | None = None,
    ) -> Table:
        """The likeliest diagnoses for a stay, or for findings given by name, code or id."""
        if (stay is None) == (not findings):
            raise InputError("Give either a stay's id or findings, such as --finding 'chest pain'.")
        answers = self._answers(model)
        if stay is not None:
            return self._as_table(answers.rank(str(stay), _positive(top)))
        return self._as_table(
            answers.rank_findings([findings] if isinstance(findings, str) else findings, _positive(top))
        )

    def explain(self, stay: str | int, code: str, *, model: str | None = None) -> Table:
        """A baseline and each finding's contribution, which add up to the diagnosis's score."""
        return self._as_table(self._answers(model).explain(str(stay), code))

    def similar(self, thing: str | int, *, kind: str | None = None, top: int = 10) -> Table:
        """Stays like a stay, or concepts near a concept: of its own kind, or of `kind`."""
        return self._as_table(self._answers(None).similar(str(thing), kind, _positive(top)))

    def predict(self, *, split: str | None = None, top: int = 10, model: str | None = None) -> Table:
        """`rank` for every stay in the model's cohort, or for those of one split."""
        from heteromed.evaluation.predict import predict

        found = catalogue.find_model(self.graph, model)
        found.warn_of_caveats()
        return self._as_table(predict(self.graph, found, split and _known_split(split), _positive(top)))

    def evaluate(self, *, split: str = TEST, model: str | None = None) -> Table:
        """MAP, recall and hit rate of every model, or of one, beside the popularity baseline."""
        from heteromed.evaluation.evaluate import evaluate

        every = catalogue.all_models(self.graph)
        models = every if every and model is None else [catalogue.find_model(self.graph, model)]
        for found in models:
            found.warn_of_caveats()
        return self._as_table(evaluate(self.graph, models, _known_split(split)))

    def query(
        self, name_or_cypher: str, parameters: Mapping[str, Any] | None = None, /, **more: Any
    ) -> Table:
        """Run a catalogue query, or any Cypher that only reads."""
        return self._as_table(queries.run(self.graph, name_or_cypher, {**(parameters or {}), **more}))

    def queries(self) -> Table:
        return self._as_table(queries.listing())

    def _answers(self, model: str | None) -> Answers:
        return Answers(self.graph, catalogue.find_model(self.graph, model))


def _positive(top: int) -> int:
    if not 1 <= top <= 1_000_000:
        raise InputError(f"--top must be between 1 and 1,000,000, not {top}.")
    return top


def _known_split(split: str) -> str:
    if split not in SPLITS:
        raise InputError(f"Unknown split {split!r}. {choices_hint(split, SPLITS)}")
    return split
