"""Making one window's lists from what was known at its start, as an executor runs it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix, column_counts, row_lengths
from recunc_core.data.events import Events
from recunc_core.data.history import History, Terms
from recunc_core.data.ids import IdIndex
from recunc_core.data.splits import everything, given
from recunc_core.evaluation.metrics import find_hits
from recunc_core.models.base import Fitted, Model, Training
from recunc_core.models.external import listed_pairs
from recunc_core.models.ranking import Lists, Ranker
from recunc_core.models.registry import MODELS
from recunc_core.models.trending import Trending
from recunc_core.runs.evidence import gather_evidence
from recunc_core.runs.executors import Device
from recunc_core.runs.fitting import FitTask
from recunc_core.specs import RunSpec
from recunc_core.store.windows import PLAIN, Draft
from recunc_core.uncertainty.base import Evidence

VALIDATE_ONE_IN = 10


@dataclass(frozen=True)
class DraftTask:
    number: int
    spec: RunSpec
    log: Events
    start: int
    terms: Terms
    device: Device
    sent: pd.DataFrame | None = None
    """An outside recommender's lists for this window."""


def draft(task: DraftTask) -> tuple[int, Draft]:
    """With the task's number, since results come back in any order."""
    spec, history = task.spec, History.of(task.log, task.start, task.terms)
    data, recipients = history.data, np.flatnonzero(history.recipients)
    names, supports = (
        IdIndex(**data.id_fields()),
        (row_lengths(data.matrix), column_counts(data.matrix)),
    )
    if not len(recipients):
        nothing = Evidence(Lists.empty(data.shape[0], spec.k), spec.k, *supports)
        return task.number, Draft(names, nothing, nothing.lists.listed, {}, recipients, {}, [], [])
    fitted, models, notes = _fit(task, history)
    evidence = gather_evidence(
        spec,
        models,
        history.excluded,
        supports,
        users=recipients,
        stocked=history.stocked,
        all_signals=True,
    )
    lists = evidence.lists
    recency = history.recency.signals(np.arange(data.shape[0])[:, None], lists.items.clip(0))
    # Without repeats, most of a pair's signals are the same all along a list: keep those once.
    recency = {n: v[:, :1].copy() if (v == v[:, :1]).all() else v for n, v in recency.items()}

    def lists_of(ranker: Ranker, users: Array, excluded: Matrix) -> Array:
        items = Lists.empty(data.shape[0], spec.k).items
        items[users] = ranker.top_k(users, excluded, spec.k, stocked=history.stocked).items
        return items

    training = Training(data.matrix, history=history)
    simple = {name: m.fitted_to(training) for name, m in MODELS.items() if m.is_baseline}
    rivals = simple | ({PLAIN: models[0]} if spec.voters > 1 else {})
    anybody, nothing_owned = recipients[:1], Matrix(data.shape, dtype=np.float32)
    return task.number, Draft(
        names,
        replace(evidence, extras=evidence.extras | recency),
        find_hits(lists.items, history.owned(data)),
        {name: lists_of(rival, recipients, history.excluded) for name, rival in rivals.items()},
        lists_of(simple[Trending.name], anybody, nothing_owned)[anybody[0]],
        notes,
        [member.curve for member in fitted if member.curve],
        [member.epochs for member in fitted],
    )


def _fit(
    task: DraftTask, history: History
) -> tuple[list[Fitted], list[Model[Any]], dict[str, int]]:
    spec, data, model = task.spec, history.data, task.spec.model_type
    split = everything(data)
    if model.stops_early:
        split = given(data, np.zeros(data.matrix.nnz, bool), spec.split.seed, VALIDATE_ONE_IN)
    validated = bool(split.validation.nnz)
    fit = FitTask.on(split, model, spec.model_settings, spec.seed, task.device, validated=validated)
    fit = replace(fit, history=history, k=spec.k)
    fitted = [replace(fit, members=(n,)).fit()[0] for n in range(spec.sampling.members)]
    supplied, notes = ({}, {}) if task.sent is None else listed_pairs(task.sent, data)
    models = [fit.restore(replace(member, arrays=supplied | member.arrays)) for member in fitted]
    return fitted, models, notes | models[0].notes({"items that the user had": history.excluded})
