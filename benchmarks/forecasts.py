"""Whether forecasts come true on two shops' logs, which model is best, and what it costs."""

from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.metrics import log_loss

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache, in_child, real_dataset
from recunc_core.arrays import Array, column_counts
from recunc_core.evaluation.forecast import ratio_over_windows
from recunc_core.features import FEATURES, Pairs
from recunc_core.present.numbers import with_interval
from recunc_core.runs.memory import GB, memory_needed
from recunc_core.selection.thresholds import ThresholdCurve
from recunc_core.store.runs import Run

SHOPS = (("online-retail", "28d"), ("shop", "7d"))
WANTED = (1.5, 2, 3)
"""Precisions to promise, as multiples of that of all the lists."""
FEWEST_HITS = 100
PAPERS_FEATURES = {"user_support", "item_support", "eigenvalue", "variance"}
BEST_SELLERS = 100


def run(name: str, horizon: str, model: str, repeats: bool, **more: Any) -> Run:
    result = recunc.run(real_dataset(name), model, horizon=horizon, repeats=repeats, **more)
    finished: Run = result._run
    return finished


def estimated_gb(name: str, horizon: str, model: str, repeats: bool) -> float:
    return memory_needed(real_dataset(name), run(name, horizon, model, repeats).spec) / GB


def pooled(finished: Run, values: str) -> Array:
    return np.concatenate([getattr(each, values)[each.listed] for each in finished.judged])


def truth(finished: Run) -> Row:
    forecast = finished.record.forecast
    assert forecast is not None
    chances, hits = pooled(finished, "chances"), pooled(finished, "hits")
    fifths = [
        part for part in np.array_split(chances.argsort(), 5) if hits[part].sum() >= FEWEST_HITS
    ]
    made = kept = shown = hindsight = 0
    for window, lists in zip(forecast.windows, finished.judged, strict=True):
        assert lists.chances is not None
        assert lists.hits is not None
        curve = ThresholdCurve.of(lists.chances, window.interval, items=lists.items)
        in_order = lists.hits[lists.listed][np.argsort(-lists.chances[lists.listed])]
        precisions = in_order.cumsum()[curve.shown - 1] / curve.shown
        for wanted in hits.mean() * np.array(WANTED):
            hindsight += curve.shown[precisions >= wanted].max(initial=0)
            if (cut := curve.guaranteeing(wanted)) is not None:
                made, kept, shown = (
                    made + 1,
                    kept + (precisions[cut] >= wanted),
                    shown + curve.shown[cut],
                )
    widths = [(w.bounds[1] - w.bounds[0]) / w.predicted for w in forecast.windows]
    return {
        "precision": float(hits.mean()),
        "expected ÷ actual": float(chances.sum() / hits.sum()),
        "by fifth": " ".join(f"{chances[part].sum() / hits[part].sum():.2f}" for part in fifths),
        "range held": f"{forecast.held} of {len(forecast.windows)}",
        "median width ÷ expected": float(np.median(widths)),
        "promises kept, made, asked": f"{kept}, {made}, {len(WANTED) * len(forecast.windows)}",
        "shown ÷ hindsight": float(shown / max(hindsight, 1)),
    }


def against_singles(name: str, horizon: str, repeats: bool) -> Row:
    forecasts = {
        m: run(name, horizon, m, repeats).record.forecast
        for m in ("blend", "itemknn", "recent-knn")
    }
    hits = {model: forecast.observed for model, forecast in forecasts.items() if forecast}
    assert forecasts["blend"] is not None
    hits |= forecasts["blend"].baselines
    best = max(hits.keys() - {"blend"}, key=lambda model: hits[model].sum())
    shown = forecasts["blend"].shown.sum()
    ratio = with_interval(ratio_over_windows(hits["blend"], hits[best]))
    return {model: float(found.sum() / shown) for model, found in hits.items()} | {
        f"blend ÷ {best}": ratio
    }


def constant(pairs: Pairs) -> Array:
    return np.zeros(pairs.items.shape)


def without_the_papers(name: str, horizon: str, model: str) -> Row:
    """The same lists, with a calibrator that lacks the papers' features."""
    finished = run(name, horizon, model, True)
    blind = {
        feature: FEATURES[feature]._replace(compute=constant, per="pair", version=0)
        for feature in PAPERS_FEATURES
    }
    with patch.dict(FEATURES, blind):
        lacking = run(name, horizon, model, True)
    row: Row = {}
    for label, each in (("with", finished), ("without", lacking)):
        loss = log_loss(pooled(each, "hits"), pooled(each, "chances"))
        row[label] = f"AUC {each.record.summary.pair_auc:.4f}, log loss {loss:.5f}"
    return row


def stocks(name: str) -> dict[str, list[str]]:
    data = real_dataset(name).load()
    is_kept = np.random.default_rng(0).random(data.shape[1]) < 0.5
    others = np.argsort(-column_counts(data.matrix), kind="stable")[BEST_SELLERS:]
    return {
        "half": data.item_ids[is_kept].tolist(),
        "no best sellers": data.item_ids[others].tolist(),
    }


def measure() -> Iterator[Row]:
    with empty_cache():
        for name, horizon, model in (("online-retail", "7d", "itemknn"), ("shop", "7d", "blend")):
            real_dataset(name)
            seconds, peak, estimate = in_child(estimated_gb, name, horizon, model, model == "blend")
            cost = {"seconds": seconds, "GB": peak, "estimated GB": estimate}
            yield {"work": f"{model} on {name}, {horizon}", **cost}
        for name, horizon in (("online-retail", "7d"), *SHOPS):
            for repeats in (False, True):
                case = {"data": f"{name}, {horizon}", "repeats": repeats}
                for model in ("itemknn", "blend")[: 1 + ((name, horizon) in SHOPS)]:
                    yield case | {"model": model} | truth(run(name, horizon, model, repeats))
                if (name, horizon) in SHOPS:
                    yield case | against_singles(name, horizon, repeats)
        for name, horizon in SHOPS:
            case = {"data": f"{name}, {horizon}", "repeats": True}
            for model in ("itemknn", "blend"):
                yield (case | {"model": model} | without_the_papers(name, horizon, model))
            for stock, items in stocks(name).items():
                yield (
                    case
                    | {"stock": stock}
                    | truth(run(name, horizon, "blend", True, only_items=items))
                )
