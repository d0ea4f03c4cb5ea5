"""Item-based nearest neighbours, sparse from start to end."""

from functools import cached_property

import numpy as np
from pydantic import Field

from recunc_core.arrays import Array, Matrix, pack, row_lengths, unpack
from recunc_core.models.base import (
    FeedbackSettings,
    Fitted,
    LinearModel,
    Shape,
    Span,
    Training,
)
from recunc_core.models.sparse_product import SparseProduct, for_kernel
from recunc_core.threads import side_by_side, spans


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
        # An item has no more neighbours than its users have items, so rare items have few.
        pairs_sharing_a_user = 4 * shape.interactions**2 // shape.users
        similarities = min(
            shape.items * min(settings.neighbours, shape.items), pairs_sharing_a_user
        )
        return 16 * similarities + 16 * shape.interactions

    @cached_property
    def similarity(self) -> Matrix:
        return unpack("similarity", self.arrays, self.train.shape[1])

    def self_scores(self) -> Array:
        return self_scores(self.train, self.similarity)

    def similarities_to(self, item: int) -> Array:
        return np.asarray(self.similarity[:, [item]].toarray().ravel())


def nearest_neighbours(by_user: Matrix, neighbours: int, shrink: float) -> Matrix:
    """Items × items. Column i holds the shrunk cosines of the items most like item i."""
    from recunc_core.models.kernels.neighbours import nearest_items

    by_item = by_user.T.tocsr()
    items = by_item.shape[0]
    norms = np.sqrt(by_item.power(2).sum(axis=1)).astype(np.float32)
    popularity = row_lengths(by_item).astype(np.int64)
    shared = for_kernel(by_item), for_kernel(by_user), norms, popularity, np.float32(shrink)

    def neighbours_of(span: slice) -> tuple[Array, Array, Array]:
        return nearest_items(span.start, span.stop, *shared, neighbours)

    blocks = side_by_side(neighbours_of, spans(items, max(items // 64, 256)))
    counts, sources, weights = (np.concatenate(part) for part in zip(*blocks, strict=True))
    indptr = np.concatenate([[0], np.cumsum(counts)], dtype=np.int32)
    return Matrix((weights, sources, indptr), shape=(items, items)).T.tocsr()


def self_scores(profiles: Matrix, similarity: Matrix) -> Array:
    from recunc_core.models.kernels import neighbours

    # The sum is the same for Sᵀ, whose rows are bounded; a popular item's row of S is not.
    matrices = for_kernel(profiles), for_kernel(similarity.T.tocsr())

    def block(span: slice) -> Array:
        return neighbours.self_scores(span.start, span.stop, *matrices)

    return np.concatenate(list(side_by_side(block, spans(profiles.shape[0], 256))))
