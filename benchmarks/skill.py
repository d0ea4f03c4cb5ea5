"""A forecast's total against "as last time", its range, and its revenue, over many windows.

No setting was chosen on these windows: Online Retail II's second year, and `shop` from July.
Only public names are used, so an earlier release can be measured too.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache, real_dataset

CASES = (
    ("online-retail-ii", "7d", 52),
    ("online-retail-ii", "14d", 26),
    ("online-retail-ii", "28d", 13),
    ("shop", "7d", 26),
)
LISTS = (("buy-again", True), ("recent-knn", False))
"""Quick models, since each of several hundred windows is fitted."""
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
        "width ÷ hits": (high - low).sum() / actual.sum(),
        "interval score ÷ hits": score.sum() / actual.sum(),
    }


def guarantees(result: Any) -> Row:
    """A window counts once: by the share of its guarantees that were kept, or by all of them."""
    kept = []
    for wanted in result.metrics()["precision"] * np.array(WANTED):
        try:
            kept.append(result.lists(precision=wanted).groupby("from")["hit"].mean() >= wanted)
        except recunc.RecuncError:
            continue
    by_window = pd.concat(kept).astype(float).groupby(level=0).mean() if kept else pd.Series()
    return {
        "windows with a guarantee": len(by_window),
        "share kept": float(by_window.mean()),
        "all kept in": int((by_window == 1).sum()),
    }


def revenue(windows: pd.DataFrame) -> Row:
    if "revenue" not in windows:
        return {}
    money = pd.DataFrame(windows["revenue"].dropna().tolist())
    return {
        "revenue, expected ÷ actual": money["expected"].sum() / money["actual"].sum(),
        "its range held": int(money["actual"].between(money["low"], money["high"]).sum()),
    }


def judged(name: str, horizon: str, count: int, model: str, repeats: bool) -> Row:
    result = recunc.run(real_dataset(name), model, horizon=horizon, windows=count, repeats=repeats)
    windows = pd.DataFrame(result.metrics()["windows"])
    case = {"data": f"{name}, {horizon}", "model": model, "repeats": repeats}
    return case | totals(windows) | guarantees(result) | revenue(windows)


def christmas(until: str, model: str = "blend") -> Row:
    data = real_dataset("online-retail-ii")
    result = recunc.run(data, model, horizon="7d", repeats=True, until=until, windows=3)
    figures = result.metrics()
    ordinary = np.mean([window["happened"] for window in figures["windows"][:2]])
    return {"cut at": until, "÷ an ordinary week": figures["forecast"]["said"] / ordinary}


def measure() -> Iterator[Row]:
    with empty_cache():
        for case in CASES:
            for lists in LISTS:
                yield judged(*case, *lists)
        yield from map(christmas, ("2010-12-23", "2010-12-24"))
