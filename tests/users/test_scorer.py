"""Scorers: their chances for users whom the model never saw, and their file."""

import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.users.histories.members import Members
from tests.pinned import FIXTURES
from tests.planted import planted
from tests.shortcuts import as_json, call, store
from tests.users.test_items import tastes
from tests.users.test_what_if import Cooccurrence, run

HISTORY = ["i2", "i6", "i10", "i14", "i18"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory, frame):
    folder = tmp_path_factory.mktemp("scorer")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECUNC_CACHE", str(folder / "cache"))
        recunc.run(frame).scorer().save(folder / "live.recunc")
    shutil.rmtree(folder / "cache")
    return folder / "live.recunc"


@pytest.fixture
def live(saved):
    return recunc.Scorer.load(saved)


@pytest.mark.parametrize("model", ["ease", "mf", "implicit", "own"])
def test_a_loaded_scorer_gives_what_the_saved_one_did(dataset, model, tmp_path):
    scorer = run(dataset, model).scorer()
    scorer.save(tmp_path / "live.recunc")
    table = recunc.Scorer.load(tmp_path / "live.recunc").recommend(HISTORY, 5, exclude=["i22"])
    pd.testing.assert_frame_equal(table, scorer.recommend(HISTORY, 5, ["i22"]), atol=1e-3)
    assert (tastes(table["item"]) == 2).mean() >= 0.8
    assert not {*HISTORY, "i22"} & set(table["item"])


@pytest.mark.slow
@pytest.mark.parametrize("model", ["itemknn", "implicit"])
def test_chances_come_true_for_users_who_were_kept_out(model):
    live = run(planted(1500), model).scorer()
    parts = recunc.split(planted(800, seed=1))
    train, validation, test = (
        parts[part].groupby("user")["item"].agg(list) for part in ("train", "validation", "test")
    )
    for histories in (train, train.map(lambda _: [])):
        lists = {u: live.recommend(histories[u], exclude=validation.get(u, [])) for u in test.index}
        hits = sum(rows["item"].isin(test[user]).sum() for user, rows in lists.items())
        expected = sum(rows["chance"].sum() for rows in lists.values())
        # On this data itemknn's scores grow with the users, which makes it 6 to 10% too high.
        assert expected / hits == pytest.approx(1, abs=0.15)


def test_a_list_from_elsewhere_gets_the_same_chances_on_any_scale(live):
    own = live.recommend(HISTORY)
    items = [*own["item"][::-1], "i1", "i2"]
    table = live.chances(HISTORY, items, 1000 * np.arange(12))
    np.testing.assert_allclose(table["chance"][:10], own["chance"][::-1], rtol=1e-5)
    assert table["rank"].tolist() == list(range(12, 0, -1))
    assert table["chance"][10] < own["chance"].mean()
    assert pd.isna(table["chance"][11])
    with pytest.raises(RecuncError, match="12 items and 1 scores"):
        live.chances(HISTORY, items, [1])


def test_unknown_items_are_reported_and_an_empty_history_gets_popular_ones(live, frame):
    with pytest.warns(UserWarning, match="such as lamp"):
        table = live.recommend([*HISTORY, "lamp", "i2"])
    assert table.attrs["unknown"] == ["lamp"]
    assert table.equals(live.recommend(HISTORY))
    empty = live.recommend([])
    assert set(empty["item"]) < set(frame["item"].value_counts().index[:20])
    assert 0 < empty["chance"].sum() < table["chance"].sum()


def test_the_file_holds_nothing_of_any_user(saved):
    with np.load(saved, allow_pickle=False) as arrays:
        assert b'"u1' not in arrays["about"].tobytes()
        assert not [name for name in arrays if {200, 201} & set(arrays[name].shape)]


def test_a_damaged_or_newer_file_is_named(saved, tmp_path):
    file, content = tmp_path / "other.recunc", saved.read_bytes()
    middle = len(content) // 2
    for damaged in (
        b"",
        b"text",
        content[:middle],
        content[:middle] + b"xx" + content[middle + 2 :],
    ):
        file.write_bytes(damaged)
        with pytest.raises(RecuncError, match="is damaged, or is no scorer"):
            recunc.Scorer.load(file)
    with zipfile.ZipFile(file, "w") as archive, archive.open("about.npy", "w") as about:
        np.save(about, np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8))
    with pytest.raises(RecuncError, match=r"format 99, newer.*Upgrade"):
        recunc.Scorer.load(file)
    with pytest.raises(RecuncError, match="cannot be read"):
        recunc.Scorer.load(tmp_path / "missing.recunc")


@pytest.mark.parametrize("number", [1, 2])
def test_a_file_of_each_format_gives_its_list(number):
    rated = dict(zip(HISTORY, range(1, 6), strict=True))
    table = recunc.Scorer.load(FIXTURES / f"scorer-format-{number}.recunc").recommend(rated)
    then = pd.read_csv(FIXTURES / f"scorer-format-{number}.csv")
    pd.testing.assert_frame_equal(table, then, check_dtype=False, atol=1e-4)


@pytest.mark.slow
def test_using_a_scorer_needs_no_cache_and_no_heavy_library(saved, cache):
    script = (
        f"import sys, recunc_core; recunc_core.Scorer.load({str(saved)!r}).recommend(['i2']);"
        "print(*{'torch', 'numba', 'sklearn', 'streamlit'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()
    assert not cache.exists()


def test_runs_of_one_model_share_a_calibration_which_is_rebuilt_if_damaged(dataset, monkeypatch):
    table = recunc.run(dataset).scorer().recommend(HISTORY)
    for entry in store().entries("profiles"):
        (entry.path / "arrays.npz").write_bytes(b"cut")
    assert recunc.run(dataset).scorer().recommend(HISTORY).equals(table)
    monkeypatch.delattr(Members, "without")
    assert recunc.run(dataset, "itemknn", "score").scorer().recommend(HISTORY).equals(table)


def test_a_model_that_only_code_could_hold_is_not_saved(dataset, tmp_path):
    class Squared(Cooccurrence):
        def score_histories(self, histories):
            return super().score_histories(histories) ** 2

    scorer = recunc.run(dataset, Squared()).scorer()
    assert len(scorer.recommend(HISTORY)) == 10
    with pytest.raises(RecuncError, match="only as code"):
        scorer.save(tmp_path / "live.recunc")
    assert not list(tmp_path.glob("*.recunc"))


def test_the_command_line_saves_and_reads_a_scorer(dataset, live, tmp_path, capsys):
    file = tmp_path / "cli.recunc"
    assert call(capsys, "scorer", "--data", "planted", "--out", file)[0] == 0
    rows = as_json(capsys, "recommend", "--scorer", file, "--add", "i2", "--add", "i6", "--k", 3)
    assert [row["item"] for row in rows] == live.recommend(["i2", "i6"], 3)["item"].tolist()
    status, _, error = call(capsys, "recommend", "--scorer", file, "--add", "lamp")
    assert (status, "such as lamp" in error) == (0, True)


def test_a_users_history_can_be_given_to_the_scorer(frame):
    result = recunc.run(frame.assign(title="Film " + frame["item"]))
    history = result.history("u1")
    assert history["title"].tolist() == ("Film " + history["item"]).tolist()
    assert result.scorer().recommend(history["item"]).attrs["unknown"] == []
