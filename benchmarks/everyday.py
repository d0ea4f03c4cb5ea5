"""How long people wait for whole runs, from an empty cache."""

from collections.abc import Iterator

import recunc_core as recunc
from benchmarks.harness import Row, compared, empty_cache, real_dataset, timed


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
