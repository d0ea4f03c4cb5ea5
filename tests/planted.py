"""Generated data whose right answers are known."""

import numpy as np
import pandas as pd

NETWORK = {"dimensions": 16, "epochs": 3, "negatives": 2, "learning_rate": 0.01}
QUICK = {
    "mf": {"dimensions": 16, "epochs": 25},
    "mlp": NETWORK,
    "bayesian-mlp": NETWORK | {"vector_dropout": 0.1},
    "als": {"factors": 4, "regularization": 2},
    "bpr": {"factors": 8, "learning_rate": 0.05, "iterations": 60},
    "puresvd": {"factors": 4},
}
"""Settings that suit data this small."""


def planted(users=200, items=120, seed=0):
    """Four tastes. A user takes mostly items whose number has the same remainder by 4 as theirs.

    Users differ in how loyal they are to their taste, so some are easier to serve than others.
    """
    random = np.random.default_rng(seed)
    popularity = 1 / (8 + np.arange(items))
    rows = []
    for user in range(users):
        loyalty = random.choice([6, 200])
        weights = popularity * np.where(np.arange(items) % 4 == user % 4, loyalty, 1)
        chosen = random.choice(items, random.integers(6, 25), False, weights / weights.sum())
        rows += [(f"u{user}", f"i{item}") for item in chosen]
    frame = pd.DataFrame(rows, columns=["user", "item"])
    return frame.assign(
        rating=random.integers(1, 6, len(frame)),
        timestamp=1_600_000_000 + random.integers(10**7, size=len(frame)),
    )


def with_genres(frame):
    """An item's first genre is its taste. Some have a second, and a few have none."""
    numbers = frame["item"].str[1:].astype(int)
    genres = "Taste " + (numbers % 4).astype(str) + np.where(numbers % 3, "", "|Classic")
    return frame.assign(genres=genres.mask(numbers % 11 == 5, ""))


def spoiled_lists(result, users):
    """The result's lists, but these users get the items that fewest people have."""
    lists = result.lists()[["user", "item", "rank"]]
    rarest = result.items().sort_values(["taken", "lists"])["item"].to_numpy()
    return lists.assign(item=lists["item"].mask(lists["user"].isin(users), rarest[lists["rank"]]))


def pairs(table):
    return set(zip(table["user"], table["item"], strict=True))
