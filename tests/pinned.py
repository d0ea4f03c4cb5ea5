"""What a release gives, asked for through its public names.

`python -m tests.pinned NAME` writes a cache and its results to tests/fixtures/NAME.zip and .json.
Run it once, with the code that introduces a format. A fixture is never written again.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import recunc_core as recunc
from tests.planted import QUICK, planted
from tests.shops import shop_log, week
from tests.shortcuts import sent_file

FIXTURES = Path(__file__).parent / "fixtures"
EVERY_MODEL = ("calibrated", "score", "user-support", "item-support", "rating-variance")
ESTIMATORS = {
    "itemknn": (*EVERY_MODEL, "eigenvalue"),
    "puresvd": (*EVERY_MODEL, "eigenvalue"),
    "ease": (*EVERY_MODEL, "eigenvalue"),
    "popular": EVERY_MODEL,
    "mf": (*EVERY_MODEL, "ensemble"),
    "als": (*EVERY_MODEL, "ensemble"),
    "bpr": (*EVERY_MODEL, "ensemble"),
    "mlp": (*EVERY_MODEL, "ensemble", "mc-dropout"),
    "bayesian-mlp": (*EVERY_MODEL, "posterior"),
    "external": (*EVERY_MODEL, "ensemble", "supplied"),
}
PRECISION = 0.1
ROWS = 20


def shop():
    frame = planted(users=90, items=48, seed=4)
    return frame.assign(title="Thing " + frame["item"].str[1:])


def outside_lists():
    """Two members that half know each user's taste."""
    rows = [
        (f"u{user}", f"i{item}", member, 9 * (item % 4 == user % 4) + (item * 7 + member) % 11)
        for user in range(90)
        for item in range(user % 2, 48, 2)
        for member in (1, 2)
    ]
    table = pd.DataFrame(rows, columns=["user", "item", "member", "score"])
    return table.assign(uncertainty=1 / (1 + table["score"]))


def requests():
    """The arguments of each pinned run, by name."""
    asked = {}
    for model, estimators in ESTIMATORS.items():
        for estimator in estimators:
            params = QUICK.get(model, {}) | ({"members": 2} if estimator == "ensemble" else {})
            lists = {"lists": outside_lists()} if model == "external" else {}
            asked[f"{model} {estimator}"] = dict(
                model=model, estimator=estimator, params=params, **lists
            )
    for protocol in ("leave-one-out", "temporal"):
        asked[protocol] = {"estimator": "score", "protocol": protocol}
    asked["seed"] = {"model": "mf", "estimator": "score", "params": QUICK["mf"], "seed": 3}
    asked["heldout"] = {"estimator": "score", "heldout": shop().iloc[::6][["user", "item"]]}
    return asked


def imports():
    """Datasets of a log in which some pairs are rated again, by name."""
    again = shop().iloc[::5]
    log = pd.concat([shop(), again.assign(rating=6 - again["rating"], timestamp=1_610_000_000)])
    filters = {"min_rating": 3, "min_user_interactions": 5, "min_item_interactions": 6}
    return {
        "repeated": recunc.load(log, name="repeated"),
        "untimed": recunc.load(log, name="untimed", time_column="none"),
        "filtered": recunc.load(log, name="filtered", **filters),
    }


def forecast():
    """From cache format 2: dated lists, a stock, windows and a scored forecast."""
    log = shop_log(7, users=120, items=30)
    sent = pd.concat(log[log["time"] < week(n)].tail(300).assign(date=week(n)) for n in range(2, 6))
    orders = recunc.load(log, name="orders")
    options = {"horizon": "7d", "repeats": True, "until": week(6)}
    own = recunc.run(orders, "buy-again", only_items=[f"p{n}" for n in range(20)], **options)
    outside = recunc.run(orders, lists=sent[["user", "item", "date"]], **options)
    seen = {
        "final": _rows(own.lists(final=True, out=sent_file(), holdout=0.1)),
        "record": _rows(recunc.track_record().query("dataset == 'orders'")),
    }
    return seen | {"own": own.metrics(), "outside": outside.metrics(), "lists": _rows(own.lists())}


def weekly_log():
    return shop_log(9, users=200, items=40, seed=2)


def weekly():
    """From release 009eb29: the default backtest, and a guarantee that is still open."""
    log = weekly_log()
    orders = recunc.load(log[log["time"] < week(8)], name="weekly")
    result = recunc.run(orders, horizon="7d", repeats=True, params={"trees": 10})
    final = result.lists(final=True, out=sent_file(), precision=0.1, holdout=0.3)
    return observe_forecast(result) | {"final": _rows(final)}


