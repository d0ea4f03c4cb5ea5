"""Times in any usual spelling, as microseconds since 1970."""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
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
HOURS_AHEAD = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "SGT": 8,
    "HKT": 8,
    "AWST": 8,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "NZST": 12,
    "NZDT": 13,
    "HST": -10,
    "AKST": -9,
    "AKDT": -8,
    "PST": -8,
    "PDT": -7,
    "MST": -7,
    "MDT": -6,
    "CST": -6,
    "CDT": -5,
    "EST": -5,
    "EDT": -4,
}
DIGITS_ALONE = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
EXCEL_1970, EXCEL_2100 = 25_569, 73_051
"""A spreadsheet counts days."""
MONTH_NAMES = ("%d/%b/", "%d/%B/", "%b/%d/", "%B/%d/")

# SQL for the microseconds in `text`.
DATE = r"""epoch_us(CASE WHEN regexp_matches(text, '^\d{4}')
    THEN try_strptime(regexp_replace(text, '\W+', '/', 'g'), '%Y/%m/%d')
    ELSE try_strptime(regexp_replace(text, '\W+', '/', 'g'), $formats) END)"""
CLOCK = r"""CASE WHEN text = '' THEN 0 ELSE epoch_us(
    try_strptime(regexp_replace(upper(text), ' ?([AP]M)$', ' \1'), $formats)::TIME) END"""


class Times(NamedTuple):
    values: Array | None = None
    problem: str | None = None
    timezone: str | None = None
    """Whose clock the values are on, if that is known."""
    has_offsets: bool = False
    """Whether the source wrote them in a zone other than UTC."""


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
    """The times of the marked rows. A bad time costs the time order only, not the dataset."""
    cells = pa.chunked_array(parts)
    if not rows.all():
        cells = cells.filter(pa.array(rows))

    def fault(index: int, what: str, remedy: str) -> Times:
        place = table.place(int(np.flatnonzero(rows)[index]), position)
        value = cells[index].as_py()[:60]
        shown = f"'{value}' {what}" if value else "the time is missing"
        return Times(problem=f"In {place}, {shown}. {remedy if value else 'Fill it in'}.")

    if not np.isnan(to_floats(cells[:1].combine_chunks())[0]):
        numbers, start = np.empty(len(cells)), 0
        for part in cells.chunks:
            numbers[start : start + len(part)] = to_floats(part)
            start += len(part)
        if (unread := ~((numbers > -(2.0**63)) & (numbers < 2.0**63))).any():
            return fault(int(unread.argmax()), "is not a number like the first time", "Correct it")
        seconds = (numbers > 1e8) & (numbers < 1e10)
        if seconds.any() and (seconds | (numbers > 1e11)).all() and not seconds.all():
            what = "is in seconds, and other times in a finer unit"
            return fault(int(seconds.argmax()), what, "Use one unit throughout")
        if (written := _written_dates(numbers)) is not None:
            return Times(written, timezone=zone)
        return Times(on_clock(_epoch(numbers), UTC, zone or UTC), timezone=zone or UTC)

    by_day, by_month, offsets = _dates(cells, zone)
    readings = {None: [by_day, by_month], True: [by_day], False: [by_month]}[day_first]
    whole = [values for values in readings if values.min() != UNREAD]
    if not whole:
        unread = min((values == UNREAD for values in readings), key=np.count_nonzero)
        remedy = (
            f"Write dates as 2024-01-31, or check {option('time_column')} and {option('day_first')}"
        )
        index, what = int(unread.argmax()), "is not a date like the others"
        if np.isinf(offsets[index]):
            what = "names a time zone that is unknown, or could be one of several"
            remedy = f"Name it with {option('timezone')}"
        return fault(index, what, remedy)
    if (differ := whole[0] != whole[-1]).any():
        what = "is ambiguous: it could have the day or the month first"
        remedy = f"Say which with {option('day_first', True)} or {option('day_first', False)}"
        return fault(int(differ.argmax()), what, remedy)
    times, zoned = whole[0], ~np.isnan(offsets)
    if not zoned.any():
        return Times(times, timezone=zone)
    times[zoned] = on_clock(times[zoned] - offsets[zoned].astype(np.int64), UTC, zone or UTC)
    return Times(times, timezone=zone or UTC, has_offsets=bool(offsets[zoned].any()))


def _written_dates(numbers: Array) -> Array | None:
    """Numbers such as 20240131, or a spreadsheet's."""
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
    """One unit for the whole column, so that plain counters keep their order too."""
    largest = max(numbers.max(), -numbers.min())
    numbers *= 1e6 if largest < 1e11 else 1e3 if largest < 1e14 else 1 if largest < 1e17 else 1e-3
    return np.rint(numbers, out=numbers).astype(np.int64)


def _dates(cells: pa.ChunkedArray, zone: str | None) -> _Dates:
    """Each cell's date and clock, read with the day first and with the month first."""
    parts = [_part_dates(part, zone) for part in cells.chunks]
    return _Dates(*map(np.concatenate, zip(*parts, strict=True)))


def _part_dates(cells: pa.Array, zone: str | None) -> _Dates:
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
    """For a zone's name and an offset, either of which may be empty. Infinite if unknown."""
    name, offset = text.upper().split(" ")
    if found := re.fullmatch(r"([-+])(\d\d??):?(\d\d)?", offset):
        return int(f"{found[1]}1") * (int(found[2]) * HOUR + int(found[3] or 0) * HOUR // 60)
    seasons = (datetime(2024, month, 1) for month in (1, 7))
    own = {zone.upper(), *map(ZoneInfo(zone).tzname, seasons)} if zone else set()
    if not name or name in own - {"GMT"}:  # London's summer is ahead of GMT
        return np.nan
    return HOURS_AHEAD.get(name, np.inf) * HOUR


def _evaluate(expression: str, text: pa.Array, **arguments: list[str]) -> pa.Array:
    distinct = pc.dictionary_encode(text)
    with connect() as connection:
        connection.register("cells", pa.table({"text": distinct.dictionary}))
        result = connection.sql(f"SELECT {expression} FROM cells", params=arguments)
        return result.to_arrow_table().column(0).combine_chunks().take(distinct.indices)
