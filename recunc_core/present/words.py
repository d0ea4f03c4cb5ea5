"""Labels, standing notes, and sentences about one user or one promise."""

import numpy as np

from recunc_core.arrays import Array
from recunc_core.data.windows import ROLLING
from recunc_core.errors import option
from recunc_core.evaluation.metrics import AP_LABELS, APVariant
from recunc_core.present.numbers import amount, counted, exactly, percent, period, span
from recunc_core.specs import SplitSpec
from recunc_core.store.runs import Run
from recunc_core.uncertainty.promise import Promise, Withhold, withholding_values

PROTOCOL_LABELS = {
    "holdout": "Random holdout",
    "leave-one-out": "Leave one out",
    "temporal": "By time",
    ROLLING: "Forecast",
}
PROMISE_ASSUMPTION = (
    "The promise is about the hidden part of the past, for users like those held out here. It is "
    "not a forecast. It is about the share of hits among everything shown, not about any one list. "
    "The 90% holds for a precision that you name beforehand; trying many methods and keeping the "
    "luckiest weakens it."
)
FORECAST_ASSUMPTION = (
    "Ranges and promises assume that the next window is off by about as much as the earlier ones "
    "were. They cannot know of a holiday, a sale or a closure that the log has not shown."
)
DECISION_CHANCE_NOTE = (
    "The threshold applies to the decision chance, which exports include. It comes from a "
    "calibrator that saw only a third of the users, so it differs a little from the chance shown."
)


def hit_note(split: SplitSpec) -> str:
    if split.rolling:
        return (
            "A recommendation is a hit if the user takes that item within "
            f"{span(split.rolling.horizon)}. Everyone who gets a list counts, even if they do "
            "nothing."
        )
    return (
        "Part of each user's history was hidden from the model. A recommendation is a hit if it is "
        "one of those hidden items."
    )


def chance_note(split: SplitSpec) -> str:
    if split.rolling:
        return (
            "A chance is learnt from earlier windows alone. It is the chance that the user takes "
            "the item, whether or not the recommendation is the cause."
        )
    return (
        "A chance is that of being among the user's hidden items, learnt from other users. It is "
        "not a forecast, nor a chance of liking: most likes are never recorded."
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


def split_label(split: SplitSpec) -> str:
    if rolling := split.rolling:
        extras = ["repeats"] * rolling.repeats + ["in stock only"] * bool(rolling.stock)
        return ", ".join([f"Forecast for {span(rolling.horizon)}", *extras])
    return f"{PROTOCOL_LABELS.get(split.protocol, 'Own held-out file')}, seed {split.seed}"


def map_label(variant: APVariant, k: int | str) -> str:
    return f"MAP@{k} ({AP_LABELS[variant]})"


def standing(share: float) -> str:
    if share >= 0.5:
        return f"higher than {percent(min(share, 0.99))}"
    return f"lower than {percent(min(1 - share, 0.99))}"


def unused_rows(counts: dict[str, int]) -> str:
    return "; ".join(f"{count:,} {reason}" for reason, count in counts.items())


def user_sentence(run: Run, user: int) -> str:
    """What follows the user's id."""
    history, hidden, hits = run.user_support[user], run.held_out[user], run.listing.hits
    if not run.listing.listed[user, 0]:
        if run.past:
            return "gets no list: they were not active lately, or nothing is left to recommend."
        cause = "nothing is left to recommend" if history else "none of their items is for training"
        return f"has no list in this run: {cause}."
    known = f"{history:,} items so far" if run.past else f"{history:,} training items"
    sentence = (
        f"has {known}, and a surer list than {percent(min(run.certainty[user], 0.99))} of users."
    )
    if run.expected_hits is not None:
        window = run.record.track and (run.record.track.upcoming or run.record.track.windows[-1])
        when = f" from {period(window.start, window.end)}" if window else ""
        sentence += f" Expected hits{when}: {amount(run.expected_hits[user])}."
    if run.past:
        return sentence
    if not hidden or hits is None:
        return f"{sentence} Nothing of theirs was hidden, so the list is not scored."
    return f"{sentence} Actual hits: {hits[user].sum()}, of {counted(hidden, 'hidden item')}."


def promise_sentence(run: Run, wanted: float, withhold: Withhold, promise: Promise) -> str:
    whose = "a recommendation if its" if withhold == "items" else "a user's list if its mean"
    values = withholding_values(run.listing.deciding, withhold)
    if promise.threshold == float("inf"):
        rule = "Show everything"
    elif run.calibration:
        least = dividing_number(1 - values, values <= promise.threshold)
        rule = f"Show {whose} decision chance is at least {least}"
    else:
        most = -float(dividing_number(-values, values <= promise.threshold))
        rule = f"Show {whose} uncertainty is at most {most + 0!r}"
    return (
        f"**{rule}.** With 90% confidence, at least {exactly(wanted)} of what is shown are hidden "
        f"items of its user. On users who played no part in choosing it, this shows "
        f"{percent(promise.coverage)} of recommendations, and {percent(promise.precision)} of "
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
