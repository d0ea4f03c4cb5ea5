"""Scorers on users who were kept wholly out of a run, what-ifs, and what questions gain."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache, real_dataset, timed, typical_seconds

DATASETS = {"sample": 5, "lastfm": 2, "ml-1m": 1}
"""How many fifths of the users are kept out in turn. Few users' hits are mostly luck."""
MODELS = "itemknn", "ease", "mf", "implicit"
SEED = 3
EXPLAINED_USERS = 100
PICKS = 3
NEWCOMERS = 600
ASKABLE = 300
LISTABLE = 2000


def model_of(name: str) -> Any:
    from implicit.als import AlternatingLeastSquares

    if name == "implicit":
        return AlternatingLeastSquares(factors=64, regularization=20, alpha=3, random_state=0)
    return name


def kept_out(name: str, fifth: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return four fifths of the users' pairs; and for each other user, their items by part."""
    dataset = real_dataset(name)
    parts = pd.concat(recunc.split(dataset, seed=SEED), names=["part", "row"])
    pairs = parts.reset_index().join(dataset.load().details(), on="item")
    users = pairs["user"].drop_duplicates().sort_values().sample(frac=1, random_state=SEED)
    is_out = pairs["user"].isin(users[fifth::5])
    theirs = pairs[is_out].groupby(["user", "part"])["item"].agg(list).unstack().dropna()
    others = pairs[~is_out].filter(["user", "item", "time", "genres"])
    known = set(others["item"])
    theirs["train"] = [[item for item in own if item in known] for own in theirs["train"]]
    return others, theirs


def truth(lists: list[pd.DataFrame], hidden: "pd.Series[Any]") -> tuple[float, float]:
    """Return expected ÷ actual hits, and the hits of a list."""
    hits = sum(rows["item"].isin(own).sum() for rows, own in zip(lists, hidden, strict=True))
    return sum(rows["chance"].sum() for rows in lists) / hits, hits / len(lists)


def interviewed(result: recunc.Result, has: set[str], *, ours: bool, count: int) -> pd.DataFrame:
    """Ask about every second item by popularity, and return a list from the others."""
    by_popularity = result.index.item_ids[np.argsort(-result.run.item_support, kind="stable")]
    askable = by_popularity[::2]
    yes: list[str] = []
    no: list[str] = []
    for number in range(count):
        item = result.next_question(yes, no, askable[:ASKABLE]) if ours else askable[number]
        (yes if item in has else no).append(item)
    return result.profile(yes, no, only_items=by_popularity[1:LISTABLE:2])


def new_histories(live: recunc.Scorer, theirs: pd.DataFrame) -> Row:
    histories = list(zip(theirs["train"], theirs["validation"], strict=True))
    whole = [live.recommend(train, exclude=validation) for train, validation in histories]
    ratio, hits = truth(whole, theirs["test"])
    typical = sorted(theirs["train"], key=len)[len(theirs) // 2]
    return {
        "expected ÷ actual": ratio,
        "hits": hits,
        "empty": truth([live.recommend([])] * len(theirs), theirs["test"])[0],
        "ms a list": 1000 * typical_seconds(partial(live.recommend, typical), 50),
    }


def newcomers(result: recunc.Result, theirs: pd.DataFrame) -> Row:
    random = np.random.default_rng(0)
    picks = [result.profile(random.permutation(own)[:PICKS].tolist()) for own in theirs["train"]]
    row: Row = {"picks": truth(picks, theirs["test"])[0]}
    everything = [set().union(*own) for own in theirs.to_numpy()]
    for label, ours, count in (("no", True, 0), ("popular", False, 5), ("our", True, 5)):
        lists = [interviewed(result, has, ours=ours, count=count) for has in everything]
        row["answers"], row[f"hits, {label} questions"] = truth(lists, theirs["test"])
    return row


def what_ifs(result: recunc.Result) -> Row:
    needed = []
    for user in result.users().query("history > 0")["user"].sample(EXPLAINED_USERS, random_state=0):
        first = result.recommend(user)["item"][0]
        items = result.why(user, first).query("needed")["item"]
        if len(items) and first not in result.what_if(user, remove=items)["item"].tolist():
            needed.append(len(items))
    return {
        "first leaves": len(needed) / EXPLAINED_USERS,
        "median needed": float(np.median(needed)),
        "ms a what-if": 1000 * typical_seconds(partial(result.what_if, user, remove=items), 20),
    }


def measured(name: str, model: str, fifth: int, file: Path) -> Row:
    others, theirs = kept_out(name, fifth)
    result = recunc.run(others, model_of(model))
    seconds, scorer = timed(result.scorer)
    scorer.save(file)
    row: Row = {"first s": seconds, "MB": file.stat().st_size / 1e6}
    row["trained users' hits"] = 10 * result.metrics()["precision"]
    row |= new_histories(recunc.Scorer.load(file), theirs)
    if not fifth:
        row |= what_ifs(result)
    return row | newcomers(result, theirs[:NEWCOMERS]) if model == MODELS[0] else row


def measure() -> Iterator[Row]:
    for name, fifths in DATASETS.items():
        with empty_cache() as folder:
            for model in MODELS:
                file = folder / "live.recunc"
                rows = pd.DataFrame([measured(name, model, n, file) for n in range(fifths)])
                ratios = rows["expected ÷ actual"].round(2).tolist()
                means = {str(label): mean for label, mean in rows.mean().items()}
                yield {"data": name, "model": model, "by fifth": ratios} | means
