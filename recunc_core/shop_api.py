"""The public functions for a shop: its campaigns, their track record, and its log."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from recunc_core.api import load, run
from recunc_core.data.times import time_of
from recunc_core.errors import RecuncError, option
from recunc_core.exporting.files import Destination
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.shop.mailing.results import campaign_figures, record_table
from recunc_core.shop.mailing.scoring import check_file, update_track_record
from recunc_core.shop.mailing.sending import METHOD, describe_mailing, export_mailing
from recunc_core.shop.mailing.spec import ID_LISTS, OPTIONS, MailingSpec
from recunc_core.shop.mailing.storage import (
    campaign_lock,
    find_campaign,
    read_track_record,
    stored_campaign,
)
from recunc_core.shop.orders.extending import undo_extension
from recunc_core.storage.datasets import Dataset, named_dataset, named_entry
from recunc_core.storage.entries import Store
from recunc_core.storage.importing import Data, Table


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
    """Forecast a campaign's next window, and write its mailing.

    Parameters
    ----------
    campaign : its name. Its first mailing needs `data` and `horizon`.
    out, table : a file; or a database's URL and a table. Without `out`, nothing is stored.
    data, until, lists, device, scheduler, progress : as for `run`.
    preview, per_user : as for `Result.lists`.
    **changes : keywords of `run` and `Result.lists` that replace the stored ones. None unsets one.

    Returns
    -------
    The file's rows, described in `attrs["summary"]`.

    Examples
    --------
    >>> recunc.export("weekly", "sent.csv", data="orders", horizon="7d")  # doctest: +SKIP
    """
    known = {*METHOD, *OPTIONS, *ID_LISTS}.union(*ID_LISTS.values())
    for name in changes:
        if name not in known:
            raise RecuncError(f"A campaign has no {option(name)}.")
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
            seeds=None,
            **_changed_method(stored.method, changes),
            only_items=spec.ids("only_items"),
            until=until,
            lists=lists,
            device=device,
            scheduler=scheduler,
            progress=progress,
        )
        for warning in result.presenter.warnings(dataset):
            progress(Progress(warning, is_warning=True))
        return export_mailing(
            result.mailing_pool, spec, destination, progress, preview=preview, per_user=per_user
        )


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
    """Score a mailing's file, or a whole campaign, against the orders that followed.

    Parameters
    ----------
    sent, data : the file that was sent, and a log that covers its window.
    campaign : a campaign's name, in place of `sent`.
    until : says that the log is complete up to this date.
    day_first, progress, **options : how to read the files, as for `load`.

    Returns
    -------
    What the command `check` prints in JSON.

    Examples
    --------
    >>> print(recunc.check(campaign="weekly")["summary"])  # doctest: +SKIP
    """
    if (sent is None) == (campaign is None):
        raise RecuncError(f"Check either a file that was sent, or a {option('campaign')}.")
    store = Store.default()
    end = None if until is None else time_of(until, "until")
    if campaign is not None:
        own = find_campaign(store, campaign).dataset
        if data is not None or named_entry(store, own):
            data = campaign_data(store, campaign, data)
    if not isinstance(data, Dataset):
        options["day_first"] = day_first
    dataset = None if data is None else load(data, progress=progress, **options)
    if dataset and end is not None:
        update_track_record(dataset, end, progress)
    if campaign is not None:
        return campaign_figures(store, campaign)
    if dataset is None or sent is None:
        raise RecuncError(f"Name the log that covers the forecast's window with {option('data')}.")
    return check_file(sent, dataset, day_first, end)


def track_record(*, progress: Reporter = silent) -> pd.DataFrame:
    """Return a row for every mailing that was sent, with its outcome where a log has it.

    A record that cannot be read has the verdict `damaged`, and `progress` gets a warning.

    >>> still_open = recunc.track_record().query("verdict == 'open'")
    """
    record = read_track_record(Store.default())
    for warning in record.warnings:
        progress(Progress(warning, is_warning=True))
    return record_table(record)


def undo(data: str | Dataset) -> Dataset:
    """Take back the latest extension of the stored dataset `data`, and return it as it was.

    >>> recunc.undo("orders")  # doctest: +SKIP
    """
    dataset = undo_extension(Store.default(), data if isinstance(data, str) else data.name)
    update_track_record(dataset)
    return dataset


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
