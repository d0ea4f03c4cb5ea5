"""The manual's weekly routine, run from the page itself."""

import re
import shlex

import pandas as pd

import recunc_core as recunc
from recunc_core.store.entries import PROJECT_ROOT
from tests.shops import START, WEEK, hits_in, shop_log, week
from tests.shortcuts import call


def test_six_weeks_of_import_export_and_check(capsys, tmp_path, monkeypatch):
    page = (PROJECT_ROOT / "docs" / "every-week.md").read_text("utf-8")
    once, monday, week_after, record = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)

    def run(block):
        for line in block.splitlines():
            status, printed, error = call(capsys, *shlex.split(line)[1:])
            assert status == 0, error
        return printed

    monkeypatch.chdir(tmp_path)
    log, counts = shop_log(11, users=250, items=40), []
    log[log["time"] < week(5)].to_csv("orders.csv", index=False)
    run(once)
    for number in range(5, 11):
        run(monday)
        overlapping = log["time"].between(START + (number - 0.3) * WEEK, week(number + 1), "left")
        log[overlapping].to_csv("new-orders.csv", index=False)
        counts.append(hits_in(pd.read_csv("sent.csv"), log))
        assert f"and {counts[-1]} happened in all" in run(week_after)
    assert run(record).count("orders") == 6
    assert recunc.track_record()["happened"].tolist() == counts
    assert recunc.load("orders").log.events == len(log)
