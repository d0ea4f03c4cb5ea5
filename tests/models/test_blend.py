"""The parts of the blend: its trees, its tastes, and taking users a block at a time."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import recunc_core as recunc
from recunc_core.data.history import BacktestRules, History
from recunc_core.data.times import DAY, Rolling
from recunc_core.shop.forecast.blend import SOURCES, BlendSettings, Retriever, Trees
from tests.shops import shop_log


def history_of(log, repeats=False):
    events = recunc.load(log).events()
    rules = BacktestRules(Rolling(horizon=7 * DAY, repeats=repeats))
    return History.of(events, int(events.times.max()) + 1, rules, {})


def test_the_trees_learn_an_interaction_as_well_as_scikit_learns():
    random = np.random.default_rng(0)
    table = random.normal(size=(6, 12_000)).astype(np.float32)
    table[5] = 1
    hits = random.random(12_000) < expit(table[0] + 2 * (table[1] > 0) * (table[2] > 0) - 2)
    known, unseen = slice(8_000), slice(8_000, None)
    trees = Trees.fit(table[:, known], hits[known], BlendSettings(leaves=16), seed=0)
    ours = trees.log_odds(table[:, unseen])
    theirs = HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=8, early_stopping=False)
    theirs = theirs.fit(table.T[known], hits[known]).predict_proba(table.T[unseen])[:, 1]
    assert log_loss(hits[unseen], expit(ours)) < 1.01 * log_loss(hits[unseen], theirs)


@pytest.mark.parametrize("repeats", [False, True])
def test_a_users_candidates_do_not_depend_on_who_else_is_asked_for(repeats):
    history, some = history_of(shop_log(6), repeats), np.array([41, 3, 200])
    retriever = Retriever.of(history, 8)
    everybody = retriever.retrieve(history, np.arange(history.data.shape[0]), 10)
    few = retriever.retrieve(history, some, 10)
    theirs = np.concatenate([np.flatnonzero(everybody.rows == user) for user in some])
    np.testing.assert_array_equal(few.items, everybody.items[theirs])
    np.testing.assert_allclose(few.table, everybody.table[:, theirs], rtol=1e-3, atol=1e-4)
    is_owned = history.owned[everybody.rows, everybody.items] > 0
    assert is_owned.any() == repeats
    assert not is_owned[everybody.table[SOURCES - 1] < 10].any()


def test_tastes_point_to_what_a_users_like_take_now():
    """Two groups have always had their own items. Each has just moved on to a new one."""
    random = np.random.default_rng(0)
    rows = [
        (user, f"old{user % 2}-{item}", "2024-01-01")
        for user in range(200)
        for item in random.choice(12, 6, replace=False)
    ] + [(user, f"new{user % 2}", "2024-03-01") for user in range(20, 200)]
    history = history_of(pd.DataFrame(rows, columns=["user", "item", "time"]))
    tastes = Retriever.of(history, 4).tastes
    scores, _ = tastes.scores(history.recency_of(np.arange(20)))["current"]
    best = history.data.item_ids[tastes.items[scores.argmax(axis=1)]]
    assert best.tolist() == ["new0", "new1"] * 10
