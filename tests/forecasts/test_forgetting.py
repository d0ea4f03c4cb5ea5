"""Erasing a customer."""

import hashlib
import shutil

import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core.shop.forecast.storage import stored_ids
from recunc_core.storage.datasets import list_datasets, pack_text
from recunc_core.storage.inventory import delete_entry
from tests import pinned
from tests.shops import hits_in, shop_log, week
from tests.shortcuts import as_json, call, sent_file, store

ANN = "ann@example.org"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def log():
    log = shop_log(9)
    busiest = log.loc[log["time"] >= week(7), "user"].value_counts().index[0]
    return log.replace({"user": {busiest: ANN}})


def files_with(text, cache):
    return [f for f in cache.rglob("*") if f.is_file() and text.encode() in f.read_bytes()]


def test_the_id_is_nowhere_and_the_track_record_keeps_its_totals(log, forecast, cache, capsys):
    recunc.load(log[log["time"] < week(7)], name="orders")
    recunc.run("orders", estimator="score")  # so that the shorter log is kept
    recunc.load("orders", min_user_interactions=3)
    closed = forecast(data="orders").lists(final=True, out=sent_file())
    recunc.load(log[log["time"] < week(8)], extends="orders")
    result = forecast(data="orders")
    still_open = result.lists(final=True, out=sent_file())
    consent = "0123"  # as the dashboard of an earlier release stored an upload
    ids = pack_text({"ids": pd.Index([ANN, "c1"])})
    store().entry("ids", consent).write({"data": recunc.load("orders").fingerprint}, ids=ids)
    before = recunc.track_record()
    assert hits_in(closed[closed["user"] == ANN], log)
    assert len({file.parts[-3] for file in files_with(ANN, cache)}) >= 5

    erased = as_json(capsys, "forget", ANN.upper(), "--data", "orders")
    assert files_with(ANN, cache) == []
    assert erased["events"] == ((log["user"] == ANN) & (log["time"] < week(8))).sum()
    assert (len(erased["datasets"]), erased["forecasts"]) == (3, 2)
    pd.testing.assert_frame_equal(recunc.track_record(), before)
    assert stored_ids(store(), consent).tolist() == ["c1"]
    with pytest.raises(recunc.RecuncError, match="Nothing can be undone"):
        recunc.undo("orders")

    rest = log[log["user"] != ANN]
    assert recunc.load(log, extends="orders").log.events == len(rest)
    assert recunc.track_record()["happened"].tolist() == [
        hits_in(closed, log),
        hits_in(still_open, rest),
    ]
    assert recunc.check(closed, "orders")["happened"] == hits_in(closed, log)
    assert set(
        forecast(data="orders").lists(final=True, out=sent_file(), only_users=[ANN, "c1"])["user"]
    ) == {"c1"}
    assert files_with(ANN, cache) == []


def test_no_import_brings_them_back_and_other_stored_logs_keep_their_own(log, tmp_path):
    log.to_csv(tmp_path / "orders.csv", index=False)
    another_shop = shop_log(9, seed=1)
    recunc.load(another_shop, name="another")
    recunc.load(tmp_path / "orders.csv")
    assert recunc.forget("c7", "orders")["datasets"] == ["orders"]
    assert recunc.forget("c7", "orders")["events"] == 0
    theirs = (log["user"] == "c7").sum()
    assert recunc.load(tmp_path / "orders.csv").dropped["forgotten user"] == theirs
    delete_entry(store(), "orders")
    recunc.load(log[log["time"] > week(2)], name="under another name")
    recunc.load(shop_log(9, draw=1), name="a third")
    has_them = {d.name: "c7" in d.events().user_ids for d in list_datasets(store())}
    assert has_them == {"another": True, "a third": False, "under another name": False}


def test_a_mistyped_id_changes_nothing(log):
    dataset = recunc.load(log, name="orders")
    with pytest.raises(recunc.RecuncError, match="'anne' is unknown"):
        recunc.forget("anne", dataset)
    assert (list_datasets(store()), store().entries("forgotten")) == ([dataset], [])


def test_a_run_that_ends_after_the_erasing_leaves_nothing(log, forecast, cache):
    dataset = recunc.load(log, name="orders")

    def erase(progress):
        if progress.fraction and dataset.entry.exists():
            recunc.forget(ANN, "orders")

    forecast(data=dataset, until=week(5), progress=erase)
    assert (files_with(ANN, cache), len(list_datasets(store()))) == ([], 1)


@pytest.mark.parametrize("release", ["release-879d436", "cache-format-2"])
def test_a_dataset_of_an_earlier_release_can_forget(cache, release):
    shutil.unpack_archive(pinned.FIXTURES / f"{release}.zip", cache)
    user, before = recunc.load("pinned").load().user_ids[-1], recunc.track_record()
    assert recunc.forget(user, "pinned")["events"]
    assert user not in recunc.load("pinned").load().user_ids
    pd.testing.assert_frame_equal(recunc.track_record(), before)


def test_a_later_period_under_another_name_lacks_them_and_says_so(log, tmp_path, cache, capsys):
    later = log[log["time"] >= week(5)].replace({"user": {ANN: ANN.title()}})
    recunc.load(log[log["time"] < week(4)], name="orders")
    recunc.forget(ANN, "orders")
    later.to_csv(tmp_path / "later.csv", index=False)
    _, _, said = call(capsys, "inspect", tmp_path / "later.csv")
    assert f"because their user was forgotten: {(later['user'] == ANN.title()).sum()}." in said
    recunc.run(later, "popular", "score")
    recunc.run(log[log["time"] < week(4)], "popular", "score", heldout=later)
    assert files_with(ANN, cache) + files_with(ANN.title(), cache) == []
    with pytest.raises(recunc.RecuncError, match="Every user of this source was forgotten"):
        recunc.load(log[log["user"] == ANN])


def test_a_file_that_was_read_before_is_read_again_without_them(log, tmp_path):
    log[log["time"] >= week(5)].to_csv(tmp_path / "later.csv", index=False)
    assert ANN in recunc.load(tmp_path / "later.csv").load().user_ids
    recunc.load(log[log["time"] < week(4)], name="orders")
    recunc.forget(ANN, "orders")
    assert ANN not in recunc.load(tmp_path / "later.csv").load().user_ids


def test_a_public_dataset_loses_only_those_forgotten_in_it(log):
    recunc.load(log.replace({"user": {ANN: "15"}}), name="orders")
    recunc.forget(15, "orders")
    assert "15" in recunc.load("sample").load().user_ids
    recunc.forget(16, "sample")
    delete_entry(store(), "sample")
    users = recunc.load("sample", name="films").load().user_ids
    assert ("15" in users, "16" in users) == (True, False)


def test_a_hash_in_the_form_of_format_3_keeps_them_out(log):
    hashed = hashlib.sha256(f"pepper{ANN}".encode()).hexdigest()
    about = {"dataset": "deleted since", "salt": "pepper", "users": [hashed]}
    store().entry("forgotten", "0123").write(about, sample={"hashes": [1], "days": [1]})
    assert ANN not in recunc.load(log).load().user_ids
