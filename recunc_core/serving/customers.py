"""The customers in a mailing's experiment: what they had bought before it, and bought during it.

Whoever was once chosen for a campaign stays in it. Later choices depend on what earlier mail did,
so groups of only the latest week's recipients would no longer be alike.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.ids import is_in, positions_in, spelled_as
from recunc_core.data.windows import DAY, Window
from recunc_core.evaluation.effect import detectable_rise

FORGOTTEN = "forgotten user"
HALF_LIVES = {"_lately": 28 * DAY, "": 182 * DAY}
MAILINGS_AHEAD = (1, 4, 12)


def is_forgotten(users: "pd.Series[str]") -> Array:
    return users.str.startswith(FORGOTTEN).to_numpy(bool)


def listed_customers(rows: pd.DataFrame) -> pd.DataFrame:
    by_user = rows.astype({"chance": float}).groupby(["user", "control"], sort=False)
    return by_user["chance"].sum().rename("expected").reset_index()


def taking_part(
    rows: pd.DataFrame, purchases: Events, start: int, earlier: pd.DataFrame | None
) -> pd.DataFrame:
    """Those of the `earlier` mailing as they entered, and those of the `rows` who enter now."""
    entering = _with_history(listed_customers(rows), purchases, start)
    if earlier is None:
        return entering
    staying = earlier[~is_forgotten(earlier["user"])].reindex(
        columns=entering.columns, fill_value=0
    )
    is_new = ~is_in(pd.Index(entering["user"]), pd.Index(staying["user"]))
    return pd.concat([staying, entering[is_new]], ignore_index=True)


def with_purchases(customers: pd.DataFrame, purchases: Events) -> pd.DataFrame:
    """A forgotten user is in no log, so they keep what they had."""
    totals = {"purchases": _totals(customers, purchases, np.ones(len(purchases)))}
    if purchases.revenue is not None:
        totals["revenue"] = _totals(customers, purchases, purchases.revenue)
    is_kept = is_forgotten(customers["user"])
    return customers.assign(
        **{name: np.where(is_kept, customers.get(name, 0), new) for name, new in totals.items()}
    )


def detectable_rises(
    groups: pd.DataFrame, purchases: Events, window: Window, counts: Iterable[int] = MAILINGS_AHEAD
) -> dict[int, float]:
    """By the number of mailings, from how these users' purchases varied over as many windows.

    A number is left out if the log is shorter than twice that.
    """
    assert purchases.times is not None
    found, first = {}, purchases.times.min()
    for count in counts:
        start = window.start - (length := count * (window.end - window.start))
        if start - length >= first:
            customers = _with_history(groups, purchases, start)
            customers = with_purchases(customers, purchases.between(start, window.start))
            if rise := detectable_rise(customers):
                found[count] = rise
    return found


def _with_history(customers: pd.DataFrame, purchases: Events, start: int) -> pd.DataFrame:
    before, columns = purchases.between(-np.inf, start), {}
    assert before.times is not None
    for ending, half_life in HALF_LIVES.items():
        fading = 0.5 ** ((start - before.times) / half_life)
        columns[f"bought{ending}"] = _totals(customers, before, fading)
        if before.revenue is not None:
            columns[f"spent{ending}"] = _totals(customers, before, fading * before.revenue)
    return customers.assign(**columns)


def _totals(customers: pd.DataFrame, events: Events, values: Array) -> Array:
    rows = positions_in(spelled_as(pd.Index(customers["user"]), events.user_ids), events.user_ids)
    # The spare last one is for users whom the log lacks.
    return np.bincount(events.users, np.nan_to_num(values), events.shape[0] + 1)[rows]
