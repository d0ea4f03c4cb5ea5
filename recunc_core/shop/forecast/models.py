"""The simple models that read times."""

from functools import cached_property

import numpy as np
from pydantic import Field

from recunc_core.arrays import (
    Array,
    Matrix,
    keep_entries,
    pack,
    places_in_rows,
    row_lengths,
    unpack,
    with_values,
)
from recunc_core.data.history import Recency
from recunc_core.models.base import Ability, Fitted, Model, Settings, Shape, Span, Training
from recunc_core.models.itemknn import ItemKNN, ItemKNNSettings, nearest_neighbours, self_scores
from recunc_core.models.popular import Popular
from recunc_core.models.ranking import SparseProduct

OTHER_EVENTS = 0.25
"""What a view or a cart counts for, against a purchase."""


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


class DecaySettings(Settings):
    half_life: float = Field(
        4, ge=0.1, le=1000, description="Horizons after which an event counts half as much."
    )

    def weights(self, recency: Recency) -> Array:
        """Return each pair's events, summed with the latest counting most."""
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


class RecentKNNSettings(DecaySettings):
    neighbours: int = Field(
        100, ge=1, le=5000, description="Most similar items that count towards an item's score."
    )
    shrink: float = Field(
        50, ge=0, le=100_000, description="Damps similarities that rest on few users."
    )
    kept: int = Field(
        100, ge=1, le=100_000, description="A user's heaviest items. The others are forgotten."
    )
    trend: float = Field(
        0.25, ge=0, le=3, description="Power of the item's recent share over its all-time share."
    )

    def profiles(self, recency: Recency) -> Matrix:
        """Return each user's `kept` heaviest weights."""
        faded = with_values(recency.pattern, self.weights(recency))
        is_long = (row_lengths(faded) > self.kept)[recency.owners]
        long = keep_entries(faded, is_long)
        keep = ~is_long
        keep[is_long] = places_in_rows(long, 1 / (2 + long.data.astype(float))) < self.kept
        return keep_entries(faded, keep)

    def similarity(self, profiles: Matrix, everybody: Recency) -> Matrix:
        """Return the items' nearest neighbours, scaled up for items on the rise."""
        similarity = nearest_neighbours(
            with_values(profiles, np.sqrt(profiles.data)), self.neighbours, self.shrink
        )
        recent, ever = everybody.buyers(1) + 0.5, everybody.buyers() + 0.5
        rise = (recent / recent.sum() / (ever / ever.sum())) ** self.trend
        return with_values(similarity, similarity.data * rise[similarity.indices])


class RecentKNN(SparseProduct, Model[RecentKNNSettings]):
    name = "recent-knn"
    label = "Recent neighbours"
    description = "Item neighbours of what the user took lately, favouring items on the rise."
    settings_type = RecentKNNSettings
    search_space = ItemKNN.search_space | {
        "half_life": Span(0.5, 50.0),
        "trend": Span(0.0, 1.5, log=False),
    }
    can = frozenset({Ability.SIMILARITY})
    effort = 1
    needs_horizon = True

    @classmethod
    def fit(cls, settings: RecentKNNSettings, training: Training) -> list[Fitted]:
        profiles = settings.profiles(training.past.recency)
        similarity = settings.similarity(profiles, training.past.recency)
        return [Fitted(pack("profiles", profiles) | pack("similarity", similarity))]

    @classmethod
    def memory(cls, settings: RecentKNNSettings, shape: Shape) -> int:
        return ItemKNN.memory(ItemKNNSettings(neighbours=settings.neighbours), shape)

    @cached_property
    def profiles(self) -> Matrix:
        return unpack("profiles", self.arrays, self.train.shape[1])

    @cached_property
    def similarity(self) -> Matrix:
        return unpack("similarity", self.arrays, self.train.shape[1])

    def self_scores(self) -> Array:
        return self_scores(self.profiles, self.similarity)
