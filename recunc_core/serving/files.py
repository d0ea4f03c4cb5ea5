"""Writing tables for other programs, with text that stays text."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from recunc_core.atomic import replace_file
from recunc_core.errors import RecuncError
from recunc_core.reading.formulas import neutralise
from recunc_core.threads import spans

BLOCK_ROWS = 100_000


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8 CSV in which no cell or column name can run as a spreadsheet formula."""
    names, file = _as_text(pd.Series(frame.columns)).tolist(), io.BytesIO()
    is_ascii = True
    # In blocks, since a million customers' lists as one text take gigabytes.
    for rows in spans(max(len(frame), 1), BLOCK_ROWS):
        safe = frame.iloc[rows]
        for position, dtype in enumerate(frame.dtypes):
            if dtype.kind in "OU":
                safe.isetitem(position, _as_text(safe.iloc[:, position]).array)
        # Only the characters of the line end get a cell quoted, and a bare CR would start a row.
        text = safe.to_csv(index=False, header=not rows.start and names, lineterminator="\r\n")
        is_ascii &= text.isascii()
        file.write(text.encode())
    # Without the mark, Excel garbles accents. Plain text needs none, and other tools prefer that.
    return file.getvalue() if is_ascii else codecs.BOM_UTF8 + file.getvalue()


def require_target(path: Path, suffixes: tuple[str, ...] = (".csv", ".parquet")) -> None:
    """Callers with long work ahead ask before it, not after."""
    if path.suffix.lower() not in suffixes:
        endings = " or ".join(suffixes)
        raise RecuncError(f"{path.name} has no known format. End the name with {endings}.")
    if path.is_dir():
        raise RecuncError(f"{path} is a folder, so it cannot be written. Name a file.")
    if not path.parent.is_dir():
        raise RecuncError(f"The folder {path.parent} does not exist. Create it, or choose another.")


def table_bytes(frame: pd.DataFrame, path: Path) -> bytes:
    require_target(path)
    return csv_bytes(frame) if path.suffix.lower() == ".csv" else frame.to_parquet(index=False)


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    write_file(Path(path), table_bytes(frame, Path(path)))


def write_file(path: Path, content: bytes) -> None:
    with writing_to(path):
        replace_file(path, content)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RecuncError(
            f"{path} cannot be written ({error.strerror or error}). Choose another place."
        ) from error


def _as_text(cells: "pd.Series[str]") -> "pd.Series[str]":
    codes, distinct = cells.astype("str").factorize(use_na_sentinel=False)
    return pd.Series(neutralise(pa.array(pd.Series(distinct))).take(codes), dtype="str")
