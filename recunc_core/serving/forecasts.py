"""What a backtest has to export: its past windows' lists, or the next mailing with its record."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr

from recunc_core.arrays import Array
from recunc_core.data.ids import IdIndex, is_in
from recunc_core.data.windows import HOUR, iso
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.forecast import Forecast, WindowRecord
from recunc_core.evaluation.prediction_interval import CONFIDENCE
from recunc_core.identity import content_key
from recunc_core.seeds import random_for
from recunc_core.selection.guarantees import FromInterval, NoGuaranteeError
from recunc_core.serving.explanations import reasons
from recunc_core.serving.export import Batch, ExportOptions, export_rows
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import Run
from recunc_core.store.sent import Sent

POOR_RECORD = 0.2
"""A sound guarantee would be kept so seldom with no more than this chance."""


class GuaranteeRecord(NamedTuple):
    kept: int
    made: int
    is_what_if: bool
    """It applies today's stock or recipients to the past, and those are known with hindsight."""

    @property
    def is_poor(self) -> bool:
        return bool(self.made and bdtr(self.kept, self.made, CONFIDENCE) < POOR_RECORD)


def past_batches(run: Run, options: ExportOptions) -> Iterator[Batch]:
    """Each reported window is cut as it would have been at the time."""
    marks = {"what_if": True} if _is_what_if(run, options) else {}
    for window, lists in zip(_forecast(run).windows, run.judged, strict=True):
        columns = {"basis": "backtest"} | _period(window) | marks
        yield Batch(lists, FromInterval(window.interval), lambda rows, places, own=columns: own)  # type: ignore[misc]


def next_batch(run: Run, window: WindowRecord, index: IdIndex, options: ExportOptions) -> Batch:
    """The control group is a share of the recipients, drawn anew for each window."""
    random = random_for("control group", run.spec.seed, abs(window.start) // HOUR)
    drawn = random.permutation(np.flatnonzero(options.recipients(run.lists, index)))
    control = np.zeros(index.shape[0], bool)
    control[drawn[: round((options.control_share or 0) * len(drawn))]] = True

    def columns(rows: Array, places: Array) -> dict[str, Any]:
        why = reasons(run, rows, places).array
        return {"reason": why, "basis": "forecast", **_period(window), "control": control[rows]}

    return Batch(run.lists, FromInterval(window.interval), columns, control)


def guarantee_records(run: Run, index: IdIndex, options: ExportOptions) -> list[GuaranteeRecord]:
    """How the same guarantee did in the reported windows: for everybody, then for these users."""
    records = []
    for users in (None, options.only_users)[: 1 + (options.only_users is not None)]:
        asked, rates = replace(options, only_users=users), []
        for batch in past_batches(run, asked):
            with suppress(NoGuaranteeError):
                rates.append(batch.lists.outcomes[0][batch.shown(index, asked)].mean())
        kept = sum(rate >= options.cut.precision for rate in rates)
        records.append(GuaranteeRecord(kept, len(rates), _is_what_if(run, asked)))
    return records


def _is_what_if(run: Run, options: ExportOptions) -> bool:
    return run.spec.split.has_stock or options.only_users is not None


def mailing(
    dataset: Dataset, run: Run, index: IdIndex, options: ExportOptions
) -> tuple[pd.DataFrame, Sent, pd.DataFrame]:
    """The rows to send; and for the track record, the forecast and its rows with any controls."""
    if not (window := _forecast(run).upcoming):
        raise RecuncError(
            f"All these lists have their outcome already. Add the next ones with {option('lists')}."
        )
    table, cut = export_rows([next_batch(run, window, index, options)], index, options), options.cut
    rows = table[["user", "item", "chance", "control"]]
    table = table[~rows["control"]].drop(columns="control")
    shown, predicted = len(table), table["chance"].astype(float).sum()
    # A row without a chance cannot be part of a guarantee, or reach a least chance.
    if options.only_users is not None and not (cut.precision or cut.min_chance):
        is_known = is_in(options.only_users, index.user_ids[run.user_support > 0])
        strangers = _fallback_lists(run, index, options.only_users[~is_known])
        table = pd.concat([table, strangers.assign(**_period(window))])
    if table.empty:
        raise RecuncError("Nothing is left to send. Allow more users, or a lower chance.")
    content = hashlib.sha256(pd.util.hash_pandas_object(rows, index=False).to_numpy().data)
    sent = Sent(
        id="F" + content_key(content.hexdigest(), window.start, window.end, cut.precision)[:11],
        dataset=dataset.name,
        method=run.record.lists_name or run.spec.model_type.label,
        exported=time.time(),
        start=window.start,
        end=window.end,
        shown=shown,
        predicted=predicted,
        interval=window.interval,
        guaranteed=cut.precision,
        target=run.spec.split.target,
        filters=dataset.require_log().filters,
        timezone=dataset.timezone,
    )
    marks = {"promised": cut.precision} if cut.precision else {}
    return table.reset_index(drop=True).assign(**marks, forecast=sent.id), sent, rows


def _fallback_lists(run: Run, index: IdIndex, users: "pd.Index[str]") -> pd.DataFrame:
    """What is trending. No chance is stated: a log has no record of strangers who did not buy."""
    one = pd.DataFrame(
        {
            "rank": np.arange(1, len(run.fallback) + 1),
            "item": index.item_ids[run.fallback],
            "title": index.item_names[run.fallback],
        }
    )
    lists = pd.DataFrame({"user": users}).merge(one, how="cross")
    return lists.assign(badge="High", repeat=False, reason="trending", basis="fallback")


def _forecast(run: Run) -> Forecast:
    assert run.record.forecast is not None
    return run.record.forecast


def _period(window: WindowRecord) -> dict[str, Any]:
    return {"from": iso(window.start), "until": iso(window.end)}
