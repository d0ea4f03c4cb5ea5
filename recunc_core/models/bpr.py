"""Bayesian personalised ranking (Rendle et al. 2009)."""

import numpy as np
from pydantic import Field

from recunc_core.arrays import column_counts
from recunc_core.identity import random_for
from recunc_core.models.base import Ability, Fitted, Settings, Shape, Span, Training
from recunc_core.models.factors import FactorModel
from recunc_core.models.training import (
    Blocks,
    Dimensions,
    DivergedError,
    LearningRate,
    is_sound,
    padded,
)


class BPRSettings(Settings):
    factors: Dimensions = 64
    learning_rate: LearningRate = 0.01
    regularization: float = Field(0.01, ge=0, le=10, description="L2 penalty on the vectors.")
    iterations: int = Field(150, ge=1, le=10_000, description="Passes over the data.")
    popularity: float = Field(
        1,
        ge=0,
        le=5,
        description="Weight of ln(1 + the item's users) in the score. Negatives are drawn by "
        "popularity, which cancels it; this puts it back.",
    )


class BPR(FactorModel[BPRSettings]):
    name = "bpr"
    label = "BPR"
    description = "Learns to rank a user's items above others."
    revision = 2
    settings_type = BPRSettings
    search_space = {
        "factors": Span(16, 256),
        "learning_rate": Span(0.002, 0.1),
        "regularization": Span(0.001, 0.1),
        "popularity": Span(0.0, 1.5, log=False),
    }
    can = frozenset({Ability.SEED})
    effort = 4
    fits_on_one_core = True

    @classmethod
    def fit(cls, settings: BPRSettings, training: Training) -> list[Fitted]:
        from recunc_core.models.kernels.sgd import ranking_steps

        matrix, width, random = (
            training.matrix,
            settings.factors,
            random_for("bpr", *training.seeds),
        )
        users, items = (
            padded((random.random((rows, width), np.float32) - 0.5) / width)
            for rows in matrix.shape
        )
        blocks, biases = Blocks(matrix, random), np.zeros(len(items), np.float32)
        rates = np.float32(settings.learning_rate), np.float32(settings.regularization)
        for _ in range(settings.iterations):
            blocks.run_epoch(ranking_steps, users, items, biases, *rates)
        if not is_sound(users, items):
            raise DivergedError("Training diverged. Lower the learning rate.")
        biases += settings.popularity * np.log1p(column_counts(matrix))
        users = np.column_stack([users[:, :width], np.ones(len(users), np.float32)])
        return [Fitted({"users": users, "items": np.column_stack([items[:, :width], biases])})]

    @classmethod
    def memory(cls, settings: BPRSettings, shape: Shape) -> int:
        return 8 * (shape.users + shape.items) * settings.factors + 16 * shape.interactions
