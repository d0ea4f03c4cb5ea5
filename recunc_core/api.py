"""The public functions. Each checks its keywords, and hands over to a subject's code."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, overload

import pandas as pd
import plotly.graph_objects as go

from recunc_core.data.events import chosen_kinds
from recunc_core.data.reading.files import full_path
from recunc_core.data.reading.formats import as_frame
from recunc_core.data.reading.options import ReadOptions
from recunc_core.data.reading.sources import existing_path
from recunc_core.data.splits import parts_as_frames
from recunc_core.errors import RecuncError, one_of, option, readable_validation
from recunc_core.evaluation.metrics import AP_VARIANTS, APVariant
from recunc_core.models.external import External
from recunc_core.papers.grids import Grid
from recunc_core.papers.reproduce import Reproduction, reproduction_of, run_grid
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.mixing import plan_mix
from recunc_core.pipeline.outside import with_own_files
from recunc_core.pipeline.own_estimator import OwnEstimator, needs_own_model, store_estimate
from recunc_core.pipeline.own_model import Recommender, run_own_model, with_params
from recunc_core.pipeline.planning import WITHOUT_HORIZON
from recunc_core.pipeline.request import FitRequest, RunRequest
from recunc_core.pipeline.run import load_or_make_run
from recunc_core.present.comparing import (
    has_seeds_to_pool,
    mean_charts,
    paired_differences,
    pooled_table,
)
from recunc_core.present.style import named
from recunc_core.progress import Reporter, silent
from recunc_core.result import Result
from recunc_core.shop.forecast.storage import with_stock
from recunc_core.shop.mailing.id_lists import read_id_list
from recunc_core.shop.mailing.scoring import update_track_record
from recunc_core.shop.orders.extending import extend_with
from recunc_core.specs import Sampling
from recunc_core.storage.datasets import Dataset, store_target
from recunc_core.storage.entries import Store
from recunc_core.storage.importing import Data, Kinds, Table, open_dataset, source_files
from recunc_core.storage.outside import open_split
from recunc_core.storage.studies import TRIALS, StudyResult
from recunc_core.uncertainty.estimators import Own

Results: TypeAlias = Result | Iterable["Results"]


def load(
    data: Data,
    *,
    name: str | None = None,
    extends: str | Dataset | None = None,
    target: Kinds | None = None,
    progress: Reporter = silent,
    **options: Any,
) -> Dataset:
    """Read interactions, and store them as a dataset.

    Parameters
    ----------
    data : a public or stored dataset's name, a file, a folder, an archive, a database's URL, a
        DataFrame or a sparse matrix.
    name : what to call the dataset. By default it is named after its source.
    extends : a stored dataset to add these events to.
    target : the kinds of event that runs on the returned dataset count as hits. With a `name`,
        they are stored with it.
    progress : a function that is given each stage and warning.
    **options : how to read the source, such as `user_column` or `min_rating`. See docs/data.md.

    Returns
    -------
    The dataset, with its `name`, its numbers of `users`, `items` and `interactions`, and the rows
    that were `dropped`, by reason.

    Examples
    --------
    >>> recunc.load("sample").users
    671
    """
    with readable_validation(options=True):
        reading = ReadOptions(**options)
    store = Store.default()
    source = data if isinstance(data, Data) else as_frame(data)
    if extends is None:
        dataset = open_dataset(store, source, reading, name, progress)
    else:
        extended = extends if isinstance(extends, str) else extends.name
        dataset = extend_with(store, extended, source, reading, progress)
    update_track_record(dataset, progress=progress)

    path = existing_path(source) if isinstance(source, str | Path) else None
    read_before = source.inputs if isinstance(source, Dataset) else ()
    dataset = replace(dataset, inputs=(*read_before, *source_files(path, reading)))
    if target:
        dataset = replace(dataset, target=chosen_kinds(target, dataset.kinds))
        if name:
            store_target(dataset)
    return dataset


@overload
def run(
    data: Data = ...,
    model: str | Recommender | None = ...,
    estimator: str | OwnEstimator = ...,
    *,
    seeds: None = ...,
    **options: Any,
) -> Result: ...


@overload
def run(
    data: Data = ...,
    model: str | Recommender | None = ...,
    estimator: str | OwnEstimator = ...,
    *,
    seeds: int | Sequence[int],
    **options: Any,
) -> list[Result]: ...


def run(
    data: Data = "sample",
    model: str | Recommender | None = None,
    estimator: str | OwnEstimator = "calibrated",
    *,
    seeds: int | Sequence[int] | None = None,
    lists: Table | Sequence[Table] | None = None,
    list_columns: Mapping[str, str | int] | Sequence[str] | None = None,
    lower_is_better: bool | None = None,
    heldout: Table | None = None,
    validation: Table | None = None,
    label: str | None = None,
    estimator_label: str | None = None,
    liked: float | None = None,
    event_column: str | int | None = None,
    only_items: Table | Iterable[object] | None = None,
    stock_column: str | int | None = None,
    stock_value: str | Sequence[str] | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
    **options: Any,
) -> Result | list[Result]:
    """Train a model, estimate the uncertainty of its lists, and evaluate both.

    A run that was made before comes from the cache.

    Parameters
    ----------
    data : anything that `load` takes or returns.
    model : a model's name, or an object with `fit` and `recommend`, such as one of `implicit`.
        The default is "itemknn", or "blend" with a horizon.
    estimator : the name of what says how far to trust each recommendation. Or a function of
        two DataFrames, `lists` and `training`, that returns an uncertainty for each row of `lists`.
    **options : those of the next entries that the signature does not name.
    params : the model's parameters, and the estimator's `members`, `samples` or `variance_scale`.
    protocol : "holdout" (the default), "leave-one-out", "leave-five-out" or "temporal".
    seed, split_seed : the first fixes all randomness, and the second the split alone.
    seeds : several seeds, or how many from `seed` on.
    k : the length of each list, from 1 to 100.
    event_column, target : the column that has kinds of event, and the kinds that are hits.
    lists : an outside recommender's lists, in place of a model.
    list_columns, lower_is_better : their columns, as {"score": "est"}; and that scores are costs.
    heldout, validation : the pairs to test on, in place of a protocol; and those to stop early on.
    label : what pages, tables and reports call your own model or lists; else your own estimator.
    estimator_label : what they call your own estimator, in place of its function's name.
    liked : the lowest good rating, for `liking`. The default is 4 of 5, or 8 of 10.
    horizon : such as "7d", for a backtest and a forecast. The next two entries need it.
    windows, repeats, active, until, closed : see docs/forecasting.md.
    only_items, stock_column, stock_value : the items in stock, and how to read their file.
    device, scheduler : "auto", "cpu" or "cuda"; and the address of a Dask scheduler.
    progress : a function that is given each stage and warning.

    Returns
    -------
    A `Result`. With `seeds`, a list of them.

    Examples
    --------
    >>> recunc.run("sample", "puresvd", "eigenvalue", params={"factors": 20})
    <Result: PureSVD · Eigenvalue index on sample>
    """
    own_model = _own_model(model)
    if lists is not None and model not in (None, External.name):
        remedy = option("model", External.name)
        raise RecuncError(f"Lists come from an outside recommender. Use {remedy}.")
    if label and not own_model and lists is None:
        estimator_label = estimator_label or label
    if estimator_label and not callable(estimator):
        raise RecuncError(
            f"{option('label')} names your own model, lists or estimator. The others have names."
        )
    request = RunRequest.of(
        model=None if own_model else model,
        estimator=Own.name if callable(estimator) else estimator,
        **options,
    )
    in_python = callable(estimator) or (own_model and needs_own_model(estimator))
    if in_python and request.horizon:
        raise RecuncError(
            f"An estimator that is computed from your own code needs one split. {WITHOUT_HORIZON}"
        )
    _require_one_protocol(request, heldout)
    if own_model:
        attributes = {n: v for n, v in request.params.items() if n not in Sampling.model_fields}
        own_model = with_params(own_model, attributes)
        sampling = {n: v for n, v in request.params.items() if n not in attributes}
        request = request.with_changes(params=sampling)
    compute = Compute.of(device, scheduler)

    dataset = load(data, event_column=event_column, target=request.target, progress=progress)
    stock = None
    if only_items is not None:
        stock = read_id_list("only_items", only_items, dataset, progress, stock_column, stock_value)
    list_files = lists if isinstance(lists, list | tuple) else [lists]
    sources = [*list_files, heldout, validation, only_items]
    inputs = (*dataset.inputs, *(full_path(s) for s in sources if isinstance(s, str | Path)))

    def run_one(request: RunRequest) -> Result:
        split = request.split(dataset)
        if stock:
            split = with_stock(split, dataset, stock.ids)
        joined, split, lists_key = with_own_files(
            dataset,
            split,
            progress,
            lists=lists,
            heldout=heldout,
            validation=validation,
            label=label,
            list_columns=list_columns,
            lower_is_better=lower_is_better,
        )
        own = None
        if own_model:
            folds = request.with_changes(estimator="score", params=None, seed=split.seed)
            spec = folds.plan(joined, split)
            own = run_own_model(own_model, joined, spec, progress, label, request.members)
            lists_key = own.lists.key
        if lists_key:
            params = request.params | {"lists": lists_key}
            request = request.with_changes(model=External.name, params=params)
        if in_python:
            spec = request.with_changes(estimator="score").plan(joined, split)
            key = store_estimate(joined, spec, estimator, estimator_label, own, compute, progress)
            request = request.with_changes(params=request.params | {"estimate": key})
        finished, cached = load_or_make_run(joined, request.plan(joined, split), compute, progress)
        joined = replace(joined, inputs=inputs)
        result = Result(finished, joined, cached, compute, stock, own, liked)
        if liked is not None:
            _ = result.liking  # refuses now a rating that cannot be learnt
        return result

    if seeds is None:
        return run_one(request)
    if isinstance(seeds, int):
        seeds = range(request.seed, request.seed + seeds)
    return [run_one(request.with_changes(seed=seed)) for seed in seeds]


def compare(results: Results, ap: APVariant = "hits", *, by_seed: bool = False) -> pd.DataFrame:
    """Compare each result with the first: over seeds if each method has several, else by user.

    Parameters
    ----------
    results : what `run` returned, also for several seeds.
    ap : what average precision is divided by: "hits", "relevant" or "none".
    by_seed : compare within each seed, user by user or window by window, and pool nothing.

    Returns
    -------
    A row for each method and measure, with the paired `difference`, its 95% interval from `low` to
    `high`, and the `p` of Student's test. Pooled seeds add `mean`, `mean_low` and `mean_high`.
    Measures of uncertainty, such as "aurc", get an interval only from several seeds.

    Examples
    --------
    >>> table = recunc.compare([recunc.run("sample"), recunc.run("sample", "popular", "score")])
    """
    one_of("ap", ap, AP_VARIANTS)
    found = _flattened(results)
    runs = [result.run for result in found]
    if by_seed or not has_seeds_to_pool(runs):
        return paired_differences(runs, ap)
    return pooled_table(runs, ap, {each.spec.split.data: each.dataset.name for each in found})


def charts(results: Results, ap: APVariant = "hits") -> dict[str, go.Figure]:
    """Draw several `results` together. A method with several seeds is drawn as their mean.

    Returns
    -------
    Plotly figures under "map" (MAP@K), "bins" (the ten bins) and "risk_coverage".

    Examples
    --------
    >>> figure = recunc.charts([result, recunc.run("sample", "popular", "score")])["bins"]
    """
    runs = [result.run for result in _flattened(results)]
    drawn = mean_charts(runs, one_of("ap", ap, AP_VARIANTS))
    return {name: chart.titled() for name, chart in drawn.items()}


def mix(results: Results, *, label: str | None = None, progress: Reporter = silent) -> Result:
    """Choose each user's list by chance, from the candidates of several runs on one split.

    The chances are learnt from other users' test outcomes, which the runs' models did not see.

    Parameters
    ----------
    results : what `run` returned, for any models or lists.
    label, progress : as for `run`.

    Examples
    --------
    >>> recunc.mix([result, recunc.run("sample", "puresvd", "score")], label="Both")
    <Result: Both · Chosen by chance on sample>
    """
    found = _flattened(results)
    dataset = found[0].dataset
    spec = plan_mix(dataset, named([each.record for each in found], estimator=False), label)
    finished, cached = load_or_make_run(dataset, spec, Compute(), progress)
    return Result(finished, dataset, cached)


def _own_model(model: object) -> Recommender | None:
    """Return the model if it is the user's own object, and None if it is a name."""
    if isinstance(model, str | None):
        return None
    if not isinstance(model, Recommender) or isinstance(model, type):
        raise RecuncError("A model is a name, or an object with the methods fit and recommend.")
    return model


