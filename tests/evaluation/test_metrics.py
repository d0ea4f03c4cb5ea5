import numpy as np
import pytest
import pytrec_eval

from recunc_core.arrays import NO_ITEM, Matrix
from recunc_core.evaluation.metrics import average_precision, find_hits, ndcg, user_accuracy


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("hits", [1, 1, 5 / 6, 5 / 6, 5 / 6]),
        ("relevant", [1, 1 / 2, 5 / 9, 5 / 12, 1 / 3]),
        ("none", [1, 1, 5 / 3, 5 / 3, 5 / 3]),
    ],
)
def test_average_precision_by_hand(variant, expected):
    hits = np.array([[1, 0, 1, 0, 0], [0, 0, 0, 0, 0]], bool)
    found = average_precision(hits, np.array([8, 8]), variant)
    np.testing.assert_allclose(found, [expected, [0] * 5])


def test_ndcg_by_hand():
    found = ndcg(np.array([[0, 1, 1]], bool), np.array([2]))
    assert found[0] == pytest.approx((1 / np.log2(3) + 1 / 2) / (1 + 1 / np.log2(3)))


def test_the_end_of_a_short_list_is_no_hit():
    held_out = Matrix(np.array([[1, 0, 1]], np.float32))
    assert find_hits(np.array([[2, 1, NO_ITEM]]), held_out).tolist() == [[True, False, False]]


def test_metrics_agree_with_trec_eval():
    random = np.random.default_rng(0)
    held_out = random.random((60, 40)) < random.uniform(0.02, 0.5, (60, 1))
    held_out[:, 0] = True
    items = np.array([random.permutation(40)[:10] for _ in held_out])
    truth = {str(u): {str(i): 1 for i in np.flatnonzero(row)} for u, row in enumerate(held_out)}
    lists = {str(u): {str(i): -float(k) for k, i in enumerate(row)} for u, row in enumerate(items)}
    measures = {"map_cut.10", "ndcg_cut.10", "success.10"}
    judged = pytrec_eval.RelevanceEvaluator(truth, measures).evaluate(lists)

    def theirs(measure):
        return np.array([judged[str(user)][measure] for user in range(60)])

    counts, hits = held_out.sum(axis=1), find_hits(items, Matrix(held_out))
    ours = user_accuracy(hits, counts, "relevant")
    # trec_eval divides by all relevant items, where `relevant` caps that at K.
    np.testing.assert_allclose(ours["map"], theirs("map_cut_10") * counts / np.minimum(counts, 10))
    np.testing.assert_allclose(ours["ndcg"], theirs("ndcg_cut_10"))
    np.testing.assert_allclose(ours["hit_rate"], theirs("success_10"))
