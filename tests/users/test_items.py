"""Finding an item, and finding its audience."""

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.arrays import Matrix
from recunc_core.users.audiences import BASES, UserRanker, faded
from recunc_core.users.search import ItemSearch
from tests.planted import pairs, planted
from tests.shops import shop_log

ITEMS = 400
COLOURS = ("red", "green", "blue", "white")


@pytest.fixture
def result(dataset):
    return recunc.run(dataset, "itemknn", "calibrated")


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECUNC_CACHE", str(tmp_path_factory.mktemp("films")))
        data = recunc.load("sample").load()
        return ItemSearch(data, data.matrix.sum(axis=0))


def tastes(ids):
    return ids.str[1:].astype(int) % 4


@pytest.mark.parametrize(
    ("typed", "title"),
    [
        ("Finding Nemo", "Finding Nemo (2003)"),
        ("The Matrix", "Matrix, The (1999)"),
        ("wall-e", "WALL·E (2008)"),
        ("walle", "WALL·E (2008)"),
        ("amelie", "Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)"),
        ("schindlers LIST", "Schindler's List (1993)"),
        ("Room", "Room (2015)"),
        ("2012", "2012 (2009)"),
        ("Red", "Red (2010)"),
        ("260", "Star Wars: Episode IV - A New Hope (1977)"),
        (".*(", None),
    ],
)
def test_search_puts_the_very_title_first_however_it_is_typed(films, typed, title):
    assert next(iter(films.index.item_names[films.find(typed)]), None) == title


def test_any_item_has_an_audience_with_chances_for_candidates_alone(dataset, result):
    known = pd.concat(recunc.split(dataset)[part] for part in ("train", "validation"))
    unlisted = sorted(set(known["item"]) - set(result.lists()["item"]))[0]
    for item in ("i20", unlisted):
        listed, everybody = result.audience(item), result.audience(item, 10**6)
        assert len(everybody) == everybody["user"].nunique() == 200 - sum(known["item"] == item)
        assert not pairs(everybody) & pairs(known)
        assert result.audience(item, 15).equals(everybody.head(15))
        assert (tastes(everybody["user"][:15]) == int(item[1:]) % 4).mean() >= 0.6
        assert everybody["chance"].dropna().is_monotonic_decreasing
        assert everybody["chance"].notna().equals(everybody["basis"].str.contains("their list"))
        own = everybody[everybody["basis"] == "in their list"]
        assert sorted(own["chance"]) == sorted(listed["chance"])
        assert pairs(own) == pairs(listed)
    with pytest.raises(RecuncError, match="n cannot be 0"):
        result.audience("i20", 0)
    with pytest.raises(RecuncError, match="'lamp' is unknown"):
        result.audience("lamp", 5)


def test_an_item_without_sales_is_placed_by_its_title(tmp_path):
    titles = pd.DataFrame({"item": [f"i{n}" for n in range(123)]})
    titles["title"] = [f"{COLOURS[n % 4]} thing no{n}" for n in range(123)]
    titles.to_csv(tmp_path / "titles.csv", index=False)
    result = recunc.run(recunc.load(planted(), items=tmp_path / "titles.csv"), "itemknn", "score")
    for table in (result.audience("i122", 20), result.audience("lamp", 20, title="Blue lamp")):
        assert (tastes(table["user"]) == 2).mean() >= 0.9
        assert set(table["basis"]) == {"title and category"}
        assert table["chance"].isna().all()


def test_a_launch_is_ranked_without_its_later_sales():
    log, until = shop_log(6), "2024-02-05"
    later = log[log["time"] >= until].head(30).assign(item="launch")
    audiences = [
        recunc.run(
            pd.concat([log, sales]), "trending", horizon="7d", repeats=True, until=until
        ).audience("launch", 25)
        for sales in (later[:1], later)
    ]
    assert audiences[0].equals(audiences[1])
    assert audiences[0]["basis"].tolist() == ["activity"] * 25


def test_an_audience_rests_on_shared_users_or_else_text_or_else_activity():
    own_taste = np.arange(ITEMS) % 4 == np.arange(400)[:, None] % 4
    random = np.random.default_rng(0)
    activity = random.lognormal(0, 0.8, (400, 1))
    rates = activity * np.where(own_taste, 30, 3) / (20 + np.arange(ITEMS))
    history = Matrix((random.random(rates.shape) < -np.expm1(-rates)).astype(np.float32))
    texts = pd.Index([f"{('red', 'green', 'blue', 'white')[n % 4]} no{n}" for n in range(ITEMS)])
    nobody, some_blue_users = np.zeros(0, int), np.arange(2, 120, 4)
    for its_users, text, basis in ((nobody, "Blue lamp", 2), (some_blue_users, "", 1)):
        scores, bases = UserRanker(history, texts).affinities(its_users, text)
        best = np.argsort(-scores)[:20]
        assert np.mean(best % 4 == 2) >= 0.7
        assert set(bases[best]) == {basis}
    scores, bases = UserRanker(history, texts).affinities(nobody, "Purple lamp")
    assert scores.argmax() == history.sum(axis=1).argmax()
    assert {BASES[basis] for basis in bases} == {"activity"}


def test_old_pairs_count_less():
    weights = faded(Matrix(np.eye(3)), np.array([0, 50, 100]))
    assert weights.data.tolist() == [0.25, 0.5, 1]
