"""AHRQ's CCSR table: its own DXCCSR file, or the form with a row for each code and its categories joined by bars."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import Files, Table, Text, column_key

_CATEGORY = re.compile(r"(?!XXX)[A-Z]{3}\d{3}")
_CODE_COLUMNS = ("code", "icd-10-cm_code")


def read_ccsr(path: Path) -> str:
    """JSON: each undotted code's categories with its default first, and the categories' names."""
    if path.is_dir():
        path = next(path.glob("dx_to_ccsr.*"), path / "dx_to_ccsr.tsv")
    groups, names = {}, {}
    for row in _rows(Files().open(path, ["*code*", "*categor*"])):
        code = next((row[key] for key in _CODE_COLUMNS if key in row), "").replace(".", "").upper()
        listed = {key: cell for key, cell in row.items() if re.search("default|categor", key)}
        # The inpatient default comes first in both forms, then the outpatient one.
        found = [it for cell in listed.values() for it in cell.split("|") if _CATEGORY.fullmatch(it)]
        if code and found:
            groups[code] = list(dict.fromkeys(found))
        for key, cell in listed.items():
            if _CATEGORY.fullmatch(cell) and row.get(f"{key}_description"):
                names[cell] = row[f"{key}_description"]
    if not groups:
        raise InputError(
            f"{path} holds no ICD-10-CM code with a CCSR category. Give AHRQ's DXCCSR file as CSV, "
            "or a table with the columns code, default_inpatient and categories."
        )
    if (labels := path.with_name("categories.tsv")).exists():
        names |= {row["category"]: row["description"] for row in _rows(Files().open(labels, ["category"]))}
    return json.dumps({"ccsr": groups, "ccsr_names": names})


def _rows(table: Table) -> Iterator[dict[str, str]]:
    """AHRQ wraps its headers and codes in apostrophes."""
    cells = {column_key(name.strip("'")): Text(name) for name in table.header if name}
    for row in table.stream(cells):
        yield {key: (row[key] or "").strip("' ") for key in cells}
