"""The free baseline that any estimator should beat."""

from recunc_core.arrays import Array
from recunc_core.uncertainty.base import Estimator, Evidence


class Score(Estimator):
    name = "score"
    label = "Model score"
    description = "Less sure about items that the model itself scores lower."

    def measure(self, evidence: Evidence) -> Array:
        return -evidence.lists.scores
