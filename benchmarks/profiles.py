"""Questions and chances for unseen users, through the public calls; and how long they take.

The settings were chosen on the users of even rows, so only those of odd rows are measured.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import recunc_core as recunc
from benchmarks.generated import distinct_pairs
from benchmarks.harness import Row, empty_cache, real_dataset, timed, typical_seconds
from recunc_core.arrays import Array
from recunc_core.result import Result
from recunc_core.users.profiles.new_users import NewUsers

USERS, FOLDS, LENGTHS, POPULAR = 600, 2, (1, 3, 5, 10), 2000


def unseen_users(name: str, folder: Path) -> Iterator[tuple[Result, NewUsers, Array, list[str]]]:
    """A run on data without the user, its most popular items, and those that the user has."""
    data = real_dataset(name).load()
    users, items = data.matrix.nonzero()
    pairs = pd.DataFrame({"user": users, "item": data.item_ids[items]})
    data.details().rename_axis("item").to_csv(titles := folder / f"{name}.csv")
    chosen = np.random.default_rng(0).permutation(np.arange(1, data.shape[0], 2))[:USERS]
    for fold in np.array_split(chosen, FOLDS):
        held, rest = pairs[pairs["user"].isin(fold)], pairs[~pairs["user"].isin(fold)]
        dataset = recunc.load(rest, items=titles)
        result, page = recunc.run(dataset, "popular", "score"), NewUsers(dataset)
        popular = rest["item"].value_counts().index[:POPULAR].to_numpy()
        for _, own in held[held["item"].isin(rest["item"])].groupby("user"):
            yield result, page, popular, own["item"].tolist()


def replayed(name: str, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each user's hits after five questions of each kind; expected and actual hits by length."""
    random, hits, rows = np.random.default_rng(0), [], []
    for result, page, popular, own in unseen_users(name, folder):
        has, picks = set(own), random.permutation(own).tolist()
        profile, ask = partial(outcome, result, has), partial(questions, result, has)
        is_askable = random.permutation(POPULAR) < POPULAR / 2
        among, stock = popular[is_askable], popular[~is_askable]
        asked, asked_of_half, both = ask([], None), ask([], among), ask(picks[:2], None)
        for length in LENGTHS:
            rows.append(("answers", length, *profile(asked[:length])))
            rows.append(("answers about one half", length, *profile(asked_of_half[:length], stock)))
            if len(picks) >= length:
                rows.append(("picks", length, *profile(picks[:length])))
                places = page.data.item_ids.get_indexer(pd.Index(picks[:length])).tolist()
                table = page.interview(places, [], 10, "balanced").table
                rows.append(("picks, balanced", length, *scored(table, has)))
            if length > 2:
                rows.append(("2 picks, then answers", length, *profile(both[:length])))
        first = {"none": [], "ours": asked_of_half[:5], "popular": list(among[:5])}
        hits.append({kind: profile(items, stock)[1] for kind, items in first.items()})
    return pd.DataFrame(hits), pd.DataFrame(rows, columns=["kind", "length", "expected", "actual"])


def questions(result: Result, has: set[str], known: list[str], among: Array | None) -> list[str]:
    while len(known) < max(LENGTHS):
        known = [*known, result.next_question(*answers(has, known), among)]
    return known


def answers(has: set[str], items: list[str]) -> tuple[list[str], list[str]]:
    return [item for item in items if item in has], [item for item in items if item not in has]


def outcome(
    result: Result, has: set[str], known: list[str], stock: Array | None = None
) -> tuple[float, int]:
    return scored(result.profile(*answers(has, known), stock), has)


def scored(table: pd.DataFrame, has: set[str]) -> tuple[float, int]:
    return table["chance"].sum(), int(table["item"].isin(has).sum())


def speed() -> Iterator[Row]:
    large = recunc.load(distinct_pairs(50_000, 50_000, 1_000_000), name="50,000 items")
    for dataset in (real_dataset("sample"), real_dataset("ml-1m"), large):
        result, ids = recunc.run(dataset, "popular", "score"), dataset.load().item_ids
        first, _ = timed(result.profile)
        yes, no, among, stock = ids[:5], ids[5:10], ids[::2], ids[1::2]
        replies = [(item, ("yes", "no")[item % 2]) for item in range(10)]
        works: dict[str, Callable[[], object]] = {
            "profile": partial(result.profile, yes, no),
            "with half in stock": partial(result.profile, yes, no, stock),
            "question": partial(result.next_question, yes, no, among),
            "the page's work": partial(NewUsers(dataset).interview, [], replies, 10, "balanced"),
        }
        seconds = {name: typical_seconds(work) for name, work in works.items()}
        yield {"data": dataset.name, "first use": first, **seconds}


def measure() -> Iterator[Row]:
    with empty_cache() as folder:
        for name in ("sample", "lastfm", "ml-1m", "online-retail"):
            hits, table = replayed(name, folder)
            means = {str(kind): float(mean) for kind, mean in hits.mean().items()}
            gain = (means["ours"] - means["none"]) / (means["popular"] - means["none"])
            yield {"data": name, "users": len(hits), **means, "ours ÷ popular gain": gain}
            for kind, own in table.groupby("kind"):
                sums = own.groupby("length")[["expected", "actual"]].sum()
                ratios = {str(n): v for n, v in (sums["expected"] / sums["actual"]).items()}
                yield {"data": name, "expected ÷ actual": kind, **ratios}
        yield from speed()
