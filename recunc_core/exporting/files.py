"""Writing tables to files and databases, whole or not at all, with text that stays text."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.data.reading.databases import BATCH_ROWS, connected, database_url, table_name
from recunc_core.data.reading.files import scratch_folder
from recunc_core.data.reading.sources import existing_path
from recunc_core.errors import RecuncError, option
from recunc_core.identity import content_key
from recunc_core.storage.entries import replace_file

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

WRITE_ROWS = "COPY cells TO $path (FORMAT csv, HEADER false, NEW_LINE '\\r\\n')"

# A cell that already begins with apostrophes gets one more, so that reading undoes it exactly.
FORMULA = r"^('*\s*[=+\-@]|'*[\t\r]|'+\d+$)"
# Numbers and our own intervals, such as "-0.12 (-0.20 to +0.01)", can call nothing.
PLAIN_NUMBER = r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?"
HARMLESS = rf"^(-\d+(\.\d+)?(e[-+]?\d+)?|{PLAIN_NUMBER} \({PLAIN_NUMBER} to {PLAIN_NUMBER}\))$"

LONGEST_NAME = 63
"""In bytes. PostgreSQL would cut a longer one, which could then be another table's."""


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """Return UTF-8 CSV in which no cell or column name can run as a spreadsheet formula."""
    names = _neutralised(pa.array(map(str, frame.columns), pa.string())).to_pylist()
    header = pd.DataFrame(columns=names).to_csv(index=False, lineterminator="\r\n")
    parts = [header.encode(), _lines(frame)]
    # Without the mark, Excel garbles accents. Plain text needs none, and other tools prefer that.
    return b"".join(parts if all(map(bytes.isascii, parts)) else [codecs.BOM_UTF8, *parts])


def require_target(path: Path, suffixes: tuple[str, ...] = (".csv", ".parquet")) -> None:
    """Refuse a path that cannot be written, before any long work."""
    if path.suffix.lower() not in suffixes:
        endings = " or ".join(suffixes)
        raise RecuncError(f"{path.name} has no known format. End the name with {endings}.")
    if path.is_dir():
        raise RecuncError(f"{path} is a folder, so it cannot be written. Name a file.")
    if not path.parent.is_dir():
        raise RecuncError(f"The folder {path.parent} does not exist. Create it, or choose another.")


def require_not_input(path: Path | None, inputs: Iterable[object]) -> None:
    """Refuse to write over a file that was read, under its own name or through a link."""
    if path is None or not path.exists():
        return
    for source in inputs:
        file = existing_path(source) if isinstance(source, str | Path) else None
        if file and path.samefile(file):
            raise RecuncError(
                f"Writing {path} would overwrite {file}, which is one of its inputs. Choose "
                f"another {option('out')}."
            )


def table_bytes(frame: pd.DataFrame, path: Path) -> bytes:
    """Return the table in the format that the path ends with."""
    require_target(path)
    return csv_bytes(frame) if path.suffix.lower() == ".csv" else frame.to_parquet(index=False)


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table as CSV or Parquet, by the path's ending."""
    write_file(Path(path), table_bytes(frame, Path(path)))


