"""Times in any usual spelling, as microseconds since 1970."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.data.reading.formats import connect
from recunc_core.data.reading.table import Table, to_floats
from recunc_core.data.times import HOUR, UTC, on_clock
from recunc_core.errors import option

UNREAD = np.iinfo(np.int64).min
DATE_AND_CLOCK = (
    r"^(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\w*,? )?"
    r"(?P<date>\w+[-/. ]+\w+[-/., ]+\d+)(?:T|,? at |,?\s*)(?P<clock>.*)$"
)
CLOCK_AND_ZONE = (
    r"(?i)^(?P<clock>(?:\d[\d:.]*(?: ?[AP]M\b)?)?) ?"
    r"(?P<zone>(?:[A-Z][A-Z_/]*)?) ?(?P<offset>(?:[-+]\d\d?(?::?\d\d)?)?)$"
)
ISO_KINDS = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]
CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M:%S %p", "%I:%M %p", "%I:%M:%S.%n %p", "%I %p"]
ZONES_BY_HOURS_AHEAD = {
    -10: "HST",
    -9: "AKST",
    -8: "AKDT PST",
    -7: "PDT MST",
    -6: "MDT CST",
    -5: "CDT EST",
    -4: "EDT",
    0: "Z UTC GMT WET",
    1: "WEST BST CET",
    2: "CEST EET",
    3: "EEST MSK",
    8: "SGT HKT AWST",
    9: "JST KST",
    10: "AEST",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
HOURS_AHEAD = {zone: h for h, zones in ZONES_BY_HOURS_AHEAD.items() for zone in zones.split()}
DIGITS_ALONE = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
# A spreadsheet's serial days.
EXCEL_1970 = 25_569
EXCEL_2100 = 73_051
MONTH_NAMES = ("%d/%b/", "%d/%B/", "%b/%d/", "%B/%d/")

# SQL for the microseconds in `text`.
DATE = r"""epoch_us(CASE WHEN regexp_matches(text, '^\d{4}')
    THEN try_strptime(regexp_replace(text, '\W+', '/', 'g'), '%Y/%m/%d')
    ELSE try_strptime(regexp_replace(text, '\W+', '/', 'g'), $formats) END)"""
CLOCK = r"""CASE WHEN text = '' THEN 0 ELSE epoch_us(
    try_strptime(regexp_replace(upper(text), ' ?([AP]M)$', ' \1'), $formats)::TIME) END"""


class Times(NamedTuple):
    """A column's times, or the problem that keeps them from being used."""

    values: Array | None = None
    problem: str | None = None
    timezone: str | None = None
    """Whose clock the values are on, if that is known."""
    has_offsets: bool = False
    """Whether the source wrote them in a zone other than UTC."""


Fault: TypeAlias = Callable[[Array, str, str], Times]
"""Words the problem of the first marked cell, given what is wrong and the remedy."""


class _Dates(NamedTuple):
    by_day: Array
    by_month: Array
    offsets: Array
    """Microseconds ahead of UTC. NaN for a time that names no zone, or the shop's own."""


def read_times(
    table: Table,
    position: int,
    parts: list[pa.Array],
    rows: Array,
    day_first: bool | None,
    zone: str | None = None,
) -> Times:
    """Read the times of the marked rows. A bad one costs the times only, not the dataset."""
    cells = pa.chunked_array(parts)
    if not rows.all():
        cells = cells.filter(pa.array(rows))

    def fault(wrong: Array, what: str, remedy: str) -> Times:
        index = int(wrong.argmax())
        place = table.place(int(np.flatnonzero(rows)[index]), position)
        if value := cells[index].as_py()[:60]:
            return Times(problem=f"In {place}, '{value}' {what}. {remedy}.")
        return Times(problem=f"In {place}, the time is missing. Fill it in.")

    if np.isnan(to_floats(cells[:1].combine_chunks())[0]):
        return _from_text(cells, day_first, zone, fault)
    return _from_numbers(cells, zone, fault)


def _from_numbers(cells: pa.ChunkedArray, zone: str | None, fault: Fault) -> Times:
    numbers = np.empty(len(cells))
    start = 0
    for part in cells.chunks:
        numbers[start : start + len(part)] = to_floats(part)
        start += len(part)
    is_read = (numbers > -(2.0**63)) & (numbers < 2.0**63)
    if not is_read.all():
        return fault(~is_read, "is not a number like the first time", "Correct it")
    seconds = (numbers > 1e8) & (numbers < 1e10)
    if seconds.any() and (seconds | (numbers > 1e11)).all() and not seconds.all():
        what = "is in seconds, and other times in a finer unit"
        return fault(seconds, what, "Use one unit throughout")
    written = _written_dates(numbers)
    if written is not None:
        return Times(written, timezone=zone)
    return Times(on_clock(_epoch(numbers), UTC, zone or UTC), timezone=zone or UTC)


