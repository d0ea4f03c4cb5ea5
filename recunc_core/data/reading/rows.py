"""From a table's cells to the rows that are interactions, with a count of those that are not."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.reading.headers import refuse_shifted_rows
from recunc_core.data.reading.options import ReadOptions, check_count
from recunc_core.data.reading.roles import Lines, Roles
from recunc_core.data.reading.table import (
    MISSING,
    NO_ID,
    Column,
    Table,
    column_numbers,
    encode,
    plain_numbers,
)
from recunc_core.data.reading.times import Times, read_times
from recunc_core.data.times import DAY, iso
from recunc_core.errors import RecuncError, option
from recunc_core.progress import Progress, Reporter
from recunc_core.shop.orders.lines import (
    complete_orders,
    drop_guests,
    keep_purchases,
    merge_addresses,
)
from recunc_core.threads import side_by_side

MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
DAMAGED_ID = rf"\d([.,]\d+)?[Ee]\+\d\d|\d\d?-{MONTH}(-\d\d)?|{MONTH}-\d\d|#(REF!|VALUE!|NAME\?)"
FAR_DAYS = 5 * 365
QUIET_DAYS = 7
FEWEST_TO_JUDGE = 50

MIDNIGHT = r"[ T]00:00:00(\.0+)?$"
RATING_REMEDY = f"Correct that cell, or ignore the column with {option('rating_column', 'none')}"


class Exclusion(NamedTuple):
    """Rows that a public dataset's documentation says are not interactions."""

    position: int
    values: tuple[str, ...]
    reason: str


class Ids(NamedTuple):
    """Each row's code, and the id of each code."""

    codes: Array
    values: "pd.Index[str]"
    """May include ids whose rows were all dropped."""


@dataclass
class Rows:
    """Interactions in the source's order. A pair may still be repeated."""

    users: Ids
    items: Ids
    times: Times = field(default_factory=Times)
    kinds: Ids | None = None
    orders: Ids | None = None
    numbers: dict[str, Array] = field(default_factory=dict)
    """Any `ratings`, `quantities` and `prices`."""
    cancelled: "Rows | None" = None
    dropped: Counter[str] = field(default_factory=Counter)
    decisions: Counter[str] = field(default_factory=Counter)
    details: pd.DataFrame | None = None
    """The title and genres that stood beside each item."""
    roles: dict[str, str | None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def read_rows(
    table: Table,
    roles: Roles,
    options: ReadOptions,
    exclusion: Exclusion | None,
    progress: Reporter,
    extended: Events | None = None,
) -> Rows:
    """Keep the rows that are interactions. `extended` is any log that they will be added to."""
    if roles.doubts:
        raise RecuncError(roles.doubts[0])
    refuse_shifted_rows(table)
    lines = _load(table, roles, exclusion, progress)
    complete_orders(lines)
    _drop_unidentified(lines, roles, options, None if extended is None else extended.user_ids)
    identified = lines.keep.copy()
    quantities, prices, taken_back, unpaid = keep_purchases(
        lines, options, roles.has_products(table)
    )
    _drop_denied(lines)
    ratings = _ratings(lines, lines.columns["rating"]) if "rating" in lines.columns else None
    _warn_of_damaged_ids(lines)
    _warn_of_lists_in_cells(lines)
    if not lines.keep.any() and not (extended and taken_back.any()):
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in (+lines.dropped).items())
        raise RecuncError(
            f"No row of {table.label} is an interaction ({reasons or 'all are empty'}). "
            "Check the file and the choice of columns."
        )

    times = Times(problem=roles.time_doubt)
    cancelled = None
    if "time" in roles.positions:
        times, cancelled_times = _times(lines, roles.positions["time"], taken_back, options)
        times = _without_strays(lines, roles.positions["time"], times, options, extended)
        if cancelled_times.values is not None:
            units = np.where(unpaid, np.inf, 1 if quantities is None else np.abs(quantities))
            cancelled = _rows(lines, taken_back, taken_back, cancelled_times, quantities=units)
    numbers = {"ratings": ratings, "quantities": quantities, "prices": prices}
    return replace(
        _rows(lines, lines.keep, identified, times, **numbers),
        cancelled=cancelled,
        dropped=+lines.dropped,
        decisions=+lines.decisions,
        details=_details(lines.columns, lines.keep),
        roles=roles.by_column(table),
        warnings=lines.warnings,
    )


