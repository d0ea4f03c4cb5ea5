"""The default forecast's total, range, guarantees and revenue, over many windows.

No setting was chosen on these windows: Online Retail II's second year, and `shop` from July.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache, real_dataset
from recunc_core.data.times import USUAL_WINDOWS, iso
from recunc_core.shop.forecast.guarantees import is_often_broken
from recunc_core.shop.forecast.record import Forecast

CASES = (
    ("online-retail-ii", "7d", 52),
    ("online-retail-ii", "14d", 26),
    ("online-retail-ii", "28d", 13),
    ("shop", "7d", 26),
)
WANTED = (1.5, 2, 3)
"""Precisions to promise, as multiples of that of all the lists."""
TAIL = 0.05


def totals(windows: pd.DataFrame) -> Row:
    """A closed window flatters us twice, so the error is also given without it and the next."""
    actual, low, high = (windows[name] for name in ("happened", "low", "high"))
    repeated = (actual / windows["shown"]).shift() * windows["shown"]
    errors = pd.DataFrame({"ours": windows["said"], "theirs": repeated}).sub(actual, axis=0).abs()
    is_open = (actual > actual.median() / 3).rolling(2).min() == 1
    all_windows, open_ones = errors[1:].sum(), errors[is_open].sum()
    score = high - low + ((low - actual).clip(0) + (actual - high).clip(0)) / TAIL
    return {
        "error": all_windows["ours"] / actual[1:].sum(),
        "÷ as last time": all_windows["ours"] / all_windows["theirs"],
        "while open": open_ones["ours"] / open_ones["theirs"],
        "range held": f"{actual.between(low, high).sum()} of {len(windows)}",
        "in the last 8": int(actual.between(low, high)[-8:].sum()),
        "width ÷ hits": (high - low).sum() / actual.sum(),
        "interval score ÷ hits": score.sum() / actual.sum(),
    }


def as_forecast(result: recunc.Result, count: int) -> list[Forecast]:
    """Each of the last windows as it was forecast, with the record of the 8 before it."""
    assert result.run.record.forecast is not None
    windows = result.run.record.forecast.windows
    return [
        Forecast(windows=windows[:number][-USUAL_WINDOWS:], upcoming=windows[number])
        for number in range(len(windows) - count, len(windows))
    ]


def ranges(forecasts: list[Forecast]) -> Row:
    held = [forecast.current.held for forecast in forecasts if forecast.gives_range]
    return {"ranges given": len(held), "of those, held": sum(held)}


def guarantees(result: recunc.Result, forecasts: list[Forecast]) -> Row:
    """A guarantee is made only if the records of the forecast and of that guarantee allow it."""
    made = []
    for wanted in result.metrics()["precision"] * np.array(WANTED):
        try:
            kept = result.lists(precision=wanted).groupby("from")["hit"].mean() >= wanted
        except recunc.RecuncError:
            continue
        for forecast in forecasts:
            start = iso(forecast.current.start)
            earlier = kept[kept.index.isin([iso(window.start) for window in forecast.windows])]
            is_poor = is_often_broken(earlier.sum(), len(earlier))
            if start in kept and not forecast.doubt and not is_poor:
                made.append(kept[start])
    asked = len(forecasts) * len(WANTED)
    return {"guarantees asked": asked, "made": len(made), "kept": int(sum(made))}


def revenue(windows: pd.DataFrame) -> Row:
    if "revenue" not in windows:
        return {}
    money = pd.DataFrame(windows["revenue"].dropna().tolist())
    return {
        "revenue, expected ÷ actual": money["expected"].sum() / money["actual"].sum(),
        "its range held": int(money["actual"].between(money["low"], money["high"]).sum()),
    }


def judged(name: str, horizon: str, count: int, repeats: bool) -> Row:
    data = real_dataset(name)
    result = recunc.run(data, horizon=horizon, windows=count + USUAL_WINDOWS, repeats=repeats)
    windows = pd.DataFrame(result.metrics()["windows"][-count:])
    case = {"data": f"{name}, {horizon}", "repeats": repeats}
    forecasts = as_forecast(result, count)
    claims = ranges(forecasts) | guarantees(result, forecasts)
    return case | totals(windows) | claims | revenue(windows)


def christmas(until: str, model: str = "blend") -> Row:
    data = real_dataset("online-retail-ii")
    result = recunc.run(data, model, horizon="7d", repeats=True, until=until, windows=3)
    figures = result.metrics()
    ordinary = np.mean([window["happened"] for window in figures["windows"][:2]])
    return {"cut at": until, "÷ an ordinary week": figures["forecast"]["said"] / ordinary}


def measure() -> Iterator[Row]:
    with empty_cache():
        for case in CASES:
            for repeats in (True, False):
                yield judged(*case, repeats)
        yield from map(christmas, ("2010-12-23", "2010-12-24"))
