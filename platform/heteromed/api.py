"""The Python API. Every command of the CLI calls one of these verbs.

Verbs import what they need when they are called, so that quick ones stay quick.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from heteromed import metapaths, queries
from heteromed.answers import Answers
from heteromed.lexicons import MESH, OWN, lexicon_of, read_lexicon_file, store_lexicon
from heteromed.models.settings import Settings
from heteromed.publishing import catalogue
from heteromed.server.home import Home, own_server
from heteromed.status import require_stays, status
from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DEFAULT_METAPATHS, SPLITS, TEST, Metapath
from heteromed_cypher.writing import sole_writer
from heteromed_loaders.notes.lexicon import Lexicon, parse_lines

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
        """Load `events`, `table` (with `mapping=`), `mimic3` or `notes`.

        All formats take `split`, `dataset`, `source`, `prefix` and `dates`. Those with notes also take
        `lexicon`, a file that the database keeps for later use, and `all_sections`.
        """
        from heteromed.loading import Load
        from heteromed_loaders.sources import FORMATS_WITH_NOTES

        own = None
        if format in FORMATS_WITH_NOTES:
            own = _lexicon_text(options.get("lexicon"))
            options["lexicon"] = lexicon_of(self._existing_graph(), own)
        load = Load.read(format, _paths(paths), **options)
        report = load.preview(self.graph) if dry_run else load.write(self.graph, own)
        counts, samples = self._as_table(report.counts), self._as_table(report.samples)
        return Loaded(report.dataset, counts, samples, report.unused_columns, report.notes)

    def load_terminology(self, name: str, path: str | Path) -> Table:
        """Keep `mesh`, or your own `lexicon` file, for every later reading of text."""
        from heteromed_loaders.notes.mesh import mesh_lexicon

        readers = {"mesh": (MESH, mesh_lexicon), "lexicon": (OWN, read_lexicon_file)}
        if name not in readers:
            raise InputError(f"Unknown terminology {name!r}. {choices_hint(name, readers)}")
        stored_as, read = readers[name]
        text = read(Path(path).expanduser())
        with sole_writer(self.graph, "heteromed load terminology"):
            store_lexicon(self.graph, stored_as, text)
        lines = list(parse_lines(text))
        row = (name, sum(line.name is not None for line in lines), sum(len(line.wordings) for line in lines))
        return self._as_table(Rows(["terminology", "concepts", "other_phrases"], [row]))

    def extract_symptoms(
        self, *paths: str | Path, lexicon: str | Path | None = None, all_sections: bool = False
    ) -> Table:
        """Each mention in text files or tables of notes: `note, start, end, text, code, status`."""
        from heteromed.symptoms import MENTION_COLUMNS, extract

        batches = extract(_paths(paths), self._lexicon(lexicon), all_sections)
        return self._as_table(Rows(MENTION_COLUMNS, [row for batch in batches for row in batch.values]))

    def stream_symptoms(
        self, *paths: str | Path, lexicon: str | Path | None = None, all_sections: bool = False
    ) -> Iterator[Table]:
        """The same in parts, for more notes than fit in memory."""
        from heteromed.symptoms import extract

        return map(self._as_table, extract(_paths(paths), self._lexicon(lexicon), all_sections))

    def mine_symptoms(
        self,
        *paths: str | Path,
        output: str | Path,
        lexicon: str | Path | None = None,
        min_count: int = 10,
        prefix: str = "",
        outside: bool = False,
    ) -> Table:
        """Write new symptom phrases from training stays' notes to the lexicon file `output`, and return them."""
        from heteromed.symptoms import mine_into

        graph = None if outside else self.graph
        return self._as_table(
            mine_into(Path(output), graph, _paths(paths), self._lexicon(lexicon), min_count, prefix)
        )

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
        checked = Settings.checked(**settings)
        require_stays(self.graph)
        from heteromed.publishing.publish import publish
        from heteromed.sampling.training_data import pull_training_data
        from heteromed.training import fit, refuse_unused, usable_device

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
        text: str | None = None,
        top: int = 10,
        model: str | None = None,
    ) -> Table:
        """The likeliest diagnoses for a stay; or for findings given by name, code or id, and those in a text."""
        if (stay is None) == (not findings and text is None):
            raise InputError("Give either a stay's id, or findings with --finding or --text.")
        answers = self._answers(model)
        if stay is not None:
            return self._as_table(answers.rank(str(stay), _positive(top)))
        typed = [findings] if isinstance(findings, str) else findings
        return self._as_table(answers.rank_findings(typed, text, _positive(top)))

    def explain(self, stay: str | int, code: str, *, model: str | None = None) -> Table:
        """A baseline and each finding's contribution, which add up to the diagnosis's score."""
        return self._as_table(self._answers(model).explain(str(stay), code))

    def similar(self, thing: str | int, *, kind: str | None = None, top: int = 10) -> Table:
        """Stays like a stay, or concepts near a concept: of its own kind, or of `kind`."""
        return self._as_table(self._answers(None).similar(str(thing), kind, _positive(top)))

    def predict(
        self, *stays: str | int, split: str | None = None, top: int = 10, model: str | None = None
    ) -> Table:
        """`rank` for these stays, or else for all in the model's cohort: of one split, if one is named."""
        from heteromed.evaluation.predict import predict

        found = catalogue.find_model(self.graph, model)
        found.warn_of_caveats()
        return self._as_table(
            predict(self.graph, found, list(map(str, stays)), split and _known_split(split), _positive(top))
        )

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

    def _existing_graph(self) -> Graph | None:
        """Reading text is no reason to create a database."""
        return self.graph if own_server() or self.home.exists else None

    def _lexicon(self, file: str | Path | None) -> Lexicon:
        return lexicon_of(self._existing_graph(), _lexicon_text(file))

    def _answers(self, model: str | None) -> Answers:
        return Answers(self.graph, catalogue.find_model(self.graph, model))


def _paths(given: Sequence[str | Path]) -> list[Path]:
    return [Path(path).expanduser() for path in given]


def _lexicon_text(file: str | Path | None) -> str | None:
    return None if file is None else read_lexicon_file(Path(file).expanduser())


def _positive(top: int) -> int:
    if not 1 <= top <= 1_000_000:
        raise InputError(f"--top must be between 1 and 1,000,000, not {top}.")
    return top


def _known_split(split: str) -> str:
    if split not in SPLITS:
        raise InputError(f"Unknown split {split!r}. {choices_hint(split, SPLITS)}")
    return split
