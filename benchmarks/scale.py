"""Whole runs on generated long-tailed data of MovieLens 20M's and XING's shapes."""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

import recunc_core as recunc
from benchmarks.harness import Row, compared, empty_cache, in_child
from recunc_core.models.registry import MODELS
from recunc_core.runs.memory import memory_needed

TASTES = 50
MOVIELENS = (138_000, 27_000, 20_000_000)
XING = (261_000, 1_300_000, 5_000_000)


def generate(name: str, users: int, items: int, interactions: int) -> None:
    """Log-normal activity, Zipf popularity, and half of each user's draws from one taste."""
    random = np.random.default_rng(0)
    activity = random.lognormal(0, 1.1, users)
    popularity = 1 / (np.arange(items) + 50)
    # Every item and every user occurs, as in a published dataset.
    everyone = np.arange(max(users, items))
    pairs = np.unique(everyone % users * items + random.permutation(len(everyone)) % items)
    while (missing := interactions - len(pairs)) > 0:
        who = random.choice(users, missing, p=activity / activity.sum())
        what = random.choice(items, missing, p=popularity / popularity.sum())
        own_taste = np.minimum(what - what % TASTES + who % TASTES, items - 1)
        pairs = np.union1d(
            pairs, who * items + np.where(random.random(missing) < 0.5, own_taste, what)
        )
        if missing < interactions / 1000:
            break
    table = pd.DataFrame({"user": pairs // items, "item": pairs % items})
    recunc.load(table, name=name)
    recunc.load(table[table["user"] < users // 10], name="tenth")


def map_of(name: str, model: str) -> tuple[float, float]:
    found = recunc.run(name, model, "eigenvalue").metrics()
    return found["map"][-1], found["popular_map"][-1]


def measure() -> Iterator[Row]:
    for name, (users, items, interactions), models in (
        ("movielens-shape", MOVIELENS, ("itemknn", "puresvd")),
        ("xing-shape", XING, ("itemknn",)),
    ):
        with empty_cache():
            in_child(generate, name, users, items, interactions)
            for model in models:
                seconds, peak, (accuracy, popular) = in_child(map_of, name, model)
                small, small_peak, _ = in_child(map_of, "tenth", model)
                estimate = memory_needed(
                    recunc.load(name), MODELS[model], MODELS[model].settings_type()
                )
                found = {"GB": peak, "its GB": small_peak, "estimated GB": estimate / 1e9}
                found |= {"MAP@10": accuracy, "popular's": popular}
                yield compared(
                    f"{model} on {name}", seconds, "a tenth of the users", small, **found
                )
            if name == "movielens-shape":
                from benchmarks.dashboard import page_times  # the children must not load streamlit

                # AppTest replaces __main__, which later children would then run.
                main = sys.modules["__main__"]
                yield from page_times(name, "eigenvalue")
                sys.modules["__main__"] = main
