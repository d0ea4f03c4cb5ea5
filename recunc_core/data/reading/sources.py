"""One pass from a file, a folder, an archive, a database or a data frame to events."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.ids import IdIndex, is_in, union_of
from recunc_core.data.joining import join
from recunc_core.data.reading.catalogue import CATALOGUE, RESERVED_NAMES
from recunc_core.data.reading.databases import database_table, database_url, is_url
from recunc_core.data.reading.files import full_path, reading_files, write_blocks
from recunc_core.data.reading.formats import delimited_table, open_table
from recunc_core.data.reading.locating import (
    LAYOUTS,
    MAX_DEPTH,
    Located,
    exclusion,
    locate,
    netflix_as_csv,
)
from recunc_core.data.reading.nesting import unnested
from recunc_core.data.reading.options import (
    FILTERS,
    GUESS_EVERYTHING,
    PLACE,
    RULES,
    ReadOptions,
    check_count,
)
from recunc_core.data.reading.roles import CHOSEN, assign_roles, starts_binary, with_header
from recunc_core.data.reading.rows import Ids, Rows, read_rows
from recunc_core.data.reading.side_files import read_titles
from recunc_core.data.reading.table import Table
from recunc_core.data.times import Window
from recunc_core.errors import RecuncError, option
from recunc_core.progress import Progress, Reporter, silent

OVERLAP = "also in another file (counted once)"
CANCELLED = "cancelled in a later file"

Source: TypeAlias = Path | pd.DataFrame
Named = TypeVar("Named", bound=IdIndex)

PREVIEW_ROWS = 20
SAME_TIME = f"Every interaction has the same time. Choose another with {option('time_column')}."


@dataclass(frozen=True)
class Preview:
    """The start of a source."""

    rows: pd.DataFrame
    roles: dict[str, str | None]
    """The column that was taken for each role that has an option, if any."""
    kinds: list[str]
    problem: str | None
    """What must be settled before the source can be read."""


@dataclass(frozen=True)
class _Opened:
    tables: Iterator[Table]
    options: ReadOptions
    located: Located


def read_events(source: Source | str, options: ReadOptions = GUESS_EVERYTHING) -> Events:
    """Read a source without storing it. The filters are not applied."""
    return read_source(source, options)[0]


def read_source(
    source: Source | str,
    options: ReadOptions,
    progress: Reporter = silent,
    extended: Events | None = None,
) -> tuple[Events, str | None]:
    """Return the events, and the name of any public dataset that they were recognised as.

    `extended` is the log that they will be added to.
    """
    label = _label(source)
    progress(Progress(f"Reading {label}"))
    with reading_files(label) as scratch:
        opened = _open(source, options, scratch)
        parts = []
        for table in opened.tables:
            roles = assign_roles(table, opened.options)
            excluded = exclusion(opened.located.layout, table)
            parts.append(read_rows(table, roles, options, excluded, progress, extended))
        pa.default_memory_pool().release_unused()  # the text is gone, and sorting needs the room
        progress(Progress("Sorting the events"))
        events = _exports_as_events(parts) if opened.located.may_overlap else _as_events(parts)
        if not extended and events.times is not None and events.times.min() == events.times.max():
            events = replace(events, times=None, time_problem=SAME_TIME, cancelled=None)
        check_count(label, "users", len(events.user_ids))
        check_count(label, "items", len(events.item_ids))
        if details := [part.details for part in parts if part.details is not None]:
            events = events.titled(pd.concat(details))
        if opened.located.titles and not options.items:
            beside = read_titles(opened.located.titles, scratch)
            events = events.titled(beside)
            if not is_in(beside.index, events.item_ids).any():
                warning = f"No id in {opened.located.titles.name} is an item, so it gave no titles."
                events = replace(events, warnings=(*events.warnings, warning))
    unkept = {*FILTERS, *PLACE, "items", "layout"}
    stated = options.model_dump(mode="json", exclude=unkept, exclude_none=True)
    return titled(replace(events, options=stated), options), opened.located.catalogue


def read_like(
    source: Source | str,
    known: IdIndex,
    earlier: ReadOptions,
    options: ReadOptions = GUESS_EVERYTHING,
    progress: Reporter = silent,
) -> Events:
    """Read a file that goes with a dataset, which was read with the `earlier` options.

    It may be laid out the same or plainly: the right reading is one whose ids are mostly known.
    If `known` is a log, the file is read as more of it.
    """
    stated = options.model_dump(exclude_none=True)
    plain = ReadOptions(**earlier.model_dump(include=set(RULES)) | stated)
    extended = known if isinstance(known, Events) else None
    readings, errors = [], []
    for attempt in dict.fromkeys([earlier.model_copy(update=stated), plain]):
        try:
            events, _ = read_source(source, attempt, progress, extended)
        except RecuncError as error:
            errors.append(error)
            continue
        if 2 * len(events.reindexed(known)) >= len(events):
            return events
        readings.append(events)
    if not readings:
        raise errors[0]
    return readings[0]


def titled(data: Named, options: ReadOptions) -> Named:
    """Add the titles of the file that the options name, if any."""
    if not options.items:
        return data
    with reading_files(options.items.name) as scratch:
        details = read_titles(full_path(options.items), scratch)
    if not is_in(details.index, data.item_ids).any():
        raise RecuncError(
            f"No id in {options.items.name} is an item of this data, whose ids look like "
            f"'{data.item_ids[0]}'. Check that the two files belong together."
        )
    return data.titled(details)


def preview(source: Source | str, options: ReadOptions = GUESS_EVERYTHING) -> Preview:
    """Read only the start of a source, and say what its columns would be taken for."""
    with reading_files(_label(source)) as scratch:
        opened = _open(source, options, scratch, start_only=True)
        table = next(opened.tables)
        roles = assign_roles(table, opened.options)
        positions = roles.positions
        # A 0/1 column is chosen and switched off as the rating is, so it is shown in that place.
        if "flag" in positions and starts_binary(table, positions["flag"]):
            positions.setdefault("rating", positions["flag"])
        if "payment" in positions:
            positions.setdefault("status", positions["payment"])
        event = positions.get("event")
        kinds = [] if event is None else sorted({row[event].lower() for row in table.head})
        rows = [row for row in table.head if any(row)][:PREVIEW_ROWS]
    names = table.distinct_names
    return Preview(
        pd.DataFrame(rows, columns=names, dtype="str"),
        {role: names[positions[role]] if role in positions else None for role in CHOSEN},
        kinds,
        next(iter(roles.doubts), None),
    )


def existing_path(source: str | Path) -> Path | None:
    """Return the file or folder that a source names. A catalogue name is never one."""
    if isinstance(source, str) and (source in RESERVED_NAMES or not source.strip()):
        return None
    path = full_path(source)
    return path if os.path.exists(path) else None  # noqa: PTH110 - pathlib raises for a long name


def no_such_source(source: str | Path) -> RecuncError:
    return RecuncError(
        f"There is no file, folder or dataset called '{source}'. Check the path, or choose one "
        f"of {', '.join(CATALOGUE)}."
    )


def _as_events(parts: list[Rows]) -> Events:
    """Put the files' rows together. An optional column is kept if every file has it."""
    users, user_ids, idle_users = _numbered([part.users for part in parts])
    items, item_ids, _ = _numbered([part.items for part in parts])
    fields: dict[str, Any] = {
        name: _concatenated([part.numbers.get(name) for part in parts]) for name in parts[0].numbers
    }
    kinds = [part.kinds for part in parts if part.kinds]
    if len(kinds) == len(parts):
        fields["kinds"], kind_names, _ = _numbered(kinds)
        fields["kind_names"] = tuple(kind_names)
    orders = [part.orders for part in parts if part.orders]
    if len(orders) == len(parts):
        codes, ids, _ = _numbered(orders)
        blanks = int("" in ids[:1])  # a blank sorts first, and so becomes NO_ORDER
        fields |= {"orders": codes - blanks, "order_ids": ids[blanks:]}
    cancelled = [part.cancelled for part in parts if part.cancelled]
    return Events(
        user_ids=user_ids,
        item_ids=item_ids,
        filtered_users=idle_users.sort_values() if len(idle_users) else None,
        users=users,
        items=items,
        times=_concatenated([part.times.values for part in parts]),
        timezone=parts[0].times.timezone,
        time_problem=next((part.times.problem for part in parts if part.times.problem), None),
        cancelled=_as_events(cancelled) if cancelled else None,
        **fields,
        **_findings(parts),
    ).in_order()


