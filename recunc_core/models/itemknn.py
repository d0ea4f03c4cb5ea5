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
from recunc_core.models.ranking import Lists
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


class ItemKNN(LinearModel[ItemKNNSettings]):
    name = "itemknn"
    label = "Item neighbours"
    description = "Recommends items that are often chosen together with the user's own."
    settings_type = ItemKNNSettings
    search_space = {"neighbours": Span(10, 1000), "shrink": Span(1.0, 1000.0)}
    effort = 1

    @classmethod
    def fit(cls, settings: ItemKNNSettings, training: Training) -> list[Fitted]:
        from recunc_core.models.kernels.neighbours import nearest_items

        by_user, by_item = training.matrix, training.matrix.T.tocsr()
        items = by_item.shape[0]
        norms = np.sqrt(by_item.power(2).sum(axis=1)).astype(np.float32)
        popularity = row_lengths(by_item).astype(np.int64)

        def neighbours_of(span: slice) -> tuple[Array, Array, Array]:
            return nearest_items(
                span.start,
                span.stop,
                (by_item.indptr, by_item.indices, by_item.data),
                (by_user.indptr, by_user.indices, by_user.data),
                norms,
                popularity,
                np.float32(settings.shrink),
                settings.neighbours,
            )

        blocks = side_by_side(neighbours_of, spans(items, max(items // 64, 256)))
        counts, sources, weights = (np.concatenate(part) for part in zip(*blocks, strict=True))
        indptr = np.concatenate([[0], np.cumsum(counts)], dtype=np.int32)
        by_target = Matrix((weights, sources, indptr), shape=(items, items))
        return [Fitted(pack("similarity", by_target.T.tocsr()))]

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
        """Row j holds what having item j adds to the score of each other item."""
        return unpack("similarity", self.arrays, self.train.shape[1])

    def score(self, users: Array) -> Array:
        return np.asarray((self.train[users] @ self.similarity).toarray())

    def self_scores(self) -> Array:
        from recunc_core.models.kernels.neighbours import self_scores

        def block(span: slice) -> Array:
            return self_scores(span.start, span.stop, *self._kernel_matrices())

        blocks = spans(self.train.shape[0], self._block_users())
        return np.concatenate(list(side_by_side(block, blocks)))

    def similarities_to(self, item: int) -> Array:
        return np.asarray(self.similarity[:, [item]].toarray().ravel())

    def _kernel_matrices(self) -> list[tuple[Array, Array, Array]]:
        return [(m.indptr, m.indices, m.data) for m in (self.train, self.similarity)]

    def _block_users(self) -> int:
        return 1024

    def _fill(self, users: Array, excluded: Matrix, lists: Lists) -> None:
        from recunc_core.models.kernels.neighbours import select_by_similarity

        profiles, similarity = self._kernel_matrices()
        select_by_similarity(
            users,
            profiles,
            similarity,
            excluded.indptr,
            excluded.indices,
            self.item_support,
            self.by_popularity,
            *lists,
        )
