"""What a model is to predict in place of each diagnosis: itself, its group, or nothing."""

from dataclasses import dataclass, replace

import numpy as np

from heteromed.models.data import Ints
from heteromed.models.settings import CODES, Settings
from heteromed.sampling.links import PulledLinks, Read
from heteromed.sampling.lists import NodeLists
from heteromed_cypher.schema import CATEGORIES, CHAPTERS
from heteromed_cypher.statements import statement
from heteromed_loaders.terminology.codes import ICD9, ICD10


@dataclass(frozen=True)
class Targets:
    settings: Settings
    # Diagnosis nodes in order, with the system and the target node of each. -1 is no target.
    nodes: Ints
    systems: list[str]
    targets: Ints

    @classmethod
    def pulled(cls, read: Read, settings: Settings) -> Targets:
        rows = sorted(map(tuple, read(statement("training/targets"), scheme=settings.target).values))

        def target(node: int, system: str, code: str, group: float | None) -> int:
            if not settings.symptom_codes and _is_symptom_code(system, code):
                return -1
            # The GDS client gives NaN for null.
            return (
                node if settings.target == CODES else -1 if group is None or np.isnan(group) else int(group)
            )

        nodes, targets = (
            np.array(it, np.int64) for it in ([row[0] for row in rows], [target(*row) for row in rows])
        )
        return cls(settings, nodes, [row[1] for row in rows], targets)

    def of(self, nodes: Ints) -> Ints:
        """Nodes that are no diagnosis stay as they are."""
        if not len(self.nodes):
            return nodes
        places = np.searchsorted(self.nodes, nodes).clip(max=len(self.nodes) - 1)
        return np.where(self.nodes[places] == nodes, self.targets[places], nodes)

    def aimed(self, pulled: PulledLinks) -> PulledLinks:
        """The same stays, with targets in place of diagnoses."""
        coded = pulled.diagnoses.keeping(pulled.is_primary) if self.settings.primary else pulled.diagnoses
        targets = NodeLists.of_pairs(coded.owners, self.of(coded.nodes), len(coded))
        return replace(pulled, diagnoses=targets, priorities=np.zeros(len(targets.nodes), np.int64))

    def caveats(self, diagnoses: Ints) -> list[str]:
        systems = {self.systems[place] for place in np.flatnonzero(np.isin(self.nodes, diagnoses))}
        if {ICD9, ICD10} <= systems and self.settings.target in (CODES, CATEGORIES, CHAPTERS):
            return [
                "has both ICD-9 and ICD-10 codes, and takes one disease in the two for two diseases. "
                "To join them, train with --target ccsr, ccs or groups."
            ]
        return []


def _is_symptom_code(system: str, code: str) -> bool:
    return code.startswith({ICD9: ("78", "79"), ICD10: ("R",)}.get(system, ()))
