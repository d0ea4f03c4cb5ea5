"""Writing lists to a database's table, whole or not at all."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from recunc_core.errors import RecuncError, option
from recunc_core.identity import content_key
from recunc_core.reading.databases import BATCH_ROWS, connected, database_url, table_name

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

LONGEST_NAME = 63
"""In bytes. PostgreSQL would cut a longer one, which could then be another table's."""


def require_table(address: str, table: str | None) -> None:
    """Callers with long work ahead ask before it, not after."""
    url, typed = _target(address, table)
    with connected(url, writing=True) as connection:
        _is_ours(connection, typed)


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
    """A constraint's name. It goes when the table does, and does not fit a copy of it."""
    return f"made_by_recunc_{content_key(name)}"


def _is_ours(connection: "Connection", typed: str) -> bool:
    """False if there is no such table. Somebody else's is refused."""
    from sqlalchemy import inspect

    inspector, (schema, name) = inspect(connection), table_name(connection, typed)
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
