import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recunc_core import RecuncError
from recunc_core.arrays import column_counts, row_lengths
from recunc_core.data import splits
from tests.shortcuts import read_interactions

pair_sets = st.sets(st.tuples(st.integers(0, 9), st.integers(0, 19)), min_size=10, max_size=150)


def from_pairs(pairs, times=None):
    frame = pd.DataFrame(sorted(pairs), columns=["user", "item"])
    frame["timestamp"] = 1_600_000_000 + (
        np.arange(len(frame)) * 7919 % 1009 if times is None else times
    )
    return read_interactions(frame)


@given(pairs=pair_sets, seed=st.integers(0, 99))
def test_parts_are_disjoint_and_complete(pairs, seed):
    data = from_pairs(pairs)
    for protocol in splits.PROTOCOLS.values():
        split = protocol(data, seed)
        total = split.training(validated=True) + split.validation + split.test
        assert (total.toarray() == data.matrix.toarray()).all()
        assert split.training().multiply(split.test).nnz == 0
        assert ((split.known + split.test).toarray() == data.matrix.toarray()).all()


def test_holdout_takes_a_rounded_fifth_twice():
    lengths = [1, 2, 3, 7, 8, 50]
    data = from_pairs({(user, item) for user, n in enumerate(lengths) for item in range(n)})
    split = splits.holdout(data, 0)
    assert row_lengths(split.test).tolist() == [0, 0, 1, 1, 2, 10]
    assert row_lengths(split.validation).tolist() == [0, 0, 1, 1, 2, 10]


def test_the_seed_decides_the_split(split):
    assert (splits.holdout(split.data, 0).parts == split.parts).all()
    assert (splits.holdout(split.data, 1).parts != split.parts).any()


def test_leave_five_out_hides_five_items_of_each_user_who_has_ten():
    data = from_pairs([(user, item) for user, n in enumerate([1, 9, 10, 80]) for item in range(n)])
    split = splits.leave_five_out(data, 0)
    assert split.test.sum(axis=1).tolist() == [0, 0, 5, 5]
    assert split.user_support.tolist() == [1, 9, 5, 75]
    assert (split.test != splits.leave_five_out(data, 1).test).nnz


def test_leave_one_out_tests_on_one_item_of_the_popular_head():
    # Items 0 and 1 hold 18 of 47 pairs; item 0 alone holds under a third.
    pairs = {(user, 0) for user in range(10)} | {(user, 1) for user in range(1, 9)}
    pairs |= {(user, 10 + 3 * user + n) for user in range(1, 10) for n in range(3)}
    pairs |= {(10, 50), (10, 51)}
    split = splits.leave_one_out(from_pairs(pairs), 0)
    assert row_lengths(split.test).tolist() == [0, *[1] * 9, 0]
    assert column_counts(split.test)[2:].sum() == 0
    assert split.training().nnz == len(pairs) - 9
    assert split.training(validated=True).nnz == len(pairs) - 9 - 8


def test_temporal_keeps_equal_times_together():
    times = np.array([1, 2, 3, 4, 5, 6, 6, 8, 9, 10])
    split = splits.temporal(from_pairs({(0, item) for item in range(10)}, times), 0)
    assert split.parts.tolist() == [0] * 7 + [1, 2, 2]


def test_temporal_is_refused_without_usable_times(frame):
    with pytest.raises(RecuncError, match="no time column"):
        splits.temporal(read_interactions(frame[["user", "item"]]), 0)
    dates = [f"0{1 + n % 9}/0{1 + n % 7}/2024" for n in range(len(frame))]
    with pytest.raises(RecuncError, match="day_first"):
        splits.temporal(read_interactions(frame.assign(timestamp=dates)), 0)
