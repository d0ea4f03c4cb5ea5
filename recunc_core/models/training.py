"""Training by epochs: the loop with early stopping, and SGD's share-out among cores."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import Field

from recunc_core.arrays import Array, Arrays, Matrix
from recunc_core.errors import RecuncError
from recunc_core.models.base import Fitted, Settings, Training
from recunc_core.models.ranking import Ranker
from recunc_core.threads import side_by_side

# Gradient models first learn popularity and rest there before they learn taste. Until a model
# is this far above popularity, it gets the longer patience.
PLATEAU_HEIGHT = 1.15

Dimensions = Annotated[
    int, Field(ge=1, le=1024, description="Length of each user's and item's vector.")
]
LearningRate = Annotated[float, Field(gt=0, le=100, description="Size of each gradient step.")]
Negatives = Annotated[
    int, Field(ge=1, le=100, description="Unobserved items drawn for each interaction, each epoch.")
]
Decay = Annotated[
    float, Field(ge=0, le=10, description="Weight decay: how hard weights are pulled towards 0.")
]
InitialScale = Annotated[
    float, Field(gt=0, le=10, description="Standard deviation of the vectors' random start.")
]
Averaging = Annotated[
    float,
    Field(
        ge=0,
        le=100,
        description="The kept weights are a moving average over about this many epochs, which "
        "removes the noise of the last steps. 0 keeps the last weights.",
    ),
]
Epochs = Annotated[int, Field(ge=1, le=10_000, description="Most passes over the data.")]
Patience = Annotated[
    int, Field(ge=1, le=1000, description="Epochs without a better validation MAP@5 to stop after.")
]
PlateauPatience = Annotated[
    int, Field(ge=1, le=1000, description="The patience while the model is still near popularity.")
]
ValidationUsers = Annotated[
    int, Field(ge=1, le=10_000_000, description="Most users that each epoch is validated on.")
]


class EpochSettings(Settings):
    epochs: Epochs = 150
    patience: Patience = 3
    plateau_patience: PlateauPatience = 20
    validation_users: ValidationUsers = 10_000


class Learner(Protocol):
    """The changing weights of one or more members."""

    def run_epoch(self) -> bool:
        """Return whether the weights are still sound."""

    def snapshot(self, member: int) -> Arrays: ...


class DivergedError(RecuncError):
    """Training left the range of useful numbers."""


def averaging_share(window: float, elapsed: float, stride: float = 1) -> float:
    """How far a moving average moves towards the weights, if it does so every `stride`.

    The window starts short, so that the random start is soon forgotten.
    """
    return stride / max(min(window, elapsed / 3), stride)


def is_on_plateau(curve: list[float], popularity: float) -> bool:
    return max(curve) < PLATEAU_HEIGHT * popularity


def has_stalled(curve: list[float], settings: EpochSettings, popularity: float) -> bool:
    best, patience = max(curve), settings.patience
    if is_on_plateau(curve, popularity):
        patience = max(patience, settings.plateau_patience)
    return len(curve) - 1 - curve.index(best) >= patience


def train_members(
    learner: Learner, settings: EpochSettings, training: Training, build: Callable[[Arrays], Ranker]
) -> list[Fitted]:
    """Train until every member has stalled, and return each one's best epoch."""
    curves: list[list[float]] = [[] for _ in training.members]
    best: dict[int, Fitted] = {}
    active = list(range(len(training.members)))
    for epoch in range(1, settings.epochs + 1):
        if not learner.run_epoch():
            raise DivergedError(f"Training diverged in epoch {epoch}. Lower the learning rate.")
        for member in tuple(active):
            arrays, curve = learner.snapshot(member), curves[member]
            if training.validate:
                curve.append(training.validate(build(arrays)))
                if has_stalled(curve, settings, training.popularity):
                    active.remove(member)
            if not curve or curve.index(max(curve)) == epoch - 1:
                best[member] = Fitted(arrays, curve, epoch)
            training.on_epoch(training.members[member], curve)
        if not active:
            break
    return [best[member] for member in sorted(best)]


FEWEST_PAIRS, FEWEST_ITEMS, MOST_BLOCKS = 8_000, 64, 64
LARGEST_SOUND_WEIGHT = 1e3
CACHE_LINE = 64


class Blocks:
    def __init__(self, matrix: Matrix, random: np.random.Generator) -> None:
        self.matrix, self.random = matrix, random
        most = min((matrix.nnz / FEWEST_PAIRS) ** 0.5, matrix.shape[1] / FEWEST_ITEMS, MOST_BLOCKS)
        self.count = 1 << int(np.log2(max(most, 1)))

    def run_epoch(
        self, steps: Callable[..., None], users: Array, items: Array, *settings: Any
    ) -> None:
        """Apply a kernel to each cell. The vectors must be `padded`."""
        from recunc_core.models.kernels.sgd import LANES, deal

        matrix, count, lanes = self.matrix, self.count, (0,) * (users.shape[1] // LANES)
        user_order = self.random.permutation(len(users))
        # An item's rank gives its block, and its place in that block's stock.
        ranks = self.random.permutation(len(items)).astype(np.uint32)
        places, block_of = np.divmod(ranks, np.uint32(count))
        order = ranks.argsort().astype(np.uint32)
        stocks = [order[block::count].copy() for block in range(count)]
        states = self.random.integers(2**63, size=(count, count + 1), dtype=np.uint64)

        def deal_row(row: int) -> tuple[Array, Array]:
            own = user_order[row::count].copy()
            return deal(own, matrix.indptr, matrix.indices, block_of, count, states[row, -1])

        def run_cell(shift: int, row: int) -> None:
            (pairs, starts), block = rows[row], (row + shift) % count
            cell = pairs[starts[block] : starts[block + 1]]
            steps(users, items, lanes, cell, stocks[block], places, states[row, block], *settings)

        rows = list(side_by_side(deal_row, range(count)))
        for shift in range(count):
            list(side_by_side(partial(run_cell, shift), range(count)))


def padded(vectors: Array) -> Array:
    """With columns of 0, which stay 0, to fill the kernels' lanes; and starting a cache line."""
    from recunc_core.models.kernels.sgd import LANES

    rows, width = vectors.shape
    size = rows * (width + -width % LANES)
    room = np.zeros(size + CACHE_LINE, np.float32)
    start = -room.ctypes.data % CACHE_LINE // room.itemsize
    aligned = room[start : start + size].reshape(rows, -1)
    aligned[:, :width] = vectors
    return aligned


def is_sound(*sides: Array) -> bool:
    return all(max(side.max(), -side.min()) < LARGEST_SOUND_WEIGHT for side in sides)