def _require_one_protocol(request: FitRequest, heldout: Table | None) -> None:
    if heldout is not None and (request.protocol or request.horizon):
        raise RecuncError("A held-out file takes the protocol's place. Give one or the other.")


def _flattened(results: Results) -> list[Result]:
    """Return the results in one list, whichever of them came as lists of seeds."""
    if isinstance(results, Result):
        return [results]
    is_list = isinstance(results, Iterable) and not isinstance(results, str)
    found = [result for each in results for result in _flattened(each)] if is_list else []
    if not found:
        raise RecuncError("Give a list of the results that run returned.")
    return found


def split(
    data: Data, *, protocol: str = "holdout", seed: int = 0, target: Kinds | None = None
) -> dict[str, pd.DataFrame]:
    """Return the parts that `run` uses, so that an outside recommender can be trained on them.

    Parameters
    ----------
    data, protocol, seed, target : as for `run`.

    Returns
    -------
    Under "train", "validation" and "test": pairs with their own ids, and any ratings and times.

    Examples
    --------
    >>> list(recunc.split("sample"))
    ['train', 'validation', 'test']
    """
    request = FitRequest.of(protocol=protocol, seed=seed, target=target)
    dataset = load(data)
    return parts_as_frames(open_split(dataset, request.split(dataset)))


