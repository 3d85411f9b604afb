"""FHIR R4 resources as rows of a few flat tables."""

import base64
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from email.message import Message
from pathlib import Path
from typing import Any

import polars as pl

from heteromed_cypher.errors import InputError
from heteromed_loaders.notes.texts import Note
from heteromed_loaders.sources.fhir.resources import Json, Resource, resources_in
from heteromed_loaders.sources.fhir.values import Coded, coded, codes_in, day, first_time, number, text, time

_TIME = pl.Datetime("us")
_CODED = {"system": pl.String, "code": pl.String, "name": pl.String}
_EVENT = {"subject": pl.String, "admission": pl.String, "time": _TIME, **_CODED}
SCHEMAS: dict[str, dict[str, Any]] = {
    "patient": {"subject": pl.String, "born": _TIME, "gender": pl.String, "ethnicity": pl.String},
    "encounter": {
        "subject": pl.String, "admission": pl.String, "start": _TIME, "end": _TIME, "setting": pl.String,
        "parent": pl.String, "first_day": _TIME, "last_day": _TIME,
    },
    # What a reference may say in place of a resource's id.
    "alias": {"alias": pl.String, "id": pl.String},
    # An encounter's conditions: those that it refers to, and those that it spells out.
    "listed": {"admission": pl.String, "condition": pl.String, "priority": pl.Int64},
    "reason": {**_EVENT, "priority": pl.Int64},
    # A reason for coming that has words but no standard code.
    "complaint": {"stay": pl.String, "text": pl.String},
    "condition": {**_EVENT, "condition": pl.String, "stop": _TIME, "active": pl.Boolean, "social": pl.Boolean},
    "result": {
        **_EVENT, "known": _TIME, "value": pl.Float64, "flag": pl.String, "text": pl.String, "low": pl.Float64,
        "high": pl.Float64, "category": pl.String,
    },
    "pres": {**_EVENT, "medication": pl.String},
    "proc": _EVENT,
    "medication": {"medication": pl.String, **_CODED},
}  # fmt: skip
_REFERRED_TO = ("Patient", "Encounter", "Condition", "Medication")
_ROWS_AT_ONCE = 20_000
_LOWEST_RANK = 10_000
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError)
_DID_NOT_HAPPEN = (
    "entered-in-error", "cancelled", "planned", "not-done", "not-taken", "intended", "draft", "preparation",
    "registered", "refuted", "declined",
)  # fmt: skip
_SETTINGS = {
    **dict.fromkeys(("IMP", "ACUTE", "NONAC", "OBSENC", "SS"), "inpatient"),
    **{"AMB": "outpatient", "EMER": "emergency", "HH": "home", "VR": "virtual"},
}
# HL7's ObservationInterpretation.
_INTERPRETATIONS: dict[str | None, str] = {
    **dict.fromkeys(("H", "HH", "HU", ">"), "high"), **dict.fromkeys(("L", "LL", "LU", "<"), "low"),
    **dict.fromkeys(("A", "AA"), "abnormal"), "N": "normal",
    **dict.fromkeys(("POS", "DET", "RR", "WR"), "positive"), **dict.fromkeys(("NEG", "ND", "NR"), "negative"),
}  # fmt: skip
_ANSWERS: dict[bool | None, str] = {True: "positive", False: "negative"}
_CATEGORIES = (
    "laboratory", "vital-signs", "survey", "social-history", "sdoh", "imaging", "exam", "procedure", "therapy",
    "activity",
)  # fmt: skip
_TIMES = (
    "effectiveDateTime", "effectiveInstant", "effectivePeriod", "performedDateTime", "performedPeriod",
    "occurrenceDateTime", "authoredOn", "dateAsserted", "issued",
)  # fmt: skip
_STANDARD_CONDITIONS = re.compile(r"snomed|icd|113883\.6\.", re.IGNORECASE)


