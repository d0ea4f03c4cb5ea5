"""Charts of a dataset's shape."""

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, column_counts, row_lengths
from recunc_core.data.interactions import Interactions
from recunc_core.data.windows import DAY
from recunc_core.present.numbers import day, percent, series
from recunc_core.present.style import BLUE, Chart, framed
from recunc_core.store.datasets import Dataset

POINTS = 300


def shape_charts(data: Interactions) -> list[Chart]:
    return [long_tail(column_counts(data.matrix)), profile_lengths(row_lengths(data.matrix))]


def long_tail(item_counts: Array) -> Chart:
    counts = np.sort(item_counts)[::-1]
    places = np.unique(np.geomspace(1, len(counts), POINTS).round().astype(int))
    figure = framed("Items, most popular first (log scale)", "Users who have the item", 280)
    figure.add_scatter(
        x=places,
        y=counts[places - 1],
        fill="tozeroy",
        mode="lines",
        line_color=BLUE,
        hovertemplate="item %{x:,}: %{y:,} users<extra></extra>",
    )
    figure.update_xaxes(type="log", dtick=1)
    head = counts[: max(len(counts) // 10, 1)].sum() / counts.sum()
    return Chart(
        "How long is the tail?",
        figure,
        f"The most popular tenth of the items has {percent(head)} of all interactions.",
    )


def profile_lengths(lengths: Array) -> Chart:
    counts = np.bincount(np.log2(lengths).astype(int))
    bands = [f"{2**n:,}–{2 ** (n + 1) - 1:,}" if n else "1" for n in range(len(counts))]
    first = int(np.flatnonzero(counts)[0])
    figure = framed("Items in the user's history", "Users", 280)
    figure.add_bar(
        x=bands[first:],
        y=counts[first:],
        marker_color=BLUE,
        hovertemplate="%{x} items: %{y:,} users<extra></extra>",
    )
    figure.update_xaxes(type="category")
    return Chart(
        "How much is known about each user?",
        figure,
        f"The typical user has {np.median(lengths):,.0f} items. {percent((lengths >= 3).mean())} "
        "have the three that the random holdout needs in order to score them.",
    )


def contents_sentence(dataset: Dataset, *, has_titles: bool) -> str:
    holds = {"ratings": dataset.has_ratings, "times": dataset.has_times, "titles": has_titles}
    if dataset.log and "prices" in dataset.log.line_columns:
        holds["prices"] = True
    present, absent = ([name for name in holds if holds[name] is state] for state in (True, False))
    parts = [series(present)] * bool(present) + [f"no {series(absent, 'or')}"] * bool(absent)
    sentence = f"{dataset.name} has {', but '.join(parts)}."
    if dataset.log and dataset.log.first is not None and dataset.log.last is not None:
        days = (day(time // DAY * DAY) for time in (dataset.log.first, dataset.log.last))
        sentence += f" Its {dataset.log.events:,} events run from {' to '.join(days)}"
        sentence += f", in {dataset.timezone}." if dataset.timezone else "."
    return f"{sentence} {dataset.time_fault or ''}".strip()


def reading_table(dataset: Dataset) -> pd.DataFrame:
    columns = [(name, role or "not used") for name, role in dataset.columns.items()]
    filters = [(name.replace("_", " "), f"{least:g}") for name, least in dataset.filters]
    return pd.DataFrame(columns + filters, columns=["Column or filter", "Taken as"])
