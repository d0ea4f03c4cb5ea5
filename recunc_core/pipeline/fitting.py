"""Fitting a model's members, and keeping them for the runs that share them."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from statistics import mean
from typing import Any, Self

from recunc_core.arrays import Arrays, Matrix
from recunc_core.data.splits import Fold, Split
from recunc_core.evaluation.metrics import VALIDATION_K, Validator
from recunc_core.identity import content_key
from recunc_core.models.base import Fitted, Model, Settings, Training
from recunc_core.models.popular import Popular
from recunc_core.models.training import EpochSettings
from recunc_core.pipeline.executors import Compute, Device, Executor, open_executor, resolve_device
from recunc_core.progress import Progress, Reporter
from recunc_core.specs import ModelSpec, RunSpec
from recunc_core.storage.entries import DamagedEntryError, Entry, Store
from recunc_core.storage.estimates import find_estimate
from recunc_core.storage.outside import find_lists
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.estimators import Trained

VALIDATION_USERS = 10_000
TYPICAL_EPOCHS = 25


@dataclass(frozen=True, kw_only=True)
class FitTask(Training):
    """A request to fit, with its model and all that it needs, so that a cluster can do it."""

    model: type[Model[Any]]
    settings: Settings
    device: Device
    validation: Matrix | None
    excluded: Matrix | None = None
    """What validation may not list, where that is not the training pairs."""
    validation_k: int = VALIDATION_K

    @classmethod
    def on(cls, fold: Fold, spec: ModelSpec, device: Device, *, validated: bool) -> Self:
        settings = spec.model_settings
        return cls(
            fold.split.training(validated=validated, ratings=settings.uses_ratings),
            validation=fold.split.validation if validated else None,
            history=fold.history,
            model=spec.model_type,
            settings=settings,
            seed=spec.seed,
            device=device,
        )

    def resolved_device(self) -> Device:
        return resolve_device(self.device) if self.model.uses_device else "cpu"

    def validator(self) -> Validator:
        users = getattr(self.settings, "validation_users", VALIDATION_USERS)
        return Validator(self.matrix, self.validation, users, self.excluded, self.validation_k)

    def popular_map(self) -> float:
        """Return how well the most popular items validate, where training watches that."""
        return self.validator()(Popular.fitted_to(self)) if self.model.stops_early else 0.0

    def fit(self) -> list[Fitted]:
        training = replace(self, device=self.resolved_device())
        if self.validation is not None:
            training = replace(training, validate=self.validator(), popularity=self.popular_map())
        return self.model.fit(self.settings, training)

    def restore(self, fitted: Fitted, supplied: Arrays | None = None) -> Model[Any]:
        """Turn fitted arrays into a model. `supplied` are an outside recommender's lists."""
        arrays = (supplied or {}) | fitted.arrays
        return self.model(self.settings, self.matrix, arrays, self.resolved_device(), self.history)


@dataclass(frozen=True)
class Member:
    store: Store
    spec: RunSpec
    split: Split
    number: int
    final_epochs: int | None = None
    """Set for a refit on everything, which has nothing to stop on and so repeats this count."""

    @property
    def entry(self) -> Entry:
        key = content_key(self.spec.fitting, self.number, self.final_epochs)
        return self.store.entry("models", key)

    def task(self, compute: Compute) -> FitTask:
        validated = self.spec.model_type.stops_early and self.final_epochs is None
        fold = Fold(self.split, self.split.known)
        task = FitTask.on(fold, self.spec, compute.device, validated=validated)
        epochs = {"epochs": self.final_epochs} if self.final_epochs else {}
        return replace(
            task, settings=task.settings.model_copy(update=epochs), members=(self.number,)
        )

    def stored(self) -> Fitted:
        with self.entry.reading():
            about = self.entry.about()
            return Fitted(self.entry.arrays("model"), about["curve"], about["epochs"])

    def save(self, fitted: Fitted) -> None:
        about = {"curve": fitted.curve, "epochs": fitted.epochs}
        self.entry.write(about | self.spec.fitting, model=fitted.arrays)


def members_of(store: Store, spec: RunSpec, split: Split) -> list[Member]:
    return [Member(store, spec, split, number) for number in range(spec.sampling.members)]


