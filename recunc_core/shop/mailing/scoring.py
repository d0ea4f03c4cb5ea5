"""Scoring mailings against a later log: a sent file, or those in the track record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix
from recunc_core.data.events import Events, purchase_kinds
from recunc_core.data.history import BacktestRules
from recunc_core.data.ids import folded, spelled_as
from recunc_core.data.reading.lists import read_sent, sent_dates
from recunc_core.data.reading.sources import Source
from recunc_core.data.times import DAY, Rolling, Window
from recunc_core.errors import RecuncError, option
from recunc_core.present.numbers import period
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.shop.forecast.buyers import paid_by_pair
from recunc_core.shop.forecast.intervals import PredictionInterval
from recunc_core.shop.mailing.effect import Effect, listed_customers, with_purchases
from recunc_core.shop.mailing.outcomes import Lift, Outcome, covers, has_begun
from recunc_core.shop.mailing.results import outcome_figures
from recunc_core.shop.mailing.storage import (
    Sent,
    SentTables,
    read_track_record,
    sent_content,
    sent_tables,
)
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.sending import changing_record

FINGERPRINT_EVENTS = 200
FEWEST_KNOWN = 0.02
"""A log of the window alone has few of the recipients, but not this few."""
SURELY_SOME = 20


@dataclass(frozen=True, eq=False)
class Scorer:
    """One window of a log, and the record of the forecast for it if there is one."""

    dataset: Dataset
    log: Events
    """On the clock of the window."""
    window: Window
    until: int | None = None
    sent: Sent | None = None
    tables: SentTables | None = None

    @classmethod
    def of(cls, dataset: Dataset, log: Events, sent: Sent, until: int | None = None) -> Self:
        return cls(dataset, log, sent.window, until, sent, sent_tables(dataset.store, sent))

    @cached_property
    def rules(self) -> BacktestRules:
        dataset = self.dataset
        sent = self.sent
        target = sent.target if sent else dataset.target or purchase_kinds(dataset.kinds)
        filters = sent.filters if sent and dataset.has_ratings else dataset.require_log().filters
        return BacktestRules(Rolling(horizon=self.window.end - self.window.start), target, filters)

    @cached_property
    def customers(self) -> pd.DataFrame | None:
        """The mailing's participants, with what they bought. None without a control group."""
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
        """Mark the rows whose user took their item."""
        bought = self._at_rows(self._purchases.pairs(), rows) > 0
        return np.asarray(bought | rows.get("kept_hit", False))

    def revenues(self, rows: pd.DataFrame) -> Array:
        """Return what each row's user paid for its item."""
        paid = np.zeros(len(rows))
        if self._purchases.revenue is not None:
            paid = self._at_rows(paid_by_pair(self._purchases), rows)
        return np.asarray(paid + rows.get("kept_revenue", 0))

    def outcome(self, rows: pd.DataFrame, guaranteed: float | None) -> Outcome:
        """Score the rows that went out."""
        sent = self.sent
        controls = None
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
        if sent and not sent.gives_range:
            found = found.model_copy(update={"low": None, "high": None})
        # Rows that were removed from a file were not removed at random.
        if not (sent and self.tables and found.shown == sent.shown):
            return found
        lift = None if self.customers is None else Lift.of(Effect.of(self.customers))
        revenue = None
        if sent.revenue and self.log.prices is not None:
            paid = self.revenues(self.tables.rows.query("chance.notna() and not control"))
            revenue = sent.revenue.model_copy(update={"observed": float(paid.sum())})
        return found.model_copy(update={"lift": lift, "revenue": revenue})

    @cached_property
    def _purchases(self) -> Events:
        return self.rules.hits_among(self.log.between(*self.window))

    def _at_rows(self, pairs: Matrix, rows: pd.DataFrame) -> Array:
        users = _positions(rows["user"], self.log.user_ids)
        items = _positions(rows["item"], self.log.item_ids)
        known = (users >= 0) & (items >= 0)
        values = np.zeros(len(rows))
        if known.any():
            values[known] = pairs[users[known], items[known]]
        return values


def log_fingerprint(log: Events, start: int) -> pd.DataFrame:
    """Return the last events before `start`, by which a later export of the log is known."""
    before = log.between(-np.inf, start)
    assert before.times is not None
    return _as_rows(before.where(np.argsort(before.times, kind="stable")[-FINGERPRINT_EVENTS:]))


def recognises(log: Events, fingerprint: pd.DataFrame) -> bool | None:
    """Return whether the log has those events, in any time zone; None if it starts later."""
    assert log.times is not None
    if log.times.min() > fingerprint["time"].min():
        return None
    then = _as_rows(log.between(fingerprint["time"].min() - DAY, fingerprint["time"].max() + DAY))
    known = fingerprint.merge(then[["user", "item"]].drop_duplicates())
    return len(known) > len(fingerprint) / 2


