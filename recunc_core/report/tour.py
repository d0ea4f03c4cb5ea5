"""What each step of the tour finds."""

from typing import NamedTuple

import numpy as np

from recunc_core.arrays import Array
from recunc_core.data.events import REPEATED
from recunc_core.evaluation.badges import BADGES, badge_levels
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.numbers import amount, percent, period, series
from recunc_core.present.verdicts import DISTRUST
from recunc_core.shop.forecast.presenter import most_likely
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.guarantees import ThresholdCounts
from recunc_core.users.histories.profiles import questions_gain

HORIZONS = ("7d", "14d", "28d")
OFTEN_REPEATED = 0.1
WANTED_GAIN = 1.5


class Finding(NamedTuple):
    """What a step found, and whether that is good news."""

    sentence: str
    holds: bool = True
    untouched: tuple[str, ...] = ()
    """The user's own text, for the places of `{}`."""


def forecast_settings(dataset: Dataset, offers: dict[str, bool]) -> tuple[str, bool] | None:
    """Return the horizon nearest to a week that works, and whether to allow repeats."""
    repeated = dataset.dropped.get(REPEATED, 0)
    is_habitual = repeated > OFTEN_REPEATED * (repeated + dataset.interactions)
    return next(((each, offers[each] or is_habitual) for each in HORIZONS if each in offers), None)


def surest_user(run: Run, user: int, user_id: str, variant: APVariant) -> Finding:
    history = f"{run.user_support[user]:,} items, where {np.median(run.user_support):,.0f} is usual"
    start = f"Our surest list is that of user {{}}, of whom we know {history}"
    return _unless_distrusted(run, variant, f"{start}: {_outcome(run, user)}.", user_id)


def least_sure_user(run: Run, user: int, user_id: str, variant: APVariant, why: str) -> Finding:
    """Describe the least sure list. `why` is the summary of its explanation."""
    sentence = f"Our least sure list is that of user {{}}: {_outcome(run, user)}."
    return _unless_distrusted(run, variant, f"{sentence} {why.partition('. ')[0]}.", user_id)


def _outcome(run: Run, user: int) -> str:
    lists = run.lists
    assert lists.chances is not None
    return (
        f"we expected {amount(np.nansum(lists.chances[user]))} hits among its "
        f"{lists.listed[user].sum()}, and it had {lists.outcomes[0][user].sum()}"
    )


def _unless_distrusted(run: Run, variant: APVariant, sentence: str, *ids: str) -> Finding:
    if cause := run.record.summary.distrust(variant):
        return Finding(
            f"{sentence} Do not trust the uncertainty: {DISTRUST[cause][1]}.", False, ids
        )
    return Finding(sentence, True, ids)


def questions(hits_by_answers: Array) -> Finding:
    sentence, holds = questions_gain(hits_by_answers)
    own = "Below are the first answers of one ordinary user; undo them and give your own."
    return Finding(f"{sentence} {own}", holds)


def badges(run: Run, variant: APVariant) -> Finding:
    """Set each badge's chances beside its hits."""
    hits, _, scored = run.lists.outcomes
    assert run.lists.chances is not None
    judged = run.lists.listed & scored[:, None]
    levels = badge_levels(run.lists.uncertainty[judged], run.lists.badge_thresholds)
    used = np.unique(levels)
    expected, actual = (
        series([percent(values[judged][levels == level].mean()) for level in used])
        for values in (run.lists.chances, hits)
    )
    names = series([BADGES[level].lower() for level in used])
    sentence = (
        f"Without seeing the answers, we gave recommendations of {names} uncertainty chances of "
        f"{expected}; they were hits {actual} of the time."
    )
    return _unless_distrusted(run, variant, sentence)


def wanted_precision(run: Run) -> float:
    """Return a precision that is fixed before any threshold is tried, as a guarantee needs."""
    return float(np.clip(float(f"{WANTED_GAIN * run.record.summary.precision:.2g}"), 0.001, 0.99))


def abstaining(run: Run, counts: ThresholdCounts) -> Finding:
    """Say what leaving out the least sure recommendations gains."""
    start = f"Showing everything, {percent(run.record.summary.precision)} were hits"
    wanted = wanted_precision(run)
    threshold = counts.threshold(wanted)
    if not threshold or threshold.precision is None:
        return Finding(f"{start}, and no threshold guarantees {percent(wanted)} here.", False)
    return Finding(
        f"{start}. Leaving out the least sure {percent(1 - threshold.coverage)} made that "
        f"{percent(threshold.precision)}, for users who played no part in choosing the threshold.",
        threshold.precision > run.record.summary.precision,
    )


def forecast(run: Run) -> Finding:
    record = run.record.forecast
    assert record is not None
    window = record.current
    low, high = window.bounds
    likely = most_likely(record, f"{low:,} to {high:,}")
    return Finding(
        f"From {period(window.start, window.end)}, expect about {amount(window.predicted)} of "
        f"the recommendations to be taken, {likely}. Tried on the "
        f"past, the range held {record.held} of {len(record.windows)} times.",
        not record.doubt,
    )
