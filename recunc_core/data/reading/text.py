"""Reading delimited text and JSON Lines, whatever they were saved as."""

import bz2
import glob
import gzip
import io
import itertools
import lzma
import math
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes

from recunc_core.data.reading.options import check_unpacked, out_of_memory
from recunc_core.data.reading.table import Table, restore
from recunc_core.errors import RecuncError, option

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

# The sniffer would also skip rows that are irregular or begin with "#", so it reads none.
SNIFF = """
SELECT Delimiter, Escape, len(Columns) FROM sniff_csv($path, header = false, all_varchar = true,
    comment = '', quote = '"', null_padding = true, parallel = false {separator})
"""
# Read as plain objects, because DuckDB's own columns lose keys that differ only in case.
ALL_KEYS = "SELECT DISTINCT json_keys(json) FROM read_json_objects($path)"
RESPELLED_NUMBER = re.compile(r'"(?<=\w")\s*:\s*(\d+\.\d+0|\d{19,})(?=\s*[,}])')
END_MARK = "\ufeff"
"""An added last row. A quote that is never closed swallows it, with no other sign."""
CSV_REMEDY = f"Look for a stray quote or an extra cell, or state the {option('separator')}"
JSON_REMEDY = "Write one whole JSON object on each line"


def connect() -> "DuckDBPyConnection":
    connection = _database().cursor()
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


@cache
def _database() -> "DuckDBPyConnection":
    import duckdb

    # Rows are only streamed through, and without a limit DuckDB keeps the whole file buffered.
    streaming = {"memory_limit": "512MB", "temp_directory": ""}
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1, **streaming})


