"""Labels and standing sentences, in the words that suit a dataset."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from recunc_core.arrays import Array
from recunc_core.data.events import purchase_kinds
from recunc_core.data.times import DAY, ROLLING
from recunc_core.errors import option
from recunc_core.evaluation.metrics import AP_LABELS, APVariant
from recunc_core.models.registry import MODELS
from recunc_core.present.numbers import exactly, percent
from recunc_core.specs import SplitSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.runs import RunRecord
from recunc_core.uncertainty.candidates import Recommendations
from recunc_core.uncertainty.estimators import ESTIMATORS
from recunc_core.uncertainty.guarantees import Cut, Threshold, compared_values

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
PROTOCOL_LABELS = {
    "holdout": "Random holdout",
    "leave-one-out": "Leave one out",
    "leave-five-out": "Leave five out",
    "temporal": "By time",
    ROLLING: "Forecast",
}
GUARANTEE_ASSUMPTION = (
    "A third of the users fix the thresholds, a third test them, and a third show the result. "
    "The guarantee is about the hidden part of the past, for users like those held out here. It "
    "is not a forecast. It is about the share of hits among everything shown, not about any one "
    "list. The 90% holds for a precision that you name beforehand; trying many methods and "
    "keeping the luckiest weakens it. A decision chance, which exports include, comes from a "
    "calibrator that saw only the first third, so it differs a little from the chance shown."
)


class Wording:
    """Puts our sentences into a shop's words. Titles and ids must never pass through it."""

    def __init__(self, phrases: Mapping[str, str]) -> None:
        self.is_neutral = not phrases
        methods = [each.label for known in (MODELS, ESTIMATORS) for each in known.values()]
        capitalized = {old.capitalize(): new.capitalize() for old, new in phrases.items()}
        self._phrases = {**phrases, **capitalized} | {name: name for name in methods}
        longest_first = "|".join(map(re.escape, sorted(self._phrases, key=len, reverse=True)))
        # A word in a flag, a keyword or quotes is an option's name or value.
        self._pattern = re.compile(rf"(?<![-\w'\"])(?:{longest_first})(?![-\w=])")

    def __call__(self, text: str, *untouched: str) -> str:
        """Reword `text`, then put the `untouched` texts in the places of `{}`."""
        said = self._pattern.sub(lambda found: self._phrases[found[0]], text)
        return said.format(*untouched) if untouched else said


def wording_for(dataset: Dataset | None, target: Sequence[str] = (), horizon: int = 0) -> Wording:
    """Return the words for a dataset, the kinds of event that are hits, and any horizon."""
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


def not_a_forecast(split: SplitSpec) -> str:
    """Warn that the final lists of one split predict no period."""
    carried = "Their badges, chances and any guarantee are carried over from finding hidden items"
    if not split.chances_carry_over:
        carried = "Chances of being among a few hidden items are left out. Badges are carried over"
    return (
        f"These lists are not forecasts. {carried}, and say nothing of how many will be taken in "
        f"any period: usually far fewer. For that, use {option('horizon', '7d')}."
    )


def map_label(variant: APVariant, k: int | str) -> str:
    return f"MAP@{k} ({AP_LABELS[variant]})"


def standing(share: float) -> str:
    """Write a percentile as "higher than 80%" or "lower than 70%"."""
    if share >= 0.5:
        return f"higher than {percent(min(share, 0.99))}"
    return f"lower than {percent(min(1 - share, 0.99))}"


def unused_rows(counts: dict[str, int]) -> str:
    """List counts with their reasons."""
    return "; ".join(f"{count:,} {reason}" for reason, count in counts.items())


def guarantee_sentence(lists: Recommendations, cut: Cut, threshold: Threshold) -> str:
    """State a threshold as a rule, with its guarantee."""
    whose = "a recommendation if its" if cut.abstain == "items" else "a user's list if its mean"
    values = compared_values(lists.deciding, cut.abstain)
    if threshold.value == float("inf"):
        rule = "Show everything"
    elif lists.chances is not None:
        least = dividing_number(1 - values, values <= threshold.value)
        rule = f"Show {whose} decision chance is at least {least}"
    else:
        most = -float(dividing_number(-values, values <= threshold.value))
        rule = f"Show {whose} uncertainty is at most {most + 0!r}"
    return (
        f"{rule}. With 90% confidence, at least {exactly(cut.precision or 0)} of what is shown "
        "are hidden items of its user."
    )


def dividing_number(values: Array, chosen: Array) -> str:
    """Write the shortest number that the chosen values reach and the others do not."""
    least = values[chosen].min()
    below = np.nanmax(values[~chosen], initial=-np.inf)
    for digits in range(2, 17):
        step = 10.0 ** (np.floor(np.log10(abs(least) or 1)) - digits + 1)
        text = f"{np.floor(least / step) * step:.{digits}g}"
        if below < float(text) <= least:
            return text
    return repr(float(least))


def appetite_word(appetite: float) -> str:
    if appetite == 0:
        return "As ranked"
    return f"{'Safe' if appetite < 0 else 'Adventurous'} {percent(abs(appetite))}"
