"""How often somebody of whom we knew this much had the item.

A yes to our question suggests a heavy user, and a pick does not: everybody can name an item.
So each kind and length of profile has a calibrator of its own.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from recunc_core.arrays import Array, Arrays, group, grouped
from recunc_core.calibration.splines import Splines
from recunc_core.cold_start.kinds import ANSWERS, PICKS
from recunc_core.cold_start.replay import Sample
from recunc_core.errors import TooLittleDataError
from recunc_core.threads import side_by_side

FEWEST_PROFILES, FEWEST_OUTCOMES = 30, 20
KNOT_QUANTILES, INVERSE_PENALTY = (0.002, 0.5, 0.998), 1.0
"""A profile's items succeed and fail together, so more knots would only fit noise."""


@dataclass(frozen=True, eq=False)
class ProfileCalibrator:
    splines: dict[tuple[str, int], Splines]
    """By kind and length."""

    @classmethod
    def fit(cls, samples: list[Sample]) -> Self:
        alike = defaultdict(list)
        for sample in samples:
            alike[sample.kind, sample.profiles.length].append(sample)
        fitted = zip(alike, side_by_side(_fit_splines, list(alike.values())), strict=True)
        splines = {key: each for key, each in fitted if each}
        if not {(PICKS, 1), (ANSWERS, 1)} <= splines.keys():
            raise TooLittleDataError(
                "This data is too small to learn what a short profile says. That takes about "
                f"{FEWEST_PROFILES} users who have several items each, some of them in common."
            )
        return cls(splines)

    def lengths(self, kind: str) -> list[int]:
        return sorted(length for own, length in self.splines if own == kind)

    def chances(self, features: Arrays, length: int, kinds: dict[str, float]) -> Array:
        """Between two replayed lengths it interpolates, and past the longest it takes that."""
        total = np.zeros(features["score"].shape)
        for kind, probability in kinds.items():
            own = kind if length and self.lengths(kind) else ANSWERS if length else PICKS
            lengths = self.lengths(own)
            for each, unit in zip(lengths, np.eye(len(lengths)), strict=True):
                if weight := probability * np.interp(length, lengths, unit):
                    total += weight * self.splines[own, each].chances(features)
        return total

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {}
        for (kind, length), splines in self.splines.items():
            arrays |= grouped(f"{kind}-{length}", splines.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        splines = {}
        for name in {key.partition(".")[0] for key in arrays}:
            kind, length = name.split("-")
            splines[kind, int(length)] = Splines.from_arrays(group(name, arrays))
        return cls(splines)


def _fit_splines(samples: list[Sample]) -> Splines | None:
    hits = np.concatenate([sample.hits for sample in samples])
    profiles = sum(len(sample.profiles.items) for sample in samples)
    if profiles < FEWEST_PROFILES or min(hits.sum(), (~hits).sum()) < FEWEST_OUTCOMES:
        return None
    features = {
        name: np.concatenate([sample.features[name] for sample in samples], dtype=np.float64)
        for name in samples[0].features
    }
    return Splines.fit(features, hits, None, KNOT_QUANTILES, INVERSE_PENALTY)
