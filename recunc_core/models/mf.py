"""Matrix factorisation by stochastic gradient descent on binary cross-entropy."""

import numpy as np

from recunc_core.arrays import Arrays, Matrix, entry_rows, lacking_below
from recunc_core.models.abilities import Ability
from recunc_core.models.base import Fitted, Shape, Span, Training
from recunc_core.models.factors import FactorModel
from recunc_core.models.training import (
    Averaging,
    Decay,
    Dimensions,
    EpochSettings,
    InitialScale,
    LearningRate,
    Negatives,
    Patience,
    averaging_share,
    train_members,
)
from recunc_core.seeds import random_for

LARGEST_SOUND_WEIGHT = 1e3


class MFSettings(EpochSettings):
    patience: Patience = 8
    dimensions: Dimensions = 128
    learning_rate: LearningRate = 0.035
    decay: Decay = 0.01
    negatives: Negatives = 8
    initial_scale: InitialScale = 0.05
    averaging: Averaging = 4


class MFLearner:
    def __init__(self, settings: MFSettings, matrix: Matrix, seed: int) -> None:
        self.settings, self.matrix = settings, matrix
        self.random = random_for("mf", seed)
        self.users, self.items = (
            self.random.standard_normal((rows, settings.dimensions), np.float32)
            * np.float32(settings.initial_scale)
            for rows in matrix.shape
        )
        self.pairs = np.column_stack([entry_rows(matrix), matrix.indices])
        self.gaps = lacking_below(matrix)
        self.average = {"users": self.users.copy(), "items": self.items.copy()}
        self.epochs_done = 0

    def run_epoch(self) -> bool:
        from recunc_core.models.kernels.sgd import run_epoch

        run_epoch(
            self.users,
            self.items,
            self.pairs,
            self.matrix.indptr,
            self.gaps,
            self.settings.negatives,
            np.float32(self.settings.learning_rate),
            np.float32(self.settings.decay),
            self.random.integers(2**63, dtype=np.uint64),
        )
        weights = {"users": self.users, "items": self.items}
        if not all(np.abs(side).max() < LARGEST_SOUND_WEIGHT for side in weights.values()):
            return False
        self.epochs_done += 1
        share = np.float32(averaging_share(self.settings.averaging, self.epochs_done))
        self.average = {n: mean + share * (weights[n] - mean) for n, mean in self.average.items()}
        return True

    def snapshot(self, member: int) -> Arrays:
        return self.average


class MF(FactorModel[MFSettings]):
    name = "mf"
    label = "Matrix factorisation"
    description = "Learns a vector for each user and item, and scores a pair by their product."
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
        return 5 * 4 * (shape.users + shape.items) * settings.dimensions + 16 * shape.interactions
