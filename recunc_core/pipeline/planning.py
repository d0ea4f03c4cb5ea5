"""Checking a model, an estimator and a protocol against the data, and filling in the defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from recunc_core.data.events import REPEATED, chosen_kinds, purchase_kinds
from recunc_core.data.splits import PROTOCOLS
from recunc_core.data.times import DAY, ROLLING, Rolling, iso
from recunc_core.errors import RecuncError, option, readable_validation
from recunc_core.evaluation.metrics import USUAL_K, VALIDATION_K
from recunc_core.models.base import SAMPLED, Ability, Model, Settings
from recunc_core.models.registry import MODELS
from recunc_core.specs import RunSpec, Sampling, SplitSpec, StudySpec, usual_members
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.estimates import find_estimate
from recunc_core.storage.outside import OutsideLists, find_lists, given_protocols
from recunc_core.storage.studies import study_as_stored
from recunc_core.uncertainty.estimators import ESTIMATORS, Estimator, Mixed, Trained

SAMPLING_PARAMS = ("members", "samples", "variance_scale")
BEYOND_LISTS = (Ability.SEED, Ability.SIMILARITY, Ability.REFIT, Ability.VECTORS)
TOO_FEW_MEMBERS = "An ensemble needs at least 2 members. Raise members."
WITHOUT_HORIZON = f"Leave out {option('horizon')}. The protocol temporal tests on the future."


@dataclass(frozen=True)
class ConfiguredModel:
    """A model with checked settings. It says which estimators suit it on one dataset."""

    model: type[Model[Any]]
    settings: Settings
    lists: OutsideLists | None
    has_ratings: bool

    @classmethod
    def of(cls, dataset: Dataset, name: str, params: Mapping[str, Any]) -> Self:
        """Check a model's name and parameters."""
        if name not in MODELS:
            raise RecuncError(f"There is no model '{name}'. Choose one of {', '.join(MODELS)}.")
        model = MODELS[name]
        fields = model.settings_type.model_fields
        for param in params:
            if param not in fields:
                raise RecuncError(
                    f"The model {name} has no parameter '{param}'. "
                    f"It takes {', '.join([*fields, *SAMPLING_PARAMS])}."
                )
        for param, field in fields.items():
            if field.is_required() and param not in params:
                raise RecuncError(f"The model {name} needs {option(param)}.")
        with readable_validation():
            settings = model.settings_type(**params)
        if settings.uses_ratings and not dataset.has_ratings:
            raise RecuncError("This data has no ratings to use as feedback. Set feedback=binary.")
        lists = find_lists(dataset.store, settings.lists_key) if settings.lists_key else None
        return cls(model, settings, lists, dataset.has_ratings)

    @property
    def abilities(self) -> frozenset[Ability]:
        if self.lists:
            return self.lists.abilities
        return self.model.abilities(self.settings) | {Ability.REFIT}

    @property
    def estimators(self) -> list[str]:
        """The names of the estimators that suit it."""
        if Ability.SEVERAL_RUNS in self.abilities:
            return [Mixed.name]
        return [
            name
            for name, estimator in ESTIMATORS.items()
            if (estimator.needs is None or estimator.needs in self.abilities)
            and (self.has_ratings or not estimator.needs_ratings)
        ]

    def estimators_for(self, split: SplitSpec) -> list[str]:
        """Return those of `estimators` that work under a protocol."""
        return [
            name
            for name in self.estimators
            if not (split.rolling and isinstance(ESTIMATORS[name], Trained))
        ]

    def usual_members(self, estimator: Estimator) -> int:
        """Return the default size of the ensemble. Outside lists bring their own."""
        return self.lists.members if self.lists else usual_members(estimator)

    def sampling_choices(self, estimator: Estimator) -> list[str]:
        """Return the fields of `Sampling` that have an effect with this estimator."""
        has_members = Ability.SEED in self.abilities and not self.lists
        offered = {
            "members": has_members,
            "samples": estimator.needs in SAMPLED,
            "variance_scale": has_members and estimator.needs in (Ability.SEED, *SAMPLED),
        }
        return [name for name, has_effect in offered.items() if has_effect]

    def estimator(self, name: str) -> Estimator:
        """Return the estimator of this name, or say why it does not suit."""
        if name not in ESTIMATORS:
            known = ", ".join(ESTIMATORS)
            raise RecuncError(f"There is no estimator '{name}'. Choose one of {known}.")
        if name in self.estimators:
            return ESTIMATORS[name]
        needs = ESTIMATORS[name].needs
        remedy = f"With {self.model.name}, choose one of {', '.join(self.estimators)}"
        if Mixed.name in self.estimators:
            raise RecuncError(f"A mix has its own chances. Choose the estimator {Mixed.name}.")
        if self.lists and needs in BEYOND_LISTS:
            raise RecuncError(
                f"The estimator {name} needs the model itself, and these are only its lists. Give "
                f"the model to run in Python. {remedy}."
            )
        if needs is None:
            raise RecuncError(f"The estimator {name} needs data with ratings. {remedy}.")
        others = [
            other.name
            for other in MODELS.values()
            if needs in other.can and other != self.model and not other.needs_horizon
        ]
        if others:
            remedy += f"; for {name}, choose {' or '.join(others)}"
        raise RecuncError(f"The estimator {name} needs {needs.value}. {remedy}.")

    def sampling(self, estimator: Estimator, asked: Mapping[str, Any]) -> Sampling:
        """Check the estimator's parameters."""
        with readable_validation():
            sampling = Sampling(**{"members": self.usual_members(estimator), **asked})
        if self.lists and sampling.members != self.lists.members:
            raise RecuncError(
                f"These lists come from {self.lists.members} member(s). Leave members unset."
            )
        if sampling.members > 1 and Ability.SEED not in self.abilities:
            raise RecuncError(f"Several members need {Ability.SEED.value}. Leave members at 1.")
        if sampling.members < 2 and estimator.needs is Ability.SEED:
            raise RecuncError(TOO_FEW_MEMBERS)
        if estimator.needs in SAMPLED:
            return sampling
        # What has no effect goes back to its default, so that equal runs have equal ids.
        scale = sampling.variance_scale if sampling.members > 1 else "auto"
        return Sampling(members=sampling.members, variance_scale=scale)

    def spec_fields(self, split: SplitSpec, seed: int | None) -> dict[str, Any]:
        """Return the fields of a `ModelSpec`. `seed` is by default the split's."""
        if self.model.needs_horizon and not split.rolling:
            raise RecuncError(
                f"The model {self.model.name} learns from times. Add {option('horizon', '7d')}."
            )
        if self.lists and bool(self.lists.dates) != bool(split.rolling):
            raise RecuncError(f"Lists with dates go with {option('horizon')}, and others without.")
        return {
            "split": split,
            "model": self.model.name,
            "settings": self.settings.model_dump(),
            "model_seed": None if seed == split.seed else seed,
            "model_revision": self.model.revision,
        }


