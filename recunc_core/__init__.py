"""recunc: which of a recommender's recommendations to trust.

The names below are the public API. Every other module may change.
"""

from recunc_core.api import (
    Result,
    check,
    compare,
    export,
    forget,
    load,
    reproduce,
    run,
    split,
    track_record,
    tune,
    undo,
)
from recunc_core.errors import RecuncError

__all__ = [
    "RecuncError",
    "Result",
    "check",
    "compare",
    "export",
    "forget",
    "load",
    "reproduce",
    "run",
    "split",
    "track_record",
    "tune",
    "undo",
]
