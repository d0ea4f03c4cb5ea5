"""Features of what models say about a candidate, and of the matrix that they were trained on."""

import numpy as np

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.features.registry import Pairs, feature


@feature("The model's score", "score", grows=True)
def score(pairs: Pairs) -> Array:
    return np.nan_to_num(pairs.outputs["score"])


@feature("Place in the list", "score")
def rank(pairs: Pairs) -> Array:
    return np.broadcast_to(np.arange(1, pairs.items.shape[1] + 1), pairs.items.shape)


@feature("The list's mean score", "fit", "user", grows=True)
def list_mean(pairs: Pairs) -> Array:
    return np.asarray(_top(pairs, "score").mean(axis=1).filled(0))


@feature("Spread of the list's scores", "fit", "user", grows=True)
def list_spread(pairs: Pairs) -> Array:
    return np.asarray(_top(pairs, "score").std(axis=1).filled(0))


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


@feature("EASE's score", "agreement", needs="ease_score", grows=True)
def ease_score(pairs: Pairs) -> Array:
    return pairs.outputs["ease_score"]


@feature("The log of its place in EASE's list", "agreement", needs="ease_rank")
def ease_rank(pairs: Pairs) -> Array:
    return np.asarray(np.log(pairs.outputs["ease_rank"]))


@feature("EASE's mean score for the list", "fit", "user", needs="ease_score", grows=True)
def ease_mean(pairs: Pairs) -> Array:
    return np.asarray(_top(pairs, "ease_score").mean(axis=1).filled(0))


@feature("The SVD's score", "agreement", needs="svd_score", grows=True)
def svd_score(pairs: Pairs) -> Array:
    return pairs.outputs["svd_score"]


@feature("The log of its place in the SVD's list", "agreement", needs="svd_rank")
def svd_rank(pairs: Pairs) -> Array:
    return np.asarray(np.log(pairs.outputs["svd_rank"]))


@feature("The SVD's mean score for the list", "fit", "user", needs="svd_score", grows=True)
def svd_mean(pairs: Pairs) -> Array:
    return np.asarray(_top(pairs, "svd_score").mean(axis=1).filled(0))


@feature("The SVD's score with few factors", "agreement", needs="broad_score", grows=True)
def broad_score(pairs: Pairs) -> Array:
    return pairs.outputs["broad_score"]


@feature("The SVD's score with many factors", "agreement", needs="fine_score", grows=True)
def fine_score(pairs: Pairs) -> Array:
    return pairs.outputs["fine_score"]


@feature("Its popularity against that of the user's items", "fit", needs="usual_support")
def popularity_gap(pairs: Pairs) -> Array:
    usual = pairs.outputs["usual_support"][:, None]
    return np.asarray(np.log1p(pairs.item_support)[pairs.items] - usual)


def _top(pairs: Pairs, output: str) -> np.ma.MaskedArray:
    return np.ma.masked_array(pairs.outputs[output], pairs.items == NO_ITEM)[:, : pairs.top]
