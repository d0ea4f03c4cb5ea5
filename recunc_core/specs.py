"""What names a run: everything that can change its result, and nothing else."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from recunc_core.data.splits import PROTOCOLS
from recunc_core.errors import RecuncError, readable_validation
from recunc_core.models.base import Ability, Model, Settings
from recunc_core.models.registry import MODELS
from recunc_core.runs.methods import estimator_named, model_named, require_suitable
from recunc_core.store.datasets import Dataset, find_dataset
from recunc_core.store.entries import content_key
from recunc_core.store.splits import given_protocols
from recunc_core.uncertainty.base import Estimator
from recunc_core.uncertainty.registry import ESTIMATORS

ENSEMBLE_SIZE = 5
MOST_SEED = 2**31 - 1
SAMPLED = (Ability.DROPOUT, Ability.POSTERIOR)


class Sampling(Settings):
    """The parameters that belong to the estimator, not to the model."""

    members: int = Field(
        1, ge=1, le=32, description="Copies trained from different seeds. Their mean ranks."
    )
    samples: int = Field(5, ge=2, le=100, description="Dropout passes, or posterior draws.")
    variance_scale: Literal["auto", "raw", "probability"] = Field(
        "auto",
        description="Take the variance of raw scores, or after the sigmoid. Auto follows the "
        "paper: raw for factor models, probability for networks.",
    )


class SplitSpec(BaseModel, frozen=True):
    data: str
    """The dataset's fingerprint."""
    protocol: str = "holdout"
    seed: int = Field(0, ge=0, le=MOST_SEED)

    @classmethod
    def of(cls, dataset: Dataset, protocol: str = "holdout", seed: int = 0) -> Self:
        if protocol not in PROTOCOLS and protocol not in given_protocols(dataset):
            raise RecuncError(
                f"There is no protocol '{protocol}'. Choose one of {', '.join(PROTOCOLS)}."
            )
        with readable_validation():
            return cls(data=dataset.fingerprint, protocol=protocol, seed=seed)


class RunSpec(BaseModel, frozen=True):
    split: SplitSpec
    model: str
    estimator: str
    settings: dict[str, Any]
    """All of the model's, so that a later change of a default does not change this run."""
    sampling: Sampling = Sampling()

    @classmethod
    def of(
        cls, split: SplitSpec, model: str, estimator: str, params: Mapping[str, Any] | None = None
    ) -> Self:
        """Check a request, and fill in the defaults."""
        dataset, params = find_dataset(split.data), dict(params or {})
        asked = {name: params.pop(name) for name in Sampling.model_fields if name in params}
        settings = checked_settings(dataset, model, params, also=tuple(Sampling.model_fields))
        require_suitable(model, estimator, settings, has_ratings=dataset.has_ratings)
        return cls(
            split=split,
            model=model,
            estimator=estimator,
            settings=settings.model_dump(),
            sampling=_checked_sampling(MODELS[model], settings, estimator_named(estimator), asked),
        )

    @property
    def run_id(self) -> str:
        return content_key(self.model_dump())

    @property
    def lists_id(self) -> str:
        """Equal for runs on one split that differ only in how they judge the same lists."""
        return content_key(self.model, self.settings, self.sampling.members, self.draws)

    @property
    def model_type(self) -> type[Model[Any]]:
        return MODELS[self.model]

    @property
    def model_settings(self) -> Settings:
        return self.model_type.settings_type(**self.settings)

    @property
    def method(self) -> Estimator:
        return ESTIMATORS[self.estimator]

    @property
    def draws(self) -> int:
        """Random variants of each member that vote in its place; 0 for none."""
        return self.sampling.samples if self.method.needs in SAMPLED else 0

    @property
    def voters(self) -> int:
        return self.sampling.members * max(self.draws, 1)

    @property
    def label(self) -> str:
        return f"{self.model_type.label} · {self.method.label}"

    @property
    def changed_params(self) -> dict[str, Any]:
        """What `of` must be given, besides names, to return this specification."""
        usual = Sampling(members=default_members(self.model_type, self.model_settings, self.method))
        sampling = {name: value for name, value in self.sampling if value != getattr(usual, name)}
        return self.model_settings.model_dump(exclude_defaults=True) | sampling


def checked_settings(
    dataset: Dataset, model: str, params: Mapping[str, Any], also: tuple[str, ...] = ()
) -> Settings:
    fields = model_named(model).settings_type.model_fields
    if unknown := [name for name in params if name not in fields]:
        raise RecuncError(
            f"The model {model} has no parameter '{unknown[0]}'. "
            f"It takes {', '.join([*fields, *also]) or 'none'}."
        )
    if "lists" in fields and "lists" not in params:
        raise RecuncError(f"The model {model} needs its lists. Give them with --lists FILE.")
    with readable_validation():
        settings = MODELS[model].settings_type(**params)
    if settings.uses_ratings and not dataset.has_ratings:
        raise RecuncError("This data has no ratings to use as feedback. Set feedback=binary.")
    return settings


def default_members(model: type[Model[Any]], settings: Settings, estimator: Estimator) -> int:
    return model.fixed_members(settings) or (
        ENSEMBLE_SIZE if estimator.needs is Ability.SEED else 1
    )


def sampling_choices(
    model: type[Model[Any]], settings: Settings, estimator: Estimator
) -> list[str]:
    """The fields of Sampling that are worth offering for a method."""
    has_members = Ability.SEED in model.abilities(settings) and not model.fixed_members(settings)
    offered = {
        "members": has_members,
        "samples": estimator.needs in SAMPLED,
        "variance_scale": has_members and estimator.needs in (Ability.SEED, *SAMPLED),
    }
    return [name for name, useful in offered.items() if useful]


def _checked_sampling(
    model: type[Model[Any]], settings: Settings, estimator: Estimator, asked: dict[str, Any]
) -> Sampling:
    with readable_validation():
        sampling = Sampling(**{"members": default_members(model, settings, estimator)} | asked)
    if (fixed := model.fixed_members(settings)) and sampling.members != fixed:
        raise RecuncError(f"These lists come from {fixed} member(s). Leave members unset.")
    if sampling.members > 1 and Ability.SEED not in model.abilities(settings):
        raise RecuncError(f"Several members need {Ability.SEED.value}. Leave members at 1.")
    if sampling.members < 2 and estimator.needs is Ability.SEED:
        raise RecuncError("An ensemble needs at least 2 members. Raise members.")
    # What has no effect goes back to its default, so that equal runs have equal ids.
    if estimator.needs in SAMPLED:
        return sampling
    scale = sampling.variance_scale if sampling.members > 1 else "auto"
    return Sampling(members=sampling.members, variance_scale=scale)
