"""Item neighbours on a fading history, leaning towards what sells now."""

from functools import cached_property

import numpy as np
from pydantic import Field

from recunc_core.arrays import (
    Array,
    Matrix,
    keep_entries,
    pack,
    places_in_rows,
    unpack,
    with_values,
)
from recunc_core.models.abilities import Ability
from recunc_core.models.base import Fitted, Model, Shape, Span, Training
from recunc_core.models.buy_again import DecaySettings
from recunc_core.models.itemknn import ItemKNN, ItemKNNSettings, nearest_neighbours, self_scores
from recunc_core.models.sparse_product import SparseProduct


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
        weights, recency = settings.weights(training), training.past.recency
        places = places_in_rows(training.matrix, 1 / (2 + weights.astype(float)))
        profiles = keep_entries(with_values(training.matrix, weights), places < settings.kept)
        similarity = nearest_neighbours(
            with_values(profiles, np.sqrt(profiles.data)), settings.neighbours, settings.shrink
        )
        recent, ever = recency.buyers(1) + 0.5, recency.buyers() + 0.5
        lean = (recent / recent.sum() / (ever / ever.sum())) ** settings.trend
        similarity = with_values(similarity, similarity.data * lean[similarity.indices])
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
