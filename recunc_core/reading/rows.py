"""From a table's cells to the rows that are interactions, with a count of those that are not."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.data.kinds import RETURN
from recunc_core.errors import RecuncError, option
from recunc_core.progress import Progress, Reporter
from recunc_core.reading import limits
from recunc_core.reading.headers import refuse_shifted_rows
from recunc_core.reading.numerals import column_numbers, plain_numbers
from recunc_core.reading.roles import Roles
from recunc_core.reading.table import MISSING, NO_ID, Column, Table, encode
from recunc_core.reading.times import Times, read_times

RATING_REMEDY = f"Correct that cell, or ignore the column with {option('rating_column', 'none')}"


class Exclusion(NamedTuple):
    """Rows that a public dataset's documentation says are not interactions."""

    position: int
    values: tuple[str, ...]
    reason: str


class Ids(NamedTuple):
    codes: Array
    values: "pd.Index[str]"
    """May include ids whose rows were all dropped."""


@dataclass
class Rows:
    """Interactions in the source's order. A pair may still be repeated."""

    users: Ids
    items: Ids
    ratings: Array | None = None
    times: Times = field(default_factory=Times)
    dropped: Counter[str] = field(default_factory=Counter)
    details: pd.DataFrame | None = None
    """The title and genres that stood beside each item."""
    kinds: Ids | None = None
    roles: dict[str, str | None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def read_rows(
    table: Table,
    roles: Roles,
    day_first: bool | None,
    exclusion: Exclusion | None,
    tell: Reporter,
) -> Rows:
    if roles.doubts:
        raise RecuncError(roles.doubts[0])
    refuse_shifted_rows(table)
    dropped: Counter[str] = Counter()
    columns, time_parts = _load(table, roles, exclusion, dropped, tell)
    for role, column in columns.items():
        is_id = role in ("user", "item")
        marks = column.values.isin(NO_ID) if is_id else column.values.str.lower().isin(MISSING)
        columns[role] = column.without(marks).as_ids() if is_id else column.without(marks)
    users, items, warnings = columns["user"], columns["item"], []
    keep = ~np.logical_and.reduce([column.holds("") for column in columns.values()])

    def drop(rows: Array, reason: str) -> None:
        dropped[reason] += int(np.count_nonzero(rows & keep))
        keep[rows] = False

    drop(users.holds("") | items.holds(""), "empty user or item")
    if table.skip:
        drop(users.holds(users.name) & items.holds(items.name), "repeated header")
    for ids in (users, items):
        broken = np.asarray(ids.values.str.contains(r"[\n\x00]"))
        ids.refuse(broken, keep, "runs over several lines", "Look for a stray quote")
    real_users = users.used_by(keep)
    if quantity := columns.get("quantity"):
        # Only the sign matters, so units and thousands separators do no harm.
        negative = np.asarray(quantity.values.str.contains(r"^[-−(].*[1-9]|[1-9].*-$"))
        drop(negative[quantity.codes], "return (negative quantity)")
        drop((plain_numbers(quantity.values) == 0)[quantity.codes], "quantity of 0")
    kinds = None
    if event := columns.get("event"):
        kinds = Ids(event.codes, event.values.str.lower().where(event.values != "", "(empty)"))
        limits.check_count(table.label, "kinds of event", len(kinds.values))
        undone = np.asarray(kinds.values.str.fullmatch(RETURN.pattern))
        drop(undone[kinds.codes], f"return or cancellation in column '{event.name}'")
    if flag := columns.get("flag"):
        happened = column_numbers(flag, keep, RATING_REMEDY, answers=True)
        # An empty cell is a no beside a yes, and a yes where only the noes are written.
        is_no = ~(happened > 0) if (happened > 0).any() else happened <= 0
        drop(is_no[flag.codes], f"0 in column '{flag.name}'")
    if spare := columns.get("spare"):
        numbers = plain_numbers(spare.values, answers=True)
        if set(numbers[spare.used_by(keep)]) == {0, 1}:
            warnings.append(
                f"The column '{spare.name}' holds only 0 and 1, and was not used. If 0 means that "
                f"nothing happened, import again with {option('rating_column', spare.name)}."
            )
    ratings = None
    if rating := columns.get("rating"):
        numbers = column_numbers(rating, keep, RATING_REMEDY, answers=True)
        rating.refuse(np.abs(numbers) > 1e30, keep, "is too large for a rating", RATING_REMEDY)
        given = numbers[rating.used_by(keep) & ~np.isnan(numbers)]
        if len(given):
            drop(np.isnan(numbers)[rating.codes], "empty rating")
        if np.isin(given, (-1, 0, 1)).all():
            drop((numbers < 0)[rating.codes], f"negative (-1) in column '{rating.name}'")
            drop((numbers == 0)[rating.codes], f"0 in column '{rating.name}'")
        else:
            with np.errstate(over="ignore"):  # in rows that were dropped
                ratings = (numbers + 0.0).astype(np.float32)[rating.codes[keep]]
    if not keep.any():
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in (+dropped).items())
        raise RecuncError(
            f"No row of {table.label} is an interaction ({reasons or 'all are empty'}). "
            "Check the file and the choice of columns."
        )
    times = Times(problem=roles.time_doubt)
    if roles.year is not None:
        parts = [pa.array(columns[role].text.array, pa.string()) for role in ("month", "year")]
        dates = pc.binary_join_element_wise(
            pa.chunked_array(time_parts).cast(pa.string()), *parts, "/"
        )
        time_parts, day_first = dates.chunks, True
    if roles.time is not None:
        times = read_times(table, roles.time, time_parts, keep, day_first)
    user_codes = (np.cumsum(real_users, dtype=np.int32) - 1)[users.codes[keep]]
    return Rows(
        Ids(user_codes, users.values[real_users]),
        Ids(items.codes[keep], items.values),
        ratings,
        times,
        +dropped,
        _details(columns, keep),
        kinds and Ids(kinds.codes[keep], kinds.values),
        roles.by_column(table),
        warnings,
    )


