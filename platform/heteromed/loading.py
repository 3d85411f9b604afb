"""One load, from files to graph."""

import inspect
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from heteromed.lexicons import OWN
from heteromed.progress import progress
from heteromed.publishing.catalogue import all_models
from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.graph import Graph
from heteromed_cypher.schema import DIAGNOSIS_TASK
from heteromed_cypher.statements import statement
from heteromed_cypher.terminologies import store_terminology
from heteromed_cypher.writing import sole_writer
from heteromed_loaders.files import DateOrder
from heteromed_loaders.reduction import Reduced, reduce_files
from heteromed_loaders.report import LoadReport, report_on
from heteromed_loaders.sources import reader_for
from heteromed_loaders.splits import check_request
from heteromed_loaders.writer import plan_load, write_plan

log = logging.getLogger("heteromed")

ENGINES = ("polars", "spark")


@dataclass(frozen=True)
class Load:
    """Files that have been read and checked. Nothing up to here needs a server."""

    reduced: Reduced
    paths: Sequence[Path]
    split: str | None

    @classmethod
    def read(
        cls,
        format: str,
        paths: Sequence[Path],
        *,
        split: str | None = None,
        dataset: str | None = None,
        source: str | None = None,
        prefix: str = "",
        dates: DateOrder | None = None,
        engine: str = "polars",
        master: str | None = None,
        **options: Any,
    ) -> Load:
        check_request(split)
        if engine not in ENGINES:
            raise InputError(f"Unknown engine {engine!r}. {choices_hint(engine, ENGINES)}")
        if master and engine != "spark":
            raise InputError("--master is the address of a Spark cluster, so it needs --engine spark.")
        spark = (master or "local[*]") if engine == "spark" else None
        reader = reader_for(format)
        try:
            inspect.signature(reader).bind(None, paths, **options)
        except TypeError as error:
            raise InputError(f"Wrong options for the format {format}: {error}.") from error
        reduced = reduce_files(partial(reader, paths=paths, **options), dates, prefix, spark)
        named = replace(reduced, dataset=dataset or reduced.dataset, source=source or reduced.source)
        return cls(named, paths or [Path(file) for file in reduced.unused_columns], split)

    def preview(self, graph: Graph) -> LoadReport:
        return report_on(plan_load(graph, self.reduced, self.split), self.split)

    def write(self, graph: Graph, own_lexicon: str | None) -> LoadReport:
        with sole_writer(graph, "heteromed load"):
            plan = plan_load(graph, self.reduced, self.split)
            # Names alone: a folder's path can say more about its owner than a database should.
            files = sorted(path.resolve().name for path in self.paths)
            key = {"dataset": plan.dataset, "source": self.reduced.source, "files": files}
            report = report_on(plan, self.split)
            if changed := plan.changed:
                graph.write(statement("load/begin"), account=report.account(), **key)
            with progress(f"Writing {changed:,} stays", changed) as advance:
                write_plan(graph, plan, advance)
            for model in all_models(graph):
                if model.active and model.task == DIAGNOSIS_TASK:
                    from heteromed.publishing.sketches import refresh_sketches

                    refresh_sketches(graph, model)
            if own_lexicon is not None:
                store_terminology(graph, OWN, own_lexicon)
            graph.write(statement("load/finish"), **key)
        return report
