"""Computing uncertainty in the user's own process: by their function, or from their model."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Arrays
from recunc_core.data.events import Events
from recunc_core.data.splits import Split
from recunc_core.errors import RecuncError
from recunc_core.pipeline.executors import Compute
from recunc_core.pipeline.memory import require_room
from recunc_core.pipeline.own_model import OwnModel
from recunc_core.pipeline.protocols import EvaluationProtocol
from recunc_core.progress import Progress, Reporter
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.estimates import save_estimate
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.estimators import ESTIMATORS, Eigenvalue, Own, Trained, eigenvalues

OwnEstimator: TypeAlias = Callable[[pd.DataFrame, pd.DataFrame], Any]
"""Takes the lists and the training pairs, and returns an uncertainty for each row of the lists."""


def needs_own_model(estimator: object) -> bool:
    """Return whether a built-in estimator reads more of a model than its lists."""
    return isinstance(ESTIMATORS.get(str(estimator)), Eigenvalue | Trained)


def store_estimate(
    dataset: Dataset,
    spec: RunSpec,
    estimator: str | OwnEstimator,
    name: str | None,
    own_model: OwnModel | None,
    compute: Compute,
    progress: Reporter,
) -> str:
    """Apply an estimator to the pool of `spec`, and return the key of the stored values."""
    require_room(dataset, spec)
    protocol = EvaluationProtocol(dataset, spec, compute, progress)
    protocol.require_workable()
    pool = protocol.pool(0).candidates
    progress(Progress("Estimating uncertainty"))
    if isinstance(estimator, str):
        assert own_model is not None
        features = _from_model(own_model, estimator, pool.items, spec.seed)
        return save_estimate(dataset.store, spec, estimator, None, pool.items, features)
    name = name or getattr(estimator, "__name__", type(estimator).__name__)
    features = {"supplied": _from_function(estimator, pool, protocol.split)}
    return save_estimate(dataset.store, spec, Own.name, name, pool.items, features)


def _from_model(model: OwnModel, name: str, items: Array, seed: int) -> Arrays:
    estimator = ESTIMATORS[name]
    if isinstance(estimator, Trained):
        return {"supplied": estimator.train(model.ranker, model.refit, items, seed)}
    values = eigenvalues(model.ranker.train, model.ranker.self_scores())
    return {"eigenvalue": values.astype(np.float32)[:, None]}


def _from_function(function: OwnEstimator, pool: Candidates, split: Split) -> Array:
    """Call the function with what the model knew, and return its values in the pool's shape."""
    data = split.data
    rows, places = np.nonzero(pool.listed)
    lists = pd.DataFrame(
        {
            "user": data.user_ids[rows],
            "item": data.item_ids[pool.items[rows, places]],
            "rank": places + 1,
            "score": pool.scores[rows, places],
        }
    )
    training = Events.of_pairs(data).frame()[split.in_training()].reset_index(drop=True)
    try:
        inspect.signature(function).bind(lists, training)
    except TypeError:
        raise RecuncError("An estimator is a function of two tables: lists and training.") from None
    answer = function(lists, training)
    values = _checked(answer, len(rows))
    # The function may have sorted its answer, or the lists themselves. Their labels say how.
    for labelled in (answer, lists):
        if isinstance(labelled, pd.Series | pd.DataFrame) and _is_shuffled(labelled.index):
            values = values[labelled.index.argsort()]
            break
    supplied = np.full(pool.items.shape, np.nan, np.float32)
    supplied[rows, places] = values
    return supplied


def _checked(answer: Any, count: int) -> Array:
    wanted = f"The estimator must return a number for each of the {count:,} rows of lists"
    try:
        with np.errstate(over="ignore"):
            values = np.asarray(answer, np.float32)
    except (TypeError, ValueError) as error:
        raise RecuncError(f"{wanted} ({error}).") from None
    if values.shape not in ((count,), (count, 1)):
        got = f"the shape {values.shape}" if values.ndim else repr(answer)
        raise RecuncError(f"{wanted}, but returned {got}. Its length must be that of lists.")
    if lacking := np.count_nonzero(~np.isfinite(values)):
        raise RecuncError(
            f"{wanted}, but {lacking:,} are NaN or infinite. Note that ids are text, and that a "
            "listed item may have no row in training."
        )
    return values.ravel()


def _is_shuffled(index: "pd.Index[Any]") -> bool:
    """Return whether the labels are the row numbers, in any order."""
    return index.dtype.kind == "i" and np.array_equal(index.sort_values(), np.arange(len(index)))
