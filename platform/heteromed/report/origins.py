"""Sections that every model has: how it was trained, from what, and which of its parts help."""

import json
import logging
from collections.abc import Callable
from dataclasses import replace

from heteromed.cohort import cohort_tests
from heteromed.publishing.catalogue import Model
from heteromed.report import plots
from heteromed.report.disclosure import Disclosure
from heteromed.report.parts import Section, Table
from heteromed_cypher.errors import NotFoundError
from heteromed_cypher.graph import Graph
from heteromed_cypher.rows import Rows
from heteromed_cypher.statements import statement

log = logging.getLogger("heteromed")

_CURVES = {
    "loss": "training loss",
    "validation_loss": "validation loss",
    "validation_map": "validation MAP@10",
}


def training(graph: Graph, model: Model) -> Section:
    epochs = json.loads(graph.read(statement("report/history"), name=model.name).scalar())
    titles = {key: title for key, title in _CURVES.items() if key in epochs[0]}
    if len(titles) > 1:
        text = "The epoch that did best on validation stays was kept."
    else:
        text = "There were no validation stays, so the last epoch was kept."
    return Section("Training", text, [plots.curves(epochs, titles, "Training curves.")])


def provenance(model: Model, disclosure: Disclosure) -> Section:
    settings = model.settings
    if not disclosure.identifiable:
        settings = replace(settings, where=[_without_ids(condition) for condition in settings.where])
    rows = [
        ("name", model.name),
        ("trained", model.created.replace("T", " ")),
        ("state", ("active" if model.active else "not active") + ", stale" * model.stale),
        (
            "training stays" + ", to the nearest ten" * (not disclosure.identifiable),
            disclosure.rough(model.stays),
        ),
        *(
            fact.split(": ", 1)
            for fact in model.facts
            if fact.startswith("data: ") and disclosure.identifiable
        ),
        *(fact.split(": ", 1) for fact in settings.facts()),
    ]
    text = "The same records and settings give the same model on one CPU machine."
    return Section("Settings and provenance", text, [Table(["setting", "value"], rows, words=(0, 1))])


def _without_ids(condition: str) -> str:
    names_ids = any(test["property"].lower().endswith("id") for test in cohort_tests([condition]))
    return "a condition on ids" if names_ids else condition


def ablations(ablate: Callable[[Model], Rows], model: Model) -> Section:
    try:
        found = ablate(model)
    except NotFoundError as error:
        log.warning("The report has no ablations for %s. %s", model.name, error)
        return Section("Ablations", str(error))
    metric, rows = found.columns[2], found.dicts()
    cells = [
        (
            row["experiment"],
            row["variant"],
            *(f"{row[key]:z.4f}" for key in (metric, "gain", "noise")),
            row["verdict"] + ", recommended" * row["recommended"],
        )
        for row in rows
    ]
    chosen = "; ".join(f"{row['experiment']}: {row['variant']}" for row in rows if row["recommended"])
    return Section(
        "Ablations",
        "Each variant was trained with several seeds and scored on validation stays. Its gain is over the first variant "
        "of its experiment, and the noise is twice that gain's standard error.",
        [
            Table(
                ["experiment", "variant", metric.replace("_", " "), "gain", "noise", "verdict"],
                cells,
                words=(0, 1, 5),
            )
        ],
        f"Ablations recommend {chosen}."
        if chosen
        else "No ablation beats its reference by more than the noise.",
    )
