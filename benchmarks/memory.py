"""The memory that a run is expected to need, beside its peak."""

import shutil
from collections.abc import Iterator
from typing import Any

import recunc_core as recunc
from benchmarks.generated import store_orders, store_pairs
from benchmarks.harness import Row, empty_cache, in_child, real_dataset, real_source
from recunc_core.pipeline.memory import GB, fits_side_by_side, memory_needed
from recunc_core.threads import core_count

PAIRS, ORDERS = (60_000, 8_000, 5_000_000), (30_000, 5_000, 600_000, 8)
BRIEFLY = {"params": {"epochs": 2}}
"""More epochs take longer, and no more memory."""
WEEKLY = {"horizon": "7d", "repeats": True}
CASES: tuple[tuple[str, str, dict[str, Any]], ...] = (
    *(("generated", model, {}) for model in ("popular", "itemknn", "puresvd", "ease", "als")),
    ("generated", "itemknn", {"k": 100}),
    ("generated", "bpr", {"params": {"iterations": 2}}),
    ("generated", "mf", BRIEFLY | {"estimator": "ensemble"}),
    ("ml-1m", "itemknn", {"estimator": "score"}),
    ("sample", "mlp", BRIEFLY),
    ("orders", "buy-again", WEEKLY),
    ("orders", "blend", WEEKLY),
)


def estimated_gb(result: recunc.Result) -> float:
    """Return the estimate for as many windows at once as the run fitted."""
    spec = result.run.spec
    windows = core_count() if fits_side_by_side(result.dataset, spec) else 1
    return memory_needed(result.dataset, spec, windows) / GB


def run_and_estimate(name: str, model: str, options: dict[str, Any]) -> float:
    return estimated_gb(recunc.run(real_source(name), model, **options))


def measure() -> Iterator[Row]:
    with empty_cache() as imported:
        in_child(store_pairs, "generated", *PAIRS)
        in_child(store_orders, "orders", *ORDERS)
        real_dataset("ml-1m")
        real_dataset("sample")
        for name, model, options in CASES:
            with empty_cache() as cache:
                shutil.copytree(imported, cache, dirs_exist_ok=True)
                _, peak, estimate = in_child(run_and_estimate, name, model, options)
            cost = {"GB": peak, "estimated GB": estimate, "ratio": estimate / peak}
            yield {"work": f"{model} on {name}", "options": options, **cost}
