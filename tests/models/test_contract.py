"""What every model must do. A new line in the registry inherits all of it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from recunc_core.arrays import NO_ITEM
from recunc_core.data.history import BacktestRules, History
from recunc_core.data.reading.options import GUESS_EVERYTHING
from recunc_core.data.times import DAY, Rolling
from recunc_core.models.base import (
    Ability,
    Model,
    Span,
    Training,
)
from recunc_core.models.fold_in import FoldIn
from recunc_core.models.linear import LinearModel
from recunc_core.models.registry import MODELS
from tests.planted import QUICK, planted
from tests.shortcuts import read_events, store

TRAINED = [name for name, model in MODELS.items() if name != "external" and not model.needs_horizon]
pytestmark = pytest.mark.parametrize("name", [name for name in MODELS if name != "external"])


def fit(name, train, member=0, history=None, **changes):
    kind = MODELS[name]
    settings = kind.settings_type(**QUICK.get(name, {}) | changes)
    (fitted,) = kind.fit(settings, Training(train, (member,), history=history))
    return kind(settings, train, fitted.arrays, history=history)


@cache
def fitted_on(name, split):
    return fit(name, split.training())


def fit_to_log(name, log, **changes):
    """Models that read times get the log's history; the others get its matrix alone."""
    events = read_events(log, GUESS_EVERYTHING)
    rules = BacktestRules(Rolling(horizon=14 * DAY))
    history = History.of(events, int(events.times.max()) + 1, rules, {})
    needed = history if MODELS[name].needs_horizon else None
    return fit(name, history.data.matrix, history=needed, **changes), history.data


@cache
def fitted_to_planted(name):
    return fit_to_log(name, planted())


@pytest.fixture
def model(name):
    return fitted_to_planted(name)[0]


@pytest.fixture
def ids(name):
    return fitted_to_planted(name)[1]


@pytest.fixture
def users(model):
    return np.arange(model.train.shape[0])


def tastes(ids):
    return ids.str[1:].astype(int).to_numpy() % 4


def test_it_finds_planted_tastes_or_follows_its_simple_rule(name, model, ids, users, frame):
    if not model.is_baseline:
        items = model.top_k(users, model.train, 5).items
        # One item in four is of a user's taste.
        assert (tastes(ids.item_ids)[items] == tastes(ids.user_ids)[:, None]).mean() > 0.6
        return
    ages = pd.to_timedelta(frame["timestamp"].max() - frame["timestamp"], "s") / pd.Timedelta("14D")
    weights = {"popular": 1, "trending": ages <= 1, "buy-again": 0.5 ** (ages / 4)}[name]
    counted = frame.assign(weight=weights)
    if name == "buy-again":
        counted = counted[counted["user"] == ids.user_ids[3]]
    expected = counted.groupby("item")["weight"].sum().reindex(ids.item_ids, fill_value=0)
    np.testing.assert_allclose(model.score(np.array([3]))[0], expected, rtol=1e-5)


@pytest.mark.parametrize("with_stock", [False, True])
def test_lists_are_the_best_unseen_items_in_stock(model, users, with_stock):
    in_stock = np.arange(model.train.shape[1]) % 3 > 0
    lists = model.top_k(users, model.train, 10, in_stock=in_stock if with_stock else None)
    scores = np.where(model.train.toarray() > 0, -np.inf, model.score(users))
    if with_stock:
        scores[:, ~in_stock] = -np.inf
    np.testing.assert_allclose(lists.scores, -np.sort(-scores)[:, :10], atol=1e-4)
    np.testing.assert_allclose(lists.scores, np.take_along_axis(scores, lists.items, 1), atol=1e-4)
    assert all(len(set(items)) == 10 for items in lists.items)


def test_one_seed_gives_one_result(name, model, users, frame):
    again, _ = fit_to_log(name, frame)
    assert (again.score(users) == model.score(users)).all()


def test_members_differ_and_score_single_pairs(name, model, users):
    if Ability.SEED not in model.can:
        pytest.skip("this model makes no ensemble")
    assert not np.allclose(fit(name, model.train, member=1).score(users), model.score(users))
    lists = model.top_k(users, model.train, 10)
    np.testing.assert_allclose(model.score_pairs(users, lists.items), lists.scores, atol=1e-4)


def test_stored_arrays_give_the_same_scores(model, users):
    entry = store().entry("models", "contract")
    entry.write({}, model=model.arrays)
    arrays = entry.arrays("model")
    restored = type(model)(model.settings, model.train, arrays, history=model.history)
    assert (restored.score(users) == model.score(users)).all()


def test_tiny_data_and_a_user_with_every_item_give_short_lists(name):
    owned = np.random.default_rng(0).random((10, 10)) < 0.4
    owned[0] = owned[:, 0] = True
    owned[1] = np.arange(10) < 7
    owned[1:, 9] = False
    user, item = owned.nonzero()
    log = pd.DataFrame({"user": user, "item": item, "timestamp": 1_600_000_000 + 86_400 * item})
    wide = {"dimensions": 128} if "dimensions" in QUICK.get(name, {}) else {}
    model, _ = fit_to_log(name, log, **wide)
    assert (model.train.toarray() == owned).all()
    lists = model.top_k(np.arange(10), model.train, 10)
    assert lists.listed.sum(axis=1).tolist() == (~owned).sum(axis=1).tolist()
    assert (lists.items[1, 3:] == NO_ITEM).all()
    assert np.isfinite(lists.scores[lists.listed]).all()


def test_a_fold_in_ranks_as_the_model_does_and_its_contributions_add_up(model):
    if not model.folds_in:
        pytest.skip("this model scores only the users that it was trained on")
    fold_in = FoldIn.from_arrays(model.fold_in().to_arrays())
    users = np.arange(40)
    scores = fold_in.score(model.train[users])
    assert np.corrcoef(scores.ravel(), model.score(users).ravel())[0, 1] > 0.8
    if isinstance(model, LinearModel):
        np.testing.assert_allclose(scores, model.score(users), atol=1e-4)
    parts = fold_in.contributions(model.train[[3]], np.array([40, 41]))
    assert len(parts) == model.train[[3]].nnz
    np.testing.assert_allclose(parts.sum(axis=0), scores[3, [40, 41]], atol=1e-4)


def test_each_declared_ability_has_its_methods(model):
    methods = {
        Ability.SEED: "averaged_with",
        Ability.VECTORS: "vectors",
        Ability.DROPOUT: "draws",
        Ability.POSTERIOR: "draws",
        Ability.SIMILARITY: "self_scores",
        Ability.OWN_UNCERTAINTY: "own_uncertainty",
    }
    for ability in model.can:
        assert getattr(type(model), methods[ability]) is not getattr(Model, methods[ability])


def test_parameters_have_help_and_tuning_starts_inside_its_ranges(name):
    kind = MODELS[name]
    assert all(field.description for field in kind.settings_type.model_fields.values())
    for parameter, choices in kind.search_space.items():
        default = getattr(kind.settings_type(), parameter)
        ends = choices[:2] if isinstance(choices, Span) else choices
        assert ends[0] <= default <= ends[-1]
        for value in ends:
            assert getattr(kind.settings_type(**{parameter: value}), parameter) == value
