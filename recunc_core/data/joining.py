"""Joining two exports of one log, which may overlap and may disagree."""

import itertools
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.events import COLUMNS, NO_ORDER, UNKNOWN, Events
from recunc_core.data.ids import IdIndex, positions_in, union_of
from recunc_core.data.times import DAY, HOUR, Window
from recunc_core.errors import RecuncError, option

SECOND = 1_000_000
ROUNDINGS = (1, SECOND, 60 * SECOND, HOUR, DAY)
FEWEST_SHIFTED = 3
OVERLAP = "also in another file (counted once)"
CANCELLED = "cancelled in a later file"
NO_PAIRS = pd.DataFrame({"old": [], "new": []}, dtype="int64")


class Joined(NamedTuple):
    """The joined log, and what became of the newer export's lines."""

    events: Events
    added: int
    repeated: int
    """Lines that both had."""
    corrected: int
    """Those of them whose order id, quantity or price the newer export changed or filled in."""
    cancelled: int
    """Lines of the older export that the newer one takes back."""


def concatenated(logs: list[Events]) -> Events:
    """Put the parts of one table together, in order. A column is kept if every part has it."""
    if len(logs) == 1:
        return logs[0].in_order()
    names = _all_names(logs)
    rows = pd.concat([_table(log, names, []) for log in logs], join="inner")
    cancelled = [log.cancelled for log in logs if log.cancelled]
    events = replace(_as_events(rows, names), **_findings(logs))
    return replace(events, cancelled=concatenated(cancelled) if cancelled else None)


def joined_exports(logs: list[Events]) -> Events:
    """Put exports together that may overlap. Of two, the one that ends later is right."""
    is_alike = len({(log.kinds is None, log.ratings is None) for log in logs}) == 1
    if len(logs) == 1 or not is_alike or any(log.times is None or not log for log in logs):
        return concatenated(logs)
    # Files that follow one another need no matching, which keeps a file a day quick.
    first, *later = sorted(logs, key=lambda log: span_of(log).end)
    runs = [[first]]
    for log in later:
        if span_of(log).start <= span_of(runs[-1][-1]).end or log.cancelled:
            runs.append([])
        else:
            _refuse_another_clock(runs[-1][-1], log)
        runs[-1].append(log)
    findings = _findings(logs)
    dropped = Counter(findings["dropped"])
    events = concatenated(runs[0])
    for newer in map(concatenated, runs[1:]):
        joined = join(events, newer)
        events = replace(joined.events, cancelled=newer.cancelled)
        dropped.update({OVERLAP: joined.repeated, CANCELLED: joined.cancelled})
    return replace(replace(events, **findings), dropped=dict(+dropped))


def span_of(log: Events) -> Window:
    """Return the times of a log's first and last events."""
    assert log.times is not None
    return Window(int(log.times.min()), int(log.times.max()))


def join(older: Events, newer: Events) -> Joined:
    """Join two logs with times. A line that both have keeps its time, with the newer amounts."""
    logs = [older, newer, *([newer.cancelled] if newer.cancelled else [])]
    names = _all_names(logs)
    line_columns = [name for name in UNKNOWN if name in older.columns | newer.columns]
    old = _table(older, names, line_columns)
    new = _table(newer, names, line_columns)
    same = _same_lines(old, new)
    if len(same) < len(new):
        _refuse_another_clock(older, newer)
    is_corrected = np.zeros(len(same), bool)
    for name in UNKNOWN.keys() & newer.columns.keys():
        was = old[name].to_numpy()[same["old"]]
        now = new[name].to_numpy()[same["new"]]
        differs = (was != now) & (now != NO_ORDER) & ~np.isnan(now)
        old.loc[same["old"][differs], name] = now[differs]
        is_corrected |= differs
    gone = np.empty(0, int)
    if newer.cancelled:
        gone = _cancelled(old.drop(same["old"]), _table(newer.cancelled, names, line_columns))
    both = pd.concat([old.drop(gone), new.drop(same["new"])])
    return Joined(
        _as_events(both, names),
        added=len(new) - len(same),
        repeated=len(same),
        corrected=int(is_corrected.sum()),
        cancelled=len(gone),
    )


def _as_events(rows: pd.DataFrame, names: Events) -> Events:
    """Return rows that are numbered for `names` as a log, with its other fields."""
    fields: dict[str, Any] = {n: rows[n].to_numpy() if n in rows else None for n in COLUMNS}
    fields["kind_names"] = names.kind_names if "kinds" in rows else ()
    fields["order_ids"] = names.order_ids if "orders" in rows else None
    return replace(names, **fields, cancelled=None).compact().in_order()


def _findings(logs: list[Events]) -> dict[str, Any]:
    return {
        "warnings": tuple(dict.fromkeys(warning for log in logs for warning in log.warnings)),
        "dropped": dict(sum((Counter(log.dropped) for log in logs), Counter[str]())),
        "decisions": dict(sum((Counter(log.decisions) for log in logs), Counter[str]())),
        "time_problem": next((log.time_problem for log in logs if log.time_problem), None),
    }


