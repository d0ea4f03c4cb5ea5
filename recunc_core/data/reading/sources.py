"""One pass from a file, a folder, an archive, a database or a data frame to events."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from recunc_core.data.events import Events
from recunc_core.data.ids import IdIndex, is_in
from recunc_core.data.joining import concatenated, joined_exports
from recunc_core.data.reading.catalogue import CATALOGUE, RESERVED_NAMES
from recunc_core.data.reading.databases import database_table, database_url, is_url
from recunc_core.data.reading.delimited import delimited_table
from recunc_core.data.reading.files import full_path, reading_files
from recunc_core.data.reading.formats import open_table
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
from recunc_core.data.reading.roles import CHOSEN, Roles, assign_roles, expected_names, read_ahead
from recunc_core.data.reading.rows import read_rows
from recunc_core.data.reading.side_files import read_titles
from recunc_core.data.reading.table import Table
from recunc_core.errors import RecuncError, option
from recunc_core.progress import Progress, Reporter, silent

Source: TypeAlias = Path | pd.DataFrame
Named = TypeVar("Named", bound=IdIndex)

PREVIEW_ROWS = 6
STANDS_FOR = {"flag": "rating", "payment": "status"}
"""A preview shows these roles under the option that chooses them and switches them off."""
SAME_TIME = f"Every interaction has the same time. Choose another with {option('time_column')}."


@dataclass(frozen=True)
class Preview:
    """A source's first rows, and how all of it would be read."""

    rows: pd.DataFrame
    roles: dict[str, str | None]
    """The column that was taken for each role that has an option, if any."""
    problem: str | None
    """What keeps the source, or its times, from being read."""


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
        located, laid_out = _located(source, options, scratch)
        parts = []
        for table in _tables(source, located, laid_out, scratch):
            lines = unnested(table, laid_out.item_column, laid_out.item_separator)
            roles = assign_roles(lines, laid_out)
            parts.append(
                read_rows(lines, roles, options, exclusion(located.layout, lines), extended)
            )
            table.forget()
        pa.default_memory_pool().release_unused()  # the text is gone, and sorting needs the room
        progress(Progress("Sorting the events"))
        events = joined_exports(parts) if located.may_overlap else concatenated(parts)
        if not extended and events.times is not None and events.times.min() == events.times.max():
            events = replace(events, times=None, time_problem=SAME_TIME, cancelled=None)
        check_count(label, "users", len(events.user_ids))
        check_count(label, "items", len(events.item_ids))
        if located.titles and not options.items:
            beside = read_titles(located.titles)
            events = events.titled(beside)
            if not is_in(beside.index, events.item_ids).any():
                warning = f"No id in {located.titles.name} is an item, so it gave no titles."
                events = replace(events, warnings=(*events.warnings, warning))
    unkept = {*FILTERS, *PLACE, "items", "layout"}
    stated = options.model_dump(mode="json", exclude=unkept, exclude_none=True)
    return titled(replace(events, options=events.options | stated), options), located.catalogue


def read_like(
    source: Source | str,
    known: IdIndex,
    earlier: ReadOptions,
    columns: dict[str, str | None],
    options: ReadOptions = GUESS_EVERYTHING,
    progress: Reporter = silent,
) -> Events:
    """Read a file that goes with a dataset, which had the `earlier` options and these `columns`.

    The file is read as the dataset was, unless it is laid out otherwise: then that reading fails,
    or its ids are mostly unknown. If `known` is a log, the file is read as more of it.
    """
    guessed = {f"{role}_column": name for name, role in columns.items() if role in ("user", "item")}
    before = earlier.model_dump(exclude_none=True)
    stated: dict[str, Any] = options.model_dump(exclude_none=True)
    if options.keep and earlier.keep:
        stated["keep"] = options.keep + earlier.keep
    rules = {name: value for name, value in before.items() if name in RULES}
    attempts = [ReadOptions(**start | stated) for start in (guessed | before, before, rules)]
    extended = known if isinstance(known, Events) else None
    readings, errors = [], []
    for attempt in dict.fromkeys(attempts):
        try:
            events, _ = read_source(source, attempt, progress, extended)
        except RecuncError as error:
            errors.append(error)
            continue
        if 2 * len(events.reindexed(known)) >= len(events) and not events.time_problem:
            return events
        readings.append(events)
    if not readings:
        raise errors[-1]
    return min(readings, key=lambda events: bool(events.time_problem))