def fit_missing(members: Sequence[Member], compute: Compute, progress: Reporter) -> list[Fitted]:
    """Return each member's arrays, from the cache or fitted now and stored at once."""
    fitted: dict[str, Fitted] = {}
    missing: dict[str, Member] = {}
    for key, member in {member.entry.key: member for member in members}.items():
        with suppress(DamagedEntryError):
            fitted[key] = member.stored()
            continue
        if member.entry.exists():
            progress(
                Progress("A stored model is damaged and will be trained again", is_warning=True)
            )
        missing[key] = member
    if missing:
        with open_executor(compute) as executor:
            fitted |= _fit(missing, compute, executor, progress)
    return [fitted[member.entry.key] for member in members]


def restore(
    members: Sequence[Member], fitted: Sequence[Fitted], compute: Compute
) -> list[Model[Any]]:
    task = members[0].task(compute)  # one run's members share their training matrix
    key = task.settings.lists_key
    supplied = find_lists(members[0].store, key).arrays if key else {}
    return [task.restore(one, supplied) for one in fitted]


def with_estimate(
    candidates: Candidates, first: Member, model: Model[Any], epochs: int, compute: Compute
) -> Candidates:
    """Add the estimator's stored values, or train it on the first member if it needs that."""
    if first.spec.sampling.estimate:
        stored = find_estimate(first.store, first.spec.sampling.estimate)
        return replace(
            candidates, features=candidates.features | stored.features_of(candidates.items)
        )
    estimator = first.spec.estimator_type
    if not isinstance(estimator, Trained):
        return candidates

    def refit(train: Matrix, number: int) -> Model[Any]:
        whole = replace(first, number=number, final_epochs=epochs).task(compute)
        task = replace(whole, matrix=train)
        return task.restore(task.fit()[0])

    values = estimator.train(model, refit, candidates.items, first.spec.seed)
    return replace(candidates, features=candidates.features | {"supplied": values})


def _fit(
    missing: dict[str, Member], compute: Compute, executor: Executor, progress: Reporter
) -> dict[str, Fitted]:
    """Fit members one by one; or on a GPU, those with equal settings as one batch."""
    meter = _TrainingProgress(len(missing), progress)
    batches: dict[str, list[Member]] = {}
    for member in missing.values():
        batches.setdefault(replace(member, number=0).entry.key, []).append(member)
    tasks: list[tuple[list[str], FitTask]] = []
    for batch in batches.values():
        task = batch[0].task(compute)
        if executor.is_local:
            task = replace(task, on_epoch=partial(meter.on_epoch, task.settings))
        together = executor.is_local and task.resolved_device() == "cuda"
        for group in [batch] if together else [[member] for member in batch]:
            numbers = tuple(member.number for member in group)
            tasks.append(([member.entry.key for member in group], replace(task, members=numbers)))

    fitted: dict[str, Fitted] = {}
    one_core_each = all(task.model.fits_on_one_core for _, task in tasks)
    for finished in executor.map(_run, tasks, one_core_each=one_core_each):
        for key, result in finished.items():
            missing[key].save(result)
            meter.on_finish(missing[key].number, result)
        fitted |= finished
    return fitted


def _run(keyed: tuple[list[str], FitTask]) -> dict[str, Fitted]:
    keys, task = keyed
    return dict(zip(keys, task.fit(), strict=True))


class _TrainingProgress:
    """Turns epochs into a share of the work. Early stopping makes their number a guess."""

    def __init__(self, total: int, progress: Reporter) -> None:
        self.total = total
        self.progress = progress
        self.lock = threading.Lock()
        self.running: dict[int, tuple[int, float]] = {}
        self.finished: list[int] = []
        progress(Progress("Training", 0))

    def on_epoch(self, settings: Settings, member: int, curve: list[float]) -> None:
        assert isinstance(settings, EpochSettings)
        with self.lock:
            epoch = self.running.get(member, (0, 0))[0] + 1
            expected: float = settings.epochs
            if curve:
                usual = mean(self.finished or [TYPICAL_EPOCHS])
                soonest = max(curve.index(max(curve)) + 1 + settings.patience, epoch + 1)
                expected = min(max(usual, soonest), expected)
            self.running[member] = epoch, epoch / expected
            self._report(member, curve)

    def on_finish(self, member: int, fitted: Fitted) -> None:
        with self.lock:
            self.finished.append(self.running.pop(member, (0, 0))[0])
            self._report(member, fitted.curve)

    def _report(self, member: int, curve: list[float]) -> None:
        done = len(self.finished) + sum(share for _, share in self.running.values())
        series = (f"Member {member + 1}", list(curve)) if curve else None
        self.progress(Progress("Training", done / self.total, series))
