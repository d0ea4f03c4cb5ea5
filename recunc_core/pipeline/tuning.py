"""Searching a model's parameters with Optuna, on validation data alone.

Trials are proposed in waves, each from the earlier waves' results and its own seed. So a study
has the same trials on one core or on a cluster, and whether or not it was interrupted.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import optuna
import pandas as pd
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import TPESampler
from optuna.trial import FrozenTrial, TrialState, create_trial

from recunc_core.data.splits import Fold
from recunc_core.errors import RecuncError, option
from recunc_core.identity import seed_for
from recunc_core.models.base import DivergedError, Span
from recunc_core.models.factors import ALS
from recunc_core.models.mf import BPR
from recunc_core.models.training import is_on_plateau
from recunc_core.pipeline.executors import Compute, Device, open_executor
from recunc_core.pipeline.fitting import FitTask
from recunc_core.pipeline.memory import require_room
from recunc_core.pipeline.own_model import OwnRanker, Recommender, with_params
from recunc_core.pipeline.protocols import protocol_type
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.specs import StudySpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import open_split
from recunc_core.storage.studies import StudyResult, open_study, read_study

WAVE = 4
RANDOM_TRIALS = 8
EPOCHS_BEFORE_PRUNING = 10
USUAL_SPACE = BPR.search_space | ALS.search_space | {"K": Span(10, 1000)}
"""By the names that the models of implicit give their settings."""


@dataclass(frozen=True)
class TrialTask:
    number: int
    params: dict[str, Any]
    distributions: dict[str, BaseDistribution]
    earlier: list[FrozenTrial]
    fit: FitTask


def tune(
    dataset: Dataset,
    spec: StudySpec,
    compute: Compute,
    trials: int,
    minutes: float | None = None,
    progress: Reporter = silent,
) -> StudyResult:
    """Bring the study up to `trials` trials. Once `minutes` have passed, no more are waited for."""
    deadline = _deadline(trials, minutes)
    model = spec.model_type
    store = dataset.store
    require_room(dataset, spec)
    fit = _validation_task(dataset, spec, compute.device)
    fit.validator()  # data with nothing to validate on is refused before a study is stored

    with (
        store.locked(f"study-{spec.study_id}"),
        open_study(store, spec) as study,
        open_executor(compute) as executor,
    ):
        done = {trial.user_attrs["number"]: trial for trial in study.trials}
        for first in range(0, trials, WAVE):
            earlier = [done[number] for number in range(first)]
            wave = _propose(spec, earlier, fit)
            tasks = [task for task in wave if task.number < trials and task.number not in done]
            progress(_share_done(done, trials))
            for trial in executor.map(run_trial, tasks, one_core_each=model.fits_on_one_core):
                study.add_trial(trial)
                done[trial.user_attrs["number"]] = trial
                progress(_share_done(done, trials))
                if time.monotonic() > deadline:
                    return read_study(store, spec)
    return read_study(store, spec)


def tune_own(
    model: Recommender,
    space: Mapping[str, Any] | None,
    fixed: Mapping[str, Any],
    dataset: Dataset,
    spec: StudySpec,
    trials: int,
    minutes: float | None,
    progress: Reporter,
) -> StudyResult:
    """Search the attributes of the user's own model, starting from those that it has.

    The object may change, so the study is not stored.
    """
    deadline = _deadline(trials, minutes)
    model = with_params(model, fixed)
    ranges = _usual_space(model) if space is None else _checked(space)
    distributions = {name: _distribution(r) for name, r in ranges.items() if name not in fixed}
    if not distributions:
        raise RecuncError(
            f"Say which attributes to tune, such as {option('space', {'factors': [16, 64, 256]})}."
        )
    with_params(model, dict.fromkeys(distributions))  # refuses a misspelt name before any training
    task = _validation_task(dataset, spec, "cpu")
    validate = task.validator()
    if task.history:
        fold = Fold.after(task.history)
    else:
        split = open_split(dataset, spec.split)
        fold = Fold(split, split.known)

    seed = seed_for("trials", spec.seed)
    study = _study_of([], sampler=TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed))
    tried = [{name: getattr(model, name) for name in distributions}]
    values = [validate(OwnRanker(model, fold, task.matrix))]
    while len(values) < trials and time.monotonic() < deadline:
        progress(Progress("Tuning", len(values) / trials, ("Trials", values)))
        trial = study.ask(distributions)
        tried.append(trial.params)
        values.append(validate(OwnRanker(with_params(model, trial.params), fold, task.matrix)))
        study.tell(trial, values[-1])

    outcomes = {"trial": range(1, len(values) + 1), "state": "complete", "value": values}
    table = pd.DataFrame(outcomes).assign(reason="").join(pd.DataFrame(tried))
    best = max(values)
    return StudyResult(spec, table, {**fixed, **tried[values.index(best)]}, best)


def _deadline(trials: int, minutes: float | None) -> float:
    """Check a study's budget, and return when it ends on the monotonic clock."""
    if trials < 1 or (minutes is not None and not minutes > 0):
        raise RecuncError("The number of trials and the time budget must be above 0.")
    return time.monotonic() + 60 * (minutes or float("inf"))


