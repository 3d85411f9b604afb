"""Cells for CSV, which people open in spreadsheets."""

import json
import re
from typing import Any

_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")


def csv_cell(cell: Any) -> Any:
    if isinstance(cell, str):
        # A spreadsheet would run such text as a formula.
        return f"'{cell}" if _FORMULA.match(cell) else cell
    if isinstance(cell, list | dict):
        return json.dumps(cell, default=str, ensure_ascii=False)
    return "" if cell is None else cell
