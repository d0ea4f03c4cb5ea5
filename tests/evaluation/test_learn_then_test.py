"""The precision guarantee, on simulated users whose true precision is known."""

import numpy as np
import pytest

from recunc_core import RecuncError
from recunc_core.uncertainty.calibration import SHOWING, user_roles
from recunc_core.uncertainty.guarantees import ABSTAIN, Cut, ThresholdCounts, compared_values


def simulate(users, seed, signal=1.0):
    """A user's outcomes hang together, through a luck that the uncertainty knows nothing of."""
    random = np.random.default_rng(seed)
    uncertainty = (random.random((users, 1)) + random.random((users, 10))) / 2
    luck = random.choice([0.6, 1.4], (users, 1))
    chances = (0.35 + signal * 0.7 * (0.5 - uncertainty)) * luck
    return uncertainty, random.random((users, 10)) < chances, chances


def guarantees_and_breaches(wanted, abstain, signal=1.0):
    """In 200 trials. A breach is a threshold whose true precision is below the wanted one."""
    uncertainty, _, chances = simulate(40_000, 12345, signal)
    population = compared_values(uncertainty, abstain)
    made = broken = 0
    for seed in range(200):
        uncertainty, hits, _ = simulate(900, seed, signal)
        values = compared_values(uncertainty, abstain)
        if guarantee := ThresholdCounts.of(values, hits, user_roles(900, seed)).threshold(wanted):
            made += 1
            broken += chances[population <= guarantee.value].mean() < wanted
    return made, broken


@pytest.mark.slow
@pytest.mark.parametrize("abstain", ABSTAIN)
def test_an_attainable_precision_is_guaranteed_and_kept(abstain):
    made, broken = guarantees_and_breaches(0.38, abstain)
    assert made >= 150
    assert broken <= 6  # the bound is cautious: taking the measured precision breaks about half


@pytest.mark.slow
def test_a_precision_just_out_of_reach_is_seldom_guaranteed():
    """Every threshold's true precision is 0.35."""
    assert guarantees_and_breaches(0.351, "items", signal=0)[0] <= 6
    assert guarantees_and_breaches(0.25, "items", signal=0) == (pytest.approx(200, abs=20), 0)


@pytest.mark.slow
@pytest.mark.parametrize("abstain", ABSTAIN)
@pytest.mark.parametrize("seed", range(8))
def test_wanting_more_never_shows_more(abstain, seed):
    uncertainty, hits, _ = simulate(240, seed)
    values = compared_values(uncertainty, abstain)
    counts = ThresholdCounts.of(values, hits, user_roles(240, seed))
    guarantees = [counts.threshold(percent / 100) for percent in range(1, 100)]
    thresholds = [guarantee.value if guarantee else -np.inf for guarantee in guarantees]
    assert thresholds == sorted(thresholds, reverse=True)
    assert (thresholds[0], thresholds[-1]) == (np.inf, -np.inf)


def test_the_users_who_show_the_result_do_not_choose_the_threshold():
    uncertainty, hits, _ = simulate(900, 0)
    roles = user_roles(900, 0)
    before = ThresholdCounts.of(uncertainty, hits, roles).threshold(0.38)
    hits[roles == SHOWING] = False
    after = ThresholdCounts.of(uncertainty, hits, roles).threshold(0.38)
    assert after.value == before.value
    assert (before.precision > 0.38, after.precision) == (True, 0)


def test_the_curve_counts_what_a_threshold_shows():
    uncertainty, hits, _ = simulate(300, 0)
    tally = ThresholdCounts.of(uncertainty, hits, user_roles(300, 0))
    shown = uncertainty <= tally.thresholds[20]
    assert tally.curve().iloc[20].tolist() == pytest.approx([shown.mean(), hits[shown].mean()])
    assert tally.threshold(0.9) is None
    with pytest.raises(RecuncError, match="between 0 and 1"):
        Cut(40)
