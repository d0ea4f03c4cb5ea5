"""Lists and questions for somebody new."""

import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core import RecuncError
from tests.users.test_items import tastes


@pytest.fixture
def result(dataset):
    return recunc.run(dataset, "itemknn", "calibrated")


def test_a_profile_follows_its_taste_and_keeps_to_the_stock(result):
    table = result.profile(["i2", "i6"], ["i1"])
    assert list(table) == ["rank", "item", "title", "chance", "badge"]
    assert (tastes(table["item"]) == 2).mean() >= 0.8
    assert table["chance"].is_monotonic_decreasing
    assert not {"i1", "i2", "i6"} & set(table["item"])
    pd.testing.assert_frame_equal(table, result.profile(["i6", "i2", "i2"], "i1"))
    assert result.profile("i2", only_items=["i2", "i3", "i10"])["item"].tolist() == ["i10", "i3"]
    assert result.profile("i2", only_items=["i2"]).empty
    assert len(result.profile()) == 10


def test_questions_are_new_and_allowed_until_none_is_left(result):
    among, asked = ["i3", "i50", "i7", "not in the data"], []
    for _ in range(3):
        asked.append(result.next_question(no=asked, among=among))
    assert sorted(asked) == sorted(among[:3])
    with pytest.raises(RecuncError, match="Nothing is left to ask"):
        result.next_question(asked[:1], asked[1:], among)
    assert not result.has_scorer


@pytest.mark.parametrize("call", ["profile", "next_question"])
def test_an_unknown_or_contradicted_item_is_named(result, call):
    with pytest.raises(RecuncError, match="'i999' is unknown"):
        getattr(result, call)(["i1"], ["i999"])
    with pytest.raises(RecuncError, match="'i2' is answered with both yes and no"):
        getattr(result, call)(["i1", "i2"], ["i2"])


def test_a_profile_is_the_list_of_the_results_own_model(dataset, result):
    def best(each):
        return set(each.scorer().recommend(["i2", "i6"])["item"])

    other = recunc.run(dataset, "puresvd", "score", params={"factors": 1})
    for each in (result, other):
        assert set(each.profile(["i2", "i6"])["item"]) == best(each)
    assert best(result) != best(other)


def test_somebody_unknown_looks_less_sure_than_a_known_user(result):
    assert result.profile()["chance"].sum() < result.users()["expected_hits"].quantile(0.25)


def test_four_questions_cover_the_four_tastes(result):
    asked = []
    for _ in range(4):
        asked.append(result.next_question(no=asked))
    assert tastes(pd.Series(asked)).nunique() >= 3