def check_file(
    source: Source, dataset: Dataset, day_first: bool | None = None, until: int | None = None
) -> dict[str, Any]:
    """Return a sent file's outcome as JSON values. `until` says how far the log is complete."""
    rows = read_sent(source)
    if not dataset.has_times:
        cause = dataset.time_fault or f"Name their column with {option('time_column')}."
        raise RecuncError(f"A check needs the time of each event, and this log has none. {cause}")
    ids = set(rows["forecast"]) - {""} if "forecast" in rows else set()
    if len(ids) > 1:
        raise RecuncError(f"The file holds {len(ids)} forecasts. Check one at a time.")
    track_record = read_track_record(dataset.store)
    record = next((sent for sent in track_record.mailings if sent.id in ids), None)
    if damaged := ids.intersection(track_record.damaged):
        raise RecuncError(track_record.warnings[track_record.damaged.index(damaged.pop())])
    if missing := [name for name in ("from", "until", "chance") if name not in rows]:
        what = "chances" if missing == ["chance"] else "dates"
        raise RecuncError(
            f"The file has no {what}: its column '{missing[0]}' is missing, so it is not a "
            f"forecast. Export one with {option('final', True)} and {option('horizon')}."
        )
    if record:
        scorer = Scorer.of(dataset, dataset.events().in_zone(record.timezone), record, until)
    else:
        scorer = Scorer(dataset, dataset.events(), Window(*sent_dates(rows, day_first)), until)
    log, window, tables = scorer.log, scorer.window, scorer.tables
    if tables and recognises(log, tables.fingerprint) is False:
        raise RecuncError(
            f"This forecast was made for other data: {dataset.name} lacks the events that it was "
            f"made from. Give that shop's log as {option('data')}."
        )
    distinct = rows.drop_duplicates(["user", "item"])
    _require_known(distinct, log, dataset.name)
    if tables and "kept_hit" in tables.rows:
        distinct = distinct.assign(kept_hit=_forgotten_hits(distinct, tables.rows))
    guaranteed = record.guaranteed if record else None
    if "promised" in rows:
        guaranteed = rows["promised"].max()
    found = scorer.outcome(distinct, None if pd.isna(guaranteed) else guaranteed)
    expects_hits = found.predicted > SURELY_SOME and not found.partial
    if expects_hits and not found.observed and len(log.between(*window)):
        raise RecuncError(
            f"Not one of the {found.predicted:,.0f} expected hits is in {dataset.name}, although "
            "it has events in that period. The file's ids probably belong to another dataset."
        )
    notes = {
        "repeated rows": len(rows) - len(distinct),
        "rows without a chance": len(distinct) - found.shown,
        "hits among rows without a chance": int(scorer.hits(distinct).sum()) - found.observed,
    }
    figures = outcome_figures(window, found, {name: n for name, n in notes.items() if n})
    if not record:
        figures["summary"] += " This cache has no record of the forecast, so the range is a guess."
    return figures


def update_track_record(
    dataset: Dataset, until: int | None = None, progress: Reporter = silent
) -> None:
    """Score the mailings that this log has news of. `until` says how far it is complete."""
    try:
        if _due(dataset, until):
            with changing_record(dataset.store):
                log_in_zone = cache(dataset.events().in_zone)
                for sent in _due(dataset, until):
                    scorer = Scorer.of(dataset, log_in_zone(sent.timezone), sent, until)
                    _rescore(scorer, progress)
    except RecuncError as error:  # the import or the send that asked has worked, and must say so
        progress(Progress(f"The track record was not updated. {error.message}", is_warning=True))


def anonymised(
    dataset: Dataset, log: Events, user: str, alias: str, copies: Sequence[str]
) -> Iterator[tuple[Sent, SentTables]]:
    """Yield this log's records that name the user, with `alias` for them and their totals kept."""
    key = folded(pd.Index([user]))[0]
    is_timed = log.times is not None and dataset.log is not None

    def theirs(table: pd.DataFrame) -> "pd.Series[bool]":
        return pd.Series(folded(pd.Index(table["user"])) == key, table.index)

    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(user=table["user"].mask(theirs(table), alias))

    track_record = read_track_record(dataset.store)
    if track_record.damaged:
        raise RecuncError(f"A record that may name them cannot be read. {track_record.warnings[0]}")
    for sent in track_record.mailings:
        tables = sent_tables(dataset.store, sent)
        if not any(table is not None and theirs(table).any() for table in tables):
            continue
        rows, fingerprint, customers = tables
        scorer = Scorer(dataset, log.in_zone(sent.timezone), sent.window, None, sent, tables)
        if not (sent.dataset in copies or (is_timed and recognises(scorer.log, fingerprint))):
            continue
        kept_hits = rows.get("kept_hit", False)
        if is_timed:
            kept_hits = kept_hits | (theirs(rows) & scorer.hits(rows))
            if customers is None or "purchases" not in customers:
                customers = scorer.customers
            if sent.revenue:
                paid = np.where(theirs(rows), scorer.revenues(rows), rows.get("kept_revenue", 0))
                rows = rows.assign(kept_revenue=paid)
        rows = renamed(rows).assign(kept_hit=kept_hits)
        if customers is not None:
            customers = renamed(customers)
        yield sent, SentTables(rows, fingerprint[~theirs(fingerprint)], customers)


