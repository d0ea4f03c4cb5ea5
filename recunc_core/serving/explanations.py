"""Why an item is in a user's list, and why it has its uncertainty."""

import random
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.ids import IdIndex
from recunc_core.data.splits import TRAIN, VALIDATION, Split
from recunc_core.data.windows import DAY
from recunc_core.models.base import Model
from recunc_core.models.ranking import Lists
from recunc_core.runs.executors import Compute
from recunc_core.runs.members import members_of, restore
from recunc_core.specs import RunSpec
from recunc_core.store.entries import Store
from recunc_core.store.runs import Run
from recunc_core.uncertainty.signals import SIGNAL_LABELS, list_signals, share_below

SHOWN_REASONS = 6
RISING, FEWEST_RISING = 1.5, 5
LOOKED_LATELY = 0.5
PERIODS = {DAY: "today", 7 * DAY: "this week", 28 * DAY: "this month"}
USER_KINDS = ("most certain", "typical", "least certain", "random")
PART_NAMES = np.array(["Training", "Validation", "Hidden"])


def load_models(store: Store, spec: RunSpec, split: Split) -> list[Model[Any]]:
    """A finished run's members. Raises DamagedEntryError for one that has left the cache."""
    members = members_of(store, spec, split)
    return restore(members, [member.stored() for member in members], Compute(device="cpu"))


def pick_user(run: Run, kind: str) -> int:
    """A scored user, chosen by certainty alone: never by how well their list did."""
    order = run.scored_by_certainty
    places = {"most certain": 0, "typical": len(order) // 2, "least certain": -1}
    return int(order[places[kind] if kind in places else random.randrange(len(order))])


def history_of(spec: RunSpec, split: Split, user: int) -> pd.DataFrame:
    """All of a user's items, training first; the latest first where there are times."""
    data = split.data
    entries = np.arange(*data.matrix.indptr[user : user + 2])
    age = entries if data.times is None else -data.times[entries]
    entries = entries[np.lexsort((age, split.parts[entries]))]
    items, parts = data.matrix.indices[entries], split.parts[entries]
    if split.borrows_validation and not spec.model_type.stops_early:
        parts = np.where(parts == VALIDATION, TRAIN, parts)
    table = pd.DataFrame({"item": data.item_names[items], "part": PART_NAMES[parts]})
    if data.ratings is not None:
        table["rating"] = data.ratings[entries]
    if data.genres is not None:
        table["genres"] = data.genres[items].str.replace("|", ", ")
    return table


def why_item(model: Model[Any], data: IdIndex, user: int, item: int) -> tuple[pd.DataFrame, bool]:
    """The history items that weigh most, and whether their weights are exact parts of the score."""
    history, weights, exact = model.explain(user, item)
    order = np.argsort(-weights, kind="stable")[:SHOWN_REASONS]
    order = order[weights[order] > 0]
    return pd.DataFrame({"title": data.item_names[history[order]], "weight": weights[order]}), exact


def why_uncertainty(run: Run, user: int, place: int) -> pd.DataFrame:
    """Each signal of a listed pair, its standing among all pairs and, if calibrated, its effect."""
    row, lists = slice(user, user + 1), run.listing.lists
    signals = list_signals(
        Lists(lists.items[row], lists.scores[row]),
        run.spec.k,
        run.user_support[row],
        run.item_support,
        {name: values[row] for name, values in run.extras.items()},
    )
    own = {name: values[0, place] for name, values in signals.items()}
    table = pd.DataFrame(
        {
            "signal": [SIGNAL_LABELS[name] for name in own],
            "value": np.array(list(own.values()), float),
            "standing": [share_below(value, run.quantiles[name]) for name, value in own.items()],
        }
    )
    if run.calibration:
        effects = run.calibration.curves.effects(own)
        table["odds"] = np.exp([effects[name] for name in own])
    return table


def reasons(run: Run, rows: Array, places: Array) -> "pd.Series[str]":
    """For pairs of a forecast, in a person's words: "bought 4 times, last 9 days ago"."""
    rolling, shape = run.spec.split.rolling, run.listing.items.shape
    assert rolling is not None
    times, since, seen, rising, share = (
        pd.Series(np.broadcast_to(run.extras[name], shape)[rows, places], dtype=float)
        for name in ("times_bought", "since_bought", "seen_lately", "rising", "share_1")
    )
    days = np.ceil(since * rolling.horizon / DAY - 1e-3).astype(int)
    ago = (days.astype(str) + " days ago").where(days > 1, "in the last day")
    often = "bought " + times.astype(int).astype(str) + " times, last "
    period = PERIODS.get(rolling.horizon, "lately")
    # Shares are stored in single precision, so a count made from one may fall just short.
    is_selling = (share * int(np.count_nonzero(run.user_support))).round() >= FEWEST_RISING
    causes = [
        (times > 0, often.where(times > 1, "bought once, ") + ago),
        (seen > LOOKED_LATELY, f"looked at {period}"),
        (is_selling & (rising >= RISING), f"rising {period}"),
        (is_selling & (share >= run.quantiles["share_1"][75]), f"selling well {period}"),
    ]
    return pd.Series("suggested by the model", times.index, "str").case_when(causes)


def timeline(events: Events, user: int, before: int) -> pd.DataFrame:
    """One user's events, the latest first."""
    own = events.where(slice(*np.searchsorted(events.users, [user, user + 1])))
    own = own.between(-np.inf, before)
    table = own.frame().drop(columns="user")
    table.insert(1, "title", own.item_names[own.items])
    table.insert(0, "time", table.pop("time"))
    return table.sort_values("time", ascending=False, kind="stable")