def _rows(lines: Lines, rows: Array, named: Array, times: Times, **numbers: Array | None) -> Rows:
    """Return the marked rows, with the ids of the users of all rows that are `named`."""
    users, items = lines.columns["user"], lines.columns["item"]
    is_named = users.used_by(named)
    user_codes = (np.cumsum(is_named, dtype=np.int32) - 1)[users.codes[rows]]
    user_ids = Ids(user_codes, users.values[is_named])
    found = Rows(user_ids, Ids(items.codes[rows], items.values), times)
    found.numbers = {name: values[rows] for name, values in numbers.items() if values is not None}
    if order := lines.columns.get("order"):
        found.orders = Ids(order.codes[rows], order.values)
    if event := lines.columns.get("event"):
        check_count(lines.table.label, "kinds of event", len(event.values))
        kinds = event.values.str.lower().where(event.values != "", "(empty)")
        found.kinds = Ids(event.codes[rows], kinds)
    return found


def _warn_of_damaged_ids(lines: Lines) -> None:
    for role in ("user", "item", "order"):
        if role not in lines.columns:
            continue
        column = lines.columns[role]
        damaged = np.array(column.values.str.fullmatch(DAMAGED_ID))
        long = np.asarray(column.values.str.fullmatch(r"\d{16,}"))
        # A spreadsheet keeps 15 digits of a number.
        if long.sum() >= 5 and column.values[long].str.fullmatch(r"\d{15}0+").all():
            damaged |= long
        count, first = lines.find(column, damaged)
        if count:
            lines.warnings.append(
                f"A spreadsheet seems to have damaged the {role} id of {count:,} rows, such as "
                f"{first}, so different {role}s may count as one. Export the file again, and "
                "do not save it from a spreadsheet."
            )


def _warn_of_lists_in_cells(lines: Lines) -> None:
    """Warn of cells that seem to list items. A title may hold a comma, so they are not split."""
    items = lines.columns["item"]
    if not items.name.lower().endswith(("s", "(s)")):
        return
    count, first = lines.find(items, np.asarray(items.values.str.contains("[,;|]")))
    if count:
        lines.warnings.append(
            f"{count:,} rows seem to hold several items, such as {first}, and each was read "
            "as one. Export a row for each line of an order."
        )


