"""A user's own recommender, as an object and as dated files; and results in a notebook."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import CosineRecommender

import recunc_core as recunc
from recunc_core import RecuncError
from tests.planted import pairs
from tests.shops import hits_in, week
from tests.shortcuts import store

SEEN = "had seen the answers"


def als(factors=6):
    return AlternatingLeastSquares(factors, 5, iterations=5, random_state=0, use_gpu=False)


class Latest:
    """Recommends by the times of the events."""

    def fit(self, user_items, events):
        self.order = events.groupby("column")["time"].max().sort_values().index.to_numpy()[::-1]

    def recommend(self, users, user_items, N, filter_already_liked_items):  # noqa: N803
        items = np.tile(self.order[:N], (len(users), 1))
        return items, -np.ones_like(items).cumsum(axis=1)


@pytest.mark.slow
def test_an_implicit_model_gets_chances_that_come_true_and_is_never_stale(forecast, cache):
    model = als()
    figures = forecast(model).metrics()
    windows = pd.DataFrame(figures["windows"])
    assert 0.8 < windows["said"].sum() / windows["happened"].sum() < 1.25
    assert (figures["precision"] > figures["baselines"]["popular"], figures["warnings"]) == (
        True,
        [],
    )
    assert model.user_factors is None
    assert forecast(model).metrics() == figures | {"cached": True}
    model.factors = 2
    assert forecast(model).metrics()["precision"] != figures["precision"]
    assert {file.suffix for file in (cache / "lists").rglob("*.*")} == {".npz", ".json"}


@pytest.mark.parametrize("protocol", ["holdout", "leave-one-out", "temporal"])
@pytest.mark.parametrize("make", [als, CosineRecommender, Latest])
def test_an_object_runs_under_every_protocol(dataset, protocol, make):
    result = recunc.run(dataset, make(), "score", protocol=protocol)
    parts, lists = recunc.split(dataset, protocol=protocol), result.lists()
    assert not pairs(lists) & (pairs(parts["train"]) | pairs(parts["validation"]))
    assert lists["hit"].sum() == len(pairs(lists) & pairs(parts["test"])) > 0
    assert result.metrics()["notes"].keys() <= {
        "users with held-out items but no list",
        "lists shorter than 10",
    }
    assert make.__name__.replace("als", "Alternating") in result._repr_html_()


def test_a_model_that_breaks_the_protocol_is_told_so(dataset):
    class Flat(Latest):
        def recommend(self, users, user_items, **options):
            return [1, 2, 3]

    with pytest.raises(RecuncError, match="must return column numbers and scores"):
        recunc.run(dataset, Flat())
    with pytest.raises(RecuncError, match="methods fit and recommend"):
        recunc.run(dataset, object())


def test_scores_of_nan_are_counted_or_refused(forecast):
    class Diverged(Latest):
        def __init__(self, every):
            self.every = every

        def recommend(self, users, user_items, **options):
            items, scores = super().recommend(users, user_items, **options)
            return items, np.where(users[:, None] % self.every == 0, np.nan, scores)

    with pytest.warns(UserWarning, match="scores are NaN in"):
        figures = forecast(Diverged(2), until=week(5)).metrics()
    assert figures["notes"]["lists with NaN scores"] > figures["forecast"]["recipients"]
    with pytest.raises(RecuncError, match=r"scores are NaN in .* Nothing is left"):
        forecast(Diverged(1))


@pytest.fixture
def history(log):
    """Each Monday, for some users, their own commonest items: no scores, and uneven lengths."""

    def lists(number):
        past = log[(log["time"] < week(number)) & (log["user"].str[-1] != "0")]
        counts = past.groupby(["user", "item"]).size().sort_values(ascending=False, kind="stable")
        return (
            counts.groupby("user").head(6).reset_index()[["user", "item"]].assign(date=week(number))
        )

    return pd.concat(map(lists, range(2, 9)))


def test_dated_lists_are_the_windows_and_new_ones_get_chances(forecast, history, log, tmp_path):
    past, new = history[history["date"] < week(8)], history[history["date"] == week(8)]
    past.to_csv(tmp_path / "sent.csv", index=False)
    result = forecast(None, lists=tmp_path / "sent.csv")
    windows = pd.DataFrame(result.metrics()["windows"]).set_index("start")
    last = past[past["date"] == week(7)].assign(**{"from": week(7), "until": week(8)})
    assert windows.loc[week(7), ["shown", "happened"]].tolist() == [len(last), hits_in(last, log)]
    assert 0.8 < windows["said"].sum() / windows["happened"].sum() < 1.25
    assert SEEN not in result.verdict()
    with pytest.raises(RecuncError, match="have their outcome already"):
        result.lists(final=True)

    with pytest.warns(UserWarning, match="learnt from the earlier lists 'sent'"):
        joined = forecast(None, lists=new.drop(columns="date")).lists(final=True)
    assert (pairs(joined), set(joined["from"])) == (pairs(new), {week(8)})
    for lists in (history, [past, new]):
        pd.testing.assert_frame_equal(forecast(None, lists=lists).lists(final=True), joined)


def test_new_lists_without_a_history_say_what_is_missing(forecast, history):
    forecast(Latest(), until=week(5))  # its lists are no history of another system's
    with pytest.raises(RecuncError, match="no earlier ones to learn"):
        forecast(None, lists=history[["user", "item"]])


def test_lists_that_have_seen_the_answers_get_a_warning_with_its_evidence(forecast, log):
    dates = [week(number) for number in range(2, 8)]
    bought = pd.concat(log[log["time"] >= date][:900].assign(date=date) for date in dates)
    (warning,) = forecast(None, lists=bought[["user", "item", "date"]]).metrics()["warnings"]
    assert SEEN in warning
    assert "rows name a user that the log has only after their date" in warning


def test_lists_for_another_split_or_with_the_test_pairs_get_a_warning(dataset):
    def warnings(lists):
        return recunc.run(dataset, lists=lists[["user", "item"]], estimator="score").metrics()[
            "warnings"
        ]

    own, other = (recunc.run(dataset, "puresvd", "score", seed=seed).lists() for seed in (0, 1))
    assert warnings(own) == []
    assert "another split or seed" in warnings(other)[0]
    assert SEEN in warnings(recunc.split(dataset)["test"])[0]


def test_a_failed_import_of_lists_leaves_nothing_behind(dataset, frame):
    new = frame[:40].assign(user="newcomer")
    with pytest.raises(RecuncError, match="original ids"):
        recunc.run(dataset, lists=pd.DataFrame({"user": [1], "item": [2]}), heldout=new)
    assert (len(store().entries("datasets")), store().entries("heldout")) == (1, [])


@pytest.mark.usefixtures("shared_pools")
def test_a_result_shows_itself_and_gives_its_charts_and_tables(forecast, dataset):
    for result in (forecast(), recunc.run(dataset, "mf", params={"epochs": 5})):
        assert result.verdict().split(".")[0] in result._repr_html_().replace("&#39;", "'")
        assert all(
            isinstance(figure, go.Figure) and figure.data for figure in result.charts().values()
        )
        accuracy = result.tables()["Accuracy"]
        assert accuracy[["MAP@10", "Users scored"]].iloc[0].tolist() == [
            result.metrics()["map"][-1],
            result.metrics()["scored_users"],
        ]
    assert "How often was it right before?" in forecast().charts()
    assert "Expected hits" in forecast().report()


@pytest.mark.usefixtures("shared_pools")
def test_compare_gives_paired_differences_for_each_seed(dataset, forecast):
    popular, knn = (
        recunc.run(dataset, model, "score", seeds=2) for model in ("popular", "itemknn")
    )
    rows = recunc.compare([popular, knn], by_seed=True).query("measure == 'map'")
    gains = [
        a.metrics()["map"][-1] - b.metrics()["map"][-1] for a, b in zip(knn, popular, strict=True)
    ]
    assert (rows["seed"].tolist(), rows["difference"].tolist()) == ([0, 1], pytest.approx(gains))
    assert (rows["low"] > 0).all()
    with pytest.raises(RecuncError, match="same data, protocol"):
        recunc.compare(knn, by_seed=True)
    over_windows = recunc.compare([forecast("trending"), forecast()]).query(
        "measure == 'precision'"
    )
    assert (over_windows["windows"].item(), over_windows["low"].item() > 0) == (4, True)


def test_own_models_keep_names_that_tell_them_apart(dataset):
    results = [recunc.run(dataset, als(factors), "score") for factors in (2, 6)]
    results += [recunc.run(dataset, als(n), "score", label="Ours") for n in (6, 3)]
    compared = recunc.compare(results).drop_duplicates("method")
    assert "(factors 2, regularization 5, iterations 5" in compared["against"].iloc[0]
    tags = [name[-6:] for name in compared["method"][1:]]
    assert [name[:4] for name in compared["method"]] == ["Alte", "Ours", "Ours"]
    tables = results[0].tables()
    for names in (tables["Accuracy"]["Lists"], tables["User by user"]["Method"]):
        assert {name[-6:] for name in names if name.startswith("Ours")} == set(tags)
    with pytest.raises(RecuncError, match="label names your own model"):
        recunc.run(dataset, "itemknn", label="Ours")


@pytest.mark.slow
def test_an_own_model_has_an_ensemble_and_is_tuned_under_a_horizon(forecast, log):
    assert (
        forecast(als(), estimator="ensemble", params={"members": 2}).lists()["uncertainty"].max()
        > 0
    )
    assert recunc.tune(log, als(), trials=2, horizon="7d", windows=4).best_value > 0


def test_tuning_passes_over_a_window_with_closed_days(log):
    def value(**options):
        return recunc.tune(log, "itemknn", trials=1, horizon="7d", **options).best_value

    assert value(windows=2, closed=week(5)[:10]) == value(windows=3) != value(windows=2)
