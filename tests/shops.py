"""Generated order logs whose true chances are known."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2024-01-01")
WEEK = pd.Timedelta(days=7)


def week(number):
    return (START + number * WEEK).date().isoformat()


def true_chances(users=300, items=80, seed=0):
    """Each user's chance of a visit in a week, and of each item in a visit."""
    random = np.random.default_rng(seed)
    visits = random.uniform(0.08, 0.6, users)
    taste = np.where(np.arange(items) % 4 == np.arange(users)[:, None] % 4, 1, 0.08)
    habits = random.gamma(0.7, 1, (users, items))
    return visits, (taste * habits * 6 / (8 + np.arange(items))).clip(0, 0.9)


def shop_log(weeks=10, users=300, items=80, level=lambda week: 1, seed=0, draw=0):
    visits, baskets = true_chances(users, items, seed)
    random, tables = np.random.default_rng([seed, draw]), []
    for number in range(weeks):
        came = random.random(users) < visits * level(number)
        who, what = np.nonzero(came[:, None] & (random.random(baskets.shape) < baskets))
        hours = pd.to_timedelta(random.integers(7 * 24, size=users)[who], "h")
        tables.append(
            pd.DataFrame({"user": who, "item": what, "time": START + number * WEEK + hours})
        )
    log = pd.concat(tables, ignore_index=True)
    return log.assign(user="c" + log["user"].astype(str), item="p" + log["item"].astype(str))


def hits_in(rows, log):
    """Counted with nothing of the product's."""
    both = rows[["user", "item", "from", "until"]].merge(log[["user", "item", "time"]])
    inside = both["time"].between(
        pd.to_datetime(both["from"]), pd.to_datetime(both["until"]), "left"
    )
    return len(both[inside].drop_duplicates(["user", "item", "from"]))
