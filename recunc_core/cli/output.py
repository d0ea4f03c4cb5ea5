"""Printing results and progress. Text from the data is never read as markup or control codes."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import rich.progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from recunc_core.api import Progress, Reporter
from recunc_core.errors import Option, worded

NEGATIONS = {"day_first": "--month-first"}


def as_flag(option: Option) -> str:
    """An option as it is typed at the prompt."""
    flag = option.name.replace("_", "-")
    if option.value is False:
        return NEGATIONS.get(option.name, f"--no-{flag}")
    if option.value is None or option.value is True:
        return f"--{flag}"
    if isinstance(option.value, dict):
        return " ".join(f"--set {name}={value}" for name, value in option.value.items())
    return f"--{flag} {shlex.quote(str(option.value))}"


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as JSON values, with null for what is missing."""
    narrow = table.select_dtypes("float32")
    # Through text, so that 0.1 does not become 0.10000000149.
    table = table.assign(**{str(name): narrow[name].astype(str).astype(float) for name in narrow})
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return [{str(name): value for name, value in row.items()} for row in rows]


def print_table(table: pd.DataFrame) -> None:
    def cell(value: Any) -> Text:
        if isinstance(value, float):
            value = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return Text(printable("" if value is None else str(value)))

    grid = Table(box=None, pad_edge=False)
    for name in table:
        grid.add_column(str(name), overflow="fold")
    for row in records(table):
        grid.add_row(*map(cell, row.values()))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(grid)


@contextmanager
def showing_progress() -> Iterator[Reporter]:
    """On standard error: a bar in a terminal, and a line for each stage in a log."""
    console = Console(stderr=True)
    stage, task = "", None
    told: set[str] = set()
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    ) as bars:

        def tell(progress: Progress) -> None:
            nonlocal stage, task
            if progress.lasts:
                if progress.stage in told:
                    return
                told.add(progress.stage)
            if task is None or progress.stage != stage:
                if task is not None:
                    bars.remove_task(task)
                stage, task = progress.stage, bars.add_task(printable(progress.stage), total=None)
                if not console.is_terminal or progress.lasts:
                    console.out(printable(worded(stage, as_flag)), highlight=False)
            if progress.fraction is not None:
                bars.update(task, total=1, completed=progress.fraction)

        yield tell
