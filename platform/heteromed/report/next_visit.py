"""The evidence for a next-visit model, and pictures of its visits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from heteromed.models.data import Floats, Ints
from heteromed.next_visit.evaluation import VisitComparison
from heteromed.next_visit.histories import Histories, patients_of
from heteromed.publishing.catalogue import Model
from heteromed.report import calibration, plots, records
from heteromed.report.disclosure import WITHHELD, Disclosure
from heteromed.report.parts import Block, Section, Table, estimate, verdict
from heteromed.report.projections import FEWEST_POINTS, huddles, pca, t_sne
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Row
from heteromed_cypher.schema import TRAIN

_MOST_DRAWN = 1500
_AGES, _VISITS = (0, 10, 20, 30, 40, 50, 60, 70, 80), (1, 2, 3, 4, 5, 10, 20)


def sections(graph: Graph, model: Model, split: str, disclosure: Disclosure) -> Iterator[Section]:
    comparison = VisitComparison(graph, [model], split)
    disclosure.require(len(comparison.targets), f"next visits of {split} patients")
    evidence = _Evidence(comparison, disclosure)
    yield evidence.cohort(graph)
    yield evidence.scores()
    yield evidence.classes()
    yield calibration.section(comparison.calibration(), "the likeliest class", disclosure)
    yield evidence.pictures(graph)


@dataclass(frozen=True)
class _Evidence:
    comparison: VisitComparison
    disclosure: Disclosure

    @cached_property
    def names(self) -> list[str]:
        return self.comparison.model.codebook.class_names

    @cached_property
    def shown(self) -> list[int]:
        """The classes whose number of next visits may be told."""
        counts = np.bincount(self.comparison.targets).tolist()
        withheld = self.disclosure.withheld(counts)
        return [number for number, count in enumerate(counts) if count and number not in withheld]

    def cohort(self, graph: Graph) -> Section:
        visits, split = self.comparison.visits, self.comparison.split
        traits = records.traits(graph, visits.nodes[visits.windows + 1].tolist())
        years = np.array(traits["years"])
        histograms = {
            ("next visits", "Classes."): dict(
                zip(self.names, np.bincount(visits.targets, minlength=len(self.names)).tolist(), strict=True)
            ),
            ("next visits", "Ages."): (
                self._binned(years, _AGES)
                if (years >= 0).any()
                else dict(sorted(Counter(traits["age"]).items()))
            ),
            # Exact counts, taken from the number of next visits, would tell how many came after two or more.
            (
                "patients" + ", rounded to tens" * (not self.disclosure.identifiable),
                "Visits of each patient.",
            ): {
                level: self.disclosure.rounded(count)
                for level, count in self._binned(visits.depths[visits.lasts], _VISITS).items()
            },
        }
        blocks: list[Block] = [
            records.cohort_table(
                {split: traits}, ("sex", "ethnicity", "setting"), "next visits", self.disclosure
            )
        ]
        for words, counts in histograms.items():
            if len(pooled := self.disclosure.pooled({level: n for level, n in counts.items() if n})) > 1:
                blocks.append(plots.bars(pooled, *words))
        return Section(
            "Cohort",
            f"Each visit of a {split} patient but the first is predicted from those before it.",
            blocks,
        )

    def _binned(self, values: Floats | Ints, starts: Sequence[int]) -> dict[str, int]:
        """A small bin joins its neighbour. What lies below the first is unknown."""
        starts = list(starts)
        while True:
            unknown, *counts = np.bincount(
                np.searchsorted(starts, values, "right"), minlength=len(starts) + 1
            ).tolist()
            small = next((n for n, count in enumerate(counts) if self.disclosure.is_small(count)), None)
            if small is None or len(starts) == 1:
                break
            del starts[min(small + 1, len(starts) - 1)]
        labels = [f"{low} to {high - 1}" if high > low + 1 else f"{low}" for low, high in pairwise(starts)]
        return dict(zip([*labels, f"{starts[-1]} or more", records.UNKNOWN], [*counts, unknown], strict=True))

    def scores(self) -> Section:
        subsets: dict[str, list[Row]] = {}
        for row in self.comparison.summary():
            if row["visits"] >= self.disclosure.fewest:
                subsets.setdefault(row["next_visits"], []).append(row)
        rows, total = subsets["all"], len(self.comparison.targets)
        keys = ("accuracy", "balanced_accuracy", "log_loss", "gain")
        tables = [
            Table(
                ["", "accuracy", "balanced accuracy", "log loss", "the model's lead in log loss"],
                [(row["model"], *(estimate(row, key) for key in keys)) for row in own],
                f"Next visits: {label} ({self.disclosure.part(own[0]['visits'], total)}).",
            )
            for label, own in subsets.items()
        ]
        return Section(
            "Prediction",
            "Beside the commonest class, repeating the last one, a Markov table and logistic regression. Less log loss is "
            "better. Intervals are 95%, from resampling patients.",
            [plots.intervals(rows, "model", "log_loss", "log loss", "The model and its baselines."), *tables],
            f"Log loss is {estimate(rows[0], 'log_loss')} on {total:,} next visits. {verdict(rows)}",
        )

    def classes(self) -> Section:
        wanted = {self.names[number] for number in self.shown}
        rows = [row for row in self.comparison.classes() if row["class"] in wanted]
        if not rows:
            return Section("Classes", "Too few classes have enough next visits to tell apart.")
        cells: dict[str, list[str]] = {}
        for row in rows:
            cells.setdefault(row["class"], [row["class"]]).append(estimate(row, "auroc"))
        return Section(
            "Classes",
            "How well each class is told from the others, and what the likeliest class was for each true one.",
            [
                plots.intervals(rows, "class", "auroc", "AUROC", "Each class against the rest."),
                Table(["", *self.comparison.chances], list(cells.values()), "AUROC by class", folded=True),
                self._confusion(),
            ],
        )

    def _confusion(self) -> Table:
        """Accuracy tells the sum of the diagonal."""
        size, likeliest = len(self.names), self.comparison.chances[self.comparison.lead.name].argmax(axis=1)
        counts = np.bincount(self.comparison.targets * size + likeliest, minlength=size * size).reshape(
            size, size
        )
        hidden = self.disclosure.withheld_in_square(counts, self.shown)
        rows, shades = [], []
        for true in self.shown:
            cells = [WITHHELD if hidden[true, n] else f"{counts[true, n]:,}" for n in range(size)]
            rows.append([f"{true + 1}. {self.names[true]}", *cells])
            shades.append([0, *np.where(hidden[true], 0, counts[true] / counts[true].sum())])
        others = "; ".join(f"{n + 1}. {name}" for n, name in enumerate(self.names) if n not in self.shown)
        caption = "Confusion matrix: true classes down, likeliest classes across."
        caption += f" Without a row: {others}." * bool(others) + f" {WITHHELD} Withheld." * bool(
            hidden[self.shown].any()
        )
        return Table(["", *(str(n + 1) for n in range(size))], rows, caption, shades=shades)

    def pictures(self, graph: Graph) -> Section:
        model, fewest, random = self.comparison.model, self.disclosure.fewest, np.random.default_rng(0)
        patients = random.permutation(patients_of(graph.read, TRAIN))[:_MOST_DRAWN].tolist()
        visits = Histories.pulled(graph.read, patients, model.settings).as_visits(model.codebook)
        drawn = random.permutation(len(visits))[:_MOST_DRAWN]
        words, classes = visits.words[drawn], visits.classes[drawn]
        table = model.forecaster.networks[0].words.detach().numpy()
        vectors = words @ table / np.maximum(words.sum(axis=1), 1)[:, None]
        present = [number for number, count in enumerate(np.bincount(classes)) if count >= fewest]
        if len(np.unique(vectors, axis=0)) < FEWEST_POINTS or not present:
            return Section("Visit vectors", "There are too few different visits to draw.")
        kept = max(min(50, min(vectors.shape) // 2), 2)
        layouts = {
            "PCA": pca(vectors),
            "t-SNE": t_sne(vectors),
            f"t-SNE after PCA to {kept}": t_sne(pca(vectors, kept)),
        }

        def dots(points: Floats) -> Floats:
            return np.array([group.mean(axis=0) for group in huddles(points, fewest)])

        panels = {
            title: {self.names[n]: dots(it[classes == n]) for n in present} for title, it in layouts.items()
        }
        dot = (
            "a training visit"
            if fewest == 1
            else f"the centre of {fewest} or more neighbouring training visits of one class"
        )
        return Section(
            "Visit vectors",
            "A visit's vector is the mean of its diagnoses' vectors. Its class comes from one of those diagnoses, so "
            "clusters show what the vectors hold, and not how well the next visit is predicted.",
            [plots.scatters(panels, 2.5 if fewest == 1 else 6, f"Each dot is {dot}.")],
        )
