"""The eigenvalue confidence index of Bernardis, Ferrari Dacrema and Cremonesi (2019)."""

from recunc_core.arrays import Array
from recunc_core.candidates import Candidates
from recunc_core.data.splits import Split
from recunc_core.models.abilities import Ability
from recunc_core.uncertainty.base import Estimator


class Eigenvalue(Estimator):
    name = "eigenvalue"
    label = "Eigenvalue index"
    description = "Less sure about users whose own history the model reproduces weakly."
    level = "user"
    needs = Ability.SIMILARITY

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.features["eigenvalue"]
