"""From a table's cells to the rows that are interactions, with a count of those that are not."""

import time
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.data.events import DISLIKE_WORDS, Events
from recunc_core.data.ids import is_in, positions_in, union_of
from recunc_core.data.reading.headers import stated_position
from recunc_core.data.reading.locating import Layout
from recunc_core.data.reading.options import ReadOptions, check_count
from recunc_core.data.reading.roles import Lines, Roles, as_feedback
from recunc_core.data.reading.table import MISSING, NO_ID, Column, Table, column_numbers
from recunc_core.data.reading.times import Times, read_times
from recunc_core.data.times import DAY, iso
from recunc_core.errors import RecuncError, option
from recunc_core.shop.orders import lines as orders
from recunc_core.threads import side_by_side

MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
DAMAGED_ID = rf"\d([.,]\d+)?[Ee]\+\d\d|\d\d?-{MONTH}(-\d\d)?|{MONTH}-\d\d|#(REF!|VALUE!|NAME\?)"
FAR_DAYS = 5 * 365
QUIET_DAYS = 7
FEWEST_TO_JUDGE = 50

ROLE_NAMES = {"flag": "filter", "dislike": "filter", "spare": None}
MIDNIGHT = r"[ T]00:00:00(\.0+)?$"
RATING_REMEDY = f"Correct that cell, or ignore the column with {option('rating_column', 'none')}"


def read_rows(
    table: Table, roles: Roles, options: ReadOptions, layout: Layout, extended: Events | None = None
) -> Events:
    """Return the interactions, not yet in order. `extended` is a log that they will be added to."""
    if roles.doubts:
        raise RecuncError(roles.doubts[0])
    lines = _load(table, roles, options, layout)
    orders.complete_orders(lines)
    _drop_unidentified(lines, None if extended is None else extended.user_ids)
    named_users = lines.columns["user"].values[lines.columns["user"].used_by(lines.keep)]
    quantities, prices, taken_back, unpaid = orders.keep_purchases(lines)
    ratings = _ratings(lines)
    _warn_of_damaged_ids(lines)
    if not lines.keep.any() and not (extended and taken_back.any()):
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in (+lines.dropped).items())
        raise RecuncError(
            f"No row of {table.label} is an interaction ({reasons or 'no rows are filled'}). "
            "Check the file and the choice of columns."
        )

    times = Times(problem=roles.time_doubt)
    cancelled = None
    if "time" in roles.positions:
        times, cancelled_times = _times(lines, roles.positions["time"], taken_back)
        if times.values is not None and len(times.values) and not lines.keeps("dates"):
            kept = _without_strays(lines, roles.positions["time"], times.values, extended)
            times = times._replace(values=kept)
        if cancelled_times.values is not None:
            units = np.where(unpaid, np.inf, 1 if quantities is None else np.abs(quantities))
            cancelled = _events(lines, taken_back, cancelled_times, quantities=units).in_order()
    numbers = {"ratings": ratings, "quantities": quantities, "prices": prices}
    events = _events(lines, lines.keep, times, **numbers)
    taken = {place: ROLE_NAMES.get(role, role) for role, place in roles.positions.items()}
    idle_users = named_users[~is_in(named_users, events.user_ids)].unique().sort_values()
    return replace(
        events.titled(_details(lines.columns, lines.keep)),
        filtered_users=idle_users if len(idle_users) else None,
        cancelled=cancelled,
        dropped=dict(+lines.dropped),
        decisions=dict(+lines.decisions),
        roles={name: taken.get(place) for place, name in enumerate(table.distinct_names)},
        warnings=tuple(lines.warnings),
        options={} if times.day_first is None else {"day_first": times.day_first},
    )


def _load(table: Table, roles: Roles, options: ReadOptions, layout: Layout) -> Lines:
    """Read the columns that have a role, and free the table's text."""
    coded = {role: place for role, place in roles.positions.items() if role != "time"}
    columns = dict(zip(coded, table.columns(coded.values()), strict=True))
    check_count(table.label, "rows", len(columns["user"].codes))
    for role, column in columns.items():
        is_id = role in ("user", "item", "order")
        is_missing = column.values.isin(NO_ID) if is_id else column.values.str.lower().isin(MISSING)
        emptied = replace(column, values=column.values.where(~is_missing, ""))
        columns[role] = emptied.as_ids() if is_id else emptied
    keep = ~reduce(np.logical_and, (column.holds("") for column in columns.values()))
    lines = Lines(table, columns, options, keep)
    if "time" in roles.positions:
        lines.times = _whole_times(table.cells([roles.positions["time"]])[0], columns)
    if layout.excluded:
        name, values, reason = layout.excluded
        lines.drop(table.column(stated_position(table, name)).holds(*values), reason)
    table.forget()
    return lines


