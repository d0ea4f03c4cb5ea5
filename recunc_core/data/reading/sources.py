"""One pass from a file, a folder, an archive, a database or a data frame to events."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from recunc_core.data.events import Events
from recunc_core.data.ids import IdIndex, is_in
from recunc_core.data.joining import concatenated, joined_exports
from recunc_core.data.reading.catalogue import CATALOGUE, RESERVED_NAMES
from recunc_core.data.reading.databases import database_table, database_url, is_url
from recunc_core.data.reading.delimited import delimited_table
from recunc_core.data.reading.files import full_path, reading_files, scratch_folder
from recunc_core.data.reading.formats import open_table
from recunc_core.data.reading.headers import ESSENTIAL, expecting
from recunc_core.data.reading.locating import LAYOUTS, MAX_DEPTH, Located, locate, netflix_as_csv
from recunc_core.data.reading.nesting import unnested
from recunc_core.data.reading.options import GUESS_EVERYTHING, PLACE, RULES, UNKEPT, ReadOptions
from recunc_core.data.reading.roles import CHOSEN, Roles, assign_roles, read_ahead
from recunc_core.data.reading.rows import read_rows
from recunc_core.data.reading.side_files import read_titles
from recunc_core.data.reading.table import Table
from recunc_core.errors import RecuncError, option
from recunc_core.progress import Progress, Reporter, silent

Source: TypeAlias = str | Path | pd.DataFrame
Named = TypeVar("Named", bound=IdIndex)

PREVIEW_ROWS = 6
SAME_TIME = f"Every interaction has the same time. Choose another with {option('time_column')}."


@dataclass(frozen=True)
class Preview:
    """A source's first rows, and how all of it would be read."""

    rows: pd.DataFrame
    roles: dict[str, str | None]
    """The column that was taken for each role that has an option, if any."""
    problem: str | None
    """What keeps the source, or its times, from being read."""


def read_source(
    source: Source,
    options: ReadOptions,
    progress: Reporter = silent,
    extended: Events | None = None,
) -> tuple[Events, str | None]:
    """Return the unfiltered events, and the name of any public dataset that they come from.

    `extended` is the log that they will be added to.
    """
    label = _label(source)
    progress(Progress(f"Reading {label}"))
    with reading_files(label), scratch_folder() as scratch:
        located = _located(source, options, Path(scratch))
        laid_out = located.layout.fill(options)
        parts = []
        for table in _tables(source, located, laid_out):
            lines = unnested(table, laid_out.item_column, laid_out.item_separator)
            roles = assign_roles(lines, laid_out)
            parts.append(read_rows(lines, roles, options, located.layout, extended))
            table.forget()
        pa.default_memory_pool().release_unused()  # the text is gone, and sorting needs the room
        progress(Progress("Sorting the events"))
        events = joined_exports(parts) if located.may_overlap else concatenated(parts)
        if not extended and events.times is not None and events.times.min() == events.times.max():
            events = replace(events, times=None, time_problem=SAME_TIME, cancelled=None)
        try:
            events = titled(events, None if options.items else located.titles)
        except RecuncError as error:  # nobody asked for the titles that lie beside the source
            events = replace(events, warnings=(*events.warnings, error.message))
    stated = options.model_dump(mode="json", exclude=UNKEPT, exclude_none=True)
    events = replace(events, options=events.options | stated)
    return titled(events, options.items), located.catalogue


