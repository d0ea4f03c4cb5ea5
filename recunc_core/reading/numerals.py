"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.reading.table import Column

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
MAYBE_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"
GROUPING = " '’\xa0\u202f"
AMOUNT = rf"^\D{{0,6}}?(?P<digits>[.,]?\d(?:[\d.,{GROUPING}]*\d)?(?:[eE][-+]?\d+)?)\D{{0,8}}$"
DECIMAL_COMMA = r",(?:\d{1,2}|\d{4,})$|\..*,|^0,|\.\d{3}\."
DECIMAL_POINT = r"\.(?:\d{1,2}|\d{4,})$|,.*\.|^0\."
NEGATIVE = r"^\D*[-−(].*[1-9]|[1-9].*-$"
ANSWERS = {"true": "1", "yes": "1", "y": "1", "t": "1", "false": "0", "no": "0", "n": "0", "f": "0"}


def to_floats(text: pa.Array) -> Array:
    """NaN where the text is not a finite number."""
    try:
        floats = text.cast(pa.float64())
    except pa.ArrowInvalid:
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
        floats = pc.if_else(pc.match_substring_regex(text, NUMBER), text, None).cast(pa.float64())
    values = floats.to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def plain_numbers(values: "pd.Index[str]", *, answers: bool = False) -> Array:
    """With `answers`, yes and true are 1, and no and false are 0."""
    text = pd.Series(values).str.lower().replace(ANSWERS) if answers else values
    return to_floats(pa.chunked_array([pa.array(text.array)]).combine_chunks())


def amounts(values: "pd.Index[str]") -> Array:
    """Numbers with a currency or a unit, and thousands separators. NaN for anything else.

    One mark is the decimal mark of the whole column, as the values that leave no doubt have it.
    """
    parts = pd.Series(values).str.extract(AMOUNT)
    digits = parts["digits"].str.replace(f"[{GROUPING}]", "", regex=True)
    has_comma = digits.str.contains(DECIMAL_COMMA, na=False).any()
    has_point = digits.str.contains(DECIMAL_POINT, na=False).any()
    is_comma = digits.str.contains(DECIMAL_COMMA, na=False) | bool(has_comma and not has_point)
    digits = digits.str.replace(",", "").where(~is_comma, digits.str.replace(".", ""))
    is_negative = np.asarray(values.str.contains(NEGATIVE))
    numbers = plain_numbers(pd.Index(digits.fillna(""), dtype="str"))
    return np.where(is_negative, -numbers, numbers)


def column_numbers(column: Column, rows: Array, remedy: str, *, answers: bool = False) -> Array:
    """The number for each of the column's values, NaN if empty. Only the marked rows can fail."""
    numbers = plain_numbers(column.values, answers=answers)
    column.refuse(np.isnan(numbers) & (column.values != ""), rows, "is not a number", remedy)
    commas = np.asarray(column.values.str.contains(",", regex=False))
    unclear = np.asarray(column.values.str.fullmatch(MAYBE_THOUSANDS))
    if not (commas & ~unclear & ~np.isnan(numbers)).any():
        fault = "could have a decimal comma or a thousands separator"
        column.refuse(unclear, rows, fault, "Write the column's numbers without commas")
    return numbers