def _whole_times(cells: pa.ChunkedArray, columns: dict[str, Column]) -> pa.ChunkedArray:
    """Join the parts of a time that stand in columns of their own."""
    for role, separator in (("month", "/"), ("year", "/"), ("clock", " ")):
        if column := columns.get(role):
            cells = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), MIDNIGHT, "")
            part = pa.array(column.text.array, pa.string())
            cells = pc.utf8_trim(pc.binary_join_element_wise(cells, part, separator), separator)
    return cells


def _events(lines: Lines, rows: Array, times: Times, **numbers: Array | None) -> Events:
    """Return the marked rows as events."""
    chosen = slice(None) if rows.all() else rows

    def numbered(column: Column) -> tuple[Array, "pd.Index[str]"]:
        ids = union_of(column.values[column.used_by(rows)])
        return positions_in(column.values, ids)[column.codes[chosen]], ids

    fields: dict[str, Any] = {
        name: values[chosen] for name, values in numbers.items() if values is not None
    }
    (users, user_ids), (items, item_ids) = side_by_side(
        numbered, [lines.columns["user"], lines.columns["item"]]
    )
    check_count(lines.table.label, "users", len(user_ids))
    check_count(lines.table.label, "items", len(item_ids))
    if event := lines.columns.get("event"):
        check_count(lines.table.label, "kinds of event", len(event.values))
        kinds = event.values.str.lower().where(event.values != "", "(empty)")
        codes, names = numbered(replace(event, values=kinds))
        fields |= {"kinds": codes, "kind_names": tuple(names)}
    if order := lines.columns.get("order"):
        codes, names = numbered(order)
        blanks = int("" in names[:1])  # a blank sorts first, and so becomes NO_ORDER
        fields |= {"orders": codes - blanks, "order_ids": names[blanks:]}
    return Events(
        user_ids=user_ids,
        item_ids=item_ids,
        users=users,
        items=items,
        times=times.values,
        timezone=times.timezone,
        time_problem=times.problem,
        **fields,
    )


def _drop_unidentified(lines: Lines, known: "pd.Index[str] | None") -> None:
    users, items = lines.columns["user"], lines.columns["item"]
    lines.drop(users.holds("") | items.holds(""), "empty user or item")
    lines.drop(users.holds(users.name) & items.holds(items.name), "repeated header")
    for ids in (users, items):
        broken = np.asarray(ids.values.str.contains(r"[\n\x00]"))
        ids.refuse(broken, lines.keep, "runs over several lines", "Look for a stray quote")
    orders.drop_guests(lines, known)
    if not lines.options.keep_case:
        orders.merge_addresses(lines, known)


def _warn_of_damaged_ids(lines: Lines) -> None:
    for role in filter(lines.columns.get, ("user", "item", "order")):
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


def _ratings(lines: Lines) -> Array | None:
    """Drop the rows that are no interaction or a dislike, and return each row's rating, if any."""

    def drop_dislikes(column: Column, is_dislike: Array) -> None:
        if not lines.keeps("dislikes"):
            lines.drop(column.rows_with(is_dislike), f"dislike in column '{column.name}'")

    if kinds := lines.columns.get("event"):
        drop_dislikes(kinds, kinds.values.str.lower().str.fullmatch(DISLIKE_WORDS))
    if dislikes := lines.columns.get("dislike"):
        drop_dislikes(dislikes, as_feedback(dislikes).values.str.fullmatch(r"1(\.0)?"))
    if flag := lines.columns.get("flag"):
        said = column_numbers(as_feedback(flag), lines.keep, RATING_REMEDY)
        drop_dislikes(flag, said < 0)
        # An empty cell is a no beside a yes, and a yes where only the noes are written.
        is_no = (said == 0) | (np.isnan(said) & (said > 0).any())
        lines.drop(flag.rows_with(is_no), f"0 in column '{flag.name}'")
    spare = lines.columns.get("spare")
    if spare and set(as_feedback(spare).values[spare.used_by(lines.keep)]) == {"0", "1"}:
        lines.warnings.append(
            f"The column '{spare.name}' holds only 0 and 1, and was not used. If 0 means that "
            f"nothing happened, import again with {option('rating_column', spare.name)}."
        )
    rating = lines.columns.get("rating")
    if not rating:
        return None
    numbers = column_numbers(as_feedback(rating), lines.keep, RATING_REMEDY)
    rating.refuse(np.abs(numbers) > 1e30, lines.keep, "is too large for a rating", RATING_REMEDY)
    given = numbers[rating.used_by(lines.keep) & ~np.isnan(numbers)]
    if len(given):
        lines.drop(rating.rows_with(np.isnan(numbers)), "empty rating")
    drop_dislikes(rating, numbers < 0)
    if np.isin(given, (-1, 0, 1)).all():  # such a scale only says yes or no
        lines.drop(rating.rows_with(numbers == 0), f"0 in column '{rating.name}'")
        return None
    with np.errstate(over="ignore"):  # in rows that were dropped
        return np.asarray((numbers + 0.0).astype(np.float32)[rating.codes])  # + 0.0 makes -0 0


