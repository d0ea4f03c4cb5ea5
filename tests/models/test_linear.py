"""The similarity models against their textbook formulas."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

from recunc_core.arrays import Matrix
from recunc_core.models import itemknn
from recunc_core.models.factors import RIDGE
from recunc_core.uncertainty.estimators import eigenvalues
from tests.models.test_contract import fit


def similarity_of(model):
    items = model.train.shape[1]
    if model.name in ("mf", "als"):
        profiles = model.train.toarray().astype(float)
        gram = profiles.T @ profiles + RIDGE * np.eye(items)
        return np.linalg.solve(gram, profiles.T @ model.arrays["users"]) @ model.arrays["items"].T
    one_item_each = Matrix(np.eye(items, dtype=np.float32))
    return type(model)(model.settings, one_item_each, model.arrays).score(np.arange(items))


@pytest.mark.parametrize("ratings", [False, True])
def test_itemknn_keeps_each_targets_best_shrunk_cosines(split, ratings):
    train = split.training(ratings=ratings)
    dense = train.toarray()
    norms = np.linalg.norm(dense, axis=0)
    cosine = dense.T @ dense / (np.outer(norms, norms) + 7)
    np.fill_diagonal(cosine, 0)
    kept = fit("itemknn", train, neighbours=5, shrink=7).similarity.toarray()
    np.testing.assert_allclose(kept[kept > 0], cosine[kept > 0], rtol=1e-5)
    np.testing.assert_allclose(np.sort(kept, axis=0)[-5:], np.sort(cosine, axis=0)[-5:], rtol=1e-5)
    assert (kept > 0).sum(axis=0).max() == 5


def test_equal_scores_go_to_the_more_popular_item():
    owned = np.array([[1, 0, 0, 0], [0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 1, 0]], np.float32)
    train = Matrix(owned)
    assert fit("itemknn", train).top_k(np.array([0]), train, 3).items.tolist() == [[2, 3, 1]]


@pytest.mark.parametrize("users", [200, 60], ids=["more users", "more items"])
def test_ease_is_stecks_closed_form(split, users):
    train = split.training()[:users]
    dense = train.toarray().astype(float)
    inverse = np.linalg.inv(dense.T @ dense + 20 * np.eye(dense.shape[1]))
    expected = np.eye(len(inverse)) - inverse / inverse.diagonal()
    np.testing.assert_allclose(fit("ease", train, regularization=20).weights, expected, atol=1e-5)


def test_puresvd_projects_on_the_leading_singular_vectors(split):
    vectors = np.linalg.svd(split.training().toarray())[2][:4]
    found = similarity_of(fit("puresvd", split.training()))
    np.testing.assert_allclose(found, vectors.T @ vectors, atol=0.01)


@pytest.mark.parametrize(
    ("name", "ratings"),
    [(name, False) for name in ("itemknn", "puresvd", "ease", "mf", "als")]
    + [("itemknn", True), ("puresvd", True)],
)
def test_the_eigenvalue_index_minimises_the_papers_equation_7(split, name, ratings):
    model = fit(name, split.training(ratings=ratings))
    similarity = similarity_of(model)
    found = eigenvalues(model.train, model.self_scores())
    expected = [
        minimize_scalar(lambda value, r=profile: np.square(r @ similarity - value * r).sum()).x
        for profile in model.train[:20].toarray().astype(float)
    ]
    tolerance = 0.02 if name in ("mf", "als") else 1e-4  # their ridge fit is iterative
    np.testing.assert_allclose(found[:20], expected, atol=tolerance)


@pytest.mark.parametrize("rated", [False, True])
def test_very_long_histories_are_set_apart_without_changing_any_similarity(monkeypatch, rated):
    random = np.random.default_rng(0)
    dense = random.random((40, 300)) < np.r_[0.9, 0.6, 0.5, np.full(37, 0.03)][:, None]
    matrix = Matrix(dense * (random.integers(1, 6, dense.shape) if rated else 1), dtype=np.float32)
    plain = itemknn.nearest_neighbours(matrix, 7, 2).toarray()
    monkeypatch.setattr(itemknn, "LONG_HISTORY", 100)
    apart = itemknn.nearest_neighbours(matrix, 7, 2).toarray()
    whole = itemknn.nearest_neighbours(matrix, 300, 2).toarray()
    np.testing.assert_allclose(np.sort(apart, axis=0), np.sort(plain, axis=0), atol=1e-6)
    np.testing.assert_allclose(apart[apart > 0], whole[apart > 0], atol=1e-6)
