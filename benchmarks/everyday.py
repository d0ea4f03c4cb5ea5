"""How long people wait for whole runs, from an empty cache."""

from collections.abc import Iterator
from functools import partial

import recunc_core as recunc
from benchmarks.harness import Row, compared, empty_cache, real_dataset, timed, typical_seconds
from recunc_core.runs.planning import plan_run, plan_split
from recunc_core.serving.explanations import load_models
from recunc_core.serving.profiles import try_profile
from recunc_core.store.runs import load_run
from recunc_core.store.splits import open_split


def measure() -> Iterator[Row]:
    with empty_cache():
        recunc.run("sample")  # loads the libraries and kernels that every later run shares
        movies = real_dataset("ml-1m")
        for source, model, estimator in (
            (movies, "mf", "ensemble"),
            (real_dataset("sample"), "mlp", "score"),
            (movies, "mlp", "score"),
        ):
            first, result = timed(recunc.run, source, model, estimator)
            again, _ = timed(recunc.run, source, model, estimator)
            work = f"{model} with {estimator} on {source.name}, cached"
            yield compared(work, again, "the first time", first, MAP=result.metrics()["map"][-1])

        recunc.run(movies, "itemknn", "user-support")
        for model, params in (("mf", {"members": 5}), ("itemknn", {})):
            plain, _ = timed(recunc.run, movies, model, "score", params=params)
            calibrated, _ = timed(recunc.run, movies, model, "calibrated", params=params)
            yield compared(
                f"calibrating {model}", calibrated, "score", plain, added=calibrated - plain
            )

        data = movies.load()
        for model in ("itemknn", "puresvd", "ease", "als"):
            whole, _ = timed(recunc.run, movies, model, "calibrated", seed=1)
            spec = plan_run(movies, plan_split(movies, seed=1), model, "calibrated")
            models = load_models(movies.store, spec, open_split(movies, spec.split))
            profile = partial(try_profile, load_run(movies.store, spec), models, data, range(20))
            first, _ = timed(profile)
            work = f"a 20-item profile with {model}"
            yield compared(work, typical_seconds(profile), "a run", whole, first=first)
