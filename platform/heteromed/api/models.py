"""Verbs for metapaths and models."""

from typing import Any

from heteromed import metapaths
from heteromed.api.connection import Connection, Table
from heteromed.models.settings import Settings
from heteromed.publishing import catalogue
from heteromed.status import require_stays
from heteromed_cypher.rows import Rows
from heteromed_cypher.schema import DEFAULT_METAPATHS, Metapath
from heteromed_cypher.writing import sole_writer


class ModelVerbs(Connection[Table]):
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
