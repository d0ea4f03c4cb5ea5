"""The manual's weekly routine, run from the page itself."""

import re
import shlex

import pandas as pd
import pytest

import recunc_core as recunc
from recunc_core.storage.entries import PROJECT_ROOT
from tests.shops import START, WEEK, hits_in, shop_log, week
from tests.shortcuts import call


@pytest.mark.slow
def test_three_weeks_of_import_export_and_check(capsys, tmp_path, monkeypatch):
    page = (PROJECT_ROOT / "docs" / "campaigns.md").read_text("utf-8")
    once, monday, python, *_ = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)

    def run(block):
        said = ""
        for line in block.replace("\\\n", "").splitlines():
            status, printed, error = call(capsys, *shlex.split(line)[1:])
            assert status == 0, error
            said += error + printed
        return said

    monkeypatch.chdir(tmp_path)
    log, counts = shop_log(8, users=250, items=40), []
    log[log["time"] < week(5)].to_csv("orders.csv", index=False)
    log.loc[log["time"] < week(5), "user"].drop_duplicates().to_csv("customers.csv", index=False)
    run(once)
    for number in range(5, 8):
        overlapping = log["time"].between(START + (number - 0.3) * WEEK, week(number + 1), "left")
        log[overlapping].to_csv("new-orders.csv", index=False)
        sent = pd.read_csv("sent.csv").melt(["user", "from", "until"], value_name="item")
        counts.append(hits_in(sent[sent["variable"].str.startswith("item_")], log))
        said = run(monday)
        assert f"and {counts[-1]} happened in all" in said
    assert "Over 3 mailings" in said
    exec(python)
    assert "Over 3 mailings" in capsys.readouterr().out
    assert recunc.track_record()["happened"].dropna().tolist() == counts
    assert recunc.load("orders").log.events == len(log)
