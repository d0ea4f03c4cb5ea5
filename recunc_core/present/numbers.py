"""The one way that each kind of number is written."""

import math

import pandas as pd

from recunc_core.data.times import DAY, HOUR
from recunc_core.evaluation.statistics import Interval


def number(value: float | None, form: str = ".2f") -> str:
    if value is None or math.isnan(value):
        return "n/a"
    text = format(value, form)
    return text if text.strip("+-0.,%") else text.lstrip("+-")


def percent(share: float | None) -> str:
    """Two significant digits or more, and never 0% or 100% for what is not."""
    if share is None or math.isnan(share):
        return "n/a"
    value = 100 * share
    nearest_end = min(abs(value), 10 * abs(100 - value))
    digits = 0 if nearest_end >= 9.95 or not nearest_end else 1 if nearest_end >= 0.995 else 2
    return f"{number(value, f'.{digits}f')}%"


def points(change: float) -> str:
    """A change in a share, in percentage points."""
    return ("+" if change > 0 else "−") + percent(abs(change)).removesuffix("%")


def exactly(share: float) -> str:
    """A share that the user typed."""
    return f"{100 * share:.6g}%"


def amount(value: float) -> str:
    """An expected count."""
    return number(value, ",.0f" if abs(value) >= 9.95 else ".1f" if abs(value) >= 0.995 else ".2f")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def ordinal(place: int) -> str:
    endings = {} if 10 < place % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}
    return f"{place:,}{endings.get(place % 10, 'th')}"


def roughly(days: float) -> str:
    """A length of time, in the unit that people would use."""
    if days < 0.95:
        return counted(max(round(24 * days), 1), "hour")
    if days < 12 and round(days) != 7:
        return counted(round(days), "day")
    return counted(round(days / 7), "week") if days < 90 else counted(round(days / 30.4), "month")


def series(words: list[str], last: str = "and") -> str:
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
    return counted(length // HOUR, "hour") if length % DAY else counted(length // DAY, "day")


def day(time: int) -> str:
    moment = pd.Timestamp(time, unit="us")
    return f"{moment.day} {moment:%b %Y}" + (f", {moment:%H:%M}" if time % DAY else "")


def period(start: int, end: int) -> str:
    """Whole days are named by the first and the last of them."""
    last = end if end % DAY or start % DAY else end - DAY
    return day(start) if last == start else f"{day(start)} to {day(last)}"
