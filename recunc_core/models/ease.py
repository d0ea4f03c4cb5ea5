"""EASE (Steck 2019): ridge regression of each item on all the others, in closed form."""

import threading
from functools import cached_property

import numpy as np
from pydantic import Field

from recunc_core.arrays import Array
from recunc_core.models.base import (
    Fitted,
    LinearModel,
    Settings,
    Shape,
    Span,
    Training,
)
from recunc_core.models.training import DivergedError
from recunc_core.threads import side_by_side, spans

_COMPUTING_WEIGHTS = threading.Lock()


class EASESettings(Settings):
    regularization: float = Field(
        300, gt=0, le=1e7, description="Ridge penalty. Denser data wants more."
    )


class EASE(LinearModel[EASESettings]):
    """Stores the inverse of the smaller of RᵀR + λI and RRᵀ + λI; the weights follow from it."""

    name = "ease"
    label = "EASE"
    description = "Learns a weight between every two items. Accurate, but not for huge catalogues."
    settings_type = EASESettings
    search_space = {"regularization": Span(10.0, 5000.0)}
    effort = 3

    @classmethod
    def fit(cls, settings: EASESettings, training: Training) -> list[Fitted]:
        from scipy import linalg

        users, items = training.matrix.shape
        rows = training.matrix if users < items else training.matrix.T.tocsr()
        columns = rows.T.tocsr()
        gram = np.empty((rows.shape[0], rows.shape[0]), np.float32)
        blocks = spans(len(gram), 512)
        products = side_by_side(lambda span: (rows[span] @ columns).toarray(), blocks)
        for span, product in zip(blocks, products, strict=True):
            gram[span] = product
        gram[np.diag_indices_from(gram)] += settings.regularization
        try:
            inverse = linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")
        except linalg.LinAlgError:
            raise DivergedError("EASE has no stable solution. Raise regularization.") from None
        return [Fitted({"inverse": inverse})]

    @classmethod
    def memory(cls, settings: EASESettings, shape: Shape) -> int:
        return 4 * shape.items**2 + 10 * shape.items * min(shape.users, shape.items)

    @property
    def weights(self) -> Array:
        # From Python 3.12, cached_property would let every thread compute them at once.
        with _COMPUTING_WEIGHTS:
            return self._weights

    @cached_property
    def _weights(self) -> Array:
        inverse = self.arrays["inverse"]
        if len(inverse) == self.train.shape[1]:
            weights: Array = np.ascontiguousarray(inverse / -inverse.diagonal())
        else:  # Woodbury: λ (RᵀR + λI)⁻¹ = I − Rᵀ (RRᵀ + λI)⁻¹ R
            by_item = self.train.T.tocsr()
            weights = by_item @ np.ascontiguousarray((by_item @ inverse).T)
            weights /= 1 - weights.diagonal()
        np.fill_diagonal(weights, 0)
        return weights

    def score(self, users: Array) -> Array:
        return np.asarray(self.train[users] @ self.weights)

    def self_scores(self) -> Array:
        users = np.arange(self.train.shape[0])

        def block(span: slice) -> Array:
            return np.asarray(self.train[span].multiply(self.score(users[span])).sum(axis=1))

        return np.concatenate(list(side_by_side(block, spans(len(users), self._block_users()))))

    def similarities_to(self, item: int) -> Array:
        return np.asarray(self.weights[:, item])
