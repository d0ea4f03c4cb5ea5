"""From safe to adventurous: re-ranking deeper candidates by relevance and uncertainty."""

import numpy as np
from pydantic import BaseModel

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.evaluation.metrics import APVariant, map_by_variant
from recunc_core.models.ranking import Lists

SPARE_PLACES = 20
"""Candidates beyond those that are shown."""
APPETITES = tuple(step / 4 for step in range(-4, 5))
"""−1 ranks by certainty alone, 0 by relevance alone, 1 by uncertainty alone."""


class Tradeoff(BaseModel, frozen=True):
    """What the lists are like at one appetite for uncertainty."""

    appetite: float
    map: dict[APVariant, float]
    novelty: float
    """The mean of −log₂(share of users who have the item)."""
    coverage: float
    """The share of the catalogue that is in somebody's list."""


def standardised(values: Array) -> Array:
    """Return z-scores within each list, so that a score and a variance can be added."""
    masked = np.ma.masked_invalid(values.astype(np.float64))
    centred = masked - masked.mean(axis=1, keepdims=True)
    return np.asarray((centred / centred.std(axis=1, keepdims=True)).filled(0))


def rerank(listed: Array, relevance: Array, uncertainty: Array, appetite: float) -> Array:
    """Return each user's new order, as places in the deeper list. Takes `standardised` values."""
    worth = np.where(listed, (1 - abs(appetite)) * relevance + appetite * uncertainty, -np.inf)
    return np.argsort(-worth, axis=1, kind="stable")


def tradeoffs(
    lists: Lists, k: int, uncertainty: Array, hits: Array, test_counts: Array, item_support: Array
) -> list[Tradeoff]:
    """Return the accuracy, novelty and coverage of the top k at each of APPETITES."""
    relevance = standardised(lists.scores)
    uncertainty = standardised(uncertainty)
    surprise = -np.log2(np.maximum(item_support, 1) / len(test_counts))
    scored = test_counts > 0

    def at(appetite: float) -> Tradeoff:
        places = rerank(lists.listed, relevance, uncertainty, appetite)[:, :k]
        items = np.take_along_axis(lists.items, places, 1)
        items = items[items != NO_ITEM]
        found = np.take_along_axis(hits, places, 1)[scored]
        return Tradeoff(
            appetite=appetite,
            map=map_by_variant(found, test_counts[scored]),
            novelty=surprise[items].mean(),
            coverage=np.count_nonzero(np.bincount(items)) / len(item_support),
        )

    return [at(appetite) for appetite in APPETITES]
