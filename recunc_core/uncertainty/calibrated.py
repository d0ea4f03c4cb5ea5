"""The chance of a hit, learnt from other users' outcomes."""

import numpy as np

from recunc_core.arrays import Array
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.seeds import random_for
from recunc_core.uncertainty.base import Estimate, Estimator, Evidence, Outcomes
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.splines import Curves
from recunc_core.uncertainty.promise import FITTING, promise_roles

FOLDS = 5
FEWEST_USERS = 50
FEWEST_OUTCOMES = 30
MOST_FITTING_PAIRS = 200_000
DEEP_STRIDE = 7  # places below those shown serve only re-ranking, so a few of them are enough


class Calibrated(Estimator):
    name = "calibrated"
    label = "Calibrated chance"
    description = "Learns from other users how often recommendations like this one were hits."
    fewest_users = FEWEST_USERS
    uses_eigenvalues = True

    @classmethod
    def memory(cls, users: int, k: int) -> int:
        return 90 * 10**6 + 900 * min(users * k, MOST_FITTING_PAIRS) + 30 * users * k

    def measure(self, evidence: Evidence) -> Array:
        assert evidence.chances is not None
        return 1 - evidence.chances

    def assess(self, evidence: Evidence, outcomes: Outcomes) -> Estimate:
        signals, listed, hits = evidence.signals, evidence.lists.listed, outcomes.hits
        shown = outcomes.scored, slice(evidence.k)
        _require_enough(hits[shown], listed[shown])
        users, depth = listed.shape
        order = random_for("calibration folds", outcomes.seed).permutation(users)
        places = np.arange(depth)
        usable = listed & ((places < evidence.k) | ((depth - 1 - places) % DEEP_STRIDE == 0))
        most_users = MOST_FITTING_PAIRS // max(evidence.k, USUAL_K)

        def fit(allowed: Array) -> Curves:
            chosen = order[(allowed & outcomes.scored)[order]][:most_users]
            pairs = usable[chosen]
            labels = hits[chosen][pairs]
            if labels.all() or not labels.any():
                raise TooLittleDataError(
                    "The hits belong to too few users to calibrate. Choose another estimator."
                )
            return Curves.fit({name: x[chosen][pairs] for name, x in signals.items()}, labels)

        # Folds are dealt to all users, scored or not, so no outcome decides who is in which.
        folds = np.empty(users, int)
        folds[order] = np.arange(users) % FOLDS
        chances = np.empty(listed.shape, np.float32)
        for fold in range(FOLDS):
            own = folds == fold
            chances[own] = fit(~own).chances({name: x[own] for name, x in signals.items()})
        is_fitting = promise_roles(users, outcomes.seed) == FITTING
        calibration = Calibration(fit(outcomes.scored), fit(is_fitting))
        decision = 1 - calibration.decision_chances(signals)
        return Estimate(1 - chances, chances, calibration, decision)


def _require_enough(hits: Array, listed: Array) -> None:
    found, missed = int(hits.sum()), int((listed & ~hits).sum())
    if len(hits) < FEWEST_USERS or min(found, missed) < FEWEST_OUTCOMES:
        raise TooLittleDataError(
            f"There are too few users or hits to calibrate: {len(hits):,} scored users, {found:,} "
            f"hits and {missed:,} misses, where {FEWEST_USERS} users and {FEWEST_OUTCOMES} of each "
            "outcome are needed. Choose another estimator, such as score."
        )
