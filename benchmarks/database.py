"""Importing a million order lines from PostgreSQL, beside pandas.read_sql on the same table."""

from collections.abc import Iterator

import pandas as pd
import sqlalchemy as sql

import recunc_core as recunc
from benchmarks.harness import Row, compared, empty_cache, in_child
from tests.postgres import postgres_server

ROWS = 1_000_000
FILL = f"""
CREATE TABLE orders AS SELECT n / 3 AS order_id, 'c' || hashint4(n / 3) % 25000 AS customer_id,
    'p' || hashint4(n) % 2500 AS sku, 1 + n % 3 AS quantity,
    (n % 900 / 10.0)::numeric(8, 2) AS price,
    CASE WHEN n / 3 % 50 = 0 THEN 'cancelled' ELSE 'paid' END AS status,
    timestamp '2024-01-01' + n / 3 * interval '90 seconds' AS created_at
FROM generate_series(1, {ROWS}) AS n
"""


def rows_by_pandas(url: str) -> int:
    return len(pd.read_sql("SELECT * FROM orders", url))


def rows_by_recunc(url: str) -> int:
    with empty_cache():
        dataset = recunc.load(url, table="orders")
    return dataset.interactions + sum(dataset.dropped.values())


def measure() -> Iterator[Row]:
    with postgres_server() as address:
        url = address.replace("postgresql:", "postgresql+psycopg:")
        with sql.create_engine(url, poolclass=sql.NullPool).begin() as connection:
            connection.execute(sql.text(FILL))
        rows_by_pandas(url)  # so that both find the table in the server's memory
        theirs, their_peak, _ = in_child(rows_by_pandas, url)
        ours, peak, rows = in_child(rows_by_recunc, url)
    if rows != ROWS:
        raise RuntimeError(f"{rows:,} of {ROWS:,} rows are accounted for")
    memory = {"GB": peak, "its GB": their_peak}
    yield compared(f"import {ROWS:,} PostgreSQL rows", ours, "pandas.read_sql", theirs, **memory)
