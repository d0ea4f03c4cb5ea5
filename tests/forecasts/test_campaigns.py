"""A campaign keeps its options, its rules and its control group, and learns what it added."""

import numpy as np
import pandas as pd
import pytest

import recunc_core as recunc
from tests import audit
from tests.killing import faults_after
from tests.shops import shop_log, week
from tests.shortcuts import as_json, call, sent_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
shared = pytest.mark.usefixtures("shared_pools", "shared_runs")
METHOD = {"model": "buy-again", "horizon": "7d", "repeats": True, "windows": 1}
RULES = {"max-users": 120, "new-items": 2, "per-category": 3, "rest": 1}


def until(log, number):
    return log[log["time"] < week(number)]


def start(log, number=6, **options):
    recunc.load(until(log, number), name="orders")
    return recunc.export("weekly", sent_file(), data="orders", **METHOD | options)


def test_every_rule_holds_week_after_week_and_nothing_is_given_twice(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log, items = shop_log(8), pd.Series([f"p{n}" for n in range(80)], name="item")
    categories = pd.Series([f"kind {n % 5}" for n in range(80)], items, name="category")
    consent = pd.Series([*(f"c{n}" for n in range(40, 300)), "stranger"], name="user")
    side = {"consent": consent, "stock": items[items != "p1"], "excluded": items[[0, 2]]}
    titled = categories.reset_index().assign(title="Thing " + items)
    for name, table in (side | {"items": titled, "orders": until(log, 5)}).items():
        table.to_csv(f"{name}.csv", index=False)
    call(capsys, "inspect", "orders.csv", "--name", "orders", "--items", "items.csv")
    first = [
        *("--final", "--data", "orders", "--model", "buy-again", "--horizon", "7d", "--repeats"),
        *("--only-users", "consent.csv", "--only-items", "stock.csv", "--holdout", 0.2),
        *("--exclude-items", "excluded.csv"),
        *(part for name, value in RULES.items() for part in (f"--{name}", value)),
    ]
    sent = []
    for number, given in zip((5, 6, 7), (first, ["--wide"], []), strict=True):
        status, printed, error = call(
            capsys, "export", "--campaign", "weekly", "--out", "sent.csv", *given
        )
        assert status == 0, error
        assert "The rules cost" in printed
        lists = audit.lists_in("sent.csv")
        assert lists["user"].nunique() == RULES["max-users"]
        assert not audit.broken_rules(lists, sent, log, **side, categories=categories, rules=RULES)
        sent.append(lists)
        recunc.load(until(log, number + 1), extends="orders")
    assert list(pd.read_csv("sent.csv"))[:5] == ["user", "item_1", "title_1", "chance_1", "item_2"]
    mailings = as_json(capsys, "check", "--campaign", "weekly")["mailings"]
    by_file = recunc.check("sent.csv", "orders")
    for lists, found in zip([*sent, sent[-1]], [*mailings, by_file], strict=True):
        expected = audit.counts(lists, log)
        assert {key: found[key] for key in expected} == pytest.approx(expected, 1e-4)
    assert by_file.keys() <= mailings[-1].keys()

    plain = recunc.run("orders", **METHOD).lists(final=True, preview=True)
    plain = plain.assign(**{"from": pd.Timestamp(week(8))})
    assert (
        len(audit.broken_rules(plain, sent, log, **side, categories=categories, rules=RULES)) == 7
    )


@shared
def test_the_cost_of_the_rules_and_the_unfilled_lists_are_counted(forecast):
    result = forecast(until=week(5))
    plain = result.lists(final=True, preview=True)
    gone = [f"p{n}" for n in range(80) if n % 5]
    ruled = result.lists(final=True, preview=True, exclude_items=gone, new_items=3)
    lengths = ruled.groupby("user").size()
    cost = plain["chance"].sum() - ruled["chance"].sum()
    short = (lengths < plain.groupby("user").size()[lengths.index]).sum()
    assert short > 0
    assert f"The rules cost {cost:.0f} expected hits" in ruled.attrs["summary"]
    assert (
        f"leave {short} lists short, and {plain['user'].nunique() - len(lengths)} user"
        in ruled.attrs["summary"]
    )
    assert (ruled["reason"].str.startswith("bought") == ruled["repeat"]).all()
    cut = result.lists(final=True, preview=True, new_items=3, min_chance=0.05)
    assert 0 < len(cut) < len(plain)
    assert (~cut["repeat"]).groupby(cut["user"]).sum().min() >= 3
    assert recunc.track_record().empty


@shared
def test_a_changed_consent_file_is_read_as_the_first_one_was(log, tmp_path):
    consent = tmp_path / "consent.csv"
    consent.write_text("user,OK\nc4,ja\nc2,ja\nc3,nein\n")
    first = start(log, only_users=consent, consent_column="OK", consent_value="ja")
    assert set(first["user"]) == {"c4", "c2"}
    consent.write_text("user,OK\nc4,ja\nc2,nein\nc3,nein\n")
    assert set(recunc.export("weekly", sent_file(), only_users=consent)["user"]) == {"c4"}
    again = recunc.run("orders", **METHOD).lists(campaign="weekly", out=sent_file())
    assert set(again["user"]) == {"c4"}
    assert recunc.export("weekly", sent_file(), only_users=None)["user"].nunique() > 200


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--campaign", "wekly"), "There is no campaign 'wekly'. To start one"),
        (("--horizon", "7d", "--final", "--rest", 2), "Add --campaign"),
        (("--horizon", "7d", "--final", "--max-users", -1), "--max-users cannot be -1"),
        (("--campaign", "weekly", "--unset", "colour"), "A campaign has no --colour"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(capsys, tmp_path, cache, arguments, message):
    status, _, error = call(capsys, "export", "--out", tmp_path / "sent.csv", *arguments)
    assert (status, message in error, (cache / "runs").exists()) == (2, True, False)


@shared
def test_one_mailing_counts_for_a_window_and_can_be_removed(log, forecast, capsys):
    told = [], [], []
    _, *ids = (
        start(log, max_users=most, progress=own.append)["forecast"][0]
        for most, own in zip((50, 50, 60), told, strict=True)
    )
    warned = [f"takes the place of the mailing {ids[0]}" in str(own) for own in told]
    assert warned == [False, False, True]
    recunc.export("weekly", sent_file(), max_users=70, preview=True)
    assert [each["forecast"] for each in recunc.check(campaign="weekly")["mailings"]] == ids[1:]
    call(capsys, "cache", "delete", ids[1])
    assert [each["forecast"] for each in recunc.check(campaign="weekly")["mailings"]] == ids[:1]

    result, users = forecast(data="orders", windows=1), [f"c{n}" for n in range(300)]
    for chosen in (users[:100], users[100:], users[:90]):
        result.lists(final=True, out=sent_file(), only_users=chosen)
    assert recunc.track_record()["replaced"].tolist() == [False, True, False, False]


@pytest.mark.slow
def test_the_effect_is_on_all_purchases_pooled_and_survives_forgetting(cache, tmp_path):
    log = shop_log(9, users=600, items=20).assign(price=2.0, quantity=1)
    log = log.replace({"user": {"c7": "ann@example.com"}})
    sent, added, controls, widths = start(log, holdout=0.3), 0, [], []
    for number in (7, 8, 9):
        new = log[log["time"].between(week(number - 1), week(number), "left")]
        # The mail doubles each order, a minute later.
        extra = new[new["user"].isin(sent["user"])].assign(
            time=lambda r: r["time"] + pd.Timedelta("1min")
        )
        recunc.load(pd.concat([new, extra]), extends="orders")
        added += len(extra)
        controls.append(set(until(log, 6)["user"]) - set(sent["user"]))
        found = recunc.check(campaign="weekly")
        effect = found["effect"]
        assert 0 < effect["purchases"]["low"] < added < effect["purchases"]["high"]
        assert effect["revenue"] == pytest.approx(
            {k: 2 * v for k, v in effect["purchases"].items()}
        )
        widths.append((effect["purchases"]["high"] - effect["purchases"]["low"]) / added)
        sent = recunc.export("weekly", sent_file())
    assert controls[0] == controls[1] == controls[2]
    assert widths[2] < 0.8 * widths[0]
    assert "mailing added about" in found["summary"]

    log["user"].drop_duplicates().to_csv(consent := tmp_path / "consent.csv", index=False)
    recunc.export("weekly", sent_file(), only_users=consent)
    recunc.forget("ann@example.com", "orders")
    assert not [f for f in cache.rglob("*") if f.is_file() and b"ann@" in f.read_bytes()]
    after = recunc.check(campaign="weekly")
    assert after["effect"]["revenue"] == pytest.approx(effect["revenue"])
    assert [m["happened"] for m in after["mailings"][:3]] == [
        m["happened"] for m in found["mailings"]
    ]
    assert "ann@example.com" not in set(recunc.export("weekly", sent_file())["user"])


@pytest.mark.slow
def test_mail_that_moves_purchases_has_no_effect_and_mail_that_works_is_no_drift():
    log = shop_log(7, users=1200)
    sent = start(log, holdout=0.3)
    last = log[log["time"] >= week(6)]
    last = last.assign(rank=last.groupby("user").cumcount() + 1)
    listed = last.merge(
        sent[["user", "rank", "item"]], "left", ["user", "rank"], suffixes=("_", "")
    )
    recunc.load(listed.fillna({"item": listed["item_"]})[list(log)], extends="orders")
    found = recunc.check(campaign="weekly")
    (mailing,) = found["mailings"]
    assert mailing["happened"] > 1.5 * mailing["said"]
    assert (mailing["verdict"], mailing["alarm"]) == ("above", False)
    assert found["effect"]["purchases"]["low"] < 0 < found["effect"]["purchases"]["high"]
    assert mailing["lift"]["low"] < 0 < mailing["lift"]["high"]
    assert "no clear effect" in found["summary"]
    assert "Intervals are at 99%" in found["summary"]


def test_a_small_control_group_is_called_so_before_sending(forecast):
    with pytest.warns(UserWarning, match="unlikely to tell soon"):
        rows = forecast(data=shop_log(9), windows=1).lists(final=True, holdout=0.15, preview=True)
    rises = [
        float(part.split("%")[0].split()[-1])
        for part in rows.attrs["summary"].split(" after ")[:-1]
    ]
    assert len(rises) == 2
    assert rises[0] == pytest.approx(2 * rises[1], 0.25)


@pytest.mark.slow
def test_only_the_log_and_the_record_grow(cache, monkeypatch):
    for name in ("TRAINING_WINDOWS", "RESIDUAL_WINDOWS"):
        monkeypatch.setattr(f"recunc_core.data.times.{name}", 2)
    log, counts, items = shop_log(11, users=150, items=30), [], [f"p{n}" for n in range(30)]
    start(log, 7, only_items=items)
    for number in range(8, 12):
        recunc.load(until(log, number), extends="orders")
        recunc.export("weekly", sent_file(), only_items=items[: number + 18])
        counts.append({kind.name: len(list(kind.iterdir())) for kind in cache.iterdir()})
    grown = {name: count - counts[-2][name] for name, count in counts[-1].items()}
    assert {name: more for name, more in grown.items() if more} == {"sent": 1, "locks": 1}


@pytest.mark.slow
def test_a_kill_or_a_race_leaves_a_file_with_its_record_or_neither(log, tmp_path):
    users = sorted(set(until(log, 6)["user"]))
    start(log, only_users=users[50:])
    rounds = [[step] for step in range(4, 20, 2)] + [[9, None, None]]
    faults, kills = faults_after(rounds, tmp_path, users)
    assert (faults, set(kills)) == ([], {False, True})


class Bestsellers:
    def fit(self, user_items):
        self.sold = np.asarray(user_items.sum(axis=0)).ravel()

    def recommend(self, users, user_items, N, filter_already_liked_items):  # noqa: N803
        best = np.tile(np.argsort(-self.sold)[:N], (len(users), 1))
        return best, self.sold[best]


def test_a_model_of_ones_own_can_run_a_campaign_and_its_lists_do_not_pile_up(cache, capsys):
    log = shop_log(6, users=150, items=30)
    recunc.load(until(log, 5), name="orders")
    method = METHOD | {"model": Bestsellers()}
    first = recunc.run("orders", **method).lists(campaign="weekly", out=sent_file(), rest=1)
    recunc.load(log, extends="orders")
    second = recunc.run("orders", **method).lists(campaign="weekly", out=sent_file())
    assert len(second) > 0 == len(second.merge(first, on=["user", "item"]))
    assert len(list((cache / "lists").iterdir())) == 1
    call(capsys, "cache", "clear")
    assert not list((cache / "lists").iterdir())
    assert len(recunc.check(campaign="weekly")["mailings"]) == 2
