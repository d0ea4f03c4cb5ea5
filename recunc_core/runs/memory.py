"""Refusing work that cannot fit, before it starts."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.evaluation.reranking import SPARE_PLACES
from recunc_core.models.base import Model, Settings, Shape
from recunc_core.models.registry import MODELS
from recunc_core.specs import ModelSpec, RunSpec
from recunc_core.store.datasets import Dataset

GB = 10**9
CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)
LIBRARIES = 400 * 10**6
BYTES_PER_INTERACTION = 60  # the data, its split, and the copies made while splitting
BYTES_PER_LISTED_PAIR = 100


def memory_needed(
    dataset: Dataset,
    model: type[Model[Any]],
    settings: Settings,
    members: int = 1,
    voters: int = 1,
    k: int = USUAL_K,
) -> int:
    shape = Shape(dataset.users, dataset.items, dataset.interactions)
    lists = shape.users * (k + SPARE_PLACES) * (BYTES_PER_LISTED_PAIR + 16 * voters)
    data = BYTES_PER_INTERACTION * shape.interactions
    return LIBRARIES + data + lists + members * model.memory(settings, shape)


def memory_allowed() -> float:
    if not (stated := os.environ.get("RECUNC_MEMORY_GB")):
        limits = [float(psutil.virtual_memory().total)]
        for path in CONTAINER_LIMITS:
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(float(path.read_text()))
        return min(limits)
    try:
        return float(stated) * GB
    except ValueError:
        raise RecuncError(f"RECUNC_MEMORY_GB must be a number, not '{stated}'.") from None


def require_room(dataset: Dataset, spec: ModelSpec) -> None:
    sizes = (spec.sampling.members, spec.voters, spec.k) if isinstance(spec, RunSpec) else ()
    needed = memory_needed(dataset, spec.model_type, spec.model_settings, *sizes)
    if needed <= (allowed := memory_allowed()):
        return
    lighter = [
        f"{name} (about {size / GB:,.1f} GB)"
        for name, model in MODELS.items()
        if model.search_space
        and not model.needs_horizon
        and (size := memory_needed(dataset, model, model.settings_type())) <= allowed
    ]
    remedy = f"Use {' or '.join(lighter[:2])}, or drop" if lighter else "Drop"
    raise RecuncError(
        f"{spec.model} would need about {needed / GB:,.1f} GB of memory for this data, and "
        f"{allowed / GB:,.1f} GB is all there is. {remedy} rare items with "
        f"{option('min_item_interactions')}."
    )