def write_file(path: Path, content: bytes) -> None:
    with writing_to(path):
        replace_file(path, content)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Explain a failure to write the path."""
    try:
        yield
    except OSError as error:
        raise RecuncError(
            f"{path} cannot be written ({error.strerror or error}). Choose another place."
        ) from error


def write_database(frame: pd.DataFrame, address: str, table: str | None) -> None:
    """Make the table, or replace the rows of one that an earlier export made."""
    import sqlalchemy as sql

    url, typed = _target(address, table)
    types: dict[str, Any] = {"b": sql.Boolean, "i": sql.BigInteger, "f": sql.Double}
    with connected(url, writing=True) as connection:
        schema, name = table_name(connection, typed)
        made = sql.Table(
            name,
            sql.MetaData(),
            *(sql.Column(str(n), types.get(t.kind, sql.Text)) for n, t in frame.dtypes.items()),
            sql.CheckConstraint("1 = 1", name=_mark(name)),
            schema=schema,
            quote=True,
        )
        if not _is_ours(connection, typed):
            made.create(connection)
        elif [c["name"] for c in sql.inspect(connection).get_columns(name, schema)] == list(frame):
            if url.get_backend_name() == "postgresql":  # or two exports at once would both stay
                quoted = connection.dialect.identifier_preparer.format_table(made)
                connection.exec_driver_sql(f"LOCK TABLE {quoted} IN EXCLUSIVE MODE")
            connection.execute(made.delete())  # its grants and views stay
        else:
            made.drop(connection)
            made.create(connection)
        for start in range(0, len(frame), BATCH_ROWS):
            rows = frame[start : start + BATCH_ROWS].astype(object)
            connection.execute(made.insert(), rows.where(rows.notna(), None).to_dict("records"))  # type: ignore[arg-type]
        connection.commit()


class Destination(NamedTuple):
    """A file, a database's table, or neither, for a caller that takes the rows itself."""

    path: Path | None = None
    url: str | None = None
    table: str | None = None

    @classmethod
    def of(cls, out: str | Path | None, table: str | None) -> Self:
        """Check a file's path or a database's URL now, before any long work."""
        if out is None:
            return cls()
        if database_url(out):
            url, typed = _target(str(out), table)
            with connected(url, writing=True) as connection:
                _is_ours(connection, typed)
            return cls(url=str(out), table=table)
        require_target(Path(out))
        return cls(Path(out))

    def write(self, rows: pd.DataFrame) -> None:
        if self.path:
            write_table(rows, self.path)
        elif self.url:
            write_database(rows, self.url, self.table)


def _lines(frame: pd.DataFrame) -> bytes:
    """Return the rows as CSV. DuckDB writes what pandas would, several times as fast."""
    if frame.empty:
        return b""
    import duckdb

    cells = pa.table({str(n): _cells(frame.iloc[:, n]) for n in range(frame.shape[1])})
    with scratch_folder() as folder, duckdb.connect() as connection, writing_to(Path(folder)):
        connection.execute("SET enable_progress_bar = false")
        connection.register("cells", cells).execute(WRITE_ROWS, {"path": f"{folder}/rows"})
        return Path(folder, "rows").read_bytes()


def _cells(column: "pd.Series[Any]") -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column)
    codes, distinct = (column.astype("str") if column.dtype == object else column).factorize()
    text = _neutralised(pa.array(pd.Series(distinct).astype("str"), pa.large_string()))
    is_empty = np.append(text.to_numpy(zero_copy_only=False) == "", True)[codes]
    return pa.DictionaryArray.from_arrays(codes, text, mask=is_empty)


def _target(address: str, table: str | None) -> tuple["URL", str]:
    url = database_url(address)
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql"):
        raise RecuncError(
            "Lists can be written to SQLite and PostgreSQL, which can replace a table in one "
            "transaction. For another database, export a file."
        )
    if not table or len(table.encode()) > LONGEST_NAME or not table.isprintable():
        raise RecuncError(
            f"Name the table to write with {option('table')}, in at most {LONGEST_NAME} letters."
        )
    return url, table


def _mark(name: str) -> str:
    """Return the name of the constraint that marks a table as ours. It does not fit a copy."""
    return f"made_by_recunc_{content_key(name)}"


def _neutralised(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    marked = pc.replace_substring_regex(cells, FORMULA, r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(cells, HARMLESS), cells, marked)


def _is_ours(connection: "Connection", typed: str) -> bool:
    """Return whether an export has made this table, and refuse one that somebody else made."""
    from sqlalchemy import inspect

    inspector = inspect(connection)
    schema, name = table_name(connection, typed)
    if not inspector.has_table(name, schema):
        return False
    is_table = name in inspector.get_table_names(schema)
    checks = inspector.get_check_constraints(name, schema) if is_table else []
    if _mark(name) not in [check["name"] for check in checks]:
        raise RecuncError(
            f"The database has a table '{typed}' that recunc did not make, so it is left alone. "
            f"Choose another name with {option('table')}."
        )
    return True
