"""FHIR R4 resources as rows of a few flat tables."""

import base64
import calendar
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders.notes.texts import Note
from heteromed_loaders.sources.fhir.resources import Json, Resource

_TIME = pl.Datetime("us")
_CODED = {"system": pl.String, "code": pl.String, "name": pl.String}
_EVENT = {"subject": pl.String, "admission": pl.String, "time": _TIME, **_CODED}
SCHEMAS: dict[str, dict[str, Any]] = {
    "patient": {"subject": pl.String, "born": _TIME, "gender": pl.String, "ethnicity": pl.String},
    "encounter": {
        "subject": pl.String, "admission": pl.String, "start": _TIME, "end": _TIME, "setting": pl.String,
        "parent": pl.String,
    },
    "listed": {"admission": pl.String, "condition": pl.String, "priority": pl.Int64},
    "reason": _EVENT,
    "condition": {**_EVENT, "condition": pl.String, "stop": _TIME, "active": pl.Boolean},
    "result": {
        **_EVENT, "known": _TIME, "value": pl.Float64, "flag": pl.String, "low": pl.Float64, "high": pl.Float64,
        "category": pl.String,
    },
    "pres": {**_EVENT, "medication": pl.String},
    "proc": _EVENT,
    "medication": {"medication": pl.String, **_CODED},
}  # fmt: skip
_ROWS_AT_ONCE = 20_000
_DID_NOT_HAPPEN = {
    "entered-in-error", "cancelled", "planned", "not-done", "not-taken", "intended", "draft", "preparation",
    "registered", "refuted", "declined",
}  # fmt: skip
_SETTINGS = {
    **dict.fromkeys(("IMP", "ACUTE", "NONAC", "OBSENC", "SS"), "inpatient"),
    **{"AMB": "outpatient", "EMER": "emergency", "HH": "home", "VR": "virtual"},
}
# ICD first, as it has a tree.
_PREFERRED = ("icd", "loinc", "rxnorm", "snomed")
_TIMES = (
    "effectiveDateTime", "effectiveInstant", "effectivePeriod", "performedDateTime", "performedPeriod",
    "occurrenceDateTime", "authoredOn", "dateAsserted", "issued",
)  # fmt: skip
Coded = tuple[str | None, str | None, str | None]


