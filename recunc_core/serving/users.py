"""A run user by user: everybody's figures, and one user's history."""

import random
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.data.events import Events
from recunc_core.data.ids import IdIndex, spelled_as
from recunc_core.data.splits import TRAIN, VALIDATION, Split
from recunc_core.evaluation.metrics import APVariant, user_accuracy
from recunc_core.evaluation.segments import by_segment
from recunc_core.serving.buyers import buyers_table
from recunc_core.serving.explanations import described
from recunc_core.specs import RunSpec
from recunc_core.store.runs import Run

USER_KINDS = ("most certain", "typical", "least certain", "random")
PART_NAMES = np.array(["Training", "Validation", "Hidden"])


def user_table(run: Run, index: IdIndex, variant: APVariant) -> pd.DataFrame:
    """A row for every user. Accuracy is missing for those who are not scored.

    Over several windows, hits are summed, and AP and NDCG are averaged.
    """
    totals = np.zeros((5, index.shape[0]))
    for lists in run.judged:
        hits, counts, scored = lists.outcomes
        accuracy = user_accuracy(hits, counts, variant)
        totals[:, lists.owners] += [
            counts,
            scored,
            hits.sum(axis=1),
            accuracy["map"],
            accuracy["ndcg"],
        ]
    judged = np.where(totals[1] > 0, totals, np.nan)
    table = pd.DataFrame(
        {
            "user": index.user_ids,
            "history": run.user_support,
            "held_out": totals[0].astype(int),
            "uncertainty": run.user_uncertainty,
            "certainty": run.certainty,
            "hits": judged[2],
            "ap": judged[3] / judged[1],
            "ndcg": judged[4] / judged[1],
        }
    )
    if run.lists.chances is not None:
        table["expected_hits"] = np.nansum(run.lists.chances, axis=1)
        if run.lists.spend is not None:
            table["expected_revenue"] = np.nansum(run.lists.chances * run.lists.spend, axis=1)
    return (
        table if run.buyers is None else table.join(buyers_table(run, index).drop(columns="user"))
    )


def user_segments(run: Run, index: IdIndex, attribute: "pd.Series[Any]") -> pd.DataFrame:
    """`by_segment`, from an attribute by user id. Hits are per list, over all the judged folds."""
    users, lists = user_table(run, index, "hits"), sum(each.outcomes[2] for each in run.judged)
    attribute = attribute.set_axis(spelled_as(attribute.index, index.user_ids))
    return by_segment(
        users.assign(hits=users["hits"] / lists), attribute[~attribute.index.duplicated()]
    )


def user_list(run: Run, index: IdIndex, user: int) -> pd.DataFrame:
    places = np.flatnonzero(run.lists.listed[user])
    table = described(run, index, np.full(len(places), user), places).drop(columns="user")
    if run.buyers is not None:
        table["comes"] = run.buyers.chance[user]
        table["takes"] = table["chance"] / table["comes"]
    return table


def pick_user(run: Run, kind: str) -> int:
    """A scored user, chosen by certainty alone: never by how well their list did."""
    order = run.users_by_certainty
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


def timeline(events: Events, user: int, before: int) -> pd.DataFrame:
    """One user's events, the latest first."""
    own = events.of_users(np.array([user]))
    own = own.between(-np.inf, before)
    table = own.frame().drop(columns="user")
    table.insert(1, "title", own.item_names[own.items])
    table.insert(0, "time", table.pop("time"))
    return table.sort_values("time", ascending=False, kind="stable")
