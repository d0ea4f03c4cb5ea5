"""Which estimators suit which models. The selectors, the help and the errors all ask here."""

from typing import Any

from recunc_core.errors import RecuncError
from recunc_core.models.base import Model, Settings
from recunc_core.models.registry import MODELS
from recunc_core.uncertainty.base import Estimator
from recunc_core.uncertainty.registry import ESTIMATORS


def model_named(name: str) -> type[Model[Any]]:
    if name not in MODELS:
        raise RecuncError(f"There is no model '{name}'. Choose one of {', '.join(MODELS)}.")
    return MODELS[name]


def estimator_named(name: str) -> Estimator:
    if name not in ESTIMATORS:
        raise RecuncError(f"There is no estimator '{name}'. Choose one of {', '.join(ESTIMATORS)}.")
    return ESTIMATORS[name]


def suitable_estimators(model: str, settings: Settings, *, has_ratings: bool) -> list[str]:
    abilities = MODELS[model].abilities(settings)
    return [
        name
        for name, estimator in ESTIMATORS.items()
        if (estimator.needs is None or estimator.needs in abilities)
        and (has_ratings or not estimator.needs_ratings)
    ]


def require_suitable(model: str, estimator: str, settings: Settings, *, has_ratings: bool) -> None:
    needs = estimator_named(estimator).needs
    suitable = suitable_estimators(model, settings, has_ratings=has_ratings)
    if estimator in suitable:
        return
    remedy = f"With {model}, choose one of {', '.join(suitable)}"
    if needs is None:
        raise RecuncError(f"The estimator {estimator} needs data with ratings. {remedy}.")
    if others := [name for name, other in MODELS.items() if needs in other.can and name != model]:
        remedy += f"; for {estimator}, choose {' or '.join(others)}"
    raise RecuncError(f"The estimator {estimator} needs {needs.value}. {remedy}.")
