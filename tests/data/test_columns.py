import pandas as pd
import pytest

from recunc_core.data.reading.options import ReadOptions
from recunc_core.data.reading.sources import preview
from recunc_core.errors import RecuncError, readable_validation
from tests.data.views import pairs, ratings
from tests.shortcuts import read_interactions


@pytest.mark.parametrize(
    "header",
    [
        "movieId,userId",
        "product,User ID",
        "SKU,customer_id",
        "item_id:token,user_id:token",
        "events.item_id,events.user_id",
    ],
)
def test_columns_are_found_by_name(read, header):
    assert pairs(read(f"{header}\nbook,ann\n")) == [("ann", "book")]


def test_two_equal_candidates_are_both_named(read):
    content = "user_id,customer_id,item\n1,2,3\n"
    with pytest.raises(RecuncError, match=r"'user_id' and 'customer_id'.*user_column"):
        read(content)
    assert pairs(read(content, user_column="Customer ID")) == [("2", "3")]


def test_an_id_column_beats_a_name_column(read):
    data = read("user_name,user_id,product_name,product_id\nAnn,1,Tea,7\n")
    assert pairs(data) == [("1", "7")]
    assert data.titles.tolist() == ["Tea"]


@pytest.mark.parametrize("rows", ["1,2\n3,4\n", "u1,i1\nu2,i2\n"])
def test_unknown_names_are_not_read_as_data(read, rows):
    with pytest.raises(RecuncError, match=r"'Kunde', 'Ware'.*user_column"):
        read("Kunde,Ware\n" + rows)
    assert read("Kunde,Ware\n" + rows, user_column=1, item_column="2").matrix.nnz == 2


@pytest.mark.parametrize("first", [("NA", "1"), ("user_1", "item_1"), ("ann", "tea")])
def test_without_a_header_the_first_row_is_data(read, first):
    assert first in pairs(read(",".join(first) + "\nbob,2x\ncy,tea\n"))


def test_the_header_can_be_stated(read):
    assert ("user", "item") in pairs(read("user,item\n1,2\n", header=False))
    assert pairs(read("0,1\n5,6\n", header=True, user_column=1, item_column=2)) == [("5", "6")]


def test_a_third_column_of_times_is_not_a_rating(read):
    data = read("1,2,1700000000\n1,3,1700000001\n")
    assert data.ratings is None
    assert data.times is not None


def test_a_frame_without_names_goes_by_position():
    assert ratings(read_interactions(pd.DataFrame([[1, 2, 5]]))) == {("1", "2"): 5}


def test_guesses_can_be_switched_off(read):
    data = read("user,item,rating,time\n1,2,good,5\n", rating_column="none", time_column="None")
    assert (data.ratings, data.times, data.time_problem) == (None, None, None)


def test_a_column_name_is_only_a_name(read):
    name = "a'); DROP TABLE x; --"
    data = read(f'{{"{name}": 1, "item": 2}}', "log.jsonl", user_column=name)
    assert pairs(data) == [("1", "2")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"user_column": "buyer"}, "no column 'buyer'.*'user', 'item'"),
        ({"item_column": 3}, "position from 1 to 2"),
        ({"user_column": 1, "item_column": "user"}, "chosen twice"),
        ({"layout": "imdb"}, "layout cannot be 'imdb'"),
        ({"separator": '"'}, "separator cannot be"),
    ],
)
def test_a_wrong_option_is_explained(read, options, cause):
    with pytest.raises(RecuncError, match=cause), readable_validation():
        read("user,item\n1,2\n", **options)


def test_a_preview_leaves_doubts_open(write):
    shown = preview(write("Export\nuser_id,customer_id,sku,stars\n" + "1,2,007,5\n" * 50))
    assert list(shown.roles.values())[:4] == [None, "sku", "stars", None]
    assert shown.rows.shape == (6, 4)
    assert shown.rows.iloc[0].tolist() == ["1", "2", "007", "5"]
    assert "customer_id" in shown.problem


def test_a_preview_names_columns_in_a_way_that_options_accept(write):
    path = write("1,2,5\n")
    shown = preview(path)
    swapped = ReadOptions(user_column=shown.roles["item"], item_column=shown.roles["user"])
    assert pairs(read_interactions(path, swapped)) == [("2", "1")]


def test_a_preview_judges_the_whole_file(write):
    shown = preview(write("user,item,rating\n" + "1,2,3\n" * 5000 + "1,2,x\n"))
    assert "row 5002" in shown.problem


def test_a_preview_shows_a_flag_in_the_place_of_the_rating(write):
    assert preview(write("user,item,clicked\n1,2,0\n")).roles["rating"] == "clicked"


def test_a_label_that_holds_words_is_no_flag(read):
    assert pairs(read("user,track,label\n1,2,Motown\n")) == [("1", "2")]
