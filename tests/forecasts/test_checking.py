"""Sending lists, and learning what happened."""

import shutil

import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core import RecuncError
from tests.shops import hits_in, shop_log, week
from tests.shortcuts import as_json, call, sent_file

pytestmark = pytest.mark.usefixtures("shared_pools", "shared_runs")
KEYS = ["shown", "said", "low", "high", "happened", "verdict", "promised", "kept"]


@pytest.fixture
def earlier(forecast, log):
    return forecast(data=recunc.load(log[log["time"] < week(7)], name="orders"))


def test_a_newer_log_settles_the_record_and_check_agrees(earlier, log, capsys):
    sent = earlier.lists(final=True, out=sent_file(), precision=0.1)
    assert recunc.track_record()["verdict"].tolist() == ["open"]
    recunc.load(shop_log(8, seed=9))  # another shop with the same ids
    assert recunc.track_record()["verdict"].tolist() == ["open"]
    recunc.load(log[log["time"] < "2024-02-21"])
    assert recunc.track_record()["verdict"].tolist() == ["partial"]
    found = recunc.check(sent, log)
    assert (found["shown"], found["happened"]) == (len(sent), hits_in(sent, log))
    assert found["kept"] == (found["happened"] / len(sent) >= 0.1)
    assert "not proof" in found["summary"]
    call(capsys, "cache", "clear")
    call(capsys, "cache", "delete", "orders")
    (record,) = as_json(capsys, "check")
    assert {key: record[key] for key in KEYS} == pytest.approx({key: found[key] for key in KEYS})


def test_a_file_is_read_after_a_trip_through_a_spreadsheet(forecast, log, tmp_path, cache):
    log = log.assign(user=log["user"].str[1:].str.zfill(5))
    sent = (
        forecast(data=log, until=week(7))
        .lists(final=True, out=sent_file(), precision=0.1)
        .iloc[::2]
    )
    saved = sent.assign(
        user=sent["user"].astype(int),
        chance=sent["chance"].map("{:.1%}".format).str.replace(".", ","),
        promised="10%",
        **{name: pd.to_datetime(sent[name]).dt.strftime("%d.%m.%Y") for name in ("from", "until")},
    )
    saved.rename(columns=str.upper).to_csv(tmp_path / "sent.csv", sep=";", index=False)
    found = recunc.check(tmp_path / "sent.csv", log[log["time"] >= week(7)])
    assert (found["shown"], found["happened"]) == (len(sent), hits_in(sent, log))
    assert (found["said"], found["promised"]) == (pytest.approx(sent["chance"].sum(), 0.01), 0.1)
    shutil.rmtree(cache / "sent")  # as on a colleague's machine
    elsewhere = recunc.check(tmp_path / "sent.csv", log)
    assert (elsewhere["happened"], "no record" in elsewhere["summary"]) == (found["happened"], True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.assign(user="x" + rows["user"]), r"users, such as 'xc0', are not those"),
        (lambda rows: rows.assign(item=rows["rank"]), "items, such as '1', are not those"),
        (lambda rows: rows.drop(columns=["from", "until"]), "has no dates"),
        (lambda rows: rows.drop(columns="chance"), "has no chances"),
    ],
)
def test_a_wrong_file_gets_its_cause_and_not_a_count(earlier, log, spoil, message):
    with pytest.raises(RecuncError, match=message):
        recunc.check(spoil(earlier.lists(final=True, out=sent_file())), log)


def test_another_shops_log_with_the_same_ids_is_refused(earlier):
    with pytest.raises(RecuncError, match="made for other data"):
        recunc.check(earlier.lists(final=True, out=sent_file()), shop_log(8, seed=9))


@pytest.mark.slow
def test_a_control_group_gets_nothing_and_gives_the_lift(forecast):
    log = shop_log(7, users=1500)
    result = forecast(data=log, until=week(6))
    everybody, sent = (
        result.lists(final=True, out=sent_file()),
        result.lists(final=True, out=sent_file(), holdout=0.2),
    )
    assert sent["user"].nunique() == pytest.approx(0.8 * everybody["user"].nunique(), 0.05)
    pd.testing.assert_frame_equal(sent, result.lists(final=True, out=sent_file(), holdout=0.2))
    persuaded = (
        sent[["user", "item"]].sample(1500, random_state=0).assign(time=pd.Timestamp(week(6)))
    )
    lift = recunc.check(sent, pd.concat([log, persuaded]))["lift"]
    assert 0 < lift["low"] < len(persuaded) < lift["high"]
    assert recunc.check(sent[:500], pd.concat([log, persuaded]))["lift"] is None
    tiny = result.lists(final=True, out=sent_file(), holdout=0.01)
    assert "too small to tell" in recunc.check(tiny, log)["summary"]


def test_an_alarm_can_fail_a_scheduled_job(capsys, tmp_path):
    recunc.load(shop_log(8, users=1000, level=lambda week: 1 if week < 7 else 0.2), name="orders")
    data, out = ("--data", "orders"), tmp_path / "sent.csv"
    method = "--model", "buy-again", "--horizon", "7d", "--repeats"
    export = "export", *data, *method, "--final", "--out", out
    for until, expected in ((6, 0), (7, 1)):
        assert call(capsys, *export, "--until", week(until))[0] == 0
        status, printed, _ = call(capsys, "check", out, *data, "--fail-on-alarm")
        assert (status, "Alarm" in printed) == (expected, bool(expected))
    assert call(capsys, "check", out, *data)[0] == 0
    assert call(capsys, "check", "--fail-on-alarm")[0] == 1
