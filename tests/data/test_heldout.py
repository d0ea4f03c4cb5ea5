from recunc_core.data.splits import join_heldout
from tests.data.views import pairs, ratings, titles

HEADER = "user,item,rating,time\n"
TRAIN = "2,a,5,1\n10,a,3,2\n10,c,4,3\n"


def test_the_union_is_what_one_file_would_give(read, write):
    data = read(HEADER + TRAIN, items=write("item,title\nc,Cocoa\n", "i.csv"))
    new = "1,c,2,4\n10,b,2,5\n10,zz,2,6\n"
    union, marks, counts = join_heldout(data, read(HEADER + new + "2,a,1,7\n"))
    assert union.fingerprint == read(HEADER + TRAIN + new).fingerprint
    held = [pair for pair, mark in zip(pairs(union), marks, strict=True) if mark]
    assert held == [("1", "c"), ("10", "b"), ("10", "zz")]
    assert titles(union) == {"a": "a", "b": "b", "c": "Cocoa", "zz": "zz"}
    assert counts == {
        "held-out pairs that are also in the data": 1,
        "held-out users that the data lacks": 1,
        "held-out items that the data lacks": 2,
    }


def test_one_bare_pair_is_enough(read):
    union, marks, _ = join_heldout(read(HEADER + TRAIN), read("2,c"))
    assert marks.tolist() == [False, True, False, False]
    assert ratings(union) == {("2", "a"): 5, ("2", "c"): 4, ("10", "a"): 3, ("10", "c"): 4}
    assert union.times is None