def _exports_as_events(parts: list[Rows]) -> Events:
    """Put exports together that may overlap. Of two, the one that ends later is right."""
    times = [part.times.values for part in parts]
    spans = [Window(each.min(), each.max()) for each in times if each is not None and len(each)]
    is_alike = len({(part.kinds is None, "ratings" in part.numbers) for part in parts}) == 1
    if len(spans) < max(len(parts), 2) or not is_alike:
        return _as_events(parts)
    order = sorted(range(len(parts)), key=lambda place: spans[place].end)
    # Files that follow one another need no matching, which keeps a file a day quick.
    runs = [[parts[order[0]]]]
    for before, place in itertools.pairwise(order):
        if spans[place].start <= spans[before].end or parts[place].cancelled:
            runs.append([])
        runs[-1].append(parts[place])
    findings = _findings(parts)
    dropped = Counter(findings["dropped"])
    events = _as_events(runs[0])
    for newer in map(_as_events, runs[1:]):
        joined = join(events, newer)
        events = replace(joined.events, cancelled=newer.cancelled)
        dropped.update({OVERLAP: joined.repeated, CANCELLED: joined.cancelled})
    findings["dropped"] = dict(+dropped)
    return replace(events, **findings)


def _findings(parts: list[Rows]) -> dict[str, Any]:
    return {
        "roles": parts[0].roles,
        "warnings": tuple(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        "dropped": dict(sum((part.dropped for part in parts), Counter[str]())),
        "decisions": dict(sum((part.decisions for part in parts), Counter[str]())),
    }


def _concatenated(parts: list[Array | None]) -> Array | None:
    present = [part for part in parts if part is not None]
    if len(present) < len(parts):
        return None
    return present[0] if len(present) == 1 else np.concatenate(present)


def _numbered(parts: list[Ids]) -> tuple[Array, "pd.Index[str]", "pd.Index[str]"]:
    """Return each row's code, the ids in use in their natural order, and those of no row."""
    ids = union_of(*(part.values for part in parts))
    used = []
    for part in parts:
        occurs = np.zeros(len(part.values), bool)
        occurs[part.codes] = True
        used.append(part.values[occurs])
    in_use = is_in(ids, used[0].append(used[1:]))
    codes = [ids[in_use].get_indexer(part.values).astype(np.int32)[part.codes] for part in parts]
    return np.concatenate(codes), ids[in_use], ids[~in_use]


def _label(source: Source | str) -> str:
    if is_url(source):
        return "the database"
    return "the data frame" if isinstance(source, pd.DataFrame) else Path(source).name


def _open(
    source: Source | str, options: ReadOptions, scratch: Path, *, start_only: bool = False
) -> _Opened:
    if url := database_url(source):
        table = database_table(url, options, scratch, start_only=start_only)
        return _Opened(iter([unnested(table)]), options, Located([]))
    if misplaced := sorted(options.stated & PLACE):
        raise RecuncError(f"{option(misplaced[0])} needs a database, and {_label(source)} is none.")
    if isinstance(source, pd.DataFrame):
        table = with_header(open_table(source, scratch), options)
        return _Opened(iter([unnested(table)]), options, Located([]))
    path = existing_path(source)
    if not path:
        raise no_such_source(source)
    located = locate(path, options.layout, scratch, start_only)
    if located.layout:
        options = LAYOUTS[located.layout].fill(options)
    return _Opened(_tables(located, options, scratch, start_only), options, located)


def _tables(
    located: Located, options: ReadOptions, scratch: Path, start_only: bool
) -> Iterator[Table]:
    if located.layout == "netflix":
        copy = write_blocks(netflix_as_csv(located.files, start_only), scratch)
        yield with_header(delimited_table("the Netflix ratings", copy, ","), GUESS_EVERYTHING)
        return
    for file in located.files:
        table = open_table(file, scratch, options.separator, start_only=start_only)
        table = unnested(with_header(table, options))
        # Spark and its kin keep a column's value in the name of each part's folder.
        folders = [unquote(name) for name in file.parent.parts[-MAX_DEPTH:]]
        stated = dict(name.split("=", 1) for name in folders if "=" in name)
        constants = {name: value for name, value in stated.items() if name not in table.names}
        yield table.with_constants(constants) if constants and any(table.header or []) else table
