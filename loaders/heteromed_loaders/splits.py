"""Splits belong to patients, and are set once."""

import hashlib

from heteromed_cypher.errors import InputError, choices_hint
from heteromed_cypher.schema import TEST, TRAIN, UNUSED, VALIDATION

_ACCEPTED_BY = {TRAIN: {TRAIN}, VALIDATION: {VALIDATION}, TEST: {TEST}, "fit": {TRAIN, VALIDATION}}
REQUESTS = tuple(_ACCEPTED_BY)
# The column of stays in which a source names its own splits. `--split` overrules it.
GIVEN_SPLIT = "given_split"


def check_request(request: str | None) -> None:
    if request is not None and request not in REQUESTS:
        raise InputError(f"Unknown split {request!r}. {choices_hint(request, REQUESTS)}")


def split_of_new_patient(patient: str, request: str | None) -> str:
    if request not in (None, "fit"):
        return request
    tenth = int.from_bytes(hashlib.sha256(patient.encode()).digest()) % 10
    if tenth == 8:
        return VALIDATION
    return TEST if tenth == 9 and request is None else TRAIN


def split_of_new_stay(patient_split: str, request: str | None) -> str:
    return patient_split if request is None or patient_split in _ACCEPTED_BY[request] else UNUSED
