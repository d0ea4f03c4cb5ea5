"""Scoring a file of sent lists against a later log."""

from dataclasses import dataclass

import pandas as pd

from recunc_core.data.events import Events
from recunc_core.data.windows import Window
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.outcome import Outcome
from recunc_core.reading.lists import read_sent, sent_dates
from recunc_core.reading.side_files import SideSource
from recunc_core.serving.outcomes import Scorer, kept_hits, positions, recognises
from recunc_core.store.datasets import Dataset
from recunc_core.store.sent import damage_sentence, read_track_record, sent_tables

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
