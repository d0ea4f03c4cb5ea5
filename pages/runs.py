"""Jobs, tuning and the cache."""

from pages.widgets import run_views
from pages.widgets.display import heading, views
from pages.widgets.selection import current

selection = current()
heading("Runs", "What is training, what has finished, and can better settings be found?")


def jobs() -> None:
    run_views.queue(selection.store)
    run_views.finished_runs(selection)


views(
    "runs_view",
    {
        "Jobs": jobs,
        "Tuning": lambda: run_views.tuning(selection),
        "Cache": lambda: run_views.storage(selection.store),
    },
)
