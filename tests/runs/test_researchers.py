"""A researcher's own estimator and model, and mixes of runs."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from implicit.als import AlternatingLeastSquares
from implicit.bpr import BayesianPersonalizedRanking
from implicit.lmf import LogisticMatrixFactorization
from scipy.sparse import csr_array

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.models.ranking import Ranker
from recunc_core.pipeline.own_model import OwnRanker
from recunc_core.storage.inventory import inventory
from tests.planted import pairs
from tests.shortcuts import call, store


def shortness(lists, training):
    return -lists["user"].map(training["user"].value_counts())


def als(**more):
    return AlternatingLeastSquares(factors=4, regularization=2, random_state=0, **more)


class Cooccurrence:
    """Scores a history r as r S, and has only the two methods that any model must have."""

    power = 1.0

    def fit(self, user_items):
        self.weights = (user_items.T @ user_items).toarray() ** self.power
        np.fill_diagonal(self.weights, 0)

    def recommend(self, users, user_items, N, filter_already_liked_items):  # noqa: N803
        scores = user_items @ self.weights
        if filter_already_liked_items:
            scores[user_items.nonzero()] = -np.inf
        items = np.argsort(-scores, axis=1, kind="stable")[:, :N]
        return items, np.take_along_axis(scores, items, 1)


def figures(result):
    names = {"run_id", "cached", "estimator", "params"}
    return {name: value for name, value in result.metrics().items() if name not in names}


@pytest.mark.parametrize("protocol", ["holdout", "leave-five-out"])
def test_minus_the_profile_length_has_the_figures_of_user_support(dataset, protocol):
    own = recunc.run(dataset, "ease", shortness, protocol=protocol)
    assert figures(own) == figures(recunc.run(dataset, "ease", "user-support", protocol=protocol))


def test_an_estimator_sees_the_training_part_and_no_outcome(dataset):
    seen = []
    recunc.run(dataset, "ease", lambda *tables: seen.extend(tables) or tables[0]["rank"])
    lists, training = seen
    assert list(lists) == ["user", "item", "rank", "score"]
    pd.testing.assert_frame_equal(training, recunc.split(dataset)["train"])


def test_an_estimator_is_named_everywhere_and_never_stale(dataset):
    first = recunc.run(dataset, "ease", shortness)
    assert repr(first) == "<Result: EASE · shortness on planted>"
    assert first.metrics()["estimator"] == "shortness"
    assert "EASE · shortness" in first.report()
    assert first.tables()["User by user"]["Method"].tolist() == ["EASE · shortness"]
    assert recunc.run(dataset, "ease", shortness).metrics()["cached"]
    changed = recunc.run(dataset, "ease", lambda *both: -shortness(*both), label="shortness")
    assert changed.metrics()["user_spearman"] == pytest.approx(-first.metrics()["user_spearman"])
    both = recunc.run(dataset, als(), shortness, label="Ours", estimator_label="Short")
    assert recunc.charts([first, both])["bins"].data[1].name == "Ours · Short"
    with pytest.raises(RecuncError, match="cannot be refitted"):
        first.lists(final=True)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_a_sorted_answer_goes_back_to_its_rows(dataset):
    def in_place(lists, training):
        lists.sort_values("item", inplace=True)
        return lists["rank"].to_numpy()

    for estimator in (in_place, lambda lists, training: lists["rank"].sort_values()):
        lists = recunc.run(dataset, "ease", estimator).lists()
        assert (lists["uncertainty"] == lists["rank"]).all()


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (lambda lists, training: [1, 2], "6,000 rows.*length"),
        (lambda lists, training: None, "returned None"),
        (lambda lists, training: lists["score"].where(lists["rank"] > 1), "200 are NaN"),
        (lambda lists, training: lists["item"], "a number for each"),
        (lambda lists: lists["rank"], "two tables"),
    ],
)
def test_a_wrong_answer_is_refused(dataset, estimator, cause):
    with pytest.raises(RecuncError, match=cause):
        recunc.run(dataset, "popular", estimator)


def test_an_own_ensemble_has_the_variance_of_its_members(dataset, monkeypatch):
    members = []

    def spy(ranker, users, items):
        members.append(ranker.model.user_factors @ ranker.model.item_factors.T)
        return Ranker.score_pairs(ranker, users, items)

    monkeypatch.setattr(OwnRanker, "score_pairs", spy)
    lists = recunc.run(dataset, als(), "ensemble", params={"members": 3}).run.lists
    assert len(members) == 3
    for ours, direct in ((lists.scores, np.mean), (lists.uncertainty, np.var)):
        expected = np.take_along_axis(direct(members, axis=0), lists.items, 1)
        np.testing.assert_allclose(ours, expected, rtol=1e-2, atol=1e-7)


def test_an_own_model_has_its_eigenvalue_index(dataset):
    result = recunc.run(dataset, Cooccurrence(), "eigenvalue")
    train = result.split.training().toarray()
    similarity = train.T @ train - np.diag(train.sum(axis=0))
    index = (train @ similarity * train).sum(axis=1) / train.sum(axis=1)
    np.testing.assert_allclose(result.run.lists.uncertainty[:, 0], -index, rtol=1e-5)


@pytest.mark.parametrize("estimator", ["eigenvalue", "resampling", "learned-variance"])
def test_implicits_als_is_judged_as_ours_is(dataset, estimator):
    own = recunc.run(dataset, als(alpha=3), estimator).metrics()
    ours = recunc.run(dataset, "als", estimator, params={"factors": 4, "regularization": 2})
    assert own["pair_auc"] == pytest.approx(ours.metrics()["pair_auc"], abs=0.08)


def test_refusals_give_the_true_reason(dataset):
    with pytest.raises(RecuncError, match="at least 2 members"):
        recunc.run(dataset, als(), "ensemble", params={"members": 1})
    with pytest.raises(RecuncError, match="same scores"):
        recunc.run(dataset, Cooccurrence(), "ensemble")
    with pytest.raises(RecuncError, match="no user_factors"):
        recunc.run(dataset, Cooccurrence(), "learned-variance")
    lists = recunc.run(dataset, "ease", "score").lists()[["user", "item", "score"]]
    with pytest.raises(RecuncError, match="only its lists"):
        recunc.run(dataset, estimator="eigenvalue", lists=lists)
    with pytest.raises(RecuncError, match="needs one split"):
        recunc.run(dataset, "ease", shortness, horizon="7d")


def test_an_own_model_is_tuned_on_validation_pairs(dataset):
    model = Cooccurrence()
    study = recunc.tune(dataset, model, space={"power": [0.0]}, trials=2)
    assert study.trials["power"].tolist() == [1, 0]
    assert study.best_params == {"power": 1}
    flat = recunc.run(dataset, model, "score", params={"power": 0.0})
    assert flat.metrics()["map"] != recunc.run(dataset, model, "score").metrics()["map"]
    assert set(recunc.tune(dataset, als(), trials=2).best_params) == {
        "factors",
        "regularization",
        "alpha",
    }
    for space, cause in (
        (None, "which attributes"),
        ({"powr": [1]}, "no attribute"),
        ({"power": 3}, "a range"),
    ):
        with pytest.raises(RecuncError, match=cause):
            recunc.tune(dataset, model, space=space)


def test_tuning_judges_lists_of_k(dataset):
    study = recunc.tune(dataset, "itemknn", trials=1, k=1)
    parts = recunc.split(dataset)
    direct = recunc.run(parts["train"], "itemknn", "score", heldout=parts["validation"], k=1)
    assert study.best_value == pytest.approx(direct.metrics()["map"][0])


def test_own_validation_pairs_stand_in_for_a_protocols(dataset):
    parts = recunc.split(dataset)
    given = {"heldout": pa.table(parts["test"]), "validation": parts["validation"].to_dict("list")}
    own = recunc.run(parts["train"], "itemknn", "score", **given)
    assert own.metrics()["map"] == recunc.run(dataset, "itemknn", "score").metrics()["map"]
    best = recunc.tune(parts["train"], "itemknn", trials=1, **given).best_value
    assert best == recunc.tune(dataset, "itemknn", trials=1).best_value
    with pytest.raises(RecuncError, match="both held out and for validation"):
        recunc.run(parts["train"], heldout=parts["test"], validation=parts["test"][:5])
    with pytest.raises(RecuncError, match="beside your own heldout"):
        recunc.run(dataset, validation=parts["validation"])


def test_lists_may_be_any_table_and_have_a_label(dataset):
    rows = recunc.run(dataset, "ease", "score").lists()[["user", "item", "score"]]
    for table in (pa.table(rows), rows.to_dict("list")):
        result = recunc.run(dataset, estimator="score", lists=table, label="Theirs")
        assert repr(result) == "<Result: Theirs · Model score on planted>"
        assert pairs(result.lists()) == pairs(rows)


def test_a_sparse_matrixs_dislikes_are_no_interactions():
    assert recunc.load(csr_array([[1, -1, 2], [-1, 1, 0]])).interactions == 3


def test_a_mix_lists_the_likeliest_candidates_of_all_its_runs(dataset):
    runs = [recunc.run(dataset, model, "score") for model in ("popular", als())]
    mixed = recunc.mix(runs)
    assert "Mix of Most popular + Alternating" in mixed.report()
    assert mixed.metrics()["precision"] > 0.95 * runs[1].metrics()["precision"]
    rows = mixed.recommend("u1")
    assert rows["chance"].is_monotonic_decreasing
    log_odds = mixed.explain("u1").groupby("rank")["effect"].sum()
    np.testing.assert_allclose(1 / (1 + np.exp(-log_odds)), rows["chance"], rtol=1e-4)
    other_seed = recunc.run(dataset, "ease", "score", seed=1)
    refused = {"from 2": runs[:1], "mixed again": [mixed, *runs], "same data": [*runs, other_seed]}
    for cause, results in refused.items():
        with pytest.raises(RecuncError, match=cause):
            recunc.mix(results)


def test_no_users_own_outcomes_reach_their_mixed_list(dataset):
    parts = recunc.split(dataset)
    known = pd.concat([parts["train"], parts["validation"]])

    def mixed(test):
        runs = [recunc.run(known, model, "score", heldout=test) for model in ("ease", "itemknn")]
        return recunc.mix(runs)

    before = mixed(parts["test"])
    theirs = before.recommend("u1")
    others = parts["test"].query("user != 'u1'")
    taken = theirs[["item"]].assign(user="u1", rating=5, time=others["time"].max())
    after = mixed(pd.concat([others, taken]))
    assert after.recommend("u1")["hit"].all()
    assert after.recommend("u1")[["item", "chance"]].equals(theirs[["item", "chance"]])
    assert not after.lists()["chance"].equals(before.lists()["chance"])


def test_a_target_stays_with_its_dataset(frame, tmp_path, capsys):
    kinds = np.where(frame["rating"] > 2, "saved", "viewed")
    frame.drop(columns="rating").assign(event=kinds).to_csv(tmp_path / "log.csv", index=False)
    everything = recunc.split(recunc.load(tmp_path / "log.csv", name="events"))["test"]
    saved = recunc.split("events", target="saved")["test"]
    assert pairs(saved) == pairs(everything) & pairs(frame[kinds == "saved"])
    assert recunc.load("events").target == ()
    assert (
        call(capsys, "inspect", tmp_path / "log.csv", "--name", "events", "--target", "saved")[0]
        == 0
    )
    assert pairs(recunc.split("events")["test"]) == pairs(saved)
    assert recunc.load("events", min_user_interactions=8).target == ("saved",)
    assert recunc.run("events", "popular", "score", target="viewed").spec.split.target == (
        "viewed",
    )
    assert recunc.run("events", "popular", "score").spec.split.target == ("saved",)


def test_a_run_is_listed_under_the_dataset_that_it_was_made_on(frame):
    for name in ("a", "b", "c"):
        recunc.load(frame, name=name)
    recunc.run("b", "popular", "score")
    assert inventory(store()).query("kind == 'runs'")["data"].tolist() == ["b"]


def test_a_verdict_says_when_it_holds(dataset):
    passed = recunc.run(dataset, "ease", "score")
    assert "can be trusted when a random fifth of each history is hidden" in passed.verdict()
    recunc.run(dataset, "ease", lambda lists, _: -lists["score"], label="Mine")
    failed = recunc.run(
        dataset, "ease", lambda lists, _: lists["score"], label="Mine", protocol="temporal"
    )
    assert "It holds when a random fifth of each history is hidden" in failed.verdict()
    assert "It does not hold when the latest" not in passed.verdict()


@pytest.mark.parametrize("kind", [BayesianPersonalizedRanking, LogisticMatrixFactorization])
def test_implicits_other_factor_models_pool_over_their_seeds(dataset, kind):
    runs = [recunc.run(dataset, kind(4, random_state=n), "eigenvalue", seed=n) for n in (1, 2)]
    assert set(recunc.compare(runs)["seeds"]) == {2}


def test_one_seed_compares_two_estimators_of_the_same_lists(dataset):
    first, other = (recunc.run(dataset, "ease", each) for each in ("score", "user-support"))
    row = recunc.compare([first, other]).set_index("measure").loc["aurc"]
    assert row["difference"] == pytest.approx(other.metrics()["aurc"] - first.metrics()["aurc"])
    assert row["difference"] != 0
