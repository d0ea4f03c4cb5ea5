"""The real server in a real browser: an analyst's walk, and a job that outlives both."""

import re
import sys

import pandas as pd
from playwright.sync_api import expect

import recunc_core as recunc
from recunc_core.jobs.queue import list_jobs
from tests.dashboard.browser import (
    Server,
    cells,
    click,
    download,
    go_to,
    see,
    settle,
    type_in,
    wait_for_jobs,
)
from tests.planted import pairs, planted
from tests.shortcuts import store


def titles(page):
    return page.locator(".list .title").all_inner_texts()


def test_training_outlives_a_reload_and_the_server_then_a_cold_link_opens_a_user(page, dataset):
    recunc.run(dataset, "popular", "score")  # so that no demo is queued
    link = "?dataset=planted&model=mf&estimator=ensemble&mf.epochs=1000&mf.patience=1000"
    server = Server([sys.executable, "-m", "streamlit", "run", "app.py"])
    with server:
        page.goto(server.url + link)
        click(page, "Train")
        see(page, "Is the model still improving?")
        page.reload()
        see(page, re.compile(r"Training, epoch \d+"))
    assert list_jobs(store())[0].state == "running"
    page.goto("about:blank")
    with server:
        page.goto(f"{server.url}/users{link}&user=u7")
        see(page, "Actual hits")
        settle(page)
        expect(
            page.locator(".st-key-menu").get_by_role("link", name="Try a profile")
        ).to_be_visible()
        result = recunc.run(dataset, "mf", "ensemble", params={"epochs": 1000, "patience": 1000})
        assert result.metrics()["cached"]
        assert titles(page) == result.recommend("u7")["title"].tolist()


def test_an_analyst_goes_from_an_export_to_lists_a_link_and_a_report(page, dataset, tmp_path):
    recunc.run(dataset, "popular", "score")
    bought = planted(users=900, seed=1)[["user", "item"]]
    log = bought.set_axis(["Customer ID", "SKU"], axis=1).assign(quantity=2, price="9,50")
    returned = log[:5].assign(SKU="returned", quantity=-1)
    pd.concat([log, returned]).to_csv(tmp_path / "purchases.csv", sep=";", index=False)
    hostile = "![a](http://127.0.0.1:9/x.png) <img src=x> M*A*S*H"
    items = pd.DataFrame({"SKU": bought["item"].unique()})
    items.assign(title=hostile + items["SKU"]).to_csv(tmp_path / "titles.csv", index=False)

    with Server() as server:
        page.goto(f"{server.url}/data")
        click(page, "Import", "tab")
        for place, name in enumerate(("purchases.csv", "titles.csv")):
            page.locator("input[type=file]").nth(place).set_input_files(tmp_path / name)
            see(page, name)
            settle(page)
        click(page, re.compile("Import$"))
        see(page, "purchases has titles and prices, but no ratings or times")
        assert "5" in cells(page)

        click(page, "Train a model on it", "link")
        click(page, re.compile("Train$"))
        see(page, "This uncertainty can be trusted")
        click(page, "Queue more methods")
        wait_for_jobs(page)
        report = download(page, "Download report")
        go_to(page, "Compare")
        click(page, "Accuracy", "tab")
        compared = pd.read_csv(download(page, "Download CSV"))
        assert compared["Method"].tolist() == ["Matrix factorisation · mean of 5"]
        assert {"Item neighbours", "PureSVD"} <= set(cells(page))

        go_to(page, "Customers")
        click(page, "All customers", "tab")
        see(page, "900 customers")
        worst = pd.read_csv(download(page, "Download all 900 rows"))
        assert (len(worst), worst["ap"].is_monotonic_increasing) == (900, True)
        type_in(page, "Customer id", worst["user"][0])
        click(page, "List", "tab")
        expect(page.get_by_test_id("stMain").locator("img")).to_have_count(0)
        assert any(title.startswith(hostile) for title in titles(page))

        go_to(page, "Decide")
        type_in(page, "Wanted precision (%)", "20")
        see(page, "With 90% confidence, at least 20%")
        click(page, "Refit on everything")
        deployed = pd.read_csv(download(page, "Download lists to deploy"))
        assert 0 < len(deployed) < 9000
        assert not pairs(deployed) & pairs(bought)

        colleague = page.context.new_page()
        colleague.goto(page.url)
        see(colleague, "Calibrated chance on purchases")
        see(colleague, "With 90% confidence, at least 20%")

    (tmp_path / "report.html").write_bytes(report.read_bytes())
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".js-plotly-plot .main-svg").first).to_be_visible()
    see(page, hostile)
    expect(page.locator("img")).to_have_count(0)
