"""Times in any usual spelling, as microseconds since 1970."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.data.reading.table import Table, encoded, spread, to_floats
from recunc_core.data.times import HOUR, UTC, on_clock
from recunc_core.errors import option
from recunc_core.threads import side_by_side

UNREAD = np.iinfo(np.int64).min
RESPELLINGS = {
    "[\xa0\u202f\u2009]": " ",
    r"^\w{3} (\w{3} +\d+) (\d+:.*) (\d{4})$": r"\1 \3 \2",  # Fri Aug 25 13:55:02 -0700 2017
    "^infinity$": "9000-01-01",  # PostgreSQL's, which are then far from all other dates
    "^-infinity$": "1000-01-01",
}
DATE_AND_CLOCK = (
    r"^(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\w*,? )?"
    r"(?P<date>\w+[-/. ]+\w+[-/., ]+\d+)(?:T|,? at |,?\s*)(?P<clock>.*)$"
)
CLOCK_AND_ZONE = (
    r"^(?:(?P<hour>[01]?\d|2[0-3])(?::(?P<minute>[0-5]?\d)(?::(?P<second>[0-5]?\d(?:\.\d+)?))?)?"
    r" ?(?P<half>[AP]M\b)?)? ?(?P<zone>(?:[A-Z][A-Z_/]*)? ?(?:[-+]\d\d?(?::?\d\d)?)?)$"
)
ISO_KINDS = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
ZONES = (
    "HST-10 AKST-9 AKDT-8 PST-8 PDT-7 MST-7 MDT-6 CST-6 CDT-5 EST-5 EDT-4 Z+0 UTC+0 GMT+0 WET+0 "
    "WEST+1 BST+1 CET+1 CEST+2 EET+2 EEST+3 MSK+3 SGT+8 HKT+8 AWST+8 JST+9 KST+9 AEST+10 AEDT+11 "
    "NZST+12 NZDT+13"
)
HOURS_AHEAD = {zone: int(hours) for zone, hours in re.findall(r"([A-Z]+)(\S+)", ZONES)}
DIGITS_ALONE = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
EXCEL_1970 = 25_569
JULIAN_1970 = 2_440_587.5
DAYS_TO_2100 = 47_482
MONTH_NAMES = ("%d/%b/", "%d/%B/", "%b/%d/", "%B/%d/")


class Times(NamedTuple):
    """A column's times, or the problem that keeps them from being used."""

    values: Array | None = None
    problem: str | None = None
    timezone: str | None = None
    """Whose clock the values are on, if that is known."""
    has_offsets: bool = False
    """Whether the source wrote them in a zone other than UTC."""
    day_first: bool | None = None
    """The order of day and month, if only one order fits all the dates."""


Fault = Callable[[Array, str, str], Times]


def read_times(
    table: Table,
    position: int,
    cells: pa.ChunkedArray,
    rows: Array,
    day_first: bool | None,
    zone: str | None = None,
) -> Times:
    """Read the times of the marked rows. A bad one costs the times only, not the dataset."""
    if not rows.all():
        cells = cells.filter(rows)

    def fault(wrong: Array, what: str, remedy: str) -> Times:
        """Word the problem of the first marked cell."""
        index = int(wrong.argmax())
        place = table.place(int(np.flatnonzero(rows)[index]), position)
        if value := cells[index].as_py().strip()[:60]:
            return Times(problem=f"In {place}, '{value}' {what}. {remedy}.")
        return Times(problem=f"In {place}, the time is missing. Fill it in.")

    if np.isnan(to_floats(cells[:1].combine_chunks())[0]):
        times = _from_iso(cells, zone) or _from_text(cells, day_first, zone, fault)
    else:
        times = _from_numbers(cells, zone, fault)
    is_utc = re.search(r"(?i)[\W_](gmt|utc)\W?$", table.names[position])
    if is_utc and zone and times.timezone is None and times.values is not None:
        return times._replace(values=on_clock(times.values, UTC, zone), timezone=zone)
    return times._replace(timezone=times.timezone or zone)


def _from_numbers(cells: pa.ChunkedArray, zone: str | None, fault: Fault) -> Times:
    numbers = np.concatenate(list(side_by_side(to_floats, cells.chunks)))
    least, most = numbers.min(), numbers.max()
    if not -(2.0**63) < least <= most < 2.0**63:
        return fault(~(abs(numbers) < 2.0**63), "is not a number like the first time", "Correct it")
    if 1e8 < least < 1e10 and most > 1e11 and not ((numbers > 1e10) & (numbers < 1e11)).any():
        what = "is in seconds, and other times in a finer unit"
        return fault(numbers < 1e10, what, "Use one unit throughout")
    for digits, form in DIGITS_ALONE.items():
        if 1970 * 10 ** (digits - 4) < least and most < 2100 * 10 ** (digits - 4):
            codes, distinct = pd.factorize(numbers)
            dates = _parsed([f"{number:.15g}" for number in distinct], [form])
            if dates.min() != UNREAD:
                return Times(dates[codes])
    for start in (EXCEL_1970, JULIAN_1970):  # days as a spreadsheet counts them, or SQLite
        if start < least and most < start + DAYS_TO_2100:
            return Times(np.asarray(np.rint((numbers - start) * 86_400) * 1e6, np.int64))
    # Epoch numbers have one unit for the whole column, so that counters keep their order.
    largest = max(most, -least)
    numbers *= 1e6 if largest < 1e11 else 1e3 if largest < 1e14 else 1 if largest < 1e17 else 1e-3
    epoch = np.rint(numbers, out=numbers).astype(np.int64)
    return Times(on_clock(epoch, UTC, zone or UTC), timezone=zone or UTC)