class Rows:
    def __init__(self, documents: Path) -> None:
        """Notes are counted under the name `documents`."""
        self.frames: dict[str, list[pl.DataFrame]] = defaultdict(list)
        # (type, why) to the number of resources
        self.left_out: Counter[tuple[str, str]] = Counter()
        self.unread: Counter[str] = Counter()
        self._documents = documents
        self._pending: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
        drugs = ("MedicationRequest", "MedicationAdministration", "MedicationStatement", "Immunization")
        self._readers: dict[str, Callable[[Resource], Note | None]] = {
            "Patient": self._patient,
            "Encounter": self._encounter,
            "Condition": self._condition,
            "Observation": self._observation,
            "Medication": self._medication,
            **dict.fromkeys(drugs, self._drug),
            "Procedure": self._procedure,
            "DocumentReference": self._note,
        }

    def take(self, file: Path) -> Iterator[Note]:
        """Keeps the rows, and passes on the notes, whose text is too large to keep."""
        for it in resources_in(file):
            try:
                note = self._read(it)
            except _MALFORMED as error:
                raise InputError(f"{file}, resource {it.row}: {self._fault_of(it)}") from error
            if note:
                yield note

    def table(self, name: str) -> pl.DataFrame:
        self._flush(name)
        return pl.concat(self.frames[name], rechunk=True)

    def _read(self, it: Resource) -> Note | None:
        type = str(it.body.get("resourceType", "no type"))
        if type not in self._readers:
            self.unread[type] += 1
        elif status := _void_status(it.body):
            self.left_out[type, f"its status is {status}"] += 1
        else:
            for alias in it.aliases() if type in _REFERRED_TO else ():
                self._add("alias", it, alias, it.id)
            return self._readers[type](it)
        return None

    def _fault_of(self, it: Resource) -> str:
        """Names the first field that cannot be read together with those before it."""
        body = {"resourceType": it.body["resourceType"]}
        for field, value in it.body.items():
            body[field] = value
            try:
                self._read(replace(it, body=body))
            except _MALFORMED:
                break
        return (
            f"the {body['resourceType']}'s {field} is not valid FHIR R4. "
            "Correct it, or convert the export if it is of another version."
        )

    def _flush(self, table: str) -> None:
        rows = self._pending.pop(table, [])
        self.frames[table].append(pl.DataFrame(rows, {"row": pl.Int64, **SCHEMAS[table]}, orient="row"))

    def _add(self, table: str, it: Resource, *cells: Any) -> None:
        self._pending[table].append((it.row, *cells))
        if len(self._pending[table]) == _ROWS_AT_ONCE:
            self._flush(table)

    def _add_event(self, table: str, it: Resource, when: datetime | None, what: Coded, *cells: Any) -> None:
        subject = it.target(it.body.get("subject") or it.body.get("patient"), "Patient")
        encounter = it.target(it.body.get("encounter") or it.body.get("context"), "Encounter")
        self._add(table, it, subject, encounter, when, *what, *cells)

    def _patient(self, it: Resource) -> None:
        groups = {}
        for extension in it.body.get("extension") or []:
            codings = (
                part["valueCoding"] for part in extension.get("extension") or [] if "valueCoding" in part
            )
            groups[extension.get("url", "").rpartition("-")[2]] = next(codings, dict[str, str]())
        hispanic = groups.get("ethnicity", {}).get("code") == "2135-2"
        ethnicity = "hispanic" if hispanic else text(groups.get("race", {}).get("display"))
        born = time(it.body.get("birthDate"), last=False)
        self._add("patient", it, it.id, born, text(it.body.get("gender")), ethnicity)

    def _encounter(self, it: Resource) -> None:
        body = it.body
        period, setting = body.get("period") or {}, text(body.get("class", {}).get("code"))
        subject, parent = (
            it.target(body.get("subject"), "Patient"),
            it.target(body.get("partOf"), "Encounter"),
        )
        written = period.get("start"), period.get("end")
        start, end = map(time, written)
        setting = setting and _SETTINGS.get(setting.upper(), setting.lower())
        self._add("encounter", it, subject, it.id, start, end, setting, parent, *map(day, written))

        references = [(entry.get("condition"), _rank(entry)) for entry in body.get("diagnosis") or []]
        # Where the encounter ranks no diagnosis, its first reason is the primary one.
        priority = None if any(rank for _, rank in references) else 1
        for system, code, name in map(coded, body.get("reasonCode") or []):
            if _STANDARD_CONDITIONS.search(system or ""):
                self._add("reason", it, subject, it.id, start, system, code, name, priority)
                priority = None
            elif name:
                self._add("complaint", it, it.id, name)
        for reference, rank in [*references, *((it, None) for it in body.get("reasonReference") or [])]:
            if (inner := it.contained(reference)) is None:
                if condition := it.target(reference, "Condition"):
                    self._add("listed", it, it.id, condition, rank)
            elif inner.get("resourceType") == "Condition" and not _void_status(inner):
                self._add("reason", it, subject, it.id, start, *coded(inner.get("code")), rank)

    def _condition(self, it: Resource) -> None:
        body = it.body
        # Nobody knew of it before it was recorded, however early it began.
        when = first_time(body, ("recordedDate", "onsetDateTime", "onsetPeriod"))
        stop = first_time(body, ("abatementDateTime", "abatementPeriod"))
        active = coded(body.get("clinicalStatus"))[1] in ("active", "recurrence", "relapse")
        social = any(code in ("sdoh", "social-history") for code in codes_in(body.get("category")))
        self._add_event("condition", it, when, coded(body.get("code")), it.id, stop, active, social)

    def _observation(self, it: Resource) -> None:
        body = it.body
        categories = codes_in(body.get("category"))
        category = next((name for name in _CATEGORIES if name in categories), None)
        when = first_time(body, _TIMES)
        known = (first_time(body, ["issued"]) if category == "laboratory" else None) or when
        parts = [*(body.get("component") or [])]
        # A panel, such as blood pressure, has its values in its components or members.
        if not (parts or body.get("hasMember")) or any(key.startswith("value") for key in body):
            parts.append(body)
        elif not parts:
            self.left_out["Observation", "a panel, whose members are read"] += 1
        for part in parts:
            self._add_event("result", it, when, coded(part.get("code")), known, *_result(part), category)

    def _medication(self, it: Resource) -> None:
        self._add("medication", it, it.id, *coded(it.body.get("code")))

    def _drug(self, it: Resource) -> None:
        body = it.body
        reference = body.get("medicationReference") or {}
        concept = body.get("medicationCodeableConcept") or body.get("vaccineCode")
        concept = concept or (it.contained(reference) or {}).get("code")
        what = coded(concept or {"text": reference.get("display")})
        medication = None if concept else it.target(reference, "Medication")
        self._add_event("pres", it, first_time(body, _TIMES), what, medication)

    def _procedure(self, it: Resource) -> None:
        self._add_event("proc", it, first_time(it.body, _TIMES), coded(it.body.get("code")))

    def _note(self, it: Resource) -> Note:
        encounters = (it.body.get("context") or {}).get("encounter") or [None]
        note = Note(self._documents, it.row, str(it.id), "", it.target(encounters[0], "Encounter"))
        for content in it.body.get("content") or []:
            attachment, media = content.get("attachment") or {}, Message()
            media["content-type"] = text(attachment.get("contentType")) or "text/plain"
            if media.get_content_type() == "text/plain" and "data" in attachment:
                data = base64.b64decode(attachment["data"])
                return replace(note, text=data.decode(media.get_content_charset("utf-8"), "replace"))
        return note.leaving_out("no plain text in it")


