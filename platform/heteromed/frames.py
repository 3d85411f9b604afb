"""Results as pandas frames."""

import pandas as pd

from heteromed_cypher.rows import Rows


def as_frame(rows: Rows) -> pd.DataFrame:
    return pd.DataFrame(rows.values, columns=list(rows.columns))
