"""The mapping language, which turns a wide or long export into records."""

import re
import tomllib
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.schema import KINDS
from heteromed_loaders import limits
from heteromed_loaders.files import column_key
from heteromed_loaders.files.delimited import read_text
from heteromed_loaders.splits import GIVEN_SPLIT

SHIPPED = Path(__file__).parent.parent / "mappings"

_ONE_OR_MORE = BeforeValidator(lambda given: given if isinstance(given, list) else [given])
Texts = Annotated[list[str], _ONE_OR_MORE]
Name = Annotated[str, Field(min_length=1)]


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class Excluded(_Keys):
    values: Texts = Field(alias="not")


Where = dict[str, Excluded | Texts]


class Rule(_Keys):
    columns: Annotated[list[Name], _ONE_OR_MORE, Field(min_length=1)]
    file: Name | None = None
    join: Annotated[dict[Literal["stay", "patient"], Name], Field(min_length=1, max_length=1)] | None = None
    where: Where = {}
    missing: Texts = []
    separator: Name | None = None
    values: dict[str, str] | None = None
    bands: list[float | str] | None = None
    system: Name | None = None
    names: Name | None = None
    hour: float | Name | None = None
    value: Name | None = None
    free_text: bool = False

    @property
    def joined_by(self) -> Literal["stay", "patient"]:
        return next(iter(self.join)) if self.join else "stay"

    @model_validator(mode="after")
    def _check_free_text(self) -> Self:
        if self.free_text:
            if others := self.model_fields_set & {"separator", "values", "bands", "system", "names", "value"}:
                raise ValueError(f"free_text cannot be combined with {min(others)}")
            if isinstance(self.hour, str) or self.joined_by != "stay":
                raise ValueError("free_text needs a number as its hour, and joins by stay")
        return self

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        for code in [*(self.values or {}).values(), *(self.bands or ())]:
            if set(re.findall(r"\{\w+\}", str(code))) - {"{column}", "{value}"}:
                raise ValueError(f"a code may hold {{column}} and {{value}}, but not as in {code!r}")
        return self

    @model_validator(mode="after")
    def _check_bands(self) -> Self:
        if self.bands is None:
            return self
        if self.values or self.separator:
            raise ValueError("bands cannot be combined with values or separator")
        cuts = [cut for cut in self.bands[1::2] if isinstance(cut, float)]
        labels = [label for label in self.bands[::2] if isinstance(label, str)]
        alternates = len(cuts) + len(labels) == len(self.bands) and len(labels) == len(cuts) + 1
        if not alternates or any(low >= high for low, high in pairwise(cuts)):
            raise ValueError(
                'bands go label, cut, label with rising cuts, such as ["low", 60, "", 101, "high"]'
            )
        return self


class Property(_Keys):
    """A stay's property: a column or template, whose cells may stand for other `values`."""

    column: Name
    values: dict[str, str] | None = None


_Property = Annotated[Property, BeforeValidator(lambda it: it if isinstance(it, dict) else {"column": it})]


class Layout(_Keys):
    """The top-level keys that are not kinds."""

    file: Name | None = None
    dataset: Name | None = None
    missing: Texts = []
    where: Where = {}
    stay: dict[Name, _Property]

    @model_validator(mode="after")
    def _check_stay(self) -> Self:
        if "id" not in self.stay:
            raise ValueError('stay needs an id, such as stay = { id = "visit_id" }')
        for name in self.stay:
            if name in ("row", "left_out", GIVEN_SPLIT) or not re.fullmatch(r"\w+(?:[ -][^\W\d]\w*)*", name):
                raise ValueError(f"a stay cannot have a property named {name!r}; give it another name")
        for name in ("id", "patient", "start", "end", "position", "age"):
            if name in self.stay and self.stay[name].values:
                raise ValueError(f"the stay's {name} cannot have `values`")
        return self


@dataclass(frozen=True)
class Mapping:
    path: Path
    layout: Layout
    rules: list[tuple[str, Rule]]


def shipped_mappings() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def read_mapping(name_or_path: str | Path) -> Mapping:
    path = Path(name_or_path)
    if not path.is_file():
        if str(name_or_path) not in shipped_mappings():
            raise InputError(
                f"There is no mapping file {path}. Give a path, or a shipped one: {', '.join(shipped_mappings())}."
            )
        path = SHIPPED / f"{name_or_path}.toml"
    try:
        document = tomllib.loads(read_text(path, limits.MAPPING_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    given = {kind: document.pop(kind) for kind in KINDS if kind in document}
    layout = _validated(Layout, document, f"{path}", [*Layout.model_fields, *KINDS])
    rules = [
        (kind, _validated(Rule, rule, f"{path}, {kind} rule {number}", list(Rule.model_fields)))
        for kind, listed in given.items()
        for number, rule in enumerate(listed if isinstance(listed, list) else [listed], 1)
    ]
    for kind, rule in rules:
        if rule.free_text and kind != "symp":
            raise InputError(f"{path}: only symptoms are found in free_text. Move that {kind} rule to symp.")
    _refuse_diagnoses_as_inputs(path, rules)
    return Mapping(path, layout, rules)


def _refuse_diagnoses_as_inputs(path: Path, rules: list[tuple[str, Rule]]) -> None:
    def cells(rule: Rule) -> set[tuple[str | None, str, str]]:
        return {
            (rule.file, column_key(column), repr((rule.where, rule.values, rule.join)))
            for column in rule.columns
        }

    diagnoses = set().union(*(cells(rule) for kind, rule in rules if kind == "diag"))
    for kind, rule in rules:
        if KINDS[kind].role == "finding" and (shared := cells(rule) & diagnoses):
            raise InputError(
                f"{path}: column {min(it[1] for it in shared)!r} gives both diag and {kind}, so a model would be handed its "
                "answer. Remove one rule, or tell their rows apart with `where`."
            )


def _validated[KeysT: _Keys](model: type[KeysT], given: Any, place: str, keys: list[str]) -> KeysT:
    for key in given if isinstance(given, dict) else ():
        if key not in keys:
            raise InputError(f"{place}: unknown key {key!r}. {choices_hint(key, keys)}")
    try:
        return model.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        key = f", key {first['loc'][0]!r}" if first["loc"] else ""
        raise InputError(f"{place}{key}: {first['msg'].removeprefix('Value error, ')}.") from error
