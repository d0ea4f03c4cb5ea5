"""Jobs, tuning and the cache."""

from pages.parts import runs_views
from pages.widgets.display import heading, views
from pages.widgets.selection import current

selection = current()
heading("Runs", "What is training, what has finished, and can better settings be found?")


def jobs() -> None:
    runs_views.queue(selection.store)
    runs_views.finished_runs(selection)


views(
    "runs_view",
    {
        "Jobs": jobs,
        "Tuning": lambda: runs_views.tuning(selection),
        "Cache": lambda: runs_views.storage(selection.store),
    },
)
