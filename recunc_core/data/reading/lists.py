"""Files of recommendations: an outside recommender's, and those that were exported and sent."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recunc_core.arrays import Array
from recunc_core.data.reading.headers import (
    ITEM,
    TIME,
    USER,
    Vocabulary,
    candidates,
    listing,
    words,
)
from recunc_core.data.reading.side_files import SideSource, filled_rows, only_column, side_table
from recunc_core.data.reading.table import Column, Table, column_numbers
from recunc_core.data.reading.times import read_times
from recunc_core.data.times import DAY
from recunc_core.errors import RecuncError

MOST_MEMBERS = 32
LARGEST_VALUE = 1e12
PADDING = r"(?i)-inf(inity)?|-3[.,]4\d*e\+?38|-1[.,]79\d*e\+?308|-34028\d{34}"
"""The scores with which libraries fill a short list."""

PAIR: dict[str, Vocabulary] = {
    "user": USER,
    "item": (*ITEM, words("recommendation recommendeditem recommendeditemid")),
}
LIST_COLUMNS: dict[str, Vocabulary] = PAIR | {
    "score": (
        words("score scores"),
        words("prediction pred predictedrating predictedscore relevance probability rating"),
    ),
    "rank": (words("rank ranking position"),),
    "member": (words("member"), words("ensemblemember seed")),
    "uncertainty": (words("uncertainty"), words("std stddev variance")),
    "source": (words("algorithm algo model method recommender system", "", "name"),),
}
DATE: Vocabulary = (words("date from sent sentat senton senddate sentdate start week"), *TIME)
SENT_COLUMNS: dict[str, Vocabulary] = PAIR | {
    name: (words(name),) for name in ("chance", "from", "until", "promised", "forecast")
}
WIDE_ITEM = re.compile(r"(?i)item[ _]?(\d+)")


def read_lists(source: SideSource, *, dated: bool = False, zone: str | None = None) -> pd.DataFrame:
    """`user`, `item` and `score` (higher is better), and any `rank`, `member` or `uncertainty`.

    With neither scores nor ranks, the order of the rows counts. If `dated`, also any `date`,
    on the clock of `zone`.
    """
    vocabularies = LIST_COLUMNS | ({"date": DATE} if dated else {})
    with side_table(source, list(vocabularies.values())) as table:
        columns = _named_columns(table, vocabularies)
        rows = filled_rows(list(columns.values()))
        if scores := columns.get("score"):
            rows &= ~np.asarray(scores.values.str.fullmatch(PADDING))[scores.codes]
        if (origin := columns.pop("source", None)) and origin.used_by(rows).sum() > 1:
            raise RecuncError(
                f"The column '{origin.name}' of {table.label} names several recommenders "
                f"({listing(origin.values[origin.used_by(rows)].tolist())}). Give one a file; or, "
                "if they form one ensemble, call that column 'member'."
            )
        lists: dict[str, Any] = {}
        for role, column in columns.items():
            column.refuse(column.values == "", rows, "", "Fill it in, or remove the row")
            if role in ("user", "item", "member"):
                lists[role] = column.as_ids().text[rows]
            elif role == "date":
                # Sending takes a while. A day's lists start when the last of them had gone.
                sent = pd.Series(_times(column, rows, zone=zone))
                lists[role] = sent.groupby(sent // DAY).transform("max").to_numpy()
            else:
                lists[role] = column_numbers(column, rows, "Correct that cell")[column.codes[rows]]
    return _checked(pd.DataFrame(lists))


def _checked(lists: pd.DataFrame) -> pd.DataFrame:
    if "score" not in lists:
        owners = list(lists.columns.intersection(["date", "member", "user"]))
        lists["score"] = -(
            lists.pop("rank") if "rank" in lists else lists.groupby(owners).cumcount() + 1.0
        )
    if "member" in lists and (members := lists["member"].nunique()) > MOST_MEMBERS:
        raise RecuncError(
            f"The lists' member column has {members:,} different values; an ensemble may have "
            f"{MOST_MEMBERS}. Remove or rename that column."
        )
    if (lists.filter(["score", "uncertainty"]).abs() > LARGEST_VALUE).any(axis=None):
        raise RecuncError(
            f"The lists hold a number beyond ±{LARGEST_VALUE:g}. Rescale that column."
        )
    return lists


def read_sent(source: SideSource) -> pd.DataFrame:
    """`user` and `item`, and any `chance`, `promised` and `forecast`; `from` and `until` as text.

    A spreadsheet may have respelled the dates, so they are read only if no record has them.
    """
    with side_table(source, list(SENT_COLUMNS.values())) as table:
        # A wide file has the item and the chance of each place in columns of their own.
        numbers = [found[1] for name in table.names if (found := WIDE_ITEM.fullmatch(name))]
        places = [{role: (words(role + n),) for role in ("item", "chance")} for n in numbers]
        parts = [_sent_rows(table, SENT_COLUMNS | place) for place in places or [{}]]
    sent = pd.concat(parts, ignore_index=True)
    return sent[sent["item"] != ""] if places else sent


def _sent_rows(table: Table, vocabularies: dict[str, Vocabulary]) -> pd.DataFrame:
    columns = _named_columns(table, vocabularies)
    rows = filled_rows([columns["user"], columns["item"]])
    return pd.DataFrame(
        {
            role: _shares(column, rows)
            if role in ("chance", "promised")
            else column.as_ids().text[rows]
            for role, column in columns.items()
        }
    )


def sent_dates(sent: pd.DataFrame, day_first: bool | None) -> tuple[int, int]:
    """The one window that the rows of `read_sent` speak of."""
    dates = sent[["from", "until"]].drop_duplicates()
    with side_table(pd.DataFrame({"from or until": dates.to_numpy().ravel()}), []) as table:
        times = _times(table.columns([0])[0], np.ones(dates.size, bool), day_first)
    if len(windows := np.unique(times.reshape(-1, 2), axis=0)) > 1:
        raise RecuncError(
            f"The file holds {len(windows)} different periods. Check one forecast at a time."
        )
    start, end = windows[0].tolist()
    if end <= start:
        raise RecuncError("The file's 'until' is not after its 'from'. Correct those columns.")
    return start, end


def _named_columns(table: Table, vocabularies: dict[str, Vocabulary]) -> dict[str, Column]:
    if not any(table.header or []):
        raise RecuncError(
            f"Without a header, a score cannot be told from a rank in {table.label}. Add a first "
            "row that names the columns: user, item, and any others."
        )
    positions: dict[str, int] = {}
    for role, vocabulary in vocabularies.items():
        if role in PAIR or candidates(table.names, vocabulary, positions.values()):
            positions[role] = only_column(table, vocabulary, role, list(positions.values()))
    return dict(zip(positions, table.columns(list(positions.values())), strict=True))


def _times(
    column: Column, rows: Array, day_first: bool | None = None, zone: str | None = None
) -> Array:
    cells = pa.array(column.values.array).take(column.codes)
    times = read_times(column.table, column.position, [cells], rows, day_first, zone)
    if times.values is None:
        raise RecuncError(times.problem)
    return times.values


def _shares(column: Column, rows: Array) -> Array:
    """As 0.25, 0,25 or 25%."""
    bare = column.values.str.replace(",", ".").str.removesuffix("%").str.strip()
    numbers = column_numbers(replace(column, values=bare), rows, "Correct that cell")
    numbers = numbers / np.where(column.values.str.endswith("%"), 100, 1)
    column.refuse(
        (numbers < 0) | (numbers > 1), rows, "is not between 0 and 1", "Correct that cell"
    )
    return np.asarray(numbers[column.codes[rows]])
