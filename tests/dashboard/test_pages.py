"""Every page in every state, without a browser."""

import re

import pandas as pd
import pytest

import recunc_core as recunc
from app import PAGES
from pages.common.display import page_path
from recunc_core.identity import later
from recunc_core.jobs import worker
from recunc_core.jobs.queue import list_jobs
from recunc_core.models.itemknn import ItemKNN, ItemKNNSettings
from recunc_core.storage.datasets import list_datasets
from recunc_core.storage.inventory import clear_rebuildable
from recunc_core.storage.runs import list_records
from tests.shops import shop_log
from tests.shortcuts import sent_file, store

USER_VIEWS = ["List", "What if", "History", "Two methods", "All users"]
FAILURE = "That did not work"


def words(app):
    kinds = ("text", "markdown", "caption", "info", "warning", "success", "subheader")
    return "\n".join(element.value for kind in kinds for element in getattr(app, kind))


def listed(app, part="title"):
    """Of each list on the page, its items' titles or some other part."""
    lists = (e.proto.body for e in app.get("html") if 'class="list"' in e.proto.body)
    return [re.findall(rf'class="{part}">([^<]*)<', body) for body in lists]


def labelled(elements, label):
    return next(element for element in elements if element.label.startswith(label))


def press(app, label):
    labelled(app.button, label).click().run()
    assert not app.exception


def work_off(app):
    worker.main()
    return app.run()


@pytest.fixture
def result(dataset):
    return recunc.run(dataset)


def test_every_page_draws_without_results_and_with_them(visit, dataset):
    app = visit("overview")
    for page, (title, _) in PAGES.items():
        assert app.switch_page(str(page_path(page))).run().title[0].value == title
    recunc.run(dataset)
    recunc.run(dataset, "mf", "ensemble", params={"members": 2})
    views = [("compare", {"view": view}) for view in ("Accuracy", "Correlations")]
    for page, link in [*((page, {}) for page in PAGES), *views]:
        app = visit(page, **link)
        assert FAILURE not in words(app)
        has_no_chart = page in ("profile", "items", "forecast", "campaign", "record", "runs")
        assert has_no_chart or app.get("plotly_chart")


def test_the_menu_has_the_shop_only_for_data_that_can_be_forecast(visit, dataset):
    recunc.load(shop_log(6), name="orders")
    for name, has_shop in {"sample": False, "orders": True}.items():
        headings = [caption.value for caption in visit("data", dataset=name).sidebar.caption]
        assert ("The shop" in headings, "The papers" in headings) == (has_shop, True)


def test_every_page_draws_under_a_horizon(visit):
    orders = recunc.load(shop_log(6), name="orders")
    recunc.run(orders, "buy-again", horizon="7d", repeats=True).lists(final=True, out=sent_file())
    link = {"dataset": "orders", "model": "buy-again", "horizon": "1w", "repeats": "true"}
    views = [("users", {"user_view": view}) for view in USER_VIEWS[1:]]
    for page, more in [*((page, {}) for page in PAGES), *views]:
        said = words(visit(page, **link | more))
        assert FAILURE not in said, page
        assert "not followed" not in said
        assert not re.search(r"--[a-z]|\ufdd0", said)


def test_the_page_guarantees_nothing_on_a_poor_record(visit):
    orders = recunc.load(shop_log(5), name="orders")
    recunc.run(orders, "buy-again", horizon="7d", repeats=True)
    link = {"dataset": "orders", "model": "buy-again", "horizon": "7d", "repeats": "true"}
    app = visit("campaign", **link | {"campaign.precision": "1", "preview": "true"})
    app.checkbox[0].check().run()
    assert "1% cannot be guaranteed, because the record is too poor" in words(app)
    assert "Mark as sent" not in [button.label for button in app.button]


def test_buyers_revenue_and_closed_days_are_on_the_pages(visit):
    orders = recunc.load(shop_log(6).assign(price=2.0), name="orders")
    users = recunc.run(orders, "buy-again", horizon="7d", repeats=True, closed="2024-02-13").users()
    link = {"dataset": "orders", "model": "buy-again", "horizon": "7d", "repeats": "true"}
    link["closed"] = "2024-02-13"
    said = words(visit("forecast", **link))
    for part in ("You named 13 Feb 2024 as closed", "Who will buy", "listed products bring in"):
        assert part in said
    assert "that they buy it if they do" in words(visit("users", **link))
    app = visit("users", **link, user_view="All users", status="lapsing")
    lapsing = users[users["status"] == "lapsing"].nlargest(200, "chance")
    assert app.dataframe[-1].value["Customer"].tolist() == lapsing["user"].tolist()
    nobody = visit("users", **link, user_view="All users", status="never bought")
    assert "0 customers" in words(nobody)