def _stray_dates(times: Array, earlier: Array | None) -> tuple[Array, Array]:
    """Mark the times that are years from the rest, and a few that come long after its end.

    The rest includes the `earlier` times of the same log.
    """
    days = times // DAY
    every = days if earlier is None else np.append(days, earlier // DAY)
    dates, rows = np.unique_counts(every.astype(np.int32))
    era = np.append(0, np.cumsum(np.diff(dates) > FAR_DAYS))
    is_usual = era == np.bincount(era, rows).argmax()
    if 4 * rows[~is_usual].sum() > rows.sum():
        is_usual[:] = True
    dates, rows = dates[is_usual], rows[is_usual]
    far = (days < dates[0]) | (days > dates[-1])
    last = dates[-1]
    if rows.sum() >= FEWEST_TO_JUDGE and len(dates) > QUIET_DAYS:
        gaps = np.diff(dates)
        rows_after_gap = rows.sum() - np.cumsum(rows)[:-1]
        is_few = rows_after_gap <= max(5, np.median(rows) / 4)
        longest = np.sort(gaps[-365:])[-4]  # but for three, which may be the strays' own
        is_future = dates[1:] > time.time() * 1e6 // DAY + 1
        is_apart = gaps > np.where(is_future, longest, max(QUIET_DAYS, 2 * longest))
        last = min(dates[:-1][is_few & is_apart], default=last)
    return far, (days > last) & ~far


def _drop_unidentified(
    lines: Lines, roles: Roles, options: ReadOptions, known: "pd.Index[str] | None"
) -> None:
    users, items = lines.columns["user"], lines.columns["item"]
    lines.drop(users.holds("") | items.holds(""), "empty user or item")
    if lines.table.skip:
        lines.drop(users.holds(users.name) & items.holds(items.name), "repeated header")
    for ids in (users, items):
        broken = np.asarray(ids.values.str.contains(r"[\n\x00]"))
        ids.refuse(broken, lines.keep, "runs over several lines", "Look for a stray quote")
    drop_guests(lines, options, roles.has_customers(lines.table), known)
    if not options.keep_case:
        merge_addresses(lines, known)


def _drop_denied(lines: Lines) -> None:
    """Drop the rows that a column such as `clicked` says no to, and mention an unused one."""
    if flag := lines.columns.get("flag"):
        happened = column_numbers(flag, lines.keep, RATING_REMEDY, answers=True)
        # An empty cell is a no beside a yes, and a yes where only the noes are written.
        is_no = ~(happened > 0) if (happened > 0).any() else happened <= 0
        lines.drop(is_no[flag.codes], f"0 in column '{flag.name}'")
    if spare := lines.columns.get("spare"):
        numbers = plain_numbers(spare.values, answers=True)
        if set(numbers[spare.used_by(lines.keep)]) == {0, 1}:
            lines.warnings.append(
                f"The column '{spare.name}' holds only 0 and 1, and was not used. If 0 means that "
                f"nothing happened, import again with {option('rating_column', spare.name)}."
            )


def _ratings(lines: Lines, rating: Column) -> Array | None:
    """Return each row's rating, and drop those without. A scale of -1, 0 and 1 only filters."""
    numbers = column_numbers(rating, lines.keep, RATING_REMEDY, answers=True)
    rating.refuse(np.abs(numbers) > 1e30, lines.keep, "is too large for a rating", RATING_REMEDY)
    given = numbers[rating.used_by(lines.keep) & ~np.isnan(numbers)]
    if len(given):
        lines.drop(np.isnan(numbers)[rating.codes], "empty rating")
    if np.isin(given, (-1, 0, 1)).all():
        lines.drop((numbers < 0)[rating.codes], f"negative (-1) in column '{rating.name}'")
        lines.drop((numbers == 0)[rating.codes], f"0 in column '{rating.name}'")
        return None
    with np.errstate(over="ignore"):  # in rows that were dropped
        return np.asarray((numbers + 0.0).astype(np.float32)[rating.codes])  # + 0.0 makes -0 0


def _times(
    lines: Lines, position: int, taken_back: Array, options: ReadOptions
) -> tuple[Times, Times]:
    """Return the times of the kept rows, and of those taken back.

    A bad time in a row that is taken back must not cost the kept rows theirs.
    """
    assert lines.times is not None
    parts = lines.times.chunks
    day_first = True if "year" in lines.columns else options.day_first

    def read(rows: Array) -> Times:
        return read_times(lines.table, position, parts, rows, day_first, options.timezone)

    if taken_back.any():
        rows = lines.keep | taken_back
        both = read(rows)
        if both.values is not None:
            kept = lines.keep[rows]
            return both._replace(values=both.values[kept]), both._replace(values=both.values[~kept])
        if not lines.keep.any():
            return both, both
    return read(lines.keep), Times()


def _without_strays(
    lines: Lines, position: int, times: Times, options: ReadOptions, extended: Events | None
) -> Times:
    """Drop or name the dates far from the rest, which would look like weeks without a sale."""
    if times.has_offsets and not options.timezone:
        lines.warnings.append(
            "The times have offsets, and days are counted in UTC. For the shop's own days, import "
            f"it with {option('timezone')}."
        )
    values = times.values
    if values is None or not len(values) or "dates" in (options.keep or ()):
        return times
    far, late = _stray_dates(values, None if extended is None else extended.times)
    is_dropped = far | late if extended else far

    def warn(marks: Array, advice: str) -> None:
        if marks.any():
            place = lines.table.place(int(np.flatnonzero(lines.keep)[marks.argmax()]), position)
            lines.warnings.append(
                f"The date of {marks.sum():,} of the rows is far from all the others, such as "
                f"{iso(int(values[marks.argmax()]))} in {place}. {advice}"
            )

    warn(is_dropped, f"Such rows were left out. Correct them, or say {option('keep', 'dates')}.")
    warn(late & ~is_dropped, "If that is wrong, correct them: a forecast starts after them.")
    if not is_dropped.any():
        return times
    rows = np.zeros_like(lines.keep)
    rows[lines.keep] = is_dropped
    lines.drop(rows, "date far from all the others")
    return times._replace(values=values[~is_dropped])


def _load(table: Table, roles: Roles, exclusion: Exclusion | None, progress: Reporter) -> Lines:
    """Read the columns that have a role, encoding each batch as it comes."""
    positions = roles.positions
    dropped = Counter[str]()
    wanted = [*positions.values(), *([exclusion.position] if exclusion else [])]
    parts: dict[str, list[pa.Array]] = {role: [] for role in positions}
    count = 0
    next_check = 0
    for batch in table.batches(wanted):
        count += len(batch[0])
        check_count(table.label, "rows", count)
        if exclusion:
            excluded = pc.is_in(batch.pop(), pa.array(exclusion.values))
            dropped[exclusion.reason] += excluded.true_count
            batch = [cells.filter(pc.invert(excluded)) for cells in batch]
        cells = dict(zip(positions, batch, strict=True))
        coded = [role for role in cells if role != "time"]
        cells |= zip(coded, side_by_side(encode, [cells[role] for role in coded]), strict=True)
        for role, part in cells.items():
            parts[role].append(part)
        if count >= next_check:  # at each doubling, so that a hopeless file is not read to its end
            next_check = 2 * count
            for role in ("user", "item"):
                ids = pa.chunked_array([part.dictionary for part in parts[role]]).unique()
                check_count(table.label, f"{role}s", len(ids) - 2)  # "" and the header
        progress(Progress(f"Reading {table.label}: {count:,} rows"))
    time_parts = parts.pop("time", [])
    columns = {
        role: _tidied(role, table.column(positions[role], parts.pop(role))) for role in list(parts)
    }
    pa.default_memory_pool().release_unused()
    keep = ~np.logical_and.reduce([column.holds("") for column in columns.values()])
    times = _whole_times(pa.chunked_array(time_parts), columns) if time_parts else None
    return Lines(table, columns, times, keep, dropped)


def _tidied(role: str, column: Column) -> Column:
    if role in ("user", "item", "order"):
        return column.without(column.values.isin(NO_ID)).as_ids()
    return column.without(column.values.str.lower().isin([*MISSING, "(not set)"]))


def _whole_times(cells: pa.ChunkedArray, columns: dict[str, Column]) -> pa.ChunkedArray:
    """Join the parts of a time that stand in columns of their own."""
    for role, separator in (("month", "/"), ("year", "/"), ("clock", " ")):
        if column := columns.get(role):
            cells = pc.replace_substring_regex(cells.cast(pa.string()), MIDNIGHT, "")
            part = pa.array(column.text.array, pa.string())
            cells = pc.utf8_trim(pc.binary_join_element_wise(cells, part, separator), separator)
    return cells


def _details(columns: dict[str, Column], keep: Array) -> pd.DataFrame | None:
    """Return each item's commonest title and genres; of equals, the last in the alphabet."""
    items = columns["item"]
    details = {}
    for role, name in (("title", "title"), ("genres", "genres"), ("category", "genres")):
        if column := columns.get(role):
            rows = keep & ~column.holds("")
            codes = pd.DataFrame({"item": items.codes[rows], "code": column.codes[rows]})
            counts = codes.value_counts().reset_index()
            counts["text"] = column.values[counts["code"].to_numpy()]
            best = counts.sort_values(["count", "text"]).drop_duplicates("item", keep="last")
            texts = best["text"].set_axis(items.values[best["item"].to_numpy()])
            details[name] = texts[~texts.index.duplicated()]
    return pd.DataFrame(details) if details else None
