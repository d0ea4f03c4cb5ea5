"""Scoring sent mailings against a later log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile
from typing import Self

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, has_entries
from recunc_core.data.events import Events, purchase_kinds
from recunc_core.data.history import BacktestRules
from recunc_core.data.ids import folded, spelled_as
from recunc_core.data.reading.side_files import SideSource, read_sent, sent_dates
from recunc_core.data.times import DAY, Rolling, Window
from recunc_core.errors import RecuncError, option
from recunc_core.shop.forecast.buyers import paid_by_pair
from recunc_core.shop.forecast.intervals import PredictionInterval
from recunc_core.shop.mailing.effect import Effect, listed_customers, with_purchases
from recunc_core.shop.mailing.outcomes import Lift, Outcome, covers, has_begun
from recunc_core.shop.mailing.storage import (
    Sent,
    SentTables,
    damage_sentence,
    read_track_record,
    sent_tables,
)
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import Store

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


FEWEST_KNOWN = 0.02
"""A log of the window alone has few of the recipients, but not this few."""
SURELY_SOME = 20


@dataclass(frozen=True)
class Checked:
    window: Window
    outcome: Outcome
    has_record: bool
    """Without one, the range is a cautious guess, and any control group is unknown."""
    notes: dict[str, int]


def check_file(
    source: SideSource, dataset: Dataset, day_first: bool | None = None, until: int | None = None
) -> Checked:
    """`until` says that the log is complete up to then, though its last event is earlier."""
    rows, log = read_sent(source), _timed_events(dataset)
    ids = set(rows["forecast"]) - {""} if "forecast" in rows else set()
    if len(ids) > 1:
        raise RecuncError(f"The file holds {len(ids)} forecasts. Check one at a time.")
    track_record = read_track_record(dataset.store)
    record = next((sent for sent in track_record.mailings if sent.id in ids), None)
    if damaged := ids.intersection(track_record.damaged):
        raise RecuncError(damage_sentence(damaged.pop()))
    if missing := [name for name in ("from", "until", "chance") if name not in rows]:
        what = "chances" if missing == ["chance"] else "dates"
        raise RecuncError(
            f"The file has no {what}: its column '{missing[0]}' is missing, so it is not a "
            f"forecast. Export one with {option('final', True)} and {option('horizon')}."
        )
    window = record.window if record else Window(*sent_dates(rows, day_first))
    log = log.in_zone(record.timezone) if record else log
    tables = sent_tables(dataset.store, record) if record else None
    if tables and recognises(log, tables.fingerprint) is False:
        raise RecuncError(
            f"This forecast was made for other data: {dataset.name} lacks the events that it was "
            f"made from. Give that shop's log as {option('data')}."
        )
    distinct = rows.drop_duplicates(["user", "item"])
    _require_known(distinct, log, dataset.name)
    if tables and "kept_hit" in tables.rows:
        distinct = distinct.assign(kept_hit=kept_hits(distinct, tables.rows))
    guaranteed = (
        rows["promised"].max() if "promised" in rows else getattr(record, "guaranteed", None)
    )
    scorer = Scorer(dataset, log, window, record, tables, until)
    found = scorer.outcome(distinct, None if pd.isna(guaranteed) else guaranteed)
    if (
        not found.observed
        and found.predicted > SURELY_SOME
        and not found.partial
        and len(log.between(*window))
    ):
        raise RecuncError(
            f"Not one of the {found.predicted:,.0f} expected hits is in {dataset.name}, although "
            "it has events in that period. The file's ids probably belong to another dataset."
        )
    notes = {
        "repeated rows": len(rows) - len(distinct),
        "rows without a chance": len(distinct) - found.shown,
        "hits among rows without a chance": int(scorer.hits(distinct).sum()) - found.observed,
    }
    return Checked(window, found, record is not None, {k: n for k, n in notes.items() if n})


def _timed_events(dataset: Dataset) -> Events:
    if not dataset.has_times:
        cause = dataset.time_fault or f"Name their column with {option('time_column')}."
        raise RecuncError(f"A check needs the time of each event, and this log has none. {cause}")
    return dataset.events()


def _require_known(rows: pd.DataFrame, log: Events, name: str) -> None:
    for side, ids in (("user", log.user_ids), ("item", log.item_ids)):
        if (positions(rows[side], ids) >= 0).mean() < FEWEST_KNOWN:
            raise RecuncError(
                f"The file's {side}s, such as '{rows[side].iloc[0]}', are not those of {name}, "
                f"such as '{ids[0]}'. Check that the two belong together, and that no spreadsheet "
                "has changed the ids."
            )


def may_score(dataset: Dataset, sent: Sent) -> bool:
    """A record follows its own log through every change. Another log must reach as far."""
    log = dataset.log
    if not log or log.first is None or log.last is None or log.first >= sent.start:
        return False
    if dataset.name == (sent.scored_by[0] if sent.scored_by else sent.outcome and sent.dataset):
        return True
    needed = min(sent.seen_until, sent.end) if dataset.name == sent.dataset else sent.seen_until
    return log.last >= max(needed, sent.start)


def is_scored_by(dataset: Dataset, sent: Sent) -> bool:
    return bool(sent.scored_by and sent.scored_by[1] == dataset.require_log().fingerprint)


def rescored(
    dataset: Dataset, records: Sequence[Sent], until: int | None = None
) -> Iterator[tuple[Sent, SentTables]]:
    """Those that were made from an earlier part of this log, with the outcome that it shows."""
    events, about = cache(lambda zone: dataset.events().in_zone(zone)), dataset.require_log()
    for sent in records:
        tables = sent_tables(dataset.store, sent)
        if not recognises(log := events(sent.timezone), tables.fingerprint):
            continue
        outcome, scorer = None, Scorer(dataset, log, sent.window, sent, tables, until)
        if has_begun(log, sent.window) or (until or 0) >= sent.end:
            outcome = scorer.outcome(tables.rows[~tables.rows["control"]], sent.guaranteed)
        seen = {"seen_until": about.last, "scored_by": (dataset.name, about.fingerprint)}
        scored = sent.model_copy(update=seen | {"outcome": outcome})
        yield scored, tables._replace(customers=scorer.customers)


def anonymised(
    dataset: Dataset, log: Events, user: str, alias: str, copies: Sequence[str]
) -> Iterator[tuple[Sent, SentTables]]:
    """This log's records that name the user, with `alias` for them and their totals so far kept."""
    key, is_timed = folded(pd.Index([user]))[0], log.times is not None and dataset.log is not None

    def theirs(table: pd.DataFrame) -> "pd.Series[bool]":
        return pd.Series(folded(pd.Index(table["user"])) == key, table.index)

    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(user=table["user"].mask(theirs(table), alias))

    track_record = read_track_record(dataset.store)
    if track_record.damaged:
        raise RecuncError(f"A record that may name them cannot be read. {track_record.warnings[0]}")
    for sent in track_record.mailings:
        rows, fingerprint, customers = tables = sent_tables(dataset.store, sent)
        if not any(table is not None and theirs(table).any() for table in tables):
            continue
        scorer = Scorer(dataset, log.in_zone(sent.timezone), sent.window, sent, tables)
        if sent.dataset in copies or (is_timed and recognises(scorer.log, fingerprint)):
            if is_timed and (customers is None or "purchases" not in customers):
                customers = scorer.customers
            kept = (theirs(rows) & (is_timed and scorer.hits(rows))) | rows.get("kept_hit", False)
            if is_timed and sent.revenue:
                paid = np.where(theirs(rows), scorer.revenues(rows), rows.get("kept_revenue", 0))
                rows = rows.assign(kept_revenue=paid)
            rows = renamed(rows).assign(kept_hit=kept)
            fingerprint = fingerprint[~theirs(fingerprint)]
            yield (
                sent,
                SentTables(rows, fingerprint, None if customers is None else renamed(customers)),
            )


