"""The public functions. Each checks its keywords, and hands over to a subject's code."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from recunc_core.data.events import Events, chosen_kinds
from recunc_core.data.reading.files import full_path
from recunc_core.data.reading.formats import as_frame
from recunc_core.data.reading.options import ReadOptions
from recunc_core.data.reading.sources import existing_path, read_like
from recunc_core.data.splits import parts_as_frames
from recunc_core.data.times import Days, time_of
from recunc_core.errors import RecuncError, option, readable_validation, worded
from recunc_core.evaluation.metrics import USUAL_K, APVariant
from recunc_core.export.files import Destination
from recunc_core.models.external import External
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.outside import read_outside, store_outside
from recunc_core.pipeline.own_model import Recommender, import_lists_of
from recunc_core.pipeline.planning import (
    plan_rolling,
    plan_run,
    plan_split,
    plan_study,
    usual_model,
)
from recunc_core.pipeline.run import load_or_make_run
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.result import Result
from recunc_core.shop.forecast.storage import with_stock
from recunc_core.shop.mailing.id_lists import READING_KEYWORDS, read_id_list
from recunc_core.shop.mailing.record import update_track_record
from recunc_core.shop.mailing.results import (
    campaign_figures,
    campaign_sentences,
    check_figures,
    record_table,
    sentences_on,
)
from recunc_core.shop.mailing.scoring import CampaignRecord, check_file
from recunc_core.shop.mailing.sending import METHOD, describe_mailing, export_mailing
from recunc_core.shop.mailing.spec import ID_LISTS, OPTIONS, MailingSpec
from recunc_core.shop.mailing.storage import (
    campaign_lock,
    find_campaign,
    read_track_record,
    stored_campaign,
)
from recunc_core.shop.orders.extending import extend, extension_sentence, undo_extension
from recunc_core.specs import SplitSpec
from recunc_core.storage.datasets import Dataset, named_dataset, named_entry
from recunc_core.storage.entries import Store
from recunc_core.storage.importing import Data, Kinds, Table, open_dataset, source_files
from recunc_core.storage.outside import import_heldout, open_split
from recunc_core.storage.studies import TRIALS, StudyResult


def load(
    data: Data,
    *,
    name: str | None = None,
    extends: str | Dataset | None = None,
    target: Kinds | None = None,
    progress: Reporter = silent,
    **options: Any,
) -> Dataset:
    """Read and store a catalogue name, file, folder, archive, database, table or sparse matrix.

    With `extends`, its events are added to that stored dataset.
    """
    with readable_validation(options=True):
        reading = ReadOptions(**options)
    store, source = Store.default(), data if isinstance(data, Data) else as_frame(data)
    if extends is None:
        dataset = open_dataset(store, source, reading, name, progress)
    else:
        dataset = _extended(store, _name_of(extends), source, reading, progress)
    update_track_record(dataset, tell=progress)
    path = existing_path(source) if isinstance(source, str | Path) else None
    read_before = source.inputs if isinstance(source, Dataset) else ()
    dataset = replace(dataset, inputs=(*read_before, *source_files(path, reading)))
    return replace(dataset, target=chosen_kinds(target, dataset.kinds)) if target else dataset


def undo(data: str | Dataset) -> Dataset:
    """Take back the latest extension of a stored dataset."""
    dataset = undo_extension(Store.default(), _name_of(data))
    update_track_record(dataset)
    return dataset


def _name_of(data: str | Dataset) -> str:
    return data if isinstance(data, str) else data.name


def _extended(
    store: Store, name: str, source: Data, options: ReadOptions, tell: Reporter
) -> Dataset:
    def read(dataset: Dataset, older: Events) -> Events:
        if options.timezone not in (None, dataset.timezone):
            raise RecuncError(
                f"The times of '{name}' are in {dataset.timezone or 'no named zone'}, and so must "
                f"the new ones be. Leave out {option('timezone')}, or import the whole log with it."
            )
        if isinstance(source, Dataset):
            return source.events()
        return read_like(source, older, dataset.reading, options, tell)

    dataset = extend(store, name, read, tell)
    assert dataset.extension is not None
    tell(Progress(extension_sentence(dataset.extension), is_news=True))
    return dataset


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
        finished, cached = load_or_make_run(data, spec, compute, progress)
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
    from recunc_core.pipeline import tuning  # keeps optuna out of the server

    plan_rolling(horizon, closed=closed)  # checked, but no trial depends on it
    rolling = plan_rolling(horizon, windows, repeats, active, until)
    dataset = load(data, event_column=event_column, target=target, progress=progress)
    parts = plan_split(
        dataset, protocol, seed if split_seed is None else split_seed, rolling=rolling
    )
    spec = plan_study(dataset, parts, model, params, seed=seed)
    return tuning.tune(dataset, spec, Compute.of(device, scheduler), trials, minutes, progress)


def export(
    campaign: str,
    out: str | Path | None = None,
    *,
    data: Data | None = None,
    table: str | None = None,
    preview: bool = False,
    per_user: bool = False,
    until: str | date | None = None,
    lists: Table | Sequence[Table] | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    progress: Reporter = silent,
    **changes: Any,
) -> pd.DataFrame:
    """Forecast the campaign's next window, and write the mailing to `out`.

    `changes` are keywords of `run` and of `Result.lists`. They replace the stored values, and None
    unsets one. The first use needs `data` and `horizon`. Without `out`, nothing is stored.
    """
    reading = [name for names in READING_KEYWORDS.values() for name in names]
    unknown = sorted(changes.keys() - {*METHOD, *OPTIONS, *ID_LISTS, *reading})
    if unknown:
        raise RecuncError(f"A campaign has no {option(unknown[0])}.")
    store = Store.default()
    destination = Destination.of(out, table)
    with campaign_lock(store, campaign):
        if data is None or not changes.get("horizon"):
            find_campaign(store, campaign)  # refuses a new one that lacks what it needs
        stored = stored_campaign(store, campaign) or MailingSpec(campaign=campaign)
        dataset = load(campaign_data(store, campaign, data), progress=progress)
        spec = describe_mailing(stored, changes, dataset, progress)
        if lists is not None:
            changes["model"] = None
        result = run(
            dataset,
            **_changed_method(stored.method, changes),
            only_items=spec.ids("only_items"),
            until=until,
            lists=lists,
            device=device,
            scheduler=scheduler,
            progress=progress,
        )
        for warning in result._presenter.warnings(dataset):
            progress(Progress(warning, is_warning=True))
        return export_mailing(
            result._exporter, spec, destination, progress, preview=preview, per_user=per_user
        )


def campaign_data(store: Store, campaign: str, data: Data | None) -> Data:
    """Return the campaign's stored dataset, unless `data` is another.

    Its name is never taken for a path, whatever the current folder holds.
    """
    stored = stored_campaign(store, campaign)
    if data is None or (stored and isinstance(data, str) and data == stored.dataset):
        return named_dataset(store, find_campaign(store, campaign).dataset)
    return data


def _changed_method(stored: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return `run`'s keywords. New parameters add to the stored ones of the same method."""
    method = stored | {name: changes[name] for name in METHOD if name in changes}
    if stored and all(method[name] == stored[name] for name in ("model", "estimator")):
        method["params"] = method["params"] and stored["params"] | method["params"]
    else:
        method["params"] = changes.get("params")
    if not method.get("horizon"):
        raise RecuncError(f"A campaign sends forecasts, so it needs its {option('horizon')}.")
    return {name: value for name, value in method.items() if value is not None}


