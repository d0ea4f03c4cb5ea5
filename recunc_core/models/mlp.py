"""Coscrato and Bridge's two networks: the MLP of He et al. (2017), and its Bayesian form.

Their layers and their training are in neural/, which loads torch.
"""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from recunc_core.arrays import Array
from recunc_core.errors import RecuncError, option
from recunc_core.identity import random_for
from recunc_core.models.base import Ability, Fitted, Model, Shape, Span, Training
from recunc_core.models.neural.settings import BayesianMLPSettings, MLPSettings, NetworkSettings
from recunc_core.models.ranking import Ranker
from recunc_core.models.training import train_members

if TYPE_CHECKING:
    from recunc_core.models.neural.network import Scorer

NetworkSettingsType = TypeVar("NetworkSettingsType", bound=NetworkSettings)
TORCH_BYTES = 250 * 10**6
LARGEST_LOG_ODDS = 80  # exp() of more overflows float32
SHARED_SEARCH = {"learning_rate": Span(1e-4, 1e-2), "negatives": Span(1, 20, log=False)}


class Network(Model[NetworkSettingsType]):
    """What the two networks share. Their scores are log-odds, before the last sigmoid."""

    revision = 2
    stops_early = True
    uses_device = True
    uses_all_cores = True
    gives_log_odds = True

    @classmethod
    def fit(cls, settings: NetworkSettingsType, training: Training) -> list[Fitted]:
        import torch

        from recunc_core.models.neural.learner import NetworkLearner

        build = partial(cls, settings, training.matrix, device=training.device)
        try:
            return train_members(NetworkLearner(settings, training), settings, training, build)
        except torch.OutOfMemoryError:
            raise RecuncError(
                "The GPU ran out of memory. Lower batch_size or members, or use "
                f"{option('device', 'cpu')}."
            ) from None

    @classmethod
    def memory(cls, settings: NetworkSettingsType, shape: Shape) -> int:
        embeddings = 4 * (shape.users + shape.items) * settings.dimensions
        batch = 4 * 1024 * settings.batch_size * (1 + settings.negatives)
        return TORCH_BYTES + 8 * embeddings + batch + 40 * shape.interactions

    @cached_property
    def scorer(self) -> "Scorer":
        from recunc_core.models.neural.network import Scorer

        return Scorer(self.arrays, self.device)

    def score(self, users: Array) -> Array:
        return self.scorer.score(users)

    def vectors(self) -> tuple[Array, Array]:
        return self.arrays["users"], self.arrays["items"]

    def score_pairs(self, users: Array, items: Array) -> Array:
        return self.scorer.score_pairs(users, items)

    def averaged_with(self, others: Sequence[Self]) -> Ranker:
        return MeanProbability([self, *others])


class MeanProbability(Ranker):
    """Scores by the log-odds of the samples' mean probability."""

    uses_all_cores = True

    def __init__(self, samples: Sequence[Ranker]) -> None:
        self.samples = samples
        self.train = samples[0].train

    def score(self, users: Array) -> Array:
        # Both tails are summed, because 1 − p rounds to 0 for confident scores, which would tie.
        yes = no = np.zeros((), np.float32)
        for sample in self.samples:
            odds = np.exp(sample.score(users).clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS))
            against = 1 / (1 + odds)
            yes = yes + odds * against
            no = no + against
        return np.asarray(np.log(yes / no))


class MLP(Network[MLPSettings]):
    """The plain network. Its draws are passes of MC dropout (Gal and Ghahramani 2016)."""

    name = "mlp"
    label = "Neural network"
    description = "Feeds a user's and an item's vector through three layers (an MLP)."
    settings_type = MLPSettings
    search_space = {**SHARED_SEARCH, "dropout": Span(0.0, 0.2, log=False)}
    can = frozenset({Ability.SEED, Ability.DROPOUT, Ability.VECTORS})
    effort = 5

    @classmethod
    def abilities(cls, settings: MLPSettings) -> frozenset[Ability]:
        return cls.can if settings.dropout else cls.can - {Ability.DROPOUT}

    def draws(self, count: int, seed: int) -> "list[MLP]":
        passes = []
        for draw in range(count):
            model = MLP(self.settings, self.train, self.arrays, self.device)
            random = random_for("dropout", seed, draw)
            model.scorer = self.scorer.with_dropout(self.settings.dropout, random)
            passes.append(model)
        return passes


class BayesianMLP(Network[BayesianMLPSettings]):
    """The network trained by Bayes by Backprop (Blundell et al. 2015).

    Its arrays hold each dense weight's posterior mean, and beside it `<name>_sd`.
    """

    name = "bayesian-mlp"
    label = "Bayesian network"
    description = "The neural network with a distribution over each weight (Bayes by Backprop)."
    settings_type = BayesianMLPSettings
    search_space = {
        **SHARED_SEARCH,
        "prior_mix": (0.25, 0.5, 0.75),
        "prior_wide": (0.0, 1.0, 2.0),
        "prior_narrow": (6.0, 7.0, 8.0),
    }
    can = frozenset({Ability.SEED, Ability.POSTERIOR, Ability.VECTORS})
    effort = 6

    def draws(self, count: int, seed: int) -> "list[BayesianMLP]":
        networks = []
        for draw in range(count):
            normal = random_for("posterior", seed, draw).standard_normal
            weights = self.arrays | {
                name: mean + self.arrays[f"{name}_sd"] * normal(mean.shape, np.float32)
                for name, mean in sorted(self.arrays.items())
                if f"{name}_sd" in self.arrays
            }
            networks.append(BayesianMLP(self.settings, self.train, weights, self.device))
        return networks
