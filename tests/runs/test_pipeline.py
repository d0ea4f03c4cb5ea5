import json

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.models.itemknn import ItemKNN
from recunc_core.models.mf import MF
from recunc_core.pipeline.memory import require_room
from recunc_core.pipeline.planning import ConfiguredModel, plan_run, plan_split
from recunc_core.storage.outside import open_split
from recunc_core.storage.runs import load_run
from tests.models.test_contract import TRAINED
from tests.planted import QUICK, pairs
from tests.shortcuts import planned, store


@pytest.fixture
def fits(monkeypatch):
    """Every request to fit mf or itemknn."""
    seen = []
    for kind in (MF, ItemKNN):

        def spy(settings, training, fit=kind.fit):
            seen.append(training)
            return fit(settings, training)

        monkeypatch.setattr(kind, "fit", spy)
    return seen


@pytest.mark.slow
@pytest.mark.parametrize("model", TRAINED)
def test_every_suitable_pair_runs(dataset, model):
    for estimator in ConfiguredModel.of(dataset, model, {}).estimators:
        params = QUICK.get(model, {}) | ({"members": 2} if estimator == "ensemble" else {})
        result = recunc.run(dataset, model, estimator, params=params)
        figures = json.loads(json.dumps(result.metrics(), allow_nan=False))
        assert len(figures["map"]) == len(figures["bins"]) == 10
        lists = result.lists()
        assert len(lists) == 2000
        assert np.isfinite(lists[["score", "uncertainty"]]).all(axis=None)
        assert lists["uncertainty"].nunique() > 3


def test_simple_estimators_are_what_they_say(dataset):
    train = recunc.split(dataset)["train"]
    expected = {
        "user-support": lambda rows: -rows["user"].map(train["user"].value_counts()),
        "item-support": lambda rows: -rows["item"].map(train["item"].value_counts()),
        "score": lambda rows: -rows["score"],
        "rating-variance": lambda rows: rows["user"].map(
            train.groupby("user")["rating"].var(ddof=0)
        ),
    }
    for estimator, direct in expected.items():
        lists = recunc.run(dataset, "itemknn", estimator).lists()
        np.testing.assert_allclose(lists["uncertainty"], direct(lists), atol=1e-5)


@pytest.mark.parametrize("protocol", ["holdout", "leave-one-out", "leave-five-out", "temporal"])
@pytest.mark.parametrize("model", ["mf", "itemknn"])
def test_no_held_out_pair_reaches_training(dataset, fits, model, protocol):
    result = recunc.run(dataset, model, "score", protocol=protocol, params=QUICK.get(model))
    split, (training,) = open_split(dataset, plan_split(dataset, protocol)), fits
    assert training.matrix.multiply(split.test).nnz == 0
    if model == "mf":
        assert training.matrix.multiply(split.validation).nnz == 0
        assert training.validate.wanted.multiply(split.test[training.validate.users]).nnz == 0
    parts, lists = recunc.split(dataset, protocol=protocol), result.lists()
    assert not pairs(lists) & (pairs(parts["train"]) | pairs(parts["validation"]))
    assert pairs(lists[lists["hit"].fillna(False)]) == pairs(lists) & pairs(parts["test"])


def test_one_seed_gives_one_result_in_any_cache_and_row_order(frame, monkeypatch, tmp_path):
    def run_in(folder, rows, seed):
        monkeypatch.setenv("RECUNC_CACHE", str(tmp_path / folder))
        return recunc.run(rows, "mf", "calibrated", seed=seed, params=QUICK["mf"] | {"members": 3})

    first, second = run_in("a", frame, 1), run_in("b", frame[::-1], 1)
    assert first.metrics() == second.metrics()
    pd.testing.assert_frame_equal(first.lists(), second.lists())
    assert run_in("a", frame, 2).metrics()["map"] != first.metrics()["map"]


def test_estimators_share_fitted_members(dataset, split_spec, fits):
    single = recunc.run(dataset, "mf", "score", params=QUICK["mf"])
    recunc.run(dataset, "mf", "eigenvalue", params=QUICK["mf"])
    params = QUICK["mf"] | {"members": 3}
    ensemble = recunc.run(dataset, "mf", "ensemble", params=params)
    assert sorted(training.members for training in fits) == [(0,), (1,), (2,)]
    assert recunc.run(dataset, "mf", "ensemble", params=params).metrics()["cached"]
    summary = load_run(store(), planned(split_spec, "mf", "ensemble", params)).record.summary
    gain = ensemble.metrics()["map"][-1] - single.metrics()["map"][-1]
    assert summary.by_ap["hits"].over_plain.value == pytest.approx(gain)


def test_an_interrupted_ensemble_keeps_its_finished_members(dataset, monkeypatch):
    fit = MF.fit

    def fail_last(settings, training):
        if training.members == (2,):
            raise KeyboardInterrupt
        return fit(settings, training)

    monkeypatch.setattr(MF, "fit", fail_last)
    with pytest.raises(KeyboardInterrupt):
        recunc.run(dataset, "mf", "ensemble", params=QUICK["mf"] | {"members": 3})
    assert (len(store().entries("models")), len(store().entries("runs"))) == (2, 0)


