from itertools import product

import recunc_core as recunc
from recunc_core.jobs.queue import list_jobs
from tests.runs.test_researchers import Cooccurrence, shortness
from tests.shortcuts import store


def table_with(app, column):
    return next(each.value for each in app.dataframe if column in each.value)


def press(app, label):
    next(button for button in app.button if label in button.label).click().run()
    assert not app.exception


def test_correlations_shows_each_estimator_on_both_footings(dataset, visit):
    result = recunc.run(dataset, "itemknn", "score")
    app = visit("compare", view="Correlations", estimator="score")
    assert table_with(app, "Leave five out")["Leave five out"].tolist() == ["Not run"]
    press(app, "Queue the missing runs")
    five = recunc.run(dataset, "itemknn", "score", protocol="leave-five-out")
    assert [job.request.spec for job in list_jobs(store()) if job.is_active][-1] == five.spec
    row = table_with(
        visit("compare", view="Correlations", estimator="score"), "Leave five out"
    ).iloc[0]
    for column, each in (("Random holdout", result), ("Leave five out", five)):
        assert row[column].startswith(f"{each.metrics()['user_spearman']:.2f}")


def test_uncertainty_has_the_measures_and_the_best_possible_curve(dataset, visit):
    result = recunc.run(dataset, "itemknn", "score")
    app = visit("compare", estimator="score")
    assert table_with(app, "AURC")["AURC"].item() == result.metrics()["aurc"]
    assert any("Best possible" in chart.proto.spec for chart in app.get("plotly_chart"))


def test_what_python_made_opens_under_its_name(dataset, visit):
    own = recunc.run(dataset, "ease", shortness, label="*Mine*")
    index = recunc.run(dataset, Cooccurrence(), "eigenvalue")
    mixed = recunc.mix([own, index])
    links = {
        "EASE · *Mine*": {"model": "ease", "estimator": "own"},
        "Cooccurrence · Eigenvalue index": {"estimator": "eigenvalue"} | lists_of(index),
        "Mix of EASE + Cooccurrence · Chosen by chance": lists_of(mixed),
    }
    pages = ["overview", "users", "failures", "items", "decide", "compare", "runs"]
    for script, (name, link) in product(pages, links.items()):
        app = visit(script, **link)
        assert not app.error
        assert not [button for button in app.button if button.label == "Train"]
        shown = [each.value for each in app.text] + [t.value.to_csv() for t in app.dataframe]
        assert any(name in text for text in shown)


def lists_of(result):
    return {"model": "external", "external.lists": result.spec.model_settings.lists_key}


def test_the_compared_runs_can_be_mixed(dataset, visit):
    runs = [recunc.run(dataset, model, "score") for model in ("ease", "itemknn")]
    app = visit("compare", view="Accuracy", estimator="score")
    press(app, "Mix them")
    assert (app.selectbox(key="estimator").value, list(app.error)) == ("mixed", [])
    assert [job.request.spec for job in list_jobs(store())][-1] == recunc.mix(runs).spec


def test_the_finished_runs_are_those_of_the_chosen_dataset(dataset, frame, visit):
    recunc.run(recunc.load(frame[:-1], name="other"), "popular", "score")
    assert not visit("runs").dataframe
    assert len(table_with(visit("runs", dataset="other"), "Took")) == 1
