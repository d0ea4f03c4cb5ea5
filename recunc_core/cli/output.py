"""Printing results and progress. Text from the data is never read as markup or control codes."""

import json
import math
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

from recunc_core.errors import Option, worded
from recunc_core.evaluation.metrics import AP_LABELS, APVariant
from recunc_core.present import verdicts
from recunc_core.present.numbers import number, percent
from recunc_core.present.tables import as_text
from recunc_core.present.verdicts import dataset_figures, sizes
from recunc_core.present.wording import Wording, unused_rows, wording_for
from recunc_core.progress import Progress, Reporter
from recunc_core.result import Result
from recunc_core.shop.orders.extending import extension_sentence
from recunc_core.storage.datasets import Dataset
from recunc_core.users.failures.sentences import sentences_on

NEGATIONS = {"day_first": "--month-first"}


def as_flag(option: Option) -> str:
    """Write an option as it is typed at the prompt."""
    flag = option.name.replace("_", "-")
    if option.value is False:
        return NEGATIONS.get(option.name, f"--no-{flag}")
    if option.value is None or option.value is True:
        return f"--{flag}"
    if isinstance(option.value, dict):
        return " ".join(f"--set {name}={value}" for name, value in option.value.items())
    return f"--{flag} {shlex.quote(str(option.value))}"


def printable(text: str) -> str:
    """Replace control codes, which text from the data may hold."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return rows as JSON values, with null for what is missing."""
    narrow = table.select_dtypes("float32")
    # Through text, so that 0.1 does not become 0.10000000149.
    table = table.assign(**{str(name): narrow[name].astype(str).astype(float) for name in narrow})
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return [{str(name): value for name, value in row.items()} for row in rows]


def print_rows(table: pd.DataFrame, as_json: bool) -> None:
    if as_json:
        print_json(records(table))
    else:
        print_table(table)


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
    """Show progress on standard error: a bar in a terminal, or a line for each stage in a log."""
    console = Console(stderr=True)
    stage = ""
    task = None
    shown: set[str] = set()
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    ) as bars:

        def show(progress: Progress) -> None:
            nonlocal stage, task
            if progress.lasts:
                if progress.stage in shown:
                    return
                shown.add(progress.stage)
            if task is None or progress.stage != stage:
                if task is not None:
                    bars.remove_task(task)
                stage = progress.stage
                task = bars.add_task(printable(stage), total=None)
                if not console.is_terminal or progress.lasts:
                    console.out(printable(worded(stage, as_flag)), highlight=False)
            if progress.fraction is not None:
                bars.update(task, total=1, completed=progress.fraction)

        yield show


def print_dataset(dataset: Dataset, as_json: bool) -> None:
    """Print what was read, and what was dropped."""
    facts = dataset_figures(dataset)
    if as_json:
        print_json(facts)
        return
    counts = ", ".join(f"{count:,} {name}" for name, count in sizes(dataset).items())
    times = f"yes, from {facts['first']} to {facts['last']}" if facts["first"] else "yes"
    times += f" ({dataset.timezone})" if dataset.timezone else ""
    doubts = verdicts.dropped_warning(dataset), *(dataset.log.warnings if dataset.log else ())
    lines = {
        "Ratings": "yes" if dataset.has_ratings else "no",
        "Times": times if dataset.has_times else worded(dataset.time_fault or "no", as_flag),
        "Columns": "; ".join(
            f"{name}: {role or 'not used'}" for name, role in dataset.columns.items()
        ),
        "Kinds of event": unused_rows(dataset.kinds),
        "Filters": " ".join(as_flag(Option(*each)) for each in dataset.filters),
        "Dropped or merged": unused_rows(dataset.dropped) or "nothing",
        "Events": f"{dataset.log.events:,}; a forecast uses all, also those that repeat a pair"
        if dataset.log and dataset.log.events != dataset.interactions and dataset.has_times
        else "",
        "Kept": unused_rows(facts["decisions"]),
        "Extended": extension_sentence(dataset.extension) if dataset.extension else "",
        "Warning": worded(" ".join(filter(None, doubts)), as_flag),
    }
    print(f"{dataset.name}: {wording_for(dataset)(counts)}")
    print(*(printable(f"{name}: {text}") for name, text in lines.items() if text), sep="\n")


def print_sentences(result: Result, sentences: list[str]) -> None:
    for sentence in [*sentences, *result.presenter.warnings(result.dataset)]:
        print(worded(result.wording(sentence), as_flag))


def print_explanation(recommendations: pd.DataFrame, causes: pd.DataFrame, say: Wording) -> None:
    print(say(causes.attrs["summary"]))
    for row in recommendations.to_dict("records"):
        print("", printable(f"{row['rank']}. {row['title']}: {percent(row['chance'])}"), sep="\n")
        for cause in causes[causes["item"] == row["item"]].to_dict("records"):
            print(f"  {cause['effect']:+6.2f}  {say(cause['phrase'])}")
    print(say("\nEffects are in log-odds, and an item's add up to those of its chance."))


def print_failures(table: pd.DataFrame, say: Wording, as_json: bool) -> None:
    summary = table.attrs["summary"]
    if as_json:  # which has no infinity
        print_json({"summary": summary, "findings": records(table.replace(math.inf, math.nan))})
        return
    print(summary)
    for place, finding in enumerate(table.to_dict("records"), 1):
        print("", printable(f"{place}. {finding['description']}"), sep="\n")
        for sentence in sentences_on(finding, say):
            print(f"   {printable(sentence)}")


def print_run(result: Result, variant: APVariant) -> None:
    presenter = result.presenter
    say = result.wording
    print_sentences(result, [*presenter.headline(variant), presenter.hit_note()])
    print()
    for title, table in presenter.tables().items():
        print(say(title))
        print_table(as_text(table, say))
        print()
    lines = (
        _measures(result, variant) if presenter.speaks_of_map else presenter.key_figures(variant)
    )
    lines["Counted"] = unused_rows(result.record.notes)
    width = max(map(len, lines)) + 2
    print(*(f"{say(name):<{width}}{value}" for name, value in lines.items() if value), sep="\n")


def _measures(result: Result, variant: APVariant) -> dict[str, str]:
    figures = result.metrics(variant)
    k = result.spec.k
    return {
        "Users scored": f"{figures['scored_users']:,} of {figures['users']:,}",
        f"MAP@{k}": f"{figures['map'][-1]:.3f} ({AP_LABELS[variant]})",
        f"HR@{k}, NDCG@{k}": f"{figures['hit_rate']:.3f}, {figures['ndcg']:.3f}",
        "Ten bins": " ".join(number(mean, ".3f") for mean in figures["bins"]),
        "Per-user Spearman": f"{number(figures['user_spearman'])} ({figures['verdict']})",
        "Within-list AUC": f"{number(figures['list_auc'], '.3f')}; the order's is "
        f"{number(figures['order_auc'], '.3f')}",
    }
