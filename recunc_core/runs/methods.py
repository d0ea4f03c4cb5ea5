"""Which estimators suit which models. The selectors, the help and the errors all ask here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from recunc_core.errors import RecuncError, option, readable_validation
from recunc_core.models.abilities import SAMPLED, Ability
from recunc_core.models.base import Model, Settings
from recunc_core.models.registry import MODELS
from recunc_core.specs import Sampling, usual_members
from recunc_core.store.datasets import Dataset
from recunc_core.store.lists import OutsideLists, find_lists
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


@dataclass(frozen=True)
class Configured:
    """A model with checked settings, and what it can do on one dataset."""

    model: type[Model[Any]]
    settings: Settings
    lists: OutsideLists | None
    has_ratings: bool

    @classmethod
    def of(cls, dataset: Dataset, name: str, params: Mapping[str, Any]) -> Self:
        model = model_named(name)
        fields = model.settings_type.model_fields
        if unknown := [param for param in params if param not in fields]:
            raise RecuncError(
                f"The model {name} has no parameter '{unknown[0]}'. "
                f"It takes {', '.join([*fields, *Sampling.model_fields])}."
            )
        if missing := [p for p, field in fields.items() if field.is_required() and p not in params]:
            raise RecuncError(f"The model {name} needs {option(missing[0])}.")
        with readable_validation():
            settings = model.settings_type(**params)
        if settings.uses_ratings and not dataset.has_ratings:
            raise RecuncError("This data has no ratings to use as feedback. Set feedback=binary.")
        lists = find_lists(dataset.store, settings.lists_key) if settings.lists_key else None
        return cls(model, settings, lists, dataset.has_ratings)

    @property
    def abilities(self) -> frozenset[Ability]:
        return self.lists.abilities if self.lists else self.model.abilities(self.settings)

    @property
    def fixed_members(self) -> int | None:
        """The size of the ensemble, where it is not ours to choose."""
        return self.lists.members if self.lists else None

    @property
    def estimators(self) -> list[str]:
        return [
            name
            for name, estimator in ESTIMATORS.items()
            if (estimator.needs is None or estimator.needs in self.abilities)
            and (self.has_ratings or not estimator.needs_ratings)
        ]

    def usual_members(self, estimator: Estimator) -> int:
        return self.fixed_members or usual_members(estimator)

    def sampling_choices(self, estimator: Estimator) -> list[str]:
        """The fields of Sampling that are worth offering."""
        has_members = Ability.SEED in self.abilities and not self.fixed_members
        offered = {
            "members": has_members,
            "samples": estimator.needs in SAMPLED,
            "variance_scale": has_members and estimator.needs in (Ability.SEED, *SAMPLED),
        }
        return [name for name, useful in offered.items() if useful]

    def sampling(self, estimator: Estimator, asked: Mapping[str, Any]) -> Sampling:
        self._require_suitable(estimator)
        with readable_validation():
            sampling = Sampling(**{"members": self.usual_members(estimator), **asked})
        if (fixed := self.fixed_members) and sampling.members != fixed:
            raise RecuncError(f"These lists come from {fixed} member(s). Leave members unset.")
        if sampling.members > 1 and Ability.SEED not in self.abilities:
            raise RecuncError(f"Several members need {Ability.SEED.value}. Leave members at 1.")
        if sampling.members < 2 and estimator.needs is Ability.SEED:
            raise RecuncError("An ensemble needs at least 2 members. Raise members.")
        # What has no effect goes back to its default, so that equal runs have equal ids.
        if estimator.needs in SAMPLED:
            return sampling
        scale = sampling.variance_scale if sampling.members > 1 else "auto"
        return Sampling(members=sampling.members, variance_scale=scale)

    def _require_suitable(self, estimator: Estimator) -> None:
        if estimator.name in self.estimators:
            return
        name, needs = estimator.name, estimator.needs
        remedy = f"With {self.model.name}, choose one of {', '.join(self.estimators)}"
        if needs is None:
            raise RecuncError(f"The estimator {name} needs data with ratings. {remedy}.")
        if others := [
            n
            for n, other in MODELS.items()
            if needs in other.can and other != self.model and not other.needs_horizon
        ]:
            remedy += f"; for {name}, choose {' or '.join(others)}"
        raise RecuncError(f"The estimator {name} needs {needs.value}. {remedy}.")
