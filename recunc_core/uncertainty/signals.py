"""What can be known about a listed pair without its outcome."""

import numpy as np

from recunc_core.arrays import Array, Arrays
from recunc_core.data.recency import RECENCY_LABELS
from recunc_core.models.ranking import Lists

SIGNAL_LABELS = {
    "score": "The model's score",
    "rank": "Place in the list",
    "list_mean": "The list's mean score",
    "list_spread": "Spread of the list's scores",
    "user_support": "Length of the user's history",
    "item_support": "Users who have the item",
    "eigenvalue": "Eigenvalue index",
    "variance": "Disagreement among members",
    "supplied": "The recommender's own uncertainty",
} | RECENCY_LABELS


def list_signals(
    lists: Lists, k: int, user_support: Array, item_support: Array, extras: Arrays
) -> Arrays:
    """Each signal as users × places. `extras` are the signals that only some models have."""
    scores = np.nan_to_num(lists.scores)
    top = np.ma.masked_array(scores[:, :k], ~lists.listed[:, :k])
    signals = {
        "score": scores,
        "rank": np.arange(1, scores.shape[1] + 1),
        "list_mean": top.mean(axis=1).filled(0)[:, None],
        "list_spread": top.std(axis=1).filled(0)[:, None],
        "user_support": user_support[:, None],
        "item_support": item_support[lists.items],
        **extras,
    }
    return {name: np.broadcast_to(values, scores.shape) for name, values in signals.items()}


def population_quantiles(signals: Arrays, listed: Array) -> Arrays:
    """Each signal's percentiles over the listed pairs."""
    return {
        name: np.percentile(x[:, : listed.shape[1]][listed], np.arange(101))
        for name, x in signals.items()
    }


def share_below(value: float, quantiles: Array) -> float:
    """Where a value stands among the population's, counting equals as half."""
    return float(((quantiles < value).mean() + (quantiles <= value).mean()) / 2)
