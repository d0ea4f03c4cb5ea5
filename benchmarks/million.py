"""A forecast for a million customers, and whether a Dask cluster gives the same lists."""

from collections.abc import Iterator

import pandas as pd

import recunc_core as recunc
from benchmarks.generated import store_orders
from benchmarks.harness import Row, compared, empty_cache, in_child
from benchmarks.memory import estimated_gb

SHAPE = (1_000_000, 20_000, 20_000_000)
MODEL, HORIZON = "itemknn", "7d"


def findings(name: str) -> Row:
    result = recunc.run(name, MODEL, horizon=HORIZON)
    forecast = result._run.record.forecast
    assert forecast is not None
    ratio = float(sum(window.predicted for window in forecast.windows) / forecast.observed.sum())
    return {"estimated GB": estimated_gb(name, result), "said ÷ happened": ratio}


def lists_of_a_tenth(scheduler: str | None) -> pd.DataFrame:
    with empty_cache():
        store_orders("tenth", *(size // 10 for size in SHAPE))
        result: recunc.Result = recunc.run("tenth", MODEL, horizon=HORIZON, scheduler=scheduler)
        return result.lists(final=True)[["user", "item", "chance"]]


def measure() -> Iterator[Row]:
    from distributed import LocalCluster

    with empty_cache():
        in_child(store_orders, "million", *SHAPE)
        seconds, peak, found = in_child(findings, "million")
        yield {"work": f"{MODEL} for a million customers", "seconds": seconds, "GB": peak, **found}
    alone, _, expected = in_child(lists_of_a_tenth, None)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        seconds, _, lists = in_child(lists_of_a_tenth, cluster.scheduler_address)
    yield compared("a tenth, on Dask", seconds, "one process", alone, same=lists.equals(expected))
