"""Showing headings, charts, tables and problems in one way everywhere."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from recunc_core.errors import Option, RecuncError, worded
from recunc_core.present.style import Chart
from recunc_core.progress import Progress, Reporter
from recunc_core.serving.files import csv_bytes

PAGES_FOLDER = Path(__file__).resolve().parent.parent
ROW_HEIGHT = 35
MOST_ROWS = 16
CONTROLS = {
    "header": "First row",
    "day_first": "Dates",
    "items": "Item titles",
    "min_rating": "Minimum rating",
    "min_user_interactions": "Minimum items a user",
    "min_item_interactions": "Minimum users an item",
    "k": "List length",
}
CHOICES = {
    Option("header", False): "Data",
    Option("day_first", True): "Day first",
    Option("day_first", False): "Month first",
}


def heading(title: str, question: str) -> None:
    with st.container(gap=None):
        st.title(title, anchor=False)
        st.caption(question)


def section(title: str, explanation: str | None = None) -> None:
    st.subheader(title, anchor=False)
    if explanation:
        st.caption(explanation)


def views(key: str, drawers: Mapping[str, Callable[[], None]]) -> None:
    """Tabs, of which only the open one is computed."""
    tabs = st.tabs(list(drawers), key=key, on_change="rerun", bind="query-params")
    for tab, draw in zip(tabs, drawers.values(), strict=True):
        if tab.open:
            with tab, explaining_errors():
                draw()


def link(page: str, label: str) -> None:
    st.page_link(PAGES_FOLDER / f"{page}.py", label=label, icon=":material/arrow_forward:")


def chart(drawn: Chart, key: str | None = None) -> None:
    section(drawn.question)
    config = {"displaylogo": False, "modeBarButtons": [["toImage"]]}
    st.plotly_chart(drawn.figure, key=key or drawn.question, config=config, alt=drawn.question)
    st.caption(drawn.reading)


def panes(count: int, least_width: int = 400, *, border: bool = False) -> list[DeltaGenerator]:
    """Side by side where there is room, and one above the other where there is not."""
    grid = st.grid(count or 1, min_column_width=least_width, gap="medium", border=border)
    return [grid.container() for _ in range(count)]


def charts_in_a_row(charts: Sequence[Chart]) -> None:
    for pane, drawn in zip(panes(len(charts), 280), charts, strict=True):
        with pane:
            chart(drawn)


def table(
    rows: pd.DataFrame,
    name: str,
    *,
    digits: int = 3,
    columns: Mapping[str, Any] | None = None,
    download: pd.DataFrame | None = None,
) -> None:
    """`name` names the CSV file, and must be unique on the page."""
    config = {
        str(column): st.column_config.NumberColumn(format=f"%.{digits}f")
        for column in rows.select_dtypes(["float32", "float64"])
    }
    st.dataframe(
        rows,
        hide_index=True,
        column_config=config | dict(columns or {}),
        height=ROW_HEIGHT * (min(len(rows), MOST_ROWS) + 1) + 3,
        placeholder="–",
    )
    st.download_button(
        "Download CSV",
        lambda: csv_bytes(rows if download is None else download),
        f"{name}.csv",
        "text/csv",
        key=f"download-{name}",
        icon=":material/download:",
        type="tertiary",
        on_click="ignore",
    )


def percent(label: str, help_text: str | None = None) -> Any:
    return st.column_config.NumberColumn(label, format="percent", step=0.01, help=help_text)


def as_control(option: Option) -> str:
    """An option as the dashboard labels it."""
    label = CONTROLS.get(option.name, option.name.replace("_", " ").capitalize())
    value = CHOICES.get(option, option.value)
    return f"“{label}”" if value is None else f"“{label}: {value}”"


def problem(message: str, title: str = "That did not work") -> None:
    """Messages quote the user's data, and only st.text leaves that uninterpreted."""
    with st.container(border=True, gap="xsmall"):
        st.badge(title, color="red", icon=":material/error:")
        st.text(worded(message, as_control))


@contextmanager
def explaining_errors() -> Iterator[None]:
    try:
        yield
    except RecuncError as error:
        problem(error.message)


@contextmanager
def showing_progress() -> Iterator[Reporter]:
    """For work that this page waits for."""
    words, bar = st.empty(), st.empty()

    def tell(progress: Progress) -> None:
        words.text(progress.stage)
        bar.progress(min(progress.fraction or 0.0, 1.0))

    try:
        yield tell
    finally:
        words.empty()
        bar.empty()
