"""Item-based nearest neighbours, one of Bernardis et al.'s two models. It is sparse throughout."""

from functools import cached_property

import numpy as np
from pydantic import Field

from recunc_core.arrays import (
    Array,
    Matrix,
    column_counts,
    entry_rows,
    keep_entries,
    pack,
    row_lengths,
    unpack,
    with_values,
)
from recunc_core.models.base import FeedbackSettings, Fitted, Shape, Span, Training
from recunc_core.models.fold_in import FoldIn, Similarity
from recunc_core.models.linear import LinearModel
from recunc_core.models.ranking import SparseProduct, for_kernel
from recunc_core.threads import side_by_side, spans

LONG_HISTORY = 3000
MOST_LONG_HISTORIES = 16
FEW_SIMILARITIES = 2_000_000


class ItemKNNSettings(FeedbackSettings):
    neighbours: int = Field(
        200, ge=1, le=5000, description="Most similar items that count towards an item's score."
    )
    shrink: float = Field(
        50,
        ge=0,
        le=100_000,
        description="Damps similarities that rest on few users. At 0, rare items crowd the lists "
        "and the eigenvalue index can invert.",
    )


class ItemKNN(SparseProduct, LinearModel[ItemKNNSettings]):
    name = "itemknn"
    label = "Item neighbours"
    description = "Recommends items that are often chosen together with the user's own."
    settings_type = ItemKNNSettings
    search_space = {"neighbours": Span(10, 1000), "shrink": Span(1.0, 1000.0)}
    effort = 1

    @classmethod
    def fit(cls, settings: ItemKNNSettings, training: Training) -> list[Fitted]:
        similarity = nearest_neighbours(training.matrix, settings.neighbours, settings.shrink)
        return [Fitted(pack("similarity", similarity))]

    @classmethod
    def memory(cls, settings: ItemKNNSettings, shape: Shape) -> int:
        similarities = shape.items * min(settings.neighbours, shape.items)
        if similarities > max(shape.interactions, FEW_SIMILARITIES):
            # An item has no more neighbours than its users have other items.
            matrix = shape.load()
            reach = np.bincount(matrix.indices, (row_lengths(matrix) - 1)[entry_rows(matrix)])
            similarities = int(np.minimum(reach, settings.neighbours).sum())
        return 16 * similarities + 8 * shape.interactions

    @cached_property
    def similarity(self) -> Matrix:
        return unpack("similarity", self.arrays, self.train.shape[1])

    def self_scores(self) -> Array:
        return self_scores(self.train, self.similarity)

    def fold_in(self) -> FoldIn:
        return Similarity(self.similarity)


def nearest_neighbours(by_user: Matrix, neighbours: int, shrink: float) -> Matrix:
    """Return items × items. Column i holds the shrunk cosines of the items most like item i."""
    from recunc_core.models.kernels.neighbours import LongHistories, nearest_items

    items = by_user.shape[1]
    popularity = column_counts(by_user)
    norms = np.sqrt(with_values(by_user, by_user.data**2).sum(axis=0)).astype(np.float32)

    # A history costs the square of its length, so the few longest are treated apart.
    lengths = row_lengths(by_user)
    is_long = np.zeros(len(lengths), bool)
    is_long[np.argsort(lengths, kind="stable")[-MOST_LONG_HISTORIES:]] = True
    is_long &= lengths > LONG_HISTORY
    longest = by_user[is_long]
    rows = longest.toarray()
    by_norm = longest.indices[np.lexsort([norms[longest.indices], entry_rows(longest)])]
    peaks = np.abs(rows).max(axis=1)
    apart = LongHistories(rows, for_kernel(longest.T.tocsr()), peaks, longest.indptr, by_norm)
    if is_long.any():
        by_user = keep_entries(by_user, np.repeat(~is_long, lengths))
    matrices = for_kernel(by_user.T.tocsr()), for_kernel(by_user), apart

    def neighbours_of(span: slice) -> list[Array]:
        found = nearest_items(
            span.start, span.stop, *matrices, norms, popularity, np.float32(shrink), neighbours
        )
        return [part.copy() for part in found]  # frees the places that stayed empty

    blocks = side_by_side(neighbours_of, spans(items, max(items // 64, 256)))
    counts, sources, weights = (np.concatenate(part) for part in zip(*blocks, strict=True))
    indptr = np.concatenate([[0], np.cumsum(counts)], dtype=np.int32)
    return Matrix((weights, sources, indptr), shape=(items, items)).T.tocsr()


def self_scores(profiles: Matrix, similarity: Matrix) -> Array:
    """Return ⟨r S, r⟩ for each profile r."""
    from recunc_core.models.kernels.neighbours import add_self_scores

    # The sum is the same for Sᵀ, whose rows are bounded; a popular item's row of S is not.
    matrices = for_kernel(profiles), for_kernel(similarity.T.tocsr())
    totals = np.zeros(profiles.shape[0])
    blocks = spans(len(totals), 256)
    list(side_by_side(lambda span: add_self_scores(span.start, *matrices, totals[span]), blocks))
    return totals
