"""What every model is: settings, a way to fit arrays, and a way to score with them."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from recunc_core.arrays import Array, Arrays, Matrix, row_items
from recunc_core.data.splits import Split
from recunc_core.models.ranking import Ranker
from recunc_core.seeds import seed_for


class Ability(Enum):
    """What an estimator or a feature may need of a model. The value completes "needs ..."."""

    SEED = "a model whose result depends on its seed"
    DROPOUT = "a network trained with dropout above 0"
    POSTERIOR = "a posterior over the model's weights"
    SIMILARITY = "a model that is, or can be written as, an item similarity matrix"
    NEW_PROFILES = "a model that can score a new profile without training"
    OWN_UNCERTAINTY = "outside lists with an uncertainty column"


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )

    @property
    def uses_ratings(self) -> bool:
        return False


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
    settings_type: ClassVar[type[Settings]] = Settings
    search_space: ClassVar[dict[str, Span | tuple[Any, ...]]] = {}
    can: ClassVar[frozenset[Ability]] = frozenset()
    effort: ClassVar[int]
    """Rough order of training time, so that quick work is queued first."""
    needs_history: ClassVar[bool] = True
    """It knows nothing about a user with no training item, who then gets no list."""
    stops_early: ClassVar[bool] = False
    fits_on_one_core: ClassVar[bool] = False
    uses_device: ClassVar[bool] = False
    averages_probabilities: ClassVar[bool] = False
    """Scores are log-odds, and members are averaged after the sigmoid."""

    def __init__(
        self, settings: SettingsType, train: Matrix, arrays: Arrays, device: str = "cpu"
    ) -> None:
        self.settings = settings
        self.train = train
        self.arrays = arrays
        self.device = device

    @classmethod
    def abilities(cls, settings: SettingsType) -> frozenset[Ability]:
        return cls.can

    @classmethod
    def fixed_members(cls, settings: SettingsType) -> int | None:
        """The size of the ensemble, where it is not ours to choose."""
        return None

    @classmethod
    @abstractmethod
    def fit(cls, settings: SettingsType, training: Training) -> list[Fitted]: ...

    @classmethod
    @abstractmethod
    def memory(cls, settings: SettingsType, shape: Shape) -> int:
        """Bytes that one member takes at its peak, besides the data."""

    def score_pairs(self, users: Array, items: Array) -> Array:
        """The score of `items[n, k]` for `users[n]`, given Ability.SEED."""
        raise NotImplementedError

    def averaged_with(self, others: Sequence[Self]) -> Self:
        """One model with the members' mean scores, given Ability.SEED and raw averaging."""
        raise NotImplementedError

    def draws(self, count: int, seed: int) -> "list[Model[SettingsType]]":
        """Random variants of this model, given Ability.DROPOUT or Ability.POSTERIOR."""
        raise NotImplementedError

    def self_scores(self) -> Array:
        """⟨r S, r⟩ for each training profile r, given Ability.SIMILARITY."""
        raise NotImplementedError

    def own_uncertainty(self, items: Array) -> Array:
        """The uncertainty of each user's `items`, given Ability.OWN_UNCERTAINTY."""
        raise NotImplementedError

    def for_profiles(self, profiles: Matrix) -> Self:
        """This model with `profiles` as its users, given Ability.NEW_PROFILES."""
        model = type(self)(self.settings, profiles, self.arrays, self.device)
        model.item_support = self.item_support
        return model

    def notes(self, split: Split) -> dict[str, int]:
        """Counts of what the model offered that could not be used, by reason."""
        return {}

    def explain(self, user: int, item: int) -> Contributions:
        """How each item of the user's history bears on `item`."""
        history = row_items(self.train, user)
        shared = self.train[:, history].T @ self.train[:, [item]].toarray().ravel()
        norms = np.sqrt(self.item_support[history] * float(self.item_support[item]))
        return Contributions(history, shared / np.maximum(norms, 1), exact=False)

    def _exact(self, user: int, similarities: Array) -> Contributions:
        """For a linear model, from the column of S that belongs to the explained item."""
        profile = self.train[[user]]
        return Contributions(profile.indices, profile.data * similarities[profile.indices], True)


def nearest_by_vectors(vectors: Array, history: Array, item: int) -> Contributions:
    norms = np.linalg.norm(vectors[history], axis=1) * np.linalg.norm(vectors[item])
    return Contributions(
        history, vectors[history] @ vectors[item] / np.maximum(norms, 1e-12), False
    )
