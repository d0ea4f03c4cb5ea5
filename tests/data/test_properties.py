import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from recunc_core.reading import table
from recunc_core.serving.files import write_table
from tests.data.views import pairs, ratings
from tests.shortcuts import read_interactions

IDS = st.sampled_from(["1", "2", "10", "007", "7", "NA", "é", "a b", "x,y", "p;q", '5"'])
ROWS = st.lists(st.tuples(IDS, IDS, st.integers(2, 5), st.integers(1, 4)), min_size=1, max_size=30)


def frame(rows):
    return pd.DataFrame(rows, columns=["user", "item", "rating", "time"])


@given(ROWS)
def test_merging_agrees_with_a_plain_loop(rows):
    data = read_interactions(frame(rows))
    latest = {(u, i): rating for u, i, rating, _ in sorted(rows, key=lambda r: (r[3], r[2]))}
    earliest = {(u, i): time * 10**6 for u, i, _, time in sorted(rows, key=lambda r: -r[3])}
    assert ratings(data) == latest
    if len(set(earliest.values())) > 1:
        assert dict(zip(pairs(data), data.times, strict=True)) == earliest
    assert data.matrix.nnz + sum(data.dropped.values()) == len(rows)


@given(ROWS, st.randoms(), st.sampled_from(",;\t|"), st.integers(0, 10))
def test_order_separator_and_repeats_change_nothing(read, rows, random, separator, repeats):
    saved = rows + random.choices(rows, k=repeats)
    random.shuffle(saved)
    data = read(frame(saved).to_csv(sep=separator, index=False))
    assert data.fingerprint == read_interactions(frame(rows)).fingerprint


@given(st.sets(st.text("'=-+@5a\",", min_size=1, max_size=4), min_size=1, max_size=8))
def test_any_id_survives_an_export(tmp_path, ids):
    ids = sorted(ids | {"-5", "=x", "@bob", "'=x"})
    write_table(pd.DataFrame({"user": ids, "item": ids}), tmp_path / "train.csv")
    assert sorted(pairs(read_interactions(tmp_path / "train.csv"))) == [(i, i) for i in ids]


@given(ROWS, st.integers(1, 5))
def test_the_size_of_a_batch_changes_nothing(read, monkeypatch, rows, size):
    saved = frame(rows).assign(time=lambda rows: "2024-01-0" + rows["time"].astype(str))
    with monkeypatch.context() as patch:
        patch.setattr(table, "BATCH_ROWS", size)
        data = read(saved.to_csv(index=False))
    assert data.fingerprint == read_interactions(saved).fingerprint
