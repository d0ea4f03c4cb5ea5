"""What a later log shows of rows that were sent: their hits, and all that their users bought."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, has_entries
from recunc_core.calibration.spending import paid_by_pair
from recunc_core.data.coverage import covers
from recunc_core.data.events import Events
from recunc_core.data.history import BacktestRules
from recunc_core.data.ids import spelled_as
from recunc_core.data.kinds import purchase_kinds
from recunc_core.data.windows import DAY, Rolling, Window
from recunc_core.evaluation.effect import Effect
from recunc_core.evaluation.outcome import Lift, Outcome
from recunc_core.evaluation.prediction_interval import PredictionInterval
from recunc_core.serving.customers import listed_customers, with_purchases
from recunc_core.store.datasets import Dataset
from recunc_core.store.sent import Sent, SentTables

FINGERPRINT_EVENTS = 200


@dataclass(frozen=True, eq=False)
class Scorer:
    """One window of a log, and the record of the forecast for it if there is one."""

    dataset: Dataset
    log: Events
    """On the clock of the window."""
    window: Window
    sent: Sent | None = None
    tables: SentTables | None = None
    until: int | None = None

    @cached_property
    def rules(self) -> BacktestRules:
        dataset, sent = self.dataset, self.sent
        target = dataset.target or (sent.target if sent else purchase_kinds(dataset.kinds))
        filters = sent.filters if sent and dataset.has_ratings else dataset.require_log().filters
        return BacktestRules(Rolling(horizon=self.window.end - self.window.start), target, filters)

    @cached_property
    def customers(self) -> pd.DataFrame | None:
        """With what they bought. None without a control group."""
        if not (self.sent and self.tables):
            return None
        customers = self.tables.customers
        if customers is None:  # a record of cache format 2 has only its rows
            if not self.tables.rows["control"].any():
                return None
            customers = listed_customers(self.tables.rows)
        inside = self.log.between(self.window.start + self.sent.overlap, self.window.end)
        return with_purchases(customers, self.rules.hits_among(inside))

    def hits(self, rows: pd.DataFrame) -> Array:
        log = self.log
        users, items = positions(rows["user"], log.user_ids), positions(rows["item"], log.item_ids)
        bought = self.rules.outcomes(log, self.window, log)
        hits = has_entries(bought, users.clip(0), items.clip(0)) & (users >= 0) & (items >= 0)
        return np.asarray(hits | rows["kept_hit"].to_numpy() if "kept_hit" in rows else hits)

    def revenues(self, rows: pd.DataFrame) -> Array:
        """What each row's user paid for its item."""
        log, lines = self.log, self.rules.hits_among(self.log.between(*self.window))
        users, items = positions(rows["user"], log.user_ids), positions(rows["item"], log.item_ids)
        paid = np.zeros(len(rows))
        if lines.revenue is not None and (known := (users >= 0) & (items >= 0)).any():
            paid[known] = paid_by_pair(lines)[users[known], items[known]]
        return np.asarray(paid + rows.get("kept_revenue", 0))

    def outcome(self, rows: pd.DataFrame, guaranteed: float | None) -> Outcome:
        """Of the rows that went out."""
        sent, controls = self.sent, None
        if sent and self.tables and (sent.campaign or self.customers is not None):
            controls = self.tables.rows[self.tables.rows["control"]]
            controls = controls.assign(hit=self.hits(controls))
        found = Outcome.of(
            rows.assign(hit=self.hits(rows)),
            sent.interval if sent else PredictionInterval(),
            guaranteed,
            partial=not covers(self.log, self.window, self.until),
            controls=controls,
        )
        # Rows that were removed from a file were not removed at random.
        if not (sent and self.tables and found.shown == sent.shown):
            return found
        lift = None if self.customers is None else Lift.of(Effect.of(self.customers))
        revenue = None
        if sent.revenue and self.log.prices is not None:
            forecast = self.tables.rows.query("chance.notna() and not control")
            revenue = sent.revenue.model_copy(
                update={"observed": float(self.revenues(forecast).sum())}
            )
        return found.model_copy(update={"lift": lift, "revenue": revenue})


def kept_hits(rows: pd.DataFrame, recorded: pd.DataFrame) -> Array:
    """A sent file still names a forgotten user. The record knows their hits by item and chance."""
    marks = np.zeros(len(rows), bool)
    is_unrecorded = ~rows["user"].isin(recorded["user"])
    for item, chance in recorded.loc[recorded["kept_hit"], ["item", "chance"]].to_numpy():
        marks |= is_unrecorded & (rows["item"] == item) & np.isclose(rows["chance"], chance, 1e-3)
    return np.asarray(marks)


def positions(ids: "pd.Series[str]", known: "pd.Index[str]") -> Array:
    """A spreadsheet drops the zeros in front of an id."""
    bare = pd.Series(np.arange(len(known)), known.str.replace(r"^0+(\d+)$", r"\1", regex=True))
    loosely = bare[~bare.index.duplicated(keep=False)].reindex(ids, fill_value=-1).to_numpy()
    exactly = known.get_indexer(spelled_as(pd.Index(ids), known))
    return np.where(exactly >= 0, exactly, loosely)


def log_fingerprint(log: Events, start: int) -> pd.DataFrame:
    before = log.between(-np.inf, start)
    assert before.times is not None
    return _as_rows(before.where(np.argsort(before.times, kind="stable")[-FINGERPRINT_EVENTS:]))


def recognises(log: Events, fingerprint: pd.DataFrame) -> bool | None:
    """None where the log starts after them. Two exports may differ in their time zone."""
    assert log.times is not None
    if log.times.min() > fingerprint["time"].min():
        return None
    then = _as_rows(log.between(fingerprint["time"].min() - DAY, fingerprint["time"].max() + DAY))
    known = fingerprint.merge(then[["user", "item"]].drop_duplicates())
    return len(known) > len(fingerprint) / 2


def _as_rows(events: Events) -> pd.DataFrame:
    return events.frame()[["user", "item"]].assign(time=events.times)
