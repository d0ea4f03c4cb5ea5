"""In a real browser, on one server: the address is the view, and no press is lost."""

import re
import shutil
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect

import recunc_core as recunc
from recunc_core.jobs.queue import Job, worker_lock
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.planning import plan_split
from tests.dashboard.browser import (
    Server,
    arrives,
    cells,
    choose,
    click,
    go_to,
    see,
    settle,
    type_in,
)
from tests.planted import planted
from tests.shops import shop_log
from tests.shortcuts import planned, store

LATE_REQUESTS = """const click = HTMLAnchorElement.prototype.click;
HTMLAnchorElement.prototype.click = function () { setTimeout(() => click.call(this), 3000) }"""
CONTRAST = """element => {
    const rgb = colour => colour.match(/[\\d.]+/g).map(Number);
    const ground = element.closest("[kind=primary], .stSidebar, .stApp");
    const paper = rgb(getComputedStyle(ground).backgroundColor);
    const ink = rgb(getComputedStyle(element).color);
    const share = getComputedStyle(element).opacity * (ink[3] ?? 1);
    const light = colour => [0.2126, 0.7152, 0.0722].reduce(
        (sum, weight, n) => sum + weight * ((colour[n] / 255 + 0.055) / 1.055) ** 2.4, 0.05);
    const ratio = light(paper) / light(paper.map((value, n) => value + share * (ink[n] - value)));
    return Math.max(ratio, 1 / ratio);
}"""
NOTICE = "Part of the link was not followed"
WIDGET_SCRIPTS = re.compile(r"/(\w+Input|Selectbox|Multiselect|Checkbox|ButtonGroup|Slider)\.")


def view(page):
    """The heading, the texts, and the value of every box."""
    settle(page)
    boxes = page.locator("input:not([type=file])").evaluate_all("all => all.map(e => e.value)")
    texts = page.get_by_test_id("stText").all_inner_texts()
    texts += page.locator(".list").all_inner_texts()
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


@pytest.fixture(scope="module")
def server(tmp_path_factory, cache_with_sample):
    """One server and its cache, which the tests of this file share."""
    folder = shutil.copytree(cache_with_sample, tmp_path_factory.mktemp("served") / "cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RECUNC_CACHE", str(folder))
        dataset = recunc.load(planted(), name="planted")
        recunc.run(dataset).scorer()
        for options in ({"estimator": "score"}, {"estimator": "eigenvalue"}, {"k": 25}):
            recunc.run(dataset, **options)
        orders = recunc.load(shop_log(7), name="orders")
        for options in ({}, {"horizon": "7d", "repeats": True, "windows": 2}):
            recunc.run(orders, "itemknn", **options)
        with Server() as running:
            running.cache = folder
            yield running


@pytest.fixture(autouse=True)
def served_cache(sample, server, monkeypatch):
    monkeypatch.setenv("RECUNC_CACHE", str(server.cache))


@contextmanager
def running_job():
    """Yield a job that runs for as long as we like, since we hold the worker's lock."""
    request = RunWork(spec=planned(plan_split(recunc.load("planted")), "ease", "score"))
    job = Job(store=store(), request=request, compute=Compute(), state="running")
    with worker_lock(store()):
        job.enqueue()
        yield job
        job.end("cancelled")


def survives_a_reload(page):
    before = view(page)
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    shows(page, before)
    expect(page.get_by_text(NOTICE)).to_have_count(0)


