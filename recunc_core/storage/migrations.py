"""Reading entries of earlier formats. This happens in memory, so no kill can spoil an entry."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from recunc_core.arrays import Arrays
from recunc_core.errors import option

FORMAT = 4
"""Format 4 only adds to format 3, but an earlier recunc would misread its campaigns."""


def _dataset_without_events(about: dict[str, Any]) -> dict[str, Any]:
    def mention(flag: re.Match[str]) -> str:
        if flag[1] == "month-first":
            return option("day_first", False)
        return option(flag[1].replace("-", "_"), True if flag[1] == "day-first" else None)

    problem = about.pop("time_problem")
    flags = r"--(time-column|day-first|month-first)"
    return about | {"time_fault": problem and re.sub(flags, mention, problem), "log": None}


def _run_with_loose_curves(arrays: Arrays) -> Arrays:
    renamed = {"learned": "calibration.curves", "frozen": "decision", "signal": "extras"}
    split = ((name.partition("."), values) for name, values in arrays.items())
    arrays = {renamed.get(first, first) + dot + rest: v for (first, dot, rest), v in split}
    arrays |= {name: arrays[name][:, :10] for name in ("items", "scores", "uncertainty", "hits")}
    arrays["scored"] = arrays["held_out"] > 0
    if "decision" in arrays:
        arrays["chances"] = 1 - arrays["uncertainty"]
    return arrays


_FORMER_NAMES = {
    "track": "forecast",
    "said": "predicted",
    "happened": "observed",
    "margin": "interval",
    "rivals": "baselines",
    "promised": "guaranteed",
    "settlement": "outcome",
    "withheld": "control",
    "held_out": "test_counts",
    "cuts": "badge_thresholds",
    "opinions": "member_scores",
    "extras": "features",
    "curves": "0",
}


def _with_former_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_former_keys(each) for each in value]
    if not isinstance(value, dict):
        return value
    names = _FORMER_NAMES | {"held_out": "controls", "curves": "curves"}
    return {names.get(key, key): _with_former_keys(each) for key, each in value.items()}


def _with_former_names(arrays: Arrays) -> Arrays:
    return {
        ".".join(_FORMER_NAMES.get(part, part) for part in name.split(".")): values
        for name, values in arrays.items()
    }


def _run_without_list_features(arrays: Arrays) -> Arrays:
    """They were computed on reading, as they are here."""
    scores = np.ma.masked_invalid(arrays["scores"])
    return _with_former_names(arrays) | {
        "features.score": scores.filled(0),
        "features.rank": np.broadcast_to(np.arange(1.0, scores.shape[1] + 1), scores.shape),
        "features.list_mean": scores.mean(axis=1, keepdims=True).filled(0),
        "features.list_spread": scores.std(axis=1, keepdims=True).filled(0),
        "features.user_support": arrays["user_support"][:, None],
        "features.item_support": arrays["item_support"],
    }


Steps = Mapping[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]]
"""By folder and format: what turns it into the next format."""

ABOUT: Steps = {
    ("datasets", 1): _dataset_without_events,
    ("runs", 2): _with_former_keys,
    ("sent", 2): _with_former_keys,
}
ARRAYS: Steps = {
    ("runs", 1): _run_with_loose_curves,
    ("runs", 2): _run_without_list_features,
    ("sent", 2): _with_former_names,
}


def migrated(steps: Steps, folder: str, version: int, stored: dict[str, Any]) -> dict[str, Any]:
    """Return an entry's record or arrays in today's format."""
    for step in range(version, FORMAT):
        stored = steps.get((folder, step), dict)(stored)
    return stored
