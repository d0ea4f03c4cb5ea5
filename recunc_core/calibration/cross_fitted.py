"""Chances within one split: each user's are learnt from other users' outcomes."""

from dataclasses import dataclass

import numpy as np

from recunc_core.arrays import Array
from recunc_core.calibration.base import EVERYTHING, Calibration, Calibrator
from recunc_core.calibration.splines import Splines
from recunc_core.candidates import Candidates
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.seeds import random_for
from recunc_core.threads import side_by_side

GROUPS = 5
FEWEST_USERS = 50
FEWEST_OUTCOMES = 30
MOST_FITTING_PAIRS = 200_000
INVERSE_PENALTY = 0.03
DEEP_STRIDE = 7  # places below those shown are seldom selected, so a few of them are enough
FITTING, TESTING, SHOWING = 0, 1, 2


def user_roles(users: int, seed: int) -> Array:
    """For a guarantee: deal users into those who fit, who test and who show the result."""
    return random_for("promise roles", seed).permutation(users) % 3


@dataclass(frozen=True)
class CrossFitted(Calibrator):
    k: int
    seed: int

    def calibrate(self, candidates: Candidates) -> tuple[Candidates, Calibration]:
        listed, (hits, _, scored) = candidates.listed, candidates.outcomes
        _require_enough(hits[scored, : self.k], listed[scored, : self.k])
        users, depth = listed.shape
        order = random_for("calibration folds", self.seed).permutation(users)
        places = np.arange(depth)
        usable = listed & ((places < self.k) | ((depth - 1 - places) % DEEP_STRIDE == 0))

        def fit(allowed: Array) -> Splines:
            chosen = order[(allowed & scored)[order]][: MOST_FITTING_PAIRS // max(self.k, USUAL_K)]
            pairs = usable[chosen]
            labels = hits[chosen][pairs]
            if labels.all() or not labels.any():
                raise TooLittleDataError(
                    "The hits belong to too few users to calibrate. Choose another estimator."
                )
            features = {name: x[chosen][pairs] for name, x in candidates.pair_features.items()}
            return Splines.fit(features, labels, inverse_penalty=INVERSE_PENALTY)

        # Groups are dealt to all users, scored or not, so no outcome decides who is in which.
        groups = np.argsort(order) % GROUPS
        is_fitting = user_roles(users, self.seed) == FITTING
        *splines, deciding = side_by_side(
            fit, [scored, *(groups != n for n in range(GROUPS)), is_fitting]
        )
        calibration = Calibration(splines, deciding)
        nobody = slice(0), EVERYTHING[1]
        parts = [nobody, *((groups == number, EVERYTHING[1]) for number in range(GROUPS))]
        return calibration.applied_to(candidates, parts), calibration


def _require_enough(hits: Array, listed: Array) -> None:
    found, missed = int(hits.sum()), int((listed & ~hits).sum())
    if len(hits) < FEWEST_USERS or min(found, missed) < FEWEST_OUTCOMES:
        raise TooLittleDataError(
            f"There are too few users or hits to calibrate: {len(hits):,} scored users, {found:,} "
            f"hits and {missed:,} misses, where {FEWEST_USERS} users and {FEWEST_OUTCOMES} of each "
            "outcome are needed. Choose another estimator, such as score."
        )
