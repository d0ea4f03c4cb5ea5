"""Profiles, questions, audiences and search, as Python's users meet them."""

import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.storage.inventory import clear_rebuildable
from recunc_core.users.profiles.model import ProfileModel
from recunc_core.users.profiles.new_users import NewUsers
from tests.planted import pairs, planted
from tests.shops import shop_log
from tests.shortcuts import store

COLOURS = ("red", "green", "blue", "white")


@pytest.fixture
def result(dataset):
    return recunc.run(dataset, "itemknn", "calibrated")


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECUNC_CACHE", str(tmp_path_factory.mktemp("films")))
        return NewUsers(recunc.load("sample"))


def tastes(ids):
    return ids.str[1:].astype(int) % 4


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
    assert not store().entries("profiles")


@pytest.mark.parametrize("call", ["profile", "next_question"])
def test_an_unknown_or_contradicted_item_is_named(result, call):
    with pytest.raises(RecuncError, match="'i999' is unknown"):
        getattr(result, call)(["i1"], ["i999"])
    with pytest.raises(RecuncError, match="'i2' is answered with both yes and no"):
        getattr(result, call)(["i1", "i2"], ["i2"])


def test_runs_share_one_stored_model_which_is_rebuilt_if_damaged(dataset, result, monkeypatch):
    table = result.profile(["i4"])
    (store().entries("profiles")[0].path / "model.npz").write_bytes(b"cut")
    assert recunc.run(dataset, "popular", "score").profile(["i4"]).equals(table)
    monkeypatch.delattr(ProfileModel, "fit")
    assert recunc.run(dataset, "popular", "score").profile(["i4"]).equals(table)
    clear_rebuildable(store())
    assert not store().entries("profiles")


def test_a_real_user_is_asked_about_items_that_they_lack(result, frame):
    asked = set(result.new_users.questions_for("u5", 3)["item"])
    assert len(asked) == 3
    assert not asked & set(frame.loc[frame["user"] == "u5", "item"])


def test_five_cartoons_get_family_films(films):
    cartoons = ["toy story 1995", "finding nemo", "lion king 1994", "shrek 2001", "aladdin 1992"]
    picks = [films.search.find(title)[0] for title in cartoons]

    def family_films(popularity):
        items = films.interview(picks, [], 10, popularity).table["item"]
        genres = films.data.details()["genres"]
        return genres[items].str.contains("Children|Animation").sum()

    assert family_films("balanced") >= 8 > family_films("model")
    unseen = films.search.popularity.argmin()
    assert films.interview([unseen], [], 10, "model").rare == [films.data.titles[unseen]]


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
    assert next(iter(films.data.titles[films.search.find(typed)]), None) == title


def test_any_item_has_an_audience_with_chances_for_candidates_alone(dataset, result):
    known = pd.concat(recunc.split(dataset)[part] for part in ("train", "validation"))
    unlisted = sorted(set(known["item"]) - set(result.items()["item"]))[0]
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
