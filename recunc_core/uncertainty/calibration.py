"""The calibrated chance: learning from other users' outcomes how likely a pair is to be a hit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from recunc_core.arrays import Array, Arrays, group, grouped
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.identity import random_for
from recunc_core.threads import side_by_side
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.splines import Splines

GROUPS = 5  # of users, for cross-fitting
FEWEST_USERS = 50
FEWEST_OUTCOMES = 30
MOST_FITTING_PAIRS = 200_000
INVERSE_PENALTY = 0.03
DEEP_STRIDE = 7  # places below those shown are seldom selected, so a few of them are enough
FITTING, TESTING, SHOWING = range(3)  # a user's role in a guarantee

Part: TypeAlias = tuple[Array | slice, slice]
"""Some users, and some places of their lists."""
ALL = slice(None)


@dataclass(frozen=True)
class Calibration:
    """The splines that were fitted for one fold's candidates."""

    splines: Sequence[Splines]
    """The first can be applied to other lists of the same model."""
    deciding: Splines | None = None
    """The guarantee's own, where that is tested on users whom `splines` have seen."""
    recent_hits: float = 0
    """In a backtest: the hits of the thinner of the last two windows that it learnt from."""

    def applied_to(
        self, candidates: Candidates, parts: Sequence[Part] = ((ALL, ALL),)
    ) -> Candidates:
        """Return the candidates with chances. The nth of `parts` gets the nth of `splines`."""
        features = candidates.pair_features
        chances = np.empty(candidates.items.shape, np.float32)
        used = np.empty(candidates.items.shape, np.int8)
        for number, part in enumerate(parts):
            own = {name: values[part] for name, values in features.items()}
            chances[part] = self.splines[number].chances(own)
            used[part] = number
        decision = None
        if self.deciding:
            decision = candidates.on_listed(1 - self.deciding.chances(features))
        return replace(
            candidates, chances=candidates.on_listed(chances), splines_used=used, decision=decision
        )

    def to_arrays(self) -> Arrays:
        arrays = grouped("deciding", self.deciding.to_arrays() if self.deciding else {})
        arrays["recent_hits"] = np.array(self.recent_hits)
        for number, splines in enumerate(self.splines):
            arrays |= grouped(str(number), splines.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        names = {key.partition(".")[0] for key in arrays if "." in key}
        fitted = {name: Splines.from_arrays(group(name, arrays)) for name in names}
        deciding = fitted.pop("deciding", None)
        splines = [fitted[str(number)] for number in range(len(fitted))]
        return cls(splines, deciding, float(arrays.get("recent_hits", 0)))


def cross_fitted(candidates: Candidates, k: int, seed: int) -> tuple[Candidates, Calibration]:
    """Give each group of users the chances that were learnt from the other groups."""
    hits, _, scored = candidates.outcomes
    _require_enough(hits[scored, :k], candidates.listed[scored, :k])
    users, depth = hits.shape
    order = random_for("calibration folds", seed).permutation(users)
    places = np.arange(depth)
    usable = candidates.listed & ((places < k) | (places[::-1] % DEEP_STRIDE == 0))
    most_users = MOST_FITTING_PAIRS // max(k, USUAL_K)

    def fit(allowed: Array) -> Splines:
        chosen = order[(allowed & scored)[order]][:most_users]
        pairs = usable[chosen]
        labels = hits[chosen][pairs]
        if labels.all() or not labels.any():
            raise TooLittleDataError(
                "The hits belong to too few users to calibrate. Choose another estimator."
            )
        features = {name: x[chosen][pairs] for name, x in candidates.pair_features.items()}
        return Splines.fit(features, labels, inverse_penalty=INVERSE_PENALTY)

    # Groups are dealt to all users, scored or not, so no outcome decides who is in which.
    group_of = np.argsort(order) % GROUPS
    groups = [group_of == number for number in range(GROUPS)]
    is_fitting = user_roles(users, seed) == FITTING
    *splines, deciding = side_by_side(fit, [scored, *(~own for own in groups), is_fitting])
    calibration = Calibration(splines, deciding)
    # The first splines have seen everybody, so they give nobody's chances here.
    parts: list[Part] = [(slice(0), ALL), *((own, ALL) for own in groups)]
    return calibration.applied_to(candidates, parts), calibration


def user_roles(users: int, seed: int) -> Array:
    """Deal users into those who fit a guarantee, who test it and who show its result."""
    # The stream's name fixes the roles in stored runs, so it cannot change.
    return random_for("promise roles", seed).permutation(users) % 3


def _require_enough(hits: Array, listed: Array) -> None:
    found = int(hits.sum())
    missed = int((listed & ~hits).sum())
    if len(hits) < FEWEST_USERS or min(found, missed) < FEWEST_OUTCOMES:
        raise TooLittleDataError(
            f"There are too few users or hits to calibrate: {len(hits):,} scored users, {found:,} "
            f"hits and {missed:,} misses, where {FEWEST_USERS} users and {FEWEST_OUTCOMES} of each "
            "outcome are needed. Choose another estimator, such as score."
        )