def _validation_task(dataset: Dataset, spec: StudySpec, device: Device) -> FitTask:
    task = protocol_type(spec.split).tuning_task(dataset, spec, device)
    return replace(task, validation_k=spec.k)


def run_trial(task: TrialTask) -> FrozenTrial:
    """Fit one trial's settings, and stop early if it lags behind the earlier trials."""
    pruner = optuna.pruners.MedianPruner(WAVE, n_warmup_steps=EPOCHS_BEFORE_PRUNING, n_min_trials=2)
    watched = _study_of(task.earlier, pruner=pruner).ask()
    values: dict[int, float] = {}
    popularity = task.fit.popular_map()

    def on_epoch(member: int, curve: list[float]) -> None:
        values[len(curve)] = max(curve)
        watched.report(max(curve), len(curve))
        # A slow starter may end best. One that never leaves the plateau is stopped by its patience.
        if not is_on_plateau(curve, popularity) and watched.should_prune():
            raise optuna.TrialPruned

    state = TrialState.COMPLETE
    value = None
    reason = ""
    try:
        (fitted,) = replace(task.fit, on_epoch=on_epoch).fit()
        value = max(fitted.curve or [task.fit.validator()(task.fit.restore(fitted))])
    except optuna.TrialPruned:
        state, value = TrialState.PRUNED, max(values.values())
    except DivergedError as error:
        state, reason = TrialState.FAIL, str(error)
    return create_trial(
        state=state,
        value=value,
        params=task.params,
        distributions=task.distributions,
        intermediate_values=values,
        user_attrs={"number": task.number, "reason": reason},
    )


def _propose(spec: StudySpec, earlier: list[FrozenTrial], fit: FitTask) -> list[TrialTask]:
    """Return the next wave of trials."""
    sampler = TPESampler(
        n_startup_trials=RANDOM_TRIALS,
        constant_liar=True,
        seed=seed_for("trials", spec.seed, len(earlier)),
    )
    study = _study_of(earlier, sampler=sampler)
    if not earlier:  # the defaults go first, so tuning cannot end below them
        study.enqueue_trial({name: spec.settings[name] for name in spec.searched})
    distributions = {name: _distribution(fit.model.search_space[name]) for name in spec.searched}
    tasks = []
    for number in range(len(earlier), len(earlier) + WAVE):
        # Three digits are plenty, and can be read and typed.
        params = {
            name: float(f"{value:.3g}") if isinstance(value, float) else value
            for name, value in study.ask(distributions).params.items()
        }
        settings = fit.model.settings_type(**spec.settings | params)
        tasks.append(
            TrialTask(number, params, distributions, earlier, replace(fit, settings=settings))
        )
    return tasks


def _study_of(trials: list[FrozenTrial], **parts: Any) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", **parts)
    study.add_trials(trials)
    return study


def _distribution(choices: Span | tuple[Any, ...]) -> BaseDistribution:
    if not isinstance(choices, Span):
        return CategoricalDistribution(choices)
    if isinstance(choices.low, int):
        return IntDistribution(choices.low, int(choices.high), log=choices.log)
    return FloatDistribution(choices.low, choices.high, log=choices.log)


def _share_done(done: dict[int, FrozenTrial], trials: int) -> Progress:
    values = [trial.value for _, trial in sorted(done.items()) if trial.value is not None]
    return Progress("Tuning", min(len(done) / trials, 1), ("Trials", values))


def _usual_space(model: Recommender) -> dict[str, Span | tuple[Any, ...]]:
    if not type(model).recommend.__module__.startswith("implicit."):
        return {}
    space = BPR.search_space if hasattr(model, "verify_negative_samples") else USUAL_SPACE
    return {name: choices for name, choices in space.items() if hasattr(model, name)}


def _checked(space: Mapping[str, Any]) -> dict[str, Span | tuple[Any, ...]]:
    """Read a list as choices, and a tuple of two numbers as a range."""
    if not isinstance(space, Mapping):
        raise RecuncError(f"{option('space')} is a dict, with a range for each attribute.")
    ranges: dict[str, Span | tuple[Any, ...]] = {}
    for name, choices in space.items():
        match choices:
            case tuple([int(low), int(high)]) if low < high:
                ranges[name] = Span(low, high, log=low > 0)
            case tuple([int() | float() as start, int() | float() as end]) if start < end:
                ranges[name] = Span(float(start), float(end), log=start > 0)
            case list([_, *_]):
                ranges[name] = tuple(choices)
            case _:
                raise RecuncError(
                    f"In {option('space')}, '{name}' needs a range such as (1, 100), or a list of "
                    "choices."
                )
    return ranges
