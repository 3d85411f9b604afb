"""Verbs that tell whether to believe a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heteromed.api.connection import Connection, known_split, known_task, listed
from heteromed.models.settings import Settings
from heteromed.publishing import catalogue
from heteromed.status import require_stays
from heteromed_cypher.errors import InputError
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DIAGNOSIS_TASK, TEST

if TYPE_CHECKING:
    from heteromed.models.data import Floats
    from heteromed.models.visits import VisitData

_SEEDS = 3


class EvidenceVerbs[Table](Connection[Table]):
    def evaluate(
        self,
        table: str = "summary",
        *,
        task: str | None = None,
        split: str = TEST,
        model: str | None = None,
        by: str | Sequence[str] = (),
        baselines: str | Sequence[str] = (),
    ) -> Table:
        """Every model of a task, or one, beside the baselines, with 95% intervals over patients.

        `table` is `summary`, `differences`, `cohorts`, `calibration`, `coverage`, `treatments` or `review`;
        for the next visit, `summary`, `classes` or `calibration`.
        """
        every = catalogue.all_models(self.graph)
        task = (
            known_task(task)
            if task
            else min((it.task for it in every if model in (None, it.name)), default=DIAGNOSIS_TASK)
        )
        models = [it for it in every if it.task == task and model is None] or [
            catalogue.find_model(self.graph, model, task)
        ]
        for found in models:
            found.warn_of_caveats()
        if task == DIAGNOSIS_TASK:
            from heteromed.evaluation.evaluate import evaluate

            return self._as_table(
                evaluate(self.graph, models, known_split(split), table, _names(by), _names(baselines))
            )
        if by or baselines:
            raise InputError(
                "--by and --baseline are for diagnosis models. The next visit always has all its baselines."
            )
        from heteromed.next_visit import evaluation

        return self._as_table(evaluation.evaluate(self.graph, models, known_split(split), table))

    def ablate(
        self, *, seeds: int = _SEEDS, only: str | Sequence[str] = (), device: str = "auto", **settings: Any
    ) -> Table:
        """Which parts of a model help, on validation stays. `settings` are those of `train`. Nothing is published."""
        return self._as_table(self._ablations(Settings.checked(**settings), seeds, _names(only), device))

    def audit(self, *, within: float | None = None, model: str | None = None) -> Table:
        """Look for leaks. `within` is the hour at which predictions are meant to be made."""
        from heteromed.evaluation.audit import audit

        require_stays(self.graph)
        active = next(
            (it for it in catalogue.all_models(self.graph) if it.active and it.task == DIAGNOSIS_TASK), None
        )
        return self._as_table(
            audit(self.graph, catalogue.find_model(self.graph, model) if model else active, within)
        )

    def report(
        self,
        path: str | Path = "report.html",
        *,
        split: str = TEST,
        model: str | None = None,
        baselines: str | Sequence[str] = (),
        ablations: bool = False,
        identifiable: bool = False,
        force: bool = False,
    ) -> Path:
        """Write one self-contained HTML file on the active models. Unless `identifiable`, it has no ids or small counts."""
        from heteromed.private_files import check_writable, write_private
        from heteromed.report import Options, render

        check_writable(path := Path(path).expanduser(), force)
        named = catalogue.find_model(self.graph, model, None)
        models = [named] if model else [it for it in catalogue.all_models(self.graph) if it.active]
        ablate = (lambda it: self._ablations(_as_asked(it.settings))) if ablations else None
        write_private(
            path,
            render(self.graph, models, Options(known_split(split), _names(baselines), identifiable, ablate)),
        )
        return path

    def _ablations(
        self, settings: Settings, seeds: int = _SEEDS, only: Sequence[str] = (), device: str = "auto"
    ) -> Rows:
        require_stays(self.graph)
        from heteromed.evaluation.ablate import ablate
        from heteromed.next_visit import evaluation
        from heteromed.training import fit, refuse_unused, usable_device
        from heteromed.training.next_visit import fit_next_visit

        refuse_unused(settings)
        on = usable_device(device)
        if settings.task == DIAGNOSIS_TASK:
            return ablate(self.graph, settings, lambda data, variant: fit(data, variant, on), seeds, only)

        def forecast(data: VisitData, variant: Settings) -> Floats:
            return fit_next_visit(data, variant, on)[0].chances(data.validation, data.validation.windows)

        return evaluation.ablate(self.graph, settings, forecast, seeds, only)


def _names(given: str | Sequence[str]) -> list[str]:
    return [name.strip() for text in listed(given) for name in text.split(",")]


def _as_asked(settings: Settings) -> Settings:
    """A model remembers the metapaths that it walked, but an ablation starts from the default ones."""
    return Settings.checked(**vars(settings) | {"metapaths": None})
