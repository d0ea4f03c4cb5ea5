"""Showing headings, charts and tables in one way everywhere."""

import html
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
from recunc_core.present.numbers import percent
from recunc_core.present.presenter import presenter_of
from recunc_core.present.style import BADGE_COLOURS, GREY, Chart
from recunc_core.present.tables import ON_SCREEN, in_words, with_variant, written
from recunc_core.present.verdicts import grey_badges_reason
from recunc_core.progress import Progress, Reporter
from recunc_core.storage.runs import RunRecord

PAGES_FOLDER = Path(__file__).resolve().parent.parent
NATIVE_COLOURS = {"Low": "blue", "Medium": "yellow", "High": "red"}
PICTURE_WIDTH = 1200
ROW_HEIGHT = 35
MOST_VISIBLE = 16
"""A table with more rows scrolls."""
MOST_CARDS = 30
"""A table with more rows stays a table on a narrow screen."""
MOST_ROWS = 500
"""Further rows are only in the download."""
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
    with st.container(gap=None):
        st.title(say(title), anchor=False)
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
    with st.container(horizontal=True):
        for label, value in values.items():
            st.metric(say(label), say(value), border=True)


def views(key: str, drawers: Mapping[str, Callable[[], None]]) -> None:
    """Draw tabs, of which only the open one is computed."""
    names = list(drawers)
    current = address.choice(key, "view", {name: name for name in names}, names[0])
    by_label = {say(name): name for name in names}
    binding = address.linked(key, say(current), say(names[0]), text=by_label.get)
    tabs = st.tabs(list(by_label), **binding)
    with tabs[names.index(current)], explaining_errors():
        drawers[current]()


def page_path(page: str) -> Path:
    """Return the script of the page with this name, in whichever subject's folder it lies."""
    return next(PAGES_FOLDER.glob(f"*/{page}.py"))


def link(page: str, label: str, icon: str = "arrow_forward", /, **changes: Any) -> None:
    """Link to a page, with the present address and these changes to it."""
    st.page_link(
        page_path(page),
        label=say(label),
        icon=f":material/{icon}:",
        query_params=address.view(**changes),
    )


def chart(drawn: Chart, key: str | None = None, *, titled: bool = True) -> None:
    """Draw a chart with its question, how to read it, and a download of its numbers."""
    if titled:
        section(drawn.question)
    name = "-".join(re.findall(r"\w+", drawn.question.lower()))
    # At the page's width, a picture would cut long titles and leave the legend scrolling.
    picture = {"filename": name, "width": PICTURE_WIDTH, "height": drawn.figure.layout.height + 240}
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": picture,
    }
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
    columns: Mapping[str, Any] | None = None,
    whole: pd.DataFrame | None = None,
    ap: APVariant | None = None,
    more_downloads: Callable[[], None] = lambda: None,
) -> None:
    """Draw a table with its download.

    `name` names the CSV file, which holds `whole` if given. It must be unique on the page.
    `ap` is the variant of MAP that the figures depend on, if they do.
    """
    shown = rows.head(MOST_ROWS).reset_index(drop=True).rename(columns=ON_SCREEN)
    formats: dict[Any, Any] = {
        say(column): partial(written, column=column, digits=digits)
        for column in shown.select_dtypes("number").columns
    }
    shown = in_words(shown, spoken())
    has_cards = len(shown) <= MOST_CARDS and len(shown.columns) > 2
    with st.container(key=f"wide-{name}" if has_cards else None):
        st.dataframe(
            shown.style.format(formats, na_rep="–"),
            hide_index=True,
            column_config={say(name): look for name, look in (columns or {}).items()},
            height=ROW_HEIGHT * (min(len(rows), MOST_VISIBLE) + 1) + 3,
            placeholder="–",
        )
    if has_cards:
        st.html(_cards(shown, formats))
    label = f"Download all {len(rows):,} rows" if len(rows) > MOST_ROWS else "Download CSV"
    file = rows if whole is None else whole
    with st.container(horizontal=True):
        download(
            label, name, lambda: with_variant(file, ap), key=f"download-{name}", type="tertiary"
        )
        more_downloads()


def _cards(rows: pd.DataFrame, formats: Mapping[Any, Any]) -> str:
    """Return the rows as HTML cards, which take the table's place on a narrow screen."""

    def text(column: Any, value: Any) -> str:
        value = value[0] if isinstance(value, list) else value
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "" if pd.isna(value) else html.escape(formats.get(column, str)(value))

    title_cells = 2 if rows.columns[0] == "#" else 1
    cards = []
    for row in rows.to_dict("records"):
        cells = [(str(name), text(name, value)) for name, value in row.items() if str(name).strip()]
        title = ". ".join(cell for _, cell in cells[:title_cells])
        facts = "".join(
            f"<span><i>{html.escape(name)}</i> {cell}</span>"
            for name, cell in cells[title_cells:]
            if cell
        )
        cards.append(f"<div><b>{title}</b>{facts}</div>")
    return f'<div class="cards">{"".join(cards)}</div>'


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


def badge_column(record: RunRecord, variant: APVariant) -> Any:
    is_grey = record.summary.distrust(variant)
    colours = [GREY if is_grey else NATIVE_COLOURS[badge] for badge in BADGE_COLOURS]
    return st.column_config.MultiselectColumn(options=list(BADGE_COLOURS), color=colours, width=100)


def badge_markdown(badge: str, *, is_grey: bool = False) -> str:
    return f":{'gray' if is_grey else NATIVE_COLOURS[badge]}-badge[{badge}\u00a0uncertainty]"


def badge_legend(record: RunRecord, variant: APVariant) -> None:
    """Draw each badge's hit rate, and say why the badges are grey if they are."""
    reason = grey_badges_reason(record.summary, variant)
    rates = [
        f"{badge_markdown(name, is_grey=bool(reason))}&nbsp;{percent(rate)}"
        for name, rate in record.summary.badge_rates.items()
    ]
    st.markdown(f"Hit rate:  \n{' &nbsp; '.join(rates)}")
    warnings([reason])
    if record.spec.estimator_type.level == "user":
        caption("This estimator judges users, not items, so a whole list has one badge.")
    if record.summary.reliability:
        caption(presenter_of(record).chance_note)