def _forgotten_hits(rows: pd.DataFrame, recorded: pd.DataFrame) -> Array:
    """Mark a file's hits of forgotten users. The record has them by item and chance."""
    marks = np.zeros(len(rows), bool)
    is_unrecorded = ~rows["user"].isin(recorded["user"])
    for item, chance in recorded.loc[recorded["kept_hit"], ["item", "chance"]].to_numpy():
        marks |= is_unrecorded & (rows["item"] == item) & np.isclose(rows["chance"], chance, 1e-3)
    return np.asarray(marks)


def _positions(ids: "pd.Series[str]", known: "pd.Index[str]") -> Array:
    """Return where the ids are, or −1, even if a spreadsheet dropped their leading zeros."""
    bare = pd.Series(np.arange(len(known)), known.str.replace(r"^0+(\d+)$", r"\1", regex=True))
    loosely = bare[~bare.index.duplicated(keep=False)].reindex(ids, fill_value=-1).to_numpy()
    exactly = known.get_indexer(spelled_as(pd.Index(ids), known))
    return np.where(exactly >= 0, exactly, loosely)


def _as_rows(events: Events) -> pd.DataFrame:
    return events.frame()[["user", "item"]].assign(time=events.times)


def _require_known(rows: pd.DataFrame, log: Events, name: str) -> None:
    for side, ids in (("user", log.user_ids), ("item", log.item_ids)):
        if (_positions(rows[side], ids) >= 0).mean() < FEWEST_KNOWN:
            raise RecuncError(
                f"The file's {side}s, such as '{rows[side].iloc[0]}', are not those of {name}, "
                f"such as '{ids[0]}'. Check that the two belong together, and that no spreadsheet "
                "has changed the ids."
            )


def _due(dataset: Dataset, until: int | None) -> list[Sent]:
    """Return the mailings whose outcome this log may change."""
    due = []
    for sent in read_track_record(dataset.store).mailings:
        if _may_score(dataset, sent):
            _, fingerprint = sent.scored_by or (None, None)
            may_complete = until is not None and not sent.is_scored
            if may_complete or fingerprint != dataset.require_log().fingerprint:
                due.append(sent)
    return due


def _may_score(dataset: Dataset, sent: Sent) -> bool:
    """Let a record follow the log that scored it through every change. Others must reach as far."""
    log = dataset.log
    if not log or log.first is None or log.last is None or log.first >= sent.start:
        return False
    scored_by, _ = sent.scored_by or (sent.dataset if sent.outcome else None, None)
    if dataset.name == scored_by:
        return True
    needed = min(sent.seen_until, sent.end) if dataset.name == sent.dataset else sent.seen_until
    return log.last >= max(needed, sent.start)


def _rescore(scorer: Scorer, progress: Reporter) -> None:
    """Store the outcome that the log shows, if the mailing was made from an earlier part of it."""
    dataset, sent, tables = scorer.dataset, scorer.sent, scorer.tables
    assert sent is not None
    assert tables is not None
    if not recognises(scorer.log, tables.fingerprint):
        return
    outcome = None
    if has_begun(scorer.log, sent.window) or (scorer.until or 0) >= sent.end:
        outcome = scorer.outcome(tables.rows[~tables.rows["control"]], sent.guaranteed)
    is_news = _result(outcome) != _result(sent.outcome)
    if is_news or sent.scored_by or not sent.outcome:  # an earlier format stays as it is
        log = dataset.require_log()
        seen = {"seen_until": log.last, "scored_by": (dataset.name, log.fingerprint)}
        scored = sent.model_copy(update=seen | {"outcome": outcome})
        sent_content(dataset.store, scored, tables._replace(customers=scorer.customers)).write()
    if is_news and outcome and not sent.is_replaced:
        news = f"The mailing for {period(*sent.window)} is scored: {outcome.sentence}"
        progress(Progress(news, is_news=True))


def _result(found: Outcome | None) -> tuple[object, ...] | None:
    return (found.observed, found.partial, found.lift and found.lift.extra_hits) if found else None