def check(
    sent: Table | None = None,
    data: Data | None = None,
    *,
    campaign: str | None = None,
    until: str | date | None = None,
    day_first: bool | None = None,
    progress: Reporter = silent,
    **options: Any,
) -> dict[str, Any]:
    """Score an exported forecast against a later log, which `options` say how to read.

    With `campaign` in place of `sent`: its `mailings`, and their `effect`.
    """
    store, end = Store.default(), None if until is None else time_of(until, "until")
    if (sent is None) == (campaign is None):
        raise RecuncError(f"Check either a file that was sent, or a {option('campaign')}.")
    if campaign is not None:
        own = find_campaign(store, campaign).dataset
        if data is not None or named_entry(store, own):
            data = campaign_data(store, campaign, data)
    elif data is None:
        raise RecuncError(f"Name the log that covers the forecast's window with {option('data')}.")
    if not isinstance(data, Dataset):
        options["day_first"] = day_first
    dataset = None if data is None else load(data, progress=progress, **options)
    if dataset and end is not None:
        update_track_record(dataset, end, progress)
    if campaign is not None:
        record = CampaignRecord.of(store, campaign)
        return campaign_figures(record) | {"summary": " ".join(campaign_sentences(record))}
    assert sent is not None
    assert dataset is not None
    checked = check_file(sent, dataset, day_first, end)
    return check_figures(checked) | {"summary": worded(" ".join(sentences_on(checked)))}


def track_record(*, progress: Reporter = silent) -> pd.DataFrame:
    """Return a row for every forecast that was sent, with its outcome where a log has it.

    A record that cannot be read has only its id and the verdict `damaged`, and gets a warning.
    """
    record = read_track_record(Store.default())
    for warning in record.warnings:
        progress(Progress(warning, is_warning=True))
    return record_table(record.mailings, record.damaged)


def compare(results: Iterable[Result | Iterable[Result]], ap: APVariant = "hits") -> pd.DataFrame:
    """Each result against the first on its split: paired differences, with 95% intervals."""
    from recunc_core.present.pairing import paired_differences  # keeps plotly out of the worker

    flat = [one for each in results for one in ([each] if isinstance(each, Result) else each)]
    return paired_differences([result._run for result in flat], ap)
