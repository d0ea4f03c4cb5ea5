"""Importing orders, and changing a stored log, from the pages."""

import sqlite3
from contextlib import closing

import pandas as pd

import recunc_core as recunc
from recunc_core.jobs.queue import list_jobs
from tests import exports
from tests.dashboard.test_pages import labelled, press, words
from tests.shops import shop_log

LINES = exports.order_lines()


def test_an_export_is_imported_extended_restored_and_erased_from(visit, dataset):
    def upload(lines):
        app = visit("data", data_view="Import")
        content = pd.DataFrame(exports.shopify(lines)).to_csv(index=False).encode()
        return app.file_uploader[0].upload("orders.csv", content).run()

    app = upload(LINES[:120])
    labelled(app.selectbox, "Timezone").select("Europe/Berlin").run()
    press(app, "Import")
    assert "in Europe/Berlin" in words(app)
    first = recunc.load("orders")
    app = upload(LINES)
    labelled(app.selectbox, "Add to").select("orders").run()
    press(app, "Add its events")
    assert f"{(~LINES['cancelled'][120:]).sum()} events added" in words(app)
    press(app, "Undo")
    assert recunc.load("orders") == first
    labelled(app.text_input, "Customer to forget").input(LINES["user"][0])
    press(app, "Forget for good")
    assert "erased from orders" in words(app)
    assert recunc.load("orders").users == first.users - 1


def test_databases_are_read_unless_paths_are_off(visit, dataset, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/shop.db"
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        shop_log(6).to_sql("orders", database, index=False)
    app = visit("data", data_view="Import")
    labelled(app.text_input, "Or a database URL").input(url).run()
    labelled(app.text_input, "Table").input("orders").run()
    press(app, "Import")
    assert recunc.load("orders").log.events == len(shop_log(6))

    monkeypatch.setenv("RECUNC_PATHS", "off")
    app = visit("data", data_view="Import")
    assert not [box for box in app.text_input if "URL" in box.label]


def test_two_readings_are_a_choice_beside_the_preview(visit, dataset, tmp_path):
    path = tmp_path / "reviews.csv"
    path.write_text("".join(f"item_{n % 3},{n}\n" for n in range(9)))
    app = visit("data", data_view="Import")
    app.text_input[0].set_value(str(path)).run()
    choice = labelled(app.selectbox, "Which reading is right?")
    assert choice.options == ["User column: 1", "User column: 2"]
    choice.select_index(1).run()
    press(app, "Import")
    assert (recunc.load("reviews").users, recunc.load("reviews").items) == (9, 3)


def test_outside_lists_are_run_on_the_chosen_one_of_two_equal_datasets(visit, dataset, frame):
    twin = recunc.load(frame, name="twin")
    app = visit("data", data_view="Your recommender", dataset="twin")
    lists = frame[["user"]].assign(item=frame["item"].to_numpy()[::-1]).drop_duplicates()
    app.file_uploader[0].upload("lists.csv", lists.to_csv(index=False).encode()).run()
    press(app, "Import and evaluate")
    (job,) = (job for job in list_jobs(twin.store) if job.request.spec.model == "external")
    assert job.request.dataset(twin.store).name == "twin"