def _refuse_another_clock(older: Events, newer: Events) -> None:
    """Refuse exports that have the same lines in their overlap, but all some hours apart."""
    old, new = (
        log.between(span.start - DAY, span.end + DAY).frame().sort_values("time")
        for log, span in ((older, span_of(newer)), (newer, span_of(older)))
    )
    if old.empty or new.empty:
        return
    nearest = pd.merge_asof(
        new, old.assign(was=old["time"]), on="time", by=["user", "item"], direction="nearest"
    )
    hours = (nearest["time"] - nearest["was"]).dt.round("min") / pd.Timedelta("1h")
    shifts = hours[(hours % 0.25 == 0) & (hours.abs() < 24)].value_counts()
    if shifts.empty or abs(shifts.index[0]) < 0.5:
        return
    shift = shifts.index[0]
    moved = new["time"] - pd.Timedelta(hours=shift)
    overlap = moved.between(old["time"].min(), old["time"].max()).sum()
    if shifts.iloc[0] >= max(FEWEST_SHIFTED, overlap / 3):
        raise RecuncError(
            f"{shifts.iloc[0]:,} lines are in both exports, but {abs(shift):g} hours apart, "
            "so the two are on different clocks. Export both on one clock, or with offsets, and "
            f"name the shop's {option('timezone')}."
        )


def _all_names(logs: list[Events]) -> Events:
    """Return the first log without its events, and with the ids of all the logs."""
    users = union_of(*(log.user_ids for log in logs))
    absent = union_of(*(log.source_users for log in logs)).difference(users)
    items = union_of(*(log.item_ids for log in logs))
    ids = IdIndex(user_ids=users, item_ids=items, filtered_users=absent if len(absent) else None)
    for log in logs:
        ids = ids.titled(log.unsold_details()).titled(log.details())
    orders = [log.order_ids for log in logs if log.order_ids is not None]
    return replace(
        logs[0].where(slice(0)),
        **ids.id_fields(),
        kind_names=tuple(union_of(*(pd.Index(log.kind_names, dtype="str") for log in logs))),
        order_ids=union_of(*orders) if orders else None,
    )


def _table(log: Events, names: Events, line_columns: list[str]) -> pd.DataFrame:
    """Return the log's columns, numbered for `names`, with any line column that it lacks."""
    columns = log.reindexed(names).columns
    if log.kinds is not None:
        kinds = (pd.Index(each.kind_names, dtype="str") for each in (log, names))
        columns["kinds"] = positions_in(*kinds)[log.kinds]
    if log.order_ids is not None and names.order_ids is not None:
        places = positions_in(log.order_ids, names.order_ids)
        columns["orders"] = np.append(places, NO_ORDER)[log.orders]
    lacking = {name: UNKNOWN[name] for name in line_columns if name not in columns}
    return pd.DataFrame(columns).assign(**lacking)


def _cancelled(old: pd.DataFrame, taken_back: pd.DataFrame) -> Array:
    """Return the labels of the old lines that are taken back in full.

    A refund has a time and a kind of its own, and may be for a part of the line only.
    """
    found = _same_lines(old, taken_back.drop(columns="kinds", errors="ignore"), is_later=True)
    if "quantities" in old:
        bought = old["quantities"][found["old"]].to_numpy()
        found = found[taken_back["quantities"][found["new"]].to_numpy() >= bought]
    return found["old"].to_numpy()


def _same_lines(old: pd.DataFrame, new: pd.DataFrame, *, is_later: bool = False) -> pd.DataFrame:
    """Pair the labels of equal lines: by order id where both have one, and otherwise by time."""
    keys = [name for name in ("users", "items", "kinds", "ratings") if name in old and name in new]
    near = old[old["times"].between(new["times"].min() - DAY, new["times"].max() + DAY)]
    found = [NO_PAIRS]
    if "orders" in old:
        numbered = new[new["orders"] != NO_ORDER]
        pairs = _paired(old if is_later else near, numbered, [*keys, "orders"])
        # Some tills start their numbers again each day.
        apart = new["times"][pairs["new"]].to_numpy() - old["times"][pairs["old"]].to_numpy()
        found.append(pairs[(apart >= -DAY) & (is_later | (apart <= DAY))])
    new = new[new["times"] <= near["times"].max() + DAY]
    for unit, is_old_rounded in itertools.product(ROUNDINGS, (True, False)):
        near = near.drop(found[-1]["old"], errors="ignore")
        new = new.drop(found[-1]["new"], errors="ignore")
        if near.empty or new.empty:
            break
        if is_old_rounded:
            found.append(_at_the_same_time(near[near["times"] % unit == 0], new, keys, unit))
        else:
            found.append(_at_the_same_time(near, new[new["times"] % unit == 0], keys, unit))
    return pd.concat(found, ignore_index=True)


def _at_the_same_time(
    old: pd.DataFrame, new: pd.DataFrame, keys: list[str], unit: int
) -> pd.DataFrame:
    """Pair lines whose times agree when cut or rounded to the unit. A date is always cut."""
    attempts = []
    for shift in (0,) if unit in (1, DAY) else (0, unit // 2):
        left, right = (table.assign(times=(table["times"] + shift) // unit) for table in (old, new))
        attempts.append(_paired(left, right, [*keys, "times"]))
    pairs: pd.DataFrame = max(attempts, key=len)
    if "orders" not in old:
        return pairs
    one = old["orders"][pairs["old"]].to_numpy()
    other = new["orders"][pairs["new"]].to_numpy()
    can_be_one: Array = (one == other) | (one == NO_ORDER) | (other == NO_ORDER)
    return pairs[can_be_one]


def _paired(old: pd.DataFrame, new: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Pair rows with equal keys one to one, so that a line bought twice stays twice."""
    if old.empty or new.empty:
        return NO_PAIRS
    left, right = (
        table[keys].assign(copy=table.groupby(keys).cumcount()).reset_index(names=side)
        for side, table in (("old", old), ("new", new))
    )
    return left.merge(right, on=[*keys, "copy"])[["old", "new"]]
