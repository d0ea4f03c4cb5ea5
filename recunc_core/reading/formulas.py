"""The apostrophe that stops a spreadsheet from running a cell, and its removal on reading."""

import pyarrow as pa
import pyarrow.compute as pc

# A cell that already begins with apostrophes gets one more, so that reading undoes it exactly.
FORMULA = r"^('*\s*[=+\-@]|'*[\t\r])"
# Numbers and our own intervals, such as "-0.12 (-0.20 to +0.01)", can call nothing.
NUMBER = r"[-+]?\d+(\.\d+)?(e[-+]?\d+)?"
HARMLESS = rf"^(-\d+(\.\d+)?(e[-+]?\d+)?|{NUMBER} \({NUMBER} to {NUMBER}\))$"


def neutralise(cells: pa.Array) -> pa.Array:
    marked = pc.replace_substring_regex(cells, FORMULA, r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(cells, HARMLESS), cells, marked)


def restore(cells: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'{FORMULA[1:]}", r"\1", max_replacements=1)
