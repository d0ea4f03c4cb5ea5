"""Refusing work that cannot fit in memory, before it starts."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.evaluation.reranking import SPARE_PLACES
from recunc_core.models.base import Shape
from recunc_core.models.registry import MODELS
from recunc_core.specs import ModelSpec, RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.threads import core_count

GB = 10**9
CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)
# In bytes: the libraries; each row of the data; and each candidate, with its features or without.
LIBRARIES = 600 * 10**6
INTERACTION = 22
EVENT = 30
EVENT_IN_WINDOW = 85
CANDIDATE = 160
SLIM_CANDIDATE = 90
MEMBER_SCORE = 16
SAMPLED_USER = 30_000
MOST_SAMPLED = 20_000
"""A backtest also keeps several past windows' features, for a sample of its users."""


def memory_needed(dataset: Dataset, spec: ModelSpec, windows_at_once: int = 1) -> int:
    """Estimate the peak in bytes from the large allocations: the data, the models and the pool."""
    shape = Shape(dataset.users, dataset.items, dataset.interactions, lambda: dataset.load().matrix)
    model = spec.model_type.memory(spec.model_settings, shape)
    depth = USUAL_K + SPARE_PLACES
    member_scores = 0
    if isinstance(spec, RunSpec):
        depth = spec.depth + spec.new_places
        model += (spec.sampling.members - 1) * model // 4  # a finished member keeps its weights
        if spec.samples > 1:
            member_scores = MEMBER_SCORE * spec.samples
    candidates = dataset.users * depth
    if not spec.split.rolling:
        pool = (CANDIDATE + member_scores) * candidates
        return LIBRARIES + INTERACTION * dataset.interactions + model + pool
    events = dataset.require_log().events
    fitting = windows_at_once * (EVENT_IN_WINDOW * events + model)
    kept = EVENT * events + SAMPLED_USER * min(dataset.users, MOST_SAMPLED)
    return LIBRARIES + kept + max(fitting, (SLIM_CANDIDATE + member_scores) * candidates)


def fits_side_by_side(dataset: Dataset, spec: ModelSpec) -> bool:
    """Return whether each core can have a window of its own."""
    return memory_needed(dataset, spec, core_count()) <= memory_allowed()


def memory_allowed() -> float:
    """Return the bytes of RECUNC_MEMORY_GB, or else of the machine or its container."""
    if stated := os.environ.get("RECUNC_MEMORY_GB"):
        try:
            return float(stated) * GB
        except ValueError:
            raise RecuncError(f"RECUNC_MEMORY_GB must be a number, not '{stated}'.") from None
    limits = [float(psutil.virtual_memory().total)]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no such file, or "max"
            limits.append(float(path.read_text()))
    return min(limits)


def require_room(dataset: Dataset, spec: ModelSpec) -> None:
    """Refuse a model that will not fit, and name some that would."""
    needed = memory_needed(dataset, spec)
    allowed = memory_allowed()
    if needed <= allowed:
        return
    lighter = []
    for name, model in MODELS.items():
        if model.search_space and not model.needs_horizon:
            size = memory_needed(dataset, ModelSpec(split=spec.split, model=name, settings={}))
            if size <= allowed:
                lighter.append(f"{name} (about {size / GB:,.1f} GB)")
    remedy = f"Use {' or '.join(lighter[:2])}, or drop" if lighter else "Drop"
    raise RecuncError(
        f"{spec.model} would need about {needed / GB:,.1f} GB of memory for this data, and "
        f"{allowed / GB:,.1f} GB is all there is. {remedy} rare items with "
        f"{option('min_item_interactions')}."
    )
