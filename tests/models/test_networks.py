import math

import numpy as np
import pytest
import torch
from scipy.special import expit

from recunc_core.data.splits import Fold
from recunc_core.models.base import Training
from recunc_core.models.mlp import MLP, BayesianMLP, MeanProbability
from recunc_core.models.neural.learner import (
    INITIAL_SPREAD,
    Batch,
    Batches,
    NetworkLearner,
    batch_loss,
    kl_estimate,
)
from recunc_core.models.neural.network import LATER_LAYERS, WIDTHS, Scorer, initial_weights
from recunc_core.models.neural.settings import BayesianMLPSettings
from recunc_core.pipeline.pools import PoolMaker
from tests.models.test_contract import fit, fitted_on
from tests.planted import QUICK
from tests.shortcuts import planned


def random_weights(items=30):
    random = np.random.default_rng(0)
    start = initial_weights((12, items), 8, 1.0, random)
    return {n: w + random.normal(0, 0.05, w.shape).astype(np.float32) for n, w in start.items()}


def plain_network(weights, users, items, masks=(1, 1, 1)):
    """The paper's equations: the two vectors joined, then one layer after another."""
    left = weights["users"][users][:, None].expand(-1, items.shape[1], -1)
    first = torch.cat([weights["first_users"], weights["first_items"]])
    hidden = torch.cat([left, weights["items"][items]], -1) @ first + weights["first_bias"]
    for name, mask in zip(LATER_LAYERS, masks, strict=True):
        hidden = (hidden.relu() * mask) @ weights[name] + weights[f"{name}_bias"]
    return hidden[..., 0]


def test_the_split_network_scores_as_the_plain_one(monkeypatch):
    monkeypatch.setattr("recunc_core.models.neural.network.BLOCK_PAIRS", {"cpu": 20})
    arrays = random_weights()
    weights = {name: torch.tensor(values) for name, values in arrays.items()}
    expected = plain_network(weights, torch.arange(12), torch.arange(30).expand(12, -1))
    np.testing.assert_allclose(Scorer(arrays, "cpu").score(np.arange(12)), expected, atol=1e-3)


@pytest.mark.parametrize("catalogue", [10, 100], ids=["all items projected", "named items only"])
def test_a_batchs_loss_is_the_plain_networks(monkeypatch, catalogue):
    monkeypatch.setattr("recunc_core.models.neural.learner.CHUNK_PAIRS", {"cpu": 9})
    stream = torch.Generator().manual_seed(0)
    weights = {name: torch.tensor(values) for name, values in random_weights(catalogue).items()}
    users = torch.randint(12, (7,), generator=stream)
    items = torch.randint(catalogue, (7, 3), generator=stream)
    shares = torch.rand(7, 3, generator=stream)
    masks = {width: torch.rand(width, generator=stream) >= 0.25 for width in WIDTHS}
    kept = torch.rand(8, generator=stream) >= 0.25
    thinned = weights | {side: weights[side] * kept for side in ("users", "items")}
    scores = plain_network(thinned, users, items, masks.values())
    observed = torch.tensor([1.0, 0, 0]).expand(7, -1)
    expected = torch.nn.functional.binary_cross_entropy_with_logits(
        scores, observed, shares, reduction="sum"
    )
    found = batch_loss(
        {name: weight[None] for name, weight in weights.items()},
        Batch(users[None], items[None], shares[None]),
        vector_dropout=lambda vectors: vectors * kept,
        dropout=lambda hidden: hidden * masks[hidden.shape[-1]],
    )
    assert found.item() == pytest.approx(expected.item(), 1e-4)


def test_dropout_in_training_drops_the_stated_share_and_rescales_the_rest(split):
    learner = NetworkLearner(MLP.settings_type(start="random"), Training(split.training()))
    dropout, ones = learner._dropout(0.25), torch.ones(1, 100, 128)
    first, second = dropout(ones), dropout(ones)
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert not torch.equal(first, second)


def test_an_epoch_has_each_pair_once_and_only_unobserved_negatives(split):
    owned = split.training().toarray()
    seen, drawn = np.zeros_like(owned), np.zeros_like(owned)
    batches = Batches(MLP.settings_type(negatives=50), Training(split.training()))
    for users, items, _ in batches.epoch():
        np.add.at(seen, (users[0], items[0, :, 0]), 1)
        np.add.at(drawn, (users[0, :, None], items[0, :, 1:]), 1)
    assert (seen == owned).all()
    assert (drawn * owned).sum() == 0
    assert (drawn[owned == 0] > 0).mean() > 0.9


