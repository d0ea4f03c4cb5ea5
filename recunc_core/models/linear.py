"""Models whose scores are the profile times an item similarity matrix S: PureSVD and EASE."""

import threading
from functools import cached_property

import numpy as np
from pydantic import Field

from recunc_core.arrays import Array
from recunc_core.models.base import (
    Ability,
    DivergedError,
    FeedbackSettings,
    Fitted,
    Model,
    Settings,
    SettingsType,
    Shape,
    Span,
    Training,
)
from recunc_core.models.fold_in import DualEASE, FoldIn, LowRank, Similarity
from recunc_core.threads import side_by_side, spans

_COMPUTING_WEIGHTS = threading.Lock()


class LinearModel(Model[SettingsType]):
    """A model whose scores are the profile times an item similarity S."""

    can = frozenset({Ability.SIMILARITY})
    folds_in = True


class PureSVDSettings(FeedbackSettings):
    factors: int = Field(25, ge=1, le=1024, description="Singular vectors to keep.")


class PureSVD(LinearModel[PureSVDSettings]):
    """Projects a profile on the leading singular vectors V (Cremonesi et al. 2010).

    It is one of Bernardis et al.'s two models. S = V Vᵀ is never formed.
    """

    name = "puresvd"
    label = "PureSVD"
    description = "Finds the main directions of taste, and fills in each profile along them."
    settings_type = PureSVDSettings
    search_space = {"factors": Span(5, 200)}
    can = frozenset({Ability.SIMILARITY, Ability.VECTORS})
    effort = 2

    @classmethod
    def fit(cls, settings: PureSVDSettings, training: Training) -> list[Fitted]:
        from sklearn.utils.extmath import randomized_svd

        # With every singular vector kept, each unseen item would score 0.
        factors = max(1, min(settings.factors, min(training.matrix.shape) // 2))
        *_, vectors = randomized_svd(training.matrix, factors, random_state=training.seeds[0])
        return [Fitted({"items": np.ascontiguousarray(vectors.T, np.float32)})]

    @classmethod
    def memory(cls, settings: PureSVDSettings, shape: Shape) -> int:
        return 4 * 4 * (shape.users + shape.items) * (settings.factors + 10)

    def score(self, users: Array) -> Array:
        return np.asarray((self.train[users] @ self.arrays["items"]) @ self.arrays["items"].T)

    def vectors(self) -> tuple[Array, Array]:
        return self.train @ self.arrays["items"], self.arrays["items"]

    def self_scores(self) -> Array:
        return np.asarray(np.square(self.train @ self.arrays["items"]).sum(axis=1))

    def fold_in(self) -> FoldIn:
        return LowRank(self.arrays["items"], self.arrays["items"])


class EASESettings(Settings):
    regularization: float = Field(
        300, gt=0, le=1e7, description="Ridge penalty. Denser data wants more."
    )


class EASE(LinearModel[EASESettings]):
    """Ridge regression of each item on all the others, in closed form (Steck 2019).

    It stores the inverse of the smaller of RᵀR + λI and RRᵀ + λI. The weights follow from that.
    """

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

    def score(self, users: Array) -> Array:
        return np.asarray(self.train[users] @ self.weights)

    def self_scores(self) -> Array:
        def block(users: slice) -> Array:
            profiles = self.train[users]
            return np.asarray(profiles.multiply(profiles @ self.weights).sum(axis=1))

        blocks = spans(self.train.shape[0], self._block_users())
        return np.concatenate(list(side_by_side(block, blocks)))

    def fold_in(self) -> FoldIn:
        inverse = self.arrays["inverse"]
        if len(inverse) == self.train.shape[1]:
            return Similarity(self.weights)
        # With eigenvectors, the factors depend on RᵀR alone, and so hold nobody's history.
        values, vectors = np.linalg.eigh(inverse)
        return DualEASE(self.train.T @ (vectors * np.sqrt(values.clip(0))))

    @property
    def weights(self) -> Array:
        """S, items × items, with a zero diagonal."""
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
