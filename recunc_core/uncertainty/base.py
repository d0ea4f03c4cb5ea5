"""What an estimator is."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from recunc_core.arrays import Array
from recunc_core.candidates import Candidates, Recommendations
from recunc_core.data.splits import Split
from recunc_core.models.abilities import Ability


class Estimator(ABC):
    name: ClassVar[str]
    label: ClassVar[str]
    description: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raise it when a correction changes the results. Stored runs are then marked as outdated."""
    level: ClassVar[Literal["user", "item", "pair"]] = "pair"
    needs: ClassVar[Ability | None] = None
    needs_ratings: ClassVar[bool] = False
    needs_chances: ClassVar[bool] = False

    @abstractmethod
    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        """Users × places, or users × 1. It gets the `split` only if it `needs_ratings`."""

    def applied_to(self, candidates: Candidates, split: Split | None = None) -> Recommendations:
        uncertainty = candidates.on_listed(self.measure(candidates, split))
        return Recommendations.from_arrays(candidates.to_arrays() | {"uncertainty": uncertainty})
