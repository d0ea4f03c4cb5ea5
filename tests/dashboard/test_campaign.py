"""Two weeks of a campaign in a real browser, with a restart between them."""

import pandas as pd

import recunc_core as recunc
from tests.dashboard.browser import Server, click, download, see, settle, type_in
from tests.shops import hits_in, shop_log, week


def upload(page, label, table, path):
    table.to_csv(path, index=False)
    page.get_by_test_id("stFileUploader").filter(has_text=label).locator("input").set_input_files(
        path
    )
    settle(page)


def send(page):
    click(page, "Preview and send")
    rows = pd.read_csv(download(page, "Download lists to send"))
    see(page, f"{len(rows):,} recommendations to {rows['user'].nunique()} users")
    assert rows["forecast"][0] not in set(recunc.track_record()["forecast"])
    page.get_by_role("button", name="Mark as sent").click()
    see(page, f"This is in the track record as {rows['forecast'][0]}")
    return rows


def test_two_weeks_with_nothing_given_twice(page, tmp_path):
    log, consent = shop_log(7), pd.Series([f"c{n}" for n in range(50, 300)], name="user")
    recunc.load(log[log["time"] < week(6)], name="orders")
    recunc.run("orders", "buy-again", horizon="7d", repeats=True)
    with Server() as server:
        page.goto(f"{server.url}/forecast?dataset=orders&model=buy-again&horizon=7d&repeats=true")
        page.get_by_text("Stock, consent and exclusions").click()
        upload(page, "Users who may be mailed", consent, tmp_path / "consent.csv")
        click(page, "Use these users")
        type_in(page, "Fewest new items", "2")
        click(page, "Send this every week")
        page.get_by_role("textbox", name="Campaign").fill("weekly")
        page.get_by_role("button", name="Start the campaign").click()
        see(page, "Nothing has been sent yet")
        type_in(page, "Mailings of rest", "1")
        page.locator('input[aria-label="Control group (%)"]').fill("30")  # with no Enter
        first = send(page)
    assert 0.6 < first["user"].nunique() / len(consent) < 0.75

    with Server() as server:
        page.goto(f"{server.url}/campaign?dataset=orders")
        upload(page, "Newer orders", log[log["time"] >= week(6)], tmp_path / "new.csv")
        click(page, "Add its events")
        see(page, f"and {hits_in(first.dropna(subset='chance'), log)} happened in all")
        see(page, "Does mailing add purchases?")
        second = send(page)
    assert set(second["user"]) <= set(consent)
    assert len(set(second["user"]) & set(first["user"])) > 0.9 * second["user"].nunique()
    assert second.merge(first, on=["user", "item"]).empty
    assert (~second["repeat"]).groupby(second["user"]).sum().min() >= 2
    assert second["user"].nunique() < 0.75 * len(consent)
