"""Scoring sent lists against a later log, and the track record's forecasts too."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, has_entries
from recunc_core.data.events import Events
from recunc_core.data.history import BacktestRules
from recunc_core.data.ids import folded, spelled_as
from recunc_core.data.kinds import purchase_kinds
from recunc_core.data.windows import DAY, Rolling, Window
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.outcome import Lift, Outcome
from recunc_core.evaluation.prediction_interval import PredictionInterval
from recunc_core.reading.lists import read_sent, sent_dates
from recunc_core.reading.side_files import SideSource
from recunc_core.store.datasets import Dataset
from recunc_core.store.entries import DamagedEntryError
from recunc_core.store.sent import Sent, list_sent, sent_tables

FINGERPRINT_EVENTS = 200
FEWEST_KNOWN = 0.02
"""A log of the window alone has few of the recipients, but not this few."""
SURELY_SOME = 20
FORGOTTEN = "forgotten user"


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
    record = next((sent for sent in list_sent(dataset.store) if sent.id in ids), None)
    if missing := [name for name in ("from", "until", "chance") if name not in rows]:
        what = "chances" if missing == ["chance"] else "dates"
        raise RecuncError(
            f"The file has no {what}: its column '{missing[0]}' is missing, so it is not a "
            f"forecast. Export one with {option('final', True)} and {option('horizon')}."
        )
    window = Window(record.start, record.end) if record else Window(*sent_dates(rows, day_first))
    log = log.in_zone(record.timezone) if record else log
    recorded, fingerprint = sent_tables(dataset.store, record) if record else (None, None)
    if fingerprint is not None and _recognises(log, fingerprint) is False:
        raise RecuncError(
            f"This forecast was made for other data: {dataset.name} lacks the events that it was "
            f"made from. Give that shop's log as {option('data')}."
        )
    distinct = rows.drop_duplicates(["user", "item"])
    if recorded is not None and "kept_hit" in recorded:
        distinct = distinct.assign(kept_hit=_kept_hits(distinct, recorded))
    rules = _rules(dataset, window, record)
    scored = distinct.assign(hit=_hits(distinct, log, rules, window, dataset.name))
    guaranteed = (
        rows["promised"].max() if "promised" in rows else getattr(record, "guaranteed", None)
    )
    partial = _is_partial(log, window, until)
    found = Outcome.of(
        scored,
        record.interval if record else PredictionInterval(),
        None if pd.isna(guaranteed) else guaranteed,
        partial=partial,
    )
    if (
        not found.observed
        and found.predicted > SURELY_SOME
        and not partial
        and len(log.between(*window))
    ):
        raise RecuncError(
            f"Not one of the {found.predicted:,.0f} expected hits is in {dataset.name}, although "
            "it has events in that period. The file's ids probably belong to another dataset."
        )
    if recorded is not None:
        found = _with_lift(found, recorded, log, rules, window)
    notes = {
        "repeated rows": len(rows) - len(distinct),
        "rows without a chance": len(distinct) - found.shown,
        "hits among rows without a chance": int(scored["hit"].sum()) - found.observed,
    }
    return Checked(window, found, record is not None, {k: n for k, n in notes.items() if n})


def newly_scored(dataset: Dataset) -> Iterator[Sent]:
    """The open forecasts that were made from an earlier part of this log, with their outcomes."""
    first, last = (dataset.log.first, dataset.log.last) if dataset.log else (None, None)
    if first is None or last is None:
        return
    events = cache(lambda zone: dataset.events().in_zone(zone))
    for sent in list_sent(dataset.store):
        if not (first < sent.start <= last and sent.seen_until < min(last, sent.end)):
            continue
        try:
            rows, fingerprint = sent_tables(dataset.store, sent)
        except DamagedEntryError:  # the cache's inventory reports it
            continue
        if _recognises(log := events(sent.timezone), fingerprint):
            window = Window(sent.start, sent.end)
            rules, out = _rules(dataset, window, sent), rows[~rows["control"]]
            scored, partial = (
                out.assign(hit=_hits(out, log, rules, window)),
                _is_partial(log, window),
            )
            found = Outcome.of(scored, sent.interval, sent.guaranteed, partial=partial)
            found = _with_lift(found, rows, log, rules, window)
            yield sent.model_copy(update={"outcome": found, "seen_until": last})


def anonymised(
    sent: Sent, dataset: Dataset, log: Events, user: str, *, is_own: bool
) -> tuple[Sent, pd.DataFrame, pd.DataFrame] | None:
    """A record of this log with a number for the user, and their hits so far kept.

    None if it does not name them, or is another log's.
    """
    rows, fingerprint = sent_tables(dataset.store, sent)
    key = folded(pd.Index([user]))[0]
    theirs, in_fingerprint = (folded(pd.Index(t["user"])) == key for t in (rows, fingerprint))
    if not (theirs.any() or in_fingerprint.any()):
        return None
    log, is_timed = log.in_zone(sent.timezone), log.times is not None and dataset.log is not None
    if not (is_own or (is_timed and _recognises(log, fingerprint))):
        return None
    window, kept = Window(sent.start, sent.end), rows.get("kept_hit", False)
    hits = is_timed and _hits(rows, log, _rules(dataset, window, sent), window)
    alias = f"{FORGOTTEN} {rows['user'][rows['user'].str.startswith(FORGOTTEN)].nunique() + 1}"
    rows = rows.assign(user=rows["user"].mask(theirs, alias), kept_hit=(theirs & hits) | kept)
    return sent, rows, fingerprint[~in_fingerprint]


def log_fingerprint(log: Events, start: int) -> pd.DataFrame:
    before = log.between(-np.inf, start)
    assert before.times is not None
    return _as_rows(before.where(np.argsort(before.times, kind="stable")[-FINGERPRINT_EVENTS:]))


def _as_rows(events: Events) -> pd.DataFrame:
    return events.frame()[["user", "item"]].assign(time=events.times)


def _recognises(log: Events, fingerprint: pd.DataFrame) -> bool | None:
    """None where the log starts after them. Two exports may differ in their time zone."""
    assert log.times is not None
    if log.times.min() > fingerprint["time"].min():
        return None
    then = _as_rows(log.between(fingerprint["time"].min() - DAY, fingerprint["time"].max() + DAY))
    known = fingerprint.merge(then[["user", "item"]].drop_duplicates())
    return len(known) > len(fingerprint) / 2


def _timed_events(dataset: Dataset) -> Events:
    if not dataset.has_times:
        cause = dataset.time_fault or f"Name their column with {option('time_column')}."
        raise RecuncError(f"A check needs the time of each event, and this log has none. {cause}")
    return dataset.events()


def _rules(dataset: Dataset, window: Window, record: Sent | None) -> BacktestRules:
    target = dataset.target or (record.target if record else purchase_kinds(dataset.kinds))
    filters = record.filters if record and dataset.has_ratings else dataset.require_log().filters
    return BacktestRules(Rolling(horizon=window.end - window.start), target, filters)


def _hits(
    rows: pd.DataFrame,
    log: Events,
    rules: BacktestRules,
    window: Window,
    must_match: str | None = None,
) -> Array:
    users, items = _positions(rows["user"], log.user_ids), _positions(rows["item"], log.item_ids)
    for side, places, ids in (("user", users, log.user_ids), ("item", items, log.item_ids)):
        if must_match and (places >= 0).mean() < FEWEST_KNOWN:
            raise RecuncError(
                f"The file's {side}s, such as '{rows[side].iloc[0]}', are not those of "
                f"{must_match}, such as '{ids[0]}'. Check that the two belong together, and that "
                "no spreadsheet has changed the ids."
            )
    bought = rules.outcomes(log, window, log)
    hits = has_entries(bought, users.clip(0), items.clip(0)) & (users >= 0) & (items >= 0)
    return np.asarray(hits | rows["kept_hit"].to_numpy() if "kept_hit" in rows else hits)


def _kept_hits(rows: pd.DataFrame, recorded: pd.DataFrame) -> Array:
    """A sent file still names a forgotten user. The record knows their hits by item and chance."""
    marks = np.zeros(len(rows), bool)
    is_unrecorded = ~rows["user"].isin(recorded["user"])
    for item, chance in recorded.loc[recorded["kept_hit"], ["item", "chance"]].to_numpy():
        marks |= is_unrecorded & (rows["item"] == item) & np.isclose(rows["chance"], chance, 1e-3)
    return np.asarray(marks)


def _positions(ids: "pd.Series[str]", known: "pd.Index[str]") -> Array:
    """A spreadsheet drops the zeros in front of an id."""
    bare = pd.Series(np.arange(len(known)), known.str.replace(r"^0+(\d+)$", r"\1", regex=True))
    loosely = bare[~bare.index.duplicated(keep=False)].reindex(ids, fill_value=-1).to_numpy()
    exactly = known.get_indexer(spelled_as(pd.Index(ids), known))
    return np.where(exactly >= 0, exactly, loosely)


def _is_partial(log: Events, window: Window, until: int | None = None) -> bool:
    assert log.times is not None
    end = Rolling(horizon=0, until=until).end(int(log.times.max()))
    grace = min(2 * DAY, (window.end - window.start) / 2)  # a log may start after a weekend
    return bool(end < window.end or log.times.min() > window.start + grace)


def _with_lift(
    found: Outcome, rows: pd.DataFrame, log: Events, rules: BacktestRules, window: Window
) -> Outcome:
    """From the groups as they were drawn: rows removed afterwards were not removed at random."""
    if not rows["control"].any():
        return found
    return found.model_copy(
        update={"lift": Lift.of(rows.assign(hit=_hits(rows, log, rules, window)))}
    )
