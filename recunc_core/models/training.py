"""Training by epochs: the settings that such models share, and the loop with early stopping."""

from collections.abc import Callable
from typing import Annotated, Literal, Protocol

from pydantic import Field

from recunc_core.arrays import Arrays
from recunc_core.models.base import DivergedError, Fitted, Settings, Training
from recunc_core.models.ranking import Ranker

# Gradient models first learn popularity and rest there before they learn taste. Until a model
# is this far above popularity, it gets the longer patience.
PLATEAU_HEIGHT = 1.15

# Parameters with their ranges and help, so that each model only gives its defaults.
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
Start = Annotated[
    Literal["als", "random"],
    Field(description="Start from a few sweeps of ALS, or from random vectors as the paper does."),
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
        """Pass over the data once, and return whether the weights are still sound."""

    def snapshot(self, member: int) -> Arrays:
        """Return a member's arrays, which later epochs leave alone."""


def averaging_share(window: float, elapsed: float, stride: float = 1) -> float:
    """Return how far a moving average moves towards the weights, if it does so every `stride`.

    The window starts short, so that the random start is soon forgotten.
    """
    return stride / max(min(window, elapsed / 3), stride)


def is_on_plateau(curve: list[float], popularity: float) -> bool:
    return max(curve) < PLATEAU_HEIGHT * popularity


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
            arrays = learner.snapshot(member)
            curve = curves[member]
            if training.validate:
                curve.append(training.validate(build(arrays)))
                if _has_stalled(curve, settings, training.popularity):
                    active.remove(member)
            if not curve or curve.index(max(curve)) == epoch - 1:
                best[member] = Fitted(arrays, curve, epoch)
            training.on_epoch(training.members[member], curve)
        if not active:
            break
    return [best[member] for member in sorted(best)]


def _has_stalled(curve: list[float], settings: EpochSettings, popularity: float) -> bool:
    patience = settings.patience
    if is_on_plateau(curve, popularity):
        patience = max(patience, settings.plateau_patience)
    epochs_since_best = len(curve) - 1 - curve.index(max(curve))
    return epochs_since_best >= patience
