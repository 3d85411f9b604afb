"""A starter mapping, guessed from a table's column names and first rows. The word lists are model-labelled."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from heteromed_cypher.errors import InputError
from heteromed_loaders.files import Files, Items, Text, column_key, spellings
from heteromed_loaders.files.cells import EMPTY_WORDS
from heteromed_loaders.terminology import icd
from heteromed_loaders.terminology.codes import ICD9, ICD10, ICD10_PROCEDURES, canonical_code

_SAMPLED_CELLS = 300_000
_HEADER_HINTS = ("*id", "*visit*", "*patient*", "age*", "sex", "gender", "*date*", "dx*", "diag*", "*code*")
_PLACEHOLDERS = ("?", "-", ".")
_YES = {"1", "1.0", "y", "yes", "true", "x"}
_NO = {"0", "0.0", "n", "no", "false"}
_NUMBERED = r"_?(id|no|nbr|num|number|key)"
_PATIENT = rf"(patient|pat|pt|person|subject|member|bene)({_NUMBERED})?|mrn|rln|visitlink|dupersid"
_STAY = rf"(\w+_)?(visit|stay|encounter|enc|admission|hadm|case|record|claim|episode|event)({_NUMBERED})?|id|key|csn"
_POSITION = r"(visit|stay|encounter)_?(order|seq|sequence)|position"
_END = r".*(disch|depart|end|stop|out_?time).*"
_START = r"(?!.*(birth|dob|death|dod)).*(admi|arriv|start|visit|in_?time|date|time|when).*"
_DEMOGRAPHICS = {"gender": r"sex|gender|female", "eth": r"(race|ethnic).*"}
_NO_COUNT = r"(?!n_|num|.*count)"
# A diagnosis given on admission is no final one, and as an input it would give the answer away.
_DIAGNOSIS = rf"{_NO_COUNT}(?!.*adm).*(dx|diag|icd|ecause|e_?code).*"
_PROCEDURE = rf"{_NO_COUNT}(.*_)?(pr_?\d+|proc.*|cpt.*|pcs.*)"
_LISTS = {"symp": r".*(complaint|symptom|rfv|reason).*", "pres": r".*(drug|medication|meds|rx).*"}
_FREE_TEXT = r".*(complaint|symptom|reason|triage|narrative|hpi).*|text|note_text"
_HISTORY = r"(hx|history|pmh|prior).*"
_VITAL = r"(.*_)?(pulse|heart_?rate|hr|temp|temperature|resp(_?rate)?|rr|sbp|dbp|bp|systolic|diastolic|spo2|o2sat|pain)(_.*)?"


def suggest_mapping(path: Path) -> str:
    sample = _Sample(path)
    placeholders = [it for it in _PLACEHOLDERS if it in sample.placeholders]
    lines = [
        f"# A starter mapping, guessed from {sample.rows:,} rows. Check it with --dry-run.",
        f"file = {_toml(re.sub(r'([][*?])', lambda it: f'[{it[1]}]', path.name))}",
        *([f"missing = {_toml(placeholders)}"] if placeholders else []),
        _stay(sample),
    ]
    rules: dict[str, list[str]] = {}

    def add(kind: str, columns: Sequence[str], keys: str = "") -> None:
        if columns:
            rules.setdefault(kind, []).append(_rule(columns, keys))

    for kind, pattern in _DEMOGRAPHICS.items():
        add(kind, sample.take(pattern, most=1))
    for kind, pattern, systems in (
        ("proc", _PROCEDURE, (ICD9, ICD10_PROCEDURES)),
        ("diag", _DIAGNOSIS, (ICD9, ICD10)),
    ):
        columns = sample.take(pattern, _are_codes, empty=True)
        cells = [cell for name in columns for cell in sample.cells[name]]
        add(kind, columns, _separator(cells) + _system(kind, systems, cells))
    add("symp", sample.take(_FREE_TEXT, _are_free_texts), ", free_text = true")
    for kind, pattern in _LISTS.items():
        columns = sample.take(pattern, lambda cells: not _are_flags(cells) and not _are_counts(cells))
        add(kind, columns, _separator([cell for name in columns for cell in sample.cells[name]]))
    history = sample.take(_HISTORY, _are_flags)
    add("hist", history, _flagged(sample, history))
    for name in sample.take(_VITAL, lambda cells: bool(_numbers(cells))):
        add("vital", [name], _bands(name, sample.cells[name]))
    lines += [f"{kind} = [{_listed(of_kind)}]" for kind, of_kind in rules.items()]
    return "\n".join([*lines, *_others(sample), ""])


class _Sample:
    def __init__(self, path: Path) -> None:
        table = Files().open(path, _HEADER_HINTS)
        keys = Counter(map(column_key, table.header))
        # A mapping cannot name a repeated column, and takes braces for a template.
        self.free = [
            it for it in table.header if it and keys[column_key(it)] == 1 and Text(it).columns == [it]
        ]
        self.free = [it for it in self.free if not table.is_nested(it) or table.is_list(it)]
        stream = table.stream({f"c{n}": Items(name, EMPTY_WORDS, "|") for n, name in enumerate(self.free)})
        rows = list(islice(stream, _SAMPLED_CELLS // len(table.header)))
        if not rows or not self.free:
            raise InputError(f"{path} needs a header and some rows to guess from.")
        self.rows = len(rows)
        self.placeholders = {cell for row in rows for cell in row.values() if cell in _PLACEHOLDERS}
        self.cells = {
            name: [cell for row in rows if (cell := row[f"c{place}"]) and cell not in _PLACEHOLDERS]
            for place, name in enumerate(self.free)
        }

    def take(
        self,
        pattern: str,
        fits: Callable[[list[str]], bool] = bool,
        most: int | None = None,
        empty: bool = False,
    ) -> list[str]:
        """Columns that no rule has yet. With `empty`, DX25 goes with DX1 even if the first rows never fill it."""
        named = [it for it in self.free if re.fullmatch(pattern, column_key(it))]
        taken = [it for it in named if self.cells[it] and fits(self.cells[it])][:most]
        if empty:
            stems = set(map(_stem, taken))
            taken = [it for it in named if it in taken or (not self.cells[it] and _stem(it) in stems)]
        self.free = [it for it in self.free if it not in taken]
        return taken


def _stay(sample: _Sample) -> str:
    def is_distinct(cells: list[str]) -> bool:
        return len(set(cells)) == sample.rows

    found = {
        "patient": sample.take(_PATIENT, most=1),
        "position": sample.take(_POSITION, lambda cells: bool(_numbers(cells)), 1),
        "end": sample.take(_END, _are_times, 1),
        "start": sample.take(_START, _are_times, 1),
        "age": sample.take(r"age(_?(years|yrs|at_\w+))?", lambda cells: bool(_numbers(cells)), 1),
    }
    stay = {key: columns[0] for key, columns in found.items() if columns}
    order = stay.get("position") or stay.get("start")
    named = sample.take(_STAY, is_distinct, 1) or sample.take(_STAY, most=1)
    if named:
        id, remark = named[0], ""
    elif "patient" in stay and order:
        id, remark = f"{{{stay['patient']}}}-{{{order}}}", ""
    else:
        id = next(
            iter(sample.take(r".*(id|key|no|nbr|number)", is_distinct, 1)),
            stay.get("patient", next(iter(sample.cells))),
        )
        remark = "# No column is plainly the stay's id. Check this one.\n"
    return f"{remark}stay = {{ {', '.join(f'{key} = {_toml(it)}' for key, it in ({'id': id} | stay).items())} }}\n"


def _others(sample: _Sample) -> list[str]:
    lines = []
    if flags := sample.take(".*", _are_flags):
        lines.append(f"#   {_rule(flags, _flagged(sample, flags))},")
    for name in sample.free:
        cells = sample.cells[name]
        if len(set(_numbers(cells))) > 10:
            lines.append(f"#   {_rule([name], _bands(name, cells))},")
        else:
            examples = [cell[:30] for cell, _ in Counter(cells).most_common(3)]
            lines.append(f"#   {_rule([name], '')},  # such as {_toml(examples)}")
    heading = [
        "",
        "# Not used. Move a rule into a kind such as lab, hist or pres, but into a finding only if it is known before",
        "# the diagnosis. Or add the column to `stay`, to choose cohorts by it.",
    ]
    return [*heading, *lines] if lines else []


def _rule(columns: Sequence[str], keys: str) -> str:
    is_family = len(columns) > 2 and len(set(map(_stem, columns))) == 1
    if is_family:
        columns = sorted(columns, key=lambda name: list(map(int, re.findall("[0-9]+", name))))
    named = (
        f"{columns[0]}..{columns[-1]}" if is_family else columns[0] if len(columns) == 1 else list(columns)
    )
    return f"{{ columns = {_toml(named)}{keys} }}"


def _listed(rules: Sequence[str]) -> str:
    return rules[0] if len(rules) == 1 else "".join(f"\n  {rule}," for rule in rules) + "\n"


def _system(kind: str, systems: Sequence[str], cells: Sequence[str]) -> str:
    codes = set(_items(cells))

    def known(system: str) -> int:
        listed = set(icd.entries().filter(system=system, procedure=kind == "proc")["code"])
        return sum(canonical_code(kind, system, code) in listed for code in codes)

    count, system = max((known(system), system) for system in systems) if codes else (0, "")
    return f', system = "{system}"' if 2 * count > len(codes) else ""


def _items(cells: Sequence[str]) -> list[str]:
    return [item.strip() for cell in cells for item in re.split("[;|]", cell)]


def _separator(cells: Sequence[str]) -> str:
    return next((f', separator = "{it}"' for it in ";|" if any(it in cell for cell in cells)), "")


def _flagged(sample: _Sample, columns: Sequence[str]) -> str:
    words = {cell.lower().removesuffix(".0") for name in columns for cell in sample.cells[name]} & _YES or {
        "1"
    }
    pairs = ", ".join(f'{word} = "{{column}}"' for word in sorted(words))
    return f", values = {{ {pairs} }}"


def _bands(name: str, cells: Sequence[str]) -> str:
    """The lowest and the highest tenth of the rows, which is no clinical range."""
    low, high = np.quantile(_numbers(cells), [0.1, 0.9], method="nearest").tolist()
    key = column_key(name)
    bands = (
        [f"{key}:<{low:g}", low, "", high, f"{key}:{high:g}+"]
        if low < high
        else ["", high, f"{key}:{high:g}+"]
    )
    return f", bands = {_toml(bands)}"


def _are_flags(cells: Sequence[str]) -> bool:
    return {cell.lower() for cell in cells} <= _YES | _NO


def _are_counts(cells: Sequence[str]) -> bool:
    return all(cell.isdigit() and len(cell) < 3 for cell in cells)


def _are_codes(cells: Sequence[str]) -> bool:
    coded = sum(
        bool(re.fullmatch(r"(?=.*\d)[\w.,;| -]+", cell)) and not re.search("[a-z]{3}", cell) for cell in cells
    )
    return 2 * coded > len(cells) and not _are_counts(cells) and not _are_flags(cells)


def _are_free_texts(cells: Sequence[str]) -> bool:
    """Several words in most cells, and few cells alike, whereas a pick list repeats itself."""
    items = [item.lower() for item in _items(cells)]
    return 2 * sum(" " in item for item in items) > len(items) and 3 * len(set(items)) > len(items)


def _are_times(cells: Sequence[str]) -> bool:
    for order in ("month-first", "day-first"):
        with suppress(spellings.CellError):
            return bool(spellings.times(cells[:200], order))
    return False


def _numbers(cells: Sequence[str]) -> list[float]:
    try:
        return [it for it in spellings.numbers(list(cells)) if it is not None]
    except spellings.CellError:
        return []


def _stem(name: str) -> str:
    return re.sub("[0-9]+", "0", column_key(name))


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
