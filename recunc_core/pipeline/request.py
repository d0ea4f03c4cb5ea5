"""What a user asks for, checked once.

Python's keywords, the command line's flags, the dashboard's address and a campaign's method are
all these fields. Planning a request against a dataset gives the spec that a job or a run stores.
"""

from collections.abc import Iterable
from datetime import date
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationInfo, field_validator, model_validator

from recunc_core.data.times import (
    USUAL_WINDOWS,
    Rolling,
    days_of,
    duration_of,
    iso,
    spelled,
    spelled_days,
    time_of,
)
from recunc_core.errors import RecuncError, one_of, option, readable_validation
from recunc_core.evaluation.metrics import LONGEST_LIST, USUAL_K, VALIDATION_K
from recunc_core.pipeline.planning import TOO_FEW_MEMBERS, plan_run, plan_split, plan_study
from recunc_core.pipeline.protocols import protocol_type
from recunc_core.specs import MOST_SEED, RunSpec, Sampling, SplitSpec, StudySpec, usual_members
from recunc_core.storage.datasets import Dataset
from recunc_core.uncertainty.estimators import ESTIMATORS

FORECAST_OPTIONS = ("horizon", "windows", "repeats", "active", "until", "closed")


class FitRequest(BaseModel, frozen=True, extra="forbid"):
    """A model, and how the data is split for it. A field with a description is also a flag."""

    model: str | None = Field(None, description="Default: itemknn, or blend with a horizon.")
    params: dict[str, Any] = {}
    protocol: str | None = Field(
        None, description="holdout (default), leave-one-out, leave-five-out or temporal."
    )
    seed: int = Field(0, ge=0, le=MOST_SEED, description="Fixes the split and all randomness.")
    split_seed: int | None = Field(None, ge=0, le=MOST_SEED, description="Fixes the split alone.")
    k: int | None = Field(
        None,
        ge=1,
        le=LONGEST_LIST,
        description="The length of the lists that judge a trial. Default: 5.",
    )
    target: list[str] = []
    horizon: str | None = Field(None, description="Forecast this far: 7d, 4w or 12h.")
    windows: int | None = Field(None, description="Past windows to report. Default: up to 8.")
    repeats: bool = Field(False, description="Also list items that the user has.")
    active: str | None = Field(None, description="Only users seen this recently: 180d.")
    until: str | None = Field(None, description="Ignore events from this date on.")
    closed: list[str] = Field(
        [], description="Days with no trade: 2024-12-24..2025-01-02; repeatable."
    )
    only_items: str | None = None
    """The key of the stored ids of the items in stock."""

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Check keywords, of which None means the default."""
        for name in keywords:
            if name not in cls.model_fields:
                raise RecuncError(f"There is no option {option(name)}.")
        with readable_validation(options=True):
            return cls(**{name: value for name, value in keywords.items() if value is not None})

    def with_changes(self, **keywords: Any) -> Self:
        """Return a checked copy with other values."""
        return self.of(**dict(self) | keywords)

    @field_validator("horizon", "active", mode="before")
    @classmethod
    def _spell_duration(cls, value: Any, info: ValidationInfo) -> str | None:
        return None if value is None else spelled(duration_of(value, str(info.field_name)))

    @field_validator("until", mode="before")
    @classmethod
    def _spell_time(cls, value: Any) -> str | None:
        return None if value is None else iso(time_of(value, "until"))

    @field_validator("closed", mode="before")
    @classmethod
    def _spell_days(cls, value: str | date | Iterable[str | date]) -> list[str]:
        days = days_of(value, "closed")
        return [] if days is None else [spelled_days(days)]

    @field_validator("target", mode="before")
    @classmethod
    def _list_kinds(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_forecast_options(self) -> Self:
        for name in FORECAST_OPTIONS:
            if self.horizon is None and getattr(self, name) not in (None, False, []):
                raise RecuncError(
                    f"{option(name)} applies to a forecast. Add {option('horizon', '7d')}."
                )
        if self.horizon is None and self.only_items:
            raise RecuncError(
                f"{option('only_items')} applies to lists that will be sent. Add "
                f"{option('horizon')}, or export with {option('final', True)}."
            )
        if self.rolling and self.rolling.active == 0:
            raise RecuncError(f"{option('active')} must be an hour or more, or nobody gets a list.")
        return self

    @property
    def rolling(self) -> Rolling | None:
        """The backtest that is asked for, if there is a horizon."""
        if self.horizon is None:
            return None
        with readable_validation(options=True):
            return Rolling(
                horizon=duration_of(self.horizon, "horizon"),
                windows=USUAL_WINDOWS if self.windows is None else self.windows,
                repeats=self.repeats,
                active=None if self.active is None else duration_of(self.active, "active"),
                until=None if self.until is None else time_of(self.until, "until"),
                stock=self.only_items,
                closed=days_of(self.closed, "closed"),
            )

    def split(self, dataset: Dataset) -> SplitSpec:
        """Check the protocol against the data."""
        seed = self.seed if self.split_seed is None else self.split_seed
        return plan_split(dataset, self.protocol, seed, target=self.target, rolling=self.rolling)

    def model_for(self, split: SplitSpec) -> str:
        """Return the name of the model that is asked for, or else the protocol's default."""
        return self.model or protocol_type(split).default_model

    def study(self, dataset: Dataset, split: SplitSpec | None = None) -> StudySpec:
        """Plan a search of the model's parameters, with `params` held fixed."""
        split = split or self.split(dataset)
        model = self.model_for(split)
        k = self.k or VALIDATION_K
        return plan_study(dataset, split, model, self.params, k=k, seed=self.seed)


class RunRequest(FitRequest, frozen=True):
    """A model, an estimator, and how they are evaluated."""

    estimator: str = Field("calibrated", description="What says how far to trust each item.")
    k: int = Field(USUAL_K, ge=1, le=LONGEST_LIST, description="The length of each list.")

    @property
    def members(self) -> int:
        """How many copies of the model are asked for."""
        usual = usual_members(ESTIMATORS[one_of("estimator", self.estimator, list(ESTIMATORS))])
        with readable_validation():
            members = Sampling(members=self.params.get("members", usual)).members
        if members < min(usual, 2):
            raise RecuncError(TOO_FEW_MEMBERS)
        return members

    def plan(self, dataset: Dataset, split: SplitSpec | None = None) -> RunSpec:
        """Check the request against the data, and fill in every default."""
        split = split or self.split(dataset)
        model = self.model_for(split)
        return plan_run(
            dataset, split, model, self.estimator, self.params, k=self.k, seed=self.seed
        )

    @classmethod
    def behind(cls, spec: RunSpec) -> Self:
        """Return the request whose plan is this spec."""
        split = spec.split
        rolling = split.rolling
        request = cls.of(
            model=spec.model,
            estimator=spec.estimator,
            params=spec.changed_params,
            seed=spec.seed,
            split_seed=None if spec.model_seed is None else split.seed,
            k=spec.k,
            target=split.target,
        )
        if rolling is None:
            return request.with_changes(protocol=split.protocol)
        return request.with_changes(
            horizon=spelled(rolling.horizon),
            windows=rolling.windows,
            repeats=rolling.repeats,
            active=None if rolling.active is None else spelled(rolling.active),
            until=None if rolling.until is None else iso(rolling.until),
            closed=None if rolling.closed is None else spelled_days(rolling.closed),
            only_items=rolling.stock,
        )
