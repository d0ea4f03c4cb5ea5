"""A user's list with another history, and the history items behind a recommendation."""

import numpy as np
import pandas as pd
import pytest
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender

import recunc_core as recunc
from recunc_core import RecuncError
from tests.planted import QUICK
from tests.shops import shop_log
from tests.shortcuts import as_json
from tests.users.test_items import tastes


class Cooccurrence:
    def fit(self, user_items):
        self.counts = (user_items.T @ user_items).toarray()
        self.counts /= 1 + self.counts.diagonal()

    def score_histories(self, histories):
        return histories @ self.counts

    def recommend(self, users, user_items, N, filter_already_liked_items):  # noqa: N803
        scores = np.where(user_items.toarray(), -np.inf, self.score_histories(user_items))
        items = np.argsort(-scores, kind="stable")[:, :N]
        return items, np.take_along_axis(scores, items, 1)


OWN = {
    "implicit": lambda: AlternatingLeastSquares(4, regularization=2, alpha=3, random_state=0),
    "implicit neighbours": CosineRecommender,
    "own": Cooccurrence,
}
MODELS = ["itemknn", "puresvd", "ease", "mf", "als", "bpr", *OWN]
USERS = [f"u{n}" for n in range(0, 200, 7)]


def run(dataset, model, *estimator, **params):
    if model in OWN:
        return recunc.run(dataset, OWN[model](), *estimator)
    return recunc.run(dataset, model, *estimator, params=QUICK.get(model, {}) | params)


def training(dataset, user):
    return recunc.split(dataset)["train"].query("user == @user")["item"].tolist()


def assert_unchanged(result):
    for user in USERS:
        pd.testing.assert_frame_equal(result.what_if(user), result.recommend(user), atol=2e-3)


@pytest.mark.parametrize("model", MODELS)
def test_no_change_gives_the_stored_list_and_needed_items_take_the_first_out(dataset, model):
    result = run(dataset, model)
    assert_unchanged(result)
    left = 0
    for user in USERS:
        first = result.recommend(user)["item"][0]
        reasons = result.why(user, first)
        assert list(reasons) == ["item", "title", "contribution", "needed"]
        assert reasons["contribution"].is_monotonic_decreasing
        needed = reasons.query("needed")["item"].tolist()
        assert (first in set(result.what_if(user, remove=needed)["item"])) == (not needed)
        assert reasons.attrs["summary"].startswith("Without" if needed else "No set")
        left += bool(needed)
    assert left >= len(USERS) / 2


@pytest.mark.parametrize(
    ("model", "estimator", "params"),
    [
        ("itemknn", "eigenvalue", {}),
        ("itemknn", "user-support", {}),
        ("itemknn", "score", {"feedback": "ratings"}),
        ("puresvd", "rating-variance", {}),
        ("mf", "ensemble", {"members": 2}),
    ],
)
def test_any_estimator_gives_its_stored_uncertainty(dataset, model, estimator, params):
    assert_unchanged(run(dataset, model, estimator, **params))


@pytest.mark.parametrize("model", ["ease", "mf", "implicit"])
def test_another_taste_gets_its_list(dataset, model):
    result, history = run(dataset, model), training(dataset, "u4")
    added = [item for item in (f"i{n}" for n in range(1, 41, 4)) if item not in history]
    changed = result.what_if("u4", add=added, remove=history)
    assert (tastes(changed["item"]) == 1).mean() >= 0.8
    assert not {*added, *history} & set(changed["item"])


def test_contributions_add_up_to_the_score_and_a_removal_takes_its_own_away(dataset):
    result = run(dataset, "ease")
    first = result.recommend("u4").iloc[0]
    reasons = result.why("u4", first["item"])
    assert sorted(reasons["item"]) == sorted(training(dataset, "u4"))
    assert reasons["contribution"].sum() == pytest.approx(first["score"], abs=1e-5)
    least = reasons.iloc[-1]
    after = result.what_if("u4", remove=least["item"]).set_index("item")["score"]
    assert after[first["item"]] == pytest.approx(first["score"] - least["contribution"], abs=1e-5)


def test_a_change_that_cannot_be_made_is_named(dataset):
    result = run(dataset, "itemknn")
    had, lacked = training(dataset, "u4")[0], result.recommend("u4")["item"][0]
    with pytest.raises(RecuncError, match="'lamp' is unknown"):
        result.what_if("u4", add=["lamp"])
    with pytest.raises(RecuncError, match=f"'{lacked}' cannot be removed"):
        result.what_if("u4", remove=[lacked])
    with pytest.raises(RecuncError, match="both added and removed"):
        result.what_if("u4", add=had, remove=had)
    with pytest.raises(RecuncError, match="Give one item"):
        result.why("u4", [had, lacked])
    assert not result.why("u4", had)["needed"].any()


def test_a_run_that_cannot_fold_in_names_one_that_can(dataset):
    lists = recunc.run(dataset).lists()[["user", "item", "score"]]
    results = [
        recunc.run(dataset, "popular"),
        recunc.run(dataset, estimator="score", lists=lists),
        recunc.run(shop_log(6), "itemknn", horizon="7d", repeats=True, windows=2),
    ]
    for result in results:
        user = result.users().query("history > 0")["user"].iloc[0]
        with pytest.raises(RecuncError, match="Choose itemknn"):
            result.what_if(user)
        with pytest.raises(RecuncError, match="Choose itemknn"):
            result.scorer()


def test_the_command_line_takes_a_change(dataset, capsys):
    had = training(dataset, "u4")[0]
    asked = "--data", "planted", "--user", "u4", "--add", "i1", "--add", "i5", "--remove", had
    printed = pd.DataFrame(as_json(capsys, "recommend", *asked))
    expected = recunc.run(dataset).what_if("u4", ["i1", "i5"], [had])
    assert printed["item"].tolist() == expected["item"].tolist()
