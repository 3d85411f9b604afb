"""A problem list mixes diseases with symptoms, circumstances and history. Only diseases are targets."""

from collections.abc import Sequence
from pathlib import Path

import narwhals as nw

from heteromed_loaders.files import Frame, kept
from heteromed_loaders.records import Part, Records, reason
from heteromed_loaders.sources.common.stays import Timeline

# These three lists are model-labelled. They serve where SNOMED's own tag, such as "(finding)", is missing.
_SOCIAL = (
    r"\b(employment|unemployed|labor force|social (isolation|contact|exclusion)|victim of|violence in the"
    r"|criminal record|education|educated to|high school|housing|homeless(ness)?|refugee|migrant|military service"
    r"|armed forces|transport problems?|access to transportation|food insecurity|risk activity|lives alone"
    r"|smokes|smoker|drinking behavior|misuses drugs|medication review due|body mass index)\b|^stress$"
)
_SOCIAL_CODES = [
    "160903007",
    "160904001",
    "73438004",
    "741062008",
    "73595000",
    "422650009",
    "423315002",
    "706893006",
    "424393004",
    "266948004",
    "224299000",
    "473461003",
    "224295006",
    "5251000175109",
    "105531004",
    "32911000",
    "446654005",
    "224355006",
    "266934004",
    "713458007",
    "160968000",
    "10939881000119105",
    "361055000",
    "449868002",
    "314529007",
    "162864005",
    "408512008",
]
_SYMPTOM = (
    r"^(cough|fever|chills?|fatigue|dyspnea|wheezing|nausea|vomiting( symptom)?|diarrhea( symptom)?|headache"
    r"|dizziness|hemoptysis|sputum finding|nasal congestion|sore throat( symptom)?|loss of taste"
    r"|(joint|muscle|chest|abdominal) pain)$"
)
# "History of appendectomy" is written at the visit for appendicitis, so it is an input only for later ones.
_AFTERWARDS = (
    r"^(past |personal )?history of|^h/o|^suspected|^awaiting|\((situation|procedure|regime/therapy)\)$"
)
_LATER = "later"
_COLUMNS = (
    "row", "subject", "stay", "begins", "kind", "system", "code", "name", "priority", "hour", "clock", "lasts",
    "left_out",
)  # fmt: skip


def is_social_code(code: nw.Expr) -> nw.Expr:
    return code.is_in(_SOCIAL_CODES)


def with_kinds(rows: Frame, social: nw.Expr | None = None) -> Frame:
    """Adds the `kind` of each `system`, `code` and `name`. An ICD code is a diagnosis.

    `social` marks the rows that the source itself knows to be circumstances.
    """
    # An entry without a code is known by its words.
    full = nw.coalesce("name", "code").str.to_lowercase()
    name = full.str.replace_all(r" \([a-z /]+\)$", "")
    kind = nw.coalesce(
        reason(nw.col("system").str.starts_with("icd") | full.str.ends_with("(disorder)"), "diag"),
        reason(name.str.contains(_SOCIAL) | is_social_code(nw.col("code")), "hist"),
        reason(full.str.contains(_AFTERWARDS), _LATER),
        reason(name.str.contains(_SYMPTOM), "symp"),
        reason(full.str.ends_with("(finding)"), "hist"),
        nw.lit("diag"),
    )
    # A list has few distinct entries, and the patterns are slow.
    entry = [nw.col(column).fill_null("") for column in ("system", "code", "name")]
    rows = rows.with_columns(entry=nw.concat_str(entry, separator="|"))
    kinds = rows.select("entry", "system", "code", "name").unique("entry").select("entry", kind=kind)
    rows = rows.join(kinds, on="entry", how="left").drop("entry")
    return rows if social is None else rows.with_columns(kind=nw.coalesce(reason(social, "hist"), "kind"))


def is_afterwards() -> nw.Expr:
    return nw.col("kind") == _LATER


def add_conditions(records: Records, timeline: Timeline, lists: Sequence[tuple[Path, Frame]]) -> None:
    """Adds placed rows that have a `kind`, and as history those that last from an earlier stay.

    A row is known from its `clock`, until the clock reads `lasts`, if it has that.
    """
    lists = [(file, kept(rows.select(*_COLUMNS))) for file, rows in lists]
    key = ["stay", "system", "code"]
    is_target = nw.col("kind") == "diag"
    targets = nw.concat([rows.filter(is_target).select(key) for _, rows in lists]).unique(key)
    targets = kept(targets.with_columns(answer=nw.lit("also the stay's diagnosis, so not an input")))
    records.kinds |= {"diag", "hist", "symp"}
    for file, rows in lists:
        own = rows.join(targets, on=key, how="left").with_columns(
            kind=nw.when(is_afterwards()).then(nw.lit("hist")).otherwise("kind"),
            # An onset says when it began, not when anyone knew.
            hour=nw.when(~is_target).then(nw.col("hour").clip(lower_bound=0.0)),
            left_out=nw.coalesce(
                "left_out",
                reason(is_afterwards(), "history for later stays only"),
                nw.when(~is_target).then("answer"),
            ),
        )
        lasting = rows.drop_nulls(["lasts", "code"])
        # What an earlier stay recorded was known, whatever a later one turns out to be for: to drop it only
        # where it is the answer would tell the answer. What no stay recorded may have been dated back.
        recorded = _as_history(lasting.drop_nulls("stay"), timeline)
        unrecorded = _as_history(lasting.filter(nw.col("stay").is_null()), timeline)
        unrecorded = unrecorded.join(targets.rename({"answer": "left_out"}), on=key, how="left")
        records.events += [Part(file, it) for it in (own, recorded, unrecorded)]


def _as_history(rows: Frame, timeline: Timeline) -> Frame:
    """Each row again for every later stay that it lasts into."""
    stays = timeline.stays.select("subject", "opens", "stay", arrives="begins")
    return (
        rows.select(
            "row", "subject", "system", "code", "name", "lasts", since=nw.max_horizontal("clock", "begins")
        )
        .join(stays, on="subject")
        .filter(nw.col("since") < nw.col("opens"), nw.col("lasts") > nw.col("arrives"))
        .select("row", "stay", "system", "code", "name", kind=nw.lit("hist"), hour=nw.lit(0.0))
    )
