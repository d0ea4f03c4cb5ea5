"""Tuning studies in the cache: one SQLite file each, holding finished trials only."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from recunc_core.errors import RecuncError
from recunc_core.specs import StudySpec
from recunc_core.storage.entries import Entry, Store

if TYPE_CHECKING:
    import optuna

FOLDER = "studies"
DATABASE = "study.db"
TRIALS = 20
ADDED_SETTINGS = {"mf": "start", "mlp": "start", "bayesian-mlp": "start", "blend": "factors"}
"""For each model, the setting that the id of a study of its first revision lacks."""
FORMER_DEFAULTS = {"blend": {"lessons": 4, "trees": 80, "leaves": 12, "learning_rate": 0.08}}


@dataclass(frozen=True)
class StudyResult:
    spec: StudySpec
    trials: pd.DataFrame
    """Columns: trial (from 1), state, value (validation MAP@5), reason, then the parameters."""
    best_params: dict[str, Any] | None
    """All of the model's settings at the best trial."""
    best_value: float | None


def study_entry(store: Store, spec: StudySpec) -> Entry:
    return store.entry(FOLDER, spec.study_id)


def study_as_stored(store: Store, spec: StudySpec, fixed: Mapping[str, Any]) -> StudySpec:
    """Return the spec under which the model's first revision stored this study, if only it did."""
    added = ADDED_SETTINGS.get(spec.model)
    if added in fixed or study_entry(store, spec).exists():
        return spec
    former = {n: v for n, v in FORMER_DEFAULTS.get(spec.model, {}).items() if n not in fixed}
    settings = {name: value for name, value in spec.settings.items() if name != added} | former
    first = spec.model_copy(update={"model_revision": 1, "settings": settings})
    return first if study_entry(store, first).exists() else spec


@contextmanager
def open_study(store: Store, spec: StudySpec) -> Iterator["optuna.Study"]:
    import optuna
    from sqlalchemy import URL
    from sqlalchemy.exc import DBAPIError

    optuna.logging.set_verbosity(optuna.logging.WARNING)

    def connect(folder: Path) -> optuna.storages.RDBStorage:
        url = URL.create("sqlite", database=str(folder / DATABASE))
        return optuna.storages.RDBStorage(url.render_as_string())

    entry = study_entry(store, spec)
    try:
        if not entry.exists():
            with entry.writing(spec.model_dump(), growing=DATABASE) as folder:
                storage = connect(folder)
                optuna.create_study(storage=storage, study_name=FOLDER, direction="maximize")
                storage.engine.dispose()
        entry.about()
        storage = connect(entry.path)
        try:
            yield optuna.load_study(study_name=FOLDER, storage=storage)
        finally:
            storage.engine.dispose()
    except (DBAPIError, optuna.exceptions.StorageInternalError, KeyError) as error:
        raise RecuncError(
            f"The tuning study {entry.key} cannot be read or written. Check the disk's space and "
            f"permissions; if it is damaged, delete it from the cache."
        ) from error


def read_study(store: Store, spec: StudySpec) -> StudyResult:
    trials = []
    if study_entry(store, spec).exists():
        with open_study(store, spec) as study:
            trials = sorted(study.trials, key=lambda trial: trial.user_attrs["number"])
    states = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}
    rows = [
        {"trial": t.user_attrs["number"] + 1, "state": states[t.state.name], "value": t.value}
        | t.user_attrs
        | t.params
        for t in trials
    ]
    table = pd.DataFrame(rows, columns=["trial", "state", "value", "reason", *spec.searched])
    complete = [trial for trial in trials if trial.state.name == "COMPLETE"]
    if not complete:
        return StudyResult(spec, table, None, None)
    best = max(complete, key=lambda trial: trial.value or 0.0)
    return StudyResult(spec, table, spec.settings | best.params, best.value)