def tune(
    data: Data,
    model: str | Recommender,
    *,
    space: Mapping[str, Any] | None = None,
    trials: int = TRIALS,
    minutes: float | None = None,
    heldout: Table | None = None,
    validation: Table | None = None,
    event_column: str | int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
    **options: Any,
) -> StudyResult:
    """Search a model's parameters for the best MAP on validation data: at 5, unless `k` is given.

    Parameters
    ----------
    data, model, heldout, validation, event_column, device, scheduler, progress : as for `run`.
    space : for your own model, each attribute's range as a tuple, or its choices as a list.
        The models of implicit need none.
    trials : how many the study should end with, so that asking again resumes it.
    minutes : stop after the trial that passes this time.
    **options : those of `run` that set the protocol, seeds and horizon. `params` are held fixed.

    Returns
    -------
    The study: `best_params`, `best_value`, and a DataFrame of `trials`.

    Examples
    --------
    >>> study = recunc.tune("sample", "itemknn", trials=2)
    >>> tuned = recunc.run("sample", "itemknn", "score", params=study.best_params)
    """
    from recunc_core.pipeline import tuning  # keeps optuna out of the server

    own_model = _own_model(model)
    if space is not None and not own_model:
        raise RecuncError(f"{option('space')} is for your own model. The others have their ranges.")
    request = FitRequest.of(model=None if own_model else model, **options)
    _require_one_protocol(request, heldout)
    compute = Compute.of(device, scheduler)
    dataset = load(data, event_column=event_column, target=request.target, progress=progress)
    split = request.split(dataset)
    dataset, split, _ = with_own_files(
        dataset, split, progress, heldout=heldout, validation=validation
    )
    if not own_model:
        return tuning.tune(
            dataset, request.study(dataset, split), compute, trials, minutes, progress
        )
    # A built-in model's study says which pairs train and which validate.
    spec = request.with_changes(params=None).study(dataset, split)
    return tuning.tune_own(
        own_model, space, request.params, dataset, spec, trials, minutes, progress
    )


def reproduce(
    paper: str,
    data: Data,
    *,
    models: Sequence[str] = (),
    seeds: int | None = None,
    tune: bool = False,
    trials: int = TRIALS,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
) -> Reproduction:
    """Run a paper's models and estimators under its protocol, and judge its claims.

    Parameters
    ----------
    paper : "coscrato-bridge" or "bernardis".
    data, device, scheduler, progress : as for `run`.
    models : only these of the paper's.
    seeds : how many. The default is the paper's: 1 or 5.
    tune, trials : whether to tune each model first, and for how many trials.

    Returns
    -------
    `results`, with ours beside the published; `claims`; and a `caveat` where the data is not the
    paper's own.

    Examples
    --------
    >>> claims = recunc.reproduce("bernardis", "sample", models=["itemknn"], seeds=1).claims
    """
    dataset = load(data, progress=progress)
    grid = Grid.of(paper, dataset, models=models, seeds=seeds, tuned=tune)
    records = run_grid(dataset, grid, Compute.of(device, scheduler), trials, progress)
    return reproduction_of(paper, dataset, records)
