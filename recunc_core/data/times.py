"""Times in any usual spelling, as microseconds since 1970."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.data.numerals import to_floats
from recunc_core.data.table import Table
from recunc_core.data.text_tables import connect

CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
MONTH_NAMES = ("%d/%b/", "%d/%B/", "%b/%d/", "%B/%d/")
UNREAD = np.iinfo(np.int64).min

DATES = r"""
WITH tidied AS (
    SELECT
        text,
        regexp_matches(text, '^\d{4}[-/.]') AS year_first,
        CASE WHEN year_first AND regexp_matches(text, ':.*[-+]\d')
            THEN epoch_us(try_cast(
                regexp_replace(text, '([ T]\d+:\d+)([-+])', '\1:00\2') AS TIMESTAMPTZ
            ))
            WHEN year_first THEN epoch_us(try_cast(text AS TIMESTAMP))
        END AS iso
    FROM cells
), rest AS (
    SELECT iso, year_first, CASE WHEN iso IS NULL
        THEN regexp_replace(text, '^(\w+)[-/. ]+(\w+)[-/., ]+(\d+),?', '\1/\2/\3')
    END AS slashed FROM tidied
)
SELECT
    coalesce(iso, epoch_us(CASE WHEN year_first
        THEN try_strptime(slashed, $year_first) ELSE try_strptime(slashed, $day_first) END)),
    coalesce(iso, epoch_us(CASE WHEN year_first
        THEN try_strptime(slashed, $year_first) ELSE try_strptime(slashed, $month_first) END))
FROM rest
"""


class Times(NamedTuple):
    values: Array | None = None
    problem: str | None = None


def read_times(
    table: Table, position: int, parts: list[pa.Array], rows: Array, day_first: bool | None
) -> Times:
    """The times of the marked rows. A bad time costs the time order only, not the dataset."""
    cells = pa.chunked_array(parts).filter(pa.array(rows))

    def fault(index: int, what: str, remedy: str) -> Times:
        place = table.place(int(np.flatnonzero(rows)[index]), position)
        value = cells[index].as_py()[:60]
        shown = f"'{value}' {what}" if value else "the time is missing"
        return Times(problem=f"In {place}, {shown}. {remedy if value else 'Fill it in'}.")

    if not np.isnan(to_floats(cells[:1].combine_chunks())[0]):
        numbers = np.concatenate([to_floats(part) for part in cells.chunks])
        if (unread := ~(np.abs(numbers) < 2.0**63)).any():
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
        remedy = "Write dates as 2024-01-31, or check --time-column and --day-first"
        return fault(int(unread.argmax()), "is not a date like the others", remedy)
    if (differ := whole[0] != whole[-1]).any():
        what = "is ambiguous: it could have the day or the month first"
        return fault(int(differ.argmax()), what, "Say which with --day-first or --month-first")
    return Times(whole[0])


def _microseconds(numbers: Array) -> Array:
    """One unit for the whole column, so that plain counters keep their order too."""
    largest = max(numbers.max(), -numbers.min())
    numbers *= 1e6 if largest < 1e11 else 1e3 if largest < 1e14 else 1 if largest < 1e17 else 1e-3
    return np.rint(numbers, out=numbers).astype(np.int64)


def _formats(*beginnings: str) -> list[str]:
    dates = [beginning + year for beginning in beginnings for year in ("%y", "%Y")]
    return [date + clock for date in dates for clock in CLOCKS]


def _dates(cells: pa.ChunkedArray) -> tuple[Array, Array]:
    """Each cell read with the day first, and with the month first."""
    formats = {
        "year_first": [f"%Y/%m/%d{clock}" for clock in CLOCKS],
        "day_first": _formats("%d/%m/", *MONTH_NAMES),
        "month_first": _formats("%m/%d/", *MONTH_NAMES),
    }
    by_day, by_month = np.empty((2, len(cells)), dtype=np.int64)
    start = 0
    with connect() as connection:
        for part in cells.chunks:
            distinct = pc.dictionary_encode(part)
            connection.register("cells", pa.table({"text": distinct.dictionary}))
            read = connection.sql(DATES, params=formats).to_arrow_table()
            for values, column in zip((by_day, by_month), read.columns, strict=True):
                spread = column.fill_null(UNREAD).take(distinct.indices)
                values[start : start + len(part)] = spread.to_numpy()
            start += len(part)
    return by_day, by_month
