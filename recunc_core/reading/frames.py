"""Other libraries' tables and matrices as data frames."""

from typing import Any

import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse

from recunc_core.errors import RecuncError


def as_frame(data: Any) -> pd.DataFrame:
    """A sparse matrix is users × items, and its values are not ratings: they may be any weights."""
    if issparse(data):
        return pd.DataFrame(dict(zip(("user", "item"), data.nonzero(), strict=True)))
    if hasattr(data, "__arrow_c_stream__"):  # Arrow, Polars and DuckDB
        # Arrow's own types, because one null would turn a column of long ids into floats.
        frame: pd.DataFrame = pa.table(data).to_pandas(types_mapper=pd.ArrowDtype)
        return frame
    raise RecuncError(
        f"A {type(data).__name__} cannot be read as data. Give a name, a path, a DataFrame, an "
        "Arrow table or a sparse matrix."
    )
