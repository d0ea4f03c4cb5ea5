"""recunc: which of a recommender's recommendations to trust.

The names below are the public API. Every other module may change.
"""

from recunc_core.api import charts, compare, load, mix, reproduce, run, split, tune
from recunc_core.errors import RecuncError
from recunc_core.exporting.markup import to_latex, to_markdown
from recunc_core.result import Result
from recunc_core.shop.orders.forgetting import forget
from recunc_core.shop.registration import register
from recunc_core.shop_api import check, export, track_record, undo
from recunc_core.users.histories.scorer import Scorer

register()

__all__ = [
    "RecuncError",
    "Result",
    "Scorer",
    "charts",
    "check",
    "compare",
    "export",
    "forget",
    "load",
    "mix",
    "reproduce",
    "run",
    "split",
    "to_latex",
    "to_markdown",
    "track_record",
    "tune",
    "undo",
]
