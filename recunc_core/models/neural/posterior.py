"""Bayes by Backprop (Blundell et al. 2015): a Gaussian posterior against a scale-mixture prior."""

import math

import torch
from torch import Tensor

from recunc_core.models.neural.settings import BayesianMLPSettings

INITIAL_SPREAD = 0.005


def kl_estimate(
    weight: Tensor, noise: Tensor, spread: Tensor, prior: BayesianMLPSettings
) -> Tensor:
    """log q(w) − log p(w) at w = mean + spread · noise: unbiased for KL(q ‖ p), weight by weight.

    The two densities' factors of √(2π) cancel.
    """

    def log_component(share: float, minus_log_sd: float) -> Tensor:
        return math.log(share) + minus_log_sd - (weight * math.exp(minus_log_sd)).square() / 2

    log_prior = torch.logaddexp(
        log_component(prior.prior_mix, prior.prior_wide),
        log_component(1 - prior.prior_mix, prior.prior_narrow),
    )
    return -spread.log() - noise.square() / 2 - log_prior
