import numpy as np
import pandas as pd
import pytest
from scipy.stats import sem, t, ttest_rel
from sklearn.metrics import label_ranking_average_precision_score, recall_score

import recunc_core as recunc
from recunc_core import RecuncError
from recunc_core.evaluation.metrics import Measures, risk_curve
from recunc_core.models.itemknn import ItemKNN
from recunc_core.uncertainty.estimators import GAMMA, fit_head
from tests.planted import pairs


def test_a_worked_example():
    hits = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]], bool)
    uncertainty = np.array([[3, 1, 5], [4, 2, np.nan], [6, 7, 8]])
    found = Measures.of(hits, np.array([4, 1, 2]), uncertainty, coverage=1)
    assert found.recall == pytest.approx((1 / 4 + 1) / 3)
    assert found.mrr == pytest.approx((1 / 2 + 1) / 3)
    assert found.aurc == pytest.approx(
        np.mean([0, 1 / 2, 2 / 3, 2 / 4, 3 / 5, 4 / 6, 5 / 7, 6 / 8])
    )
    assert found.best_aurc == pytest.approx(
        np.mean([0, 0, 1 / 3, 2 / 4, 3 / 5, 4 / 6, 5 / 7, 6 / 8])
    )
    assert found.uri == pytest.approx((2 / np.sqrt(8 / 3) - 1) / 2)


def test_equal_uncertainties_gain_nothing_from_their_order():
    assert risk_curve(np.zeros(4), np.array([0, 0, 1, 1], bool)).tolist() == [0.5] * 4


def test_metrics_agree_with_scikit_learn(dataset):
    result = recunc.run(dataset, "itemknn", "user-support", protocol="leave-one-out")
    figures, lists = result.metrics(), result.lists()
    test = recunc.split(dataset, protocol="leave-one-out")["test"]
    found = [pair in pairs(lists) for pair in pairs(test)]
    assert figures["recall"] == pytest.approx(recall_score([True] * len(found), found))
    hits = lists["hit"].dropna().to_numpy(bool).reshape(-1, 10)
    with_hit = hits[hits.any(axis=1)]
    mrr = label_ranking_average_precision_score(
        with_hit, np.tile(-np.arange(10), (len(with_hit), 1))
    )
    assert figures["mrr"] == pytest.approx(mrr * len(with_hit) / len(hits))
    assert figures["coverage"] == lists["item"].nunique() / dataset.items
    assert figures["uri"] is None


def test_resampling_is_the_variance_over_fits_to_four_fifths(dataset, monkeypatch):
    plain = recunc.run(dataset, "itemknn", "score")
    fit, scores = ItemKNN.fit, []

    def spy(settings, training):
        (fitted,) = fit(settings, training)
        assert training.matrix.nnz == pytest.approx(0.8 * plain.split.training().nnz, abs=1)
        assert training.matrix.multiply(plain.split.training()).nnz == training.matrix.nnz
        scores.append(ItemKNN(settings, training.matrix, fitted.arrays).score(np.arange(200)))
        return [fitted]

    monkeypatch.setattr(ItemKNN, "fit", spy)
    lists = recunc.run(dataset, "itemknn", "resampling").run.lists
    assert len(scores) == 5
    assert (lists.items == plain.run.lists.items).all()
    expected = np.take_along_axis(np.var(scores, axis=0), lists.items, 1)
    np.testing.assert_allclose(lists.uncertainty, expected, rtol=1e-3)


def test_the_learned_head_ends_where_its_loss_is_flat():
    group = np.repeat([0.0, 1.0], 50)
    errors = np.where(group, 0.4, 0.02)
    s = fit_head(group[:, None], errors)(np.array([[0.0], [1.0]]))
    assert [0.02, 0.4] / np.exp(s) == pytest.approx(0.5 + 2 * GAMMA * s, abs=1e-3)


@pytest.mark.parametrize("estimator", ["resampling", "learned-variance"])
def test_estimators_that_train_give_final_lists_and_refuse_a_horizon(dataset, estimator):
    result = recunc.run(dataset, "puresvd", estimator)
    assert result.lists(final=True)["uncertainty"].min() > 0
    with pytest.raises(RecuncError, match="only for the run's own lists"):
        result.what_if("u1")
    with pytest.raises(RecuncError, match="needs one split"):
        recunc.run(dataset, "puresvd", estimator, horizon="7d")


def test_seeds_pool_into_a_mean_an_interval_and_a_paired_test(dataset):
    runs = [recunc.run(dataset, "itemknn", name, seeds=3) for name in ("item-support", "score")]
    first, second = ([result.metrics()["aurc"] for result in seeds] for seeds in runs)
    row = recunc.compare(runs).query("measure == 'aurc'").iloc[1]
    test = ttest_rel(second, first)
    assert (row["low"], row["high"], row["p"]) == pytest.approx(
        (*test.confidence_interval(), test.pvalue)
    )
    assert (row["mean_low"], row["mean_high"]) == pytest.approx(
        t.interval(0.95, 2, np.mean(second), sem(second))
    )
    with pytest.raises(RecuncError, match="different seeds"):
        recunc.compare([runs[0], runs[1][:2]])

    charts = recunc.charts(runs)
    assert [len(chart.data) for chart in charts.values()] == [2, 2, 3]
    bins = np.mean([result.metrics()["bins"] for result in runs[1]], axis=0)
    assert charts["bins"].data[1].y == pytest.approx(bins)
    with pytest.raises(RecuncError, match="same data, protocol and k"):
        recunc.charts([runs, recunc.run(dataset, "itemknn", "score", k=5)])
    with pytest.raises(RecuncError, match="list of the results"):
        recunc.charts(["sample"])


def test_exported_tables_keep_text_as_text():
    table = pd.DataFrame(
        {"my_name": ["a|b \\input{x} 5%\n<i>", None], "n": [1, 2], "x": [0.12345, np.nan]}
    )
    assert recunc.to_markdown(table).splitlines() == [
        r"| my\_name | n | x |",
        "| --- | --- | --- |",
        r"| a\|b \\input{x} 5% \<i\> | 1 | 0.123 |",
        "|  | 2 |  |",
    ]
    lines = recunc.to_latex(table, digits=1).splitlines()
    assert lines[0] == r"\begin{tabular}{lrr}"
    assert lines[4].startswith(r"a\textbar{}b \textbackslash{}input\{x\} 5\% \textless{}i")
    assert lines[4].endswith(r"& 1 & 0.1 \\")
