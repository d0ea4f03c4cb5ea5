"""Whole runs on generated data of MovieLens 20M's, XING's and Netflix's shapes."""

import sys
from collections.abc import Iterator

import recunc_core as recunc
from benchmarks.generated import store_pairs
from benchmarks.harness import Row, empty_cache, in_child
from benchmarks.memory import estimated_gb

SHAPES = {
    "movielens-shape": ((138_000, 27_000, 20_000_000), ("itemknn", "puresvd")),
    "xing-shape": ((261_000, 1_300_000, 5_000_000), ("itemknn",)),
    "netflix-shape": ((480_000, 17_770, 100_000_000), ("itemknn",)),
}


def findings(name: str, model: str) -> Row:
    result = recunc.run(name, model, "eigenvalue")
    found = result.metrics()
    accuracy = {"MAP@10": found["map"][-1], "popular": found["popular_map"][-1]}
    return {"estimated GB": estimated_gb(result), **accuracy}


def measure() -> Iterator[Row]:
    for name, (shape, models) in SHAPES.items():
        with empty_cache():
            in_child(store_pairs, name, *shape)
            for model in models:
                seconds, peak, found = in_child(findings, name, model)
                yield {"work": f"{model} on {name}", "seconds": seconds, "GB": peak, **found}
            if name == "movielens-shape":
                from benchmarks.dashboard import page_times  # the children must not load streamlit

                # AppTest replaces __main__, which later children would then run.
                main = sys.modules["__main__"]
                yield from page_times(name, estimator="eigenvalue")
                sys.modules["__main__"] = main
