"""Fitting a copy of the user's own model, and asking it for any score."""

import copy
import inspect
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from recunc_core.arrays import Array, Matrix, has_entries, row_lengths
from recunc_core.data.events import Events
from recunc_core.data.splits import Fold
from recunc_core.errors import RecuncError
from recunc_core.models.factors import profile_map
from recunc_core.models.ranking import BLOCK_SCORES, Ranker
from recunc_core.pipeline.own_fold_in import OwnMethod
from recunc_core.threads import spans

PADDING = -1e30
CHECKED_USERS = 20


class OwnRanker(Ranker):
    """A fresh copy of the user's model, fitted to a fold's training pairs or to others."""

    uses_all_cores = True  # their model need not be safe to call from several threads

    def __init__(self, unfitted: Any, fold: Fold, train: Matrix | None = None) -> None:
        self.train = fold.split.training() if train is None else train
        self.model = with_params(unfitted, {})
        for learnt in ("user_factors", "item_factors"):  # implicit would train on from these
            if getattr(self.model, learnt, None) is not None:
                setattr(self.model, learnt, None)
        takes = inspect.signature(self.model.fit).parameters
        more: dict[str, Any] = {"show_progress": False} if "show_progress" in takes else {}
        if "events" in takes:
            data = fold.split.data
            events = fold.history.known.reindexed(data) if fold.history else Events.of_pairs(data)
            events = events.where(has_entries(self.train, events.users, events.items))
            more["events"] = events.frame().assign(row=events.users, column=events.items)
        with threadpool_limits(1, "blas"):  # implicit runs threads of its own
            self.model.fit(csr_matrix(self.train, dtype=np.float64, copy=True), **more)

    def recommend(self, users: Array, wanted: int, *, skips_own: bool) -> tuple[Array, Array]:
        """Ask the model for lists, and check their shape."""
        histories = csr_matrix(self.train[users], dtype=np.float64)
        with threadpool_limits(1, "blas"):
            answer = self.model.recommend(
                users, histories, N=wanted, filter_already_liked_items=skips_own
            )
        try:
            items, scores = (np.asarray(part) for part in answer)
            is_right = items.shape == scores.shape == (len(users), wanted)
        except (TypeError, ValueError):
            is_right = False
        if not is_right or items.dtype.kind not in "iu" or items.max() >= self.train.shape[1]:
            raise RecuncError(
                f"The model's recommend must return column numbers and scores, each {len(users)} × "
                f"{wanted}: a row for each user that it was asked about, padded with -1."
            )
        return items, scores.astype(np.float64)

    def score(self, users: Array) -> Array:
        """Return every item's score. One that the model will not list gets the user's lowest."""
        if self._factors:
            return np.asarray(self._factors[0][users] @ self._factors[1].T)
        scores = self._listed_scores(users)
        lowest = np.nan_to_num(np.fmin.reduce(scores, axis=1, keepdims=True))
        return np.where(np.isnan(scores), np.nextafter(lowest, -np.inf), scores)

    def vectors(self) -> tuple[Array, Array]:
        if not self._factors:
            raise RecuncError(
                "A learned variance needs a vector for each user and item, and this model has no "
                "user_factors and item_factors. Choose resampling, which needs none."
            )
        return self._factors

    def self_scores(self) -> Array:
        """Return ⟨r S, r⟩ for each profile r, as the built-in model of the same kind would."""
        if self._factors:
            users, items = self._factors
            products = (self.train @ profile_map(self.train, users)) * (self.train @ items)
            return np.asarray(products.sum(axis=1))
        sums = []
        for span in spans(self.train.shape[0], max(BLOCK_SCORES // self.train.shape[1], 1)):
            histories = self.train[span]
            if hasattr(self.model, "score_histories"):
                scores = OwnMethod(self.model).score(histories)
            else:
                scores = np.nan_to_num(self._listed_scores(np.arange(self.train.shape[0])[span]))
            sums.append(histories.multiply(scores).sum(axis=1))
        if not any(map(np.any, sums)):
            raise RecuncError(
                "The eigenvalue index needs the scores of a user's own items, and this model gives "
                "none. List them when filter_already_liked_items is False, or add score_histories."
            )
        return np.concatenate(sums)

    @cached_property
    def _factors(self) -> tuple[Array, Array] | None:
        """The vectors whose products are the scores, under the names that implicit gives them."""
        model = self.model.to_cpu() if hasattr(self.model, "to_cpu") else self.model
        users = getattr(model, "user_factors", None)
        items = getattr(model, "item_factors", None)
        if users is None or items is None or (len(users), len(items)) != self.train.shape:
            return None
        factors = np.asarray(users, np.float32), np.asarray(items, np.float32)
        # A model may add more to the products, such as biases, so some users' lists are checked.
        some = np.flatnonzero(row_lengths(self.train))[:CHECKED_USERS]
        listed = self._listed_scores(some)
        gaps = np.abs(factors[0][some] @ factors[1].T - listed)
        return None if (gaps > 1e-3 * np.nanmax(np.abs(listed))).any() else factors

    def _listed_scores(self, users: Array) -> Array:
        """Return users × items from the longest lists that the model gives, and NaN elsewhere."""
        items, scores = self.recommend(users, self.train.shape[1], skips_own=False)
        rows, places = np.nonzero((items >= 0) & (scores > PADDING))
        found = np.full(items.shape, np.nan, np.float32)
        found[rows, items[rows, places]] = scores[rows, places]
        return found


def with_params(model: Any, params: Mapping[str, Any]) -> Any:
    """Return a copy of the model with these attributes set."""
    try:
        fresh = copy.deepcopy(model)
    except TypeError as error:
        raise RecuncError(f"The model cannot be copied ({error}). Give it unfitted.") from error
    for name, value in params.items():
        if not hasattr(fresh, name):
            raise RecuncError(f"The model has no attribute '{name}' to set.")
        setattr(fresh, name, value)
    return fresh