def test_a_reload_shows_the_same_after_each_kind_of_change_in_the_sidebar(page, server):
    def in_panel(panel, label, text):
        page.get_by_test_id("stSidebar").get_by_text(panel, exact=True).click()
        type_in(page, label, text)

    forecast = "dataset=orders&model=itemknn&horizon=7d&repeats=true&windows=2"
    page.goto(f"{server.url}/users?{forecast}&user_view=All+users&sort=Longest+away")
    choose(page, "Horizon", "None")
    assert "sort=" not in page.url
    survives_a_reload(page)
    page.goto(f"{server.url}/users?dataset=planted&k=25&place=20&order=chance")
    changes = [
        lambda: in_panel("Evaluation", "List length", "10"),
        lambda: choose(page, "Uncertainty estimator", "Eigenvalue index"),
        lambda: in_panel("Parameters", "Neighbours", "7"),
        lambda: choose(page, "Model", "Most popular"),  # which has no eigenvalue index
        lambda: choose(page, "Dataset", "orders"),
        lambda: choose(page, "Horizon", "7 days"),
        lambda: page.get_by_text("Offer what they").click(),
    ]
    for change in changes:
        settle(page)
        before = page.url
        change()
        expect(page).not_to_have_url(before)
        survives_a_reload(page)
    assert not re.search("place=|estimator=|user=", page.url)


def test_each_step_is_one_entry_of_the_history_and_any_browser_sees_the_same(page, server):
    steps = [
        lambda: type_in(page, "User id", "u6"),
        lambda: click(page, "What if", "tab"),
        lambda: click(page, "Remove what it needs"),
        lambda: type_in(page, "Add or remove an item", "i119"),
        lambda: click(page, re.compile("^Add$")),
        lambda: page.locator(".st-key-ticks label").nth(3).click(),
        lambda: type_in(page, "Add or remove an item", "i11"),
        lambda: go_to(page, "Items"),
        lambda: go_to(page, "Runs"),
        lambda: choose(page, "Run", "Eigenvalue index"),
        lambda: click(page, "Open", "link"),
    ]
    page.set_viewport_size({"width": 1000, "height": 800})  # less to draw, thirty times over
    page.goto(f"{server.url}/users?dataset=planted")
    see(page, "Items known")
    views, entries = [view(page)], page.evaluate("history.length")
    for step in steps:
        step()
        views.append(view(page))
    assert page.evaluate("history.length") == entries + len(steps)
    assert len(views[6][3]) > len(views[2][3])  # the changed list is there
    assert views[8][0] == f"{server.url}/items?dataset=planted&user=u6"  # without the search
    see(page, "Eigenvalue index on planted")
    for expected in views[-2::-1]:
        page.go_back()
        shows(page, expected)
    for expected in views[1:4]:
        page.go_forward()
        shows(page, expected)
    other = page.context.new_page()
    other.goto(views[6][0])
    see(other, "With the change")
    shows(other, views[6])


def test_every_answer_counts_while_jobs_come_and_go(page, server):
    replies = page.locator(".st-key-replies [data-testid=stText]")
    with running_job() as job:

        def stir():
            """Make the next poll draw the page again, as a job's start or end does."""
            job.state = "queued" if job.state == "running" else "running"
            job.save()

        page.goto(f"{server.url}/profile?dataset=planted")
        see(page, "1 job to go")
        see(page, "Have you had this one?")
        settle(page)
        pressed = ["Yes", "No", "Yes", "Yes", "Skip", "Yes", "No", "Yes"]
        for number, reply in enumerate(pressed):
            stir()
            page.wait_for_timeout(250 + 70 * number)  # each meets the poll at another moment
            page.get_by_role("button", name=reply, exact=True).click()
            expect(replies).to_have_count(number + 1, timeout=60_000)
        settle(page)
        assert re.findall(r"answers=(\w+)", page.url) == [reply.lower() for reply in pressed]
        expect(page.get_by_test_id("stSidebar").locator("h1")).to_have_count(0)
        expect(replies.nth(1)).to_contain_text("Not seen")
        survives_a_reload(page)


def test_a_click_on_the_menu_counts_while_a_page_is_loading(page, server):
    page.goto(f"{server.url}/profile?dataset=planted")
    see(page, "Have you had this one?")
    menu = page.locator(".st-key-menu")
    for number, title in enumerate(["Items", "Decide", "Users", "Overview"]):
        menu.get_by_role("link", name="Who is failed").click()
        page.wait_for_timeout(120 * number)
        menu.get_by_role("link", name=title).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        settle(page)
        expect(page.get_by_role("heading", level=1)).to_have_text(title)


