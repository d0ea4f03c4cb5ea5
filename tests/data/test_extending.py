"""Adding a newer export to a stored log."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.data.joining import join
from recunc_core.data.times import DAY
from recunc_core.storage.datasets import list_datasets
from recunc_core.storage.inventory import delete_entry
from tests import exports
from tests.shortcuts import read_events, store

LINES = exports.order_lines().assign(cancelled=False)
ORDERS = exports.plain(LINES)
BARE = LINES[["user", "item", "time"]]


def counts(dataset):
    found = dataset.extension
    return found.added, found.repeated, found.corrected, found.cancelled


@pytest.mark.parametrize("log", [ORDERS, BARE], ids=["orders", "bare"])
@pytest.mark.parametrize(
    ("how", "unit"),
    [("floor", "s"), ("floor", "min"), ("round", "min"), ("round", "h"), ("floor", "D")],
)
@pytest.mark.parametrize("rounded", ["older", "newer"])
def test_overlap_counts_once_however_its_times_were_rounded(log, how, unit, rounded):
    coarse = log.assign(time=getattr(log["time"].dt, how)(unit))
    older, newer = (coarse, log) if rounded == "older" else (log, coarse)
    recunc.load(older[:150], name="orders")
    longer = recunc.load(newer[60:], extends="orders")
    assert (longer.log.events, counts(longer)) == (len(log), (len(log) - 150, 90, 0, 0))


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=20), st.integers(0, 2))
def test_any_two_overlapping_parts_join_to_the_whole(rows, day):
    log = pd.DataFrame(
        [*rows, *((0, 0, d) for d in (-2, -1, 3, 4))], columns=["user", "item", "time"]
    )
    log["time"] = exports.OPENING + pd.to_timedelta(log["time"], "D")
    whole = read_events(log)
    cut = whole.times.min() + (day + 2) * DAY
    joined = join(whole.between(0, cut + 1).compact(), whole.between(cut, float("inf")).compact())
    assert joined.events.fingerprint == whole.fingerprint


def test_two_orders_at_one_time_are_two_and_one_order_at_two_times_is_one():
    recunc.load(ORDERS, name="orders")
    again = ORDERS[-3:].assign(time=ORDERS["time"][-3:] + pd.Timedelta("8h"))
    assert counts(recunc.load(again, extends="orders")) == (0, 3, 0, 0)
    assert counts(recunc.load(ORDERS[-3:].assign(order="9"), extends="orders")) == (3, 0, 0, 0)


@pytest.mark.parametrize("columns", [list(ORDERS), ["user", "item", "time", "status"]])
def test_a_newer_export_cancels_an_order(columns):
    later = exports.plain(exports.order_lines())[columns]
    is_cancelled = later["status"] == "cancelled"
    recunc.load(ORDERS[columns][:150], name="orders")
    assert recunc.load(later, extends="orders").extension.cancelled == is_cancelled[:150].sum()
    assert recunc.load("orders").events().fingerprint == read_events(later).fingerprint
    only = ORDERS[columns][:1].assign(status="refunded")
    assert counts(recunc.load(only, extends="orders")) == (0, 0, 0, 1)


def test_a_newer_export_corrects_amounts_and_refunds_earlier_lines():
    older = recunc.load(ORDERS, name="orders")
    refunds = ORDERS[ORDERS["quantity"] == 2][:2].assign(
        quantity=[-2, -1], time=LINES["time"].max()
    )
    newer = pd.concat([ORDERS[-1:].assign(price=100), refunds])
    longer = recunc.load(newer, extends=older)
    assert counts(longer) == (0, 1, 1, 1)
    assert longer.events().prices.max() == 100


def test_a_log_without_amounts_takes_a_file_with_them_and_keeps_its_spelling():
    recunc.load(BARE[:150].assign(user=BARE["user"].str.title()), name="orders", keep_case=True)
    longer = recunc.load(ORDERS[100:], extends="orders", keep_case=False)
    found = longer.events().frame()
    assert (len(found), found["price"].count(), longer.users) == (240, 140, BARE["user"].nunique())


@pytest.mark.parametrize("days", [18, 27_000])
def test_a_stray_date_is_named_and_does_not_end_the_log(days):
    recunc.load(BARE[:200], name="orders")
    stray = BARE[-1:].assign(time=BARE["time"].max() + pd.Timedelta(days=days))
    with pytest.warns(UserWarning, match="far from all the others.* row 41"):
        longer = recunc.load(pd.concat([BARE[200:], stray]), extends="orders")
    assert longer.events().fingerprint == read_events(BARE).fingerprint


def test_an_overlap_that_does_not_match_is_suspected_and_can_be_undone():
    older = recunc.load(BARE, name="orders")
    with pytest.warns(UserWarning, match="count twice"):
        recunc.load(BARE.assign(time=BARE["time"] + pd.Timedelta("100s")), extends="orders")
    assert recunc.undo("orders") == older == recunc.load("orders")
    with pytest.raises(RecuncError, match="Nothing can be undone"):
        recunc.undo("orders")


def test_undoing_gives_the_runs_back_their_dataset():
    recunc.run(recunc.load(ORDERS[:150], name="orders"), estimator="score")
    recunc.load(ORDERS, extends="orders")
    assert recunc.run(recunc.undo("orders"), estimator="score").metrics()["cached"]
    assert [dataset.name for dataset in list_datasets(store())] == ["orders"]


def test_later_files_are_read_in_the_datasets_zone():
    zoned = BARE.assign(time=BARE["time"].dt.tz_localize("Europe/Berlin"))
    recunc.load(zoned[:150], name="orders", timezone="Europe/Berlin")
    assert (
        recunc.load(zoned, extends="orders").events().fingerprint == read_events(BARE).fingerprint
    )
    with pytest.raises(RecuncError, match="are in Europe/Berlin"):
        recunc.load(zoned, extends="orders", timezone="UTC")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_extensions_at_the_same_moment_all_arrive():
    recunc.load(ORDERS[:120], name="orders")
    parts = [ORDERS[start : start + 20] for start in range(120, 240, 20)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda part: recunc.load(part, extends="orders"), parts))
    (dataset,) = list_datasets(store())
    assert (dataset.name, dataset.log.events) == ("orders", len(ORDERS))


@pytest.mark.parametrize("newer", [ORDERS[150:], ORDERS[:3].assign(order="9")], ids=["new", "same"])
@pytest.mark.slow
def test_a_kill_at_any_step_leaves_the_old_log_or_the_new(newer, cache, tmp_path, monkeypatch):
    """A copy of the cache at each step is what a kill at that moment leaves."""
    recunc.load(ORDERS[:150], name="orders")
    rename, steps = os.rename, []

    def photographed(source, target):
        rename(source, target)
        steps.append(shutil.copytree(cache, tmp_path / f"step-{len(steps)}"))

    with monkeypatch.context() as watching:
        watching.setattr(os, "rename", photographed)
        recunc.load(newer, extends="orders")
        recunc.undo("orders")
    sizes = set()
    for step in steps:
        monkeypatch.setenv("RECUNC_CACHE", str(step))
        (dataset,) = list_datasets(store())
        sizes.add(len(dataset.events()))
        assert recunc.load(newer, extends="orders").log.events == 150 + len(newer)
        assert recunc.undo("orders").log.events == 150
        delete_entry(store(), "orders")
        assert not store().entries("datasets") + store().entries("undo")
    assert sizes == {150, 150 + len(newer)}


def test_an_item_that_first_sells_later_gets_the_title_and_category_given_before(tmp_path):
    items = pd.DataFrame({"item": [*BARE["item"].unique(), "launch", "later"], "category": "tea"})
    items.assign(title="The " + items["item"]).to_csv(tmp_path / "items.csv", index=False)
    recunc.load(BARE[:-20], name="orders", items=tmp_path / "items.csv")
    for item, lines in (("launch", BARE[-20:-10]), ("later", BARE[-10:])):
        longer = recunc.load(pd.concat([lines, lines[:1].assign(item=item)]), extends="orders")
        assert longer.load().details().loc[item].tolist() == [f"The {item}", "tea"]


@pytest.mark.parametrize("log", [ORDERS, BARE], ids=["orders", "bare"])
@pytest.mark.parametrize(("start", "hours"), [(60, 5), (60, -5.5), (146, 8)])
def test_an_overlap_on_another_clock_is_refused(log, start, hours, write):
    shifted = log[start:].assign(time=log["time"] + pd.Timedelta(hours=hours))
    older = recunc.load(log[:150], name="orders")
    with pytest.raises(RecuncError, match=f"{abs(hours)} hours apart"):
        recunc.load(shifted, extends="orders")
    assert recunc.load("orders") == older
    write(log[:150].to_csv(index=False), "both/orders_1.csv")
    with pytest.raises(RecuncError, match="different clocks"):
        read_events(write(shifted.to_csv(index=False), "both/orders_2.csv").parent)


def test_an_older_export_does_not_revive_a_cancelled_order():
    latest = recunc.load(exports.plain(exports.order_lines()), name="orders")
    with pytest.raises(RecuncError, match=r"before the log does.*keep='older'"):
        recunc.load(ORDERS[:150], extends="orders")
    assert recunc.load("orders") == latest
    assert recunc.load(ORDERS[:150], extends="orders", keep="older").extension.added > 0


def test_one_late_date_does_not_end_a_first_import():
    stray = BARE[-1:].assign(time=BARE["time"].max() + pd.Timedelta(days=300))
    assert read_events(pd.concat([BARE, stray])).fingerprint == read_events(BARE).fingerprint


def test_the_guesses_of_the_first_import_hold_for_later_files():
    log = BARE.rename(columns={"user": "user_pseudo_id"})
    is_late = log["time"] >= "2025-03-10"
    log = log.assign(user_id=("m" + BARE["user"]).where(is_late | (log.index < 9)))
    log["time"] = exports.clock(log, "%d/%m/%Y %H:%M:%S")
    first = recunc.load(log[~is_late], name="visits")
    assert (first.columns["user_pseudo_id"], first.reading.day_first) == ("user", True)
    assert "date read with the day first" in first.log.decisions
    unclear = is_late & (BARE["time"] < "2025-03-13")
    longer = recunc.load(log[unclear], extends="visits")
    assert longer.events().fingerprint == read_events(BARE[~is_late | unclear]).fingerprint
