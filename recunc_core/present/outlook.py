"""In words: why a window is expected to be high or low, and whether such forecasts have skill."""

from recunc_core.data.windows import ranges_of
from recunc_core.evaluation.forecast import Forecast, Outlook
from recunc_core.present.numbers import percent, period, series

NOTICEABLE = 0.03
MOST_PERIODS = 3


def outlook_sentences(outlook: Outlook) -> list[str]:
    factors = {
        "the weekdays and hours that it covers": outlook.weekdays,
        "how this time went last year": outlook.last_year,
        "the recent trend": outlook.trend,
        "closed days": outlook.open_share,
    }
    causes = [
        f"{cause} ({_change(factor)})"
        for cause, factor in sorted(factors.items(), key=lambda each: -abs(each[1] - 1))
        if abs(factor - 1) >= NOTICEABLE
    ]
    if not causes:
        return ["It should be about as busy as the last weeks."]
    change = outlook.visits / outlook.usual - 1
    how = f"{percent(round(abs(change), 2))} {'busier' if change > 0 else 'quieter'} than"
    how = how if abs(change) >= NOTICEABLE else "about as busy as"
    sentences = [f"It should be {how} the last weeks, because of {series(causes)}."]
    if 1 - outlook.open_share >= NOTICEABLE:
        sentences.append(_closure(outlook))
    return sentences


def _closure(outlook: Outlook) -> str:
    periods = [period(*days) for days in ranges_of(outlook.closed)]
    when = series(periods) if len(periods) <= MOST_PERIODS else f"{len(outlook.closed)} days"
    if outlook.is_named:
        return f"You named {when} as closed."
    return (
        f"The shop was closed at this time last year, and is taken to be again: {when}. If that is "
        'wrong, name the closed days yourself, or give "none" for them.'
    )


def _change(factor: float) -> str:
    return f"{'+' if factor > 1 else '−'}{min(abs(factor - 1), 0.99 if factor < 1 else factor):.0%}"


def skill_sentence(forecast: Forecast) -> str:
    if not forecast.errors:
        return "There are too few windows to compare it with expecting the same as last time."
    ours, repeated = forecast.errors
    errors = (
        f"A window's total was off by {percent(ours)} on average. Expecting the same as last "
        f"time would have been off by {percent(repeated)}"
    )
    return f"{errors}." if ours < repeated else f"{errors}, so ours has shown no skill here."


def most_likely(forecast: Forecast, ends: str) -> str:
    """The clause that gives the coming window's range, or says that there is none."""
    return f"and most likely {ends}" if forecast.gives_range else "though no range can be given"
