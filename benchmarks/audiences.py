"""Audiences against the most active users, on data that no setting was chosen on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache, real_dataset
from recunc_core.arrays import Array, column_counts, row_lengths
from recunc_core.data.events import Events
from recunc_core.data.times import DAY
from recunc_core.users.audiences import UserRanker, descriptions, faded

AUDIENCE, WINDOW, FEW, SAMPLED = 100, 28 * DAY, 30, 50
STARTS = pd.date_range("2011-01-03", "2011-11-07", freq="28D", unit="us").astype("int64")


def hits(log: Events, start: int) -> Iterator[Row]:
    """A row for each launch in the window, and for a sample of the slow sellers that sold."""
    known = log.between(-np.inf, start).interactions()
    assert known.times is not None
    texts, buyers = descriptions(log), column_counts(known.matrix)
    ranker = UserRanker(faded(known.matrix, known.times), texts)
    later = log.between(start, start + WINDOW).pairs()
    baselines = {
        "most products ever": row_lengths(known.matrix),
        "most products in 90 days": row_lengths(log.between(start - 90 * DAY, start).pairs()),
        "most days with an order": visits(log.between(start - 365 * DAY, start)),
    }
    sold = column_counts(later) > 0
    slow = np.flatnonzero(sold & (buyers > 0) & (buyers <= FEW))
    slow = np.random.default_rng(0).permutation(slow)[:SAMPLED]
    for item in (*np.flatnonzero(sold & (buyers == 0)), *slow):
        its_users, bought = known.matrix[:, item].nonzero()[0], later[:, item].toarray()
        ours = ranker.affinities(its_users, texts[int(item)]).scores
        row: Row = {"products": f"1 to {FEW} buyers" if buyers[item] else "launches"}
        for name, scores in ({"recunc": ours} | baselines).items():
            order = np.argsort(-scores, kind="stable")
            row[name] = bought[order[~np.isin(order, its_users)][:AUDIENCE]].sum()
        yield row


def visits(events: Events) -> Array:
    assert events.times is not None
    days = np.unique(np.column_stack([events.users, events.times // DAY]), axis=0)
    return np.bincount(days[:, 0], minlength=events.shape[0])


def launches() -> Iterator[Row]:
    """Every four weeks of 2011, from the earlier orders alone. The settings come from 2010."""
    log = real_dataset("online-retail-ii").events()
    rows = pd.DataFrame([row for start in STARTS for row in hits(log, start)])
    for products, own in rows.groupby("products"):
        counts = own.drop(columns="products")
        gains = counts["recunc"] - counts[counts.drop(columns="recunc").mean().idxmax()]
        yield {
            "products": products,
            "count": len(own),
            **{f"buyers in {AUDIENCE}, {name}": float(n) for name, n in counts.mean().items()},
            "standard error of the gain": float(gains.std() / len(gains) ** 0.5),
        }


def held_out(name: str, count: int = 20) -> Iterator[Row]:
    """For 200 items at random, among the test pairs of `holdout`."""
    dataset = real_dataset(name)
    result, parts = recunc.run(dataset, "itemknn", "calibrated"), recunc.split(dataset)
    known, test = pd.concat([parts["train"], parts["validation"]]), parts["test"]
    active, rows = known["user"].value_counts().index, []
    for item in known["item"].drop_duplicates().sample(200, random_state=0):
        had, took = (set(pairs["user"][pairs["item"] == item]) for pairs in (known, test))
        table = result.audience(item, count)
        is_hit = table["user"].isin(took)
        rows.append(
            {
                "recunc": is_hit.sum(),
                "most active": active[~active.isin(had)][:count].isin(took).sum(),
                "expected, where there is a chance": table["chance"].sum(),
                "actual there": is_hit[table["chance"].notna()].sum(),
            }
        )
    yield {"data": name, **{str(k): float(v) for k, v in pd.DataFrame(rows).mean().items()}}


def measure() -> Iterator[Row]:
    with empty_cache():
        yield from launches()
        yield from held_out("online-retail")
        yield from held_out("pinterest")
