"""A run's fitted members as fold-ins, whether the model is ours or the user's own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recunc_core.arrays import Array, Matrix
from recunc_core.data.splits import Fold, Split
from recunc_core.errors import RecuncError, option
from recunc_core.identity import content_key
from recunc_core.models.fold_in import FoldIn
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.fitting import FitTask, fit_missing, members_of, restore
from recunc_core.pipeline.own_fold_in import TrainedModel, load_trained
from recunc_core.pipeline.own_model import OwnModel
from recunc_core.progress import silent
from recunc_core.specs import RunSpec
from recunc_core.storage.entries import Store
from recunc_core.storage.runs import RunRecord
from recunc_core.uncertainty.features import features_key
from recunc_core.uncertainty.second_opinions import SecondOpinions
from recunc_core.users.histories.model import HistoryModel

ALTERNATIVES = "Choose itemknn, ease, puresvd, mf, als or bpr"


class CannotFoldInError(RecuncError):
    """The run cannot score a history that it was not trained on."""


@dataclass(frozen=True, eq=False)
class Members:
    """Gives a run's members, and fits them again without some users."""

    store: Store
    spec: RunSpec
    split: Split
    genres_key: str | None
    own_model: OwnModel | None = None

    @cached_property
    def model(self) -> HistoryModel:
        """The members as they were trained, ready for any history."""
        return self.with_opinions_without(np.zeros(0, int))

    @cached_property
    def histories(self) -> Matrix:
        """Each user's training items; with their ratings, if the model reads those."""
        return self.split.training(ratings=self.spec.model_settings.uses_ratings)

    @cached_property
    def usual_weight(self) -> float:
        """What an item counts for in a history if it comes without a rating."""
        return float(self.histories.data.mean())

    @property
    def features_key(self) -> str:
        """A hash of what a history's features rest on, beside the split and the model."""
        return content_key(features_key(), self.genres_key)

    @property
    def are_stored(self) -> bool:
        """Whether `trained` can be had without training."""
        if self.spec.model_settings.lists_key:
            return bool(self.trained)
        return all(each.entry.exists() for each in members_of(self.store, self.spec, self.split))

    @cached_property
    def trained(self) -> list[TrainedModel]:
        """The members. One that has left the cache is fitted again."""
        if lists_key := self.spec.model_settings.lists_key:
            own = self.own_model.trained if self.own_model else load_trained(self.store, lists_key)
            if own is None:
                raise CannotFoldInError(
                    "This recommender cannot score a changed history here. One from implicit can, "
                    f"and in Python so can any with the method score_histories. {ALTERNATIVES}, "
                    "or one of those."
                )
            return [own]
        members = members_of(self.store, self.spec, self.split)
        compute = Compute(device="cpu")
        models = restore(members, fit_missing(members, compute, silent), compute)
        return [TrainedModel.of(model) for model in models]

    @property
    def fold_ins(self) -> list[FoldIn]:
        return [member.fold_in for member in self.trained]

    def without(self, users: Array) -> HistoryModel:
        """Fit the model and the second opinions again, with these users kept wholly out."""
        others = self._others(users)
        fold_ins = self._fit(Fold(others, others.known))
        return HistoryModel(fold_ins, SecondOpinions.fit(others), self.spec.k)

    def with_opinions_without(self, users: Array) -> HistoryModel:
        """Return the trained members, with second opinions that these users are kept out of."""
        fold_ins = self.fold_ins
        split = self.spec.split
        key = content_key("opinions", split.model_dump(), users.tolist(), self.features_key)
        arrays = self.store.entry("profiles", key).cached(
            {"data": split.data, "name": "second opinions"},
            lambda: SecondOpinions.fit(self._others(users)).to_arrays(),
        )
        return HistoryModel(fold_ins, SecondOpinions(**arrays), self.spec.k)

    def _others(self, users: Array) -> Split:
        return self.split.of_users(np.delete(np.arange(self.split.data.shape[0]), users))

    def _fit(self, fold: Fold) -> list[FoldIn]:
        if self.spec.model_settings.lists_key:
            if self.own_model is None:
                raise CannotFoldInError(
                    "Chances for a new history need your model to be fitted again. Call "
                    "result.scorer() once in Python; what it learns is then stored."
                )
            return [self.own_model.fold_in_after(fold)]
        task = FitTask.on(fold, self.spec, "cpu", validated=self.spec.model_type.stops_early)
        fitted = (replace(task, members=(n,)).fit()[0] for n in range(self.spec.sampling.members))
        return [task.restore(each).fold_in() for each in fitted]


def require_fold_in(record: RunRecord, genres_key: str | None) -> None:
    """Refuse a run whose model or protocol cannot take another history."""
    spec = record.spec
    if record.is_outdated or spec != spec.revised(genres_key):
        raise CannotFoldInError("An outdated run cannot score a changed history. Train it again.")
    if spec.split.rolling:
        raise CannotFoldInError(
            "A forecast rests on when things happened, so it cannot score a changed history. "
            f"Leave out {option('horizon')}. {ALTERNATIVES}."
        )
    if spec.model_settings.lists_key and spec.sampling.members > 1:
        raise CannotFoldInError(
            "A mix, or an ensemble of your own model, keeps only its lists, so it cannot score a "
            "changed history. Choose one of the single runs."
        )
    if not (spec.model_type.folds_in or spec.model_settings.lists_key):
        raise CannotFoldInError(
            f"The model {spec.model} cannot fold in a history that it was not trained on. "
            f"{ALTERNATIVES}."
        )