def _from_iso(cells: pa.ChunkedArray, zone: str | None) -> Times | None:
    """Read ISO times, which Arrow does many times faster. Return None if any is not one."""
    for kind in ISO_KINDS:

        def microseconds(part: pa.Array, kind: pa.DataType = kind) -> Array:
            return np.asarray(part.cast(kind).cast(pa.timestamp("us"), safe=False)).view(np.int64)

        with suppress(pa.ArrowInvalid):
            cells[:1].cast(kind)  # failing is slow, so it is tried on one cell
            times = np.concatenate(list(side_by_side(microseconds, cells.chunks)))
            if not kind.tz:
                return Times(times)
            is_utc = spread(cells).str.fullmatch(r".*(Z|[-+]00(:?00)?)").all()
            return Times(on_clock(times, UTC, zone or UTC), None, zone or UTC, not is_utc)
    return None


def _from_text(
    cells: pa.ChunkedArray, day_first: bool | None, zone: str | None, fault: Fault
) -> Times:
    cells = pc.utf8_trim_whitespace(cells)
    for pattern, spelling in RESPELLINGS.items():
        cells = pc.replace_substring_regex(cells, pattern, spelling)
    # Dates and clocks repeat far more than whole times do, so each is read once.
    (date_codes, dates), (clock_codes, clocks) = (
        encoded(half.fill_null("")) for half in pc.extract_regex(cells, DATE_AND_CLOCK).flatten()
    )
    since_midnight, offsets = (values[clock_codes] for values in _clocks(clocks, zone))
    is_bad_clock = np.isnan(since_midnight) | np.isinf(offsets)
    readings = {}
    for is_day_first in (True, False) if day_first is None else (day_first,):
        order = "%d/%m/" if is_day_first else "%m/%d/"
        forms = ["%Y/%m/%d", *(d + year for d in (order, *MONTH_NAMES) for year in ("%y", "%Y"))]
        days = _parsed(dates.str.replace(r"\W+", "/", regex=True).tolist(), forms)
        readings[is_day_first] = np.where(is_bad_clock, UNREAD, days[date_codes])
    whole = {order: days for order, days in readings.items() if days.min() != UNREAD}
    if not whole:
        unread = min((days == UNREAD for days in readings.values()), key=np.count_nonzero)
        if np.isinf(offsets[unread.argmax()]):
            what = "names a time zone that is unknown, or could be one of several"
            return fault(unread, what, f"Name it with {option('timezone')}")
        options = f"{option('time_column')} and {option('day_first')}"
        remedy = f"Write dates as 2024-01-31, or check {options}"
        return fault(unread, "is not a date like the others", remedy)
    days, *others = whole.values()
    if others and (days != others[0]).any():
        what = "is ambiguous: it could have the day or the month first"
        remedy = f"Say which with {option('day_first', True)} or {option('day_first', False)}"
        return fault(days != others[0], what, remedy)
    times = days + since_midnight.astype(np.int64)
    order_found = next(iter(whole)) if len(whole) < len(readings) else None
    zoned = ~np.isnan(offsets)
    if not zoned.any():
        return Times(times, day_first=order_found)
    times[zoned] = on_clock(times[zoned] - offsets[zoned].astype(np.int64), UTC, zone or UTC)
    return Times(times, None, zone or UTC, bool(offsets[zoned].any()), order_found)


def _parsed(dates: list[str], forms: list[str]) -> Array:
    """Return each date as read in a form that fits it, or UNREAD."""
    readings = [pd.to_datetime(dates, format=form, errors="coerce") for form in forms]
    return np.asarray(
        np.max([each.as_unit("us").to_numpy().view(np.int64) for each in readings], 0)
    )


def _clocks(clocks: "pd.Index[str]", zone: str | None) -> tuple[Array, Array]:
    """Return each clock's microseconds since midnight, NaN if it is none, and its `_offset`."""
    parts = pc.extract_regex(pa.array(clocks.str.upper().tolist(), pa.string()), CLOCK_AND_ZONE)
    *numbers, half, zones = parts.flatten()
    hour, minute, second = (np.nan_to_num(to_floats(part)) for part in numbers)
    halves = half.fill_null("").to_numpy(zero_copy_only=False)
    hour = np.select([halves == "AM", halves == "PM"], [hour % 12, hour % 12 + 12], hour)
    since_midnight = hour * HOUR + minute * 60e6 + np.rint(second * 1e9) // 1000
    codes, names = encoded(pa.chunked_array([zones.fill_null("")]))
    offsets = np.array([_offset(name, zone) for name in names])[codes]
    return np.where(np.asarray(parts.is_null()), np.nan, since_midnight), offsets


def _offset(text: str, zone: str | None) -> float:
    """Return a zone's microseconds ahead of UTC: NaN for the shop's own, infinite if unknown."""
    if found := re.search(r"([-+])(\d\d??):?(\d\d)?$", text):
        sign, hours, minutes = found.groups("0")
        ahead = int(hours) * HOUR + int(minutes) * HOUR // 60
        return -ahead if sign == "-" else ahead
    seasons = (datetime(2024, month, 1) for month in (1, 7))
    own = {zone.upper(), *map(ZoneInfo(zone).tzname, seasons)} if zone else set()
    if not text or text in own - {"GMT"}:  # London's summer is ahead of GMT
        return np.nan
    return HOURS_AHEAD.get(text, np.inf) * HOUR
