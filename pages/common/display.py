"""Showing headings, charts and tables in one way everywhere."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import streamlit as st
from streamlit import runtime
from streamlit.delta_generator import DeltaGenerator

from pages.common import address
from pages.common.messages import explaining_errors, on_page, problem, say, spoken, warnings_to_show
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import APVariant
from recunc_core.exporting.files import csv_bytes
from recunc_core.exporting.markup import to_latex, to_markdown
from recunc_core.present.style import Chart
from recunc_core.present.tables import ON_SCREEN, in_words, with_variant, written
from recunc_core.progress import Progress, Reporter

PAGES_FOLDER = Path(__file__).resolve().parent.parent
ROW_HEIGHT = 35
MOST_VISIBLE = 16
"""A table with more rows scrolls."""
HELD_FILES = 4
_slots = cycle(range(HELD_FILES))
# A file is held from the thread that makes it, outside any script, which Streamlit warns of.
logging.getLogger("streamlit.runtime.scriptrunner_utils.script_run_context").addFilter(
    lambda record: record.threadName is None or not record.threadName.startswith("asyncio")
)


def file_button(label: str, name: str, content: Callable[[], bytes], **more: Any) -> None:
    """Offer a text file, such as .csv or .html, that is made when the button is pressed."""
    kind = f"text/{PurePath(name).suffix[1:]}"
    failures = warnings_to_show()

    def make() -> bytes:
        try:
            data = content()
        except RecuncError as error:  # the button itself can only say that it failed
            failures.append(f"{name} could not be made. {error.message}")
            raise
        # Streamlit discards a file that nothing holds once any two scripts have ended, and a
        # watched job ends two a second: sooner than a busy browser asks for the file.
        slot = f"download {next(_slots)}"
        runtime.get_instance().media_file_mgr.add(data, kind, slot, name, True)
        return data

    more = {"icon": ":material/download:"} | more
    st.download_button(label, make, name, kind, on_click="ignore", **more)


def heading(title: str, question: str) -> None:
    """Draw a page's title, and any warnings that were waiting to be shown."""
    with st.container(key="heading", horizontal=True, vertical_alignment="bottom"):
        st.title(say(title), anchor=False, width="content")
        caption(question)
    waiting = warnings_to_show()
    while waiting:
        problem(waiting.pop(0), "Worth knowing", is_error=False)


def section(title: str, explanation: str | None = None) -> None:
    st.subheader(say(title), anchor=False)
    if explanation:
        caption(explanation)


def caption(text: str) -> None:
    st.caption(on_page(say(text)))


def warnings(sentences: Sequence[str | None]) -> None:
    """Draw each distinct warning. They are read as Markdown, so none may quote the data."""
    if found := list(dict.fromkeys(filter(None, sentences))):
        st.warning(on_page(say("\n\n".join(found))), icon=":material/warning:")


def figures(values: Mapping[str, str]) -> None:
    with st.container(horizontal=True, gap="xsmall"):
        for label, value in values.items():
            st.metric(say(label), say(value), border=True)


def views(key: str, drawers: Mapping[str, Callable[[], None]]) -> None:
    """Draw tabs, of which only the open one is computed."""
    names = [say(name) for name in drawers]
    current = address.choice(key, "view", dict(zip(names, drawers, strict=True)), names[0])
    tabs = st.tabs(names, **address.linked(key, current, names[0]))
    with tabs[names.index(current)], explaining_errors():
        list(drawers.values())[names.index(current)]()


def page_path(page: str) -> Path:
    """Return the script of the page with this name, in whichever subject's folder it lies."""
    return next(PAGES_FOLDER.glob(f"*/{page}.py"))


def link(page: str, label: str, icon: str = "arrow_forward", /, **changes: Any) -> None:
    """Link to a page, with the sidebar's choices and these changes to them."""
    query = address.shared(**changes)
    st.page_link(page_path(page), label=say(label), icon=f":material/{icon}:", query_params=query)


def chart(drawn: Chart, key: str | None = None, *, titled: bool = True) -> None:
    """Draw a chart with its question, how to read it, and a download of its numbers."""
    if titled:
        section(drawn.question)
    name = "-".join(re.findall(r"\w+", drawn.question.lower()))
    config = {"displayModeBar": False}
    shown = drawn.worded(spoken())
    st.plotly_chart(shown.figure, key=key or drawn.question, config=config, alt=shown.question)
    with st.container(gap=None):
        st.caption(shown.reading)
        download("Chart data", name, drawn.numbers, key=f"numbers-{key or name}", type="tertiary")


def panes(count: int, least_width: int = 400, *, border: bool = False) -> list[DeltaGenerator]:
    """Return containers that lie side by side where there is room, and are stacked otherwise."""
    grid = st.grid(count or 1, min_column_width=least_width, gap="medium", border=border)
    return [grid.container() for _ in range(count)]


def charts_in_a_row(charts: Sequence[Chart]) -> None:
    for pane, drawn in zip(panes(len(charts), 280), charts, strict=True):
        with pane:
            chart(drawn)


def download(label: str, name: str, rows: Callable[[], pd.DataFrame], **more: Any) -> None:
    """Offer a CSV file, whose rows are made when the button is pressed."""
    file_button(label, f"{name}.csv", lambda: csv_bytes(rows()), **more)


def table(
    rows: pd.DataFrame,
    name: str,
    *,
    digits: int | None = 3,
    whole: pd.DataFrame | None = None,
    ap: APVariant | None = None,
    most_rows: int = 500,
    for_papers: bool = False,
) -> None:
    """Draw a table's first rows, and offer all as CSV; `for_papers` also as Markdown and LaTeX.

    `name` names the file, which holds `whole` if given. It must be unique on the page.
    `ap` is the variant of MAP that the figures depend on, if they do.
    """
    shown = rows.head(most_rows).reset_index(drop=True).rename(columns=ON_SCREEN)
    formats: dict[Any, Any] = {
        say(column): partial(written, column=column, digits=digits)
        for column in shown.select_dtypes("number").columns
    }
    st.dataframe(
        in_words(shown, spoken()).style.format(formats, na_rep="–"),
        hide_index=True,
        height=ROW_HEIGHT * (min(len(rows), MOST_VISIBLE) + 1) + 3,
        placeholder="–",
    )
    label = f"Download all {len(rows):,} rows" if len(rows) > most_rows else "Download CSV"
    file = with_variant(rows if whole is None else whole, ap)
    with st.container(horizontal=True):
        download(label, name, lambda: file, key=f"download-{name}", type="tertiary")
        if for_papers:
            for kind, end, write in (("Markdown", "md", to_markdown), ("LaTeX", "tex", to_latex)):
                content = write(file, digits or 3).encode
                file_button(kind, f"{name}.{end}", content, key=f"{name}.{end}", type="tertiary")


@contextmanager
def showing_progress() -> Iterator[Reporter]:
    """Show the progress of work that the page waits for. Its warnings appear after a rerun."""
    words = st.empty()
    bar = st.empty()

    def show(progress: Progress) -> None:
        if progress.lasts:
            warnings_to_show().append(progress.stage)
        words.text(on_page(progress.stage))
        bar.progress(min(progress.fraction or 0.0, 1.0))

    try:
        yield show
    finally:
        words.empty()
        bar.empty()
