"""Events keep what pairs lose."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recunc_core as recunc
from tests.planted import pairs
from tests.shortcuts import read_events

DAY = 86_400
logs = st.lists(
    st.tuples(*(st.integers(0, 3) for _ in range(3)), st.integers(2, 5), st.sampled_from("ab")),
    min_size=1,
    max_size=30,
).map(lambda rows: [*rows, (9, 9, 4, 5, "a")])


def as_frame(rows):
    frame = pd.DataFrame(rows, columns=["user", "item", "time", "rating", "event"])
    return frame.assign(time=1_600_000_000 + DAY * frame["time"])


def as_rows(events):
    days = (events.times // 10**6 - 1_600_000_000) // DAY
    ids = events.user_ids[events.users].astype(int), events.item_ids[events.items].astype(int)
    kinds = [events.kind_names[kind] for kind in events.kinds]
    return list(zip(*ids, days, events.ratings, kinds, strict=True))


@given(rows=logs)
def test_every_event_is_stored_in_one_order(rows):
    dataset = recunc.load(as_frame(rows), min_rating=3)
    assert as_rows(dataset.events()) == sorted(rows)
    assert read_events(as_frame(rows[::-1])).fingerprint == dataset.events().fingerprint


@given(rows=logs, day=st.integers(1, 4))
def test_the_events_before_a_time_are_those_of_a_log_cut_there(rows, day):
    rows = [*rows, (7, 7, -2, 5, "b"), (7, 7, -1, 5, "b")]
    cut = read_events(as_frame([row for row in rows if row[2] < day]))
    before = read_events(as_frame(rows)).between(0, (1_600_000_000 + day * DAY) * 10**6).compact()
    assert before.fingerprint == cut.fingerprint
    assert before.interactions().fingerprint == cut.interactions().fingerprint


def test_split_gives_times_and_temporal_trains_on_the_rating_of_the_day():
    rows = [(day % 3, day, day, 5, "a") for day in range(20)]
    later = [(0, 0, 2, 4, "a"), (0, 0, 19, 2, "a")]
    train = recunc.split(as_frame(rows + later), protocol="temporal")["train"]
    assert train.iloc[0].tolist() == ["0", "0", 4, pd.Timestamp(1_600_000_000, unit="s")]
    assert len(train) == 12


def test_two_logs_with_the_same_pairs_keep_their_own_events():
    rows = [(0, 0, 0, 5, "a"), (0, 1, 1, 5, "a")]
    first, second = (recunc.load(as_frame(log)) for log in (rows, [*rows, (0, 0, 3, 5, "a")]))
    assert first.fingerprint == second.fingerprint
    assert (len(first.events()), len(second.events())) == (2, 3)


@pytest.fixture
def browsed(frame):
    kinds = ["Purchase", "view", "view", "purchase", "Returned"]
    return frame.assign(step=[kinds[row % 5] for row in range(len(frame))])


def test_only_target_kinds_are_held_out_and_returns_are_no_events(browsed):
    dataset = recunc.load(browsed, event_column="step", target="PURCHASE")
    parts, kinds = recunc.split(dataset), browsed["step"].str.lower()
    assert set(dataset.kinds) == {"purchase", "view"}
    assert pairs(parts["test"]) < pairs(browsed[kinds == "purchase"])
    assert pairs(parts["train"]) > pairs(browsed[kinds == "view"])
    assert dataset.dropped == {
        "return or cancellation in column 'step'": (kinds == "returned").sum()
    }


def test_an_unknown_target_names_the_kinds(browsed, frame):
    with pytest.raises(recunc.RecuncError, match=r"'buy'.*view, purchase"):
        recunc.run(browsed, event_column="step", target="buy")
    with pytest.raises(recunc.RecuncError, match="event_column"):
        recunc.run(frame, target="buy")