@pytest.mark.parametrize("kind", [MLP, BayesianMLP])
def test_members_batched_as_on_a_gpu_learn_what_they_learn_alone(split, kind):
    settings = kind.settings_type(**QUICK[kind.name] | {"epochs": 1, "learning_rate": 1e-4})
    train = split.training()[:20]
    together = kind.fit(settings, Training(train, (0, 1, 2)))
    (alone,) = kind.fit(settings, Training(train, (1,)))
    start = NetworkLearner(settings, Training(train, (1,))).snapshot(0)
    for name in ("users", "items", "second"):
        moved = np.abs(alone.arrays[name] - start[name]).mean()
        assert np.abs(together[1].arrays[name] - alone.arrays[name]).mean() < moved / 100
        assert np.abs(together[0].arrays[name] - alone.arrays[name]).mean() > moved


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_a_model_trained_on_a_gpu_opens_on_the_cpu(split):
    settings, train, users = MLP.settings_type(**QUICK["mlp"]), split.training(), np.arange(20)
    arrays = MLP.fit(settings, Training(train, (0, 1), device="cuda"))[1].arrays
    on_cpu, on_gpu = (MLP(settings, train, arrays, d).score(users) for d in ("cpu", "cuda"))
    np.testing.assert_allclose(on_cpu, on_gpu, atol=1e-3)


def test_the_kl_estimate_matches_the_closed_form_for_a_gaussian_prior():
    prior = BayesianMLPSettings(prior_mix=0.3, prior_wide=1, prior_narrow=1)
    mean, spread, width = 0.4, 0.1, math.exp(-1)
    noise = torch.randn(200_000, generator=torch.Generator().manual_seed(0))
    found = kl_estimate(mean + spread * noise, noise, torch.tensor(spread), prior).mean()
    expected = math.log(width / spread) + (spread**2 + mean**2) / (2 * width**2) - 0.5
    assert found == pytest.approx(expected, abs=0.01)


def test_the_kl_estimate_weighs_the_priors_two_components():
    prior = BayesianMLPSettings(prior_mix=0.25, prior_wide=0, prior_narrow=2)
    weight, normal = torch.tensor(0.1), torch.distributions.Normal
    density = 0.25 * normal(0, 1).log_prob(weight).exp()
    density += 0.75 * normal(0, math.exp(-2)).log_prob(weight).exp()
    expected = normal(0.0, 0.2).log_prob(weight) - density.log()
    found = kl_estimate(weight, torch.tensor(0.5), torch.tensor(0.2), prior)
    assert found == pytest.approx(expected.item(), abs=1e-5)


def test_the_posterior_neither_collapses_nor_swamps_the_signal(split):
    model = fit("bayesian-mlp", split.training(), epochs=4)
    scores = np.stack([draw.score(np.arange(50)) for draw in model.draws(10, seed=0)])
    assert 0.005 < scores.std(axis=0).mean() / scores.mean(axis=0).std() < 0.5
    assert np.median(model.arrays["second_sd"]) > 1.2 * INITIAL_SPREAD


@pytest.mark.parametrize("name", ["mlp", "bayesian-mlp"])
def test_draws_are_seeded_and_the_same_for_a_pair_however_it_is_asked(split, name):
    model, users = fitted_on(name, split), np.arange(200)
    first, second = model.draws(2, seed=3)
    assert (first.score(users) == model.draws(2, seed=3)[0].score(users)).all()
    assert not np.allclose(first.score(users), second.score(users))
    alone = first.score_pairs(np.array([17]), np.array([[5, 90]]))
    np.testing.assert_allclose(alone[0], first.score(users)[17, [5, 90]], atol=1e-4)


def test_a_dropout_pass_drops_the_stated_share_and_rescales_the_rest():
    arrays = {name: np.zeros_like(weight) for name, weight in random_weights(2000).items()}
    arrays["third_bias"][:], arrays["output"][0] = 1, 1  # the score is one unit's activation
    scores = Scorer(arrays, "cpu").with_dropout(0.25, np.random.default_rng(0)).score(np.arange(12))
    assert (scores == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert scores.mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("name", ["mf", "mlp"])
def test_mean_and_variance_match_a_direct_computation(split, split_spec, name):
    members = [fitted_on(name, split), fit(name, split.training(), member=1)]
    users, squash = np.arange(200), expit if name == "mlp" else np.asarray
    spec = planned(split_spec, name, "ensemble", {"members": 2})
    lists = PoolMaker(spec, Fold(split, split.known), members).candidates(users)
    direct = squash(np.stack([np.take_along_axis(m.score(users), lists.items, 1) for m in members]))
    np.testing.assert_allclose(squash(lists.scores), direct.mean(axis=0), atol=1e-4)
    variance = lists.features["variance"]
    np.testing.assert_allclose(variance, ((direct[0] - direct[1]) / 2) ** 2, atol=1e-4)


def test_saturated_sigmoids_do_not_tie():
    class Sure:
        train = None

        def score(self, users):
            return np.array([[30, 45, 60]], np.float32)

    np.testing.assert_allclose(MeanProbability([Sure(), Sure()]).score(None), [[30, 45, 60]], 1e-5)
