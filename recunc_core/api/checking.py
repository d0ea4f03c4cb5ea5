"""Looking back: at a sent file, at all sent forecasts, and at several runs side by side."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import pandas as pd

from recunc_core.api.loading import Data, Table, load
from recunc_core.api.result import Result
from recunc_core.data.windows import time_of
from recunc_core.errors import worded
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present import checks
from recunc_core.present.figures import check_figures
from recunc_core.progress import Reporter, silent
from recunc_core.serving.checks import check_file
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import Store
from recunc_core.store.sent import list_sent


def check(
    sent: Table,
    data: Data,
    *,
    until: str | date | None = None,
    day_first: bool | None = None,
    progress: Reporter = silent,
    **options: Any,
) -> dict[str, Any]:
    """Score an exported forecast against a later log, which `options` say how to read."""
    if not isinstance(data, Dataset):
        options["day_first"] = day_first
    dataset = load(data, progress=progress, **options)
    checked = check_file(
        sent, dataset, day_first, None if until is None else time_of(until, "until")
    )
    return check_figures(checked) | {"summary": worded(" ".join(checks.sentences_on(checked)))}


def track_record() -> pd.DataFrame:
    """A row for every forecast that was exported, with its outcome where a log has it."""
    return checks.record_table(list_sent(Store.default()))


def compare(results: Iterable[Result | Iterable[Result]], ap: APVariant = "hits") -> pd.DataFrame:
    """Each result against the first on its split: paired differences, with 95% intervals."""
    from recunc_core.present.pairing import paired_differences  # keeps plotly out of the worker

    flat = [one for each in results for one in ([each] if isinstance(each, Result) else each)]
    return paired_differences([result._run for result in flat], ap)
