"""How long work tells its caller where it is."""

import warnings
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from recunc_core.errors import worded


class Progress(NamedTuple):
    """One report: the stage that the work is in, or something that the user should know."""

    stage: str
    fraction: float | None = None
    """How much of this stage is done, where that is known."""
    curve: tuple[str, list[float]] | None = None
    """A series' name, and its validation MAP@5 after each epoch or trial."""
    is_warning: bool = False
    """`stage` is something to know, and must outlast the progress bar."""
    is_news: bool = False
    """It must outlast the bar too, though nothing is in doubt."""

    @property
    def lasts(self) -> bool:
        return self.is_warning or self.is_news


Reporter: TypeAlias = Callable[[Progress], None]


def silent(progress: Progress) -> None:
    """Ignore progress, but pass a warning on to Python's `warnings`."""
    if progress.is_warning:
        warnings.warn(worded(progress.stage), stacklevel=2)
