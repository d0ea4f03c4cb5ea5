"""Whether the interval of a mailing's effect holds, on random control groups of a real log."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import Row, empty_cache, real_dataset, real_source
from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.times import DAY, Window, time_of
from recunc_core.shop.mailing.effect import (
    OUTCOMES,
    Difference,
    Effect,
    detectable_rises,
    participants,
    with_purchases,
)
from recunc_core.shop.mailing.pool import in_control_group

WEEK, WEEKS, ACTIVE, HELD_OUT, PLANTED = 7 * DAY, 12, 180 * DAY, 0.1, 0.2
Mail = Callable[[Events, Array, np.random.Generator], Events]
"""What happens to a week's events when the marked ones are of customers who were mailed."""


def planted(events: Events, mailed: Array, random: np.random.Generator) -> Events:
    """A fifth of their orders are placed twice."""
    assert events.orders is not None
    twice = mailed & (random.random(events.orders.max() + 2) < PLANTED)[events.orders]
    return events.where(np.append(np.arange(len(events)), np.flatnonzero(twice)))


def moved(events: Events, mailed: Array, random: np.random.Generator) -> Events:
    """Half of their purchases go to one advertised item."""
    is_moved = mailed & (random.random(len(events)) < 0.5)
    return replace(events, items=np.where(is_moved, 0, events.items))


MAILS: dict[str, Mail] = {"none": lambda events, *_: events, "planted": planted, "moved": moved}


def campaign_weeks(log: Events, start: int) -> list[tuple[pd.DataFrame, Events]]:
    """Each week's customers, who are all that have bought lately, and its events."""
    weeks: list[tuple[pd.DataFrame, Events]] = []
    for monday in range(start, start + WEEKS * WEEK, WEEK):
        active = log.user_ids[np.unique(log.between(monday - ACTIVE, monday).users)]
        rows = pd.DataFrame({"user": active, "control": False, "chance": 0.0})
        customers = participants(rows, log, monday, weeks[-1][0] if weeks else None)
        weeks.append((customers, log.between(monday, monday + WEEK)))
    return weeks


def one_campaign(
    log: Events, weeks: list[tuple[pd.DataFrame, Events]], mail: Mail, number: int
) -> Row:
    control = in_control_group(log.user_ids, f"campaign {number}", HELD_OUT)
    random, tables, looks = np.random.default_rng(number), [], []
    truth = dict.fromkeys(OUTCOMES, 0.0)
    for customers, events in weeks:
        rows, mailed = (
            log.user_ids.get_indexer(pd.Index(customers["user"])),
            np.zeros(len(control), bool),
        )
        mailed[rows] = ~control[rows]
        after = mail(events, mailed[events.users], random)
        assert after.revenue is not None
        assert events.revenue is not None
        truth["purchases"] += len(after) - len(events)
        truth["revenue"] += np.nansum(after.revenue) - np.nansum(events.revenue)
        tables.append(with_purchases(customers.assign(control=control[rows]), after))
        if mail is MAILS["none"] or len(tables) == WEEKS:
            looks.append(Effect.of(pd.concat(tables)))
    plain, found = Effect.of(pd.concat(tables), adjusted=False), {}
    for name in OUTCOMES:
        last, wide = getattr(looks[-1], name), getattr(plain, name)
        found[f"{name}: covered"] = last.low <= truth[name] <= last.high
        found[f"{name}: clear"] = last.is_clear
        found[f"{name}: narrower by"] = 1 - (last.high - last.low) / (wide.high - wide.low)
    if len(looks) > 1:
        clear = (getattr(look, name).is_clear for look in looks for name in OUTCOMES)
        found["either clear at any look"] = any(clear)
        assert looks[-1].purchases is not None
        bought = sum(table.loc[~table["control"], "purchases"].sum() for table in tables)
        found["half width ÷ purchases"] = (
            looks[-1].purchases.high - looks[-1].purchases.estimate
        ) / bought
    return found


def hillstrom() -> Iterator[Row]:
    """Kevin Hillstrom's randomised e-mail test (MineThatData, 2008), if RECUNC_DATA has it."""
    if not isinstance(folder := real_source("hillstrom"), Path):
        return
    rows = pd.read_csv(next(folder.glob("*.csv*")))
    for segment in ("Mens E-Mail", "Womens E-Mail"):
        both = rows[rows["segment"].isin([segment, "No E-Mail"])]
        both = both.assign(user=both.index, control=both["segment"] != segment)
        for name in ("visit", "conversion", "spend"):
            effect = Effect.of(both.assign(purchases=both[name]), adjusted=False)
            assert effect.purchases is not None
            error = Difference.of(both[name].to_numpy(), both["control"].to_numpy()).error
            difference = effect.purchases.estimate / effect.mailed
            yield {"e-mail": segment, "outcome": name, "difference": difference, "error": error}


def measure(
    starts: Sequence[str] = ("2011-03-07", "2011-09-05"), groups: int = 200
) -> Iterator[Row]:
    yield from hillstrom()
    with empty_cache():
        log = real_dataset("online-retail-ii").events()
    for day in starts:
        weeks = campaign_weeks(log, start := time_of(day, "start"))
        first = weeks[0][0][["user"]]
        first = first.assign(control=in_control_group(pd.Index(first["user"]), "", HELD_OUT))
        said = detectable_rises(first, log, Window(start, start + WEEK))
        yield {"from": day} | {f"detectable after {n}": rise for n, rise in said.items()}
        for name, mail in MAILS.items():
            rows = pd.DataFrame([one_campaign(log, weeks, mail, n) for n in range(groups)])
            yield {"from": day, "effect": name} | {str(n): float(v) for n, v in rows.mean().items()}