def read_like(
    source: Source,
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
    named = {role: name for name, role in columns.items() if not name.startswith("column ")}
    guessed = {f"{role}_column": named.get(role) for role in ("user", "item")}
    before = earlier.model_dump(exclude_none=True)
    stated = options.model_dump(exclude_none=True)
    if options.keep and earlier.keep:
        stated["keep"] = options.keep + earlier.keep
    rules = {name: value for name, value in before.items() if name in RULES}
    attempts = [ReadOptions(**start | stated) for start in (guessed | before, before, rules)]
    extended = known if isinstance(known, Events) else None
    readings = []
    errors = {}
    for attempt in dict.fromkeys(attempts):
        try:
            events, _ = read_source(source, attempt, progress, extended)
        except RecuncError as error:
            errors[attempt] = error
            continue
        if 2 * len(events.reindexed(known)) >= len(events) and not events.time_problem:
            return events
        readings.append(events)
    if not readings:
        raise errors[attempts[1]]
    return min(readings, key=lambda events: bool(events.time_problem))


def titled(data: Named, file: Path | None) -> Named:
    """Add the titles in the file, if there is one."""
    if not file:
        return data
    details = read_titles(full_path(file))
    if not is_in(details.index, data.item_ids).any():
        raise RecuncError(
            f"No id in {file.name} is an item of this data, whose ids look like "
            f"'{data.item_ids[0]}', so it gives no titles."
        )
    return data.titled(details)


def preview(source: Source, options: ReadOptions = GUESS_EVERYTHING) -> Preview:
    """Read a source's first table as an import would, and say what came of it."""
    with reading_files(_label(source)), scratch_folder() as scratch:
        located = _located(source, options, Path(scratch))
        options = located.layout.fill(options)
        table = next(_tables(source, located, options))
        roles = Roles()
        try:
            table = unnested(table, options.item_column, options.item_separator)
            roles = assign_roles(table, options)
            problem = read_rows(table, roles, options, located.layout).time_problem
        except RecuncError as error:
            problem = error.message
        rows = [cells[:PREVIEW_ROWS].to_pylist() for cells in table.cells(table.places)]
    names = table.distinct_names
    taken = {role: names[place] for role, place in roles.positions.items()}
    # A flag is chosen and switched off as the rating is, and so is a payment as the status.
    shown = {role: taken.get(role) for role in CHOSEN}
    shown["rating"] = shown["rating"] or taken.get("flag")
    shown["status"] = shown["status"] or taken.get("payment")
    return Preview(pd.DataFrame(dict(zip(names, rows, strict=True))), shown, problem)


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


def _label(source: Source) -> str:
    if is_url(source):
        return "the database"
    return "the data frame" if isinstance(source, pd.DataFrame) else Path(source).name


def _located(source: Source, options: ReadOptions, scratch: Path) -> Located:
    """Return the source's files, if it has any."""
    is_database = database_url(source) is not None
    if not is_database and (misplaced := sorted(options.stated & PLACE)):
        raise RecuncError(f"{option(misplaced[0])} needs a database, and {_label(source)} is none.")
    if is_database or isinstance(source, pd.DataFrame):
        return Located([])
    path = existing_path(source)
    if not path:
        raise no_such_source(source)
    return locate(path, options.layout, scratch)


def _tables(source: Source, located: Located, options: ReadOptions) -> Iterator[Table]:
    expected = expecting(ESSENTIAL.values(), [options.user_column, options.item_column])
    if url := database_url(source):
        yield database_table(url, options)
    elif located.layout is LAYOUTS["netflix"]:
        text = partial(netflix_as_csv, located.files)
        yield read_ahead(delimited_table("the Netflix ratings", text, expected, GUESS_EVERYTHING))
    elif isinstance(source, pd.DataFrame):
        yield open_table(source, expected, options)
    else:
        for file in located.files:
            yield _with_partition(read_ahead(open_table(file, expected, options)), file)


def _with_partition(table: Table, file: Path) -> Table:
    """Add the columns that Spark and its kin keep in folders' names, such as `date=2024-03-01`."""
    folders = [unquote(name).partition("=") for name in file.parent.parts[-MAX_DEPTH:]]
    added = {name: value for name, equals, value in folders if equals and name not in table.names}
    if not added or not table.has_header:
        return table
    columns = table.cells(table.places)
    columns += [pa.chunked_array([pa.repeat(value, len(columns[0]))]) for value in added.values()]
    header = [*table.header, *added]
    return replace(table, header=header, read=lambda places: [columns[p] for p in places])
