"""Every model, by name."""

from typing import Any

from recunc_core.models.als import ALS
from recunc_core.models.base import Model
from recunc_core.models.bpr import BPR
from recunc_core.models.ease import EASE
from recunc_core.models.external import External
from recunc_core.models.itemknn import ItemKNN
from recunc_core.models.mf import MF
from recunc_core.models.mlp import MLP, BayesianMLP
from recunc_core.models.popular import Popular
from recunc_core.models.puresvd import PureSVD

_ALL: list[type[Model[Any]]] = [
    ItemKNN,
    PureSVD,
    MF,
    ALS,
    BPR,
    EASE,
    MLP,
    BayesianMLP,
    Popular,
    External,
]
MODELS = {model.name: model for model in _ALL}
"""The shop adds the models that read times."""
