"""The Python API. docs/reference.md describes it; the command line is a thin layer over it."""

from recunc_core.api.checking import check, compare, track_record
from recunc_core.api.loading import load
from recunc_core.api.papers import reproduce
from recunc_core.api.result import Result
from recunc_core.api.running import run, split, tune

__all__ = [
    "Result",
    "check",
    "compare",
    "load",
    "reproduce",
    "run",
    "split",
    "track_record",
    "tune",
]
