"""One piece of fitting, as an executor runs it: arrays in, arrays out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from recunc_core.arrays import Arrays, Matrix
from recunc_core.data.folds import Fold
from recunc_core.data.history import History
from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.evaluation.validation import Validator
from recunc_core.models.base import Fitted, Model, Settings, Training
from recunc_core.models.popular import Popular
from recunc_core.runs.executors import Device, resolve_device
from recunc_core.specs import ModelSpec

VALIDATION_USERS = 10_000


def ignore_epoch(member: int, curve: list[float]) -> None:
    """For a task that nobody can watch."""


@dataclass(frozen=True)
class FitTask:
    model: type[Model[Any]]
    settings: Settings
    train: Matrix
    validation: Matrix | None
    seed: int
    device: Device
    members: tuple[int, ...] = (0,)
    on_epoch: Callable[[int, list[float]], None] = ignore_epoch
    history: History | None = None
    k: int = USUAL_K
    excluded: Matrix | None = None
    """What validation may not list, where that is not the training pairs."""

    @classmethod
    def on(cls, fold: Fold, spec: ModelSpec, device: Device, *, validated: bool) -> Self:
        split, settings = fold.split, spec.model_settings
        train = split.training(validated=validated, ratings=settings.uses_ratings)
        validation = split.validation if validated else None
        return cls(
            spec.model_type, settings, train, validation, spec.seed, device, history=fold.history
        )

    def resolved_device(self) -> str:
        return resolve_device(self.device) if self.model.uses_device else "cpu"

    def validator(self) -> Validator:
        users = getattr(self.settings, "validation_users", VALIDATION_USERS)
        return Validator(self.train, self.validation, users, self.excluded)

    def popularity(self) -> float:
        """How well the most popular items validate, where training watches that."""
        watches = self.validation is not None and self.model.stops_early
        return self.validator()(Popular.on(self.train)) if watches else 0.0

    def fit(self) -> list[Fitted]:
        validate = self.validator() if self.validation is not None else None
        training = Training(
            self.train,
            self.members,
            self.seed,
            self.resolved_device(),
            validate,
            self.popularity(),
            self.on_epoch,
            self.history,
            self.k,
        )
        return self.model.fit(self.settings, training)

    def restore(self, fitted: Fitted, supplied: Arrays | None = None) -> Model[Any]:
        """`supplied` are an outside recommender's lists."""
        arrays = (supplied or {}) | fitted.arrays
        return self.model(self.settings, self.train, arrays, self.resolved_device(), self.history)
