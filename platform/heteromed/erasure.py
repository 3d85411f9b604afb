"""Remove patients, with all that only they gave rise to. The caller must be the sole writer."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from heteromed import metapaths
from heteromed.progress import progress
from heteromed.publishing import catalogue
from heteromed_cypher.errors import NotFoundError, choices_hint
from heteromed_cypher.graph import Graph, Transaction
from heteromed_cypher.rows import Rows
from heteromed_cypher.statements import statement

_Line = tuple[str, str, int | None, str]
COLUMNS = ("section", "item", "count", "detail")
_PATIENTS_IN_A_TRANSACTION = 300
# One concept can have thousands of metapath links.
_CONCEPTS_IN_A_TRANSACTION = 100


@dataclass(frozen=True)
class Selection:
    dataset: str
    patients: list[dict[str, Any]]

    @classmethod
    def of_patient(cls, graph: Graph, patient: str) -> Selection:
        found = graph.read(statement("admin/chosen", one=True), name=patient).dicts()
        if not found:
            hint = (
                "That is a stay's id; give its patient's."
                if graph.read(statement("status/has_stay"), stay=patient).scalar()
                else "Use the id from your file, with any --prefix of its load."
            )
            raise NotFoundError(f"There is no patient {patient!r}. {hint}")
        return cls(found[0]["dataset"], found)

    @classmethod
    def of_dataset(cls, graph: Graph, dataset: str) -> Selection:
        known = graph.read(statement("admin/datasets")).column("dataset")
        if dataset not in known:
            hint = choices_hint(dataset, known) if known else "The graph has no records."
            raise NotFoundError(f"There is no data set {dataset!r}. {hint}")
        return cls(dataset, graph.read(statement("admin/chosen", one=False), name=dataset).dicts())

    @property
    def stays(self) -> list[dict[str, Any]]:
        return [stay for patient in self.patients for stay in patient["stays"]]

    def counts(self, section: str) -> list[_Line]:
        splits = Counter(stay["split"] for stay in self.stays)
        return [
            (section, "patients", len(self.patients), f"of data set {self.dataset}, with their predictions"),
            (
                section,
                "stays",
                splits.total(),
                ", ".join(f"{count:,} {split}" for split, count in sorted(splits.items())),
            ),
        ]


def forget(graph: Graph, chosen: Selection) -> list[_Line]:
    def erase(transaction: Transaction) -> int:
        _delete_patients(transaction, chosen.patients)
        _rename_files(transaction, [chosen.patients[0]["patient"], *(stay["id"] for stay in chosen.stays)])
        return _delete_orphans(transaction.run)

    # One transaction, because a second run could not find the patient to finish the job.
    return _report(graph, chosen, graph.transact(erase))


def unload(graph: Graph, chosen: Selection) -> list[_Line]:
    with progress(f"Removing {len(chosen.patients):,} patients", len(chosen.patients)) as advance:
        for batch in _batches(chosen.patients, _PATIENTS_IN_A_TRANSACTION):
            graph.transact(partial(_delete_patients, patients=batch))
            advance(len(batch))
    rows = _report(graph, chosen, _delete_orphans(graph.write))
    # Last, so that the data set's name is known until a run has finished.
    loads = graph.read(statement("admin/load_files")).dicts()
    graph.write(
        statement("admin/delete_nodes"), nodes=[it["node"] for it in loads if it["dataset"] == chosen.dataset]
    )
    return rows


def _delete_patients(transaction: Transaction, patients: Sequence[dict[str, Any]]) -> None:
    stays = [stay for patient in patients for stay in patient["stays"]]
    transaction.run(statement("load/raise_revisions"), splits=sorted({stay["split"] for stay in stays}))
    transaction.run(statement("admin/delete_nodes"), nodes=[it["node"] for it in (*stays, *patients)])


def _rename_files(transaction: Transaction, ids: list[str]) -> None:
    """A load remembers its files' names, and a file may be named after a patient or a stay."""
    id = re.compile(rf"(?<![^\W_])({'|'.join(map(re.escape, ids))})(?![^\W_])")

    def renamed(file: str) -> str:
        return "(forgotten)" if id.search(file) else file

    for load in transaction.run(statement("admin/load_files")).dicts():
        files, details = [renamed(file) for file in load["files"]], []
        for detail in load["details"]:
            file, colon, reason = detail.partition(": ")
            details.append(renamed(file) + colon + reason if colon else detail)
        if (files, details) != (load["files"], load["details"]):
            transaction.run(statement("admin/rename_files"), node=load["node"], files=files, details=details)


def _delete_orphans(run: Callable[..., Rows]) -> int:
    """Delete the concepts that no stay has, then the code tree's bare branches. Returns the number of concepts."""
    concepts = run(statement("admin/orphans")).scalar()
    for batch in _batches(concepts, _CONCEPTS_IN_A_TRANSACTION):
        run(statement("admin/delete_nodes"), nodes=batch)
    while branches := run(statement("admin/empty_branches")).scalar():
        run(statement("admin/delete_nodes"), nodes=branches)
    return len(concepts)


def _report(graph: Graph, chosen: Selection, concepts: int) -> list[_Line]:
    rows = [*chosen.counts("removed"), ("removed", "concepts", concepts, "that no other stay has")]
    catalogue.sweep(graph)
    emptied = graph.read(statement("admin/emptied_models")).scalar()
    for model in catalogue.all_models(graph):
        if model.name in emptied:
            catalogue.drop(graph, model)
            rows.append(("removed", model.name, None, "a model whose diagnoses are all gone"))
        elif model.stale:
            step = f"train again, then run `heteromed models drop {model.name}`"
            rows.append(("model", model.name, None, f"is stale, and may have learnt from them; {step}"))
    stale = (name for name, metapath in metapaths.built(graph).items() if metapath["stale"])
    return rows + [
        ("metapath", name, None, f"is stale; run `heteromed metapaths build {name}`") for name in stale
    ]


def _batches(items: list[Any], size: int) -> Iterator[list[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))
