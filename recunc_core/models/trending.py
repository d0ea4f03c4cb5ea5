"""The same items for everyone: those that most users took in the last horizon."""

from functools import cached_property

from recunc_core.arrays import Array
from recunc_core.models.base import Fitted, Settings, Training
from recunc_core.models.popular import Popular


class Trending(Popular):
    name = "trending"
    label = "Trending"
    description = "Recommends what most users took in the last horizon."
    needs_horizon = True

    @classmethod
    def fit(cls, settings: Settings, training: Training) -> list[Fitted]:
        return [Fitted({"buyers": training.past.recency.buyers(1)})]

    @cached_property
    def item_scores(self) -> Array:
        return self.arrays["buyers"]