def test_a_file_waits_for_a_slow_browser_while_a_job_is_watched(page, server):
    page.add_init_script(LATE_REQUESTS)
    with running_job():
        page.goto(f"{server.url}/?dataset=planted")
        see(page, "1 job to go")
        assert arrives(page, "Download CSV", "Item neighbours")


def test_a_file_that_can_no_longer_be_made_says_why(page, server):
    doomed = recunc.load(planted(seed=5), name="doomed")
    page.goto(f"{server.url}/data?dataset=doomed&data_view=Your+recommender")
    button = page.get_by_role("button", name="train.csv")
    button.wait_for()
    doomed.entry.delete()
    button.click()
    see(page, "Failed to generate file")
    go_to(page, "Runs")
    see(page, "train.csv could not be made.")


LINKS = [
    "users?dataset=planted&estimator=eigenvalue&k=5&user=u7&user_view=All+users",
    "decide?dataset=planted&estimator=eigenvalue&appetite=1.0&withhold=users&precision=20",
    "profile?dataset=planted&answers=pick%3Ai12&popularity=niche&ap=relevant",
    "forecast?dataset=orders&horizon=7d&repeats=true&until=2024-02-12",
]


def test_widgets_that_load_after_a_second_run_still_show_the_link(page, server):
    held = []
    for link in LINKS:
        page.goto(f"{server.url}/{link}")
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        expected = view(page)
        expect(page.get_by_text(NOTICE)).to_have_count(0)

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


@pytest.mark.parametrize(("theme", "width"), [("dark", 1280), ("light", 390)])
def test_a_profile_can_be_read_whole(page, server, theme, width):
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 800})
    picks = "&".join(f"answers=pick:i{number}" for number in range(5))
    page.goto(f"{server.url}/profile?dataset=planted&{picks}")
    see(page, "Your list")
    settle(page)
    for pick in page.locator(".st-key-replies [data-testid=stText]").all():
        expect(pick).to_be_in_viewport(ratio=1)
    yes = page.get_by_role("button", name="Yes", exact=True).locator("p")
    segment = page.get_by_role("radio", name="Balanced").locator("p")
    for text in [yes, segment, *page.get_by_test_id("stCaptionContainer").all()]:
        assert text.evaluate(CONTRAST) >= 4.5
    assert page.get_by_test_id("stMain").evaluate("e => e.scrollWidth <= e.clientWidth")


def test_from_a_finding_to_one_of_its_users_and_back(page, server):
    # A fifth of the users take items at random, which no model can foresee.
    lost = planted(200, seed=1).assign(user=lambda rows: "x" + rows["user"])
    lost["item"] = "rare" + (pd.util.hash_pandas_object(lost) % 900).astype(str)
    mixed = recunc.load(pd.concat([planted(800), lost]), name="mixed")
    first = recunc.run(mixed).failures().iloc[0]

    page.goto(f"{server.url}/failures?dataset=mixed")
    see(page, first["description"])
    click(page, "Show them", within=f'[class*=st-key-finding-]:has-text("{first["description"]}")')
    see(page, "Open their list")
    settle(page)
    assert cells(page)[0] == first["members"][0]
    click(page, "Open their list", "link")
    expect(page.locator('input[aria-label="User id"]')).to_have_value(first["members"][0])
    page.go_back()
    see(page, "Hide them")
    survives_a_reload(page)

    page.locator(".js-plotly-plot .point").last.click(force=True)
    see(page, "not confirmed")
    see(page, "20 users got")
    click(page, "Lasso", "radio")
    box = page.locator(".js-plotly-plot").first.bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 20)
    page.mouse.down()
    for x, y in ((0.95, 0.04), (0.95, 0.6), (0.04, 0.6)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
    page.mouse.up()
    expect(page.get_by_text(re.compile(r"^\d{3} users got .* by eye"))).to_be_visible()
    page.go_back()
    see(page, "20 users got")
