"""Tables as Markdown and LaTeX, in which a cell's text stays text."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from recunc_core.errors import RecuncError

LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's end, these two would be read as its options
    "*": "{*}",
    "·": r"$\cdot$",
    "−": "$-$",
    "λ": r"$\lambda$",
    "✓": "",
    "✗": "",
}


def to_markdown(table: pd.DataFrame, digits: int = 3) -> str:
    """Return a `table` as Markdown, with its numbers to so many `digits`.

    >>> text = recunc.to_markdown(result.tables()["Accuracy"])
    """
    head, *rows = _cells(table, digits, lambda text: re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", text))
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows])


def to_latex(table: pd.DataFrame, digits: int = 3) -> str:
    """Return a `table` as a LaTeX tabular for booktabs, with its numbers to so many `digits`.

    >>> text = recunc.to_latex(result.tables()["Accuracy"])
    """
    cells = _cells(table, digits, lambda text: text.translate(str.maketrans(LATEX)))
    head, *rows = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join("r" if kind.kind in "iuf" else "l" for kind in _flat(table).dtypes)
    start = rf"\begin{{tabular}}{{{alignment}}}"
    return "\n".join(
        [start, r"\toprule", head, r"\midrule", *rows, r"\bottomrule", "\\end{tabular}\n"]
    )


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """Turn an index that says something, as a pivot's does, into columns."""
    if not isinstance(table, pd.DataFrame):
        raise RecuncError(f"A table is a DataFrame, not a {type(table).__name__}.")
    is_row_numbers = table.index.name is None and table.index.dtype.kind == "i"
    return table.reset_index(drop=is_row_numbers)


def _cells(table: pd.DataFrame, digits: int, escaped: Callable[[str], str]) -> list[list[str]]:
    """Return the columns' names, then each row, as text."""

    def written(value: Any) -> str:
        if isinstance(value, tuple):  # the name of a column with several levels
            return " ".join(map(written, value)).strip()
        if pd.isna(value) is True:
            return ""
        if pd.api.types.is_float(value):
            return f"{value:z.{digits}f}"
        return escaped(" ".join(str(value).split()))

    table = _flat(table)
    return [list(map(written, row)) for row in [tuple(table), *table.itertuples(index=False)]]
