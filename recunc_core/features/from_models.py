"""Features of the model's own lists, and of the matrix that it was trained on."""

import numpy as np

from recunc_core.arrays import Array
from recunc_core.features.registry import Pairs, feature


@feature("The model's score", "score", grows=True)
def score(pairs: Pairs) -> Array:
    return np.nan_to_num(pairs.outputs["score"])


@feature("Place in the list", "score")
def rank(pairs: Pairs) -> Array:
    return np.broadcast_to(np.arange(1, pairs.items.shape[1] + 1), pairs.items.shape)


@feature("The list's mean score", "fit", "user", grows=True)
def list_mean(pairs: Pairs) -> Array:
    return np.asarray(_top_scores(pairs).mean(axis=1).filled(0))


@feature("Spread of the list's scores", "fit", "user", grows=True)
def list_spread(pairs: Pairs) -> Array:
    return np.asarray(_top_scores(pairs).std(axis=1).filled(0))


@feature("Length of the user's history", "history", "user", grows=True)
def user_support(pairs: Pairs) -> Array:
    return pairs.user_support


@feature("Users who have the item", "popularity", "item", grows=True)
def item_support(pairs: Pairs) -> Array:
    return pairs.item_support


@feature("Eigenvalue index", "fit", "user", needs="eigenvalue", grows=True)
def eigenvalue(pairs: Pairs) -> Array:
    return pairs.outputs["eigenvalue"]


@feature("Disagreement among members", "members", needs="member_scores", grows=True)
def variance(pairs: Pairs) -> Array:
    return np.asarray(pairs.outputs["member_scores"].var(axis=-1))


@feature("The recommender's own uncertainty", "supplied", needs="supplied")
def supplied(pairs: Pairs) -> Array:
    return pairs.outputs["supplied"]


def _top_scores(pairs: Pairs) -> np.ma.MaskedArray:
    return np.ma.masked_invalid(pairs.outputs["score"][:, : pairs.top])
