"""The chance of a good rating, on ratings whose causes are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.data.splits import TEST
from recunc_core.uncertainty.liking import Liking, usual_liked
from tests.planted import planted
from tests.shortcuts import as_json


@pytest.fixture(scope="module")
def rated():
    """Some items are good, some users are generous, and taking an item depends on neither."""
    table, random = planted(users=800), np.random.default_rng(0)
    quality = random.normal(size=120)[table["item"].str[1:].astype(int)]
    generosity = random.normal(size=800)[table["user"].str[1:].astype(int)]
    ratings = 3.3 + quality + 0.6 * generosity + 0.5 * random.normal(size=len(table))
    return table.assign(rating=ratings.round().clip(1, 5))


@pytest.mark.parametrize(("liked", "gain"), [(None, 1.1), (3, 1)])
def test_liking_comes_true_and_ordering_by_it_gives_more_liked_hits(rated, liked, gain):
    result, test = recunc.run(rated, liked=liked), recunc.split(rated)["test"]
    hits, reordered = (result.lists(order=order).merge(test) for order in ("model", "liking"))
    is_liked = hits["rating"] >= (liked or 4)
    assert roc_auc_score(is_liked, hits["liking"]) > 0.85
    assert hits["liking"].mean() / is_liked.mean() == pytest.approx(1, abs=0.06)
    assert (reordered["rating"] >= (liked or 4)).sum() > gain * is_liked.sum()


def test_one_users_list_is_the_same_everywhere(rated, capsys):
    result = recunc.run(recunc.load(rated, name="rated"), liked=5)
    own = result.recommend("u3", order="liking")
    assert (own["chance"] * own["liking"]).is_monotonic_decreasing
    exported = result.lists(order="liking").query("user == 'u3'").drop(columns="user")
    pd.testing.assert_frame_equal(own, exported.reset_index(drop=True))
    asked = "--data", "rated", "--user", "u3", "--liked", 5, "--order", "liking"
    printed = pd.DataFrame(as_json(capsys, "recommend", *asked))
    assert printed["liking"].tolist() == pytest.approx(own["liking"].tolist())
    assert result.lists(final=True, order="liking")["liking"].notna().all()


def test_no_test_rating_reaches_it(rated):
    split = recunc.run(rated).split
    spoiled = replace(split.data, ratings=np.where(split.parts == TEST, 9, split.data.ratings))
    arrays = Liking.fit(split).to_arrays()
    for name, values in Liking.fit(replace(split, data=spoiled)).to_arrays().items():
        np.testing.assert_array_equal(values, arrays[name])


def test_a_saved_scorer_gives_it_for_a_history_with_ratings(rated, tmp_path):
    recunc.run(rated).scorer().save(tmp_path / "live.recunc")
    live, items = recunc.Scorer.load(tmp_path / "live.recunc"), [f"i{n}" for n in range(0, 40, 4)]
    harsh, kind = (live.recommend(dict.fromkeys(items, rating)) for rating in (1, 5))
    assert (harsh["liking"] < kind["liking"]).all()
    assert "liking" not in live.recommend(items)
    with pytest.raises(RecuncError, match="must be from 1 to 5"):
        live.recommend({"i0": 9})


@pytest.mark.parametrize(
    ("ratings", "liked"),
    [([1, 2, 3, 4, 5], 4), ([0.5, 3.5, 4, 5], 4), (range(1, 11), 8), ([0, 1], 1), ([4, 5], 4)],
)
def test_the_default_suits_the_scale(ratings, liked):
    assert usual_liked(np.array(ratings, float)) == liked


@pytest.mark.parametrize(("liked", "cause"), [("good", "be a number"), (9, "run from 1 to 5")])
def test_a_good_rating_that_the_data_cannot_have_is_refused(frame, liked, cause):
    with pytest.raises(RecuncError, match=cause):
        recunc.run(frame, liked=liked)


def test_data_without_telling_ratings_shows_none_of_it(frame):
    for table in (frame[["user", "item"]], frame.assign(rating=5)):
        result = recunc.run(table)
        assert "liking" not in {*result.lists(), *result.recommend("u3")}
        assert "of liking</th>" not in result.report()
        with pytest.raises(RecuncError, match="needs data with ratings"):
            result.recommend("u3", order="liking")
        with pytest.raises(RecuncError, match="liked"):
            recunc.run(table, liked=4)
