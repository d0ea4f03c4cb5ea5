"""PureSVD: project a profile on the leading singular vectors. S = V Vᵀ is never formed."""

import numpy as np
from pydantic import Field

from recunc_core.arrays import Array
from recunc_core.models.base import (
    FeedbackSettings,
    Fitted,
    LinearModel,
    Shape,
    Span,
    Training,
)


class PureSVDSettings(FeedbackSettings):
    factors: int = Field(25, ge=1, le=1024, description="Singular vectors to keep.")


class PureSVD(LinearModel[PureSVDSettings]):
    name = "puresvd"
    label = "PureSVD"
    description = "Finds the main directions of taste, and fills in each profile along them."
    settings_type = PureSVDSettings
    search_space = {"factors": Span(5, 200)}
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
        scores: Array = (self.train[users] @ self.arrays["items"]) @ self.arrays["items"].T
        return scores

    def self_scores(self) -> Array:
        return np.asarray(np.square(self.train @ self.arrays["items"]).sum(axis=1))

    def similarities_to(self, item: int) -> Array:
        return np.asarray(self.arrays["items"] @ self.arrays["items"][item])