def _from_text(
    cells: pa.ChunkedArray, day_first: bool | None, zone: str | None, fault: Fault
) -> Times:
    by_day, by_month, offsets = map(
        np.concatenate, zip(*[_dates(part, zone) for part in cells.chunks], strict=True)
    )
    readings = {None: [by_day, by_month], True: [by_day], False: [by_month]}[day_first]
    whole = [values for values in readings if values.min() != UNREAD]
    if not whole:
        unread = min((values == UNREAD for values in readings), key=np.count_nonzero)
        if np.isinf(offsets[unread.argmax()]):
            what = "names a time zone that is unknown, or could be one of several"
            return fault(unread, what, f"Name it with {option('timezone')}")
        options = f"{option('time_column')} and {option('day_first')}"
        remedy = f"Write dates as 2024-01-31, or check {options}"
        return fault(unread, "is not a date like the others", remedy)
    times = whole[0]
    if (times != whole[-1]).any():
        what = "is ambiguous: it could have the day or the month first"
        remedy = f"Say which with {option('day_first', True)} or {option('day_first', False)}"
        return fault(times != whole[-1], what, remedy)
    zoned = ~np.isnan(offsets)
    if not zoned.any():
        return Times(times, timezone=zone)
    times[zoned] = on_clock(times[zoned] - offsets[zoned].astype(np.int64), UTC, zone or UTC)
    return Times(times, timezone=zone or UTC, has_offsets=bool(offsets[zoned].any()))


def _written_dates(numbers: Array) -> Array | None:
    """Read numbers such as 20240131, or a spreadsheet's serial days. None if they are neither."""
    least, most = numbers.min(), numbers.max()
    for digits, form in DIGITS_ALONE.items():
        if 1970 * 10 ** (digits - 4) < least and most < 2100 * 10 ** (digits - 4):
            codes, distinct = pd.factorize(numbers)
            dates = pd.to_datetime([f"{n:.15g}" for n in distinct], format=form, errors="coerce")
            if not dates.hasnans:
                return np.asarray(dates.as_unit("us").to_numpy().view(np.int64)[codes])
    if least > EXCEL_1970 and most < EXCEL_2100:
        numbers = np.rint((numbers - EXCEL_1970) * 86_400)
        return np.asarray(numbers * 1e6, np.int64)
    return None


def _epoch(numbers: Array) -> Array:
    """Read epoch numbers in one unit for the whole column, so that counters keep their order."""
    largest = max(numbers.max(), -numbers.min())
    numbers *= 1e6 if largest < 1e11 else 1e3 if largest < 1e14 else 1 if largest < 1e17 else 1e-3
    return np.rint(numbers, out=numbers).astype(np.int64)


def _dates(cells: pa.Array, zone: str | None) -> _Dates:
    """Read each cell's date and clock, with the day first and with the month first."""
    for kind in ISO_KINDS:  # these are read many times faster
        with suppress(pa.ArrowInvalid):
            cells[:1].cast(kind)  # failing is slow, so it is tried on one cell
            iso = cells.cast(kind).cast(pa.timestamp("us"), safe=False).cast(pa.int64()).to_numpy()
            if not kind.tz or pc.all(pc.ends_with(cells, "Z")).as_py():
                return _Dates(iso, iso, np.full(len(iso), 0.0 if kind.tz else np.nan))
    cells = pc.replace_substring_regex(cells, "[\xa0\u202f\u2009]", " ")
    # Dates and clocks repeat far more than whole times do, and trying formats is slow.
    date, rest = pc.extract_regex(cells, DATE_AND_CLOCK).flatten()
    rest = pc.dictionary_encode(rest)
    clock, *named = pc.extract_regex(rest.dictionary, CLOCK_AND_ZONE).flatten()
    zones = pc.binary_join_element_wise(*named, pa.scalar(" ", clock.type)).fill_null(" ")
    zones = pc.dictionary_encode(zones)
    offsets = pa.array([_offset(text, zone) for text in zones.dictionary.to_pylist()], pa.float64())
    offsets = offsets.take(zones.indices)
    since_midnight = pc.if_else(pc.is_inf(offsets), None, _evaluate(CLOCK, clock, formats=CLOCKS))
    readings = []
    for order in ("%d/%m/", "%m/%d/"):
        formats = [day + year for day in (order, *MONTH_NAMES) for year in ("%y", "%Y")]
        spelled = pc.add(_evaluate(DATE, date, formats=formats), since_midnight.take(rest.indices))
        readings.append(spelled.fill_null(UNREAD).to_numpy())
    by_day, by_month = readings
    return _Dates(by_day, by_month, offsets.take(rest.indices).to_numpy(zero_copy_only=False))


def _offset(text: str, zone: str | None) -> float:
    """Return the microseconds ahead of UTC for "name offset", either of which may be empty.

    It is NaN for the shop's own clock, and infinite for an unknown zone.
    """
    name, offset = text.upper().split(" ")
    if found := re.fullmatch(r"([-+])(\d\d??):?(\d\d)?", offset):
        sign, hours, minutes = found.groups("0")
        ahead = int(hours) * HOUR + int(minutes) * HOUR // 60
        return -ahead if sign == "-" else ahead
    seasons = (datetime(2024, month, 1) for month in (1, 7))
    own = {zone.upper(), *map(ZoneInfo(zone).tzname, seasons)} if zone else set()
    if not name or name in own - {"GMT"}:  # London's summer is ahead of GMT
        return np.nan
    return HOURS_AHEAD.get(name, np.inf) * HOUR


def _evaluate(expression: str, text: pa.Array, **arguments: list[str]) -> pa.Array:
    """Evaluate SQL once for each distinct text, and return the result for each cell."""
    distinct = pc.dictionary_encode(text)
    with connect() as connection:
        connection.register("cells", pa.table({"text": distinct.dictionary}))
        result = connection.sql(f"SELECT {expression} FROM cells", params=arguments)
        return result.to_arrow_table().column(0).combine_chunks().take(distinct.indices)
