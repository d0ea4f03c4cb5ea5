"""Matrix factorisation by stochastic gradient descent, on cross-entropy (MF) or on pairs (BPR)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from recunc_core.arrays import Array, Arrays, Matrix, column_counts
from recunc_core.identity import random_for
from recunc_core.models.base import Ability, DivergedError, Fitted, Settings, Shape, Span, Training
from recunc_core.models.factors import FactorModel, rough_vectors
from recunc_core.models.training import (
    Averaging,
    Decay,
    Dimensions,
    EpochSettings,
    InitialScale,
    LearningRate,
    Negatives,
    Patience,
    Start,
    averaging_share,
    train_members,
)
from recunc_core.threads import side_by_side

START_SWEEPS = 3
# These two turn ALS's chance c into log-odds of about 8 c − 4.
START_GAIN = 2.8
START_OFFSET = 2.0
START_AGE = 6  # the epochs that the start counts for in the moving average

FEWEST_PAIRS = 8_000  # of a cell
FEWEST_ITEMS = 64  # of a block
MOST_BLOCKS = 64
LARGEST_SOUND_WEIGHT = 1e3
CACHE_LINE = 64


class MFSettings(EpochSettings):
    patience: Patience = 8
    dimensions: Dimensions = 128
    learning_rate: LearningRate = 0.035
    decay: Decay = 0.01
    negatives: Negatives = 8
    initial_scale: InitialScale = 0.05
    averaging: Averaging = 4
    start: Start = "als"


class MF(FactorModel[MFSettings]):
    """Coscrato and Bridge's MF: binary cross-entropy, with fresh negatives in every epoch."""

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
    can = frozenset({Ability.SEED, Ability.SIMILARITY, Ability.VECTORS})
    effort = 4
    stops_early = True
    fits_on_one_core = True

    @classmethod
    def fit(cls, settings: MFSettings, training: Training) -> list[Fitted]:
        (seed,) = training.seeds
        learner = MFLearner(settings, training.matrix, seed)
        return train_members(learner, settings, training, partial(cls, settings, training.matrix))

    @classmethod
    def memory(cls, settings: MFSettings, shape: Shape) -> int:
        return 4 * 4 * (shape.users + shape.items) * settings.dimensions + 16 * shape.interactions


class MFLearner:
    """One member's changing vectors, and their moving average."""

    def __init__(self, settings: MFSettings, matrix: Matrix, seed: int) -> None:
        self.settings = settings
        random = random_for("mf", seed)
        scale = settings.initial_scale
        self.users, self.items = (
            padded(scale * random.standard_normal((rows, settings.dimensions), np.float32))
            for rows in matrix.shape
        )
        self.blocks = Blocks(matrix, random)
        self.age = 0
        # The other half stays random: it is what an ensemble's members disagree by.
        half = settings.dimensions // 2
        if settings.start == "als" and half:
            users, items = rough_vectors(matrix, half, START_SWEEPS, seed)
            self.users[:, :half] = users * START_GAIN
            self.items[:, :half] = items * START_GAIN
            self.users[:, half] = START_OFFSET
            self.items[:, half] = -START_OFFSET
            self.age = START_AGE
        self.average = {side: weights.copy() for side, weights in self._weights().items()}

    def run_epoch(self) -> bool:
        from recunc_core.models.kernels.sgd import logistic_steps

        settings = self.settings
        rates = np.float32(settings.learning_rate), np.float32(settings.decay)
        self.blocks.run_epoch(logistic_steps, self.users, self.items, settings.negatives, *rates)
        if not _is_sound(self.users, self.items):
            return False
        self.age += 1
        share = averaging_share(settings.averaging, self.age)
        self.average = {  # new arrays, since snapshots are kept
            side: self.average[side] + share * (weights - self.average[side])
            for side, weights in self._weights().items()
        }
        return True

    def snapshot(self, member: int) -> Arrays:
        return self.average

    def _weights(self) -> Arrays:
        width = self.settings.dimensions
        return {"users": self.users[:, :width], "items": self.items[:, :width]}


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
    """Bayesian personalised ranking (Rendle et al. 2009). An item's last number is its bias."""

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
    can = frozenset({Ability.SEED, Ability.VECTORS})
    effort = 4
    fits_on_one_core = True

    @classmethod
    def fit(cls, settings: BPRSettings, training: Training) -> list[Fitted]:
        from recunc_core.models.kernels.sgd import ranking_steps

        width = settings.factors
        random = random_for("bpr", *training.seeds)
        users, items = (
            padded((random.random((rows, width), np.float32) - 0.5) / width)
            for rows in training.matrix.shape
        )
        biases = np.zeros(len(items), np.float32)
        blocks = Blocks(training.matrix, random)
        rates = np.float32(settings.learning_rate), np.float32(settings.regularization)
        for _ in range(settings.iterations):
            blocks.run_epoch(ranking_steps, users, items, biases, *rates)
        if not _is_sound(users, items):
            raise DivergedError("Training diverged. Lower the learning rate.")
        biases += settings.popularity * np.log1p(column_counts(training.matrix))
        users = np.column_stack([users[:, :width], np.ones(len(users), np.float32)])
        items = np.column_stack([items[:, :width], biases])
        return [Fitted({"users": users, "items": items})]

    @classmethod
    def memory(cls, settings: BPRSettings, shape: Shape) -> int:
        return 8 * (shape.users + shape.items) * settings.factors + 16 * shape.interactions