def test_a_mailing_obeys_the_files_shown_and_none_is_made_without_a_word_on_consent(visit, dataset):
    recunc.run(recunc.load(shop_log(6), name="orders"), "trending", horizon="7d", repeats=True)
    link = {"dataset": "orders", "model": "trending", "horizon": "7d", "repeats": "true"}
    app = visit("campaign", **link, preview="true")
    assert app.checkbox[0].label == "There is no consent list: mail every user"
    assert "That is" not in words(app)
    _, stock, consent, _ = range(len(app.file_uploader))
    app.file_uploader[consent].upload("consent.csv", b"user,OK\nc3,ja\nc4,ja\nc5,nein\nnew,ja\n")
    assert "“Consent column”" in words(app.run())
    assert "That is" not in words(app)
    labelled(app.text_input, "Consent value").input("ja").run()
    assert "2 allowed, 1 refused, 1 allowed but unknown" in words(app)
    assert "30 recommendations to 3 users" in words(app)
    app.file_uploader[stock].upload("stock.csv", b"item\np1\np2\np3\n").run()
    press(app, "Train")
    assert "9 recommendations to 3 users" in words(work_off(app))
    assert recunc.track_record().empty
    press(app, "Mark as sent")
    assert recunc.track_record()[["campaign", "users"]].to_numpy().tolist() == [["weekly", 3]]

    later = visit("campaign", preview="true")
    assert "“Items in stock” only as a list from" in words(later)
    assert "That is" not in words(later)
    assert "9 recommendations to 3 users" in words(later.checkbox[0].check().run())


def test_only_what_can_work_is_offered(visit):
    by_time = visit("overview", dataset="sample", protocol="temporal")
    assert "cannot work on this data" in words(by_time)
    assert not [button for button in by_time.button if button.label in ("Train", "Retry")]
    assert "7 days" not in by_time.selectbox("horizon").options
    assert "This would work: “Horizon: " in words(visit("forecast", dataset="sample", horizon="7d"))
    few = recunc.run("sample", estimator="score", protocol="temporal")
    assert "so every figure is rough" in few.verdict()


def test_train_then_fail_then_retry(visit, dataset):
    app = visit("overview", model="mf", estimator="score", **{"mf.learning_rate": "50"})
    press(app, "Train")
    assert labelled(app.button, "Cancel")
    assert "Training diverged" in words(work_off(app))
    press(app, "Retry")
    assert list_jobs(store())[0].state == "queued"
    app.number_input("mf.learning_rate").set_value(0.03).run()
    press(app, "Train")
    assert "recommendations were hits" in words(work_off(app))


def test_the_sidebar_offers_only_suitable_estimators(visit, dataset):
    app = visit("overview", model="mlp")
    assert "MC dropout" in app.selectbox("estimator").options
    app.number_input("mlp.dropout").set_value(0.0).run()
    assert not {"MC dropout", "Eigenvalue index"} & set(app.selectbox("estimator").options)
    assert "cannot be 0" in words(app.number_input("mlp.learning_rate").set_value(0.0).run())


def test_a_link_to_something_absent_says_so(visit, result):
    assert "asks for the dataset 'gone'" in words(visit("overview", dataset="gone"))
    assert "list length '0'. It must be from 1 to 100" in words(visit("overview", k="0"))
    assert "'nobody' is unknown" in words(visit("users", user="nobody"))


def test_links_of_the_first_release_hold_labels_and_still_open(visit, dataset):
    recunc.run(
        dataset, "puresvd", "score", protocol="leave-one-out", params={"feedback": "ratings"}
    )
    link = {"model": "PureSVD", "estimator": "Model score", "protocol": "Leave one out"}
    link |= {"puresvd.feedback": "Ratings", "ap": "AP undivided", "withhold": "Uncertain users"}
    said = words(visit("decide", **link, precision="1"))
    assert "PureSVD · Model score (feedback ratings) on planted. Leave one out" in said
    assert "not followed" not in said


def test_k_the_split_seed_and_a_switch_are_in_the_sidebar(visit, dataset, monkeypatch):
    class Switched(ItemKNNSettings):
        loud: bool = later(False, description="A true or false setting.")

    monkeypatch.setattr(ItemKNN, "settings_type", Switched)
    recunc.run(dataset, k=3, seed=2, split_seed=1, params={"loud": True})
    app = visit("users", k="3", seed="2", split_seed="1", **{"itemknn.loud": "true"})
    assert (len(listed(app)[0]), app.toggle("itemknn.loud").value) == (3, True)


def test_an_outdated_run_still_opens_and_is_marked(visit, result, monkeypatch):
    monkeypatch.setattr(ItemKNN, "revision", 2)
    said = words(visit("overview"))
    assert ("This run is outdated" in said, "(outdated) on planted" in said) == (
        True,
        True,
    )


