"""The SGD kernel, and when training stops."""

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from recunc_core.arrays import Matrix, lacking_below
from recunc_core.models.base import Training
from recunc_core.models.kernels import sgd
from recunc_core.models.training import DivergedError, EpochSettings, train_members
from tests.models.test_contract import fit


def test_the_kernels_step_is_autograds():
    random = np.random.default_rng(0)
    users, items = (random.normal(size=(rows, 20)).astype(np.float32) for rows in (3, 6))
    chosen, rate, decay = np.array([4, 0, 2, 5], np.int32), np.float32(0.1), np.float32(0.3)
    p, q = (torch.tensor(side, requires_grad=True) for side in (users, items))
    loss = torch.nn.functional.binary_cross_entropy_with_logits(
        q[chosen] @ p[1], torch.tensor([1.0, 0, 0, 0]), reduction="sum"
    )
    (loss + decay / 2 * (4 * p[1].square().sum() + q[chosen].square().sum())).backward()

    sgd.step(users, 1, items, chosen, 4, rate, decay, np.empty((2, 20), np.float32))
    np.testing.assert_allclose(users, (p - rate * p.grad).detach(), atol=1e-5)
    np.testing.assert_allclose(items, (q - rate * q.grad).detach(), atol=1e-5)


@pytest.mark.parametrize("own", [[0], [11], [0, 1, 2, 7, 11], list(range(1, 11))])
def test_negatives_are_uniform_over_what_the_user_lacks(own):
    matrix = Matrix(np.stack([np.ones(12), np.isin(np.arange(12), own)]))
    drawn, scratch = np.zeros(6001, np.int32), np.zeros(6001, np.int32)
    sgd.draw_unobserved(lacking_below(matrix), 12, matrix.nnz, 12, np.uint64(5), drawn, scratch)
    counts = np.bincount(drawn[1:], minlength=12)
    assert counts[own].sum() == 0
    assert chisquare(np.delete(counts, own)).pvalue > 0.001


class Counter:
    """A learner whose weights are its epoch."""

    epoch = 0

    def run_epoch(self):
        self.epoch += 1
        return True

    def snapshot(self, member):
        return {"epoch": self.epoch, "member": member}


def train_on(*curves, popularity=0.1):
    training = Training(
        None,
        tuple(range(len(curves))),
        validate=lambda arrays: curves[arrays["member"]][arrays["epoch"] - 1],
        popularity=popularity,
    )
    return train_members(Counter(), EpochSettings(epochs=len(curves[0])), training, dict)


def test_each_member_stops_three_epochs_after_its_best_and_keeps_it():
    early, late = train_on([0.3, 0.5, 0.4, 0.5, 0.4, 0.9, 0.9], [0.3, 0.4, 0.4, 0.4, 0.6, 0.5, 0.5])
    assert (early.arrays["epoch"], len(early.curve)) == (2, 5)
    assert (late.arrays["epoch"], len(late.curve)) == (5, 7)


def test_the_popularity_plateau_does_not_stop_training():
    curve = [0.19, 0.18, 0.18, 0.17, 0.18, 0.18, 0.3, 0.42]
    assert train_on(curve, popularity=0.18)[0].epochs == 8
    assert train_on(curve, popularity=0.05)[0].epochs == 1


@pytest.mark.parametrize("name", ["mf", "mlp", "bayesian-mlp", "bpr"])
def test_divergence_is_named(split, name):
    with pytest.raises(DivergedError, match="learning rate"):
        fit(name, split.training(), learning_rate=100)
