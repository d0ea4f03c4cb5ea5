"""A campaign with every rule on, replayed week by week from the command line; and killed."""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import recunc_core as recunc
from benchmarks.harness import Row, empty_cache, real_dataset
from tests import audit
from tests.killing import faults_after
from tests.shops import shop_log

RULES = {"max-users": 1500, "new-items": 2, "per-category": 3, "rest": 1}
FIRST_MONDAY, WEEKS, CATEGORIES = pd.Timestamp("2011-09-05"), 12, 40


def command(folder: Path, *arguments: Any) -> str:
    line = [sys.executable, "-m", "recunc_core.cli", *map(str, arguments)]
    return subprocess.run(line, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def categories_of(titles: "pd.Series[str]") -> "pd.Series[str]":
    """The commonest last words of the titles; an item gets the first of them that it has."""
    words = titles.str.lower().str.findall(r"[a-z]{3,}")
    common = [word for word, _ in Counter(words.str[-1].dropna()).most_common(CATEGORIES)]
    return words.map(lambda own: next((word for word in common if word in own), "other"))


def replay(folder: Path, cache: Path, orders: pd.DataFrame, items: pd.DataFrame) -> Iterator[Row]:
    mondays = [FIRST_MONDAY + pd.Timedelta(weeks=week) for week in range(WEEKS + 1)]
    users, ids = orders["user"].drop_duplicates(), items["item"]
    known = orders[orders["time"] < mondays[0]]
    side = {
        "consent": users.sample(frac=0.8, random_state=0),
        "stock": ids.sample(frac=0.9, random_state=0),
        "excluded": known["item"].value_counts().index[:20].to_series(),
    }
    for name, table in (side | {"items": items, "orders": known}).items():
        table.to_csv(folder / f"{name}.csv", index=False)
    command(folder, "inspect", "orders.csv", "--name", "orders", "--items", "items.csv")
    first = [
        *("--final", "--data", "orders", "--horizon", "7d", "--repeats", "--holdout", 0.1),
        *("--only-users", "consent.csv", "--only-items", "stock.csv"),
        *("--exclude-items", "excluded.csv", "--wide"),
        *(part for name, value in RULES.items() for part in (f"--{name}", value)),
    ]
    sent: list[pd.DataFrame] = []
    for week, monday in enumerate(mondays[:-1]):
        said = command(folder, "export", "--campaign", "weekly", "--out", "sent.csv", *first)
        first, lists = [], audit.lists_in(folder / "sent.csv")
        categories = items.set_index("item")["category"]
        broken = audit.broken_rules(lists, sent, orders, **side, categories=categories, rules=RULES)
        sent.append(lists)
        sizes = {
            f"{kind.name} MB": sum(f.stat().st_size for f in kind.rglob("*") if f.is_file()) / 1e6
            for kind in sorted(cache.iterdir())
            if kind.name in ("datasets", "undo", "sent", "windows", "runs", "ids", "campaigns")
        }
        files = {"lock files": len(list(cache.glob("locks/*")))}
        yield {"week": week + 1, "broken": broken, **sizes, **files, "said": said.splitlines()[1]}
        new = orders[orders["time"].between(monday, mondays[week + 1], "left")]
        new.to_csv(folder / "new.csv", index=False)
        command(folder, "inspect", "new.csv", "--extends", "orders")
    found = json.loads(command(folder, "check", "--campaign", "weekly", "--json"))
    ours, theirs = (
        pd.DataFrame(found["mailings"]),
        pd.DataFrame([audit.counts(s, orders) for s in sent]),
    )
    yield {
        "counts that agree": int(((ours[theirs.columns] - theirs).abs() < 0.01).all(axis=1).sum()),
        "ranges that held": int((ours["verdict"] == "as forecast").sum()),
        "of": len(ours),
        "expected ÷ actual": ours["said"].sum() / ours["happened"].sum(),
        "effect": found["effect"],
    }


def kills() -> Row:
    """At each change to the disk in turn: alone, and then in a race with two others."""
    with empty_cache() as folder:
        users = (log := shop_log(7))["user"].unique().tolist()
        asked = {"data": log, "horizon": "7d", "model": "buy-again", "repeats": True}
        recunc.export("weekly", folder / "first.csv", only_users=users, **asked)
        rounds = [[step] for step in range(1, 26)] + [
            [step, None, 30 - step] for step in range(1, 26)
        ]
        faults, killed = faults_after(rounds, folder, users)
    return {
        "rounds": len(rounds),
        "kills": len(killed),
        "after the file": sum(killed),
        "faults": faults,
    }


def measure() -> Iterator[Row]:
    with empty_cache():
        events = real_dataset("online-retail-ii").events()
    items = pd.DataFrame({"item": events.item_ids, "title": events.item_names})
    with empty_cache() as folder, empty_cache() as cache:
        yield from replay(
            folder, cache, events.frame(), items.assign(category=categories_of(items["title"]))
        )
    yield kills()
