import numpy as np
import pytest
from scipy.special import expit

import recunc_core as recunc
from recunc_core.evaluation.metrics import find_hits
from recunc_core.evaluation.summary import findings
from recunc_core.runs.evidence import gather_evidence
from recunc_core.uncertainty.base import Outcomes
from recunc_core.uncertainty.calibrated import Calibrated
from recunc_core.uncertainty.splines import Curves
from recunc_core.uncertainty.promise import FITTING, promise_roles
from tests.evaluation.test_statistics import judged
from tests.models.test_contract import fitted_on
from tests.shortcuts import planned

EVERYONE = np.ones(200, bool)


@pytest.fixture
def evidence(split, split_spec):
    spec = planned(split_spec, "itemknn", "calibrated")
    supports = split.user_support, split.item_support
    return gather_evidence(spec, [fitted_on("itemknn", split)], split.known, supports)


@pytest.fixture
def hits(evidence, split):
    return find_hits(evidence.lists.items, split.test)


def test_the_calibrator_recovers_a_curved_truth_and_survives_storage():
    random = np.random.default_rng(0)
    signals = {"a": random.uniform(-2, 2, 40_000), "b": random.random(40_000), "c": np.ones(40_000)}
    truth = expit(-np.abs(signals["a"]) + signals["b"])
    stored = Curves.fit(signals, random.random(40_000) < truth).to_arrays()
    assert np.abs(Curves.from_arrays(stored).chances(signals) - truth).mean() < 0.02


@pytest.mark.parametrize("still_scored", [True, False])
def test_a_users_chances_ignore_their_own_held_out_items(evidence, hits, still_scored):
    before = Calibrated().assess(evidence, Outcomes(hits, EVERYONE, 0)).uncertainty
    scored = EVERYONE.copy()
    hits[7], scored[7] = ~hits[7], still_scored
    after = Calibrated().assess(evidence, Outcomes(hits, scored, 0)).uncertainty
    assert (after[7] == before[7]).all()
    assert (after != before).any(axis=1).sum() == 160  # everyone in the other four folds


def test_the_promises_calibrator_sees_only_the_fitting_users(evidence, hits):
    before = Calibrated().assess(evidence, Outcomes(hits, EVERYONE, 0)).decision
    others = promise_roles(200, 0) != FITTING
    hits[others] = ~hits[others]
    assert (Calibrated().assess(evidence, Outcomes(hits, EVERYONE, 0)).decision == before).all()


def test_chances_learnt_from_shuffled_outcomes_are_seldom_called_informative(evidence, hits):
    def verdict(outcomes):
        estimate = Calibrated().assess(evidence, Outcomes(outcomes, EVERYONE, 0))
        return findings(
            judged(estimate.uncertainty, outcomes), "hits", 0, cross_fitted=True
        ).verdict

    random = np.random.default_rng(0)
    assert verdict(hits) == "informative"
    assert [verdict(random.permutation(hits)) for _ in range(50)].count("informative") <= 5


def test_too_few_users_get_a_message(frame):
    with pytest.raises(recunc.RecuncError, match=r"too few users or hits.*such as score"):
        recunc.run(frame[frame["user"].str.len() == 2], "itemknn", "calibrated")
