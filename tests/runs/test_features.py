"""The registry of features."""

import numpy as np
import pytest

import recunc_core as recunc
from recunc_core.present.style import method_name
from recunc_core.storage.runs import list_records
from recunc_core.uncertainty.features import FEATURES, Feature
from tests.shops import shop_log
from tests.shortcuts import store


@pytest.mark.parametrize(
    "options", [{}, {"horizon": "7d", "model": "blend", "params": {"trees": 10}}]
)
def test_a_new_or_corrected_feature_never_meets_a_stale_cache(monkeypatch, options):
    log = shop_log(6, items=40)

    def values(compute, version):
        added = Feature(compute, "For a test", "popularity", "item", version=version)
        monkeypatch.setitem(FEATURES, "added", added)
        run = recunc.run(log, **options).run
        assert "added" in run.calibration.splines[0].curves
        return set(run.lists.features["added"])

    assert "added" not in recunc.run(log, **options).run.lists.features
    assert values(lambda pairs: pairs.item_support % 2, 1) == {0, 1}
    assert values(lambda pairs: pairs.item_support % 3, 2) == {0, 1, 2}
    assert ["outdated" in method_name(r) for r in list_records(store())] == [True, True, False]


def test_the_papers_estimators_keep_their_runs_when_a_feature_is_added(dataset, monkeypatch):
    recunc.run(dataset, estimator="eigenvalue")
    added = Feature(lambda pairs: np.ones(pairs.items.shape), "For a test", "score")
    monkeypatch.setitem(FEATURES, "added", added)
    assert recunc.run(dataset, estimator="eigenvalue").metrics()["cached"]
