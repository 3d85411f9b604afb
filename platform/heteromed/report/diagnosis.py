"""The evidence for a diagnosis model. Every number comes from `evaluate`'s tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from heteromed.cohort import cohort_tests
from heteromed.evaluation.cohorts import MEAN
from heteromed.evaluation.evaluate import Comparison
from heteromed.evaluation.ranking import BREAKDOWNS
from heteromed.publishing.catalogue import Model
from heteromed.report import calibration, cases, concept_map, plots, records
from heteromed.report.disclosure import Disclosure
from heteromed.report.parts import Block, Section, Table, estimate, verdict
from heteromed_cypher.errors import InputError, NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Row
from heteromed_cypher.schema import KINDS, TEST, TRAIN, VALIDATION
from heteromed_cypher.statements import statement

_TRAITS = ("sex", "age", "ethnicity", "setting")


def sections(
    graph: Graph, model: Model, split: str, baselines: Sequence[str], disclosure: Disclosure
) -> Iterator[Section]:
    comparison = Comparison.of(graph, [model], split, baselines)
    evidence, study = _Evidence(comparison, disclosure), comparison.study
    yield evidence.cohort()
    yield from evidence.scores()
    yield concept_map.section(study.ranker(model)[0], disclosure)
    yield cases.section(study, model, disclosure)


@dataclass(frozen=True)
class _Evidence:
    comparison: Comparison
    disclosure: Disclosure

    @cached_property
    def stays(self) -> int:
        return len(self.comparison.study.nodes)

    def cohort(self) -> Section:
        study = self.comparison.study
        tests, cypher = cohort_tests(study.settings.where), statement("report/coded_stays")
        splits = {
            split: study.nodes
            if split == study.split
            else study.graph.read(cypher, split=split, tests=tests).scalar()
            for split in dict.fromkeys([TRAIN, VALIDATION, TEST, study.split])
        }
        traits = {split: records.traits(study.graph, nodes) for split, nodes in splits.items() if nodes}
        return Section(
            "Cohort",
            "The stays that have a diagnosis and meet the model's conditions.",
            [records.cohort_table(traits, _TRAITS, "stays", self.disclosure)],
        )

    def scores(self) -> Iterator[Section]:
        try:
            self.disclosure.require(self.stays, f"{self.comparison.study.split} stays to score")
        except NotFoundError as error:
            yield Section("Ranking", str(error), finding=str(error))
            return
        yield self._ranking()
        yield self._breakdowns()
        yield _if_possible("Disease groups", self._groups)
        yield calibration.section(self.comparison.calibration(), "each stay's top ten", self.disclosure)
        yield _if_possible("Conformal sets", self._coverage)
        yield _if_possible("Treatments", self._treatments)
        yield _if_possible("Coding review", self._review)

    def _ranking(self) -> Section:
        rows, differences = self.comparison.summary(), self.comparison.differences()
        metrics = list(dict.fromkeys(row["metric"] for row in differences))
        gains = {(row["metric"], row["baseline"]): estimate(row, "gain") for row in differences}
        names = [row["model"] for row in rows]
        main = ("map@10", "recall@10", "hit@10", "gain")
        return Section(
            "Ranking",
            "MAP rewards true codes near the top, recall is the share of a stay's codes in the list, and a hit is a list "
            "with any of them. Popularity ranks the commonest codes, history the patient's own earlier ones, and ridge is "
            "a linear regression on the same findings. Intervals are 95%, from resampling patients.",
            [
                plots.intervals(rows, "model", "map@10", "MAP@10", "The model and its baselines."),
                Table(
                    ["", *main[:3], "the model's lead in map@10"],
                    [(row["model"], *(estimate(row, key) for key in main)) for row in rows],
                ),
                Table(
                    ["", *names],
                    [(key, *(estimate(row, key) for row in rows)) for key in metrics],
                    "Every metric",
                    folded=True,
                ),
                Table(
                    ["", *names[1:]],
                    [(key, *(gains[key, name] for name in names[1:])) for key in metrics],
                    "Paired differences from each baseline",
                    folded=True,
                ),
            ],
            f"MAP@10 is {estimate(rows[0], 'map@10')} on {self.stays:,} {rows[0]['split']} stays. {verdict(rows)}",
        )

    def _breakdowns(self) -> Section:
        blocks: list[Block] = []
        groups: list[Row] = []
        for by in BREAKDOWNS:
            rows = [
                row
                for row in self.comparison.breakdown(by, self.disclosure.fewest)
                if row["stays"] >= self.disclosure.fewest
            ]
            if len({row["level"] for row in rows}) > 1:
                blocks += [plots.intervals(rows, "level", "map@10", "MAP@10", f"By {by}.")]
                blocks += [self._by_level(rows, "level", "map@10", f"MAP@10 by {by}")]
                groups += rows
        return Section(
            "Where it fails",
            "By the stay's sex, age and ethnicity; and by each true code's chapter, its number of training stays, and "
            "whether the patient had it before. A breakdown with a single group is left out.",
            blocks,
            _where_behind(groups),
        )

    def _groups(self) -> Section:
        rows = self.comparison.cohorts()
        mean, fewest = next(row for row in rows if row["group"] == MEAN), self.disclosure.fewest
        shown = [
            row for row in rows if fewest <= row["stays"] <= mean["stays"] - fewest or row["group"] == MEAN
        ]
        return Section(
            "Disease groups",
            "How well each group's stays are told from the others. The model adds up its codes' probabilities; baselines "
            "are fitted to the groups themselves."
            + " The mean includes groups too small to show."
            * (shown != rows),
            [
                plots.intervals(shown, "group", "auroc", "AUROC", "Finding the stays of each disease group."),
                self._by_level(shown, "group", "auroc", "AUROC by group", mean["stays"]),
                self._by_level(shown, "group", "auprc", "AUPRC by group", mean["stays"]),
            ],
            f"Mean AUROC over disease groups is {estimate(mean, 'auroc')}.",
        )

    def _by_level(self, rows: Sequence[Row], level: str, value: str, caption: str, among: int = 0) -> Table:
        """`among` is the number of stays that the rows were drawn from, if not all."""
        names = list(dict.fromkeys(row["model"] for row in rows))
        cells: dict[str, list[str]] = {}
        for row in rows:
            count = self.disclosure.part(row["stays"], self.stays)
            cells.setdefault(row[level], [row[level], "" if row["stays"] == among else count]).append(
                estimate(row, value) if f"{value}_low" in row else f"{row[value]:.3f}"
            )
        return Table(["", "stays", *names], list(cells.values()), caption, folded=True)

    def _coverage(self) -> Section:
        rows = _some(self.comparison.coverage(), "Sets need validation stays, and the model had too few.")
        return Section(
            "Conformal sets",
            "`heteromed rank --coverage` gives a set that should hold the asked share of a stay's codes, on average.",
            [
                plots.against_diagonal(
                    [row["asked"] for row in rows],
                    [row["covered"] for row in rows],
                    ("share asked for", "share covered"),
                    "Sets that keep their word lie on the diagonal.",
                ),
                Table(
                    ["asked", "covered", "median codes in a set"],
                    [
                        (f"{row['asked']:.2f}", estimate(row, "covered"), f"{row['median_size']:,.0f}")
                        for row in rows
                    ],
                ),
            ],
        )

    def _treatments(self) -> Section:
        rows = [row for row in self.comparison.treatments() if row["stays"] >= self.disclosure.fewest]
        cells = [
            (
                KINDS[row["kind"]].label,
                row["model"],
                self.disclosure.part(row["stays"], self.stays),
                estimate(row, "map@10"),
                f"{row['recall@10']:.3f}",
            )
            for row in _some(rows, "Too few stays have a treatment that the model knows.")
        ]
        return Section(
            "Treatments",
            "Ranking what was given, over the stays that were given something. It describes practice, and is no advice.",
            [Table(["kind", "", "stays", "map@10", "recall@10"], cells, words=(0, 1))],
        )

    def _review(self) -> Section:
        def found(row: Row) -> tuple[str, ...]:
            if self.disclosure.is_small(row["found"]) or self.disclosure.is_small(
                row["damaged"] - row["found"]
            ):
                return self.disclosure.part(row["found"], row["damaged"]), "", ""
            return f"{row['found']:,}", f"{row['share']:.1%}", f"{row['share_of_first_tenth']:.1%}"

        rows = [row for row in self.comparison.review() if row["damaged"] >= self.disclosure.fewest]
        cells = [
            (row["flag"], f"{row['damaged']:,}", *found(row), f"{row['by_chance']:.2%}")
            for row in _some(rows, "There are too few codes to hide.")
        ]
        return Section(
            "Coding review",
            "A tenth of the codes were hidden, or as many were planted from other stays. A worklist of that length should "
            "flag them as missing, or as unsupported.",
            [
                Table(
                    ["flag", "hidden or planted", "found", "share", "share of its first tenth", "by chance"],
                    cells,
                )
            ],
        )


def _where_behind(rows: Sequence[Row]) -> str:
    behind = [row for row in rows if (row["gain_high"] or 0) < 0]
    lost, every = (len({(row["by"], row["level"]) for row in it}) for it in (behind, rows))
    if not behind:
        return f"No baseline does clearly better in any of {every} subgroups." if rows else ""
    worst = min(behind, key=lambda row: row["gain"])
    return (
        f"A baseline does better in {lost} of {every} subgroups. "
        f"The widest gap is to {worst['model']}, by {worst['by']}: {worst['level']}."
    )


def _some(rows: Sequence[Row], why_not: str) -> Sequence[Row]:
    if not rows:
        raise NotFoundError(why_not)
    return rows


def _if_possible(title: str, section: Callable[[], Section]) -> Section:
    """Not every model and data set can answer every question. Then the section says why."""
    try:
        return section()
    except (NotFoundError, InputError) as error:
        return Section(title, f"Not measured. {error}")
