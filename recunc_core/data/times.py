"""Times, horizons and windows. A time is in microseconds, on the log's own clock."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from recunc_core.arrays import Array
from recunc_core.errors import RecuncError, option
from recunc_core.identity import later

HOUR = 3_600_000_000
DAY = 24 * HOUR
UNITS = {"h": HOUR, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}
DURATION = re.compile(
    r"(\d{1,9}(?:\.\d+)?) ?(h|hrs?|hours?|d|days?|w|wks?|weeks?|y|yrs?|years?)|0+"
)

MOST_CLOSED_DAYS = 366
Days: TypeAlias = str | date | Iterable[str | date]

ROLLING = "rolling"
USUAL_WINDOWS = 8
WARM_UP_WINDOWS = 3
"""The first windows, which are learnt from and never reported."""
TRAINING_WINDOWS = 8
"""A window's chances are learnt from this many windows before it."""
RESIDUAL_WINDOWS = 8
"""A window's prediction interval comes from the errors of this many before it."""
SHORTEST_LOG = 1 + WARM_UP_WINDOWS + 1
"""In horizons: one of history, the warm-up, and one to report."""

UTC = "UTC"


class Window(NamedTuple):
    """From `start`, up to but not including `end`."""

    start: int
    end: int


class Rolling(BaseModel, frozen=True):
    """What a backtest is asked for."""

    horizon: int
    windows: int = Field(USUAL_WINDOWS, ge=1, le=200)
    repeats: bool = False
    active: int | None = None
    until: int | None = None
    stock: str | None = None
    """Names the stored ids of the only items that may be listed."""
    closed: tuple[int, ...] | None = later(None)
    """The days on which the shop is closed, counted from 1970. Empty says that it never is."""

    def end(self, last_event: int) -> int:
        """Return where the last window ends and the forecast starts."""
        return (last_event // DAY + 1) * DAY if self.until is None else self.until

    def windows_of(self, first_event: int, last_event: int) -> list[Window]:
        """Return the reported windows and those they learn from, oldest first, then the forecast's.

        How far a window looks back is fixed, so it is the same in a log that is cut at its start.
        """
        if not self.horizon:  # memory is estimated before such a horizon is refused
            return []
        end = self.end(last_event)
        with_history = (end - first_event // DAY * DAY) // self.horizon - 1
        count = min(with_history, self.windows + RESIDUAL_WINDOWS + TRAINING_WINDOWS)
        starts = (end - back * self.horizon for back in range(count, -1, -1))
        return [Window(start, start + self.horizon) for start in starts]


def reportable(ended: int) -> int:
    """Return how many of the windows that have ended may be reported. The latest always is."""
    return max(ended - WARM_UP_WINDOWS, 1)


def duration_of(typed: str | timedelta, name: str) -> int:
    """Read the option `name` as a duration such as 7d, rounded to whole hours."""
    if isinstance(typed, timedelta):
        return round(typed / timedelta(hours=1)) * HOUR
    found = DURATION.fullmatch(str(typed).strip().lower())
    if not found:
        raise RecuncError(
            f"{option(name)} cannot be {typed!r}. Give hours, days or weeks: 12h, 7d or 4w."
        )
    count, unit = found.groups()
    return round(float(count) * UNITS[unit[0]] / HOUR) * HOUR if count else 0


def spelled(duration: int) -> str:
    """Write a duration as `duration_of` reads it."""
    return f"{duration // HOUR}h" if duration % DAY else f"{duration // DAY}d"


def time_of(typed: str | date, name: str) -> int:
    """Read the option `name` as an ISO date or time."""
    try:
        moment = pd.Timestamp(datetime.fromisoformat(str(typed).strip()))
    except ValueError:
        raise RecuncError(
            f"{option(name)} cannot be {typed!r}. Write a date as 2024-01-31."
        ) from None
    return round(moment.timestamp() * 1e6)


def days_of(typed: Days, name: str) -> tuple[int, ...] | None:
    """Read dates and inclusive ranges such as 2024-12-24..2025-01-02, or "none"."""
    entries = [typed] if isinstance(typed, str | date) else typed
    text = ",".join(map(str, entries))
    if text.strip().lower() == "none":
        return ()
    days: set[int] = set()
    for part in filter(str.strip, text.split(",")):
        first, dots, last = part.partition("..")
        start, end = (time_of(each, name) // DAY for each in (first, last if dots else first))
        if not 0 <= end - start < MOST_CLOSED_DAYS:
            raise RecuncError(
                f"{option(name)} cannot be {part.strip()!r}. Give up to a year, the earlier day "
                "first: 2024-12-24..2025-01-02."
            )
        days.update(range(start, end + 1))
    return tuple(sorted(days)) or None


def ranges_of(days: Sequence[int]) -> list[Window]:
    """Join the days that follow each other into windows."""
    starts = [day for day in days if day - 1 not in days]
    ends = [day + 1 for day in days if day + 1 not in days]
    return [Window(start * DAY, end * DAY) for start, end in zip(starts, ends, strict=True)]


def spelled_days(days: Sequence[int]) -> str:
    """Write days as `days_of` reads them."""
    ends = (dict.fromkeys([iso(start), iso(end - DAY)]) for start, end in ranges_of(days))
    return ",".join(map("..".join, ends)) or "none"


def iso(time: int) -> str:
    """Write a time as an ISO date, with a clock unless it is midnight."""
    moment = pd.Timestamp(time, unit="us")
    return moment.isoformat() if time % DAY else moment.date().isoformat()


def on_clock(times: Array, shown_in: str, wanted: str) -> Array:
    """Convert times from the clock of one zone to that of another."""
    if shown_in == wanted:
        return times
    # The hour that autumn repeats is taken as its first pass.
    moments = pd.DatetimeIndex(times.astype("datetime64[us]")).tz_localize(
        shown_in, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward"
    )
    return moments.tz_convert(wanted).tz_localize(None).to_numpy("datetime64[us]").view("int64")
