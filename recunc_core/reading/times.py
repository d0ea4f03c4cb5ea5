"""Times in any usual spelling, as microseconds since 1970."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.errors import option
from recunc_core.reading.numerals import to_floats
from recunc_core.reading.table import Table
from recunc_core.reading.text_tables import connect

UNREAD = np.iinfo(np.int64).min
DATE_AND_CLOCK = r"^(?P<date>\w+[-/. ]+\w+[-/., ]+\d+),?\s*(?P<clock>.*)$"
CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p"]
DIGITS_ALONE = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
EXCEL_1970, EXCEL_2100 = 25_569, 73_051
"""A spreadsheet counts days."""
MONTH_NAMES = ("%d/%b/", "%d/%B/", "%b/%d/", "%B/%d/")

# SQL for the microseconds in `text`. Only a time with an offset needs the slower type.
ISO = r"""CASE WHEN NOT regexp_matches(text, '^\d{4}[-/]') THEN NULL
    WHEN regexp_matches(text, ':.*[-+]\d') THEN epoch_us(
        try_cast(regexp_replace(regexp_replace(text, ' *(UTC|GMT)? *([-+][\d:]+)$', '\2'),
            '([ T]\d+:\d+)([-+])', '\1:00\2') AS TIMESTAMPTZ))
    ELSE epoch_us(try_cast(text AS TIMESTAMP)) END"""
DATE = r"""epoch_us(CASE WHEN regexp_matches(text, '^\d{4}')
    THEN try_strptime(regexp_replace(text, '\W+', '/', 'g'), '%Y/%m/%d')
    ELSE try_strptime(regexp_replace(text, '\W+', '/', 'g'), $formats) END)"""
CLOCK = "CASE WHEN text = '' THEN 0 ELSE epoch_us(try_strptime(text, $formats)::TIME) END"


class Times(NamedTuple):
    values: Array | None = None
    problem: str | None = None


def read_times(
    table: Table, position: int, parts: list[pa.Array], rows: Array, day_first: bool | None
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
        return Times(_microseconds(numbers))

    by_day, by_month = _dates(cells)
    readings = {None: [by_day, by_month], True: [by_day], False: [by_month]}[day_first]
    whole = [values for values in readings if values.min() != UNREAD]
    if not whole:
        unread = min((values == UNREAD for values in readings), key=np.count_nonzero)
        remedy = (
            f"Write dates as 2024-01-31, or check {option('time_column')} and {option('day_first')}"
        )
        return fault(int(unread.argmax()), "is not a date like the others", remedy)
    if (differ := whole[0] != whole[-1]).any():
        what = "is ambiguous: it could have the day or the month first"
        remedy = f"Say which with {option('day_first', True)} or {option('day_first', False)}"
        return fault(int(differ.argmax()), what, remedy)
    return Times(whole[0])


def _microseconds(numbers: Array) -> Array:
    """One unit for the whole column, so that plain counters keep their order too."""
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
    largest = max(most, -least)
    numbers *= 1e6 if largest < 1e11 else 1e3 if largest < 1e14 else 1 if largest < 1e17 else 1e-3
    return np.rint(numbers, out=numbers).astype(np.int64)


def _dates(cells: pa.ChunkedArray) -> tuple[Array, Array]:
    """Each cell read with the day first, and with the month first."""
    readings = {"%d/%m/": np.empty(len(cells), np.int64), "%m/%d/": np.empty(len(cells), np.int64)}
    start = 0
    for part in cells.chunks:
        iso = _evaluate(ISO, part)
        # Dates and clocks repeat far more than whole times do, and trying formats is slow.
        rest = pc.extract_regex(pc.if_else(iso.is_null(), part, None), DATE_AND_CLOCK)
        date, clock = rest.flatten()
        since_midnight = _evaluate(CLOCK, clock, formats=CLOCKS)
        for order, values in readings.items():
            formats = [day + year for day in (order, *MONTH_NAMES) for year in ("%y", "%Y")]
            spelled = pc.add(_evaluate(DATE, date, formats=formats), since_midnight)
            values[start : start + len(part)] = pc.coalesce(iso, spelled, UNREAD).to_numpy()
        start += len(part)
    by_day, by_month = readings.values()
    return by_day, by_month


def _evaluate(expression: str, text: pa.Array, **arguments: list[str]) -> pa.Array:
    distinct = pc.dictionary_encode(text)
    with connect() as connection:
        connection.register("cells", pa.table({"text": distinct.dictionary}))
        result = connection.sql(f"SELECT {expression} FROM cells", params=arguments)
        return result.to_arrow_table().column(0).combine_chunks().take(distinct.indices)
