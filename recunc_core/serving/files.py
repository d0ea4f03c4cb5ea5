"""Writing tables for other programs, with text that stays text."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from recunc_core.atomic import replace_file
from recunc_core.errors import RecuncError, option
from recunc_core.reading.formulas import neutralise
from recunc_core.reading.scratch import scratch_folder
from recunc_core.reading.sources import existing_path
from recunc_core.reading.text_tables import connect

WRITE_ROWS = "COPY cells TO $path (FORMAT csv, HEADER false, NEW_LINE '\\r\\n')"


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8 CSV in which no cell or column name can run as a spreadsheet formula."""
    names = pd.DataFrame([frame.columns.astype("str")])
    parts = [_lines(names), _lines(frame)]
    # Without the mark, Excel garbles accents. Plain text needs none, and other tools prefer that.
    return b"".join(parts if all(map(bytes.isascii, parts)) else [codecs.BOM_UTF8, *parts])


def _lines(frame: pd.DataFrame) -> bytes:
    """By DuckDB, which writes what pandas would, several times as fast."""
    if frame.empty:
        return b""
    cells = pa.table({str(n): _cells(frame.iloc[:, n]) for n in range(frame.shape[1])})
    with scratch_folder() as folder, connect() as connection, writing_to(Path(folder)):
        connection.register("cells", cells).execute(WRITE_ROWS, {"path": f"{folder}/rows"})
        return Path(folder, "rows").read_bytes()


def _cells(column: "pd.Series[Any]") -> pa.Array:
    if column.dtype.kind in "iuf":
        return pa.array(column)
    codes, distinct = (column.astype("str") if column.dtype == object else column).factorize()
    text = neutralise(pa.array(pd.Series(distinct).astype("str"), pa.large_string()))
    is_empty = np.append(text.to_numpy(zero_copy_only=False) == "", True)[codes]
    return pa.DictionaryArray.from_arrays(codes, text, mask=is_empty)


def require_target(path: Path, suffixes: tuple[str, ...] = (".csv", ".parquet")) -> None:
    """Callers with long work ahead ask before it, not after."""
    if path.suffix.lower() not in suffixes:
        endings = " or ".join(suffixes)
        raise RecuncError(f"{path.name} has no known format. End the name with {endings}.")
    if path.is_dir():
        raise RecuncError(f"{path} is a folder, so it cannot be written. Name a file.")
    if not path.parent.is_dir():
        raise RecuncError(f"The folder {path.parent} does not exist. Create it, or choose another.")


def require_not_input(path: Path | None, inputs: Iterable[object]) -> None:
    """Refuse to write over a file that was read, under its own name or through a link."""
    if path is None or not path.exists():
        return
    for source in inputs:
        file = existing_path(source) if isinstance(source, str | Path) else None
        if file and path.samefile(file):
            raise RecuncError(
                f"Writing {path} would overwrite {file}, which is one of its inputs. Choose "
                f"another {option('out')}."
            )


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