def observe_forecast(result):
    seen = {"metrics": result.metrics(), "lists": _rows(result.lists(precision=0.1))}
    seen |= {name: _rows(getattr(result, name)()) for name in ("users", "items")}
    return seen | {"user": _rows(result.recommend("c3")), "audience": _rows(result.audience("p1"))}


def campaign(send=True):
    """From cache format 3: two mailings with rules and a control group, the first one scored."""
    log = shop_log(7, users=150, items=30, seed=4).assign(price=2.0)
    if send:
        method = {"model": "buy-again", "horizon": "7d", "repeats": True, "windows": 1}
        rules = {"holdout": 0.4, "rest": 1, "new_items": 1, "exclude_items": ["p0"]}
        orders = recunc.load(log[log["time"] < week(6)], name="mailed")
        recunc.export(
            "weekly",
            sent_file(),
            data=orders,
            only_users=log["user"].unique()[5:],
            **method,
            **rules,
        )
        recunc.load(log, extends="mailed")
        recunc.export("weekly", sent_file(), only_users=log["user"].unique()[5:])
    found = recunc.check(campaign="weekly")
    counts = [{key: each[key] for key in ("said", "happened")} for each in found["mailings"]]
    return {"mailings": counts, "effect": found["effect"]}


def order_lines():
    """From cache format 3: a log with orders, prices and a time zone, which has been extended."""
    log = shop_log(3, users=40, items=20)
    log = log.assign(order_id=log.groupby(["user", "time"]).ngroup(), quantity=2, price=1.5)
    recunc.load(log[log["time"] < week(2)], name="lines", timezone="America/New_York")
    recunc.load(log, extends="lines")
    return stored_lines()


def stored_lines():
    events = recunc.load("lines").events()
    return {"events": len(events), "revenue": float(events.revenue.sum()), "zone": events.timezone}


def describe(dataset):
    return {name: getattr(dataset, name) for name in ("fingerprint", "interactions", "dropped")}


def _rows(table):
    start = json.loads(table.head(ROWS).to_json(orient="records", date_format="iso"))
    return {"length": len(table), "start": start}


def observe(name, result):
    """A run's figures and the start of its tables, as JSON values."""
    seen = {"metrics": result.metrics(), "lists": _rows(result.lists())}
    if name in ("itemknn calibrated", "mf ensemble"):
        seen["users"] = _rows(result.users())
        for withhold in ("items", "users"):
            seen[withhold] = _rows(result.lists(precision=PRECISION, withhold=withhold))
        seen["final"] = _rows(result.lists(final=True, out=sent_file()))
    return seen


def _queue_jobs(dataset):
    """One job that ends well and one that fails. The queue has no public name."""
    from recunc_core.jobs.queue import list_jobs, submit
    from recunc_core.jobs.work import RunWork
    from recunc_core.pipeline.planning import plan_run, plan_split

    for data in (dataset, recunc.load(planted(users=12, items=40), name="tiny")):
        submit(data.store, RunWork(spec=plan_run(data, plan_split(data), "itemknn", "calibrated")))
    while any(job.is_active for job in list_jobs(dataset.store)):
        time.sleep(0.2)
    return {job.job_id: job.state for job in list_jobs(dataset.store)}


def write_fixture(name):
    """One run of each shape. The first release's fixture has every method."""
    kept = ("itemknn calibrated", "mf ensemble", "mlp mc-dropout", "external supplied", "heldout")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RECUNC_CACHE"] = folder
        dataset = recunc.load(shop(), name="pinned")
        pinned = {
            "runs": {run: observe(run, recunc.run(dataset, **requests()[run])) for run in kept}
        }
        pinned["datasets"] = {name: describe(data) for name, data in imports().items()}
        pinned["forecast"] = forecast()
        pinned["weekly"] = weekly()
        pinned["campaign"] = campaign()
        pinned["record"] = _rows(recunc.track_record())
        pinned["lines"] = order_lines()
        pinned["trials"] = recunc.tune(dataset, "itemknn", trials=4).trials["value"].tolist()
        pinned["jobs"] = _queue_jobs(dataset)
        shutil.rmtree(Path(folder, "locks"), ignore_errors=True)
        shutil.make_archive(str(FIXTURES / name), "zip", folder)
    (FIXTURES / f"{name}.json").write_text(json.dumps(pinned, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    write_fixture(sys.argv[1])
