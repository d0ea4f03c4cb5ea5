"""What every model is: settings, a way to fit arrays, and a way to score with them."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import (
    Any,
    ClassVar,
    Generic,
    Literal,
    NamedTuple,
    Protocol,
    Self,
    TypeVar,
    runtime_checkable,
)

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from recunc_core.arrays import Array, Arrays, Matrix, row_items
from recunc_core.data.history import History
from recunc_core.identity import seed_for
from recunc_core.models.ranking import Ranker


class Ability(Enum):
    """What an estimator or a feature may need of a model. The value completes "needs ..."."""

    SEED = "a model whose result depends on its seed"
    DROPOUT = "a network trained with dropout above 0"
    POSTERIOR = "a posterior over the model's weights"
    SIMILARITY = "a model that is, or can be written as, an item similarity matrix"
    OWN_UNCERTAINTY = "outside lists with an uncertainty column"


@runtime_checkable
class ScoresPairs(Protocol):
    def score_pairs(self, users: Array, items: Array) -> Array:
        """The score of `items[n, k]` for `users[n]`."""


@runtime_checkable
class Averages(Protocol):
    """Models without this give log-odds, and are averaged after the sigmoid."""

    def averaged_with(self, others: Sequence[Self]) -> Self:
        """One model with the members' mean scores."""


@runtime_checkable
class Draws(Protocol):
    def draws(self, count: int, seed: int) -> Sequence[Self]:
        """Random variants of this model."""


@runtime_checkable
class ScoresItself(Protocol):
    def self_scores(self) -> Array:
        """⟨r S, r⟩ for each training profile r."""


@runtime_checkable
class HasUncertainty(Protocol):
    def own_uncertainty(self, items: Array) -> Array | None:
        """The uncertainty of `items[u, k]` for each user u, where the model was given one."""


SAMPLED = (Ability.DROPOUT, Ability.POSTERIOR)


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )

    @property
    def uses_ratings(self) -> bool:
        return False

    @property
    def lists_key(self) -> str | None:
        """Names imported lists, which the model gets among its arrays."""
        return None


class FeedbackSettings(Settings):
    feedback: Literal["binary", "ratings"] = Field(
        "binary", description="Count every interaction as 1, or weigh it by its rating."
    )

    @property
    def uses_ratings(self) -> bool:
        return self.feedback == "ratings"


class Span(NamedTuple):
    """A range for tuning to search. Whole-number ends give whole numbers."""

    low: float
    high: float
    log: bool = True


class Shape(NamedTuple):
    users: int
    items: int
    interactions: int
    load: Callable[[], Matrix]
    """For a model whose size the three counts say too little about."""


@dataclass(frozen=True)
class Training:
    """One request to fit. Only a model that `uses_device` is given several members at once."""

    matrix: Matrix
    members: tuple[int, ...] = (0,)
    seed: int = 0
    device: str = "cpu"
    validate: Callable[[Ranker], float] | None = None
    """Without it, a model that would stop early trains for all of its `epochs`."""
    popularity: float = 0.0
    """What `validate` gives for the most popular items."""
    on_epoch: Callable[[int, list[float]], None] = lambda member, curve: None
    history: History | None = None
    """Under a horizon: the events behind `matrix`."""
    k: int = 10
    """Under a horizon: the length of the top lists that will be asked for."""

    @property
    def past(self) -> History:
        """For a model that `needs_horizon`."""
        assert self.history is not None
        return self.history

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(seed_for("member", self.seed, member) for member in self.members)


@dataclass(frozen=True)
class Fitted:
    arrays: Arrays
    curve: list[float] = field(default_factory=list)
    epochs: int = 0
    """The epoch that the arrays come from."""


class Contributions(NamedTuple):
    history: Array
    weights: Array
    exact: bool
    """The weights add up to the score. Otherwise they are cosine similarities."""


SettingsType = TypeVar("SettingsType", bound=Settings)


class Model(Ranker, Generic[SettingsType]):
    name: ClassVar[str]
    label: ClassVar[str]
    description: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raise it when the results change. Stored runs are then marked as outdated."""
    settings_type: ClassVar[type[Settings]] = Settings
    search_space: ClassVar[dict[str, Span | tuple[Any, ...]]] = {}
    can: ClassVar[frozenset[Ability]] = frozenset()
    effort: ClassVar[int]
    """Rough order of training time, so that quick work is queued first."""
    needs_history: ClassVar[bool] = True
    """It knows nothing about a user with no training item, who then gets no list."""
    needs_horizon: ClassVar[bool] = False
    is_baseline: ClassVar[bool] = False
    """It is simple and quick, and its results stand beside other models'."""
    stops_early: ClassVar[bool] = False
    fits_on_one_core: ClassVar[bool] = False
    uses_device: ClassVar[bool] = False

    def __init__(
        self,
        settings: SettingsType,
        train: Matrix,
        arrays: Arrays,
        device: str = "cpu",
        history: History | None = None,
    ) -> None:
        self.settings = settings
        self.train = train
        self.arrays = arrays
        self.device = device
        self.history = history

    @classmethod
    def abilities(cls, settings: SettingsType) -> frozenset[Ability]:
        return cls.can

    @classmethod
    @abstractmethod
    def fit(cls, settings: SettingsType, training: Training) -> list[Fitted]: ...

    @classmethod
    @abstractmethod
    def memory(cls, settings: SettingsType, shape: Shape) -> int:
        """Bytes that one member takes at its peak, besides the data."""

    @classmethod
    def fitted_to(cls, training: Training) -> Self:
        """With the default settings."""
        settings: Any = cls.settings_type()
        arrays = cls.fit(settings, training)[0].arrays
        return cls(settings, training.matrix, arrays, history=training.history)

    def notes(self, excluded: Mapping[str, Matrix]) -> dict[str, int]:
        """Counts of what the model offered and could not list, given the reasons for exclusion."""
        return {}

    def explain(self, user: int, item: int) -> Contributions:
        """How each item of the user's history bears on `item`."""
        history = row_items(self.train, user)
        shared = self.train[:, history].T @ self.train[:, [item]].toarray().ravel()
        norms = np.sqrt(self.item_support[history] * float(self.item_support[item]))
        return Contributions(history, shared / np.maximum(norms, 1), exact=False)


class LinearModel(Model[SettingsType]):
    """Scores are the profile times an item similarity matrix S."""

    can = frozenset({Ability.SIMILARITY})

    @abstractmethod
    def similarities_to(self, item: int) -> Array:
        """The item's column of S."""

    def explain(self, user: int, item: int) -> Contributions:
        profile = self.train[[user]]
        weights = profile.data * self.similarities_to(item)[profile.indices]
        return Contributions(profile.indices, weights, exact=True)


def nearest_by_vectors(vectors: Array, history: Array, item: int) -> Contributions:
    norms = np.linalg.norm(vectors[history], axis=1) * np.linalg.norm(vectors[item])
    return Contributions(
        history, vectors[history] @ vectors[item] / np.maximum(norms, 1e-12), False
    )
