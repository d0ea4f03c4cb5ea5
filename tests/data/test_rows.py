"""Which rows are interactions, and what becomes of the others."""

import pytest

import recunc_core as recunc
from recunc_core.errors import RecuncError
from tests.data.views import pairs, ratings, titles


def test_a_repeated_pair_has_the_earliest_time_and_the_latest_rating(read):
    data = read("user,item,rating,time\n1,a,5,20\n1,a,2,30\n1,a,4,10\n1,b,3,40\n")
    assert ratings(data) == {("1", "a"): 2, ("1", "b"): 3}
    assert data.times.tolist() == [10_000_000, 40_000_000]
    assert data.dropped == {"repeated pair (merged)": 2}


@pytest.mark.parametrize(
    ("name", "no", "yes"),
    [("clicked", 0, 1), ("rating", 0, 1), ("is_purchased", "FALSE", "TRUE"), ("opened", 0, 1)],
)
def test_zeros_are_not_interactions(read, name, no, yes):
    data = read(f"user,item,{name}\n1,a,{yes}\n1,b,{no}\n2,a,{no}\n")
    assert pairs(data) == [("1", "a")]
    assert data.ratings is None
    assert data.dropped == {f"0 in column '{name}'": 2}
    with pytest.raises(RecuncError, match="removed by a filter"):
        data.user_index("2")


def test_a_zero_on_a_longer_scale_stays(read):
    assert ratings(read("user,item,rating\n1,a,0\n1,b,7\n")) == {("1", "a"): 0, ("1", "b"): 7}
    assert read("user,item,shelf\n1,a,0\n1,b,1\n1,c,2\n").matrix.nnz == 3


def test_two_flags_need_a_choice(read):
    content = "user,item,clicked,bought\n1,a,1,0\n1,b,1,1\n"
    with pytest.raises(RecuncError, match="'clicked' and 'bought'"):
        read(content)
    assert pairs(read(content, rating_column="bought")) == [("1", "b")]


def test_a_purchase_log_has_no_ratings_and_no_returns(read):
    data = read("customer,sku,quantity,price\n1,a,2,9.5\n1,b,-1,3\n2,a,(1),9.5\n2,b,1 kg,3\n")
    assert pairs(data) == [("1", "a"), ("2", "b")]
    assert data.ratings is None
    assert data.dropped == {"return (negative quantity)": 2}


def test_users_with_one_item_are_kept(read):
    assert len(read("user,item\n1,a\n2,b\n3,a\n3,b\n").user_ids) == 3


def test_empty_cells_are_dropped_and_counted(read):
    data = read("user,item,rating\n1,a,5\n,a,4\n2, ,3\n,,\n3,a,\n")
    assert pairs(data) == [("1", "a")]
    assert data.dropped == {"empty user or item": 2, "empty rating": 1}


@pytest.mark.parametrize("cell", ["—", "inf", "1e99", '"1,000"'])
def test_a_bad_rating_is_located(read, cell):
    with pytest.raises(RecuncError, match=r"row 5 of log\.csv, column 'stars'"):
        read(f"Export\n\nuser,item,stars\n1,a,5\n1,b,{cell}\n")


SPELLINGS = {
    "ISO": ["2024-01-13 09:00:00", "2024-02-01T15:30:00Z", "2023-12-31"],
    "offsets": ["2024-01-13T10:00:00+01:00", "2024-02-01T10:30-05:00", "2023-12-31 00:00:00+00"],
    "seconds": [1705136400, 1706801400, 1703980800],
    "milliseconds": [1705136400000, 1706801400000, 1703980800000],
    "day first": ["13/01/2024 09:00", "1/2/2024 15:30", "31/12/2023"],
    "dots": ["13.01.24 09:00", "01.02.24 15:30:00", "31.12.23"],
    "month first": ["1/13/2024 9:00 AM", "2/1/2024 3:30 PM", "12/31/2023"],
    "month names": ["13-Jan-24 09:00", "February 1, 2024 15:30", "31 Dec 2023"],
    "year first": ["2024/01/13 09:00", "2024.2.1 15:30", "2023/12/31"],
}


def dated(times):
    return "user;item;date\n" + "".join(f"1;{item};{time}\n" for item, time in enumerate(times))


@pytest.mark.parametrize("times", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_times(read, times):
    assert read(dated(times)).times.tolist() == [t * 10**6 for t in SPELLINGS["seconds"]]


def test_ambiguous_dates_need_a_choice(read):
    content = dated(["01/02/2024", "02/01/2024"])
    data = read(content)
    assert data.times is None
    assert "day_first" in data.time_problem
    assert read(content, day_first=True).times.argmin() == 1
    assert read(content, day_first=False).times.argmin() == 0


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["2024-01-01", "soon"], "row 3 of log.csv, column 'date', 'soon'"),
        ([5, ""], "row 3 of log.csv, column 'date', the time is missing"),
        (["13/01/2024", "01/13/2024"], "not a date like the others"),
        ([0, 0], "the same time"),
        ([1705136400, 1706801400000], "seconds"),
    ],
)
def test_unusable_times_cost_only_the_times(read, times, cause):
    data = read(dated(times))
    assert (data.matrix.nnz, data.times) == (2, None)
    assert cause in data.time_problem


CHAIN = "user,item,rating\n1,a,5\n1,b,4\n2,a,3\n2,b,5\n3,b,4\n3,c,5\n4,a,2\n4,b,1\n"


def test_minimums_hold_together(read):
    data = read(CHAIN, min_rating=3, min_user_interactions=2, min_item_interactions=2)
    assert ratings(data) == {("1", "a"): 5, ("1", "b"): 4, ("2", "a"): 3, ("2", "b"): 5}
    assert data.matrix.indices.dtype == data.matrix.indptr.dtype == "int32"
    assert data.dropped == {
        "rating below 3": 2,
        "item with fewer than 2 interactions": 1,
        "user with fewer than 2 interactions": 1,
    }
    assert data.user_index("2") == 1
    with pytest.raises(RecuncError, match="'3' is in the source but was removed by a filter"):
        data.user_index("3")
    with pytest.raises(RecuncError, match="'9' is unknown"):
        data.user_index("9")


def test_impossible_filters_are_explained(read, write):
    with pytest.raises(RecuncError, match="No interaction passes"):
        recunc.load(write(CHAIN), min_rating=6)
    with pytest.raises(RecuncError, match="no ratings"):
        read("user,item\n1,2\n", min_rating=1)


def test_titles_stay_literal_and_fall_back_to_the_id(read, write):
    names = {"1": "M*A*S*H", "2": "<b>x</b>", "3": "=1+1", "4": "![a](b)"}
    items = write("name;id\n" + "".join(f"{n};{i}\n" for i, n in names.items()) + ";5\n", "i.csv")
    content = "user,item\n" + "".join(f"1,{item}\n" for item in range(1, 7))
    data = read(content, items=items)
    assert titles(data) == names | {"5": "5", "6": "6"}
    assert data.fingerprint == read(content).fingerprint


def test_titles_of_other_items_are_refused(read, write):
    with pytest.raises(RecuncError, match=r"No id in i\.csv"):
        read("user,item\n1,2\n", items=write("item,title\n9,Nine\n", "i.csv"))
