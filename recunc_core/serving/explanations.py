"""Why an item is in a user's list, and why it has its uncertainty."""

from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Arrays
from recunc_core.data.ids import IdIndex
from recunc_core.data.splits import Split
from recunc_core.data.windows import DAY
from recunc_core.features import FEATURES
from recunc_core.models.base import Model
from recunc_core.runs.executors import Compute
from recunc_core.runs.members import members_of, restore
from recunc_core.specs import RunSpec
from recunc_core.store.entries import Store
from recunc_core.store.runs import Run

SHOWN_REASONS = 6
RISING, FEWEST_RISING = 1.5, 5
LOOKED_LATELY = 0.5
REASON_FEATURES = ("times_bought", "since_bought", "seen_lately", "rising", "share_1")
PERIODS = {DAY: "today", 7 * DAY: "this week", 28 * DAY: "this month"}


def load_models(store: Store, spec: RunSpec, split: Split) -> list[Model[Any]]:
    """A finished run's members. Raises DamagedEntryError for one that has left the cache."""
    members = members_of(store, spec, split)
    return restore(members, [member.stored() for member in members], Compute(device="cpu"))


def why_item(model: Model[Any], data: IdIndex, user: int, item: int) -> tuple[pd.DataFrame, bool]:
    """The history items that weigh most, and whether their weights are exact parts of the score."""
    history, weights, exact = model.explain(user, item)
    order = np.argsort(-weights, kind="stable")[:SHOWN_REASONS]
    order = order[weights[order] > 0]
    return pd.DataFrame({"title": data.item_names[history[order]], "weight": weights[order]}), exact


def why_uncertainty(run: Run, user: int, place: int) -> pd.DataFrame:
    """Each feature of a listed pair, and its standing among all of them."""
    features = run.lists.rows(slice(user, user + 1)).pair_features
    own = {name: values[0, place] for name, values in features.items() if name in FEATURES}
    return pd.DataFrame(
        {
            "feature": [FEATURES[name].phrase for name in own],
            "value": np.array(list(own.values()), float),
            "standing": [np.mean(np.sign(v - run.percentiles[n]) + 1) / 2 for n, v in own.items()],
        }
    )


def described(run: Run, index: IdIndex, rows: Array, places: Array) -> pd.DataFrame:
    """Pairs of the run's own lists; with their reasons, where times are known."""
    table = run.lists.table(index, rows, places)
    return (
        table.assign(reason=reasons(run, rows, places).array)
        if "times_bought" in run.lists.features
        else table
    )


def reasons(
    run: Run, rows: Array, places: Array, features: Arrays | None = None
) -> "pd.Series[str]":
    """For pairs of a forecast, in a person's words: "bought 4 times, last 9 days ago".

    `features` are those of other lists than the run's own.
    """
    horizon, features = run.spec.split.horizon, features or run.lists.pair_features
    times, since, seen, rising, share = (
        pd.Series(features[name][rows, places], dtype=float) for name in REASON_FEATURES
    )
    days = np.ceil(since * horizon / DAY - 1e-3).astype(int)
    ago = (days.astype(str) + " days ago").where(days > 1, "in the last day")
    often = "bought " + times.astype(int).astype(str) + " times, last "
    period = PERIODS.get(horizon, "lately")
    # Shares are stored in single precision, so a count made from one may fall just short.
    is_selling = (share * int(np.count_nonzero(run.user_support))).round() >= FEWEST_RISING
    causes = [
        (times > 0, often.where(times > 1, "bought once, ") + ago),
        (seen > LOOKED_LATELY, f"looked at {period}"),
        (is_selling & (rising >= RISING), f"rising {period}"),
        (is_selling & (share >= run.percentiles["share_1"][75]), f"selling well {period}"),
    ]
    return pd.Series("suggested by the model", times.index, "str").case_when(causes)
