"""From features to the chance of a hit."""

from abc import ABC, abstractmethod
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

Part: TypeAlias = tuple[Array | slice, slice]
"""Some users, and some places of their lists."""
EVERYTHING: Part = slice(None), slice(None)


@dataclass(frozen=True)
class Calibration:
    """What was learnt for one fold's candidates."""

    splines: Sequence[Splines]
    """The first can be applied to other lists of the same model."""
    deciding: Splines | None = None
    """The guarantee's own, where that is tested on users whom `splines` have seen."""
    recent_hits: float = 0
    """In a backtest: the hits of the thinner of the last two windows that it learnt from."""

    def applied_to(
        self, candidates: Candidates, parts: Sequence[Part] = (EVERYTHING,)
    ) -> Candidates:
        """Each part of the candidates gets the splines in its position."""
        features, shape = candidates.pair_features, candidates.items.shape
        chances, used = np.empty(shape, np.float32), np.empty(shape, np.int8)
        for number, part in enumerate(parts):
            chances[part] = self.splines[number].chances({n: x[part] for n, x in features.items()})
            used[part] = number
        decision = (
            candidates.on_listed(1 - self.deciding.chances(features)) if self.deciding else None
        )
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
        parts = {name.partition(".")[0] for name in arrays if "." in name}
        fitted = {part: Splines.from_arrays(group(part, arrays)) for part in parts}
        deciding, recent_hits = fitted.pop("deciding", None), float(arrays.get("recent_hits", 0))
        return cls([fitted[str(number)] for number in range(len(fitted))], deciding, recent_hits)


class Calibrator(ABC):
    """It gives chances that have not seen the outcomes which they are judged on."""

    @abstractmethod
    def calibrate(self, candidates: Candidates) -> tuple[Candidates, Calibration]:
        """The same candidates, with their chances."""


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
