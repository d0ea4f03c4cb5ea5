"""In a real browser: the address is the view, on every page."""

import io
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import recunc_core as recunc
from app import PAGES
from tests.dashboard.browser import Server, choose, click, download, go_to, see, settle, type_in
from tests.shops import shop_log

WIDGET_SCRIPTS = re.compile(r"/(\w+Input|Selectbox|Multiselect|Checkbox|ButtonGroup|Slider)\.")


def view(page):
    """The heading, the texts, and the value of every box."""
    settle(page)
    boxes = page.locator("input:not([type=file])").evaluate_all("all => all.map(e => e.value)")
    texts = page.get_by_test_id("stText").all_inner_texts()
    tabs = page.locator("[role=tab][aria-selected=true]").all_inner_texts()
    return page.url, page.get_by_role("heading", level=1).inner_text(), boxes, texts, tabs


def shows(page, expected):
    for _ in range(20):
        if (found := view(page)) == expected:
            break
    assert found == expected


def run_again(page):
    app = page.get_by_test_id("stApp")
    expect(app).to_have_attribute("data-test-script-state", "notRunning")
    page.keyboard.press("r")
    page.wait_for_timeout(300)
    expect(app).to_have_attribute("data-test-script-state", "notRunning")


@pytest.fixture
def server(dataset):
    recunc.run(dataset).scorer()  # or Try a profile would change when its job ends
    for estimator in ("score", "eigenvalue"):
        recunc.run(dataset, estimator=estimator)
    with Server() as running:
        yield running


def test_each_step_is_one_entry_of_the_history_and_any_browser_sees_the_same(page, server):
    steps = [
        lambda: type_in(page, "User id", "u7"),
        lambda: click(page, "Two methods", "tab"),
        lambda: choose(page, "Compare with", "Item neighbours · Model score"),
        lambda: click(page, "All users", "tab"),
        lambda: choose(page, "Sort all users", "Longest history"),
        *(
            lambda title=title: go_to(page, title)
            for title, _ in PAGES.values()
            if title != "Users"
        ),
        lambda: choose(page, "Model", "Most popular"),
    ]
    page.set_viewport_size({"width": 1000, "height": 800})  # less to draw, fifty times over
    page.goto(f"{server.url}/users?dataset=planted&model=itemknn&estimator=eigenvalue")
    see(page, "Items known")
    views, entries = [view(page)], page.evaluate("history.length")
    for step in steps:
        step()
        views.append(view(page))
    assert page.evaluate("history.length") == entries + len(steps)
    assert "estimator" not in page.url
    assert "user=u7" in page.url
    for expected in views[-2::-1]:
        page.go_back()
        shows(page, expected)
    for expected in views[1:8]:
        page.go_forward()
        shows(page, expected)
    for expected in views[3::3]:
        page.goto(expected[0])  # a new session, as on a reload or in another browser
        shows(page, expected)


LINKS = [
    "users?dataset=planted&estimator=eigenvalue&k=5&user=u7&user_view=All+users",
    "decide?dataset=planted&estimator=eigenvalue&appetite=1.0&withhold=users&precision=20",
    "profile?dataset=planted&picks=i12&popularity=niche&ap=relevant",
    "forecast?dataset=orders&horizon=7d&repeats=true&until=2024-02-12",
]


def test_widgets_that_load_after_a_second_run_still_show_the_link(page, server):
    recunc.load(shop_log(7), name="orders")
    held = []
    for link in LINKS:
        page.goto(f"{server.url}/{link}")
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        expected = view(page)
        expect(page.get_by_text("Part of the link was not followed")).to_have_count(0)

        held.clear()
        page.route(WIDGET_SCRIPTS, lambda route: held.append(route))
        page.reload()
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        run_again(page)
        assert held
        page.unroute(WIDGET_SCRIPTS)
        settle(page)
        run_again(page)
        shows(page, expected)


def test_an_optional_number_from_a_link_can_be_changed_and_emptied(page, server):
    link = f"{server.url}/decide?dataset=planted"
    page.goto(f"{link}&precision=20")
    type_in(page, "Wanted precision (%)", "25")
    expect(page).to_have_url(f"{link}&precision=25.0")
    type_in(page, "Wanted precision (%)", "")
    expect(page).to_have_url(link)


def test_a_typed_profile_is_in_the_link_and_lists_fit_a_phone(page, server):
    page.goto(f"{server.url}/profile?dataset=planted")
    type_in(page, "Add an item", "i12")
    click(page, "Add")
    click(page, "Add the top recommendation")
    assert re.search(r"picks=i12&picks=i\d+", page.url)
    before = view(page)
    page.reload()
    shows(page, before)
    page.set_viewport_size({"width": 390, "height": 800})
    for name in ("users", "correlations"):
        page.goto(f"{server.url}/{name}?dataset=planted")
        expect(page.locator(".cards").first).to_be_visible()
        expect(page.get_by_test_id("stDataFrame").first).to_be_hidden()
        assert page.get_by_test_id("stMain").evaluate("e => e.scrollWidth <= e.clientWidth")


def test_a_shopkeeper_forecasts_sends_and_looks_back(page, server):
    log = shop_log(9)
    recunc.load(log[log["time"] < "2024-02-26"], name="orders")
    page.goto(f"{server.url}/forecast?dataset=orders&repeats=true")
    click(page, "7 days")
    choose(page, "Model", "Buy again")
    click(page, re.compile("Train$"))
    see(page, "Expect about")
    click(page, "Guarantee a hit rate", "radio")
    type_in(page, "Wanted hit rate (%)", "8")
    see(page, "at least 8% of what is sent")
    click(page, "Preview and send")
    sent = pd.read_csv(io.BytesIO(download(page, "Download lists to send").read_bytes()))
    page.get_by_role("button", name="Mark as sent").click()
    see(page, "This is in the track record")
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    settle(page)
    result = recunc.run("orders", "buy-again", horizon="7d", repeats=True)
    assert sent["item"].tolist() == result.lists(final=True, precision=0.08)["item"].tolist()
    go_to(page, "Items")
    assert (
        pd.read_csv(download(page, "Download CSV"))["item"].tolist()
        == result.items()["item"].tolist()
    )

    recunc.load(log, extends="orders")
    go_to(page, "Track record")
    see(page, f"{recunc.check(sent, log)['happened']} happened in all")
    numbers = pd.read_csv(download(page, "Chart data"))
    assert numbers.query("Series == 'Expected'")["Hits"].item() == pytest.approx(
        sent["chance"].sum()
    )
