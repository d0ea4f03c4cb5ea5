"""Each user's candidates, which gain columns step by step, and the list selected from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from recunc_core.arrays import NO_ITEM, Array, Arrays, group, grouped
from recunc_core.data.ids import IdIndex, positions_in
from recunc_core.errors import RecuncError
from recunc_core.evaluation.badges import BADGES, badge_levels, badge_thresholds
from recunc_core.evaluation.reranking import rerank, standardised
from recunc_core.uncertainty.features import for_each_pair

NO_LIKING = "Ordering by liking needs data with ratings, the calibrated estimator, and no horizon."
_PADDING = {"i": NO_ITEM, "f": np.nan, "b": False}
"""What fills an empty place, by the kind of dtype."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidates:
    """A row for each user, best first. Arrays are users × places, unless they say otherwise."""

    items: Array
    """A short list ends in NO_ITEM."""
    scores: Array
    users: Array | None = None
    """Where only a sample of a run's users have a row: which they are."""
    features: Arrays = field(default_factory=dict)
    """By name, in the shapes that `features_of` gives them."""
    member_scores: Array | None = None
    """Users × places × samples, where several members, passes or draws made the lists."""
    repeats: Array | None = None
    """Marks the items that the user already has."""

    chances: Array | None = None
    splines_used: Array | None = None
    """Which of the calibration's splines gave each chance."""
    decision: Array | None = None
    """The uncertainty that a guarantee's threshold applies to, where it has one of its own."""
    liking: Array | None = None
    """The chance of a good rating, if the user takes the item. It is added after the run."""
    spend: Array | None = None
    """In a backtest with prices: the revenue to expect of a pair if it is a hit."""

    hits: Array | None = None
    test_counts: Array | None = None
    """For each user, how many items there were to find."""
    scored: Array | None = None
    """For each user, whether `hits` means anything."""

    @cached_property
    def listed(self) -> Array:
        return np.asarray(self.items != NO_ITEM)

    @cached_property
    def pair_features(self) -> Arrays:
        return for_each_pair(self.features, self.items)

    @property
    def owners(self) -> Array:
        """The user of each row."""
        return np.arange(len(self.items)) if self.users is None else self.users

    @property
    def outcomes(self) -> tuple[Array, Array, Array]:
        """`hits`, `test_counts` and `scored`, of lists that have them."""
        assert self.hits is not None
        assert self.test_counts is not None
        assert self.scored is not None
        return self.hits, self.test_counts, self.scored

    def rows(self, users: Array | slice) -> Self:
        """Return the candidates of some rows, which still know whose they are."""
        arrays = self.to_arrays() | {"users": self.owners}
        for name, values in arrays.items():
            if _is_by_user(name, values):
                arrays[name] = values[users]
        return self.from_arrays(arrays)

    def of_user(self, user: int) -> Self:
        return self.rows(slice(user, user + 1))

    def on_listed(self, values: Array) -> Array:
        """Return the values for each place, with NaN after a list's end."""
        return np.where(self.listed, values, np.nan).astype(np.float32)

    def take(self, places: Array) -> Self:
        """Return each user's `places`, in that order. NO_ITEM among them ends a list."""
        rows = np.arange(len(places))[:, None]
        arrays = self.to_arrays()
        for name, values in arrays.items():
            if values.shape[1:2] == self.items.shape[1:]:
                arrays[name] = values[rows, places]
                arrays[name][places == NO_ITEM] = _PADDING[values.dtype.kind]
        return self.from_arrays(arrays)

    def reindexed(self, own: IdIndex, whole: IdIndex) -> Self:
        """Renumber from its `own` ids to a `whole` that has more. The other users get no list."""
        if own.shape == whole.shape:
            return self
        rows = positions_in(own.user_ids, whole.user_ids)
        columns = positions_in(own.item_ids, whole.item_ids)
        arrays = self.to_arrays() | {"items": np.append(columns, np.int32(NO_ITEM))[self.items]}
        for name in arrays.keys() - {"badge_thresholds"}:
            values = arrays[name]
            is_zero_padded = name.startswith("features.") or name == "test_counts"
            padding = 0 if is_zero_padded else _PADDING[values.dtype.kind]
            is_by_user = _is_by_user(name, values)
            length = len(whole.user_ids if is_by_user else whole.item_ids)
            arrays[name] = np.full((length, *values.shape[1:]), padding, values.dtype)
            arrays[name][rows if is_by_user else columns] = values
        return self.from_arrays(arrays)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """Join the candidates of several sets of users, in that order."""
        by_part = [part.to_arrays() for part in parts]
        arrays = by_part[0].copy()
        for name, first in arrays.items():
            if len(parts) > 1 and _is_by_user(name, first):
                # A feature can be one column in some parts and a whole list in others.
                widest = max(each[name].shape[1:] for each in by_part)
                arrays[name] = np.concatenate(
                    [np.broadcast_to(each[name], (len(each[name]), *widest)) for each in by_part]
                )
        return cls.from_arrays(arrays)

    def without_features(self) -> Self:
        return replace(self, features={}, member_scores=None, splines_used=None)

    def to_arrays(self) -> Arrays:
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        features = grouped("features", arrays.pop("features"))
        return {name: values for name, values in arrays.items() if values is not None} | features

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        own: dict[str, Any] = {f.name: arrays[f.name] for f in fields(cls) if f.name in arrays}
        return cls(**own, features=group("features", arrays))


