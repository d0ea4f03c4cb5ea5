"""Whether what is said of a user comes true: a history's worth, a list's range, and liking."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache, real_dataset, real_source
from benchmarks.histories import model_of
from recunc_core.arrays import Array, entry_rows, places_in_rows
from recunc_core.data.splits import TRAIN, VALIDATION, Split
from recunc_core.evaluation.metrics import find_hits
from recunc_core.models.base import Training
from recunc_core.storage.datasets import Dataset
from recunc_core.users.histories.model import best_items, without

MODELS = "itemknn", "ease", "implicit"
SEEDS = {"sample": range(5, 10), "lastfm": [5], "ml-1m": [5]}
"""None of these chose a method. `sample` is so small that one seed's figures are partly luck."""
EXPLAINED_USERS = 60


def hits_with_half(result: recunc.Result, model: str, users: Array) -> Array:
    """Train again with half of these users' training items, and count their hits."""
    split = result.split
    train = split.training()
    is_dropped = places_in_rows(train, np.random.default_rng(0).random(train.nnz)) % 2 == 1
    is_dropped &= np.isin(entry_rows(train), users)
    # As validation items, they are neither trained on nor listed.
    parts = split.parts.copy()
    parts[np.flatnonzero(parts == TRAIN)[is_dropped]] = VALIDATION
    thinned = Split(split.data, parts)
    if model == "implicit":
        fitted = model_of(model)
        fitted.fit(csr_matrix(thinned.training()), show_progress=False)
        scores = fitted.user_factors[users] @ fitted.item_factors.T
    else:
        scores = result.spec.model_type.fitted_to(Training(thinned.training())).score(users)
    items = best_items(without(scores, split.known[users]), split.item_support, 10)
    return np.asarray(find_hits(items, split.test[users]).sum(axis=1))


def history(result: recunc.Result, model: str) -> Row:
    users = result.users().dropna(subset="hits")
    some = users.sample(EXPLAINED_USERS, random_state=0)
    effects = [result.explain(u).query("cause == 'history'")["effect"].max() for u in some["user"]]
    credited = np.exp(np.polyfit(np.log2(some["history"]), effects, 1)[0])

    before = pd.Series(0, users.index)
    for third in (users.index[start::3].to_numpy() for start in range(3)):
        before[third] = hits_with_half(result, model, third)
    after, advised = users["hits"], users["ask"]
    row: Row = {"credited odds": credited}
    row["thinned odds"] = np.exp(logit(after.mean() / 10) - logit(before.mean() / 10))
    row["advised"] = advised.mean()
    for label, group in (("their gain", advised), ("others' gain", ~advised)):
        if group.any():
            row[label] = after[group].sum() / before[group].sum() - 1
    return row


def ranges(result: recunc.Result) -> Row:
    users = result.users().dropna(subset="hits")
    holds = users["hits"].between(users["low"], users["high"])
    thirds = pd.qcut(users["history"].rank(method="first"), 3, ["short", "middle", "long"])
    return {f"range, {name}": share for name, share in holds.groupby(thirds).mean().items()}


def liking(result: recunc.Result, dataset: Dataset) -> Row:
    test = recunc.split(dataset, seed=result.spec.split.seed)["test"]
    hits, reordered = (result.lists(order=order).merge(test) for order in ("model", "liking"))
    is_liked = hits["rating"] >= 4
    return {
        "AUC": roc_auc_score(is_liked, hits["liking"]),
        "the chance's": roc_auc_score(is_liked, hits["chance"]),
        "expected ÷ actual": float(hits["liking"].mean() / is_liked.mean()),
        "more liked hits": (reordered["rating"] >= 4).sum() / is_liked.sum() - 1,
    }


def given_at_random(folder: Path) -> Iterator[Row]:
    """Judge liking on coats that people chose, and on those that they were given at random."""
    dataset = recunc.load(folder / "chosen.csv")
    parts, live = recunc.split(dataset), recunc.run(dataset).scorer()
    known = pd.concat([parts["train"], parts["validation"]]).set_index("item")
    given = pd.read_csv(folder / "random.csv", dtype={"user_id": str, "item_id": str})
    given = given.set_axis(["user", "item", "rating"], axis=1)
    for label, pairs in (("chosen", parts["test"]), ("given at random", given)):
        rows = pd.concat(
            live.chances(known.loc[known["user"] == user, "rating"].to_dict(), own["item"]).assign(
                liked=own["rating"].to_numpy() >= 4
            )
            for user, own in pairs.groupby("user")
        ).dropna(subset="liking")
        ratio = float(rows["liking"].mean() / rows["liked"].mean())
        auc = roc_auc_score(rows["liked"], rows["liking"])
        yield {"data": f"coat, {label}", "AUC": auc, "expected ÷ actual": ratio}


def measure() -> Iterator[Row]:
    with empty_cache():
        if isinstance(folder := real_source("coat"), Path):
            yield from given_at_random(folder)
        for name, seeds in SEEDS.items():
            dataset = real_dataset(name)
            for model, seed in product(MODELS, seeds):
                result = recunc.run(dataset, model_of(model), seed=seed)
                row = {"data": name, "model": model, "seed": seed} | history(result, model)
                yield row | ranges(result) | (liking(result, dataset) if result.liking else {})
