import pandas as pd
import pytest

from recunc_core.data.reading.lists import read_lists
from recunc_core.data.reading.side_files import read_attributes
from recunc_core.errors import RecuncError


def test_lists_keep_ids_as_text_with_both_score_and_rank(write):
    lists = read_lists(write("userId;movieId;rank;score\n007;NA;1;0,125\n\n7;2;2;-1,5\n"))
    assert lists.to_dict("list") == {
        "user": ["007", "7"],
        "item": ["NA", "2"],
        "score": [0.125, -1.5],
        "rank": [1, 2],
    }


def test_a_rank_becomes_a_score_and_optional_columns_come_along():
    given = {
        "member": [0, 1],
        "user": [1, 1],
        "item": [5, 6],
        "rank": [1, 2],
        "uncertainty": [3, 4],
    }
    assert read_lists(pd.DataFrame(given)).to_dict("list") == {
        "user": ["1", "1"],
        "item": ["5", "6"],
        "score": [-1, -2],
        "member": ["0", "1"],
        "uncertainty": [3, 4],
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,2,.3,.4\n1,3,.2,.5\n", "Add a first row"),
        ("user,item,model\n1,2,als\n1,3,knn\n", "'model' .* several recommenders"),
        ("user,item,score\n", "no rows"),
        ("user,item,score\n1,2,high\n", "row 2 .* 'high' is not a number"),
        ("user,item,score\n1,2,3\n1,,2\n", "row 3 .* 'item', the cell is empty"),
    ],
)
def test_bad_lists_are_explained(write, content, cause):
    with pytest.raises(RecuncError, match=cause):
        read_lists(write(content))


def test_attributes_are_numeric_where_they_can_be(write):
    rows = "age,User ID,country,zip\n31,007,NA,01234\n,7,DE,55555\n,7,DE,55555\n"
    attributes = read_attributes(write(rows))
    assert attributes.index.tolist() == ["007", "7"]
    assert attributes.loc["007"].tolist() == [31, "NA", "01234"]
    assert attributes["age"].dtype == float
    assert attributes["age"].isna().tolist() == [False, True]


def test_a_value_is_one_segment_however_it_was_typed():
    typed = ["Côte", "CÔTE", "Co\u0302te", "Côte.", "\uff23ôte", "Côte", "Spain", ""]
    rooms = ["1", "2", "3", "4", "5+", "1", "2", "3"]
    spend = ["1.5", "#DIV/0!", "2", "2", "2", "2", "2", "2"]
    given = pd.DataFrame({"user": range(8), "country": typed, "rooms": rooms, "spend": spend})
    attributes = read_attributes(given)
    assert attributes["country"].fillna("?").tolist() == [*["Côte"] * 6, "Spain", "?"]
    assert attributes["rooms"].tolist() == rooms
    assert attributes["spend"].sum() == 13.5


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("user,age\n1,30\n1,31\n", "'1' has several rows"),
        ("age,height\n30,170\n", "must be the 'user'"),
        ("user;spend\n1;3,5\n2;1.200,5\n", "'1.200,5' is not a number.* separators"),
        ("user,age\n" + "".join(f"{n},{20 + n}\n" for n in range(12)) + "12,about 30\n", "row 14"),
        ("user\n1\n", "at least one attribute"),
    ],
)
def test_bad_attributes_are_explained(write, content, cause):
    with pytest.raises(RecuncError, match=cause):
        read_attributes(write(content))
