"""Features: what can be known about a candidate before its outcome.

Estimators and the calibrator read them. To add one, decorate a function with `feature`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from recunc_core.arrays import NO_ITEM, Array, Arrays, Matrix, column_counts, row_lengths, values_at
from recunc_core.data.history import REMEMBERED_WINDOWS, History, Recency
from recunc_core.identity import content_key

Group: TypeAlias = Literal[
    "score",
    "agreement",
    "sequence",
    "genres",
    "fit",
    "popularity",
    "members",
    "supplied",
    "habit",
    "views",
    "activity",
]
"""The causes by which an explanation sums up features."""
Level: TypeAlias = Literal["user", "item", "pair"]


@dataclass(frozen=True, eq=False)
class Pairs:
    """The candidates that features are wanted for, and all that is known about them."""

    users: Array
    """Some of the fold's rows. Whatever is "for each user" is for these."""
    items: Array
    """Users × places, in the model's order, with NO_ITEM after a list's end."""
    user_support: Array
    item_support: Array
    history: History | None = None
    outputs: Arrays = field(default_factory=dict)
    """What models say about the pairs, by name."""
    top: int = 0
    """How many of the first places count as the user's list."""
    own: Recency | None = None
    """`recency`, if the caller has it already."""

    @cached_property
    def recency(self) -> Recency:
        assert self.history is not None
        return self.own or self.history.recency_of(self.users)

    def lookup(self, values: Array, missing: float = 0) -> Array:
        """Return the candidates' `values`, given one for each pair of the history, or `missing`."""
        return np.concatenate([[missing], values], dtype=np.float32)[self._entries]

    @cached_property
    def _entries(self) -> Array:
        """Each candidate's number among the history's pairs, from 1; 0 if it has no event."""
        pattern = self.recency.pattern
        numbers = np.arange(1, pattern.nnz + 1, dtype=np.int32)
        numbered = Matrix((numbers, pattern.indices, pattern.indptr), shape=pattern.shape)
        return values_at(numbered, self.items)


Function: TypeAlias = Callable[[Pairs], Array]


class Feature(NamedTuple):
    """How to compute a feature, and what to call it in an explanation."""

    compute: Function
    phrase: str
    group: Group
    per: Level = "pair"
    """`compute` returns a value for every user, for every item, or for each of `pairs.items`."""
    needs: str | None = None
    """"history", or the name of one of the models' outputs. Without it, a run lacks the feature."""
    grows: bool = False
    """It grows with the log in any case, so a backtest divides it by its window's mean."""
    version: int = 1
    """Raise it when the values change. Nothing that was cached with the old ones is used again."""


FEATURES: dict[str, Feature] = {}


def feature(
    phrase: str,
    group: Group,
    per: Level = "pair",
    *,
    needs: str | None = None,
    grows: bool = False,
    version: int = 1,
) -> Callable[[Function], Function]:
    """Register a function as the feature of its name."""

    def register(compute: Function) -> Function:
        FEATURES[compute.__name__] = Feature(compute, phrase, group, per, needs, grows, version)
        return compute

    return register


def features_key() -> str:
    """Return a hash of the features' versions, for the id of all that is computed from them."""
    return content_key({name: each.version for name, each in FEATURES.items()})


def features_of(pairs: Pairs, *, only: str | None = None) -> Arrays:
    """Return every feature that applies, or `only` those with that need.

    Each has its smallest shape: users × places, users × 1, or a value for each item.
    """
    available: set[str | None] = {None, *pairs.outputs}
    shared = {}
    if pairs.history:
        available.add("history")
        shared = timed_item_features(pairs.history)
    features = {}
    for name, each in FEATURES.items():
        if each.needs in available and only in (None, each.needs):
            values = np.asarray(shared[name] if name in shared else each.compute(pairs), np.float32)
            if each.per == "user":
                values = values[:, None]
            elif each.per == "pair" and (values == values[:, :1]).all():
                values = values[:, :1].copy()  # as most habits are, where nothing is offered again
            features[name] = values
    return features


def timed_item_features(history: History) -> Arrays:
    """Return the items' features that rest on everybody's events, computed once for a window."""

    def compute() -> Arrays:
        matrix = history.data.matrix
        users = np.arange(matrix.shape[0])
        no_items = np.zeros((len(users), 0), np.int32)
        pairs = Pairs(users, no_items, row_lengths(matrix), column_counts(matrix), history)
        return {
            name: np.asarray(each.compute(pairs), np.float32)
            for name, each in FEATURES.items()
            if each.per == "item" and each.needs == "history"
        }

    return history.shared("item features", REMEMBERED_WINDOWS, history.start, compute)


def for_each_pair(features: Arrays, items: Array) -> Arrays:
    """Return what `features_of` gave, with every feature in the shape of `items`."""
    return {
        name: values[items] if values.ndim == 1 else np.broadcast_to(values, items.shape)
        for name, values in features.items()
    }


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


@feature("Length of the user's history", "activity", "user", grows=True)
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


@feature("Its score by what people take in a row", "sequence", needs="sequence_score", grows=True)
def sequence_score(pairs: Pairs) -> Array:
    return pairs.outputs["sequence_score"]


@feature("The log of its place by what people take in a row", "sequence", needs="sequence_rank")
def sequence_rank(pairs: Pairs) -> Array:
    return np.asarray(np.log(pairs.outputs["sequence_rank"]))


@feature("Its genres' share of the user's items", "genres", needs="genre_share")
def genre_share(pairs: Pairs) -> Array:
    return pairs.outputs["genre_share"]


@feature("Its genres' share, less that of everybody's items", "genres", needs="genre_share")
def genre_gap(pairs: Pairs) -> Array:
    return np.asarray(pairs.outputs["genre_share"] - pairs.outputs["usual_genre_share"])


@feature("Its popularity against that of the user's items", "fit", needs="usual_support")
def popularity_gap(pairs: Pairs) -> Array:
    usual = pairs.outputs["usual_support"][:, None]
    return np.asarray(np.log1p(pairs.item_support)[pairs.items] - usual)


def _top(pairs: Pairs, output: str) -> np.ma.MaskedArray:
    """Return an output for the places that count as the user's list."""
    return np.ma.masked_array(pairs.outputs[output], pairs.items == NO_ITEM)[:, : pairs.top]
