"""Connecting to a database and reading its rows. No message may show the address's password."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import pyarrow as pa

from recunc_core.data.reading.files import full_path
from recunc_core.data.reading.headers import listing
from recunc_core.data.reading.options import ReadOptions, check_count
from recunc_core.data.reading.table import Table, as_text, objects_text, stacked
from recunc_core.errors import RecuncError, option

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

SQLITE_START = b"SQLite format 3\0"
POSTGRES = "postgresql+psycopg"
BATCH_ROWS = 20_000
CONNECT_SECONDS = 15
PLAIN = str, int, float, date
"""What Arrow turns into text faster than Python does."""
EXAMPLES = "postgresql://USER@HOST/DATABASE or sqlite:///shop.db"


def is_url(source: object) -> bool:
    return isinstance(source, str) and "://" in source and not os.path.exists(source)  # noqa: PTH110


def database_url(source: object) -> "URL | None":
    """Return the URL for a URL or a SQLite file's path, and None for any other source."""
    if not is_url(source) and not (isinstance(source, str | Path) and _is_sqlite(source)):
        return None
    from sqlalchemy import URL, exc, make_url

    if not is_url(source):
        return URL.create("sqlite", database=str(full_path(str(source))))
    try:
        url = make_url(str(source).strip())
    except (exc.ArgumentError, ValueError):
        url = None
    # A stray @ leaves a part of the password among the names, which messages quote.
    if url is None or (url.host and "@" in f"{url.host}{url.database}"):
        raise RecuncError(
            f"That is not a database URL. Write it as {EXAMPLES}, with %40 for each @ in "
            "the password."
        )
    is_postgres = url.drivername in ("postgres", "postgresql")
    return url.set(drivername=POSTGRES) if is_postgres else url


def database_name(url: "URL") -> str:
    return Path(url.database or "").stem or url.get_backend_name()


@contextmanager
def connected(url: "URL", *, writing: bool = False) -> Iterator["Connection"]:
    """Yield a connection in one transaction, which the caller commits if it writes."""
    import sqlalchemy as sql

    backend = url.get_backend_name()
    name = database_name(url)
    settings: dict[str, Any] = {}
    if backend == "sqlite":
        path = full_path(url.database or "")
        if not url.database or not (path.parent.is_dir() if writing else path.is_file()):
            raise RecuncError(f"There is no database at {path}. Check the path.")
        mode = {"mode": "rwc" if writing else "ro", "uri": "true"}
        url = sql.URL.create("sqlite", database=f"file:{quote(path.as_posix())}", query=mode)
    elif backend == "postgresql":
        url = url.update_query_dict({"connect_timeout": str(CONNECT_SECONDS), **url.query})
        settings = {"postgresql_readonly": not writing}
    try:
        engine = sql.create_engine(url, poolclass=sql.NullPool, hide_parameters=True)
    except ImportError as error:
        driver = "'recunc[postgres]'" if url.drivername == POSTGRES else f"what has {error.name}"
        raise RecuncError(f"This database needs a driver. With pip, install {driver}.") from None
    except (sql.exc.ArgumentError, ValueError):
        raise RecuncError(
            f"'{backend}' is no database that SQLAlchemy knows. Write the URL as {EXAMPLES}."
        ) from None
    failure = "cannot be reached"
    remedy = "Check the URL and the password"
    try:
        with engine.connect() as connection:
            failure = "could not be written" if writing else "could not be read"
            remedy = "Nothing was changed"
            if backend == "sqlite":  # its driver would begin only after the tables have changed
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield connection.execution_options(**settings)
    except (sql.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        cause = _without_password(str(getattr(error, "orig", error)), url)
        raise RecuncError(f"The database '{name}' {failure}: {cause}. {remedy}.") from None


def table_name(connection: "Connection", typed: str) -> tuple[str | None, str]:
    """Return the schema and the table. A dot parts them only after the name of a schema."""
    from sqlalchemy import inspect

    schema, _, name = typed.partition(".")
    is_qualified = name and schema in inspect(connection).get_schema_names()
    return (schema, name) if is_qualified else (None, typed)


def database_table(url: "URL", options: ReadOptions) -> Table:
    """Fetch the rows batch by batch, in one transaction."""
    batches: list[list[pa.ChunkedArray]] = []
    with connected(url) as connection:
        if url.drivername == POSTGRES:
            _fetch_times_as_text(connection)
        streaming = connection.execution_options(stream_results=True, no_parameters=True)
        statement, label = _statement(connection, options, database_name(url))
        result = streaming.exec_driver_sql(statement)
        names = list(result.keys())
        for rows in result.partitions(BATCH_ROWS):
            check_count(label, "rows", len(batches) * BATCH_ROWS + len(rows))
            batches.append([_text(cells) for cells in zip(*rows, strict=True)])
    columns = stacked(batches, len(names))
    return Table(label, names, lambda places: [columns[place] for place in places])


def _fetch_times_as_text(connection: "Connection") -> None:
    """Keep the driver from making Python dates, which cannot hold PostgreSQL's infinity."""
    from psycopg.types.string import TextLoader

    connection.exec_driver_sql("SET DateStyle = ISO")
    driver: Any = connection.connection.driver_connection
    for kind in ("date", "timestamp", "timestamptz"):
        driver.adapters.register_loader(kind, TextLoader)


def _is_sqlite(path: str | Path) -> bool:
    path = full_path(path)
    with suppress(OSError):  # reading it as a file will say why
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(SQLITE_START)) == SQLITE_START
    return False


def _without_password(message: str, url: "URL") -> str:
    for secret in filter(None, [url.password, *url.normalized_query.get("password", ())]):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return " ".join(message.strip().partition("\n")[0].split()).rstrip(".")


def _statement(connection: "Connection", options: ReadOptions, database: str) -> tuple[str, str]:
    """Return the SQL, and what messages call its result."""
    from sqlalchemy import inspect

    if options.query and options.table:
        raise RecuncError(f"Give {option('table')} or {option('query')}, not both.")
    if options.query:
        return options.query, "the query's result"
    inspector = inspect(connection)
    tables = sorted(inspector.get_table_names() + inspector.get_view_names())
    typed = options.table or (tables[0] if len(tables) == 1 else "")
    schema, name = table_name(connection, typed)
    if not name or not inspector.has_table(name, schema):
        fault = f"has no table '{typed}'" if typed else "does not have just one table"
        raise RecuncError(
            f"The database '{database}' {fault}. Its tables: {listing(tables) or 'none'}. "
            f"Choose one with {option('table')}, or give a {option('query')}."
        )
    quoted = connection.dialect.identifier_preparer.quote_identifier
    source = f"{quoted(schema)}.{quoted(name)}" if schema else quoted(name)
    # The driver is given no parameters, so a % must not be doubled for it.
    if "format" in connection.dialect.paramstyle:
        source = source.replace("%%", "%")
    return f"SELECT * FROM {source}", f"the table '{typed}'"


def _text(cells: Sequence[Any]) -> pa.ChunkedArray:
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, PLAIN):
        with suppress(pa.ArrowException, OverflowError):  # SQLite lets a column hold several types
            return as_text(pa.chunked_array([pa.array(cells)]))
    return objects_text(cells)
