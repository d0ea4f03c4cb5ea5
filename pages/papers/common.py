"""What the papers' pages share: tables that can go into a paper, and the runs' measures."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import streamlit as st

from pages.common.display import file_button, table
from pages.common.selection import KEYS, Selection
from recunc_core.evaluation.metrics import Measures
from recunc_core.exporting.markup import to_latex, to_markdown
from recunc_core.present.tables import with_variant
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.runs import RunRecord, load_run


def paper_table(rows: pd.DataFrame, name: str, digits: int = 3, **more: Any) -> None:
    """Show a table that also downloads as Markdown and LaTeX."""
    whole = with_variant(rows, more.get("ap"))

    def more_downloads() -> None:
        for label, suffix, write in (("Markdown", "md", to_markdown), ("LaTeX", "tex", to_latex)):
            file = f"{name}.{suffix}"
            file_button(label, file, write(whole, digits).encode, key=file, type="tertiary")

    table(rows, name, digits=digits, more_downloads=more_downloads, **more)


def measures_of(selection: Selection, records: Sequence[RunRecord]) -> dict[str, Measures]:
    """Return the runs' measures by their ids."""
    return {record.spec.run_id: _measures(selection.dataset, record) for record in records}


@st.cache_resource(max_entries=200, show_spinner=False, hash_funcs=KEYS)
def _measures(dataset: Dataset, record: RunRecord) -> Measures:
    return load_run(dataset.store, record.spec).measures
