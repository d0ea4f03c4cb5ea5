"""What every model is: settings, a way to fit arrays, and a way to score with them.

To add one, subclass `Model`, write `fit`, `score` and `memory`, and list it in registry.py. For
each ability in its `can`, override the method that says it serves that ability.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from recunc_core.arrays import Array, Arrays, Matrix
from recunc_core.data.history import History
from recunc_core.errors import RecuncError
from recunc_core.identity import seed_for
from recunc_core.models.fold_in import FoldIn
from recunc_core.models.ranking import Ranker


class Ability(Enum):
    """What an estimator or a feature may need of a model. The value completes "needs ..."."""

    SEED = "a model whose result depends on its seed"
    DROPOUT = "a network trained with dropout above 0"
    POSTERIOR = "a posterior over the model's weights"
    SIMILARITY = "a model that is, or can be written as, an item similarity matrix"
    REFIT = "a model that can be fitted again, which finished lists cannot"
    VECTORS = "a model that has a vector for each user and item"
    PYTHON = "a function of your own, which is given to run in Python"
    SEVERAL_RUNS = "the candidates of several runs, which mix gathers"
    OWN_UNCERTAINTY = "outside lists with an uncertainty column"


SAMPLED = (Ability.DROPOUT, Ability.POSTERIOR)
"""With these, one fitted model gives several samples of a score."""


class DivergedError(RecuncError):
    """Training left the range of useful numbers."""


class Settings(BaseModel):
    """A model's parameters. The sidebar and `--set` follow from their ranges and descriptions."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )

    @property
    def uses_ratings(self) -> bool:
        return False

    @property
    def lists_key(self) -> str | None:
        """The key of any imported lists, which the model gets among its arrays."""
        return None


class FeedbackSettings(Settings):
    """The settings of a model that can weigh interactions by their ratings."""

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
    """The size of the data, for estimating memory."""

    users: int
    items: int
    interactions: int
    load: Callable[[], Matrix]
    """Gives the matrix, for a model whose size the three counts say too little about."""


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
        """The `history`, for a model that `needs_horizon` and so always has one."""
        assert self.history is not None
        return self.history

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(seed_for("member", self.seed, member) for member in self.members)


@dataclass(frozen=True)
class Fitted:
    """One fitted copy of a model, which is called a member."""

    arrays: Arrays
    curve: list[float] = field(default_factory=list)
    """The validation MAP@5 after each epoch."""
    epochs: int = 0
    """The epoch that the arrays come from."""


SettingsType = TypeVar("SettingsType", bound=Settings)


class Model(Ranker, Generic[SettingsType]):
    """The class fits arrays to training data, and an instance scores with one member's arrays."""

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
    folds_in: ClassVar[bool] = False
    gives_log_odds: ClassVar[bool] = False
    """The variance of its scores is then taken after the sigmoid."""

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
        """Return those of `can` that hold with these settings."""
        return cls.can

    @classmethod
    @abstractmethod
    def fit(cls, settings: SettingsType, training: Training) -> list[Fitted]:
        """Fit each of `training.members`. Import heavy libraries in here."""

    @classmethod
    @abstractmethod
    def memory(cls, settings: SettingsType, shape: Shape) -> int:
        """Return the bytes that one member takes at its peak, besides the data."""

    @classmethod
    def fitted_to(cls, training: Training) -> Self:
        """Return the model, fitted with its default settings."""
        settings: Any = cls.settings_type()
        (fitted,) = cls.fit(settings, training)
        return cls(settings, training.matrix, fitted.arrays, history=training.history)

    def notes(self, excluded: Mapping[str, Matrix]) -> dict[str, int]:
        """Count what the model offered and could not list, for each reason of exclusion."""
        return {}

    def fold_in(self) -> FoldIn:
        """Return what scores any history. Only a model that `folds_in` has this."""
        raise NotImplementedError

    def averaged_with(self, others: Sequence[Self]) -> Ranker:
        """Return what ranks by the mean of several members or draws. It serves SEED."""
        raise NotImplementedError

    def draws(self, count: int, seed: int) -> "Sequence[Model[Any]]":
        """Return random variants of this model. It serves DROPOUT and POSTERIOR."""
        raise NotImplementedError

    def own_uncertainty(self, items: Array) -> Array | None:
        """Return any uncertainty that came with `items[u, k]`. It serves OWN_UNCERTAINTY."""
        return None
