"""Looking back: at a sent file, at all sent forecasts, and at several runs side by side."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import pandas as pd

from recunc_core.api.campaigns import campaign_data
from recunc_core.api.loading import Data, Table, load
from recunc_core.api.record import update_track_record
from recunc_core.api.result import Result
from recunc_core.data.windows import time_of
from recunc_core.errors import RecuncError, option, worded
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present import checks
from recunc_core.present.campaigns import campaign_figures, campaign_sentences
from recunc_core.present.figures import check_figures
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.serving.checks import check_file
from recunc_core.serving.record import CampaignRecord
from recunc_core.store.campaigns import find_campaign
from recunc_core.store.datasets import Dataset, named_entry
from recunc_core.store.entries import Store
from recunc_core.store.sent import read_track_record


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
    return check_figures(checked) | {"summary": worded(" ".join(checks.sentences_on(checked)))}


def track_record(*, progress: Reporter = silent) -> pd.DataFrame:
    """Return a row for every forecast that was sent, with its outcome where a log has it.

    A record that cannot be read has only its id and the verdict `damaged`, and gets a warning.
    """
    record = read_track_record(Store.default())
    for warning in record.warnings:
        progress(Progress(warning, is_warning=True))
    return checks.record_table(record.mailings, record.damaged)


def compare(results: Iterable[Result | Iterable[Result]], ap: APVariant = "hits") -> pd.DataFrame:
    """Each result against the first on its split: paired differences, with 95% intervals."""
    from recunc_core.present.pairing import paired_differences  # keeps plotly out of the worker

    flat = [one for each in results for one in ([each] if isinstance(each, Result) else each)]
    return paired_differences([result._run for result in flat], ap)