def test_a_jobs_states_as_the_pages_show_them(visit, result, monkeypatch):
    app = visit("runs", runs_view="Tuning")
    press(app, "Start tuning")
    assert "Queued" in words(visit("runs"))
    monkeypatch.setattr("recunc_core.jobs.queue._worker_lives", lambda store: True)
    (job,) = list_jobs(store())
    job.state, job.stage = "running", "Tuning"
    job.save()
    for app in (visit("runs"), visit("runs", runs_view="Tuning", trials="50")):
        assert "Queued" not in words(app)
        assert [b.label for b in app.button if b.label.endswith(("tuning", "Cancel"))] == ["Cancel"]
    job.end("cancelled")
    assert "Cancelled" in words(visit("runs"))


def test_a_dataset_can_be_deleted_with_all_that_came_of_it(visit, result):
    app = visit("data")
    press(app, "Delete for good")
    assert ([d.name for d in list_datasets(store())], list_records(store())) == (["sample"], [])


def test_one_button_queues_the_missing_methods(visit, result):
    app = visit("compare")
    press(app, "Queue more methods")
    assert len(list_jobs(store())) == 8
    app.run()
    assert not [button for button in app.button if button.label.startswith("Queue")]


def test_a_users_page_shows_the_runs_own_list_and_its_cause(visit, result):
    app = visit("users", user="u7")
    assert listed(app) == [result.recommend("u7")["title"].tolist()]
    assert result.explain("u7").attrs["summary"] in words(app)
    assert listed(app, "badge \\w+")[0] == [
        f"{b} uncertainty" for b in result.recommend("u7")["badge"]
    ]


def test_a_long_history_is_whole_and_starts_with_its_hidden_items(visit, frame):
    long = pd.DataFrame({"user": "heavy", "item": [f"i{n}" for n in range(700)]})
    recunc.run(recunc.load(pd.concat([frame[["user", "item"]], long]), name="planted"), "popular")
    app = visit("users", model="popular", user="heavy", user_view="History")
    parts = app.dataframe[0].value["Part"]
    assert (len(parts), set(parts[:140]), "Hidden" in set(parts[140:])) == (700, {"Hidden"}, False)


def test_items_that_share_a_title_can_be_told_apart(visit, frame):
    result = recunc.run(recunc.load(frame.assign(title="Mug"), name="planted"))
    titles = [f"Mug · {item}" for item in result.recommend("u7")["item"]]
    assert listed(visit("users", user="u7")) == [titles]
    assert visit("items").dataframe[-1].value["Item"].is_unique
    assert titles[0] in result.report(users=["u7"])


def test_a_list_is_ordered_by_chance_and_its_text_stays_text(visit, frame):
    result = recunc.run(recunc.load(frame.assign(title="<b>" + frame["item"]), name="planted"))
    titles = result.recommend("u7", order="chance")["title"].str.replace("<b>", "&lt;b&gt;")
    app = visit("users", user="u7", order="chance", place="3")
    assert listed(app) == [titles.tolist()]
    assert result.recommend("u7", "chance")["title"][2] in [text.value for text in app.text]


def test_another_method_shows_the_same_user_and_is_compared_with_other_lists(
    visit, dataset, result
):
    for method in (("itemknn", "score"), ("puresvd", "calibrated")):
        recunc.run(dataset, *method)
    app = visit("users", user_view="Two methods")
    user, (own, other) = app.text_input("user").value, listed(app)
    assert own != other
    assert app.selectbox("model").select("puresvd").run().text_input("user").value == user


def test_jumping_to_the_most_certain_user(visit, result):
    app = visit("users")
    press(app, "Most certain")
    assert app.text_input("user").value == result.users().nsmallest(1, "uncertainty")["user"].item()


def test_badges_are_grey_unless_the_estimator_is_informative(visit, dataset, result):
    assert listed(visit("users"), "badge grey") == [[]]
    assert recunc.run(dataset, "itemknn", "rating-variance").metrics()["verdict"] != "informative"
    app = visit("users", estimator="rating-variance")
    assert len(listed(app, "badge grey")[0]) == 10
    assert "The badges are grey because" in words(app)
    assert "a whole list has one badge" in words(app)


def test_decide_promises_or_refuses_and_refits(visit, result):
    assert "With 90% confidence, at least 10%" in words(visit("decide", precision="10"))
    assert "No threshold meets" in words(visit("decide", precision="95"))
    app = visit("decide", appetite="1.0")
    novelty = [each.novelty for each in result.record.tradeoffs if each.appetite in (0, 1)]
    assert labelled(app.metric, "Novelty").value == "{1:.2f} ({0:.2f})".format(*novelty)
    press(app, "Refit on everything")
    assert labelled(work_off(app).get("download_button"), "Download lists to deploy")


