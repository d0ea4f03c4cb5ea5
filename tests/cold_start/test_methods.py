"""On planted tastes: user u takes mostly the items whose number is u's, modulo 4."""

import numpy as np
import pandas as pd
import pytest

from recunc_core.arrays import Matrix
from recunc_core.errors import TooLittleDataError
from recunc_core.users.audiences import BASES, UserRanker, faded
from recunc_core.users.profiles.gaussian import Gaussian, Profiles, genre_matrix
from recunc_core.users.profiles.model import (
    ANSWERS,
    BOTH,
    PICKS,
    Newcomers,
    ProfileModel,
    likely_kinds,
)

pytestmark = pytest.mark.slow
ITEMS = 400
NO_GENRES = genre_matrix(None, ITEMS)


def population(users, seed):
    """Users also differ in how much they take, which is what sets answers apart from picks."""
    random, items = np.random.default_rng(seed), np.arange(ITEMS)
    own_taste = items % 4 == np.arange(users)[:, None] % 4
    rates = random.lognormal(0, 0.8, (users, 1)) * np.where(own_taste, 30, 3) / (20 + items)
    return Matrix((random.random(rates.shape) < -np.expm1(-rates)).astype(np.float32))


@pytest.fixture(scope="module")
def model():
    return ProfileModel.fit(population(800, 0), NO_GENRES)


@pytest.fixture
def strangers(model):
    return Newcomers(model.ranker, population(500, 1), np.random.default_rng(0))


def each(profiles):
    return (Profiles(items[None], has[None]) for items, has in zip(*profiles, strict=True))


@pytest.mark.parametrize("length", [3, 150])
def test_the_posterior_is_that_of_the_full_covariance(length):
    gaussian = Gaussian.fit(population(300, 0))
    covariance = gaussian.loadings @ gaussian.loadings.T + np.diag(gaussian.noise)
    known, rest = np.arange(length), np.arange(length, ITEMS)
    profile = Profiles.of_one(known[::3], np.delete(known, np.s_[::3]))
    surprise = (known % 3 == 0) - gaussian.mean[known]
    shift = covariance[length:, :length] @ np.linalg.solve(covariance[:length, :length], surprise)
    found = gaussian.expected(gaussian.tastes(profile), rest)[0]
    assert found == pytest.approx(gaussian.mean[rest] + shift, abs=1e-4)


def test_a_bestseller_that_tells_no_tastes_apart_is_not_asked_about():
    matrix = population(800, 0).toarray()
    matrix[:, -5:] = np.random.default_rng(0).random((800, 5)) < 0.7
    fitted = ProfileModel.fit(Matrix(matrix), NO_GENRES)
    nothing = Profiles.of_one([], [])
    assert fitted.ranker.gaussian.by_popularity[0] >= ITEMS - 5
    assert fitted.ranker.gaussian.questions(nothing)[0] < ITEMS - 5
    ours, popular = fitted.curves.mean(axis=0)
    assert ours[0] == popular[0]
    assert ours[3] - ours[0] > 2 * abs(popular[3] - popular[0])


@pytest.mark.parametrize("length", [1, 4, 10])
@pytest.mark.parametrize("kind", [PICKS, ANSWERS])
def test_chances_come_true_for_unseen_users(model, strangers, kind, length):
    users, profiles = strangers.picking(length if kind == PICKS else 0)
    profiles = users.answering(profiles, length - profiles.length)
    items, chances = zip(*(model.recommend(p, 10) for p in each(profiles)), strict=True)
    assert np.sum(chances) / users.have(np.array(items)).sum() == pytest.approx(1, abs=0.1)


def test_picks_are_told_from_answers_in_any_order(model, strangers):
    gaussian = model.ranker.gaussian
    pickers, picks = strangers.picking(3)
    cases = {
        PICKS: picks,
        ANSWERS: strangers.answering(strangers.picking(0)[1], 3),
        BOTH: pickers.answering(picks, 3),
    }
    for kind, profiles in cases.items():
        backwards = Profiles(profiles.items[:100, ::-1], profiles.has[:100, ::-1])
        assert np.mean([likely_kinds(gaussian, p).get(kind, 0) for p in each(backwards)]) > 0.8


def test_a_yes_to_a_question_promises_more_than_the_same_pick(model):
    profile = Profiles.of_one(model.ranker.gaussian.questions(Profiles.of_one([], [])), [])
    picked, asked = (model.recommend(profile, 10, kind=kind)[1].sum() for kind in (PICKS, ANSWERS))
    assert asked > 1.05 * picked


def test_a_stored_model_gives_the_same_list(model):
    profile, allowed = Profiles.of_one([5, 9], [2]), np.arange(ITEMS) < 8
    items, chances = model.recommend(profile, 10, 0.5, allowed)
    assert sorted(items) == [0, 1, 3, 4, 6, 7]
    again = ProfileModel.from_arrays(model.to_arrays()).recommend(profile, 10, 0.5, allowed)
    assert (again[0].tolist(), again[1].tolist()) == (items.tolist(), chances.tolist())


@pytest.mark.parametrize("matrix", [np.ones((5, 9)), np.ones((50, 2)), np.eye(60)])
def test_tiny_data_is_refused(matrix):
    with pytest.raises(TooLittleDataError, match="short profile"):
        ProfileModel.fit(Matrix(matrix), genre_matrix(None, matrix.shape[1]))


def test_an_audience_rests_on_shared_users_or_else_text_or_else_activity():
    history = population(400, 0)
    texts = pd.Index([f"{('red', 'green', 'blue', 'white')[n % 4]} no{n}" for n in range(ITEMS)])
    nobody, some_blue_users = np.zeros(0, int), np.arange(2, 120, 4)
    for its_users, text, basis in ((nobody, "Blue lamp", 2), (some_blue_users, "", 1)):
        scores, bases = UserRanker(history, texts).affinities(its_users, text)
        best = np.argsort(-scores)[:20]
        assert np.mean(best % 4 == 2) >= 0.7
        assert set(bases[best]) == {basis}
    scores, bases = UserRanker(history, texts).affinities(nobody, "Purple lamp")
    assert scores.argmax() == history.sum(axis=1).argmax()
    assert {BASES[basis] for basis in bases} == {"activity"}


def test_old_pairs_count_less():
    weights = faded(Matrix(np.eye(3)), np.array([0, 50, 100]))
    assert weights.data.tolist() == [0.25, 0.5, 1]
