"""Planted failures are found and named, and luck is not."""

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core.users.failures import groups
from recunc_core.users.failures.findings import USER_LEVEL
from recunc_core.users.failures.segments import attribute_conditions, by_segment
from recunc_core.users.failures.taste_map import corners_of, taste_map, users_in
from tests.planted import planted, spoiled_lists
from tests.shops import shop_log
from tests.shortcuts import as_json, call

USERS = 900
NUMBERS = np.arange(USERS)
PEOPLE = pd.DataFrame({"user": [f"u{n}" for n in NUMBERS], "job": NUMBERS % 15})
SPOILED = set(PEOPLE["user"][PEOPLE["job"] == 7])


@pytest.fixture
def sound():
    return recunc.run(recunc.load(planted(USERS), name="large"))


@pytest.fixture
def spoiled(sound):
    return recunc.run("large", lists=spoiled_lists(sound, SPOILED))


def test_spoiled_lists_are_the_first_finding_with_the_run_that_would_help(sound, spoiled):
    table = spoiled.failures(PEOPLE)
    first = table.iloc[0]
    assert (first["kind"], first["description"]) == ("users", "Users with job 7")
    assert (set(first["members"]), first["size"]) == (SPOILED, 60)
    assert not table["description"][1:].str.contains("job").any()

    own, other = (run.users().set_index("user").loc[list(SPOILED)] for run in (spoiled, sound))
    assert first["hits"] == own["hits"].sum()
    assert first["low"] <= first["ratio"] == first["hits"] / first["expected"] < first["high"] < 0.3
    assert first["hits_lost"] == pytest.approx(first["expected"] - first["hits"])
    assert first["said"] == pytest.approx(own["expected_hits"].sum(), rel=1e-4)
    assert first["best_other"] == "Item neighbours"
    assert 0 < first["gain_low"] < (other["hits"] - own["hits"]).sum() < first["gain_high"]
    assert not sound.failures(PEOPLE)["description"].str.contains("job").any()


def test_a_failure_is_told_from_one_that_the_chances_foresee(sound, spoiled):
    assert spoiled.failures(PEOPLE)["knows"][0] == "yes"  # rare items get low chances
    lists = sound.lists()[["user", "item", "rank"]]
    of_next_taste = "i" + ((lists["item"].str[1:].astype(int) + 1) % 120).astype(str)
    lists["item"] = lists["item"].mask(lists["user"].isin(SPOILED), of_next_taste)
    blind = recunc.run("large", lists=lists, estimator="score").failures(PEOPLE).iloc[0]
    assert (blind["description"], pd.isna(blind["knows"])) == ("Users with job 7", True)

    unaware = recunc.run("large")
    unaware.run.lists.hits[NUMBERS % 15 == 7, 1:] = False
    first = unaware.failures(PEOPLE).iloc[0]
    assert (first["knows"], first["said_ratio"] > 2) == ("no", True)


def test_awkward_attributes_still_find_the_group(spoiled):
    is_spoiled = PEOPLE["job"] == 7
    strangers = pd.DataFrame({"user": ["nobody", "else"]})
    cases = {
        "no plan given": {"plan": pd.Series("gold", NUMBERS).mask(is_spoiled)},
        "income up to ": {"income": np.where(is_spoiled, 0, 10**7) + NUMBERS * 1.5},
        "town {0} <b>": {"town": ("town " + PEOPLE["user"]).mask(is_spoiled, "{0} <b>")},
    }
    for phrase, column in cases.items():
        table = pd.concat([PEOPLE[["user"]].assign(**column, empty=None), strangers])
        first = spoiled.failures(table).iloc[0]
        assert first["description"].startswith(f"Users with {phrase}")
        assert set(first["members"]) >= SPOILED
    assert "say nothing of 100 " in spoiled.failures(PEOPLE[100:]).attrs["summary"]

    refused = {
        "No user of this data": PEOPLE.assign(user="x" + PEOPLE["user"]),
        "has several rows": pd.concat([PEOPLE, PEOPLE.assign(job=0)]),
        "Two tables have the attribute 'job'": [PEOPLE, PEOPLE],
        "columns of one length": {"u1": 3},
    }
    for message, segments in refused.items():
        with pytest.raises(recunc.RecuncError, match=message):
            spoiled.failures(segments)


def test_items_that_are_withheld_or_pushed_are_found(sound):
    brands = pd.DataFrame({"item": [f"i{n}" for n in range(120)], "author": np.arange(120) % 3})
    withheld = set(brands["item"][brands["author"] == 1])
    lists = sound.lists()[["user", "item", "rank"]]
    pushed = PEOPLE[["user"]].assign(item="i119", rank=0)
    lists = pd.concat([pushed, lists[~lists["item"].isin([*withheld, "i119"])]])
    result = recunc.run("large", lists=lists)

    items = result.items().set_index("item")
    hidden = recunc.split("large")["test"]["item"].value_counts()
    assert items["taken"][items["taken"] > 0].to_dict() == hidden.to_dict()
    assert (len(items), items["lists"][list(withheld)].sum()) == (120, 0)

    table = result.failures([brands, PEOPLE]).query("kind == 'items'").set_index("description")
    assert set(table["members"]["Items with author 1, taken and not offered"]) == withheld
    assert table["members"]["Items that are often offered in vain"][0] == "i119"
    (never,) = table["members"].filter(like="never recommended")
    assert set(never) == set(items.query("lists == 0 and taken > 0").index)