def test_equal_requests_have_one_id(split_spec):
    def run_id(**params):
        return planned(split_spec, "itemknn", "score", params).run_id

    assert run_id() == run_id(shrink="50", neighbours=200.0) == run_id(samples=9)
    assert run_id() != run_id(shrink=51)


@pytest.mark.parametrize(
    ("model", "estimator", "params", "message"),
    [
        ("itemknn", "ensemble", {}, "depends on its seed. With itemknn, choose one of calibrated"),
        ("mlp", "mc-dropout", {"dropout": 0}, "dropout above 0"),
        ("bpr", "eigenvalue", {}, "for eigenvalue, choose itemknn"),
        ("knn", "score", {}, "no model 'knn'. Choose one of itemknn"),
        ("mf", "best", {}, "no estimator 'best'"),
        ("mf", "score", {"rate": 1}, "no parameter 'rate'. It takes .*learning_rate"),
        ("mf", "score", {"negatives": 0}, "negatives cannot be 0"),
        ("mf", "score", {"decay": "nan"}, "decay cannot be 'nan'"),
        ("mf", "ensemble", {"members": 1}, "at least 2 members"),
        ("ease", "score", {"members": 3}, "Leave members at 1"),
        ("itemknn", "rating-variance", {}, "needs data with ratings"),
        ("itemknn", "score", {"feedback": "ratings"}, "no ratings"),
        ("external", "score", {}, "external needs lists"),
    ],
)
def test_a_wrong_request_names_its_remedy(frame, model, estimator, params, message):
    with pytest.raises(RecuncError, match=message):
        recunc.run(frame[["user", "item"]], model, estimator, params=params)


def test_users_with_one_or_two_items_get_lists_but_no_score(frame):
    rare = pd.DataFrame(
        {"user": [f"rare{n // 2}" for n in range(999)], "item": ["i1", "i5", "i9"] * 333}
    )
    result = recunc.run(pd.concat([frame[["user", "item"]], rare]), "itemknn", "calibrated")
    assert (result.metrics()["scored_users"], result.metrics()["users"]) == (200, 700)
    assert "Only the 29% of users" in result.verdict()
    assert len(result.recommend("rare499")) == 10
    assert result.recommend("rare499")["hit"].isna().all()


def test_a_user_who_arrives_after_the_cut_off_is_counted_not_guessed_at(frame):
    late = pd.DataFrame(
        {"user": "late", "item": ["i1", "i2"], "rating": 3, "timestamp": 1_610_000_000}
    )
    result = recunc.run(pd.concat([frame, late]), "puresvd", "score", protocol="temporal")
    assert result.metrics()["notes"]["users with held-out items but no list"] >= 1
    with pytest.raises(RecuncError, match="no training history"):
        result.recommend("late")


def test_tiny_data_gives_a_result_or_says_it_is_too_small():
    rows = [(user, (user + n) % 10) for user in range(10) for n in range(4)]
    tiny = pd.DataFrame(rows, columns=["user", "item"])
    result = recunc.run(tiny, "mf", "ensemble", params={"members": 2})
    assert "NaN" not in json.dumps(result.metrics())
    assert "too few to judge" in result.verdict()
    assert recunc.run(tiny[:8], "itemknn", "score").metrics()["bins"].count(None) == 8
    with pytest.raises(RecuncError, match="too small"):
        recunc.run(tiny[::2], "mf", "score")


def test_ease_on_a_huge_catalogue_is_refused_with_the_figure(monkeypatch):
    monkeypatch.setenv("RECUNC_MEMORY_GB", "16")
    wide = pd.DataFrame({"user": np.arange(200_000) % 500, "item": np.arange(200_000)})
    with pytest.raises(RecuncError, match=r"about 161\.\d GB .* 16\.0 GB .* Use itemknn"):
        recunc.run(wide, "ease", "score")
    assert not store().entries("splits")


def test_a_model_that_does_not_beat_popularity_says_so(frame):
    shuffled = frame.assign(user=np.random.default_rng(0).permutation(frame["user"]))
    assert "worse than the most popular" in recunc.run(shuffled, "puresvd", "score").verdict()
    assert "times as many as the most popular" in recunc.run(frame, "itemknn", "score").verdict()


def test_a_huge_catalogue_of_rare_items_is_not_refused_for_neighbours_that_it_lacks(monkeypatch):
    monkeypatch.setenv("RECUNC_MEMORY_GB", "1")
    rows = np.arange(200_000)

    def require_room_among(users):
        dataset = recunc.load(pd.DataFrame({"user": rows % users, "item": rows}))
        require_room(dataset, plan_run(dataset, plan_split(dataset), "itemknn", "score"))

    require_room_among(20_000)  # each item has 9 neighbours
    with pytest.raises(RecuncError, match=r"about 1\.\d GB"):
        require_room_among(500)  # each has all 200
