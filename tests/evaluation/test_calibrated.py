from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import recunc_core as recunc
from recunc_core.data.splits import Fold
from recunc_core.evaluation.metrics import find_hits
from recunc_core.evaluation.summary import findings
from recunc_core.pipeline.pools import PoolMaker
from recunc_core.uncertainty.calibration import FITTING, cross_fitted, user_roles
from recunc_core.uncertainty.splines import Splines, fit_logistic
from tests.evaluation.test_statistics import judged
from tests.models.test_contract import fitted_on
from tests.shortcuts import planned

EVERYONE = np.ones(200, bool)


@pytest.fixture
def candidates(split, split_spec):
    spec = planned(split_spec, "itemknn", "calibrated")
    maker = PoolMaker(spec, Fold(split, split.known), [fitted_on("itemknn", split)])
    pool = maker.candidates(np.arange(200))
    return pool.take(np.tile(np.arange(10), (200, 1)))


@pytest.fixture
def hits(candidates, split):
    return find_hits(candidates.items, split.test)


def calibrated(candidates, hits, scored=EVERYONE):
    outcomes = {"hits": hits, "scored": scored, "test_counts": scored}
    return cross_fitted(replace(candidates, **outcomes), 10, 0)[0]


def test_the_calibrator_recovers_a_curved_truth_and_survives_storage():
    random = np.random.default_rng(0)
    features = {
        "a": random.uniform(-2, 2, 40_000),
        "b": random.random(40_000),
        "c": np.ones(40_000),
    }
    truth = expit(-np.abs(features["a"]) + features["b"])
    stored = Splines.fit(features, random.random(40_000) < truth).to_arrays()
    assert np.abs(Splines.from_arrays(stored).chances(features) - truth).mean() < 0.02


@pytest.mark.parametrize("still_scored", [True, False])
def test_a_users_chances_ignore_their_own_held_out_items(candidates, hits, still_scored):
    before = calibrated(candidates, hits).chances
    scored = EVERYONE.copy()
    hits[7], scored[7] = ~hits[7], still_scored
    after = calibrated(candidates, hits, scored).chances
    assert (after[7] == before[7]).all()
    assert (after != before).any(axis=1).sum() == 160  # everyone in the other four folds


def test_the_guarantees_calibrator_sees_only_the_fitting_users(candidates, hits):
    before = calibrated(candidates, hits).decision
    others = user_roles(200, 0) != FITTING
    hits[others] = ~hits[others]
    assert (calibrated(candidates, hits).decision == before).all()


@pytest.mark.slow
def test_chances_learnt_from_shuffled_outcomes_are_seldom_called_informative(candidates, hits):
    def verdict(outcomes):
        estimate = calibrated(candidates, outcomes)
        return findings(
            judged(1 - estimate.chances, outcomes), "hits", 0, cross_fitted=True
        ).verdict

    random = np.random.default_rng(0)
    assert verdict(hits) == "informative"
    assert [verdict(random.permutation(hits)) for _ in range(50)].count("informative") <= 5


def test_too_few_users_get_a_message(frame):
    with pytest.raises(recunc.RecuncError, match=r"too few users or hits.*such as score"):
        recunc.run(frame[frame["user"].str.len() == 2], "itemknn", "calibrated")


@pytest.mark.parametrize("slope", [0, 2, 200])
def test_our_solver_finds_the_weights_of_scikit_learns(slope):
    """At the steepest slope, one feature all but separates the hits."""
    random = np.random.default_rng(0)
    design = np.vstack([np.ones(5000), random.random((6, 5000))]).astype(np.float32)
    design[2] = design[1]
    hits = random.random(5000) < expit(slope * (design[1] - 0.9) - 2)
    weights = np.where(hits, 1, random.uniform(1, 30, 5000))
    theirs = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-10)
    theirs.fit(design[1:].T.astype(float), hits, weights)
    expected = np.append(theirs.intercept_, theirs.coef_)
    assert fit_logistic(design, hits, weights, 10) == pytest.approx(expected, abs=1e-3)
