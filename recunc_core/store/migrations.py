"""Reading entries of earlier formats. This happens in memory, so no kill can spoil an entry."""

import re
from collections.abc import Callable
from typing import Any

from recunc_core.arrays import Arrays
from recunc_core.errors import option

FORMAT = 2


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
    renamed |= {f"tally_{side}": f"counts.{side}" for side in ("items", "users")}
    split = ((name.partition("."), values) for name, values in arrays.items())
    arrays = {renamed.get(first, first) + dot + rest: v for (first, dot, rest), v in split}
    arrays |= {name: arrays[name][:, :10] for name in ("items", "scores", "uncertainty", "hits")}
    arrays["scored"] = arrays["held_out"] > 0
    if "decision" in arrays:
        arrays["chances"] = 1 - arrays["uncertainty"]
    return arrays


# By folder and format: what turns it into the next format.
ABOUT: dict[tuple[str, int], Callable[[dict[str, Any]], dict[str, Any]]] = {
    ("datasets", 1): _dataset_without_events,
}
ARRAYS: dict[tuple[str, int], Callable[[Arrays], Arrays]] = {("runs", 1): _run_with_loose_curves}


def current_about(folder: str, version: int, about: dict[str, Any]) -> dict[str, Any]:
    for step in range(version, FORMAT):
        about = ABOUT.get((folder, step), dict)(about)
    return about


def current_arrays(folder: str, version: int, arrays: Arrays) -> Arrays:
    for step in range(version, FORMAT):
        arrays = ARRAYS.get((folder, step), dict)(arrays)
    return arrays
