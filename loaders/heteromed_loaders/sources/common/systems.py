"""Our names for code systems, from their URIs, their OIDs or their names in OMOP."""

import narwhals as nw

from heteromed_loaders.files import Frame, kept
from heteromed_loaders.records import reason

# In lower case. Where a source gives several codes the first system is taken: ICD leads, as it has a tree.
SYSTEM_PATTERNS = {
    "icd10pcs": r"icd[-_ ]?10[-_ ]?pcs|cms\.gov/medicare/coding/icd10|113883\.6\.4$",
    "icd10cm": r"icd[-_ ]?10([-_ ]?cm)?$|113883\.6\.(3|90)$",
    "icd9cm": r"icd[-_ ]?9([-_ ]?(cm|proc))?(/|$)|icd9$|113883\.6\.(2|103|104)$",
    "loinc": r"loinc|113883\.6\.1$",
    "rxnorm": r"rxnorm$|113883\.6\.88$",
    "snomed": r"snomed|113883\.6\.96$",
    "cpt": r"(^|/)cpt4?$",
}


def system_named(text: nw.Expr) -> nw.Expr:
    text = text.str.to_lowercase()
    last_word = text.str.replace_all(r"^urn:oid:|^.*/([^/]+)/?$", "$1")
    known = (reason(text.str.contains(pattern), name) for name, pattern in SYSTEM_PATTERNS.items())
    return nw.coalesce(*known, last_word)


def with_our_systems(rows: Frame) -> Frame:
    """There are few distinct systems, and the patterns are slow."""
    systems = kept(rows.select("system").unique().with_columns(ours=system_named(nw.col("system"))))
    return rows.join(systems, on="system", how="left").with_columns(system=nw.col("ours")).drop("ours")
