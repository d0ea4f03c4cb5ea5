"""What an estimator is, and what it may look at."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from recunc_core.arrays import Array, Arrays, Matrix
from recunc_core.models.abilities import Ability
from recunc_core.models.ranking import Lists
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.signals import list_signals


@dataclass(frozen=True)
class Evidence:
    """Everything known about the lists before their outcomes are."""

    lists: Lists
    k: int
    """The places that are shown. Any further ones serve re-ranking."""
    user_support: Array
    item_support: Array
    extras: Arrays = field(default_factory=dict)
    """The signals that only some runs have, as users × places or users × 1."""
    opinions: Array | None = None
    """Users × places × voters, where several members, passes or draws made the lists."""
    ratings: Matrix | None = None
    calibration: Calibration | None = None

    @cached_property
    def signals(self) -> Arrays:
        return list_signals(self.lists, self.k, self.user_support, self.item_support, self.extras)

    @cached_property
    def chances(self) -> Array | None:
        return self.calibration.chances(self.signals) if self.calibration else None

    def on_listed(self, values: Array) -> Array:
        """A value for each place of the lists, and NaN after a list's end."""
        return np.where(self.lists.listed, values, np.nan).astype(np.float32)


class Outcomes(NamedTuple):
    hits: Array
    scored: Array
    """The users who have a list and something held out."""
    seed: int


@dataclass(frozen=True)
class Estimate:
    uncertainty: Array
    chances: Array | None = None
    calibration: Calibration | None = None
    """What gives chances to other lists."""
    decision: Array | None = None
    """The uncertainty that a promise's threshold applies to, where that differs."""


class Estimator(ABC):
    name: ClassVar[str]
    label: ClassVar[str]
    description: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raise it when a correction changes the results. Stored runs are then marked as outdated."""
    level: ClassVar[Literal["user", "item", "pair"]] = "pair"
    needs: ClassVar[Ability | None] = None
    needs_ratings: ClassVar[bool] = False
    uses_eigenvalues: ClassVar[bool] = False
    fewest_users: ClassVar[int] = 1
    """Scored users that it needs in order to learn."""

    @classmethod
    def memory(cls, users: int, k: int) -> int:
        """Bytes that it takes to learn from outcomes."""
        return 0

    @abstractmethod
    def measure(self, evidence: Evidence) -> Array:
        """Users × places, or users × 1 at user level."""

    def assess(self, evidence: Evidence, outcomes: Outcomes) -> Estimate:
        """For lists whose outcomes are known, from which an estimator may learn."""
        return Estimate(self.measure(evidence))
