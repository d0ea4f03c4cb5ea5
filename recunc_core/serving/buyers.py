"""Who will buy anything in a forecast's window."""

import numpy as np
import pandas as pd

from recunc_core.calibration.buyers import STATUSES
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError
from recunc_core.store.runs import Run


def buyers_table(run: Run, index: IdIndex) -> pd.DataFrame:
    """A row for each user who has a list, under their row number. `usual_gap` is in days."""
    if run.buyers is None:
        raise RecuncError(
            "This run does not say who will buy: it is no forecast, or an earlier recunc made it. "
            "Clear the cache, and run it again with a horizon."
        )
    rows = np.flatnonzero(run.lists.listed[:, 0])
    chance, last, usual_gap, status = (values[rows] for values in run.buyers)
    columns = {
        "user": index.user_ids[rows],
        "chance": chance,
        "last": last.astype("datetime64[us]").astype("datetime64[D]"),
        "usual_gap": usual_gap.astype(float).round(1),
        "status": pd.Index(STATUSES)[status],
    }
    return pd.DataFrame(columns, index=rows)