def test_a_run_damaged_or_deleted_on_screen_can_be_made_again(visit, result):
    app = visit("users")
    (store().entries("runs")[0].path / "run.npz").write_bytes(b"cut")
    press(app.run(), "Rebuild")
    assert len(listed(work_off(app))[0]) == 10
    store().entries("models")[0].delete()
    why = visit("users", user_view="What if")
    press(why, "Train it again")
    assert "what an item adds to the score" in words(work_off(why))
    clear_rebuildable(store())
    assert "no results yet" in words(app.run())


def test_importing_with_corrected_columns(visit, dataset):
    app = visit("data", data_view="Import")
    rows = "".join(f"{n % 7};{n % 5};{n}\n" for n in range(30))
    app.file_uploader[0].upload("shop.csv", f"who;what;note\n{rows}".encode()).run()
    labelled(app.selectbox, "User column").select("what").run()
    labelled(app.selectbox, "Item column").select("who").run()
    press(app, "Import")
    assert app.selectbox("dataset").value == "shop"
    assert [metric.value for metric in app.metric][:3] == ["5", "7", "30"]


def test_a_failed_import_names_the_cause_and_stores_nothing(visit, dataset):
    app = visit("data", data_view="Import")
    before = list_datasets(store())
    app.file_uploader[0].upload("bad.csv", "user,item,rating\na,b,4\nc,d,—\n".encode()).run()
    press(app, "Import")
    assert "—" in words(app)
    assert list_datasets(store()) == before


def test_server_paths_can_be_switched_off(visit, dataset, monkeypatch, tmp_path):
    def path_boxes(**link):
        return [box for box in visit("data", **link).text_input if "path" in box.label]

    assert path_boxes(data_view="Import")
    monkeypatch.setenv("RECUNC_PATHS", "off")
    assert not path_boxes(data_view="Import") + path_boxes(data_view="Your recommender")
    (tmp_path / "secret.csv").write_text("user,item\na,b\n")
    assert "not available here" in words(visit("overview", dataset=str(tmp_path / "secret.csv")))


def test_outside_lists_become_a_model_on_every_page(visit, result):
    app = visit("data", data_view="Your recommender")
    lists = pd.concat([result.lists(), pd.DataFrame({"user": ["ghost"], "item": "i1", "score": 1})])
    content = lists[["user", "item", "score"]].to_csv(index=False).encode()
    app.file_uploader[0].upload("production.csv", content).run()
    press(app, "Import and evaluate")
    worker.main()
    said = words(visit("overview", model="external"))
    assert "production · Calibrated chance on planted" in said
    assert "1 list rows with an unknown user" in said
    for number in range(1, 4):  # a link without the lists' name goes on opening the first
        recunc.run(
            "planted", lists=result.lists()[["user", "item"]][: 300 * number], estimator="score"
        )
    assert "production · Calibrated chance" in words(visit("overview", model="external"))
    assert set(visit("compare", view="Accuracy").dataframe[0].value["Users scored"]) == {
        30,
        60,
        90,
        200,
    }
    for page in ("users", "decide", "compare", "runs"):
        assert FAILURE not in words(visit(page, model="external"))


def test_tuned_settings_are_one_click_from_a_run(visit, dataset, result):
    app = visit("runs", runs_view="Tuning")
    labelled(app.number_input, "Trials").set_value(6).run()
    press(app, "Start tuning")
    press(work_off(app), "Train with the best settings")
    worker.main()
    best = recunc.tune(dataset, "itemknn", trials=6).best_params
    assert list_records(store())[-1].spec.settings == best
    assert app.number_input("itemknn.shrink").value == best["shrink"]


def test_papers_shows_the_published_figures_alone_and_then_ours(visit, dataset):
    assert len(visit("papers").get("plotly_chart")) == 2
    app = visit("papers", paper="bernardis", seeds="1")
    assert app.dataframe[0].value["Source"].tolist() == ["Published"]
    press(app, "Run this paper's grid")
    claims, accuracy, _ = (table.value for table in work_off(app).dataframe)
    assert (len(claims), accuracy["Source"].tolist()) == (4, ["Published", "Ours"])
    assert len(app.get("plotly_chart")) == 3
    assert "not one of the paper's datasets" in words(app)


def test_switching_dataset_forgets_the_user(visit, frame, result):
    recunc.run(recunc.load(frame.assign(user="other-" + frame["user"]), name="other"))
    app = visit("users", user="u7")
    assert "User other-" in words(app.selectbox("dataset").select("other").run())


def test_history_calls_a_borrowed_validation_item_training_where_it_is(visit, dataset):
    recunc.run(dataset, "itemknn", "score", protocol="leave-one-out")
    app = visit("users", protocol="leave-one-out", estimator="score", user_view="History")
    assert set(app.dataframe[0].value["Part"]) == {"Training", "Hidden"}
