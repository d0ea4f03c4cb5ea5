"""Every model, by name."""

from typing import Any

from recunc_core.models.base import Model
from recunc_core.models.external import External
from recunc_core.models.factors import ALS
from recunc_core.models.itemknn import ItemKNN
from recunc_core.models.linear import EASE, PureSVD
from recunc_core.models.mf import BPR, MF
from recunc_core.models.mlp import MLP, BayesianMLP
from recunc_core.models.popular import Popular

MODELS: dict[str, type[Model[Any]]] = {
    model.name: model
    for model in (ItemKNN, PureSVD, MF, ALS, BPR, EASE, MLP, BayesianMLP, Popular, External)
}
"""The shop adds the models that read times."""