class Blocks:
    """Shares an epoch of SGD among cores, with the same result on any number of them.

    Users and items are each dealt into `count` blocks, which cuts the pairs into cells. Cells that
    share no user and no item are trained side by side.
    """

    def __init__(self, matrix: Matrix, random: np.random.Generator) -> None:
        self.matrix = matrix
        self.random = random
        most = min((matrix.nnz / FEWEST_PAIRS) ** 0.5, matrix.shape[1] / FEWEST_ITEMS, MOST_BLOCKS)
        self.count: int = 2 ** int(np.log2(max(most, 1)))

    def run_epoch(
        self, steps: Callable[..., None], users: Array, items: Array, *settings: Any
    ) -> None:
        """Apply a kernel to each cell. The vectors must be `padded`."""
        from recunc_core.models.kernels.sgd import LANES, deal

        count = self.count
        lanes = (0,) * (users.shape[1] // LANES)
        user_order = self.random.permutation(len(users))
        # An item's rank gives its block, and its place among that block's items.
        ranks = self.random.permutation(len(items)).astype(np.uint32)
        places, block_of = np.divmod(ranks, np.uint32(count))
        item_order = ranks.argsort().astype(np.uint32)
        blocks = [item_order[block::count].copy() for block in range(count)]
        seeds = self.random.integers(2**63, size=(count, count + 1), dtype=np.uint64)

        def deal_row(row: int) -> tuple[Array, Array]:
            own = user_order[row::count].copy()
            indptr, indices = self.matrix.indptr, self.matrix.indices
            return deal(own, indptr, indices, block_of, count, seeds[row, -1])

        def run_cell(shift: int, row: int) -> None:
            pairs, starts = rows[row]
            block = (row + shift) % count
            cell = pairs[starts[block] : starts[block + 1]]
            steps(users, items, lanes, cell, blocks[block], places, seeds[row, block], *settings)

        rows = list(side_by_side(deal_row, range(count)))
        for shift in range(count):
            list(side_by_side(partial(run_cell, shift), range(count)))


def padded(vectors: Array) -> Array:
    """Return a copy that starts on a cache line, with columns of 0 to fill the kernels' lanes."""
    from recunc_core.models.kernels.sgd import LANES

    rows, width = vectors.shape
    size = rows * (width + -width % LANES)
    room = np.zeros(size + CACHE_LINE, np.float32)
    start = -room.ctypes.data % CACHE_LINE // room.itemsize
    aligned = room[start : start + size].reshape(rows, -1)
    aligned[:, :width] = vectors
    return aligned


def _is_sound(*sides: Array) -> bool:
    return all(max(side.max(), -side.min()) < LARGEST_SOUND_WEIGHT for side in sides)
