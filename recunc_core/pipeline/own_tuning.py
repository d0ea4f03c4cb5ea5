"""Searching the attributes of the user's own model. The object may change, so nothing is stored."""

import time
from collections.abc import Mapping
from typing import Any

import optuna
import pandas as pd

from recunc_core.data.splits import Fold
from recunc_core.errors import RecuncError, option
from recunc_core.identity import seed_for
from recunc_core.models.base import Span
from recunc_core.models.factors import ALS
from recunc_core.models.mf import BPR
from recunc_core.pipeline.own_model import Recommender
from recunc_core.pipeline.own_ranker import OwnRanker, with_params
from recunc_core.pipeline.tuning import RANDOM_TRIALS, deadline_of, distribution, validation_task
from recunc_core.progress import Progress, Reporter
from recunc_core.specs import StudySpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import open_split
from recunc_core.storage.studies import StudyResult

USUAL_SPACE = BPR.search_space | ALS.search_space | {"K": Span(10, 1000)}
"""By the names that the models of implicit give their settings."""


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
    """Search a model's attributes on the validation pairs of `spec`. The first trial is its own."""
    deadline = deadline_of(trials, minutes)
    model = with_params(model, fixed)
    ranges = _usual_space(model) if space is None else _checked(space)
    distributions = {name: distribution(r) for name, r in ranges.items() if name not in fixed}
    if not distributions:
        raise RecuncError(
            f"Say which attributes to tune, such as {option('space', {'factors': [16, 64, 256]})}."
        )
    with_params(model, dict.fromkeys(distributions))  # refuses a misspelt name before any training
    task = validation_task(dataset, spec, "cpu")
    validate = task.validator()
    if task.history:
        fold = Fold.after(task.history)
    else:
        split = open_split(dataset, spec.split)
        fold = Fold(split, split.known)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    seed = seed_for("trials", spec.seed)
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    tried = [{name: getattr(model, name) for name in distributions}]
    values = [validate(OwnRanker(model, fold, task.train))]
    while len(values) < trials and time.monotonic() < deadline:
        progress(Progress("Tuning", len(values) / trials, ("Trials", values)))
        trial = study.ask(distributions)
        tried.append(trial.params)
        values.append(validate(OwnRanker(with_params(model, trial.params), fold, task.train)))
        study.tell(trial, values[-1])

    outcomes = {"trial": range(1, len(values) + 1), "state": "complete", "value": values}
    table = pd.DataFrame(outcomes).assign(reason="").join(pd.DataFrame(tried))
    best = max(values)
    return StudyResult(spec, table, {**fixed, **tried[values.index(best)]}, best)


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
