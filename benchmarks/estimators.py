"""Every estimator under two protocols, and mixes. Runs are cached, so it resumes."""

from collections.abc import Iterator

import pandas as pd
from implicit.als import AlternatingLeastSquares

import recunc_core as recunc
from benchmarks.harness import Row, real_dataset
from recunc_core.present.numbers import number
from recunc_core.specs import FOOTINGS

DATA = ("sample", "lastfm", "ml-1m")
SEEDS = 3
OF_ALS = (
    *("calibrated", "score", "eigenvalue", "learned-variance", "ensemble", "resampling"),
    *("user-support", "item-support", "rating-variance"),
)
OF_NETWORKS = {"mc-dropout": "mlp", "posterior": "bayesian-mlp"}


def estimators() -> pd.DataFrame:
    """Each estimator's mean per-user Spearman and AURC, by dataset and protocol."""
    cells: dict[str, dict[str, str]] = {}
    for name in DATA:
        dataset = real_dataset(name)
        models = dict.fromkeys(OF_ALS, "als") | OF_NETWORKS
        if not dataset.has_ratings:
            del models["rating-variance"]
        for protocol in FOOTINGS:
            column = cells.setdefault(f"{name}, {protocol}", {})
            for estimator, model in models.items():
                runs = recunc.run(dataset, model, estimator, protocol=protocol, seeds=SEEDS)
                means = recunc.compare(runs).set_index("measure")["mean"]
                column[estimator] = f"{number(means['user_spearman'])}; {means['aurc']:.2f}"
    return pd.DataFrame(cells).rename_axis("Estimator")


def mixes(seeds: tuple[int, ...] = tuple(range(SEEDS))) -> pd.DataFrame:
    """Hits per list of implicit's ALS, of EASE and of their mix."""
    rows = []
    for name in DATA:
        dataset = real_dataset(name)
        for seed in seeds:
            als = AlternatingLeastSquares(64, regularization=20, alpha=3, random_state=seed)
            runs = [recunc.run(dataset, model, "score", seed=seed) for model in (als, "ease")]
            hits = [10 * each.metrics()["precision"] for each in (*runs, recunc.mix(runs))]
            rows.append((name, *hits, 100 * (hits[2] / max(hits[:2]) - 1)))
    table = pd.DataFrame(rows, columns=["Data", "ALS", "EASE", "Mix", "Gain %"])
    by_data = table.groupby("Data", sort=False)
    return by_data.mean().assign(**{"Least gain %": by_data["Gain %"].min()})


def measure() -> Iterator[Row]:
    yield {"estimators": "\n" + recunc.to_markdown(estimators())}
    yield {"mixes": "\n" + recunc.to_markdown(mixes(), digits=2)}