def _load(
    table: Table, roles: Roles, exclusion: Exclusion | None, dropped: Counter[str], tell: Reporter
) -> tuple[dict[str, Column], list[pa.Array]]:
    """Times stay plain text: nearly all of them differ, so encoding them would save nothing."""
    positions = roles.positions
    wanted = [*positions.values(), *([exclusion.position] if exclusion else [])]
    parts: dict[str, list[pa.Array]] = {role: [] for role in positions}
    count, next_check = 0, min(limits.MAX_USERS, limits.MAX_ITEMS)
    for batch in table.batches(wanted):
        count += len(batch[0])
        limits.check_count(table.label, "rows", count)
        if exclusion:
            excluded = pc.is_in(batch.pop(), pa.array(exclusion.values))
            dropped[exclusion.reason] += excluded.true_count
            batch = [cells.filter(pc.invert(excluded)) for cells in batch]
        for role, cells in zip(positions, batch, strict=True):
            parts[role].append(cells if role == "time" else encode(cells))
        if count >= next_check:  # at each doubling, so that a hopeless file is not read to its end
            next_check = 2 * count
            for role in ("user", "item"):
                ids = pa.chunked_array([part.dictionary for part in parts[role]]).unique()
                limits.check_count(table.label, f"{role}s", len(ids) - 2)  # "" and the header
        tell(Progress(f"Reading {table.label}: {count:,} rows"))
    time_parts = parts.pop("time", [])
    columns = {role: table.column(positions[role], parts.pop(role)) for role in list(parts)}
    pa.default_memory_pool().release_unused()
    return columns, time_parts


def _details(columns: dict[str, Column], keep: Array) -> pd.DataFrame | None:
    """Where an item's rows disagree, the commonest text wins; of equals, the last in order."""
    items, details = columns["item"], {}
    for role in ("title", "genres"):
        if column := columns.get(role):
            rows = keep & ~column.holds("")
            counts = pd.DataFrame(
                {"item": items.codes[rows], "code": column.codes[rows]}
            ).value_counts()
            table = counts.reset_index()
            table["text"] = column.values[table["code"].to_numpy()]
            best = table.sort_values(["count", "text"]).drop_duplicates("item", keep="last")
            details[role] = best["text"].set_axis(items.values[best["item"].to_numpy()])
    return pd.DataFrame(details) if details else None
