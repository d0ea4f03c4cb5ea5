"""The uncertainty that came with an outside recommender's lists."""

from recunc_core.arrays import Array
from recunc_core.candidates import Candidates
from recunc_core.data.splits import Split
from recunc_core.models.abilities import Ability
from recunc_core.uncertainty.base import Estimator


class Supplied(Estimator):
    name = "supplied"
    label = "Its own uncertainty"
    description = "The uncertainty column of the imported lists."
    needs = Ability.OWN_UNCERTAINTY

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return candidates.features["supplied"]
