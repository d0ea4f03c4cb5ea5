"""What another K or a stock costs once a backtest is cached, and whether its chances still hold."""

from collections.abc import Iterator
from typing import Any

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache, in_child, real_dataset

DATA = "online-retail-ii"


def expected_over_actual(model: str, options: dict[str, Any]) -> float:
    figures = recunc.run(real_dataset(DATA), model, horizon="7d", **options).metrics()
    expected, actual = (sum(w[key] for w in figures["windows"]) for key in ("said", "happened"))
    return float(expected / actual)


def measure(
    cases: tuple[tuple[str, bool], ...] = (("blend", True), ("itemknn", False)),
) -> Iterator[Row]:
    for model, repeats in cases:
        with empty_cache():
            items = real_dataset(DATA).load().item_ids
            changes: dict[str, dict[str, Any]] = {
                "the backtest": {},
                "k = 4": {"k": 4},
                "a stock without every tenth item": {
                    "only_items": list(items.difference(items[::10]))
                },
            }
            first = 0.0
            for work, change in changes.items():
                seconds, _, ratio = in_child(
                    expected_over_actual, model, {"repeats": repeats} | change
                )
                first = first or seconds
                found = {"seconds": seconds, "share": seconds / first, "expected ÷ actual": ratio}
                yield {"model": model, "work": work} | found
