"""What a mailing is expected to bring, what its rules cost, and what it could show."""

from recunc_core.errors import option
from recunc_core.present.numbers import amount, counted, percent, period, series
from recunc_core.shop.forecast.record import DOUBTS
from recunc_core.shop.forecast.sentences import CURRENCY, most_likely, revenue_range
from recunc_core.shop.mailing.plan import Mailing

RULE_NAMES = {
    "exclude_items": "exclusions",
    "rest": "rest",
    "new_items": "new items",
    "per_category": "variety",
    "max_users": "the cap on users",
}
UNLIKELY_RISE = 0.2
"""Few mailings raise all purchases by as much."""


def mailing_sentences(mailing: Mailing) -> list[str]:
    totals, window = mailing.totals, mailing.pool.window
    forecast = mailing.pool.run.record.forecast
    assert forecast is not None
    low, high = mailing.interval.bounds(totals.predicted, totals.rows_with_chance)
    likely = most_likely(forecast, f"{low:,} to {high:,}")
    sentences = [
        f"That is {counted(totals.rows, 'recommendation')} to {counted(totals.users, 'user')}, for "
        f"{period(window.start, window.end)}.",
        f"Expect about {amount(totals.predicted)} hits, {likely}.",
    ]
    if forecast.doubt:
        sentences[-1] += f" The forecast's record is too poor to rely on: {DOUBTS[forecast.doubt]}."
    if revenue := mailing.revenue:
        sentences.append(
            f"Those items should bring in about {amount(revenue.predicted)}, "
            f"{most_likely(forecast, revenue_range(revenue))}, {CURRENCY}. Much of it would come "
            "without the mail."
        )
    if totals.strangers:
        sentences.append(
            f"{counted(totals.strangers, 'user')} with no history got what is trending. Those rows "
            "have no chance, and are not scored."
        )
    if mailing.costs:
        sentences.append(_cost_sentence(mailing))
    if mailing.spec.new_items and (mailing.spec.precision or mailing.spec.min_chance):
        sentences.append("Whole lists are left out, so that each keeps its new items.")
    if totals.controls:
        sentences.append(_power_sentence(mailing))
    return sentences


def mailing_warnings(mailing: Mailing) -> list[str]:
    """Return what to know before sending."""
    found = list(mailing.track_record.warnings)
    share = mailing.spec.holdout
    is_new = share and all(sent.control_share != share for sent in mailing.earlier[-1:])
    if is_new and min(mailing.detectable.values(), default=1) > UNLIKELY_RISE:
        found.append(
            "This control group is unlikely to tell soon whether mailing pays. A larger "
            f"{option('holdout')}, up to a half, tells sooner."
        )
    if mailing.overlap:
        last = mailing.earlier[-1]
        found.append(
            f"This window overlaps that of the mailing {last.id}, {period(last.start, last.end)}. "
            "Both count. If that one never went out, remove it from the track record."
        )
    return found


def sending_warnings(mailing: Mailing) -> list[str]:
    """Return what sending does to the campaign's other mailings."""
    if mailing.replaces is None:
        return []
    return [
        f"This takes the place of the mailing {mailing.replaces.id}, for the same days. If that is "
        f"the one that went out, remove this one, {mailing.id}, from the track record."
    ]


def _cost_sentence(mailing: Mailing) -> str:
    costs, (short, empty) = mailing.costs, mailing.unfilled
    parts = series(
        [f"{RULE_NAMES[name]} {amount(cost) if cost else 0}" for name, cost in costs.items()]
    )
    return (
        f"The rules cost {amount(sum(costs.values()))} expected hits: {parts}. They leave "
        f"{counted(short, 'list')} short, and {counted(empty, 'user')} without one."
    )


def _power_sentence(mailing: Mailing) -> str:
    group = f"control group of {counted(mailing.totals.controls, 'user')}"
    if not (rises := mailing.detectable):
        return f"The {group} is too small to tell what mailing adds."
    when = [f"{percent(rise)} after {counted(count, 'mailing')}" for count, rise in rises.items()]
    return f"For the {group} to show it, mail must raise all purchases by {series(when, 'or')}."
