"""Asking for runs, splits and studies."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from recunc_core.api.id_lists import read_id_list
from recunc_core.api.loading import Data, Kinds, Table, load
from recunc_core.api.result import Result
from recunc_core.data.splits import parts_as_frames
from recunc_core.data.windows import Days
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.models.external import External
from recunc_core.progress import Reporter, silent
from recunc_core.reading.formats import full_path
from recunc_core.runs import pipeline
from recunc_core.runs.executors import Compute
from recunc_core.runs.outside import read_outside, store_outside, with_stock
from recunc_core.runs.own_model import Recommender, import_lists_of
from recunc_core.runs.planning import plan_rolling, plan_run, plan_split, plan_study, usual_model
from recunc_core.specs import SplitSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.splits import import_heldout, open_split
from recunc_core.store.studies import TRIALS, StudyResult


def run(
    data: Data = "sample",
    model: str | Recommender | None = None,
    estimator: str = "calibrated",
    *,
    protocol: str | None = None,
    seed: int = 0,
    seeds: int | Sequence[int] | None = None,
    split_seed: int | None = None,
    k: int = USUAL_K,
    params: Mapping[str, Any] | None = None,
    horizon: str | timedelta | None = None,
    windows: int | None = None,
    repeats: bool = False,
    active: str | timedelta | None = None,
    until: str | date | None = None,
    closed: Days | None = None,
    only_items: Table | Iterable[object] | None = None,
    stock_column: str | int | None = None,
    stock_value: str | Sequence[str] | None = None,
    event_column: str | int | None = None,
    target: Kinds | None = None,
    lists: Table | Sequence[Table] | None = None,
    heldout: Table | None = None,
    label: str | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
) -> Any:
    """The `Result` of training, estimating uncertainty and evaluating; or the same from the cache.

    With `horizon`, this is a backtest and a forecast. With `seeds`, a list of results.
    `label` is what pages, tables and reports call your own model.
    """
    compute = Compute.of(device, scheduler)
    rolling = plan_rolling(horizon, windows, repeats, active, until, closed)
    dataset = load(data, event_column=event_column, target=target, progress=progress)
    if lists is not None and model not in (None, External.name):
        remedy = option("model", External.name)
        raise RecuncError(f"Lists come from an outside recommender. Use {remedy}.")
    if not isinstance(model, str | Recommender | None):
        raise RecuncError("A model is a name, or an object with the methods fit and recommend.")
    if label and not isinstance(model, Recommender):
        raise RecuncError(f"{option('label')} names your own model. The others have their names.")
    if heldout is not None and (protocol or rolling):
        raise RecuncError("A held-out file takes the protocol's place. Give one or the other.")
    stock = None
    if only_items is not None:
        stock = read_id_list("only_items", only_items, dataset, progress, stock_column, stock_value)

    given = [*(lists if isinstance(lists, list | tuple) else [lists]), heldout, only_items]
    inputs = (*dataset.inputs, *(full_path(each) for each in given if isinstance(each, str | Path)))

    def one(seed: int) -> Result:
        parts = plan_split(
            dataset, protocol, seed if split_seed is None else split_seed, rolling=rolling
        )
        parts = parts if stock is None else with_stock(parts, dataset, stock.ids)
        data, parts, key = with_own_files(dataset, parts, lists, heldout, progress)
        name, settings = model if isinstance(model, str) else usual_model(parts).name, params or {}
        if isinstance(model, Recommender):
            plain = plan_run(data, parts, name, "score", k=k)
            key = import_lists_of(model, data, plain, progress, label).key
        if key:
            name, settings = External.name, {**settings, "lists": key}
        spec = plan_run(data, parts, name, estimator, settings, k=k, seed=seed)
        finished, cached = pipeline.run(data, spec, compute, progress)
        return Result(finished, cached, replace(data, inputs=inputs), compute, stock)

    if seeds is None:
        return one(seed)
    return [one(each) for each in (range(seed, seed + seeds) if isinstance(seeds, int) else seeds)]


def with_own_files(
    dataset: Dataset,
    split: SplitSpec,
    lists: Table | Sequence[Table] | None,
    heldout: Table | None,
    progress: Reporter,
) -> tuple[Dataset, SplitSpec, str | None]:
    """The data and split once any test pairs have joined them, and the key of any outside lists."""
    # Read first, so that a bad file leaves nothing behind.
    outside = None if lists is None else read_outside(lists, dataset, split.rolling)
    if heldout is not None:
        dataset, protocol = import_heldout(heldout, dataset, tell=progress)
        split = plan_split(dataset, protocol, split.seed)
    return (
        dataset,
        split,
        store_outside(*outside, dataset, split, progress).key if outside else None,
    )


def split(data: Data, *, protocol: str = "holdout", seed: int = 0) -> dict[str, pd.DataFrame]:
    """The train, validation and test parts that `run` uses, with the original ids."""
    dataset = load(data)
    return split_frames(dataset, plan_split(dataset, protocol, seed))


def split_frames(dataset: Dataset, spec: SplitSpec) -> dict[str, pd.DataFrame]:
    return parts_as_frames(open_split(dataset, spec))


def tune(
    data: Data,
    model: str,
    *,
    trials: int = TRIALS,
    minutes: float | None = None,
    protocol: str | None = None,
    seed: int = 0,
    split_seed: int | None = None,
    k: int = USUAL_K,
    params: Mapping[str, Any] | None = None,
    horizon: str | timedelta | None = None,
    windows: int | None = None,
    repeats: bool = False,
    active: str | timedelta | None = None,
    until: str | date | None = None,
    closed: Days | None = None,
    event_column: str | int | None = None,
    target: Kinds | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
) -> StudyResult:
    """Search the model's parameters on validation data, holding `params` fixed. Resumes.

    Trials are judged by MAP@5, so runs of every `k` share one study.
    """
    from recunc_core.runs import tuning  # keeps optuna out of the server

    plan_rolling(horizon, closed=closed)  # checked, but no trial depends on it
    rolling = plan_rolling(horizon, windows, repeats, active, until)
    dataset = load(data, event_column=event_column, target=target, progress=progress)
    parts = plan_split(
        dataset, protocol, seed if split_seed is None else split_seed, rolling=rolling
    )
    spec = plan_study(dataset, parts, model, params, seed=seed)
    return tuning.tune(dataset, spec, Compute.of(device, scheduler), trials, minutes, progress)
