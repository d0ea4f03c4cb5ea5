"""Labels, standing notes, and sentences about one user or one guarantee."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recunc_core.arrays import Array
from recunc_core.candidates import Recommendations
from recunc_core.data.windows import ROLLING
from recunc_core.errors import option
from recunc_core.evaluation.metrics import AP_LABELS, APVariant
from recunc_core.evaluation.within_lists import TOP_PLACES, WithinLists
from recunc_core.present.numbers import exactly, percent
from recunc_core.selection.guarantees import Cut
from recunc_core.selection.learn_then_test import Threshold, compared_values
from recunc_core.serving.forecasts import GuaranteeRecord
from recunc_core.specs import SplitSpec
from recunc_core.store.datasets import Extension

PROTOCOL_LABELS = {
    "holdout": "Random holdout",
    "leave-one-out": "Leave one out",
    "temporal": "By time",
    ROLLING: "Forecast",
}
GUARANTEE_ASSUMPTION = (
    "A third of the users fix the thresholds, a third test them, and a third show the result. "
    "The promise is about the hidden part of the past, for users like those held out here. It is "
    "not a forecast. It is about the share of hits among everything shown, not about any one list. "
    "The 90% holds for a precision that you name beforehand; trying many methods and keeping the "
    "luckiest weakens it."
)
FORECAST_ASSUMPTION = (
    "Ranges and promises assume that the next window is off by about as much as the earlier ones "
    "were. They cannot know of a sale, or of a closure that is neither named nor in the data."
)
DECISION_CHANCE_NOTE = (
    "The threshold applies to the decision chance, which exports include. It comes from a "
    "calibrator that saw only a third of the users, so it differs a little from the chance shown."
)


def not_a_forecast(split: SplitSpec) -> str:
    """For final lists under the papers' protocols."""
    carried = "Their badges, chances and any promise are carried over from finding hidden items"
    if not split.chances_carry_over:
        carried = "Chances of being the one hidden item are left out. Their badges are carried over"
    return (
        f"These lists are not forecasts. {carried}, and say nothing of how many will be taken in "
        f"any period: usually far fewer. For that, use {option('horizon', '7d')}."
    )


def map_label(variant: APVariant, k: int | str) -> str:
    return f"MAP@{k} ({AP_LABELS[variant]})"


def standing(share: float) -> str:
    if share >= 0.5:
        return f"higher than {percent(min(share, 0.99))}"
    return f"lower than {percent(min(1 - share, 0.99))}"


def unused_rows(counts: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in counts.items())


def extension_sentence(found: Extension) -> str:
    left_out = f" Left out: {unused_rows(found.dropped)}." if found.dropped else ""
    return (
        f"{found.added:,} events added, {found.repeated:,} already there, {found.corrected:,} "
        f"corrected, and {found.cancelled:,} removed as cancelled or refunded.{left_out}"
    )


def forgetting_sentence(erased: dict[str, Any]) -> str:
    return (
        f"The user is erased from {', '.join(erased['datasets'])} ({erased['events']:,} events), "
        f"and from {erased['forecasts']:,} of the track record's forecasts. The runs were "
        "deleted."
    )


def order_sentence(found: WithinLists, variant: APVariant | None, k: int) -> str:
    """What the estimator knows within a list, and what ordering by chance gains."""
    model, chance = found.by_model, found.by_chance
    if model.auc is None:
        return "No list had both a hit and a miss, so their order cannot be judged."
    sentence = (
        f"Given a hit and a miss from one list, this estimator picks the hit "
        f"{percent(found.by_estimator.auc)} of the time, and the model's order "
        f"{percent(model.auc)}."
    )
    if not chance:
        return sentence
    sentence += (
        f" Ordered by chance, the first {min(TOP_PLACES, k)} places had {chance.top_hits:.3g} hits "
        f"a list against {model.top_hits:.3g}"
    )
    if variant:
        maps = f"{chance.map[variant]:.3f} against {model.map[variant]:.3f}"
        sentence += f", and {map_label(variant, k)} was {maps}"
    return f"{sentence}."


def guarantee_history(records: Sequence[GuaranteeRecord]) -> str:
    return " ".join(f"{record.in_words.capitalize()}." for record in records)


def guarantee_sentence(lists: Recommendations, cut: Cut, threshold: Threshold) -> str:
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
        f"**{rule}.** With 90% confidence, at least {exactly(cut.precision or 0)} of what is shown "
        "are hidden items of its user. On users who played no part in choosing it, this shows "
        f"{percent(threshold.coverage)} of recommendations, and {percent(threshold.precision)} of "
        "those were hits."
    )


def dividing_number(values: Array, chosen: Array) -> str:
    """The shortest number that the chosen values reach and the others do not."""
    least = values[chosen].min()
    below = np.nanmax(values[~chosen], initial=-np.inf)
    for digits in range(2, 17):
        step = 10.0 ** (np.floor(np.log10(abs(least) or 1)) - digits + 1)
        if below < float(text := f"{np.floor(least / step) * step:.{digits}g}") <= least:
            return text
    return repr(float(least))


def appetite_word(appetite: float) -> str:
    if appetite == 0:
        return "As ranked"
    return f"{'Safe' if appetite < 0 else 'Adventurous'} {percent(abs(appetite))}"
