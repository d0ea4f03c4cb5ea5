"""The uncertainty that came with an outside recommender's lists."""

from recunc_core.arrays import Array
from recunc_core.models.abilities import Ability
from recunc_core.uncertainty.base import Estimator, Evidence


class Supplied(Estimator):
    name = "supplied"
    label = "Its own uncertainty"
    description = "The uncertainty column of the imported lists."
    needs = Ability.OWN_UNCERTAINTY

    def measure(self, evidence: Evidence) -> Array:
        return evidence.extras["supplied"]
