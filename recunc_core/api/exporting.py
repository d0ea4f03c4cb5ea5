"""Exporting a run's lists, and keeping the track record: the one place that writes to it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError, option
from recunc_core.present.words import guarantee_doubt
from recunc_core.progress import Progress, Reporter
from recunc_core.reading.databases import database_url
from recunc_core.runs import pipeline
from recunc_core.runs.executors import Compute
from recunc_core.runs.outside import with_stock
from recunc_core.serving import final, forecasts
from recunc_core.serving.checks import log_fingerprint, newly_scored
from recunc_core.serving.databases import require_table, write_database
from recunc_core.serving.export import ExportOptions, export_rows
from recunc_core.serving.files import require_target, write_table
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import Run
from recunc_core.store.sent import FOLDER, list_sent, save_sent, sent_tables

Delivery: TypeAlias = Callable[[pd.DataFrame], None]


def _keep(rows: pd.DataFrame) -> None:
    """For a caller that takes the rows itself."""


def delivery_to(out: str | Path | None, table: str | None) -> Delivery:
    """Writes to a file, or to a database's table. A place that cannot be used is refused now."""
    if out is None:
        return _keep
    if database_url(out):
        require_table(str(out), table)
        return partial(write_database, address=str(out), table=table)
    require_target(Path(out))
    return partial(write_table, path=out)


def export(
    dataset: Dataset,
    run: Run,
    index: IdIndex,
    options: ExportOptions,
    compute: Compute,
    tell: Reporter,
    deliver: Delivery = _keep,
) -> pd.DataFrame:
    """A forecast is recorded only once `deliver` has taken its rows."""
    forecast = run.record.forecast
    for name, value, is_allowed in (
        ("holdout", options.control_share, forecast and options.final),
        ("min_chance", options.cut.min_chance, forecast),
    ):
        if value is not None and not is_allowed:
            raise RecuncError(
                f"{option(name)} applies to a forecast that is sent. Add {option('horizon')} and "
                f"{option('final', True)}."
            )
    if options.only_items is not None and (forecast or not options.final):
        split = with_stock(run.spec.split, dataset, options.only_items)
        spec = run.spec.model_copy(update={"split": split}).with_current_features()
        run, _ = pipeline.run(dataset, spec, compute, tell)
        return export(
            dataset, run, index, replace(options, only_items=None), compute, tell, deliver
        )
    if forecast and options.final:
        return _send(dataset, run, index, options, tell, deliver)
    if forecast:
        batches = list(forecasts.past_batches(run, options))
    elif options.final:
        batches = [final.final_batch(dataset, run, index, options, compute, tell)]
    else:
        batches = [final.judged_batch(dataset, run, index, options)]
    deliver(table := export_rows(batches, index, options))
    return table


def _send(
    dataset: Dataset,
    run: Run,
    index: IdIndex,
    options: ExportOptions,
    tell: Reporter,
    deliver: Delivery,
) -> pd.DataFrame:
    table, sent, rows = forecasts.mailing(dataset, run, index, options)
    if options.cut.precision and (
        doubt := guarantee_doubt(forecasts.guarantee_records(run, index, options))
    ):
        tell(Progress(doubt, is_warning=True))
    deliver(table)
    if not dataset.store.entry(FOLDER, sent.id).exists():
        save_sent(dataset.store, sent, rows, log_fingerprint(dataset.events(), sent.start))
        update_track_record(dataset)  # a forecast from an earlier date may have its outcome
    return table


def update_track_record(dataset: Dataset) -> None:
    """Score the open forecasts that this log covers."""
    for sent in newly_scored(dataset):
        with suppress(RecuncError):  # a read-only cache must not stop an import
            save_sent(dataset.store, sent, *sent_tables(dataset.store, sent))


def reopen_track_record(dataset: Dataset) -> None:
    """Score again the forecasts that were scored with events which the dataset no longer has."""
    for sent in list_sent(dataset.store):
        if sent.dataset == dataset.name and sent.seen_until > (dataset.require_log().last or 0):
            reopened = sent.model_copy(update={"outcome": None, "seen_until": 0})
            save_sent(dataset.store, reopened, *sent_tables(dataset.store, sent))
    update_track_record(dataset)
