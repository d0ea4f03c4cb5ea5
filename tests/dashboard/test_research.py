import recunc_core as recunc
from recunc_core.jobs.queue import list_jobs
from tests.shortcuts import store


def table_with(app, column):
    return next(each.value for each in app.dataframe if column in each.value)


def press(app, label):
    next(button for button in app.button if label in button.label).click().run()
    assert not app.exception


def test_correlations_shows_each_estimator_on_both_footings(dataset, visit):
    result = recunc.run(dataset, "itemknn", "score")
    app = visit("correlations", estimator="score")
    assert table_with(app, "Leave five out")["Leave five out"].tolist() == ["Not run"]
    press(app, "Queue 1 missing run")
    five = recunc.run(dataset, "itemknn", "score", protocol="leave-five-out")
    assert [job.request.spec for job in list_jobs(store()) if job.is_active][-1] == five.spec
    row = table_with(visit("correlations", estimator="score"), "Leave five out").iloc[0]
    for column, each in (("Random holdout", result), ("Leave five out", five)):
        assert row[column].startswith(f"{each.metrics()['user_spearman']:.2f}")


def test_uncertainty_has_the_measures_and_the_best_possible_curve(dataset, visit):
    result = recunc.run(dataset, "itemknn", "score")
    app = visit("uncertainty", estimator="score")
    assert table_with(app, "AURC")["AURC"].item() == result.metrics()["aurc"]
    assert any("Best possible" in chart.proto.spec for chart in app.get("plotly_chart"))