def titled(data: Named, options: ReadOptions) -> Named:
    """Add the titles of the file that the options name, if any."""
    if not options.items:
        return data
    details = read_titles(full_path(options.items))
    if not is_in(details.index, data.item_ids).any():
        raise RecuncError(
            f"No id in {options.items.name} is an item of this data, whose ids look like "
            f"'{data.item_ids[0]}'. Check that the two files belong together."
        )
    return data.titled(details)


def preview(source: Source | str, options: ReadOptions = GUESS_EVERYTHING) -> Preview:
    """Read a source's first table as an import would, and say what came of it."""
    with reading_files(_label(source)) as scratch:
        located, options = _located(source, options, scratch)
        table = next(_tables(source, located, options, scratch))
        roles = Roles()
        problem = None
        try:
            table = unnested(table, options.item_column, options.item_separator)
            roles = assign_roles(table, options)
        except RecuncError as error:
            problem = error.message
        rows = [cells[:PREVIEW_ROWS].to_pylist() for cells in table.cells(table.places)]
        try:
            problem = problem or read_rows(table, roles, options).time_problem
        except RecuncError as error:
            problem = error.message
    names = table.distinct_names
    taken = {
        STANDS_FOR.get(role, role): names[place]
        for role, place in reversed(roles.positions.items())
    }
    frame = pd.DataFrame(dict(zip(names, rows, strict=True)), dtype="str")
    return Preview(frame, {role: taken.get(role) for role in CHOSEN}, problem)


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


def _label(source: Source | str) -> str:
    if is_url(source):
        return "the database"
    return "the data frame" if isinstance(source, pd.DataFrame) else Path(source).name


def _located(
    source: Source | str, options: ReadOptions, scratch: Path
) -> tuple[Located, ReadOptions]:
    """Return the source's files, if it has any, and the options with those of their layout."""
    is_database = database_url(source) is not None
    if not is_database and (misplaced := sorted(options.stated & PLACE)):
        raise RecuncError(f"{option(misplaced[0])} needs a database, and {_label(source)} is none.")
    if is_database or isinstance(source, pd.DataFrame):
        return Located([]), options
    path = existing_path(source)
    if not path:
        raise no_such_source(source)
    located = locate(path, options.layout, scratch)
    return located, LAYOUTS[located.layout].fill(options) if located.layout else options


def _tables(
    source: Source | str, located: Located, options: ReadOptions, scratch: Path
) -> Iterator[Table]:
    expected = expected_names(options)
    if url := database_url(source):
        yield database_table(url, options)
    elif located.layout == "netflix":
        text = partial(netflix_as_csv, located.files)
        yield read_ahead(delimited_table("the Netflix ratings", text, expected, GUESS_EVERYTHING))
    elif isinstance(source, pd.DataFrame):
        yield open_table(source, scratch, expected, options)
    else:
        for file in located.files:
            yield _with_partition(read_ahead(open_table(file, scratch, expected, options)), file)


def _with_partition(table: Table, file: Path) -> Table:
    """Add the columns that Spark and its kin keep in folders' names, such as `date=2024-03-01`."""
    folders = [unquote(name).partition("=") for name in file.parent.parts[-MAX_DEPTH:]]
    added = {name: value for name, equals, value in folders if equals and name not in table.names}
    if not added or not table.has_header:
        return table
    columns = table.cells(table.places)
    columns += [pa.chunked_array([pa.repeat(value, len(columns[0]))]) for value in added.values()]
    return Table.of(table.label, [*table.header, *added], columns, row_numbers=table.row_numbers)
