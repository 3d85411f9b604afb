"""Verbs for notebooks, Browser and other tools."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from heteromed.api.answers import AnswerVerbs
from heteromed.api.connection import known_split, listed
from heteromed_cypher.errors import InputError
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS_TASK

if TYPE_CHECKING:
    from graphdatascience import GraphDataScience

    from heteromed.workbench.objects import Objects


class WorkbenchVerbs[Table](AnswerVerbs[Table]):
    @cached_property
    def objects(self) -> Objects:
        """A read-only view: `hm.objects.patient("10006").stays[0].diagnoses`."""
        try:
            from heteromed.workbench.objects import Objects
        except ModuleNotFoundError as error:
            raise InputError("The object view needs py2neo: pip install 'heteromed[notebook]'.") from error
        return Objects(self.graph.address)

    @cached_property
    def gds(self) -> GraphDataScience:
        """The GDS client, connected. Unlike `query`, it can write."""
        from heteromed.sampling.gds import GdsClient

        return GdsClient(self.graph).client

    def close(self) -> None:
        vars(self).pop("gds", None)
        if objects := vars(self).pop("objects", None):
            objects.close()
        super().close()

    def refresh_guide(self) -> str:
        """Fill the managed server's Browser guide from today's data. Returns the Browser command that shows it."""
        from heteromed.workbench.guide import guide
        from heteromed.workbench.style import style

        return self.home.serve_guide(guide(self.graph), style())

    def export_vectors(
        self,
        path: str | Path,
        *,
        kinds: str | Sequence[str] = (),
        model: str | None = None,
        format: str | None = None,
        force: bool = False,
    ) -> Table:
        """Concepts' vectors with their codes and names, as `csv`, `parquet`, `word2vec` or `projector`."""
        from heteromed.workbench.export import export, vector_rows

        def rows() -> Rows:
            return vector_rows(self.graph, self._answers(model).model, listed(kinds))

        return self._as_table(export("vectors", rows, Path(path).expanduser(), format, force))

    def export_cohort(
        self,
        path: str | Path,
        *,
        concept: str | None = None,
        where: str | Sequence[str] = (),
        split: str | None = None,
        format: str | None = None,
        force: bool = False,
    ) -> Table:
        """Stays with their properties and diagnoses: those with a `concept`, category or group, and that meet `where`."""
        from heteromed.workbench.export import cohort_rows, export

        def rows() -> Rows:
            return cohort_rows(self.graph, concept, listed(where), split and known_split(split))

        return self._as_table(export("a cohort", rows, Path(path).expanduser(), format, force))

    def export_predictions(
        self,
        path: str | Path,
        *,
        task: str = DIAGNOSIS_TASK,
        split: str | None = None,
        top: int = 10,
        model: str | None = None,
        format: str | None = None,
        force: bool = False,
    ) -> Table:
        from heteromed.workbench.export import export

        def rows() -> Rows:
            return self._predictions((), task, split, top, model)

        return self._as_table(export("predictions", rows, Path(path).expanduser(), format, force))

    def export_browser(self, folder: str | Path, *, force: bool = False) -> Table:
        """The guide, the style and each query, for a server that HeteroMed does not manage."""
        from heteromed.workbench.guide import export_workbench

        files = export_workbench(self.graph, Path(folder).expanduser(), force)
        return self._as_table(Rows(["file"], [(str(path),) for path in files]))
