"""The reliability curve, for either task."""

from collections.abc import Sequence

from heteromed.report import plots
from heteromed.report.disclosure import Disclosure
from heteromed.report.parts import Section, Table
from heteromed_cypher.rows import Row


def section(rows: Sequence[Row], subject: str, disclosure: Disclosure) -> Section:
    """The last row is for all bins together."""
    *bins, whole = rows
    withheld = disclosure.withheld([row["predictions"] for row in bins])
    shown = [row for place, row in enumerate(bins) if place not in withheld]
    keys = ("predicted", "observed", "error")
    cells = [
        (row["bin"], f"{row['predictions']:,}", *(f"{row[key]:.3f}" for key in keys))
        for row in (*shown, whole)
    ]
    curve = plots.against_diagonal(
        [row["predicted"] for row in shown],
        [row["observed"] for row in shown],
        ("predicted probability", "share that came true"),
        "A calibrated model lies on the diagonal.",
    )
    return Section(
        "Calibration",
        f"Whether the probabilities of {subject} come true as often as they say.",
        [
            curve,
            Table(
                ["probability", "predictions", *keys],
                cells,
                "The smallest bins are left out." * bool(withheld),
            ),
        ],
        f"The calibration error of {subject} is {whole['error']:.3f}.",
    )