def _result(part: Json) -> tuple[float | None, str | None, str | None, float | None, float | None]:
    """Value, flag, words, and the low and high of its range."""
    quantity = part.get("valueQuantity") or {}
    ranges = [it for it in part.get("referenceRange") or [] if coded(it.get("type"))[1] in (None, "normal")]
    # Several ranges are for several kinds of people.
    limits = ranges[0] if len(ranges) == 1 else {}
    low, high = (number((limits.get(side) or {}).get("value")) for side in ("low", "high"))
    interpretations = part.get("interpretation") or []
    flags = [
        *map(_INTERPRETATIONS.get, codes_in(interpretations)),
        *(coded(it)[2] for it in [*interpretations, part.get("valueCodeableConcept")]),
        _ANSWERS.get(part.get("valueBoolean")),
    ]
    # "<5" is no number to compare with a range.
    value = None if "comparator" in quantity else number(quantity.get("value", part.get("valueInteger")))
    return value, next(filter(None, flags), None), text(part.get("valueString")), low, high


def _rank(diagnosis: Json) -> int | None:
    return None if diagnosis.get("rank") is None else min(max(int(diagnosis["rank"]), 1), _LOWEST_RANK)


def _void_status(body: Json) -> str | None:
    if body.get("doNotPerform"):
        return "do not perform"
    statuses = (body.get("status"), body.get("docStatus"), coded(body.get("verificationStatus"))[1])
    return next((status for status in statuses if status in _DID_NOT_HAPPEN), None)
