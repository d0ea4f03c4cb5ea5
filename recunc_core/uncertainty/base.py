"""What an estimator is, and what it may look at."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from recunc_core.arrays import Array, Arrays, Matrix
from recunc_core.models.base import Ability, Model
from recunc_core.models.ranking import Lists


@dataclass(frozen=True)
class Evidence:
    """Everything known about the lists before their outcomes are."""

    lists: Lists
    model: Model[Any]
    """The first member."""
    user_support: Array
    item_support: Array
    opinions: Array | None = None
    """Users × places × voters, where several members, passes or draws made the lists."""
    ratings: Matrix | None = None

    @cached_property
    def eigenvalues(self) -> Array | None:
        """λ = ⟨r S, r⟩ / ⟨r, r⟩ for each profile r: the λ that minimises ‖r S − λ r‖²."""
        if Ability.SIMILARITY not in self.model.abilities(self.model.settings):
            return None
        squares = self.model.train.power(2).sum(axis=1)
        return np.asarray(self.model.self_scores() / np.maximum(squares, 1e-12))

    @cached_property
    def variance(self) -> Array | None:
        return None if self.opinions is None else self.opinions.var(axis=-1)

    def extra_signals(self, *, eigenvalues: bool) -> Arrays:
        """The signals that only some models have. λ can take seconds, so it must be asked for."""
        extras = {}
        if eigenvalues and self.eigenvalues is not None:
            extras["eigenvalue"] = self.eigenvalues[:, None]
        if self.variance is not None:
            extras["variance"] = self.variance
        if Ability.OWN_UNCERTAINTY in self.model.abilities(self.model.settings):
            extras["supplied"] = self.model.own_uncertainty(self.lists.items)
        return extras


class Outcomes(NamedTuple):
    hits: Array
    scored: Array
    """The users who have a list and something held out."""
    seed: int


@dataclass(frozen=True)
class Estimate:
    uncertainty: Array
    learned: Arrays = field(default_factory=dict)
    """What `measure` needs in order to judge other lists."""
    frozen: Array | None = None
    """For one that learns: its values when it has seen only the promise's fitting users."""


class Estimator(ABC):
    name: ClassVar[str]
    label: ClassVar[str]
    description: ClassVar[str]
    level: ClassVar[Literal["user", "item", "pair"]] = "pair"
    needs: ClassVar[Ability | None] = None
    needs_ratings: ClassVar[bool] = False
    gives_chances: ClassVar[bool] = False
    """Its uncertainty is 1 − the chance of a hit."""
    uses_eigenvalues: ClassVar[bool] = False

    @abstractmethod
    def measure(self, evidence: Evidence, learned: Arrays) -> Array:
        """Users × places, or users × 1 at user level."""

    def assess(self, evidence: Evidence, outcomes: Outcomes) -> Estimate:
        return Estimate(self.measure(evidence, {}))


def on_listed(values: Array, lists: Lists) -> Array:
    """An estimator's values for each place of the lists, and NaN after a list's end."""
    return np.where(lists.listed, values, np.nan).astype(np.float32)
