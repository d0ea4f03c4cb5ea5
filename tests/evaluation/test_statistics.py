import numpy as np
import pytest
from scipy import stats

from recunc_core.evaluation import statistics
from recunc_core.evaluation.badges import badge_levels, badge_thresholds
from recunc_core.evaluation.reranking import rerank, standardised, tradeoffs
from recunc_core.evaluation.statistics import Interval, equal_groups, group_count, reliability
from recunc_core.evaluation.summary import ScoredLists, findings
from recunc_core.models.ranking import Lists


@pytest.fixture
def random():
    return np.random.default_rng(0)


def judged(uncertainty, hits, support=None):
    constant = np.full(len(hits), 10)
    support = constant if support is None else support
    return ScoredLists(
        hits,
        uncertainty,
        np.zeros(hits.shape, int),
        constant,
        support,
        np.zeros_like(hits),
        hits,
        100 * constant,
    )


def test_spearman_and_its_partial_match_a_regression_on_ranks(random):
    control = random.integers(8, size=300)
    x, y = control + random.normal(size=300), (control + random.normal(0, 2, 300)).round()
    plain, partial = statistics.spearman_intervals(x, y, [control], seed=0)
    assert plain.value == pytest.approx(stats.spearmanr(x, y).statistic)
    z = stats.rankdata(control)
    left = [r - np.polyval(np.polyfit(z, r, 1), z) for r in map(stats.rankdata, (x, y))]
    assert partial.value == pytest.approx(np.corrcoef(*left)[0, 1])
    assert (plain.verdict, partial.verdict) == ("informative", "no signal")


def test_intervals_are_as_wide_as_theory_says(random):
    (interval,) = statistics.mean_intervals([random.normal(3, 2, 1600)], seed=0)
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * 2 / 40, rel=0.15)


def test_what_is_undefined_is_none(random):
    x = random.normal(size=50)
    assert statistics.spearman_intervals(np.ones(50), x, [], 0) == [Interval()]
    assert statistics.spearman_intervals(x, random.normal(size=50), [x], 0)[1] == Interval()
    assert statistics.pearson(np.full(50, 0.1), x) is None
    assert statistics.auc(x, np.zeros(50, bool)) is None


@pytest.mark.parametrize(
    ("ends", "verdict"),
    [
        ((0.2, 0.1, 0.3), "informative"),
        ((-0.2, -0.3, -0.1), "inverted"),
        ((0.04, 0.03, 0.05), "no signal"),
        ((0.2, -0.01, 0.4), "no signal"),
    ],
)
def test_a_verdict_needs_both_size_and_certainty(ends, verdict):
    assert Interval(value=ends[0], low=ends[1], high=ends[2]).verdict == verdict


def test_shuffled_outcomes_are_seldom_called_informative(random):
    uncertainty = random.random((300, 1)) + np.zeros(10)
    hits = random.random((300, 10)) > 0.5 + uncertainty / 2
    assert findings(judged(uncertainty, hits), "hits", 0).verdict == "informative"
    verdicts = [
        findings(judged(uncertainty, random.permutation(hits)), "hits", seed).verdict
        for seed in range(100)
    ]
    assert verdicts.count("informative") <= 10


def test_a_backwards_estimator_is_inverted_unless_it_is_calibrated(random):
    uncertainty = random.random((300, 1)) + np.zeros(10)
    backwards = judged(uncertainty, random.random((300, 10)) < uncertainty / 2)
    found = findings(backwards, "hits", 0)
    assert found.verdict == "inverted"
    assert found.bins[0] < found.bins[-1]
    assert found.correlation["map"].pearson < -0.5
    assert findings(backwards, "hits", 0, cross_fitted=True).verdict == "no signal"


def test_an_echo_of_profile_length_is_recognised(random):
    support, skill = random.integers(1, 100, 500), random.random(500)
    hits = random.random((500, 10)) < (support / 400 + skill / 4)[:, None]
    for confidence, restates in ((support + random.random(500), True), (skill, False)):
        lists = judged(-confidence[:, None] + np.zeros(10), hits, support)
        assert findings(lists, "hits", 0).restates_support == restates


@pytest.mark.parametrize(
    ("users", "count"), [(6040, 30), (2000, 10), (1892, 37), (120, 10), (4, 4)]
)
def test_group_counts(users, count):
    assert group_count(users) == count


def test_groups_are_even_and_ordered_and_break_ties_by_seed(random):
    uncertainty = random.random(103)
    bins = equal_groups(uncertainty, 10, 0)
    assert set(np.bincount(bins)) == {10, 11}
    assert (np.diff(bins[np.argsort(uncertainty)]) >= 0).all()
    tied = [equal_groups(np.ones(1000), 10, seed) for seed in (0, 0, 1)]
    assert (tied[0] == tied[1]).all()
    assert (tied[0] != tied[2]).any()
    assert abs(np.corrcoef(tied[0], np.arange(1000))[0, 1]) < 0.1


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([1, 2, 3, 4, 5, 6], [0, 0, 1, 1, 2, 2]),
        ([1, 5, 5, 5, 5, 9], [0, 1, 1, 1, 1, 2]),
        ([7, 7, 7, 7, 7, 7], [1] * 6),
    ],
)
def test_badges_are_thirds_and_equal_for_equal_values(values, levels):
    uncertainty = np.array([values], float)
    assert badge_levels(uncertainty, badge_thresholds(uncertainty))[0].tolist() == levels


def test_auc_counts_a_tie_as_half():
    hits = np.array([True, True, False, False])
    assert statistics.auc(np.array([3, 2, 2, 1]), hits) == 3.5 / 4


def test_ece_and_brier_by_hand():
    found = reliability(np.repeat([0.2, 0.7], 50), np.repeat([False, True], 50), seed=0)
    assert (found.ece, found.brier) == pytest.approx((0.25, 0.065))


def test_reranking_moves_from_certain_through_relevant_to_uncertain():
    scores = -np.arange(12.0)[None]
    uncertainty = np.array([[5, 9, 5, 5, 5, 5, 5, 5, 5, 5, 1, np.nan]])
    parts = ~np.isnan(uncertainty), standardised(scores), standardised(uncertainty)
    assert [rerank(*parts, appetite)[0, 0] for appetite in (-1, 0, 1)] == [10, 0, 1]
    assert rerank(*parts, 1)[0, -1] == 11

    lists, hits = (
        Lists(np.arange(12)[None].repeat(4, 0), scores.repeat(4, 0)),
        np.eye(12, dtype=bool)[[1] * 4],
    )
    points = tradeoffs(lists, 10, uncertainty.repeat(4, 0), hits, np.ones(4, int), np.full(20, 2))
    plain, boldest = points[4], points[-1]
    assert (plain.map["hits"], plain.novelty, plain.coverage) == (0.5, 1, 0.5)
    assert boldest.map["hits"] == 1
