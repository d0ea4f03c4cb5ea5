"""A chance as a sum of causes: one for each group of features, in log-odds.

Models' scores partly restate plain facts. A short history gives low scores, and a habit gives high
ones. So the part of the scores' effect that the facts predict is credited to those facts.
"""

from typing import get_args

import numpy as np
from scipy.special import logit

from recunc_core.arrays import Array, Arrays
from recunc_core.calibration.splines import ramps
from recunc_core.candidates import Candidates
from recunc_core.errors import RecuncError, option
from recunc_core.features.registry import FEATURES, Group
from recunc_core.store.runs import Run

START = "starting point"
FACTS = ("history", "activity", "habit", "views", "popularity")
SAMPLE_LISTS = 3_000
KNOT_QUANTILES = (0.002, 0.1, 0.3, 0.5, 0.7, 0.9, 0.998)
PENALTY = 1.0


class Causes:
    """Effects are measured from the run's typical recommendation."""

    def __init__(self, run: Run) -> None:
        if not run.calibration:
            raise RecuncError(
                f"{run.spec.estimator_type.label} gives no chances to explain. Use "
                f"{option('estimator', 'calibrated')}."
            )
        self.lists, self.splines = run.lists, run.calibration.splines
        sample = run.sample(SAMPLE_LISTS)
        features = {name: x[sample.listed] for name, x in sample.pair_features.items()}
        self.groups = {
            n: FEATURES[n].group for n, x in features.items() if n in FEATURES and np.ptp(x)
        }
        self.knots = {
            name: np.unique(np.quantile(features[name], KNOT_QUANTILES))
            for name, group in self.groups.items()
            if group in FACTS
        }
        effects = self._direct_effects(sample)
        self.means = {group: values.mean() for group, values in effects.items()}
        self.opinions = [group for group in effects if group not in FACTS]
        design = self._ramps(sample)
        self.centre, centred = design.mean(axis=0), design - design.mean(axis=0)
        targets = np.array([effects[group] for group in self.opinions]).reshape(-1, len(design)).T
        gram = centred.T @ centred + PENALTY * np.eye(design.shape[1])
        self.weights = np.linalg.solve(gram, centred.T @ targets)

    def of(self, user: int) -> Arrays:
        """For each cause, its effect at each place of the user's list. START makes up the sum."""
        own = self.lists.rows(slice(user, user + 1))
        assert own.chances is not None
        effects = {g: values - self.means[g] for g, values in self._direct_effects(own).items()}
        design, owners = self._ramps(own) - self.centre, self._ramp_groups()
        for fact in set(owners):
            restated = design[:, owners == fact] @ self.weights[owners == fact]
            effects[fact] += restated.sum(axis=1)
            for group, part in zip(self.opinions, restated.T, strict=True):
                effects[group] -= part
        total = logit(own.chances[own.listed].astype(float))
        return {START: total - sum(effects.values())} | effects

    def _direct_effects(self, lists: Candidates) -> Arrays:
        used = np.zeros_like(lists.items) if lists.splines_used is None else lists.splines_used
        used, present = used[lists.listed], set(self.groups.values())
        effects = {group: np.zeros(len(used)) for group in get_args(Group) if group in present}
        for number in np.unique(used):
            curves, pairs = self.splines[number].curves, used == number
            for name, group in self.groups.items():
                if name in curves:
                    values = lists.pair_features[name][lists.listed][pairs]
                    effects[group][pairs] += np.interp(values, *curves[name])
        return effects

    def _ramps(self, lists: Candidates) -> Array:
        each = [ramps(lists.pair_features[n][lists.listed], at) for n, at in self.knots.items()]
        return np.hstack([np.zeros((lists.listed.sum(), 0)), *each])

    def _ramp_groups(self) -> Array:
        return np.array([self.groups[name] for name, at in self.knots.items() for _ in at[1:]])
