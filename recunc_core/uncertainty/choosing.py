"""The calibrator of a mix, which learns how far to listen to each run, and orders by chance."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from recunc_core.arrays import NO_ITEM, Arrays
from recunc_core.evaluation.reranking import SPARE_PLACES
from recunc_core.uncertainty.calibration import Calibration, CrossFitted
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.splines import Splines

UNBOUNDED = np.array([[-100.0, 100.0]] * 2)
"""The curve of a feature that is already in log-odds."""


@dataclass(frozen=True)
class Choosing(CrossFitted):
    """Orders each user's candidates by chances that were learnt from other users alone."""

    def calibrate(self, candidates: Candidates) -> tuple[Candidates, Calibration]:
        votes = _votes(candidates)
        others = {name: x for name, x in candidates.features.items() if name not in votes}
        # Any of the places may end up in a list, so more than the first k are learnt from in full.
        calibrator = CrossFitted(self.k + SPARE_PLACES, self.seed)
        found, calibration = calibrator.calibrate(replace(candidates, features=others | votes))
        assert found.chances is not None

        # The runs' votes add up to one score, which explanations then treat as any model's.
        score = np.zeros(found.items.shape, np.float32)
        merged = []
        for number, splines in enumerate(calibration.splines):
            own = np.asarray(found.splines_used == number)
            of_votes = Splines({name: splines.curves[name] for name in votes}, 0.0)
            if own.any():
                score[own] = of_votes.log_odds({name: x[own] for name, x in votes.items()})
            curves = {name: splines.curves[name] for name in others} | {"score": UNBOUNDED}
            merged.append(Splines(curves, splines.intercept))
        found = replace(found, scores=found.chances, features=others | {"score": score})
        order = np.argsort(-found.scores, axis=1, kind="stable")
        return found.take(np.where(found.listed, order, NO_ITEM)), Calibration(merged)


def _votes(candidates: Candidates) -> Arrays:
    """Return the score and the rank that each run gives a pair, and the scores' mean and spread."""
    assert candidates.member_scores is not None
    votes = {name: candidates.pair_features[name] for name in ("score", "variance")}
    for member, scores in enumerate(np.moveaxis(candidates.member_scores, -1, 0)):
        ranks = pd.DataFrame(-candidates.on_listed(scores)).rank(axis=1, na_option="bottom")
        votes |= {f"score {member}": scores, f"rank {member}": ranks.to_numpy()}
    return votes
