"""The one way that each kind of number is written."""

import math

import pandas as pd

from recunc_core.data.times import DAY, HOUR
from recunc_core.evaluation.statistics import Interval


def number(value: float | None, form: str = ".2f") -> str:
    """Write a number, with no sign on a zero and n/a for what is undefined."""
    if value is None or math.isnan(value):
        return "n/a"
    text = format(value, form)
    return text if text.strip("+-0.,%") else text.lstrip("+-")


def percent(share: float | None) -> str:
    """Write a share with two significant digits or more, and never 0% or 100% for what is not."""
    if share is None or math.isnan(share):
        return "n/a"
    value = 100 * share
    nearest_end = min(abs(value), 10 * abs(100 - value))
    digits = _decimals(nearest_end) if nearest_end else 0
    return f"{number(value, f'.{digits}f')}%"


def points(change: float) -> str:
    """Write a change in a share, in percentage points."""
    return ("+" if change > 0 else "−") + percent(abs(change)).removesuffix("%")


def exactly(share: float) -> str:
    """Write a share as the user typed it."""
    return f"{100 * share:.6g}%"


def amount(value: float) -> str:
    """Write an expected count."""
    return number(value, f",.{_decimals(value)}f")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def ordinal(place: int) -> str:
    endings = {} if 10 < place % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}
    return f"{place:,}{endings.get(place % 10, 'th')}"


def roughly(days: float) -> str:
    """Write a length of time in the unit that people would use."""
    if days < 0.95:
        return counted(max(round(24 * days), 1), "hour")
    if days < 12 and round(days) != 7:
        return counted(round(days), "day")
    return counted(round(days / 7), "week") if days < 90 else counted(round(days / 30.4), "month")


def series(words: list[str], last: str = "and") -> str:
    """Join words as "a, b and c"."""
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def with_interval(interval: Interval, form: str = ".2f") -> str:
    if interval.low is None:
        return number(interval.value, form)
    ends = f"{number(interval.low, form)} to {number(interval.high, form)}"
    return f"{number(interval.value, form)} ({ends})"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def span(length: int) -> str:
    """Write a horizon in days, or else in hours."""
    return counted(length // HOUR, "hour") if length % DAY else counted(length // DAY, "day")


def day(time: int) -> str:
    moment = pd.Timestamp(time, unit="us")
    return f"{moment.day} {moment:%b %Y}" + (f", {moment:%H:%M}" if time % DAY else "")


def period(start: int, end: int) -> str:
    """Write a period. Whole days are named by the first and the last of them."""
    last = end if end % DAY or start % DAY else end - DAY
    return day(start) if last == start else f"{day(start)} to {day(last)}"


def _decimals(value: float) -> int:
    """Return how many decimals give two significant digits, but at most 2."""
    if abs(value) >= 9.95:
        return 0
    return 1 if abs(value) >= 0.995 else 2
