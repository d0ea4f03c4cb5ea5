"""Writing tables for other programs, with text that stays text."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from recunc_core.atomic import replace_file
from recunc_core.errors import RecuncError
from recunc_core.reading.formulas import neutralise


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8 CSV in which no cell or column name can run as a spreadsheet formula."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OU":
            safe.isetitem(position, _as_text(frame.iloc[:, position]).array)
    names = _as_text(pd.Series(frame.columns)).tolist()
    # Only the characters of the line end get a cell quoted, and a bare CR would start a new row.
    text = safe.to_csv(index=False, header=names, lineterminator="\r\n")
    # Without the mark, Excel garbles accents. Plain text needs none, and other tools prefer that.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def require_target(path: Path, suffixes: tuple[str, ...] = (".csv", ".parquet")) -> None:
    """Callers with long work ahead ask before it, not after."""
    if path.suffix.lower() not in suffixes:
        endings = " or ".join(suffixes)
        raise RecuncError(f"{path.name} has no known format. End the name with {endings}.")
    if not path.parent.is_dir():
        raise RecuncError(f"The folder {path.parent} does not exist. Create it, or choose another.")


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    path = Path(path)
    require_target(path)
    is_csv = path.suffix.lower() == ".csv"
    write_file(path, csv_bytes(frame) if is_csv else frame.to_parquet(index=False))


def write_file(path: Path, content: bytes) -> None:
    try:
        replace_file(path, content)
    except OSError as error:
        raise RecuncError(
            f"{path} cannot be written ({error.strerror or error}). Choose another place."
        ) from error


def _as_text(cells: "pd.Series[str]") -> "pd.Series[str]":
    return pd.Series(neutralise(pa.array(cells.astype("str"))), dtype="str")
