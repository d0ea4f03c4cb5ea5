"""The free baseline that any estimator should beat."""

from recunc_core.arrays import Array
from recunc_core.candidates import Candidates
from recunc_core.data.splits import Split
from recunc_core.uncertainty.base import Estimator


class Score(Estimator):
    name = "score"
    label = "Model score"
    description = "Less sure about items that the model itself scores lower."

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.scores
