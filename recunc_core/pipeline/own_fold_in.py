"""A trained model as a fold-in: one of ours, or the user's own."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, eye_array, issparse, random_array, vstack

from recunc_core.arrays import Array, Arrays, Matrix, group, grouped
from recunc_core.errors import RecuncError
from recunc_core.identity import content_key
from recunc_core.models.base import Model
from recunc_core.models.factors import FactorModel, profile_map
from recunc_core.models.fold_in import FoldIn, LowRank, Ridge, Similarity
from recunc_core.storage.entries import DamagedEntryError, Entry, Store
from recunc_core.storage.outside import OutsideLists
from recunc_core.threads import spans

BLOCK_HISTORIES = 256
CHECKED_HISTORIES = 20


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """A fold-in, and for a factor model the vectors that its own users were trained to."""

    fold_in: FoldIn
    vectors: Arrays

    @classmethod
    def of(cls, model: Model[Any]) -> Self:
        return cls(model.fold_in(), model.arrays if isinstance(model, FactorModel) else {})

    @classmethod
    def of_own(cls, model: Any, train: Matrix) -> Self | None:
        """Take a fitted model of implicit, or one with `score_histories`. None for any other."""
        if hasattr(model, "score_histories"):
            return cls(OwnMethod(model), {})
        if not type(model).recommend.__module__.startswith("implicit."):
            return None
        model = model.to_cpu() if hasattr(model, "to_cpu") else model
        if issparse(getattr(model, "similarity", None)):
            return cls(Similarity(Matrix(model.similarity, dtype=np.float32)), {})
        if not hasattr(model, "item_factors"):
            return None
        users, items = np.asarray(model.user_factors), np.asarray(model.item_factors)
        fold_in: FoldIn
        if hasattr(model, "alpha"):  # ALS
            fold_in = Ridge(items, np.array(model.regularization), np.array(model.alpha))
        else:
            fold_in = LowRank(profile_map(train, users), items)
        return cls(fold_in, {"users": users, "items": items})

    def scores(self, user: int, history: Matrix) -> Array:
        """Return every item's score for one of the users that it was trained on."""
        if self.vectors:
            return np.asarray(self.vectors["items"] @ self.vectors["users"][user])
        return np.asarray(self.fold_in.score(history)[0])


@dataclass(frozen=True, eq=False)
class OwnMethod(FoldIn):
    """Scores by the `score_histories` method of a user's own model."""

    model: Any

    def score(self, histories: Matrix) -> Array:
        scores = np.asarray(self.model.score_histories(csr_matrix(histories, dtype=np.float64)))
        if scores.shape != histories.shape or not np.isfinite(scores).all():
            raise RecuncError(
                f"The model's score_histories must return {histories.shape[0]} × "
                f"{histories.shape[1]} finite numbers: a score for each history and item."
            )
        return scores.astype(np.float32)

    def contributions(self, history: Matrix, items: Array) -> Array:
        """Return how much each score falls without each history item in turn."""
        parts = []
        for block in spans(history.nnz, BLOCK_HISTORIES):
            left_out = np.arange(history.nnz)[block]
            others = history[np.zeros(len(left_out), int)]
            others.data[others.indptr[:-1] + left_out] = 0
            others.eliminate_zeros()
            parts.append(self.score(others)[:, items])
        return np.asarray(self.score(history)[:, items] - np.vstack(parts))

    def as_similarity(self, items: int) -> Similarity:
        """Return the same model as plain numbers, which a file can hold, if it is linear."""
        singles = eye_array(items, dtype=np.float32, format="csr")
        blocks = [Matrix(self.score(singles[block])) for block in spans(items, BLOCK_HISTORIES)]
        weights = Matrix(vstack(blocks))
        linear = Similarity(weights.toarray() if 2 * weights.nnz > items**2 else weights)
        shape = CHECKED_HISTORIES, items
        trial = Matrix(
            random_array(shape, density=min(10 / items, 0.5), rng=0) > 0, dtype="float32"
        )
        scores = self.score(trial)
        if not np.allclose(linear.score(trial), scores, atol=1e-3 * np.abs(scores).max()):
            raise RecuncError(
                "This model's scores are no sum over a history's items, so a file could hold it "
                "only as code. Use its scorer without saving it, or choose a model such as ease."
            )
        return linear


def save_trained(lists: OutsideLists, trained: TrainedModel) -> None:
    """Keep an implicit model's numbers beside its lists, so that the dashboard can use them."""
    if not isinstance(trained.fold_in, OwnMethod):
        arrays = grouped("fold_in", trained.fold_in.to_arrays())
        arrays |= grouped("vectors", trained.vectors)
        about = {"data": lists.data, "name": lists.name}
        _entry(lists.entry.store, lists.key).write(about, model=arrays)


def load_trained(store: Store, lists_key: str) -> TrainedModel | None:
    """Return the model that made some stored lists, or None if it was not kept."""
    entry = _entry(store, lists_key)
    with suppress(DamagedEntryError), entry.reading():
        arrays = entry.arrays("model")
        return TrainedModel(FoldIn.from_arrays(group("fold_in", arrays)), group("vectors", arrays))
    return None


def _entry(store: Store, lists_key: str) -> Entry:
    return store.entry("models", content_key("own model", lists_key))
