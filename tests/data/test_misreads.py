"""Ordinary files that look like something else, and small ones that would take all the memory."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy.sparse import csr_array

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.data.reading import options as limits
from recunc_core.data.reading import sources
from recunc_core.data.reading.lists import read_lists
from recunc_core.exporting.files import write_table
from tests.data.views import pairs, titles
from tests.shortcuts import as_json, call, read_events, store

LOG = pd.DataFrame(
    {
        "user": [f"c{n // 6}" for n in range(60)],
        "item": [f"p{n * 5 % 17}" for n in range(60)],
        "time": pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(60) * 2, "D"),
    }
)
PAIRS = LOG[["user", "item"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pd.crosstab(LOG["user"], LOG["item"]).to_csv(header=False), "grid"),
        ("1,1709251200,5\n2,1709251300,6\n", "column 2 looks like a time"),
        ("2024-03-01,1,5\n2024-03-02,2,6\n", "column 1 looks like a time"),
        ('user,item,note\n1,2,"Large\n3,4,x\n5,6,x\n7,8,12"\n9,1,x\n', "quote before 'Large'"),
        ('user,item,note\n1,2,"Large\n7,8,12"\n9,1,x\n', "quote before 'Large'"),
    ],
)
def test_what_is_not_one_pair_a_row_is_refused_by_name(read, content, cause):
    with pytest.raises(RecuncError, match=cause):
        read(content)


def test_a_refusal_leaves_no_thread_behind(read):
    before = threading.active_count()
    with pytest.raises(RecuncError, match="quote") as refusal:
        read('user,item\n1,"a\n2,b\n')
    assert refusal.traceback  # which keeps the reader's generators alive
    assert threading.active_count() <= before


def test_a_cell_of_several_lines_is_still_one_cell(read):
    assert pairs(read('user,item,note\n1,2,"Dear shop,\nthanks"\n3,4,x\n')) == [
        ("1", "2"),
        ("3", "4"),
    ]


def test_a_json_key_that_comes_late_counts(read):
    rows = [f'{{"user": {n}, "item": 1}}' for n in range(21_000)] + [
        '{"user": 0, "item": 2, "clicked": 0}'
    ]
    assert read("\n".join(rows), "log.jsonl").dropped == {"0 in column 'clicked'": 1}


def test_spellings_of_nothing_and_of_no(read):
    data = read("user,item,rating\nNULL,a,1\nNA,a,1\nb,a,n/a\nc,a,NaN\nd,a,-1\n")
    assert pairs(data) == [("NA", "a")]
    assert sorted(data.dropped.values()) == [1, 1, 2]


def test_a_year_a_month_and_a_day_are_one_time():
    times = LOG["time"].dt
    apart = PAIRS.assign(year=times.year, month=times.month_name(), day=times.day)
    assert read_events(apart).fingerprint == read_events(LOG).fingerprint


def test_a_file_a_month_and_partition_folders_are_one_log(tmp_path):
    (tmp_path / "monthly").mkdir()
    for month, rows in LOG.groupby(LOG["time"].dt.month_name()):
        rows.to_csv(tmp_path / "monthly" / f"sales {month}.csv", index=False)
    days = LOG.assign(time=LOG["time"].dt.floor("30D"))
    by_day = PAIRS.assign(date=days["time"].astype(str))
    by_day.to_parquet(
        tmp_path / "spark", partition_cols=["date"], basename_template="part-{i}.parquet"
    )
    for folder, log in (("monthly", LOG), ("spark", days)):
        assert read_events(tmp_path / folder).fingerprint == read_events(log).fingerprint


def test_arrow_tables_sparse_matrices_and_households():
    households = PAIRS.set_axis(["household_id", "product_id"], axis=1).assign(store_id=3)
    assert (
        recunc.load(pa.Table.from_pandas(households)).fingerprint == recunc.load(PAIRS).fingerprint
    )
    assert pairs(recunc.load(csr_array([[0, 2], [1, 0]])).load()) == [("0", "1"), ("1", "0")]


def test_padded_lists_lose_their_padding(write):
    lists = read_lists(write("user,item,score\n1,2,0.5\n1,-1,-3.4028235e+38\n1,0,-inf\n"))
    assert lists["item"].tolist() == ["2"]


def test_reading_options_and_filters_hold_for_the_held_out_file(frame):
    train, test = frame[frame.index % 4 > 0], frame[frame.index % 4 == 0]
    by_hand = recunc.run(
        train.query("rating >= 4"), estimator="score", heldout=test.query("rating >= 4")
    )
    names = {"user": "who", "item": "what"}
    data = recunc.load(train.rename(columns=names), user_column=1, item_column=2, min_rating=4)
    for held in (test.rename(columns=names), test[["item", "user", "rating"]]):
        assert (
            recunc.run(data, estimator="score", heldout=held).metrics()["map"]
            == by_hand.metrics()["map"]
        )


def test_inspect_names_each_columns_role_each_filter_and_a_large_loss(capsys, frame, write):
    extra = {f"note{n}": "x" for n in range(14)}
    path = write(frame.assign(Description="Tea", **extra).to_csv(index=False))
    found = as_json(capsys, "inspect", path, "--min-rating", 4)
    roles = {
        "user": "user",
        "item": "item",
        "rating": "rating",
        "timestamp": "time",
        "Description": "title",
    }
    assert (found["columns"], found["filters"]) == (roles | dict.fromkeys(extra), {"min_rating": 4})
    assert found["dropped"] == {"rating below 4": (frame["rating"] < 4).sum()}
    assert "note13: not used" in call(capsys, "inspect", path)[1]
    assert found["warnings"][0] in recunc.run(found["name"], estimator="score").verdict()


def test_a_lone_column_of_0_and_1_is_no_filter_and_is_mentioned():
    gifts = PAIRS.assign(gift=np.arange(60) % 2)
    with pytest.warns(UserWarning, match="'gift' holds only 0 and 1.*rating_column='gift'"):
        assert recunc.load(gifts).interactions == 60
    assert recunc.load(gifts, rating_column="gift").interactions == 30


def test_a_file_of_products_that_matches_nothing_is_mentioned(write):
    write("item,title\nx,Tea\n", "shop/products.csv")
    with pytest.warns(UserWarning, match=r"No id in products\.csv"):
        recunc.load(write(PAIRS.to_csv(index=False), "shop/orders.csv").parent)


def test_datasets_keep_their_own_names_titles_and_identity(write, tmp_path, monkeypatch):
    rated = PAIRS.assign(rating=np.arange(60) % 5 + 1)
    first = recunc.load(rated.assign(title="Tea"), name="data")
    second = recunc.load(rated.assign(title="Thé"), name="french")
    assert [(d.name, titles(d.load())["p0"]) for d in (first, second)] == [
        ("data", "Tea"),
        ("french", "Thé"),
    ]
    write("user,item\na,b\n", "data/log.csv")
    monkeypatch.chdir(tmp_path)
    assert recunc.load(first, min_rating=3).interactions == 36
    with pytest.warns(UserWarning, match="not the stored dataset"):
        assert recunc.load("data").interactions == 1


def test_a_failed_write_leaves_the_file_that_was_there(tmp_path, monkeypatch):
    def half(path, content):
        with path.open("wb") as file:
            file.write(content[:5])
        raise OSError(28, "No space left on device")

    write_table(PAIRS, target := tmp_path / "lists.csv")
    before = target.read_bytes()
    monkeypatch.setattr(type(target), "write_bytes", half)
    with pytest.raises(RecuncError, match="No space"):
        write_table(LOG, target)
    assert (list(tmp_path.iterdir()), target.read_bytes()) == ([target], before)


@pytest.mark.slow
def test_the_copies_of_a_killed_import_go_with_the_next(write, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    script = "import os, sys, recunc_core\ndie = lambda p: 'Sorting' in p.stage and os._exit(9)\n"
    script += "recunc_core.load(sys.argv[1], progress=die)"
    path = write(PAIRS.to_json(orient="records", lines=True), "log.jsonl")
    path = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, path.name)
    subprocess.run(
        [sys.executable, "-c", script, path], env=os.environ | {"TMPDIR": str(scratch)}, check=False
    )
    assert list(scratch.rglob("*.jsonl"))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    recunc.load(path)
    assert not list(scratch.iterdir())


@pytest.mark.slow
def test_a_period_in_parquet_is_a_date_in_a_process_that_has_seen_none(tmp_path):
    LOG.assign(time=LOG["time"].dt.to_period("D")).to_parquet(tmp_path / "days.parquet")
    script = "import sys, recunc_core; recunc_core.load(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, tmp_path / "days.parquet"], check=True)
    assert recunc.load("days").events().fingerprint == read_events(LOG).fingerprint


def test_a_dataset_deleted_during_a_run_leaves_nothing(dataset, capsys):
    def delete(progress):
        if progress.stage == "Training" and dataset.entry.exists():
            call(capsys, "cache", "delete", dataset.name)

    recunc.run(dataset, estimator="score", progress=delete)
    assert as_json(capsys, "cache")["entries"] == []


def test_deleting_what_somebody_else_has_just_deleted_is_no_error(dataset):
    recunc.run(dataset, estimator="score")
    (entry,) = store().entries("runs")
    entry.delete()
    entry.delete()
    assert not entry.exists()


def test_small_parquet_files_that_hold_too_much_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_MB", 1)
    codes = pa.array(np.zeros(50_000, np.int32))
    long_text = pa.table(
        {"user": codes, "item": pa.DictionaryArray.from_arrays(codes, ["x" * 20_000])}
    )
    many_rows = pa.table(dict.fromkeys(["user", "item"], np.zeros(3_000_000, np.int8)))
    for table in (long_text, many_rows):
        parquet.write_table(table, tmp_path / "small.parquet", store_schema=False)
        with pytest.raises(RecuncError, match="times its size"):
            read_events(tmp_path / "small.parquet")


@pytest.mark.parametrize("stray", ["Z1048576", "XFD1048576", "F3"])
def test_a_stray_cell_in_a_workbook_changes_nothing(tmp_path, stray):
    LOG.to_excel(tmp_path / "log.xlsx", index=False)
    book = openpyxl.load_workbook(tmp_path / "log.xlsx")
    book.active[stray] = "note"
    book.save(tmp_path / "log.xlsx")
    assert read_events(tmp_path / "log.xlsx").fingerprint == read_events(LOG).fingerprint


def test_too_many_files_are_refused_before_any_is_unpacked(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for number in range(3):
            archive.writestr(f"{number}.csv", "1,2\n")
    monkeypatch.setitem(limits.LIMITS, "files", 2)
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(RecuncError, match="limit of 2 files"):
        read_events(tmp_path / "many.zip")


def test_running_out_of_memory_is_called_that(monkeypatch):
    def exhausted(parts):
        raise pa.ArrowMemoryError

    monkeypatch.setattr(sources, "concatenated", exhausted)
    with pytest.raises(RecuncError, match="ran out of memory"):
        read_events(LOG)
