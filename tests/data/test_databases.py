"""Logs from SQLite and from a real PostgreSQL server, and lists written to them."""

import os
import traceback

import pandas as pd
import pytest
import sqlalchemy as sql

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.data.reading import databases
from recunc_core.exporting.files import write_database
from tests import exports
from tests.postgres import PASSWORD, PROGRAMS, postgres_server
from tests.shops import shop_log
from tests.shortcuts import as_json, call, read_events

ORDERS = exports.plain(exports.order_lines())
LISTS = pd.DataFrame({"user": ["007", "=1"], "rank": [1, 2], "chance": [0.25, None]})
ODD_NAME = 'x"; DROP TABLE orders; -- 5% :a'


@pytest.fixture(scope="module")
def server():
    if PROGRAMS is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with postgres_server() as url:
        yield url


@pytest.fixture
def postgres(server):
    execute(server, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return server


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    is_file = request.param == "sqlite"
    url = f"sqlite:///{tmp_path}/shop.db" if is_file else request.getfixturevalue("postgres")
    ORDERS.to_sql("orders", engine(url), index=False)
    return url


def engine(url):
    return sql.create_engine(databases.database_url(url), poolclass=sql.NullPool)


def execute(url, *statements):
    with engine(url).begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def rows(url, table):
    return pd.read_sql_table(table, engine(url))


def test_a_table_or_a_query_gives_the_events_of_the_file(url, monkeypatch):
    monkeypatch.setattr(databases, "BATCH_ROWS", 7)
    right = read_events(ORDERS).frame()
    query = "SELECT * FROM orders WHERE item LIKE 'TEA%' AND status <> ':x';"
    for place in ({"table": "orders"}, {"query": query}, {}):
        pd.testing.assert_frame_equal(recunc.load(url, **place).events().frame(), right)


@pytest.mark.slow
def test_the_same_forecast_comes_from_a_file_and_both_databases(postgres, tmp_path, monkeypatch):
    log, lite, found = shop_log(7, 80, 30), f"sqlite:///{tmp_path}/shop.db", []
    log.to_csv(tmp_path / "log.csv", index=False)
    for url in (lite, postgres):
        log.to_sql("log", engine(url), index=False)
    for source in (tmp_path / "log.csv", lite, postgres):
        monkeypatch.setenv("RECUNC_CACHE", str(tmp_path / f"cache-{len(found)}"))
        result = recunc.run(source, "buy-again", horizon="7d", repeats=True)
        found.append(result.metrics()["forecast"])
    assert found[0] == found[1] == found[2]


def test_a_database_is_read_again_each_time_and_can_extend_a_log(url):
    execute(url, "CREATE TABLE few AS SELECT * FROM orders LIMIT 100")
    assert recunc.load(url, table="few").name == "few"
    execute(url, "INSERT INTO few SELECT * FROM orders LIMIT 999 OFFSET 100")
    assert recunc.load(url, table="few", extends="few").log.events == len(read_events(ORDERS))


def test_a_sqlite_file_opens_by_its_path_and_names_its_tables(tmp_path):
    for name in ("orders", "notes"):
        ORDERS.to_sql(name, engine(f"sqlite:///{tmp_path}/shop.db"), index=False)
    with pytest.raises(RecuncError, match="Its tables: 'notes', 'orders'"):
        recunc.load(tmp_path / "shop.db")
    assert recunc.load(tmp_path / "shop.db", table="orders").items == 12
    with pytest.raises(RecuncError, match="no database at"):
        recunc.load(f"sqlite:///{tmp_path}/other.db")
    assert not (tmp_path / "other.db").exists()


def test_postgres_types_and_schemas(postgres):
    execute(
        postgres,
        "CREATE SCHEMA IF NOT EXISTS sales",
        "CREATE TABLE sales.lines AS SELECT md5(n::text)::uuid AS customer, 9007199254740990 + n "
        "AS sku, 1.50::numeric AS price, '2025-03-01 23:30-08'::timestamptz + n * interval '1 day'"
        " AS created_at FROM generate_series(1, 5) n UNION ALL SELECT NULL, NULL, 1, NULL",
    )
    found = recunc.load(postgres, table="sales.lines", timezone="US/Pacific").events().frame()
    assert (found["item"].nunique(), set(found["price"])) == (5, {1.5})
    assert found["time"].min() == pd.Timestamp("2025-03-02 23:30")


def test_postgres_infinity_is_a_stray_date(postgres):
    ORDERS.to_sql("orders", engine(postgres), index=False)
    execute(postgres, "UPDATE orders SET time = 'infinity' WHERE \"order\" = '501'")
    assert read_events(postgres).dropped["date far from all the others"] == 2


def test_a_name_is_only_a_name_and_a_query_cannot_write(url):
    with pytest.raises(RecuncError, match="has no table"):
        recunc.load(url, table=ODD_NAME)
    write_database(ORDERS.astype(str), url, ODD_NAME)
    write_database(ORDERS.astype(str), url, ODD_NAME)
    assert recunc.load(url, table=ODD_NAME).items == 12
    for query in ("DELETE FROM orders RETURNING *", "SELECT 1; COMMIT; DROP TABLE orders"):
        with pytest.raises(RecuncError, match="could not be read"):
            recunc.load(url, query=query)
    assert len(rows(url, "orders")) == len(ORDERS)


def test_lists_replace_only_a_table_that_an_export_made(url):
    for lists in (LISTS, LISTS[:1], LISTS[["user"]], LISTS):
        write_database(lists, url, "lists")
        pd.testing.assert_frame_equal(rows(url, "lists"), lists)
    execute(url, "ALTER TABLE lists RENAME TO kept", "CREATE VIEW lists AS SELECT * FROM kept")
    for name in ("orders", "kept", "lists"):
        with pytest.raises(RecuncError, match="did not make"):
            write_database(LISTS, url, name)
    assert len(rows(url, "orders")) == len(ORDERS)


@pytest.mark.parametrize("columns", [["user", "rank", "chance"], ["user"]])
def test_a_write_that_fails_midway_leaves_the_old_lists(url, monkeypatch, columns):
    write_database(LISTS, url, "lists")
    monkeypatch.setattr("recunc_core.exporting.files.BATCH_ROWS", 1)
    with pytest.raises(RecuncError, match=r"could not be written.*Nothing was changed"):
        write_database(LISTS.assign(user=["fine", object()])[columns], url, "lists")
    pd.testing.assert_frame_equal(rows(url, "lists"), LISTS)


@pytest.mark.slow
def test_an_export_goes_to_a_table_and_is_recorded_only_if_it_arrives(postgres, capsys):
    recunc.load(shop_log(7, 80, 30), name="log")
    command = "export --data log --model buy-again --horizon 7d --repeats --final --out"
    command = [*command.split(), postgres, "--table", "lists"]
    write_database(LISTS, postgres, "lists")
    execute(postgres, "CREATE VIEW mailing AS SELECT * FROM lists")  # so its columns must stay
    assert (call(capsys, *command)[0], len(recunc.track_record())) == (2, 0)
    execute(postgres, "DROP VIEW mailing")
    status, out, err = call(capsys, *command)
    assert (status, PASSWORD in out + err, len(recunc.track_record())) == (0, False, 1)
    lists = recunc.run("log", "buy-again", horizon="7d", repeats=True).lists(final=True)
    pd.testing.assert_frame_equal(rows(postgres, "lists"), lists.astype(object), check_dtype=False)


def test_a_url_where_a_path_belongs_is_quoted_without_its_password(capsys, frame):
    recunc.load(frame, name="log")
    address = f"postgresql://shop:{PASSWORD}@127.0.0.1/shop"
    status, _, err = call(capsys, "inspect", "log", "--items", address)
    assert (status, "shop:***@" in err, PASSWORD in err) == (2, True, False)


def files(cache):
    return {f: f.read_bytes() for f in cache.rglob("*") if f.is_file() and f.suffix != ".lock"}


def test_failures_are_explained_and_change_nothing(postgres, cache, capsys, monkeypatch):
    ORDERS.to_sql("orders", engine(postgres), index=False)
    shown = as_json(capsys, "inspect", postgres, "--table", "orders")
    before = files(cache)
    assert PASSWORD not in f"{shown}{before}"
    monkeypatch.setattr(databases, "BATCH_ROWS", 10)
    dropping = (
        "SELECT *, CASE WHEN row_number() OVER () = 100 THEN pg_terminate_backend(pg_backend_pid())"
        " END FROM orders"
    )
    for source, place, cause in [
        (postgres.replace("eyes", "eyes2"), "--table=orders", "password authentication failed"),
        (postgres.replace("not-", "a@not-"), "--table=orders", "%40"),
        (postgres.replace("postgresql", "postgresql!"), "--table=orders", "not a database URL"),
        (postgres, "--table=order", "has no table 'order'. Its tables: 'orders'"),
        (postgres, f"--query={dropping}", "could not be read"),
    ]:
        status, out, err = call(capsys, "inspect", source, place, "--extends", "orders")
        assert (status, cause in " ".join(err.split()), PASSWORD in out + err) == (
            2,
            True,
            False,
        ), err
    assert files(cache) == before
    wrong = postgres.replace("eyes", "eyes2")
    with pytest.raises(RecuncError) as caught:
        recunc.load(wrong)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
