"""An analyst's own check of a campaign's files against the orders. It imports nothing of recunc."""

import pandas as pd


def lists_in(path):
    """A row for each recommendation, from a long or a wide file."""
    rows = pd.read_csv(path, dtype=str, encoding="utf-8-sig")
    if "item" not in rows:
        rows = pd.wide_to_long(rows, ["item", "title", "chance"], "user", "rank", sep="_")
        rows = rows.dropna(subset="item").reset_index()
    dates = {name: pd.to_datetime(rows[name]) for name in ("from", "until")}
    return rows.assign(chance=rows["chance"].astype(float), **dates)


def broken_rules(lists, earlier, orders, *, consent, stock, excluded, categories, rules):
    """The names of those that this week's lists break. `earlier` has the weeks before."""
    pairs = set(zip(lists["user"], lists["item"], strict=True))
    before = orders[orders["time"] < lists["from"].iloc[0]]
    owned = set(zip(before["user"], before["item"], strict=True))
    is_new = pd.Series(
        [pair not in owned for pair in lists[["user", "item"]].itertuples(index=False, name=None)],
        lists.index,
    )
    rested = {
        pair
        for week in earlier[-rules["rest"] :]
        for pair in zip(week["user"], week["item"], strict=True)
    }
    kept = {
        "consent": set(lists["user"]) <= set(consent),
        "stock": set(lists["item"]) <= set(stock),
        "exclusions": not set(lists["item"]) & set(excluded),
        "no item twice": len(pairs) == len(lists),
        "max-users": lists["user"].nunique() <= rules["max-users"],
        "new-items": is_new.groupby(lists["user"]).sum().min() >= rules["new-items"],
        "per-category": lists.groupby(["user", lists["item"].map(categories)]).size().max()
        <= rules["per-category"],
        "rest": not pairs & rested,
    }
    return [name for name, holds in kept.items() if not holds]


def counts(lists, orders):
    """Under the keys that a check gives them."""
    inside = orders[orders["time"].between(lists["from"].iloc[0], lists["until"].iloc[0], "left")]
    hits = lists.merge(inside[["user", "item"]].drop_duplicates())
    with_chance = {"shown": lists["chance"].count(), "happened": hits["chance"].count()}
    return with_chance | {"said": lists["chance"].sum()}