def _times(lines: Lines, position: int, taken_back: Array) -> tuple[Times, Times]:
    """Return the times of the kept rows, and of those taken back.

    A bad time in a row that is taken back must not cost the kept rows theirs.
    """
    options = lines.options
    day_first = True if "year" in lines.columns else options.day_first
    rows = lines.keep | taken_back
    times = read_times(lines.table, position, lines.times, rows, day_first, options.timezone)
    cancelled = Times()
    if taken_back.any() and times.values is not None:
        kept = lines.keep[rows]
        cancelled = times._replace(values=times.values[~kept])
        times = times._replace(values=times.values[kept])
    elif taken_back.any() and lines.keep.any():
        return _times(lines, position, np.zeros_like(taken_back))
    if times.has_offsets and not options.timezone:
        lines.warnings.append(
            "The times have offsets, and days are counted in UTC. For the shop's own days, import "
            f"it with {option('timezone')}."
        )
    if times.day_first is not None:
        lines.note(lines.keep, f"date read with the {'day' if times.day_first else 'month'} first")
    lines.times = None
    return times, cancelled


def _without_strays(lines: Lines, position: int, times: Array, extended: Events | None) -> Array:
    """Drop and name the dates far from the rest, which would look like weeks without a sale."""
    earlier = None if extended is None else extended.times
    first, last = _usual_days(times if earlier is None else np.append(times, earlier))
    is_stray = (times < first * DAY) | (times >= (last + 1) * DAY)
    if not is_stray.any():
        return times
    strays = np.flatnonzero(lines.keep)[is_stray]
    lines.warnings.append(
        f"The date of {len(strays):,} of the rows is far from all the others, such as "
        f"{iso(int(times[is_stray][0]))} in {lines.table.place(strays[0], position)}. Such rows "
        f"were left out. Correct them, or say {option('keep', 'dates')}."
    )
    lines.dropped["date far from all the others"] += len(strays)
    lines.keep[strays] = False
    return np.asarray(times[~is_stray])


def _usual_days(times: Array) -> tuple[int, int]:
    """Return the first and last day, without those years from the rest or a few long after it."""
    days = np.floor_divide(times, DAY, out=np.empty(len(times), np.int32), casting="unsafe")
    dates, rows = np.unique_counts(days)
    era = np.append(0, np.cumsum(np.diff(dates) > FAR_DAYS))
    is_usual = era == np.bincount(era, rows).argmax()
    if 4 * rows[~is_usual].sum() <= rows.sum():
        dates, rows = dates[is_usual], rows[is_usual]
    if rows.sum() < FEWEST_TO_JUDGE or len(dates) <= QUIET_DAYS:
        return int(dates[0]), int(dates[-1])
    gaps = np.diff(dates)
    rows_after_gap = rows.sum() - np.cumsum(rows)[:-1]
    is_few = rows_after_gap <= max(5, np.median(rows) / 4)
    longest = np.sort(gaps[-365:])[-4]  # but for three, which may be the strays' own
    is_future = dates[1:] > time.time() * 1e6 // DAY + 1
    is_apart = gaps > np.where(is_future, longest, max(QUIET_DAYS, 2 * longest))
    return int(dates[0]), int(min(dates[:-1][is_few & is_apart], default=dates[-1]))


def _details(columns: dict[str, Column], keep: Array) -> pd.DataFrame:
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
    return pd.DataFrame(details)
