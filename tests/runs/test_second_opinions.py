"""Second opinions: which items they know, and what they make of times and genres."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core.data.splits import TRAIN, everything, holdout
from recunc_core.storage.runs import finished_records
from recunc_core.uncertainty import second_opinions
from recunc_core.uncertainty.second_opinions import SecondOpinions
from tests.planted import with_genres
from tests.shortcuts import store


def opinions_on(split, items):
    train = split.training()
    listed = np.tile(split.data.item_ids.get_indexer(items), (train.shape[0], 1))
    return SecondOpinions.fit(split).on(train, train, listed)


def causes_of(result):
    return set(result.explain(result.index.user_ids[0])["cause"])


def test_they_know_only_the_most_popular_items(monkeypatch, dataset):
    monkeypatch.setattr(second_opinions, "MOST_ITEMS", 20)
    found = opinions_on(everything(dataset.load()), ["i0", "i110"])
    for model in ("ease", "sequence"):
        scores, ranks = found[f"{model}_score"], found[f"{model}_rank"]
        assert (set(scores[:, 1]), set(ranks[:, 1])) == ({0}, {21})
        assert ranks[:, 0].max() <= 20


def test_a_window_has_items_that_one_user_took_in_a_row():
    times = np.random.default_rng(0).permutation(75)
    log = pd.DataFrame({"user": np.arange(75) // 25, "item": np.arange(75), "timestamp": times})
    log["timestamp"] += 1_600_000_000
    windows = second_opinions._windows(everything(recunc.load(log).load())).toarray()
    places = log.groupby("user")["timestamp"].rank()
    assert set(windows.sum(axis=0)) == {5}
    assert windows.sum(axis=1).max() == 10
    for items in filter(len, map(np.flatnonzero, windows)):
        assert log["user"][items].nunique() == 1
        assert np.ptp(places[items]) == len(items) - 1


def test_the_times_of_hidden_items_change_nothing(dataset):
    split = holdout(dataset.load(), 0)
    times = split.data.times

    def scores_with_reversed(entries):
        data = replace(split.data, times=np.where(entries, times[::-1], times))
        return opinions_on(replace(split, data=data), ["i0", "i1"])["sequence_score"]

    assert np.array_equal(scores_with_reversed(split.parts != TRAIN), scores_with_reversed(False))
    assert not np.allclose(scores_with_reversed(split.parts == TRAIN), scores_with_reversed(False))


def test_a_genres_share_is_counted_in_any_letter_case():
    genres = {"a": "Drama", "b": "drama | War", "c": "WAR", "d": ""}
    log = pd.DataFrame({"user": list("xxxyy"), "item": list("abdcd")})
    split = everything(recunc.load(log.assign(genres=log["item"].map(genres))).load())
    found = opinions_on(split, list("abcd"))
    expected = [[2 / 3, 1 / 2, 1 / 3, 0], [0, 1 / 4, 1 / 2, 0]]
    assert found["genre_share"] == pytest.approx(np.array(expected))
    assert found["usual_genre_share"][0] == pytest.approx([0.4, 0.4, 0.4, 0])


def test_times_sharpen_the_chance_where_people_take_series_in_a_row():
    """Everybody has so many series that whole histories hardly tell which items go together."""
    random = np.random.default_rng(0)
    items = [
        6 * series + part
        for _ in range(80)
        for series in random.choice(100, 40, replace=False)
        for part in random.permutation(6)
    ]
    log = pd.DataFrame({"user": np.arange(len(items)) // 240, "item": items})
    plain = recunc.run(log, "popular")
    timed = recunc.run(log.assign(timestamp=1_600_000_000 + log.index), "popular")
    assert causes_of(timed) - causes_of(plain) == {"sequence"}
    assert timed.metrics()["list_auc"] > plain.metrics()["list_auc"] + 0.02


def test_genres_sharpen_the_chance_where_items_have_too_few_users():
    random = np.random.default_rng(0)
    users = np.repeat(np.arange(1500), 5)
    is_loyal = random.random(len(users)) < 0.8
    genres = np.where(is_loyal, users % 4, random.integers(4, size=len(users)))
    log = pd.DataFrame({"user": users, "item": 4 * random.integers(100, size=len(users)) + genres})
    plain = recunc.run(log, "popular", k=30)
    informed = recunc.run(log.assign(genres=[f"Genre {n}" for n in genres]), "popular", k=30)
    assert causes_of(informed) - causes_of(plain) == {"genres"}
    assert informed.metrics()["list_auc"] > plain.metrics()["list_auc"] + 0.02


def test_other_genres_make_another_run_but_only_for_chances(frame):
    earlier, by_score = recunc.run(frame), recunc.run(frame, estimator="score")
    data = recunc.load(with_genres(frame))
    assert data.fingerprint == earlier.dataset.fingerprint
    asked = earlier.spec.revised(data.genres_key)
    assert finished_records(store(), [asked]) == [earlier.record]
    assert recunc.run(data, estimator="score").spec == by_score.spec

    later = recunc.run(data)
    assert (later.spec, later.metrics()["cached"]) == (asked, False)
    unchanged = later.what_if("u3")["chance"]
    assert unchanged.tolist() == pytest.approx(later.recommend("u3")["chance"].tolist(), rel=1e-4)
    reopened = recunc.Result(earlier.run, data)
    assert "genres" not in causes_of(reopened)
    with pytest.raises(recunc.RecuncError, match="Train it again"):
        reopened.what_if("u3", add=["i1"])
