"""Verbs for metapaths and models."""

from typing import TYPE_CHECKING, Any

from heteromed import metapaths
from heteromed.api.connection import Connection
from heteromed.models.settings import Settings
from heteromed.publishing import catalogue
from heteromed.status import require_stays
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DEFAULT_METAPATHS, DIAGNOSIS_TASK, NEXT_VISIT_TASK, Metapath
from heteromed_cypher.writing import sole_writer

if TYPE_CHECKING:
    import torch


class ModelVerbs[Table](Connection[Table]):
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
        from heteromed.training import refuse_unused, usable_device

        refuse_unused(checked)
        chosen_device = usable_device(device)
        with sole_writer(self.graph, "heteromed train"):
            catalogue.check_new_name(self.graph, name)
            properties = _train_and_publish(self.graph, checked, name, chosen_device)
            catalogue.finish(self.graph, properties, activate)
        model = catalogue.find_model(self.graph, properties["name"], checked.task)
        model.warn_of_caveats()
        return self._as_table(catalogue.listing([model]))

    def models(self) -> Table:
        return self._as_table(catalogue.listing(catalogue.all_models(self.graph)))

    def activate_model(self, name: str) -> None:
        from heteromed.publishing.sketches import refresh_sketches

        with sole_writer(self.graph, "heteromed models activate"):
            model = catalogue.find_model(self.graph, name, None)
            if model.task == DIAGNOSIS_TASK:
                refresh_sketches(self.graph, model)
            catalogue.point_at(self.graph, name, model.task)

    def drop_model(self, name: str) -> None:
        with sole_writer(self.graph, "heteromed models drop"):
            catalogue.drop(self.graph, catalogue.find_model(self.graph, name, None))


def _train_and_publish(
    graph: Graph, settings: Settings, name: str | None, device: torch.device
) -> dict[str, Any]:
    if settings.task == NEXT_VISIT_TASK:
        from heteromed.next_visit.forecasts import train_and_publish
        from heteromed.sampling.gds import GdsClient

        return train_and_publish(graph, GdsClient(graph).read, settings, name, device)
    from heteromed.publishing.publish import publish
    from heteromed.sampling.training_data import pull_training_data
    from heteromed.training import fit

    data = pull_training_data(graph, settings)
    return publish(graph, fit(data, settings, device), data, name)
