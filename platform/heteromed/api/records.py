"""Verbs that put records in, and read notes."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heteromed.api.connection import Connection
from heteromed.lexicons import MESH, OWN, lexicon_of, read_lexicon_file
from heteromed.publishing.catalogue import all_models
from heteromed.server.home import own_server
from heteromed.status import status
from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.graph import Graph, Transaction
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import CCSR, VALIDATION
from heteromed_cypher.statements import statement
from heteromed_cypher.terminologies import store_terminology, stored_terminologies
from heteromed_cypher.writing import sole_writer
from heteromed_loaders.notes.lexicon import Lexicon, parse_lines


@dataclass(frozen=True)
class Loaded[Table]:
    """What a load did, or with `dry_run` would do."""

    dataset: str
    counts: Table
    samples: Table
    unused_columns: dict[str, list[str]]
    notes: list[str]

    def __repr__(self) -> str:
        return "\n".join([f"Data set {self.dataset}", str(self.counts), *self.notes])


class RecordVerbs[Table](Connection[Table]):
    def load(self, format: str, *paths: str | Path, dry_run: bool = False, **options: Any) -> Loaded[Table]:
        """Load `events`, `table` (with `mapping=`), `notes`, `mimic3`, `mimic4`, `eicu`, `omop`, `meds`, `fhir` or `synthea`.

        All formats take `split`, `dataset`, `source`, `prefix`, `dates`, `engine` and `master`. Those with notes also
        take `lexicon`, a file that the database keeps for later use, and `all_sections`. A format's own options, such
        as `without`, `ranges`, `kinds` and `window`, are named as in its command.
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

    def suggest_mapping(self, path: str | Path) -> str:
        """A starter mapping for `load("table")`, as TOML, from the file's columns and first rows."""
        from heteromed_loaders.suggestion import suggest_mapping

        return suggest_mapping(Path(path).expanduser())

    def load_terminology(self, name: str, path: str | Path) -> Table:
        """Keep `mesh` or your own `lexicon` for every later reading of text, or AHRQ's `ccsr` table for groups."""
        from heteromed_loaders.notes.mesh import mesh_lexicon

        readers = {"mesh": (MESH, mesh_lexicon), "lexicon": (OWN, read_lexicon_file)}
        if name == CCSR:
            return self._as_table(self._load_ccsr(Path(path).expanduser()))
        if name not in readers:
            raise InputError(f"Unknown terminology {name!r}. {choices_hint(name, [*readers, CCSR])}")
        stored_as, read = readers[name]
        text = read(Path(path).expanduser())
        with sole_writer(self.graph, "heteromed load terminology"):
            store_terminology(self.graph, stored_as, text)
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

    def _load_ccsr(self, path: Path) -> Rows:
        from heteromed_loaders.terminology.ccsr import read_ccsr
        from heteromed_loaders.writer.concepts import regroup

        text = read_ccsr(path)

        def change(transaction: Transaction) -> None:
            regroup(transaction, text)
            # This revision binds models, and leaves metapaths current.
            transaction.run(statement("load/raise_revisions"), splits=[VALIDATION] * affects_models)

        with sole_writer(self.graph, "heteromed load terminology"):
            affects_models = any(
                it.settings.target == CCSR or it.settings.classes for it in all_models(self.graph)
            )
            if stored_terminologies(self.graph, CCSR).get(CCSR) != text:
                self.graph.transact(change)
        return Rows(
            ["terminology", "codes", "named_categories"], [(CCSR, *map(len, json.loads(text).values()))]
        )

    def _existing_graph(self) -> Graph | None:
        """Reading text is no reason to create a database."""
        return self.graph if own_server() or self.home.exists else None

    def _lexicon(self, file: str | Path | None) -> Lexicon:
        return lexicon_of(self._existing_graph(), _lexicon_text(file))


def _paths(given: Sequence[str | Path]) -> list[Path]:
    return [Path(path).expanduser() for path in given]


def _lexicon_text(file: str | Path | None) -> str | None:
    return None if file is None else read_lexicon_file(Path(file).expanduser())
