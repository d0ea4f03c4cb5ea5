"""The accuracy and calibration figures of docs/results.md that `recunc reproduce` does not print.

Run as `python -m benchmarks.findings`, with RECUNC_DATA naming a folder that holds lastfm, ml-1m
and pinterest. Runs are cached, so it resumes.
"""

import sys

import pandas as pd

import recunc_core as recunc
from benchmarks.harness import real_dataset

OTHERS = ("ensemble", "eigenvalue", "user-support", "item-support", "rating-variance", "score")
LISTS = {"mf": {"members": 5}, "itemknn": {}}
MODELS = ("popular", "itemknn", "puresvd", "ease", "als", "bpr", "mf", "mlp", "bayesian-mlp")


def calibration() -> pd.DataFrame:
    """`calibrated` beside the best other estimator, on the same lists."""
    cases = [(d, m, "holdout") for d in ("sample", "lastfm", "ml-1m", "pinterest") for m in LISTS]
    rows = []
    for name, model, protocol in [*cases, ("lastfm", "itemknn", "leave-one-out")]:
        dataset = real_dataset(name)
        unsuited = {"ensemble": model != "mf", "rating-variance": not dataset.has_ratings}
        methods: dict[str, tuple[str, dict[str, str]]] = {
            e: (e, {}) for e in ("calibrated", *OTHERS) if not unsuited.get(e)
        }
        if model == "mf":
            methods["ensemble, probability"] = "ensemble", {"variance_scale": "probability"}
        found = {
            label: recunc.run(
                dataset, model, estimator, protocol=protocol, params=LISTS[model] | params
            ).metrics()
            for label, (estimator, params) in methods.items()
        }
        own = found.pop("calibrated")
        best = max(found, key=lambda label: found[label]["user_spearman"] or 0)
        rows.append(
            {
                "data": name,
                "model": model,
                "protocol": protocol,
                "map": own["map"][-1],
                "calibrated": own["user_spearman"],
                "partial": own["partial_spearman"],
                "best other": best,
                "its spearman": found[best]["user_spearman"],
                "its partial": found[best]["partial_spearman"],
                "eigenvalue": found["eigenvalue"]["user_spearman"],
                "ece": own["ece"],
            }
        )
    return pd.DataFrame(rows)


def accuracy() -> pd.DataFrame:
    """Every model's MAP@10 with its defaults."""
    return pd.DataFrame(
        {
            name: {
                model: recunc.run(real_dataset(name), model, "user-support").metrics()["map"][-1]
                for model in MODELS
            }
            for name in ("sample", "lastfm", "ml-1m")
        }
    )


if __name__ == "__main__":
    tables = {"calibration": calibration, "accuracy": accuracy}
    for wanted in sys.argv[1:] or tables:
        print(tables[wanted]().round(3).to_string(), flush=True)
