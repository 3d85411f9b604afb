"""What a MEDS code stands for, by the prefixes that the usual converters write. The lists are model-labelled."""

from collections.abc import Mapping

import narwhals as nw

from heteromed_loaders.files import Frame
from heteromed_loaders.records import reason
from heteromed_loaders.sources.common.conditions import is_afterwards, with_kinds
from heteromed_loaders.sources.common.mimic import drug_name
from heteromed_loaders.sources.common.results import LOINC_VITALS, looked_up
from heteromed_loaders.sources.common.systems import system_named

ADMISSION, DISCHARGE, BIRTH, IGNORED = "admission", "discharge", "birth", "ignored"
_ADMISSIONS = r"(HOSPITAL_|INPATIENT_)?ADMISSION|ADMIT|VISIT(_START)?|ENCOUNTER(_START)?"
_DISCHARGES = r"(HOSPITAL_|INPATIENT_)?DISCHARGE|(VISIT|ENCOUNTER)_END"
MARKERS = rf"(?i)^({_ADMISSIONS}|{_DISCHARGES})(/|$)"
_PREFIXES = {
    ADMISSION: _ADMISSIONS,
    DISCHARGE: _DISCHARGES,
    BIRTH: "MEDS_BIRTH|BIRTH|DOB|SNOMED/184099003",
    "gender": "GENDER|SEX",
    "eth": "RACE|ETHNICITY",
    "diag": "DIAGNOS[IE]S|DX|CONDITION|ICD(9|10)(CM)?",
    "proc": "PROCEDURES?|HCPCS|CPT4?|ICD9PROC|ICD10PCS",
    "pres": "MEDICATIONS?|MED|DRUG|PRESCRIPTION|RXNORM( EXTENSION)?|NDC|ATC|INFUSION_START",
    "lab": "LABS?|LOINC|MEASUREMENT",
    "vital": "VITALS?",
    "symp": "SYMPTOMS?",
    "hist": "HISTORY",
    "micro": "MICRO(BIOLOGY)?",
    # A DRG is worked out from the diagnoses.
    IGNORED: "DRG|(MEDS_)?DEATH|ED_(REGISTRATION|OUT)|ICU_(ADMISSION|DISCHARGE)|TRANSFER_TO|INFUSION_END|SUBJECT_[A-Z_]+",
}
# A converter from OMOP names each row's table, which says more than a prefix such as SNOMED.
_TABLES = {
    **dict.fromkeys(("condition", "condition_occurrence"), "diag"),
    **dict.fromkeys(("procedure", "procedure_occurrence"), "proc"),
    "drug_exposure": "pres",
    "measurement": "lab",
    "observation": IGNORED,
    "visit_detail": IGNORED,
}
_SYSTEM = r"(?i)^(ICD/*[-_]?(9|10)(-?(CM|PROC|PCS))?|SNOMED|LOINC|RXNORM|NDC|ATC|CPT4?|HCPCS)/+"
# MIMIC's converter files intensive care's charting under LAB.
_CHARTED = r"^LAB//22[0-9]{4}(/|$)"
_CHARTED_VITALS = {
    "220045": "pulse", "220210": "resp_rate", "220277": "spo2", "220179": "systolic", "220050": "systolic",
    "220180": "diastolic", "220051": "diastolic", "223761": "temp_f", "223762": "temp_f",
}  # fmt: skip
_NOT_GIVEN = r"(?i)//(not |hold|stopped|delayed$|delayed not|removed)[^/]*$|^[^/]+//(STOP|END)//|//delayed$"


def with_meanings(codes: Frame, overrides: Mapping[str, str]) -> Frame:
    """Adds `kind`, `system`, the `short` code, `name`, `vital`, `left_out` and `unknown` to `code`, `table` and `title`.

    The code's `tail` may be a lab's flag, as in `LAB//troponin//HIGH`.
    """
    code, kind, short = nw.col("code"), nw.col("kind"), nw.col("short")
    longest_first = sorted(overrides, key=len, reverse=True)
    asked = [reason(code.str.starts_with(prefix), overrides[prefix]) for prefix in longest_first]
    usual = [reason(code.str.contains(f"(?i)^({pattern})(/|$)"), name) for name, pattern in _PREFIXES.items()]
    codes = codes.with_columns(
        asked=nw.coalesce(*asked, nw.lit(None, nw.String())),
        usual=nw.coalesce(looked_up(nw.col("table").str.to_lowercase(), _TABLES), *usual),
        # Without the prefix, unless that is the code system.
        short=nw.when(code.str.contains(_SYSTEM))
        .then(code)
        .otherwise(code.str.replace_all(r"^[^/]+/+((START|STOP|END|RESULT)//)?(.+)$", "$3")),
    )
    system = short.str.replace_all(rf"{_SYSTEM}.*$", "$1").str.replace_all("/", "", literal=True)
    codes = codes.with_columns(
        kind=nw.coalesce("asked", "usual"),
        system=nw.when(short.str.contains(_SYSTEM)).then(system_named(system)),
        short=short.str.replace_all(_SYSTEM, ""),
    )
    # What follows a drug is what became of the dose, and what follows a lab's item is its unit.
    head = short.str.replace_all("//.*$", "")
    codes = codes.with_columns(
        short=nw.when(kind == "pres")
        .then(drug_name(head))
        .otherwise(
            nw.when(kind.is_in(["lab", "vital"]) | ~nw.col("system").is_null()).then(head).otherwise(short)
        )
    )
    sorted_out = with_kinds(codes.select("system", "table", whole="code", code="short", name="title"))
    sorted_out = sorted_out.select("table", code="whole", as_condition="kind", afterwards=is_afterwards())
    codes = codes.join(sorted_out, on=["code", "table"], how="left")
    by_default, charted = nw.col("asked").is_null(), code.str.contains(_CHARTED)
    condition = by_default & (kind == "diag")
    vital = nw.coalesce(
        nw.when(charted).then(looked_up(short, _CHARTED_VITALS)), looked_up(short, LOINC_VITALS)
    )
    codes = codes.with_columns(vital=nw.when(kind.is_in(["lab", "vital"])).then(vital))
    return codes.select(
        "code", "table", "system", "short", "vital",
        name="title",
        tail=nw.when(code.str.contains("//.+//")).then(code.str.replace_all("^.*//", "")),
        kind=nw.when(condition).then(nw.when(~nw.col("afterwards")).then("as_condition").otherwise(nw.lit("hist"))).otherwise(kind.fill_null(IGNORED)),
        unknown=kind.is_null(),
        left_out=nw.coalesce(
            reason(kind.is_null(), "its code has no known kind"),
            reason(kind == IGNORED, "its kind of code is not loaded"),
            reason(condition & nw.col("afterwards"), "history that may name the stay's diagnosis"),
            reason(by_default & charted & nw.col("vital").is_null(), "charted in intensive care, not a lab"),
            reason(by_default & code.str.contains("//SPECIMEN_COLLECTED//", literal=True), "a specimen, not a result"),
            reason(kind.is_in(["pres", "proc"]) & code.str.contains(_NOT_GIVEN), "not given, or only its end"),
            reason(short.str.to_lowercase() == "unk", "no code"),
        ),
    )  # fmt: skip
