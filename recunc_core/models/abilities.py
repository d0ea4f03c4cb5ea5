"""What some models can do beyond scoring. A model declares each in `can`, and has its methods."""

from collections.abc import Sequence
from enum import Enum
from typing import Protocol, Self, runtime_checkable

from recunc_core.arrays import Array


class Ability(Enum):
    """What an estimator or a feature may need of a model. The value completes "needs ..."."""

    SEED = "a model whose result depends on its seed"
    DROPOUT = "a network trained with dropout above 0"
    POSTERIOR = "a posterior over the model's weights"
    SIMILARITY = "a model that is, or can be written as, an item similarity matrix"
    OWN_UNCERTAINTY = "outside lists with an uncertainty column"


@runtime_checkable
class ScoresPairs(Protocol):
    def score_pairs(self, users: Array, items: Array) -> Array:
        """The score of `items[n, k]` for `users[n]`."""


@runtime_checkable
class Averages(Protocol):
    """Models without this give log-odds, and are averaged after the sigmoid."""

    def averaged_with(self, others: Sequence[Self]) -> Self:
        """One model with the members' mean scores."""


@runtime_checkable
class Draws(Protocol):
    def draws(self, count: int, seed: int) -> Sequence[Self]:
        """Random variants of this model."""


@runtime_checkable
class ScoresItself(Protocol):
    def self_scores(self) -> Array:
        """⟨r S, r⟩ for each training profile r."""


@runtime_checkable
class HasUncertainty(Protocol):
    def own_uncertainty(self, items: Array) -> Array | None:
        """The uncertainty of `items[u, k]` for each user u, where the model was given one."""


SAMPLED = (Ability.DROPOUT, Ability.POSTERIOR)
