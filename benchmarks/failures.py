"""Whether findings hold under another split, a planted one is found, and luck is not; and time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import recunc_core as recunc
from benchmarks.generated import distinct_pairs
from benchmarks.harness import Row, empty_cache, real_dataset, real_source, timed
from recunc_core.users.failures.groups import ratio_of, with_expectation
from recunc_core.users.failures.taste_map import taste_map, users_in

SEEDS = 2, 3
SHUFFLES = 100
OCCUPATIONS = {4: "students", 12: "programmers", 8: "farmers"}


def movielens_users() -> pd.DataFrame | None:
    """From a `users.csv` with `user_id`, `gender`, `age` and `occupation`, if there is one."""
    path = Path(real_source("ml-1m")).with_name("users.csv")
    return pd.read_csv(path, dtype={"user_id": "str"}) if path.exists() else None


def under_another_seed(name: str, segments: pd.DataFrame | None) -> Iterator[Row]:
    first, second = (recunc.run(real_dataset(name), seed=seed) for seed in SEEDS)
    seconds, table = timed(first.failures, segments)
    yield {"data": name, "seconds": seconds}
    items = second.items().set_index("item")
    for finding in table.to_dict("records"):
        row = {key: finding[key] for key in ("description", "size", "ratio", "said_ratio")}
        if finding["kind"] == "users":
            again = ratio_of(second.failure_search.rows_of(finding["members"]))
            yield row | {"other seed": again.ratio, "from": again.low, "to": again.high}
        else:
            own = items.loc[finding["members"]]
            recalls = [each["happened"].sum() / each["taken"].sum() for each in (own, items)]
            yield row | {"other seed, recall ÷ that of all items": recalls[0] / recalls[1]}

    search = first.failure_search
    users = search.users
    bands = pd.qcut(users["to_find"].rank(method="first"), 10)
    random = np.random.default_rng(0)
    false_findings = 0
    for _ in range(SHUFFLES):
        hits = users.groupby(bands)["hits"].transform(random.permutation)
        vars(search)["users"] = with_expectation(users.assign(hits=hits), ["to_find", "history"])
        false_findings += "users" in set(first.failures(segments)["kind"])
    yield {"data": name, f"of {SHUFFLES} shuffles, with failed users": false_findings}


def spoiled(people: pd.DataFrame) -> Iterator[Row]:
    """One occupation gets random films, in lists that come as a table."""
    dataset = real_dataset("ml-1m")
    sound = recunc.run(dataset, seed=SEEDS[0])
    lists = sound.lists()[["user", "item", "rank"]]
    for code, name in OCCUPATIONS.items():
        is_spoiled = lists["user"].isin(people["user_id"][people["occupation"] == code])
        films = np.random.default_rng(0).choice(sound.items()["item"], len(lists))
        given = lists.assign(item=lists["item"].mask(is_spoiled, films))
        result = recunc.run(dataset, seed=SEEDS[0], lists=given.drop_duplicates(["user", "item"]))
        first = result.failures(people).iloc[0]
        shown = "description", "size", "ratio", "knows", "best_other", "gain"
        yield {"spoiled": f"{name}, occupation {code}", **{key: first[key] for key in shown}}


def at_size(users: int) -> Row:
    result = recunc.run(distinct_pairs(users, 5000, 20 * users), "popular", "score")
    random = np.random.default_rng(0)
    people = pd.DataFrame({"user": range(users), "income": random.lognormal(10, 1, users)})
    people["town"] = "town " + pd.Series(random.integers(5000, size=users)).astype(str)
    seconds, _ = timed(result.failures, people)
    search = result.failure_search
    lasso = [[20.0, 20.0], [80.0, 30.0], [50.0, 80.0]]
    return {
        "users": users,
        "seconds": seconds,
        "first map": timed(taste_map, search, False, None)[0],
        "after a lasso": timed(lambda: taste_map(search, False, users_in(search, lasso)))[0],
    }


def measure() -> Iterator[Row]:
    people = movielens_users()
    with empty_cache():
        yield from under_another_seed("ml-1m", people)
        yield from under_another_seed("sample", None)
        yield from under_another_seed("lastfm", None)
        if people is not None:
            yield from spoiled(people)
        yield from map(at_size, (50_000, 100_000, 200_000))
