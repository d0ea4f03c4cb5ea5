"""recunc: which of a recommender's recommendations to trust.

The names below are the public API. Every other module may change.
"""

from recunc_core.api import check, compare, export, load, run, split, track_record, tune, undo
from recunc_core.errors import RecuncError
from recunc_core.papers.reproduce import reproduce
from recunc_core.result import Result
from recunc_core.shop.orders.forgetting import forget
from recunc_core.shop.registration import register

register()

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
