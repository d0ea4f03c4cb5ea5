"""Signs that ids or dates were spoiled before the file reached us."""

import time

import numpy as np

from recunc_core.arrays import Array
from recunc_core.data.windows import DAY
from recunc_core.reading.lines import Lines

MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
DAMAGED_ID = rf"\d([.,]\d+)?[Ee]\+\d\d|\d\d?-{MONTH}(-\d\d)?|{MONTH}-\d\d|#(REF!|VALUE!|NAME\?)"
FAR_DAYS = 5 * 365
QUIET_DAYS = 7
FEWEST_TO_JUDGE = 50


def name_damaged_ids(lines: Lines) -> None:
    for role in ("user", "item", "order"):
        if not (column := lines.columns.get(role)):
            continue
        damaged = np.array(column.values.str.fullmatch(DAMAGED_ID))
        long = np.asarray(column.values.str.fullmatch(r"\d{16,}"))
        # A spreadsheet keeps 15 digits of a number.
        if long.sum() >= 5 and column.values[long].str.fullmatch(r"\d{15}0+").all():
            damaged |= long
        if found := lines.first_place(column, damaged):
            lines.warnings.append(
                f"A spreadsheet seems to have damaged the {role} id of {found[0]:,} rows, such as "
                f"{found[1]}, so different {role}s may count as one. Export the file again, and "
                "do not save it from a spreadsheet."
            )


def name_lists_in_cells(lines: Lines) -> None:
    """A title may hold a comma too, so such a cell is not taken apart."""
    items = lines.columns["item"]
    if not items.name.lower().endswith(("s", "(s)")):
        return
    if found := lines.first_place(items, np.asarray(items.values.str.contains("[,;|]"))):
        lines.warnings.append(
            f"{found[0]:,} rows seem to hold several items, such as {found[1]}, and each was read "
            "as one. Export a row for each line of an order."
        )


def stray_dates(times: Array, earlier: Array | None) -> tuple[Array, Array]:
    """Marks the times that are years from the rest, and a few that come long after its end.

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
    last, gaps = dates[-1], np.diff(dates)
    if rows.sum() >= FEWEST_TO_JUDGE and len(dates) > QUIET_DAYS:
        is_few = np.cumsum(rows[::-1])[::-1][1:] <= max(5, np.median(rows) / 4)
        longest = np.sort(gaps[-365:])[-4]
        is_future = dates[1:] > time.time() * 1e6 // DAY + 1
        is_apart = gaps > np.where(is_future, longest, max(QUIET_DAYS, 2 * longest))
        last = min(dates[:-1][is_few & is_apart], default=last)
    return far, (days > last) & ~far
