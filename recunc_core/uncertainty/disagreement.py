"""The variance among several samples of a score. The three differ in where those come from."""

from recunc_core.arrays import Array
from recunc_core.candidates import Candidates
from recunc_core.data.splits import Split
from recunc_core.models.abilities import Ability
from recunc_core.uncertainty.base import Estimator


class Disagreement(Estimator):
    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return candidates.features["variance"]


class Ensemble(Disagreement):
    name = "ensemble"
    label = "Ensemble"
    description = "Trains the model several times, and is less sure where the copies disagree."
    needs = Ability.SEED


class MCDropout(Disagreement):
    name = "mc-dropout"
    label = "MC dropout"
    description = "Scores with random units switched off, and is less sure where that matters."
    needs = Ability.DROPOUT


class Posterior(Disagreement):
    name = "posterior"
    label = "Posterior draws"
    description = "Draws several networks from the posterior, and is less sure where they disagree."
    needs = Ability.POSTERIOR
