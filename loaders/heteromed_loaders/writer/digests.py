"""Fingerprints of a stay's events of one kind, by which a reload knows what has not changed.

They are stored, so they must not depend on a library's own hash function.
"""

import hashlib

import numpy as np
import numpy.typing as npt
import polars as pl

Words = npt.NDArray[np.uint64]


def seeds_of(concept_ids: pl.Series) -> Words:
    return np.frombuffer(
        b"".join(hashlib.sha256(concept.encode()).digest()[:8] for concept in concept_ids), "<u8"
    )


def digests(links: pl.DataFrame, seeds: Words) -> pl.DataFrame:
    """`stay, kind, digest` for links with a `kind`, whatever their order."""
    words = seeds[links["concept"].to_numpy()]
    for column in ("hour", "value", "priority"):
        numbers = links[column].cast(pl.Float64).fill_null(np.inf).to_numpy()
        words = _mixed(words ^ numbers.view(np.uint64))
    rows = links.select("stay", "kind", digest=pl.Series(words))
    return rows.group_by("stay", "kind").agg(pl.col("digest").bitwise_xor()).cast({"digest": pl.String})


def _mixed(words: Words) -> Words:
    """SplitMix64's finaliser."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))
