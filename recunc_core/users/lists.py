"""One user's list, history and reasons, and a table of all users."""

import random
from collections import defaultdict

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Arrays
from recunc_core.data.events import Events
from recunc_core.data.ids import IdIndex
from recunc_core.data.splits import TRAIN, VALIDATION, Split
from recunc_core.data.times import DAY
from recunc_core.evaluation.metrics import APVariant, user_accuracy
from recunc_core.present.numbers import day, series
from recunc_core.present.wording import Wording
from recunc_core.specs import RunSpec
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.candidates import Recommendations
from recunc_core.uncertainty.features import FEATURES

RISING, FEWEST_RISING = 1.5, 5
LOOKED_LATELY = 0.5
REASON_FEATURES = ("times_bought", "since_bought", "seen_lately", "rising", "share_1")
PERIODS = {DAY: "today", 7 * DAY: "this week", 28 * DAY: "this month"}
USER_KINDS = ("most certain", "typical", "least certain", "random")
PART_NAMES = np.array(["Training", "Validation", "Hidden"])
EXAMPLES = 3


def why_uncertainty(run: Run, user: int, place: int) -> pd.DataFrame:
    """Return each feature of a listed pair, and its standing among all pairs."""
    features = run.lists.of_user(user).pair_features
    own = {name: values[0, place] for name, values in features.items() if name in FEATURES}
    return pd.DataFrame(
        {
            "feature": [FEATURES[name].phrase for name in own],
            "value": np.array(list(own.values()), float),
            "standing": [run.standing(name, value) for name, value in own.items()],
        }
    )


def described(
    run: Run, index: IdIndex, lists: Recommendations, rows: Array, places: Array
) -> pd.DataFrame:
    """Return pairs of some of a run's lists as rows; in a forecast, with their reasons."""
    table = lists.table(index, rows, places)
    if "times_bought" in lists.features:
        table["reason"] = reasons(run, rows, places, lists.pair_features).array
    return table


def reasons(
    run: Run, rows: Array, places: Array, features: Arrays | None = None
) -> "pd.Series[str]":
    """Say why each pair of a forecast is listed: "bought 4 times, last 9 days ago".

    `features` are given for lists other than the run's own.
    """
    horizon = run.spec.split.horizon
    features = features or run.lists.pair_features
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


def user_table(run: Run, index: IdIndex, variant: APVariant) -> pd.DataFrame:
    """Return a row for every user. Accuracy is missing for those who are not scored.

    Over several windows, hits are summed, and AP and NDCG are averaged.
    """
    totals = defaultdict[str, Array](lambda: np.zeros(index.shape[0]))
    for lists in run.judged:
        hits, test_counts, scored = lists.outcomes
        own = {"held_out": test_counts, "lists": scored, "hits": hits.sum(axis=1)}
        for name, values in (own | user_accuracy(hits, test_counts, variant)).items():
            totals[name][lists.owners] += values
    scored_lists = np.where(totals["lists"] > 0, totals["lists"], np.nan)
    table = pd.DataFrame(
        {
            "user": index.user_ids,
            "history": run.user_support,
            "held_out": totals["held_out"].astype(int),
            "uncertainty": run.user_uncertainty,
            "certainty": run.certainty,
            "hits": np.where(totals["lists"] > 0, totals["hits"], np.nan),
            "ap": totals["map"] / scored_lists,
            "ndcg": totals["ndcg"] / scored_lists,
        }
    )
    if run.lists.chances is not None:
        table["expected_hits"] = np.nansum(run.lists.chances, axis=1)
        table["low"], table["high"] = run.user_hit_ranges
        if run.lists.spend is not None:
            table["expected_revenue"] = np.nansum(run.lists.chances * run.lists.spend, axis=1)
    return table


def user_list(run: Run, index: IdIndex, own: Recommendations) -> pd.DataFrame:
    """Return one user's list. In a forecast, a chance is that they come × that they take it."""
    table = described(run, index, own, *own.listed.nonzero()).drop(columns="user")
    if run.buyers is not None:
        table["comes"] = run.buyers.chance[own.owners[0]]
        table["takes"] = table["chance"] / table["comes"]
    return table


def pick_user(run: Run, index: IdIndex, kind: str) -> str:
    """Return the id of a scored user, chosen by certainty alone and never by accuracy."""
    order = run.users_by_certainty
    places = {"most certain": 0, "typical": len(order) // 2, "least certain": -1}
    place = places[kind] if kind in places else random.randrange(len(order))
    return str(index.user_ids[order[place]])


def history_of(spec: RunSpec, split: Split, user: int) -> pd.DataFrame:
    """Return all of a user's items, training first; the latest first where there are times."""
    data = split.data
    entries = np.arange(*data.matrix.indptr[user : user + 2])
    age = entries if data.times is None else -data.times[entries]
    entries = entries[np.lexsort((age, split.parts[entries]))]
    items = data.matrix.indices[entries]
    parts = split.parts[entries]
    if split.borrows_validation and not spec.model_type.stops_early:
        parts = np.where(parts == VALIDATION, TRAIN, parts)
    table = pd.DataFrame({"item": data.item_ids[items], "title": data.item_names[items]})
    table["part"] = PART_NAMES[parts]
    if data.ratings is not None:
        table["rating"] = data.ratings[entries]
    if data.genres is not None:
        table["genres"] = data.genres[items].str.replace("|", ", ")
    return table


def timeline(events: Events, user: int, before: int) -> pd.DataFrame:
    """Return one user's events, the latest first."""
    own = events.of_users(np.array([user]))
    own = own.between(-np.inf, before)
    table = own.frame().drop(columns="user")
    table.insert(1, "title", own.item_names[own.items])
    table.insert(0, "time", table.pop("time"))
    return table.sort_values("time", ascending=False, kind="stable")


def portrait(label: str, history: pd.DataFrame, say: Wording) -> str:
    """Say who a user is, from what the model was shown. The sentence holds text from the data."""
    if "part" in history:
        history = history[history["part"] == "Training"]
    if history.empty:
        return say("Nothing is known about user {}.", label)
    who = say("User {}", label)
    if "time" in history:
        first, last = (
            day(time.normalize().value // 1000) for time in history["time"].iloc[[-1, 0]]
        )
        usual = history["title"].value_counts(sort=False).nlargest(EXAMPLES).index
        return f"{who}, seen from {first} to {last}. Most often: {'; '.join(usual)}."
    taste = ""
    if "genres" in history:
        genres = history["genres"].str.split(", ").explode().loc[lambda each: each != ""]
        if len(genres):
            taste = f", mostly into {series(list(genres.value_counts().index[:EXAMPLES]))}"
    is_rated = "rating" in history
    items = (history.nlargest(EXAMPLES, "rating") if is_rated else history[:EXAMPLES])["title"]
    return f"{who}{taste}. {'Rated highest' if is_rated else 'Has'}: {'; '.join(items)}."
