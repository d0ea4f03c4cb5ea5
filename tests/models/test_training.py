"""The SGD kernel, and when training stops."""

import numpy as np
import pytest
import torch
from scipy.special import expit
from scipy.stats import chisquare

from recunc_core import threads
from recunc_core.arrays import Matrix
from recunc_core.evaluation.metrics import Validator
from recunc_core.models import mf
from recunc_core.models.base import DivergedError, Training
from recunc_core.models.kernels import sgd
from recunc_core.models.mf import Blocks, padded
from recunc_core.models.popular import Popular
from recunc_core.models.training import EpochSettings, train_members
from tests.models.test_contract import fit


def test_the_kernels_step_is_autograds():
    random = np.random.default_rng(0)
    users, items = (random.normal(size=(rows, 24)).astype(np.float32) for rows in (3, 6))
    chosen, rate, decay = np.array([4, 0, 2, 5], np.int32), np.float32(0.1), np.float32(0.3)
    p, q = (torch.tensor(side, requires_grad=True) for side in (users, items))
    loss = torch.nn.functional.binary_cross_entropy_with_logits(
        q[chosen] @ p[1], torch.tensor([1.0, 0, 0, 0]), reduction="sum"
    )
    (loss + decay / 2 * (4 * p[1].square().sum() + q[chosen].square().sum())).backward()

    scratch = np.zeros(8, np.float32), np.zeros(24, np.float32)
    sgd.step(users[1], items, (0, 0, 0), chosen, 4, rate, decay, *scratch)
    np.testing.assert_allclose(users, (p - rate * p.grad).detach(), atol=1e-5)
    np.testing.assert_allclose(items, (q - rate * q.grad).detach(), atol=1e-5)


def test_the_quick_sigmoid_is_the_true_one():
    x = np.linspace(-40, 40, 801, dtype=np.float32)
    np.testing.assert_allclose([sgd.sigmoid(each) for each in x], expit(x), atol=1e-5)


@pytest.fixture
def small_cells(monkeypatch):
    monkeypatch.setattr(mf, "FEWEST_PAIRS", 1)
    monkeypatch.setattr(mf, "FEWEST_ITEMS", 10)


@pytest.mark.parametrize("own", [[0], [0, 1, 2, 7, 11, 30], list(range(1, 20))])
def test_each_pair_has_one_step_and_negatives_are_uniform_over_the_rest(
    own, small_cells, monkeypatch
):
    """With all vectors near 0, a step moves an item by half the rate times the user's vector."""
    monkeypatch.setattr(threads, "core_count", lambda: 1)
    matrix = Matrix(np.stack([np.isin(np.arange(40), own), np.ones(40)]), dtype=np.float32)
    grid, moves, rate = Blocks(matrix, np.random.default_rng(0)), np.zeros(40), 1e-4
    assert grid.count == 4
    for _ in range(200):
        users, items = padded(np.array([[1.0], [0]])), padded(np.zeros((40, 1)))
        grid.run_epoch(sgd.logistic_steps, users, items, 1, np.float32(rate), np.float32(0))
        moves += np.rint(items[:, 0] / (rate / 2))
    assert set(moves[own]) == {200}
    assert -np.delete(moves, own).sum() == pytest.approx(200 * len(own), rel=0.01)
    assert chisquare(-np.delete(moves, own)).pvalue > 0.0001


@pytest.mark.parametrize("name", ["mf", "bpr"])
def test_a_seed_gives_one_result_on_any_number_of_cores(split, name, small_cells, monkeypatch):
    found = []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "core_count", lambda cores=cores: cores)
        found.append(fit(name, split.training()).arrays)
    assert all((found[0][side] == found[1][side]).all() for side in ("users", "items"))


@pytest.mark.parametrize("name", ["mf", "mlp"])
def test_a_start_from_als_is_past_the_plateau_after_one_epoch(split, name):
    validate = Validator(split.training(), split.validation, 1000)
    started, random = (
        validate(fit(name, split.training(), epochs=1, start=start)) for start in ("als", "random")
    )
    assert started > 1.3 * max(random, validate(Popular.fitted_to(Training(split.training()))))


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
