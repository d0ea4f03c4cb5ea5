"""Our sentences are written once, in the field's words, and put into the reader's when shown.

Only our own text may pass through here. Titles, ids and names are filled in afterwards, and the
columns and keys of files, JSON and Python never pass.
"""

import re
from collections.abc import Mapping, Sequence

from recunc_core.data.kinds import purchase_kinds
from recunc_core.data.windows import DAY
from recunc_core.models.registry import MODELS
from recunc_core.store.datasets import Dataset
from recunc_core.store.runs import RunRecord
from recunc_core.uncertainty.registry import ESTIMATORS

OF_A_SHOP = {
    "user": "customer",
    "users": "customers",
    "item": "product",
    "items": "products",
    "an item": "a product",
    "be taken": "be bought",
    "take it": "buy it",
    "took it": "bought it",
    "take many": "buy many",
    "take one": "buy one",
    "takes that": "buys that",
    "user took": "customer bought",
    "had before": "bought before",
    "have had": "have bought",
    "have you had": "have you bought",
    "never had": "never bought",
}
"""A verb has other senses, so it is replaced only beside the words that settle which."""
PERIODS = {DAY: "day", 7 * DAY: "week"}
ANY_HORIZON = -1
"""For text on sent forecasts, whose horizons may differ."""
METHOD_NAMES = [method.label for methods in (MODELS, ESTIMATORS) for method in methods.values()]


class Wording:
    def __init__(self, phrases: Mapping[str, str]) -> None:
        self.is_neutral = not phrases
        capitalized = {old.capitalize(): new.capitalize() for old, new in phrases.items()}
        self._phrases = {**phrases, **capitalized} | {name: name for name in METHOD_NAMES}
        longest_first = "|".join(map(re.escape, sorted(self._phrases, key=len, reverse=True)))
        # A word in a flag, a keyword or quotes is an option's name or value.
        self._pattern = re.compile(rf"(?<![-\w'\"])(?:{longest_first})(?![-\w=])")

    def __call__(self, text: str, *untouched: str) -> str:
        """Any `untouched` texts take the places of `{}`."""
        said = self._pattern.sub(lambda found: self._phrases[found[0]], text)
        return said.format(*untouched) if untouched else said


def wording_for(dataset: Dataset | None, target: Sequence[str] = (), horizon: int = 0) -> Wording:
    """`target` has the kinds of event that are hits. Without a forecast, `horizon` is 0."""
    phrases = dict(OF_A_SHOP) if dataset and _has_orders(dataset, target or dataset.target) else {}
    if horizon:
        period = PERIODS.get(horizon, "period")
        phrases |= {"window": period, "windows": f"{period}s", "precision": "hit rate"}
    return Wording(phrases)


def run_wording(record: RunRecord, dataset: Dataset) -> Wording:
    return wording_for(dataset, record.spec.split.target, record.spec.split.horizon)


def _has_orders(dataset: Dataset, target: Sequence[str]) -> bool:
    if target:  # where views are hits too, nothing may be said of buying
        return set(purchase_kinds(target)) == set(target)
    return bool(dataset.log and dataset.log.line_columns) or bool(purchase_kinds(dataset.kinds))
