"""Tuning studies in the cache: one SQLite file each, holding finished trials only."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from pydantic import BaseModel

from recunc_core.errors import RecuncError
from recunc_core.models.base import Span
from recunc_core.models.registry import MODELS
from recunc_core.specs import SplitSpec, checked_settings
from recunc_core.store.datasets import find_dataset
from recunc_core.store.entries import Entry, content_key

if TYPE_CHECKING:
    import optuna

SHELF = "studies"
DATABASE = "study.db"
TRIALS = 20


class StudySpec(BaseModel, frozen=True):
    split: SplitSpec
    model: str
    settings: dict[str, Any]
    """The first trial's, and the value of every parameter that is not searched."""
    searched: list[str]

    @classmethod
    def of(cls, split: SplitSpec, model: str, params: Mapping[str, Any] | None = None) -> Self:
        """`params` are held fixed."""
        params = params or {}
        if model in MODELS and set(MODELS[model].search_space) <= set(params):
            raise RecuncError(f"The model {model} has no parameter left to tune. Choose another.")
        return cls(
            settings=checked_settings(find_dataset(split.data), model, params).model_dump(),
            split=split,
            model=model,
            searched=[name for name in MODELS[model].search_space if name not in params],
        )

    @property
    def entry(self) -> Entry:
        return Entry.at(SHELF, content_key(self.model_dump()))

    @property
    def space(self) -> dict[str, Span | tuple[Any, ...]]:
        return {name: MODELS[self.model].search_space[name] for name in self.searched}


@dataclass(frozen=True)
class StudyResult:
    spec: StudySpec
    trials: pd.DataFrame
    """Columns: trial (from 1), state, value (validation MAP@5), reason, then the parameters."""
    best_params: dict[str, Any] | None
    """All of the model's settings at the best trial."""
    best_value: float | None


@contextmanager
def open_study(spec: StudySpec) -> Iterator["optuna.Study"]:
    import optuna
    from sqlalchemy import URL
    from sqlalchemy.exc import DBAPIError

    optuna.logging.set_verbosity(optuna.logging.WARNING)

    def connect(folder: Path) -> optuna.storages.RDBStorage:
        url = URL.create("sqlite", database=str(folder / DATABASE))
        return optuna.storages.RDBStorage(url.render_as_string())

    entry = spec.entry
    try:
        if not entry.exists():
            with entry.writing(spec.model_dump(), growing=DATABASE) as folder:
                storage = connect(folder)
                optuna.create_study(storage=storage, study_name=SHELF, direction="maximize")
                storage.engine.dispose()
        entry.about()
        storage = connect(entry.path)
        try:
            yield optuna.load_study(study_name=SHELF, storage=storage)
        finally:
            storage.engine.dispose()
    except (DBAPIError, optuna.exceptions.StorageInternalError, KeyError) as error:
        raise RecuncError(
            f"The tuning study {entry.key} cannot be read or written. Check the disk's space and "
            f"permissions; if it is damaged, remove it with `recunc cache delete {entry.key}`."
        ) from error


def read_study(spec: StudySpec) -> StudyResult:
    trials = []
    if spec.entry.exists():
        with open_study(spec) as study:
            trials = sorted(study.trials, key=lambda trial: trial.user_attrs["number"])
    states = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}
    rows = [
        (
            t.user_attrs["number"] + 1,
            states[t.state.name],
            t.value,
            t.user_attrs["reason"],
            *(t.params[name] for name in spec.searched),
        )
        for t in trials
    ]
    table = pd.DataFrame(rows, columns=["trial", "state", "value", "reason", *spec.searched])
    complete = [trial for trial in trials if trial.state.name == "COMPLETE"]
    if not complete:
        return StudyResult(spec, table, None, None)
    best = max(complete, key=lambda trial: trial.value or 0.0)
    return StudyResult(spec, table, spec.settings | best.params, best.value)