class Rows:
    def __init__(self) -> None:
        self.frames: dict[str, dict[Path, list[pl.DataFrame]]] = {
            table: defaultdict(list) for table in SCHEMAS
        }
        # A reason for coming that has words but no standard code: row, stay and text.
        self.complaints: dict[Path, list[tuple[int, str | None, str]]] = defaultdict(list)
        self.left_out: Counter[tuple[str, str, str]] = Counter()
        self.unread: Counter[str] = Counter()
        self._pending: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        self._readers = {
            "Patient": self._patient,
            "Encounter": self._encounter,
            "Condition": self._condition,
            "Observation": self._observation,
            "Medication": self._medication,
            **dict.fromkeys(
                ("MedicationRequest", "MedicationAdministration", "MedicationStatement"), self._drug
            ),
            "Immunization": self._drug,
            "Procedure": self._procedure,
            "DocumentReference": _note,
        }

    def take(self, file: Path, resources: Iterable[Resource]) -> Iterator[Note]:
        """Keeps the rows, and passes on the notes, whose text is too large to keep."""
        for count, it in enumerate(resources, 1):
            type = str(it.body["resourceType"])
            try:
                if type not in self._readers:
                    self.unread[type] += 1
                elif status := _void_status(it.body):
                    self.left_out[file.name, type, f"its status is {status}"] += 1
                elif note := self._readers[type](it):
                    yield note
            except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
                raise InputError(
                    f"{file}, resource {it.row}: this {type} is not valid FHIR R4 ({error})."
                ) from error
            if count % _ROWS_AT_ONCE == 0:
                self._flush(file)
        self._flush(file)

    def _flush(self, file: Path) -> None:
        for table, rows in self._pending.items():
            self.frames[table][file].append(
                pl.DataFrame(rows, {"row": pl.Int64, **SCHEMAS[table]}, orient="row")
            )
        self._pending.clear()

    def _add(self, table: str, it: Resource, *cells: Any) -> None:
        self._pending[table].append((it.row, *cells))

    def _add_event(self, table: str, it: Resource, time: datetime | None, coded: Coded, *cells: Any) -> None:
        subject = it.target(it.body.get("subject") or it.body.get("patient"))
        self._add(
            table,
            it,
            subject,
            it.target(it.body.get("encounter") or it.body.get("context")),
            time,
            *coded,
            *cells,
        )

    def _patient(self, it: Resource) -> None:
        groups = {}
        for extension in it.body.get("extension") or []:
            codings = [
                part["valueCoding"] for part in extension.get("extension") or [] if "valueCoding" in part
            ]
            groups[extension.get("url", "").rpartition("-")[2]] = codings[0] if codings else {}
        hispanic = groups.get("ethnicity", {}).get("code") == "2135-2"
        ethnicity = "hispanic" if hispanic else _text(groups.get("race", {}).get("display"))
        born = _time(it.body.get("birthDate"), last=False)
        self._add("patient", it, _text(it.id), born, _text(it.body.get("gender")), ethnicity)

    def _encounter(self, it: Resource) -> None:
        body, id = it.body, _text(it.id)
        period, setting = body.get("period") or {}, _text((body.get("class") or {}).get("code"))
        start, subject = _time(period.get("start")), it.target(body.get("subject"))
        setting = setting and _SETTINGS.get(setting, setting.lower())
        self._add(
            "encounter",
            it,
            subject,
            id,
            start,
            _time(period.get("end")),
            setting,
            it.target(body.get("partOf")),
        )
        for reason in body.get("reasonCode") or []:
            system, code, name = _coded(reason)
            if re.search(r"snomed|icd|113883\.6\.", (system or "").lower()):
                self._add("reason", it, subject, id, start, system, code, name)
            elif name:
                self.complaints[it.file].append((it.row, id, name))
        for entry in body.get("diagnosis") or []:
            rank = entry.get("rank")
            self._add(
                "listed", it, id, it.target(entry.get("condition")), None if rank is None else int(rank)
            )
        for reference in body.get("reasonReference") or []:
            self._add("listed", it, id, it.target(reference), None)

    def _condition(self, it: Resource) -> None:
        body = it.body
        # Nobody knew of it before it was recorded, however early it began.
        time = _time(body.get("recordedDate")) or _first_time(body, ("onsetDateTime", "onsetPeriod"))
        stop = _first_time(body, ("abatementDateTime", "abatementPeriod"))
        active = _coded(body.get("clinicalStatus"))[1] in ("active", "recurrence", "relapse")
        self._add_event("condition", it, time, _coded(body.get("code")), _text(it.id), stop, active)

    def _observation(self, it: Resource) -> None:
        body = it.body
        time, issued = _first_time(body, _TIMES), _time(body.get("issued"))
        categories = [
            coding.get("code")
            for concept in body.get("category") or []
            for coding in concept.get("coding") or []
        ]
        other = next(
            (
                it
                for it in categories
                if it in ("survey", "social-history", "imaging", "exam", "procedure", "therapy", "activity")
            ),
            None,
        )
        category = next((it for it in categories if it in ("laboratory", "vital-signs")), other)
        # A panel, such as blood pressure, has its values in its components.
        is_panel = (body.get("component") or body.get("hasMember")) and not any(
            key.startswith("value") for key in body
        )
        for part in [*([] if is_panel else [body]), *(body.get("component") or [])]:
            quantity = part.get("valueQuantity") or {}
            ranges = [
                it for it in part.get("referenceRange") or [] if _coded(it.get("type"))[1] in (None, "normal")
            ]
            # "<5" cannot be compared with a range, and several ranges are for several kinds of people.
            limits = ranges[0] if len(ranges) == 1 and "comparator" not in quantity else {}
            low, high = (_number((limits.get(side) or {}).get("value")) for side in ("low", "high"))
            flag = _coded(next(iter(part.get("interpretation") or []), None))[1]
            flag = flag or _coded(part.get("valueCodeableConcept"))[2] or _text(part.get("valueString"))
            value = _number(quantity.get("value", part.get("valueInteger")))
            known = issued if category == "laboratory" and issued else time
            self._add_event(
                "result", it, time, _coded(part.get("code")), known, value, flag, low, high, category
            )

    def _medication(self, it: Resource) -> None:
        self._add("medication", it, _text(it.id), *_coded(it.body.get("code")))

    def _drug(self, it: Resource) -> None:
        body = it.body
        concept = body.get("medicationCodeableConcept") or body.get("vaccineCode")
        reference = body.get("medicationReference") or {}
        for inner in body.get("contained") or []:
            if reference.get("reference") == f"#{inner.get('id')}":
                concept = inner.get("code")
        coded = _coded(concept or {"text": reference.get("display")})
        self._add_event(
            "pres", it, _first_time(body, _TIMES), coded, None if concept else it.target(reference)
        )

    def _procedure(self, it: Resource) -> None:
        self._add_event("proc", it, _first_time(it.body, _TIMES), _coded(it.body.get("code")))


def _note(it: Resource) -> Note:
    stay = it.target(next(iter((it.body.get("context") or {}).get("encounter") or []), None))
    for content in it.body.get("content") or []:
        attachment = content.get("attachment") or {}
        if attachment.get("contentType", "").startswith("text/plain") and "data" in attachment:
            return Note(
                it.file,
                it.row,
                str(it.id),
                base64.b64decode(attachment["data"]).decode(errors="replace"),
                stay,
            )
    return Note(it.file, it.row, str(it.id), "", stay, left_out="no plain text in it")


def _void_status(body: Json) -> str | None:
    if body.get("doNotPerform"):
        return "do not perform"
    status = _coded(body["verificationStatus"])[1] if "verificationStatus" in body else body.get("status")
    return status if status in _DID_NOT_HAPPEN else None


def _coded(concept: Json | None) -> Coded:
    """System, code and name. A concept that has only words is its own code."""
    if not concept:
        return None, None, None
    codings = [it for it in concept.get("coding") or [] if it.get("code")]
    text = _text(concept.get("text"))
    if not codings:
        return None, text and text.lower(), text
    best = codings[0]
    if len(codings) > 1:
        best = next(
            (it for word in _PREFERRED for it in codings if word in it.get("system", "").lower()), best
        )
    return _text(best.get("system")), _text(best["code"]), _text(best.get("display")) or text


def _text(value: Any) -> str | None:
    if isinstance(value, dict | list):
        raise TypeError("a list or an object stands where text belongs")
    return None if value is None else str(value).strip() or None


def _number(value: Any) -> float | None:
    return None if value is None else float(value)


def _first_time(body: Json, keys: Iterable[str]) -> datetime | None:
    for key in keys:
        if value := body.get(key):
            return _time(value.get("start") or value.get("end") if isinstance(value, dict) else value)
    return None


def _time(text: str | None, last: bool = True) -> datetime | None:
    """In UTC. A bare year or month stands for its `last` day, by which the event had surely happened."""
    if not text:
        return None
    if len(text) <= 7:
        year, month = int(text[:4]), int(text[5:] or (12 if last else 1))
        return datetime(year, month, calendar.monthrange(year, month)[1] if last else 1)
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
