"""Uncertainty that only the user's Python could compute, stored so that any process can use it."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from recunc_core.arrays import Array, Arrays, group, grouped
from recunc_core.errors import RecuncError
from recunc_core.identity import content_key
from recunc_core.specs import RunSpec, SplitSpec
from recunc_core.storage.entries import Entry, Store, readable

FOLDER = "estimates"
RUN_AGAIN = "Run it again in Python."


@dataclass(frozen=True)
class Estimate:
    """The features that an estimator reads, for the pool of one model on one split."""

    entry: Entry
    estimator: str
    name: str | None
    """What the user's own estimator is called."""
    spec: RunSpec
    """A run that has the same pool."""

    def features_of(self, items: Array) -> Arrays:
        arrays = self.entry.arrays("estimate")
        if not np.array_equal(arrays["items"], items):
            raise RecuncError(f"This uncertainty was computed for other lists. {RUN_AGAIN}")
        return group("features", arrays)


def save_estimate(
    store: Store, spec: RunSpec, estimator: str, name: str | None, items: Array, features: Arrays
) -> str:
    """Store features for the `items` of a run's pool. Return their key, which hashes the values."""
    arrays = {"items": items} | grouped("features", features)
    digests = [hashlib.sha256(values.tobytes()).hexdigest() for values in arrays.values()]
    key = content_key(spec.lists_id, estimator, name, digests)
    about = {"data": spec.split.data, "estimator": estimator, "name": name}
    store.entry(FOLDER, key).write(about | {"run": spec.model_dump(mode="json")}, estimate=arrays)
    return key


def find_estimate(store: Store, key: str) -> Estimate:
    entry = store.entry(FOLDER, key)
    if not entry.exists():
        raise RecuncError(f"That uncertainty is no longer in the cache. {RUN_AGAIN}")
    with entry.reading():
        about = entry.about()
        spec = RunSpec.model_validate(about["run"])
        return Estimate(entry, about["estimator"], about["name"], spec)


def estimates_for(
    store: Store, split: SplitSpec, model: str, settings: dict[str, Any]
) -> list[Estimate]:
    """Return the estimates that were stored for a model on a split."""
    stored = readable(store.entries(FOLDER), lambda entry: find_estimate(store, entry.key))
    wanted = (split, model, settings)
    return [e for e in stored if (e.spec.split, e.spec.model, e.spec.settings) == wanted]
