"""From a request to its specification: checked against the data, with the defaults filled in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any, Self, TypeVar

from recunc_core.data.events import REPEATED, chosen_kinds, purchase_kinds
from recunc_core.data.splits import PROTOCOLS
from recunc_core.data.times import (
    DAY,
    ROLLING,
    USUAL_WINDOWS,
    Days,
    Rolling,
    days_of,
    duration_of,
    iso,
    time_of,
)
from recunc_core.errors import RecuncError, option, readable_validation
from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.models.base import SAMPLED, Ability, Model, Settings
from recunc_core.models.itemknn import ItemKNN
from recunc_core.models.registry import MODELS
from recunc_core.shop.forecast.blend import Blend
from recunc_core.specs import ModelSpec, RunSpec, Sampling, SplitSpec, StudySpec, usual_members
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import Entry
from recunc_core.storage.outside import OutsideLists, find_lists, given_protocols
from recunc_core.storage.runs import run_entry
from recunc_core.storage.studies import study_entry
from recunc_core.uncertainty.estimators import ESTIMATORS, Estimator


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


Spec = TypeVar("Spec", bound=ModelSpec)


def plan_rolling(
    horizon: str | timedelta | None,
    windows: int | None = None,
    repeats: bool = False,
    active: str | timedelta | None = None,
    until: str | date | None = None,
    closed: Days | None = None,
) -> Rolling | None:
    if horizon is None:
        given: dict[str, Any] = {
            "windows": windows,
            "repeats": repeats or None,
            "active": active,
            "until": until,
        }
        given["closed"] = closed or None
        if name := next((name for name, value in given.items() if value is not None), None):
            raise RecuncError(
                f"{option(name)} applies to a forecast. Add {option('horizon', '7d')}."
            )
        return None
    if active is not None and not duration_of(active, "active") > 0:
        raise RecuncError(f"{option('active')} must be an hour or more, or nobody gets a list.")
    with readable_validation(options=True):
        return Rolling(
            horizon=duration_of(horizon, "horizon"),
            windows=USUAL_WINDOWS if windows is None else windows,
            repeats=repeats,
            active=None if active is None else duration_of(active, "active"),
            until=None if until is None else time_of(until, "until"),
            closed=days_of(closed or (), "closed"),
        )


def plan_split(
    dataset: Dataset,
    protocol: str | None = None,
    seed: int = 0,
    *,
    target: str | Sequence[str] | None = None,
    rolling: Rolling | None = None,
) -> SplitSpec:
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


def usual_model(split: SplitSpec) -> type[Model[Any]]:
    return Blend if split.rolling else ItemKNN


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
    """`seed` is the model's, and by default the split's."""
    params = dict(params or {})
    asked = {name: params.pop(name) for name in Sampling.model_fields if name in params}
    configured, judge = Configured.of(dataset, model, params), estimator_named(estimator)
    sampling = configured.sampling(judge, asked)
    with readable_validation(options=True):
        spec = RunSpec(
            **_fitting(configured, split, seed),
            estimator=estimator,
            estimator_revision=judge.revision,
            sampling=sampling,
            k=k,
        )
    spec = spec.with_current_features()
    return _as_stored([spec, spec.as_released()], params, partial(run_entry, dataset.store))


def plan_study(
    dataset: Dataset,
    split: SplitSpec,
    model: str,
    params: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
) -> StudySpec:
    """`params` are held fixed."""
    params = params or {}
    if not (searched := [name for name in model_named(model).search_space if name not in params]):
        raise RecuncError(f"The model {model} has no parameter left to tune. Choose another.")
    configured = Configured.of(dataset, model, params)
    with readable_validation(options=True):
        spec = StudySpec(**_fitting(configured, split, seed), searched=searched)
    return _as_stored([spec], params, partial(study_entry, dataset.store))


def _as_stored(specs: list[Spec], asked: Mapping[str, Any], entry: Callable[[Spec], Entry]) -> Spec:
    """The first, unless it was never run and an earlier form of it, which was not wrong, was."""
    first = specs[0].model_type.first_defaults
    if first is not None and all(asked.get(name, value) == value for name, value in first.items()):
        settings = {name: value for name, value in specs[0].settings.items() if name not in first}
        former = specs[0].model_type.former_defaults
        settings |= {name: value for name, value in former.items() if name not in asked}
        slower = {"model_revision": 1, "settings": settings}
        specs = specs + [spec.model_copy(update=slower) for spec in specs]
    return next((spec for spec in specs if entry(spec).exists()), specs[0])


def _fitting(configured: Configured, split: SplitSpec, seed: int | None) -> dict[str, Any]:
    model = configured.model
    if model.needs_horizon and not split.rolling:
        raise RecuncError(
            f"The model {model.name} learns from times. Add {option('horizon', '7d')}."
        )
    if configured.lists and bool(configured.lists.dates) != bool(split.rolling):
        raise RecuncError(f"Lists with dates go with {option('horizon')}, and others without.")
    return {
        "split": split,
        "model": configured.model.name,
        "settings": configured.settings.model_dump(),
        "model_seed": None if seed == split.seed else seed,
        "model_revision": configured.model.revision,
    }