def delimited_table(label: str, copy: Path, separator: str | None) -> Table:
    path = glob.escape(str(copy))
    with _querying(label, CSV_REMEDY) as connection:
        query = SNIFF.format(separator=", sep = $separator" if separator else "")
        arguments = {"path": path} | ({"separator": separator} if separator else {})
        [(separator, escape, width)] = connection.execute(query, arguments).fetchall()
    with copy.open("rb") as raw:
        lines = sum(block.count(b"\n") for block in iter(partial(raw.read, 1 << 24), b""))
        raw.seek(-1, 2)
        lines += raw.read() != b"\n"
    with copy.open("a", encoding="utf-8", newline="") as file:
        file.write(f"\n{END_MARK}\n")

    def read(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        count, last = 0, None
        with _querying(label, CSV_REMEDY) as connection:
            rows = connection.read_csv(
                path,
                auto_detect=False,
                header=False,
                columns={f"cell{place}": "VARCHAR" for place in range(width)},
                sep=separator,
                quotechar='"',
                escapechar="\\" if escape == "\\" else '"',
                null_padding=True,
                parallel=False,
            )
            for first, *columns in _batches(rows, [0, *positions], size, first_only):
                count, last = count + len(first), first[-1].as_py()
                end = len(first) - (last == END_MARK)
                yield [restore(cells[:end]) for cells in columns]
        if last != END_MARK and not first_only:
            raise RecuncError(
                f"A quote near row {_line_number(copy, max(count - 1, 0))} of {label} is never "
                "closed. Close it, or remove it."
            )

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        count = 0
        for columns in read(positions, size, first_only):
            count += len(columns[0])
            yield columns
        if not first_only and count < lines:  # blank lines, or cells of several lines
            for columns in read(list(range(width)), size, False):
                _refuse_swallowed_rows(label, columns, separator or ",")

    return Table(label, width, scan, partial(_line_number, copy), can_shift=True)


def _refuse_swallowed_rows(label: str, columns: list[pa.Array], separator: str) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    for cells in columns:
        for cell in cells.filter(pc.match_substring(cells, "\n")).to_pylist():
            first, *between, last = (line.count(separator) for line in cell.split("\n"))
            rows = [count == len(columns) - 1 for count in between or [first + last]]
            if 2 * sum(rows) > len(rows) and len(columns) > 2 - bool(between):
                raise RecuncError(
                    f"In {label}, the quote before '{cell.partition(chr(10))[0][:40]}' makes one "
                    f"cell of {len(between) + 2:,} lines that look like rows. Remove that quote, "
                    "or put the value in quotes and double it."
                )


def with_numbers_as_typed(json_text: str) -> str:
    """A parser would make one id of 90.750 and 90.75."""
    return RESPELLED_NUMBER.sub(r'":"\1"', json_text)


def json_table(label: str, copy: Path) -> Table:
    from duckdb import ColumnExpression, ConstantExpression, FunctionExpression

    path = glob.escape(str(copy))
    spellings: dict[str, dict[str, str]] = {}
    with _querying(label, JSON_REMEDY) as connection:
        for (keys,) in connection.execute(ALL_KEYS, {"path": path}).fetchall():
            for key in keys or ():
                pointer = "/" + key.replace("~", "~0").replace("/", "~1")
                spellings.setdefault(key.lower(), {})[key] = pointer
    if not spellings:
        raise RecuncError(f"{label} is not a regular table. {JSON_REMEDY}.")
    columns = list(spellings.values())

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        pointers = [pointer for place in positions for pointer in columns[place].values()]
        with _querying(label, JSON_REMEDY) as connection:
            # Constants, because a query with parameters is not streamed.
            cell, wanted = ColumnExpression("json"), ConstantExpression(pointers)
            rows = connection.table_function("read_json_objects", [path]).project(
                FunctionExpression("json_extract_string", cell, wanted)
            )
            for batch in (rows.limit(size) if first_only else rows).to_arrow_reader(size):
                cells = (pc.list_element(batch.column(0), n) for n in range(len(pointers)))
                yield [pc.coalesce(*itertools.islice(cells, len(columns[p]))) for p in positions]

    names = [next(iter(column)) for column in columns]
    return Table(label, len(names), scan, partial(_line_number, copy), names)


def _batches(
    rows: "DuckDBPyRelation", positions: list[int], size: int, first_only: bool
) -> Iterator[list[pa.Array]]:
    rows = rows.project(", ".join(f"#{position + 1}" for position in positions))
    for batch in (rows.limit(size) if first_only else rows).to_arrow_reader(size):
        yield batch.columns


@contextmanager
def _querying(label: str, remedy: str) -> Iterator["DuckDBPyConnection"]:
    import duckdb

    try:
        with connect() as connection:
            yield connection
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        if isinstance(error, MemoryError) or "Out of Memory" in str(error):
            raise out_of_memory(label) from error
        if re.search("maximum.(line|object).size", str(error), re.IGNORECASE):
            remedy = "One of its lines is megabytes long: shorten it, or look for a stray quote"
        line = re.search(r"line:? (\d+)", str(error), re.IGNORECASE)
        where = f" near row {line[1]}" if line else ""
        raise RecuncError(f"{label} is not a regular table{where}. {remedy}.") from error


def _line_number(copy: Path, row: int) -> int:
    """DuckDB passes over blank lines; an editor counts them."""
    with copy.open("rb") as file:
        numbers = (number for number, line in enumerate(file, 1) if line != b"\n")
        return next(itertools.islice(numbers, row, None), row + 1)


BLOCK = 1 << 20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def plain_name(path: Path) -> str:
    """The file's name in lower case, without the ending of its compression."""
    return (path.stem if path.suffix.lower() in DECOMPRESSORS else path.name).lower()


def text_blocks(path: Path, *, start_only: bool = False) -> Iterator[str]:
    """The file's text in pieces that end with a line."""
    size, packed_size = 0, path.stat().st_size
    check_unpacked(path.name, packed_size, packed_size)
    encoding = _encoding(path, start_only)
    try:
        with io.TextIOWrapper(_open(path), encoding) as file:
            while block := file.read(BLOCK) + file.readline(BLOCK):
                size += len(block)
                check_unpacked(path.name, size, packed_size)
                if "\0" in block:
                    raise _not_text(path)
                yield block.replace("\ufeff", "")
                if start_only:
                    return
    except UnicodeError as error:
        raise RecuncError(
            f"{path.name} mixes text encodings or is cut short. Save it again as UTF-8."
        ) from error


def write_blocks(blocks: Iterator[str], scratch: Path) -> Path:
    """A copy under a name of ours, which no reader can take for a pattern or an address."""
    copy = scratch / uuid.uuid4().hex
    with copy.open("w", encoding="utf-8", newline="") as file:
        file.writelines(blocks)
    return copy


def _open(path: Path) -> Any:
    return DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb")


def _encoding(path: Path, start_only: bool) -> str:
    # Plain ASCII says nothing, and the first accent may be millions of rows down.
    with _open(path) as file:
        while (block := file.read(2 * BLOCK)).isascii():
            if not block or start_only:
                return "utf_8"
            check_unpacked(path.name, file.tell(), path.stat().st_size)
        for _ in range(BLOCK):  # so that the block does not end inside a character
            if block[-1] < 0x80 or not (more := file.read(2)):
                break
            block += more
    # Tables are not prose, so none is ruled out for looking untidy.
    matches = from_bytes(
        block, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise _not_text(path)
    return min((match.encoding for match in matches), key=ENCODINGS.index)


def _not_text(path: Path) -> RecuncError:
    return RecuncError(
        f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8, or "
        "give it the ending of its format (.parquet, .xlsx, .zip, .gz)."
    )