def test_a_forecast_is_judged_on_its_past_windows():
    result = recunc.run(shop_log(9), "buy-again", horizon="7d", repeats=True, windows=2)
    users = result.users()
    assert result.items()["taken"].sum() == users["held_out"].sum()
    tally = result.failure_search.users
    assert tally["expected"].sum() == pytest.approx(users["hits"].sum(), rel=1e-3)
    assert not tally["expected"][users["held_out"] == 0].any()
    assert "scored" in result.failures().attrs["summary"]


@pytest.mark.parametrize("users", [3, 45])
def test_tiny_data_has_no_failed_users_and_says_why(users):
    table = recunc.run(planted(users), "popular", "score").failures()
    assert "users" not in set(table["kind"])
    assert "could get none and be missed" in table.attrs["summary"]


def test_the_command_and_the_report_tell_the_same(spoiled, sound, capsys, tmp_path):
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    spoiled_lists(sound, SPOILED).to_csv(tmp_path / "lists.csv", index=False)
    command = "failures", "--data", "large", "--lists", tmp_path / "lists.csv"
    command += "--segments", tmp_path / "people.csv"
    findings = as_json(capsys, *command)["findings"]
    assert [row["members"] for row in findings] == spoiled.failures(PEOPLE)["members"].tolist()
    assert "1. Users with job 7\n   60 users got" in call(capsys, *command)[1]
    assert set(call(capsys, *command, "--members", 1)[1].split()) == SPOILED
    status, _, error = call(capsys, *command, "--members", 99)
    assert (status, "cannot be 99" in error) == (2, True)

    page = spoiled.report(users=[], segments=PEOPLE).rpartition("Whom does it fail?")[2]
    assert ("Users with job 7" in page, "Item neighbours" in page) == (True, False)


def test_the_map_keeps_tastes_together_and_a_lasso_takes_who_is_inside(sound):
    search = sound.failure_search
    x, y = search.taste.places.T
    inside = users_in(search, corners_of("0_0_120_0_0_120"))
    assert sorted(inside.index) == list(search.taste.users[x + y < 120])
    nearest = [users_in(search, [[x[n], y[n]]]).index for n in range(100)]
    assert [near[0] for near in nearest] == list(range(100))
    assert np.mean([near % 4 == near[0] % 4 for near in nearest]) > 0.8
    marker = taste_map(search, False, inside).figure.data[0].marker
    assert (marker.opacity > 0.5).sum() == len(inside)


def simulated(random, ratio=1.0, users=800):
    """A fifth of the users are members. They have longer histories, and `ratio` times the hits."""
    is_member = random.random(users) < 0.2
    history = np.ceil(random.lognormal(2.5 + is_member / 2, 0.8))
    rate = (0.3 + 3 * history / (history + 40)) * random.gamma(4, 1 / 4, users)
    hits = random.poisson(rate * np.where(is_member, ratio, 1))
    tally = pd.DataFrame({"history": history, "hits": hits, "judged": True})
    tally["confirms"] = np.arange(users) % 2 == 0
    attributes = pd.DataFrame(random.integers(5, size=(users, 8)), columns=list("abcdefgh"))
    return groups.with_expectation(tally, ["history"]), attributes.assign(member=is_member * 1)


def test_segments_get_no_credit_for_longer_histories_and_hide_small_ones():
    tally, attributes = simulated(np.random.default_rng(0))
    others, members = by_segment(tally, attributes["member"]).to_dict("records")
    assert members["hits"] / members["size"] > 1.2 * others["hits"] / others["size"]
    assert members["low"] < 1 < members["high"]
    names = pd.Series(["x"] * 797 + ["y", "z", None], dtype="str")
    assert by_segment(tally, names)[["segment", "size", "served"]].to_numpy().tolist() == [
        ["x", 797, "No clear difference"],
        ["(other)", 2, "Too few to compare"],
        ["(not given)", 1, "Too few to compare"],
    ]


@pytest.mark.slow
def test_a_gap_that_is_said_to_be_found_usually_is():
    random = np.random.default_rng(0)
    gap = groups.missable_gap(simulated(random)[0], 0.2, USER_LEVEL)
    rates = []
    for lost in (gap, gap / 2):
        runs = (simulated(random, 1 - lost) for _ in range(100))
        found = [groups.failed_groups(t, attribute_conditions(a), USER_LEVEL) for t, a in runs]
        rates.append(np.mean([any("member 1" in phrase for phrase in each) for each in found]))
    assert rates[0] >= 0.8 > rates[1]


@pytest.mark.slow
def test_shuffled_outcomes_give_a_finding_at_most_once_in_twenty():
    result = recunc.run("sample")
    random = np.random.default_rng(0)
    index = result.index
    attributes = [
        pd.DataFrame({"user": index.user_ids, "age": random.integers(18, 70, index.shape[0])}),
        pd.DataFrame({"item": index.item_ids, "brand": random.integers(9, size=index.shape[1])}),
    ]
    search = result.failure_search
    assert "Users with niche taste" in set(result.failures(attributes)["description"])
    users, items = search.users, search.items

    def shuffled(tally, count):
        """Within tenths, so that activity still matters and nothing else does."""
        own = tally[tally[count] > 0]
        bands = pd.qcut(own[count].rank(method="first"), 10)
        hits = own.groupby(bands)["hits"].transform(random.permutation)
        tally = tally.assign(hits=hits.reindex(tally.index, fill_value=0))
        return groups.with_expectation(tally, [count])

    has_finding = []
    for _ in range(100):
        vars(search)["users"] = shuffled(users, "to_find")
        vars(search)["items"] = {count: shuffled(tally, count) for count, tally in items.items()}
        # Never-recommended items are a count, and no result of a search.
        has_finding.append(result.failures(attributes)["description"].str.contains(" with ").any())
    assert np.mean(has_finding) <= 0.05
