"""The variance among several opinions. The three estimators differ in where those come from."""

from recunc_core.arrays import Array
from recunc_core.models.abilities import Ability
from recunc_core.uncertainty.base import Estimator, Evidence


class Disagreement(Estimator):
    def measure(self, evidence: Evidence) -> Array:
        return evidence.extras["variance"]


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
