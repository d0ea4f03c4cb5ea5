"""All that is learnt from a dataset to serve a new user."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recunc_core.arrays import Array, Arrays, Matrix, group, grouped, pack, unpack
from recunc_core.cold_start.chances import FEWEST_PROFILES, ProfileCalibrator
from recunc_core.cold_start.gaussian import Gaussian, Profiles
from recunc_core.cold_start.kinds import likely_kinds
from recunc_core.cold_start.lists import Ranker
from recunc_core.cold_start.replay import QUESTIONS, replay
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.badges import badge_thresholds

REVISION = 1
"""Raise it with any change to what is fitted, so that stored models are made anew."""
FEWEST_ITEMS = 4


@dataclass(frozen=True, eq=False)
class ProfileModel:
    ranker: Ranker
    calibrator: ProfileCalibrator
    thresholds: Array
    """The least uncertainty that is Medium, and that is High: thirds of the replayed lists."""
    curves: Array
    """Users × (our questions, popular ones) × answers from 0: the hits in a replayed list."""

    @classmethod
    def fit(cls, matrix: Matrix, genres: Matrix, seed: int = 0) -> Self:
        users, items = matrix.shape
        if users < FEWEST_PROFILES or items < FEWEST_ITEMS:
            raise TooLittleDataError(
                f"Learning what a short profile says takes at least {FEWEST_PROFILES} users and "
                f"{FEWEST_ITEMS} items. This data has {users:,} and {items:,}."
            )
        samples, curves = replay(matrix, genres, seed)
        calibrator = ProfileCalibrator.fit(samples)
        chances = [
            calibrator.chances(each.features, each.profiles.length, {each.kind: 1})
            for each in samples
            if each.profiles.length <= QUESTIONS
        ]
        thresholds = badge_thresholds(1 - np.concatenate(chances))
        return cls(Ranker(Gaussian.fit(matrix, seed), genres), calibrator, thresholds, curves)

    def recommend(
        self,
        profile: Profiles,
        k: int,
        damping: float = 0,
        allowed: Array | None = None,
        kind: str | None = None,
    ) -> tuple[Array, Array]:
        """One profile's items and their chances, the likeliest first.

        Without a `kind`, it is inferred from the profile.
        """
        items, listed, features = self.ranker.recommend(profile, k, damping, allowed)
        kinds = {kind: 1.0} if kind else likely_kinds(self.ranker.gaussian, profile)
        chances = self.calibrator.chances(features, profile.length, kinds)[listed]
        order = np.argsort(-chances, kind="stable")
        return items[listed][order], chances[order]

    def to_arrays(self) -> Arrays:
        model, genres = self.ranker.gaussian, self.ranker.genres
        return (
            {"mean": model.mean, "loadings": model.loadings, "noise": model.noise}
            | {"thresholds": self.thresholds, "curves": self.curves}
            | {"genres": np.array(genres.shape[1]), **pack("genres", genres)}
            | grouped("calibrator", self.calibrator.to_arrays())
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        gaussian = Gaussian(arrays["mean"], arrays["loadings"], arrays["noise"])
        return cls(
            Ranker(gaussian, unpack("genres", arrays, int(arrays["genres"]))),
            ProfileCalibrator.from_arrays(group("calibrator", arrays)),
            arrays["thresholds"],
            arrays["curves"],
        )
