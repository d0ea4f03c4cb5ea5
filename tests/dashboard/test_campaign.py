"""The Campaign page: two weeks in a real browser, with a restart between them."""

from datetime import date

import pandas as pd

import recunc_core as recunc
from recunc_core.shop.mailing.storage import campaign_names, find_campaign
from tests.dashboard.browser import Server, click, download, see, settle, type_in, wait_for_jobs
from tests.shops import hits_in, shop_log, week
from tests.shortcuts import call, store


def upload(page, label, table, path):
    table.to_csv(path, index=False)
    page.get_by_test_id("stFileUploader").filter(has_text=label).locator("input").set_input_files(
        path
    )
    settle(page)


def download_preview(page):
    rows = pd.read_csv(download(page, "Download lists to send"))
    see(page, f"{len(rows):,} recommendations to {rows['user'].nunique():,} ")
    assert rows["forecast"][0] not in set(recunc.track_record()["forecast"])
    return rows


def test_two_weeks_with_nothing_given_twice_but_the_consent(page, tmp_path):
    today = date.today()
    log, consent = shop_log(7), pd.Series([f"c{n}" for n in range(50, 300)], name="user")
    recunc.load(log[log["time"] < week(6)], name="orders")
    recunc.run("orders", "buy-again", horizon="7d", repeats=True)
    with Server() as server:
        page.goto(f"{server.url}/forecast?dataset=orders&model=buy-again&horizon=7d&repeats=true")
        click(page, "Mail lists in a campaign", "link")
        upload(page, "who may be mailed", consent, tmp_path / "consent.csv")
        type_in(page, "Fewest new items", "2")
        type_in(page, "Control group (%)", "30")
        click(page, "Preview and send")
        first = download_preview(page)
        assert campaign_names(store()) == ([], [])
        assert page.get_by_text("was not followed").count() == 0
        page.get_by_role("button", name="Mark as sent").click()
        see(page, "is waiting for its orders")
    assert 0.6 < first["user"].nunique() / len(consent) < 0.75

    withdrawn = first["user"][0]
    with Server() as server:
        page.goto(f"{server.url}/campaign?dataset=orders")
        upload(page, "Newer orders", log[log["time"] >= week(6)], tmp_path / "new.csv")
        click(page, "Add its events")
        see(page, f"and {hits_in(first.dropna(subset='chance'), log)} happened in all")
        see(page, "Over 1 mailing to")
        see(page, f"Nobody has withdrawn since the consent list of {today.day} {today:%b %Y}")
        assert page.get_by_role("button", name="Preview and send").count() == 0
        upload(page, "who may be mailed", consent[consent != withdrawn], tmp_path / "today.csv")
        type_in(page, "Mailings of rest", "1")
        click(page, "Train")
        wait_for_jobs(page)
        click(page, "Preview and send")
        second = download_preview(page)
        assert withdrawn in find_campaign(store(), "weekly").ids("only_users")
        page.get_by_role("button", name="Mark as sent").click()
        see(page, f"This is in the track record as {second['forecast'][0]}")
    assert withdrawn not in find_campaign(store(), "weekly").ids("only_users")
    assert set(second["user"]) <= set(consent) - {withdrawn}
    assert len(set(second["user"]) & set(first["user"])) > 0.9 * second["user"].nunique()
    assert second.merge(first, on=["user", "item"]).empty
    assert (~second["repeat"]).groupby(second["user"]).sum().min() >= 2
    assert second["user"].nunique() < 0.75 * len(consent)


def test_the_command_that_the_page_names_removes_a_damaged_campaign(visit, dataset, capsys):
    entry = store().entry("campaigns", "0123")
    entry.write({"name": "weekly"})
    (entry.path / "manifest.json").write_text("{")
    (warning,) = visit("campaign").warning
    _, *arguments = warning.value.split("`")[1].split()
    assert call(capsys, *arguments)[0] == 0
    assert not visit("campaign").warning
