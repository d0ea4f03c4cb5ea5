"""What names a run: everything that can change its result, and nothing else.

These are plain values. Planning a request against the data makes them.
"""

from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from recunc_core.data.times import Rolling
from recunc_core.evaluation.metrics import LONGEST_LIST, USUAL_K, VALIDATION_K
from recunc_core.evaluation.reranking import SPARE_PLACES
from recunc_core.identity import content_key, later
from recunc_core.models.base import SAMPLED, Ability, Model, Settings
from recunc_core.models.registry import MODELS
from recunc_core.uncertainty.estimators import ESTIMATORS, Estimator
from recunc_core.uncertainty.features import features_key

ENSEMBLE_SIZE = 5
MOST_MEMBERS = 32
NEW_PLACES = 10
FOOTINGS = ("holdout", "leave-five-out")
"""Heavy users have more to hit under the first protocol, and not under the second."""
MOST_SEED = 2**31 - 1
FORECAST_REVISION = 3
"""Raise it when a backtest's chances, ranges, buyers or revenue change, but not its pools."""


class Sampling(Settings):
    """The parameters that belong to the estimator, not to the model."""

    members: int = Field(
        1,
        ge=1,
        le=MOST_MEMBERS,
        description="Copies trained from different seeds. Their mean ranks.",
    )
    samples: int = Field(5, ge=2, le=100, description="Dropout passes, or posterior draws.")
    variance_scale: Literal["auto", "raw", "probability"] = Field(
        "auto",
        description="Take the variance of raw scores, or after the sigmoid. Auto follows the "
        "paper: raw for factor models, probability for networks.",
    )
    estimate: str | None = later(None, pattern="^[0-9a-f]{16}$")
    """The key of stored values, for an estimator that was applied in the user's own Python."""


class SplitSpec(BaseModel, frozen=True):
    """What names a split, or a backtest's windows."""

    data: str
    """The fingerprint of the dataset's pairs."""
    protocol: str = "holdout"
    seed: int = Field(0, ge=0, le=MOST_SEED)
    events: str | None = later(None)
    """The fingerprint of its events, where the pairs alone do not decide the split."""
    target: tuple[str, ...] = later(())
    """The kinds of event that are hits; empty for all."""
    rolling: Rolling | None = later(None)

    @property
    def horizon(self) -> int:
        """The length of a window, or 0 without a backtest."""
        return self.rolling.horizon if self.rolling else 0

    @property
    def has_stock(self) -> bool:
        return bool(self.rolling and self.rolling.stock)

    @property
    def chances_carry_over(self) -> bool:
        """Whether chances also hold for final lists. That of being among a fixed few does not."""
        return self.protocol not in ("leave-one-out", "leave-five-out")


class ModelSpec(BaseModel, frozen=True):
    """What fitting depends on."""

    split: SplitSpec
    model: str
    settings: dict[str, Any]
    """Every setting of the model, so that a later change of a default does not reach it."""
    model_seed: int | None = later(None, ge=0, le=MOST_SEED)
    """The model's seed, or None where it equals the split's."""
    model_revision: int = later(1)

    @property
    def seed(self) -> int:
        return self.split.seed if self.model_seed is None else self.model_seed

    @property
    def model_type(self) -> type[Model[Any]]:
        return MODELS[self.model]

    @property
    def model_settings(self) -> Settings:
        """The model's settings. Any that were added since it was stored have their defaults."""
        return self.model_type.settings_type(**self.settings)

    @property
    def fitting(self) -> dict[str, Any]:
        return self.model_dump(include=set(ModelSpec.model_fields))


class StudySpec(ModelSpec, frozen=True):
    """What names a study. Its settings are the first trial's, and fix all that is not searched."""

    searched: list[str]
    k: int = later(VALIDATION_K, ge=1, le=LONGEST_LIST)
    """The length of the lists whose MAP judges a trial."""

    @property
    def study_id(self) -> str:
        return content_key(self.model_dump())


class RunSpec(ModelSpec, frozen=True):
    """What names a run."""

    estimator: str
    sampling: Sampling = Sampling()
    k: int = later(USUAL_K, ge=1, le=LONGEST_LIST)
    estimator_revision: int = later(1)
    features: str | None = later(None)
    """The `features_key` that its chances rest on. None for a run of cache format 1 or 2."""
    genres: str | None = later(None)
    """The dataset's `genres_key`, where its chances rest on genres. The fingerprint has none."""
    forecast_revision: int = later(1)

    @property
    def run_id(self) -> str:
        return content_key(self.model_dump())

    @property
    def lists_id(self) -> str:
        """An id that runs share if they differ only in how they judge the same lists."""
        return content_key(self.fitting, self.sampling.members, self.draws, self.k)

    @property
    def estimator_type(self) -> Estimator:
        return ESTIMATORS[self.estimator]

    @property
    def is_mix(self) -> bool:
        return self.estimator_type.needs is Ability.SEVERAL_RUNS

    @property
    def draws(self) -> int:
        """Random variants of each member that score in its place; 0 for none."""
        return self.sampling.samples if self.estimator_type.needs in SAMPLED else 0

    @property
    def samples(self) -> int:
        return self.sampling.members * max(self.draws, 1)

    @property
    def has_chances(self) -> bool:
        return bool(self.split.rolling) or self.estimator_type.needs_chances

    @property
    def top(self) -> int:
        """The pool's first places, which count as a list. Backtests of most k share one pool."""
        return USUAL_K if self.split.rolling and self.k <= USUAL_K + SPARE_PLACES else self.k

    @property
    def depth(self) -> int:
        return self.top + SPARE_PLACES * (self.sampling.members if self.is_mix else 1)

    @property
    def new_places(self) -> int:
        """How many more places, after `depth`, go to items that the user has never had."""
        return NEW_PLACES if self.split.rolling and self.split.rolling.repeats else 0

    @property
    def pool_parts(self) -> list[slice]:
        """The pool's top, its spare places, and any new items."""
        ends = dict.fromkeys([0, self.top, self.depth, self.depth + self.new_places])
        return [slice(*each) for each in pairwise(ends)]

    @property
    def label(self) -> str:
        return f"{self.model_type.label} · {self.estimator_type.label}"

    @property
    def changed_params(self) -> dict[str, Any]:
        """The parameters that were chosen, and are not at their defaults."""
        settings = self.model_settings
        usual = Sampling(members=usual_members(self.estimator_type))
        if settings.lists_key:  # outside lists bring their own members
            usual = Sampling(members=self.sampling.members)
        sampling = {name: value for name, value in self.sampling if value != getattr(usual, name)}
        return settings.model_dump(exclude_defaults=True) | sampling

    def revised(self, genres_key: str | None) -> Self:
        """Return the same request for today's model, estimator, features, forecast and genres."""
        current = {
            "settings": self.model_settings.model_dump(),
            "model_revision": self.model_type.revision,
            "estimator_revision": self.estimator_type.revision,
            "features": features_key() if self.has_chances else None,
            "genres": genres_key if self.has_chances and not self.split.rolling else None,
            "forecast_revision": FORECAST_REVISION if self.split.rolling else 1,
        }
        return self.model_copy(update=current)


def usual_members(estimator: Estimator) -> int:
    return ENSEMBLE_SIZE if estimator.needs is Ability.SEED else 1


def footings(split: SplitSpec) -> list[SplitSpec]:
    """Return the same split under each of FOOTINGS."""
    events = split.events if split.target else None
    return [split.model_copy(update={"protocol": name, "events": events}) for name in FOOTINGS]