@dataclass(frozen=True, eq=False, kw_only=True)
class Recommendations(Candidates):
    """Candidates that an estimator has measured."""

    uncertainty: Array
    badge_thresholds: Array = field(default_factory=lambda: np.zeros(0))
    """The least uncertainty that is Medium, and that is High. Selecting the lists sets them."""

    @property
    def deciding(self) -> Array:
        """The values that a guarantee's threshold applies to."""
        return self.uncertainty if self.decision is None else self.decision

    def table(self, index: IdIndex, rows: Array, places: Array) -> pd.DataFrame:
        """Return a row for each pair at (`rows`, `places`)."""
        items = self.items[rows, places]
        uncertainty = self.uncertainty[rows, places]
        table = pd.DataFrame(
            {
                "user": index.user_ids[self.owners[rows]],
                "rank": places + 1,
                "item": index.item_ids[items],
                "title": index.item_names[items],
                "score": self.scores[rows, places],
                "uncertainty": uncertainty + 0,  # adding 0 turns −0 into 0
                "badge": pd.Index(BADGES)[badge_levels(uncertainty, self.badge_thresholds)],
            }
        )
        if self.chances is not None:
            table["chance"] = self.chances[rows, places]
        if self.liking is not None:
            table["liking"] = self.liking[rows, places]
        if self.repeats is not None:
            table["repeat"] = self.repeats[rows, places]
        if self.hits is not None and self.scored is not None:
            table["hit"] = pd.arrays.BooleanArray(self.hits[rows, places], ~self.scored[rows])
        return table


def select(
    pool: Recommendations,
    k: int,
    in_stock: Array | None = None,
    appetite: float = 0,
    *,
    by_liking: bool = False,
) -> Recommendations:
    """Return each user's best k in stock. Badges are thirds of those, before any re-ranking."""
    places = first_places(pool.items, k, in_stock)
    lists = pool.take(places)
    thresholds = badge_thresholds(lists.uncertainty)
    if by_liking or appetite:
        order = _by_liking(pool, in_stock) if by_liking else _by_appetite(pool, in_stock, appetite)
        lists = pool.take(np.where(places == NO_ITEM, NO_ITEM, order[:, :k]))
    return replace(lists, badge_thresholds=thresholds)


def first_places(items: Array, k: int, in_stock: Array | None) -> Array:
    """Return the places of each row's first k items in stock, and NO_ITEM where it has no more."""
    allowed = _allowed(items, in_stock)
    places = np.argsort(~allowed, axis=1, kind="stable")[:, :k]
    return np.where(np.take_along_axis(allowed, places, 1), places, NO_ITEM)


def runs_dry(items: Array, k: int, in_stock: Array | None) -> bool:
    """Return whether a deeper pool could fill a list for which this one has too few in stock."""
    is_full = items[:, -1] != NO_ITEM
    is_short = _allowed(items, in_stock).sum(axis=1) < k
    return bool((is_full & is_short).any())


def _by_appetite(pool: Recommendations, in_stock: Array | None, appetite: float) -> Array:
    allowed = _allowed(pool.items, in_stock)
    return rerank(allowed, standardised(pool.scores), standardised(pool.uncertainty), appetite)


def _by_liking(pool: Candidates, in_stock: Array | None) -> Array:
    if pool.chances is None or pool.liking is None:
        raise RecuncError(NO_LIKING)
    liked_hits = np.where(_allowed(pool.items, in_stock), pool.chances * pool.liking, -1)
    return np.argsort(-liked_hits, axis=1, kind="stable")


def _allowed(items: Array, in_stock: Array | None) -> Array:
    listed: Array = items != NO_ITEM
    return listed if in_stock is None else listed & in_stock[items]


def _is_by_user(name: str, values: Array) -> bool:
    return values.ndim > 1 or name in ("test_counts", "scored", "users")
