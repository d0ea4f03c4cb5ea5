"""Matrix factorisation by stochastic gradient descent on binary cross-entropy."""

import numpy as np

from recunc_core.arrays import Arrays, Matrix
from recunc_core.identity import random_for
from recunc_core.models.als import Start, rough_vectors
from recunc_core.models.base import Ability, Fitted, Shape, Span, Training
from recunc_core.models.factors import FactorModel
from recunc_core.models.training import (
    Averaging,
    Blocks,
    Decay,
    Dimensions,
    EpochSettings,
    InitialScale,
    LearningRate,
    Negatives,
    Patience,
    averaging_share,
    is_sound,
    padded,
    train_members,
)

START_SWEEPS = 3
START_GAIN, START_OFFSET = 2.8, 2.0
"""They turn ALS's chance c into log-odds of about 8 c − 4."""
START_AGE = 6
"""The epochs that the start counts for in the moving average."""


class MFSettings(EpochSettings):
    patience: Patience = 8
    dimensions: Dimensions = 128
    learning_rate: LearningRate = 0.035
    decay: Decay = 0.01
    negatives: Negatives = 8
    initial_scale: InitialScale = 0.05
    averaging: Averaging = 4
    start: Start = "als"


class MFLearner:
    def __init__(self, settings: MFSettings, matrix: Matrix, seed: int) -> None:
        self.settings, random = settings, random_for("mf", seed)
        self.users, self.items = (
            padded(
                settings.initial_scale
                * random.standard_normal((rows, settings.dimensions), np.float32)
            )
            for rows in matrix.shape
        )
        self.blocks, self.age = Blocks(matrix, random), 0
        # The other half stays random: it is what an ensemble's members disagree by.
        if settings.start == "als" and (half := settings.dimensions // 2):
            users, items = rough_vectors(matrix, half, START_SWEEPS, seed)
            self.users[:, :half], self.items[:, :half] = users * START_GAIN, items * START_GAIN
            self.users[:, half], self.items[:, half] = START_OFFSET, -START_OFFSET
            self.age = START_AGE
        self.average = self._weights()

    def _weights(self) -> Arrays:
        width = self.settings.dimensions
        return {"users": self.users[:, :width].copy(), "items": self.items[:, :width].copy()}

    def run_epoch(self) -> bool:
        from recunc_core.models.kernels.sgd import logistic_steps

        settings = self.settings
        rates = np.float32(settings.learning_rate), np.float32(settings.decay)
        self.blocks.run_epoch(logistic_steps, self.users, self.items, settings.negatives, *rates)
        if not is_sound(self.users, self.items):
            return False
        self.age += 1
        share, weights = averaging_share(settings.averaging, self.age), self._weights()
        for name, mean in self.average.items():  # into the copy, since snapshots are kept
            weights[name] -= mean
            weights[name] *= share
            weights[name] += mean
        self.average = weights
        return True

    def snapshot(self, member: int) -> Arrays:
        return self.average


class MF(FactorModel[MFSettings]):
    name = "mf"
    label = "Matrix factorisation"
    description = "Learns a vector for each user and item, and scores a pair by their product."
    revision = 2
    settings_type = MFSettings
    search_space = {
        "learning_rate": Span(0.005, 0.05),
        "decay": Span(0.001, 0.03),
        "negatives": Span(1, 20, log=False),
    }
    can = frozenset({Ability.SEED, Ability.SIMILARITY})
    effort = 4
    stops_early = True
    fits_on_one_core = True

    @classmethod
    def fit(cls, settings: MFSettings, training: Training) -> list[Fitted]:
        (seed,) = training.seeds
        learner = MFLearner(settings, training.matrix, seed)
        return train_members(
            learner, settings, training, lambda arrays: cls(settings, training.matrix, arrays)
        )

    @classmethod
    def memory(cls, settings: MFSettings, shape: Shape) -> int:
        return 4 * 4 * (shape.users + shape.items) * settings.dimensions + 16 * shape.interactions
