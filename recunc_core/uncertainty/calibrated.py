"""One minus the chance of a hit."""

from recunc_core.arrays import Array
from recunc_core.candidates import Candidates
from recunc_core.data.splits import Split
from recunc_core.uncertainty.base import Estimator


class Calibrated(Estimator):
    name = "calibrated"
    label = "Calibrated chance"
    description = "Learns from other users how often recommendations like this one were hits."
    needs_chances = True

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        assert candidates.chances is not None
        return 1 - candidates.chances
