"""Auditing an outside recommender."""

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core import RecuncError


@pytest.fixture(scope="module")
def own(frame, tmp_path_factory):
    """One of our own runs, which lies in another store than the audits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECUNC_CACHE", str(tmp_path_factory.mktemp("own")))
        return recunc.run(frame, "puresvd", "score", params={"factors": 4})


def audit(data, lists, estimator="score", **options):
    return recunc.run(data, "external", estimator, lists=lists, **options)


@pytest.mark.parametrize("column", ["score", "rank"])
def test_our_own_lists_brought_back_score_the_same(dataset, own, column):
    lists = own.lists()[["user", "item", column]].sample(frac=1, random_state=0)
    found = audit(dataset, lists, "calibrated").metrics()
    assert (found["map"], found["ndcg"]) == (own.metrics()["map"], own.metrics()["ndcg"])
    assert (found["notes"], found["ece"] < 0.05) == ({}, True)


def test_unknown_ids_training_items_and_missing_users_are_counted(dataset, own):
    parts = recunc.split(dataset)
    strays = pd.DataFrame({"user": ["ghost", "u1", "u1"], "item": ["i1", "x", "y"]})
    extra = pd.concat([strays, parts["train"][:4], parts["validation"][:1]]).assign(score=99)
    lists = pd.concat([own.lists().query("user != 'u50'"), extra])[["user", "item", "score"]]
    result = audit(dataset, lists)
    assert result.metrics()["notes"] == {
        "list rows with an unknown user": 1,
        "list rows with an unknown item": 2,
        "recommended training items, which were skipped": 4,
        "recommended validation items, which were skipped": 1,
        "users with held-out items but no list": 1,
    }
    assert result.lists()["score"].max() < 99


def test_a_member_column_makes_an_ensemble(dataset, own):
    first, second, third = own.recommend("u0")["item"][:3]
    rows = [(first, 1, "a"), (second, 5, "a"), (first, 7, "b"), (third, 2, "b")]
    lists = pd.DataFrame(rows, columns=["item", "score", "member"]).assign(user="u0")
    found = audit(dataset, lists, "ensemble").recommend("u0")
    # A member that omits an item counts as giving it its own lowest score.
    assert found["item"].tolist() == [first, second, third]
    np.testing.assert_allclose(
        found[["score", "uncertainty"]], [[4, 9], [3.5, 2.25], [1.5, 0.25]], 1e-5
    )


def test_an_uncertainty_column_is_an_estimator(dataset, own):
    lists = own.lists()[["user", "item", "score"]].assign(uncertainty=np.arange(2000.0))
    assert audit(dataset, lists, "supplied").lists()["uncertainty"].tolist() == list(range(2000))
    with pytest.raises(RecuncError, match="an uncertainty column"):
        audit(dataset, lists.drop(columns="uncertainty"), "supplied")


def test_lists_are_judged_against_the_users_own_held_out_file(dataset, own):
    parts, lists = recunc.split(dataset), own.lists()[["user", "item", "score"]]
    known = pd.concat([parts["train"], parts["validation"]])
    for data in (known, dataset):  # the training data alone, or the whole log
        assert audit(data, lists, heldout=parts["test"]).metrics()["map"] == own.metrics()["map"]
    built_in = recunc.run(known, "mf", "score", heldout=parts["test"], params={"dimensions": 8})
    assert built_in.metrics()["map"][-1] > built_in.metrics()["popular_map"][-1]


def test_lists_in_other_ids_are_refused(dataset):
    with pytest.raises(RecuncError, match="original ids"):
        audit(dataset, pd.DataFrame({"user": [0, 1], "item": [3, 4], "score": [1.0, 2.0]}))


@pytest.mark.parametrize(
    "score",
    [lambda rank: 1 - rank * 1e-9, lambda rank: 1e9 - rank, lambda rank: rank * 0],
    ids=["close", "large", "tied"],
)
@pytest.mark.parametrize("with_rank", [True, False])
def test_the_given_order_survives_any_scores(dataset, own, score, with_rank):
    lists = own.lists().assign(score=lambda rows: score(rows["rank"]))
    given = (
        lists[["user", "item", "score", "rank"]][::-1]
        if with_rank
        else lists[["user", "item", "score"]]
    )
    assert audit(dataset, given).lists()["item"].tolist() == lists["item"].tolist()


def test_short_lists_are_called_short_and_compared_with_equally_short_ones(dataset, own):
    result = audit(dataset, own.lists().query("rank <= 3")[["user", "item", "score"]])
    assert "of a user's 3 recommendations" in result.verdict()
    assert result.metrics()["notes"] == {"lists shorter than 10": 200}
    assert result.metrics()["popular_map"][-1] == own.metrics()["popular_map"][2]


def test_users_without_history_keep_their_outside_lists(dataset, own):
    parts = recunc.split(dataset)
    warm = parts["train"][parts["train"]["user"].str.len() < 4]
    result = audit(warm, own.lists()[["user", "item", "score"]], heldout=parts["test"])
    assert result.metrics()["scored_users"] == 200


def test_lists_worse_than_popularity_are_called_worse(dataset):
    rows = [(f"u{user}", f"i{119 - place}", -place) for user in range(200) for place in range(10)]
    assert (
        "worse than"
        in audit(dataset, pd.DataFrame(rows, columns=["user", "item", "score"])).verdict()
    )
