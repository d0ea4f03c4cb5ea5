"""What the user took before, the recent and the frequent first."""

from functools import cached_property

import numpy as np
from pydantic import Field

from recunc_core.arrays import Array, Matrix, with_values
from recunc_core.data.recency import Recency
from recunc_core.models.base import Fitted, Model, Settings, Shape, Span, Training
from recunc_core.models.sparse_product import SparseProduct

OTHER_EVENTS = 0.25
"""What a view or a cart counts for, against a purchase."""


class DecaySettings(Settings):
    half_life: float = Field(
        4, ge=0.1, le=1000, description="Horizons after which an event counts half as much."
    )

    def weights(self, recency: Recency) -> Array:
        """For each pair."""
        others = recency.decayed(self.half_life, purchases=False)
        return recency.decayed(self.half_life) + OTHER_EVENTS * others


class BuyAgain(SparseProduct, Model[DecaySettings]):
    name = "buy-again"
    label = "Buy again"
    description = "Recommends what the user took or looked at before, and then what is trending."
    settings_type = DecaySettings
    search_space = {"half_life": Span(0.5, 50.0)}
    effort = 0
    needs_horizon = True
    is_baseline = True

    @classmethod
    def fit(cls, settings: DecaySettings, training: Training) -> list[Fitted]:
        recency = training.past.recency
        return [Fitted({"weights": settings.weights(recency), "buyers": recency.buyers(1)})]

    @classmethod
    def memory(cls, settings: DecaySettings, shape: Shape) -> int:
        return 16 * shape.interactions

    @cached_property
    def profiles(self) -> Matrix:
        return with_values(self.train, self.arrays["weights"])

    @cached_property
    def tie_breaker(self) -> Array:
        return np.asarray(self.arrays["buyers"] * (self.train.shape[0] + 1) + self.item_support)
