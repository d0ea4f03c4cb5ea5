"""Each model's accuracy, and whether chances tell one user's hits from their misses.

Runs are cached, so it resumes.
"""

from collections.abc import Iterator

import recunc_core as recunc
from benchmarks.harness import Row, real_dataset

MODELS = ("popular", "itemknn", "puresvd", "ease", "als", "bpr", "mf", "mlp", "bayesian-mlp")
CASES = {"sample": MODELS, "lastfm": MODELS, "ml-1m": MODELS, "pinterest": ("itemknn",)}
KEYS = ("map_by_chance", "order_auc", "list_auc", "ece")


def measure() -> Iterator[Row]:
    for name, models in CASES.items():
        dataset = real_dataset(name)
        for model in models:
            figures = recunc.run(dataset, model).metrics()
            row = {"data": name, "model": model, "map": figures["map"][-1]}
            yield row | {key: figures[key] for key in KEYS}