@dataclass(frozen=True)
class CampaignRecord:
    mailings: list[Sent]
    """The one that counts for each window."""
    pooled: list[Sent]
    """Those that the effect rests on: scored, and with the latest control group."""
    effects: list[Effect]
    """As it stood after each of those."""
    warnings: list[str]
    """They name the damaged records, any of which may be this campaign's."""

    @classmethod
    def of(cls, store: Store, campaign: str) -> Self:
        track_record = read_track_record(store)
        mailings = track_record.of_campaign(campaign)
        controlled = [sent for sent in mailings if sent.is_scored and sent.control_share][::-1]
        pooled = list(
            takewhile(lambda s: s.control_share == controlled[0].control_share, controlled)
        )
        so_far, effects = pd.DataFrame(), []
        for sent in reversed(pooled):
            so_far = pd.concat([so_far, sent_tables(store, sent).customers])
            effects.append(Effect.of(so_far))
        return cls(mailings, pooled[::-1], effects, track_record.warnings)

    @property
    def effect(self) -> Effect | None:
        return self.effects[-1] if self.effects else None

    @property
    def uplift(self) -> float | None:
        """The purchases that mail added for each hit expected. None until it clearly adds some."""
        added = self.effect and self.effect.purchases
        if not added or added.low <= 0:
            return None
        return added.estimate / sum(sent.predicted for sent in self.pooled)
