"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or all. Keep the machine idle."""

import importlib
import sys

NAMES = (
    *("textbook", "peers", "everyday", "dashboard", "reading", "growth"),
    *("scale", "million", "memory", "within_lists", "forecasts", "selection", "outside"),
    *("database", "downloads", "campaign", "effect", "skill", "buyers"),
    *("histories", "causes", "audiences", "failures", "estimators"),
)

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        print(f"\n{name}")
        for row in importlib.import_module(f"benchmarks.{name}").measure():
            cells = (
                f"{k}: {v:.3g}" if isinstance(v, float) else f"{k}: {v}" for k, v in row.items()
            )
            print(*cells, sep="; ", flush=True)
