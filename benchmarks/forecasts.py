"""The default forecast on two shops' logs: its chances, its lists, and what it costs."""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache, in_child, real_dataset
from benchmarks.memory import estimated_gb
from benchmarks.skill import totals
from recunc_core.arrays import Array
from recunc_core.present.numbers import with_interval
from recunc_core.shop.forecast.record import ratio_over_windows
from recunc_core.storage.runs import Run
from recunc_core.uncertainty.features import FEATURES, Pairs

SHOPS = (("online-retail-ii", "14d"), ("shop", "7d"))
FEWEST_HITS = 100
PAPERS_FEATURES = {"user_support", "item_support", "eigenvalue", "variance"}


def run(name: str, horizon: str, repeats: bool, model: str = "blend") -> recunc.Result:
    result: recunc.Result = recunc.run(name, model, horizon=horizon, repeats=repeats)
    return result


def first_run(name: str, horizon: str, repeats: bool) -> float:
    return estimated_gb(run(name, horizon, repeats))


def pooled(finished: Run, values: str) -> Array:
    return np.concatenate([getattr(each, values)[each.listed] for each in finished.judged])


def truth(finished: Run) -> Row:
    chances, hits = pooled(finished, "chances"), pooled(finished, "hits")
    fifths = [
        part for part in np.array_split(chances.argsort(), 5) if hits[part].sum() >= FEWEST_HITS
    ]
    return {
        "expected ÷ actual": float(chances.sum() / hits.sum()),
        "by fifth": " ".join(f"{chances[part].sum() / hits[part].sum():.2f}" for part in fifths),
    }


def against_simple_rules(finished: Run) -> Row:
    forecast = finished.record.forecast
    assert forecast is not None
    hits = {name: int(found.sum()) for name, found in forecast.baselines.items()}
    best = max(hits, key=hits.__getitem__)
    ratio = with_interval(ratio_over_windows(forecast.observed, forecast.baselines[best]))
    return hits | {"blend": int(forecast.observed.sum()), f"blend ÷ {best}": ratio}


def constant(pairs: Pairs) -> Array:
    return np.zeros(pairs.items.shape)


def without_the_papers(name: str, horizon: str) -> Row:
    """The same `itemknn` lists, with a calibrator that lacks the papers' features."""
    finished = run(name, horizon, True, "itemknn").run
    blind = {
        feature: FEATURES[feature]._replace(compute=constant, per="pair", version=0)
        for feature in PAPERS_FEATURES
    }
    with patch.dict(FEATURES, blind):
        lacking = run(name, horizon, True, "itemknn").run
    row: Row = {"data": f"{name}, {horizon}"}
    for label, each in (("with the papers' features", finished), ("without", lacking)):
        loss = log_loss(pooled(each, "hits"), pooled(each, "chances"))
        row[label] = f"AUC {each.record.summary.pair_auc:.4f}, log loss {loss:.5f}"
    return row


def measure() -> Iterator[Row]:
    with empty_cache():
        for name, horizon in SHOPS:
            real_dataset(name)
            for repeats in (False, True):
                seconds, peak, estimate = in_child(first_run, name, horizon, repeats)
                case = {"data": f"{name}, {horizon}", "repeats": repeats}
                yield case | {"seconds": seconds, "GB": peak, "estimated GB": estimate}
                result = run(name, horizon, repeats)
                windows = pd.DataFrame(result.metrics()["windows"])
                yield case | truth(result.run) | totals(windows)
                yield case | against_simple_rules(result.run)
        yield without_the_papers(*SHOPS[0])
