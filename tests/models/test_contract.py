"""What every model must do. A new line in the registry inherits all of it."""

from functools import cache
from itertools import product

import numpy as np
import pytest

from recunc_core.arrays import NO_ITEM, Matrix
from recunc_core.evaluation.metrics import Validator
from recunc_core.models.base import (
    Ability,
    Draws,
    HasUncertainty,
    ScoresItself,
    ScoresPairs,
    Span,
    Training,
)
from recunc_core.models.linear import LinearModel
from recunc_core.models.popular import Popular
from recunc_core.models.registry import MODELS
from tests.planted import QUICK
from tests.shortcuts import store

TRAINED = [name for name, model in MODELS.items() if name != "external" and not model.needs_horizon]
pytestmark = pytest.mark.parametrize("name", TRAINED)


def fit(name, train, member=0, **changes):
    kind = MODELS[name]
    settings = kind.settings_type(**QUICK.get(name, {}) | changes)
    (fitted,) = kind.fit(settings, Training(train, (member,)))
    return kind(settings, train, fitted.arrays)


@cache
def fitted_on(name, split):
    return fit(name, split.training())


@pytest.fixture
def model(name, split):
    return fitted_on(name, split)


@pytest.fixture
def users(split):
    return np.arange(split.test.shape[0])


def test_it_finds_planted_tastes(name, model, split):
    validate = Validator(model.train, split.validation, 1000)
    lead = validate(model) - validate(Popular.on(model.train))
    assert lead == 0 if name == "popular" else lead > 0.1


def test_lists_are_the_best_unseen_items(model, split, users):
    lists = model.top_k(users, split.known, 10)
    scores = np.where(split.known.toarray() > 0, -np.inf, model.score(users))
    np.testing.assert_allclose(lists.scores, -np.sort(-scores)[:, :10], atol=1e-4)
    np.testing.assert_allclose(lists.scores, np.take_along_axis(scores, lists.items, 1), atol=1e-4)
    assert all(len(set(items)) == 10 for items in lists.items)


def test_only_items_in_stock_are_listed_and_lists_are_refilled(model, split, users):
    in_stock = np.arange(split.known.shape[1]) % 3 > 0
    lists = model.top_k(users, split.known, 10, in_stock=in_stock)
    scores = np.where((split.known.toarray() > 0) | ~in_stock, -np.inf, model.score(users))
    assert in_stock[lists.items].all()
    np.testing.assert_allclose(lists.scores, -np.sort(-scores)[:, :10], atol=1e-4)


def test_one_seed_gives_one_result(name, model, users):
    assert (fit(name, model.train).score(users) == model.score(users)).all()


def test_members_differ_and_score_single_pairs(name, model, split, users):
    if Ability.SEED not in model.can:
        pytest.skip("this model has one result")
    assert not np.allclose(fit(name, model.train, member=1).score(users), model.score(users))
    lists = model.top_k(users, split.known, 10)
    np.testing.assert_allclose(model.score_pairs(users, lists.items), lists.scores, atol=1e-4)


def test_stored_arrays_give_the_same_scores(model, users):
    entry = store().entry("models", "contract")
    entry.write({}, model=model.arrays)
    restored = type(model)(model.settings, model.train, entry.arrays("model"))
    assert (restored.score(users) == model.score(users)).all()


def test_tiny_data_and_a_user_with_every_item_give_short_lists(name):
    owned = np.random.default_rng(0).random((10, 10)) < 0.4
    owned[0], owned[1], owned[:, 9] = True, np.arange(10) < 7, np.arange(10) == 0
    train = Matrix(owned.astype(np.float32))
    wide = {"dimensions": 128} if "dimensions" in QUICK.get(name, {}) else {}
    lists = fit(name, train, **wide).top_k(np.arange(10), train, 10)
    assert lists.listed.sum(axis=1).tolist() == (~owned).sum(axis=1).tolist()
    assert (lists.items[1, 3:] == NO_ITEM).all()
    assert np.isfinite(lists.scores[lists.listed]).all()


def test_explanations_cover_the_history_and_exact_ones_add_up(name, model):
    history, weights, exact = model.explain(3, 40)
    assert history.tolist() == model.train[[3]].indices.tolist()
    assert exact == isinstance(model, LinearModel)
    if exact:
        assert weights.sum() == pytest.approx(model.score(np.array([3]))[0, 40], abs=1e-5)
        return
    # Items of one taste have the same remainder by 4, and so should resemble each other most.
    alike, unlike = [], []
    for user, item in product(range(40), range(4)):
        history, weights, _ = model.explain(user, item)
        alike += weights[(history % 4 == item) & (history != item)].tolist()
        unlike += weights[history % 4 != item].tolist()
        assert weights[history == item] == pytest.approx(1, abs=1e-4)
    assert np.mean(alike) > np.mean(unlike) + 0.1


def test_each_declared_ability_has_its_methods(model):
    methods = {
        Ability.SEED: ScoresPairs,
        Ability.DROPOUT: Draws,
        Ability.POSTERIOR: Draws,
        Ability.SIMILARITY: ScoresItself,
        Ability.OWN_UNCERTAINTY: HasUncertainty,
    }
    assert all(isinstance(model, methods[ability]) for ability in model.can)


def test_parameters_have_help_and_tuning_starts_inside_its_ranges(name):
    kind = MODELS[name]
    assert all(field.description for field in kind.settings_type.model_fields.values())
    for parameter, choices in kind.search_space.items():
        default = getattr(kind.settings_type(), parameter)
        ends = choices[:2] if isinstance(choices, Span) else choices
        assert ends[0] <= default <= ends[-1]
        for value in ends:
            assert getattr(kind.settings_type(**{parameter: value}), parameter) == value
