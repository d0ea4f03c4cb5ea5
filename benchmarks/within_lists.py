"""Whether chances tell one user's hits from their misses, and what they cost."""

from collections.abc import Iterator, Sequence

import recunc_core as recunc
from benchmarks.findings import MODELS
from benchmarks.harness import Row, empty_cache, real_dataset, timed

KEYS = ("order_auc", "list_auc", "ece", "user_spearman", "partial_spearman", "map_by_chance")


def measure(
    names: Sequence[str] = ("sample", "lastfm", "ml-1m"), models: Sequence[str] = MODELS
) -> Iterator[Row]:
    with empty_cache():
        for name in names:
            dataset = real_dataset(name)
            for model in models:
                recunc.run(dataset, model, "user-support")  # trains the model
                plain, _ = timed(recunc.run, dataset, model, "score")
                seconds, result = timed(recunc.run, dataset, model, "calibrated")
                figures = result.metrics()
                yield {
                    "data": name,
                    "model": model,
                    **{key: figures[key] for key in KEYS},
                    "map": figures["map"][-1],
                    "seconds more than score": seconds - plain,
                }