def plan_split(
    dataset: Dataset,
    protocol: str | None = None,
    seed: int = 0,
    *,
    target: str | Sequence[str] | None = None,
    rolling: Rolling | None = None,
) -> SplitSpec:
    """Check a protocol against the data. `target` has the kinds of event that are hits."""
    protocol = protocol or (ROLLING if rolling else "holdout")
    if protocol not in (*PROTOCOLS, ROLLING) and protocol not in given_protocols(dataset):
        names = ", ".join([*PROTOCOLS, ROLLING])
        raise RecuncError(f"There is no protocol '{protocol}'. Choose one of {names}.")
    if (protocol == ROLLING) != bool(rolling):
        raise RecuncError(
            f"The protocol {ROLLING} and {option('horizon')} go together. Give a horizon such as "
            "7d and no other protocol, or neither."
        )
    kinds = chosen_kinds(target, dataset.kinds) if target else dataset.target
    if rolling:
        _require_times(dataset, rolling)
        kinds = kinds or purchase_kinds(dataset.kinds)
    rated_again = protocol == "temporal" and dataset.has_ratings and REPEATED in dataset.dropped
    reads_events = rolling or kinds or (rated_again and dataset.log)
    with readable_validation(options=True):
        return SplitSpec(
            data=dataset.fingerprint,
            protocol=protocol,
            seed=seed,
            events=dataset.require_log().fingerprint if reads_events else None,
            target=kinds,
            rolling=rolling,
        )


def plan_run(
    dataset: Dataset,
    split: SplitSpec,
    model: str,
    estimator: str,
    params: Mapping[str, Any] | None = None,
    *,
    k: int = USUAL_K,
    seed: int | None = None,
) -> RunSpec:
    """Return the spec of a run. `params` has the model's parameters and the estimator's."""
    params = dict(params or {})
    sampling = {name: params.pop(name) for name in Sampling.model_fields if name in params}
    configured = ConfiguredModel.of(dataset, model, params)
    if estimator in configured.estimators and estimator not in configured.estimators_for(split):
        raise RecuncError(f"The estimator {estimator} needs one split. {WITHOUT_HORIZON}")
    key = sampling.pop("estimate", None)
    estimate = find_estimate(dataset.store, key) if key else None
    if estimate:
        checked = estimate.spec.sampling.model_copy(update={"estimate": key})
    else:
        checked = configured.sampling(configured.estimator(estimator), sampling)
    with readable_validation(options=True):
        spec = RunSpec(
            sampling=checked, **configured.spec_fields(split, seed), estimator=estimator, k=k
        )
    if estimate and (estimate.estimator != estimator or estimate.spec.lists_id != spec.lists_id):
        raise RecuncError(
            f"This uncertainty was computed in Python for {option('k', estimate.spec.k)}, "
            f"{option('seed', estimate.spec.seed)} and its own model. Choose those, or rerun it."
        )
    return spec.revised(dataset.genres_key)


def plan_study(
    dataset: Dataset,
    split: SplitSpec,
    model: str,
    params: Mapping[str, Any] | None = None,
    *,
    k: int = VALIDATION_K,
    seed: int | None = None,
) -> StudySpec:
    """Return the spec of a search of all the model's parameters but `params`."""
    params = params or {}
    configured = ConfiguredModel.of(dataset, model, params)
    searched = [name for name in configured.model.search_space if name not in params]
    if not searched:
        raise RecuncError(f"The model {model} has no parameter left to tune. Choose another.")
    with readable_validation(options=True):
        spec = StudySpec(**configured.spec_fields(split, seed), searched=searched, k=k)
    return study_as_stored(dataset.store, spec, params)


def _require_times(dataset: Dataset, rolling: Rolling) -> None:
    if not dataset.has_times:
        cause = dataset.time_fault or f"Name their column with {option('time_column')}."
        raise RecuncError(
            f"A forecast needs the time of each event, and this data has none. {cause}"
        )
    last = dataset.require_log().last or 0
    if rolling.until is not None and rolling.until > last + max(rolling.horizon, 7 * DAY):
        raise RecuncError(
            f"The log ends on {iso(last // DAY * DAY)}, long before {iso(rolling.until)}. Choose "
            f"an earlier {option('until')}, or leave it out."
        )
