"""Refusing work that cannot fit, before it starts."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from recunc_core.data.times import reportable
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.metrics import USUAL_K
from recunc_core.evaluation.reranking import SPARE_PLACES
from recunc_core.evaluation.summary import MOST_LISTS
from recunc_core.models.base import Shape
from recunc_core.models.registry import MODELS
from recunc_core.shop.forecast.horizons import SMALLEST
from recunc_core.specs import ModelSpec, RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.threads import core_count
from recunc_core.uncertainty.calibration import GROUPS, MOST_FITTING_PAIRS

GB = 10**9
CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)
# Bytes, fitted to the peaks that `benchmarks.memory`, `scale` and `million` measure.
LIBRARIES = 380 * 10**6
INTERACTION, LISTED_PAIR, MEMBER_SCORE = 22, 135, 16
EVENT, WINDOW_EVENT, WINDOW_PAIR = 30, 85, 90
JUDGED_PAIR, REPORTED_PAIR, SUMMED_PAIR = 130, 50, 170
KEPT_PAIR, SELECTED_PAIR = 40, 160
TRAINING_SETS, CALIBRATOR, FITTING_PAIR = 280 * 10**6, 190 * 10**6, 1700


def memory_needed(dataset: Dataset, spec: ModelSpec) -> int:
    """At the peak, on this machine."""
    return _peak(dataset, spec, core_count() if fits_side_by_side(dataset, spec) else 1)


def fits_side_by_side(dataset: Dataset, spec: ModelSpec) -> bool:
    """Whether each core can have a window of its own."""
    return _peak(dataset, spec, core_count()) <= memory_allowed()


def _peak(dataset: Dataset, spec: ModelSpec, windows_at_once: int) -> int:
    shape = Shape(dataset.users, dataset.items, dataset.interactions, lambda: dataset.load().matrix)
    model = spec.model_type.memory(spec.model_settings, shape)
    members, samples, k, depth, learning = 1, 1, USUAL_K, USUAL_K + SPARE_PLACES, 0
    if isinstance(spec, RunSpec):
        members, samples, k = spec.sampling.members, spec.samples, spec.k
        depth = spec.depth + spec.new_places
        learning = spec.has_chances * (
            CALIBRATOR
            + FITTING_PAIR
            * min(shape.users * k, MOST_FITTING_PAIRS)
            * min(core_count(), GROUPS + 2)
        )
    member_scores = MEMBER_SCORE * samples * (samples > 1)
    finished = (members - 1) * model // 4  # a member keeps its weights, and frees the rest
    if rolling := spec.split.rolling:
        log, users = dataset.require_log(), shape.users
        is_sampled = users > 2 * SMALLEST and not spec.model_settings.lists_key
        # A sample grows where few buy, which is not known yet: allow for one doubling.
        listed = min(users, 2 * SMALLEST) if is_sampled else users
        fits = len(rolling.windows_of(log.first or 0, log.last or 0))
        reported = listed * k * min(rolling.windows, reportable(fits - 1))
        pool = (WINDOW_PAIR + member_scores) * listed * depth
        window = WINDOW_EVENT * log.events + pool + model + finished
        data, fitting = EVENT * log.events, min(windows_at_once, fits) * window
        judging = TRAINING_SETS + JUDGED_PAIR * listed * depth + REPORTED_PAIR * reported
        judging += SUMMED_PAIR * min(reported, MOST_LISTS * k)
        judging += is_sampled * users * (KEPT_PAIR * depth + (SELECTED_PAIR + member_scores) * k)
    else:
        data = INTERACTION * shape.interactions
        together = min(core_count(), members) if spec.model_type.fits_on_one_core else 1
        fitting = together * model + finished
        judging = learning + (LISTED_PAIR + member_scores) * shape.users * depth
    # The two stages follow each other, but not all that the first took is given back.
    return LIBRARIES + data + max(fitting, judging) + min(fitting, judging) // 3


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
    if (needed := _peak(dataset, spec, 1)) <= (allowed := memory_allowed()):
        return
    others = (
        ModelSpec(split=spec.split, model=name, settings={})
        for name, model in MODELS.items()
        if model.search_space and not model.needs_horizon
    )
    lighter = [
        f"{other.model} (about {size / GB:,.1f} GB)"
        for other in others
        if (size := _peak(dataset, other, 1)) <= allowed
    ]
    remedy = f"Use {' or '.join(lighter[:2])}, or drop" if lighter else "Drop"
    raise RecuncError(
        f"{spec.model} would need about {needed / GB:,.1f} GB of memory for this data, and "
        f"{allowed / GB:,.1f} GB is all there is. {remedy} rare items with "
        f"{option('min_item_interactions')}."
    )
