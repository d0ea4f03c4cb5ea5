"""Long-tailed data of any size: log-normal activity, Zipf popularity, and a taste for each user."""

import numpy as np
import pandas as pd

import recunc_core as recunc
from recunc_core.arrays import Array

TASTES = 50
WEEK = np.timedelta64(7, "D")


class Population:
    def __init__(self, users: int, items: int) -> None:
        self.users, self.items, self.random = users, items, np.random.default_rng(0)
        self.activity = self.random.lognormal(0, 1.1, users)

    def draw(self, count: int) -> tuple[Array, Array]:
        """Users and items. Half of a user's draws are from one taste."""
        random = self.random
        who = np.repeat(
            np.arange(self.users), random.multinomial(count, self.activity / self.activity.sum())
        )
        what = (50 * (1 + self.items / 50) ** random.random(count) - 50).astype(np.int64)
        own_taste = np.minimum(what - what % TASTES + who % TASTES, self.items - 1)
        return who, np.where(random.random(count) < 0.5, own_taste, what)

    def everyone(self) -> tuple[Array, Array]:
        """Every item and every user occurs, as in a published dataset."""
        numbers = np.arange(max(self.users, self.items))
        return numbers % self.users, self.random.permutation(len(numbers)) % self.items


def distinct_pairs(users: int, items: int, count: int) -> pd.DataFrame:
    """Within a hundredth of `count`."""
    population = Population(users, items)
    (who, what), pairs = population.everyone(), np.empty(0, np.int64)
    while True:
        pairs = np.sort(np.concatenate([pairs, who * items + what]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        if len(pairs) > 0.99 * count:
            return pd.DataFrame({"user": pairs // items, "item": pairs % items}, dtype=np.int32)
        who, what = population.draw(count - len(pairs))


def store_pairs(name: str, users: int, items: int, count: int) -> None:
    recunc.load(distinct_pairs(users, items, count), name=name)


def store_orders(name: str, users: int, items: int, count: int, weeks: int = 52) -> None:
    population = Population(users, items)
    first = population.everyone()
    who, what = map(np.concatenate, zip(first, population.draw(count - len(first[0])), strict=True))
    seconds = population.random.integers(weeks * WEEK // np.timedelta64(1, "s"), size=count)
    times = np.datetime64("2024-01-01", "s") + seconds
    recunc.load(pd.DataFrame({"user": who, "item": what, "time": times}), name=name)
