"""What the default forecast costs from 300 customers to a million, and on a Dask cluster."""

import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import psutil

import recunc_core as recunc
from benchmarks.generated import store_orders
from benchmarks.harness import Row, compared, empty_cache, in_child
from benchmarks.memory import estimated_gb
from recunc_core.pipeline.memory import GB

CUSTOMERS = (300, 20_000, 200_000, 1_000_000)
MOST_ITEMS, EVENTS_EACH, ON_A_CLUSTER = 20_000, 20, 100_000
THIS_WEEK, NEXT_WEEK = "2024-12-23", "2024-12-30"


def store_shop(customers: int) -> None:
    store_orders("orders", customers, min(MOST_ITEMS, customers // 3), EVENTS_EACH * customers)


def forecast(until: str, scheduler: str | None = None) -> recunc.Result:
    result: recunc.Result = recunc.run(
        "orders", horizon="7d", repeats=True, until=until, scheduler=scheduler
    )
    return result


def first_forecast() -> Row:
    result = forecast(THIS_WEEK)
    seconds, record = time.process_time(), result.run.record.forecast
    assert record is not None
    return {
        "CPU seconds": seconds,
        "estimated GB": estimated_gb(result),
        "expected ÷ actual": record.past.predicted / float(record.observed.sum()),
    }


def next_export(out: Path) -> Row:
    forecast(NEXT_WEEK).lists(final=True, out=out)
    return {"CPU seconds": time.process_time()}


def browse() -> list[Row]:
    from benchmarks.dashboard import page_times  # the other children must not load streamlit

    return list(page_times("orders", horizon="7d", repeats="true", until=NEXT_WEEK))


def on_workers(count: int) -> tuple[float, pd.DataFrame]:
    """Each is held to one core."""
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with empty_cache(), LocalCluster(n_workers=count, threads_per_worker=1, **loopback) as cluster:
        for core, worker in enumerate(cluster.workers.values()):
            for thread in psutil.Process(worker.pid).threads():
                psutil.Process(thread.id).cpu_affinity([core])
        in_child(store_shop, ON_A_CLUSTER)
        seconds, _, lists = in_child(lists_from, cluster.scheduler_address)
    return seconds, lists


def lists_from(scheduler: str) -> pd.DataFrame:
    return forecast(THIS_WEEK, scheduler).lists(final=True)[["user", "item", "chance"]]


def measure() -> Iterator[Row]:
    for customers in CUSTOMERS:
        with empty_cache() as cache:
            in_child(store_shop, customers)
            seconds, peak, found = in_child(first_forecast)
            disk = sum(file.stat().st_size for file in cache.rglob("*") if file.is_file()) / GB
            cost = {"seconds": seconds, "GB": peak, "GB of disk": disk}
            yield {"work": f"first forecast for {customers:,} customers", **cost, **found}
            seconds, peak, found = in_child(next_export, cache / "lists.csv")
            yield {"work": "the next week's export", "seconds": seconds, "GB": peak, **found}
            if customers == CUSTOMERS[-1]:
                _, peak, pages = in_child(browse)
                yield from [*pages, {"work": "all those pages", "GB": peak}]
    (alone, expected), (seconds, lists) = on_workers(1), on_workers(2)
    yield compared("two Dask workers", seconds, "one", alone, same=lists.equals(expected))
