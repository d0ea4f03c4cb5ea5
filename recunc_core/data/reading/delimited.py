"""Delimited text. Arrow parses its regular blocks on all cores, and `csv` the others."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recunc_core.data.reading.files import LONGEST_LINE
from recunc_core.data.reading.headers import TITLE_ROWS, Vocabulary, find_header, known_names
from recunc_core.data.reading.options import ReadOptions
from recunc_core.data.reading.table import Row, Table, stacked
from recunc_core.errors import RecuncError, option
from recunc_core.threads import ahead, side_by_side

SEPARATORS = ("\t", "::", ";", ",", "|")
UNIT = "\x1f"
"""Takes the place of a separator that the parsers do not know, such as `::`."""
FIRST_LINES = 200
BLOCKS_AT_ONCE = 32
BATCH_ROWS = 5000
MARKED_AS_TEXT = r"^'('*\s*[=+\-@]|'*[\t\r]|'*\d+$)"
NUMBERED_ID = re.compile(r"\w*\d\w*")

Text = Callable[[], Iterator[bytes]]
"""Each call yields the whole text again, in blocks of lines."""

csv.field_size_limit(LONGEST_LINE)


@dataclass(frozen=True)
class _Dialect:
    separator: str
    escape: str | None = None
    has_quotes: bool = True

    def rows(self, blocks: Iterable[bytes], *, strict: bool = False) -> Iterator[Row]:
        return csv.reader(
            (line for block in blocks for line in io.StringIO(block.decode())),
            delimiter=self.separator,
            escapechar=self.escape,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            skipinitialspace=self.has_quotes,
            strict=strict,
        )

    def has_whole_rows(self, block: bytes) -> bool:
        """Return whether each quoted cell of a block ends in its own line, and ends cleanly."""
        if not self.has_quotes or b'"' not in block:
            return True
        ends = re.escape(self.separator) + r"\n"
        cell = rf'"([^"\n]|"")*"| *([^" {ends}][^{ends}]*)?'
        is_clean = pc.match_substring_regex(pa.scalar(block), f"^(({cell})[{ends}])*$")
        return not self.escape and bool(is_clean.as_py())


def delimited_table(
    label: str, text: Text, expected: list[Vocabulary], options: ReadOptions
) -> Table:
    """Open delimited text. The `expected` names mark its header."""
    start = b"".join(itertools.islice(io.BytesIO(next(text(), b"")), FIRST_LINES))
    if not start.strip():
        raise RecuncError(f"{label} is empty. Check that it is the right file.")
    separator = options.separator or _likeliest_separator(start, expected)
    dialect, prepare = _dialect_of(separator)
    if re.search(rb'\\"\w', start):
        dialect = replace(dialect, escape="\\")
    rows = [[cell.strip() for cell in row] for row in dialect.rows([prepare(start)])]
    found = find_header(rows, expected, options.header)
    is_guessed = options.item_separator is None and options.item_column is None
    if found is None and (options.item_separator == separator or (is_guessed and _is_ragged(rows))):
        # Each line is a user and all their items, which stay together as one cell.
        first_gap = re.compile(rf"(?m)^ *(\S+?){re.escape(separator)}".encode())
        prepare = partial(first_gap.sub, rb"\1" + UNIT.encode())
        dialect = _Dialect(UNIT, has_quotes=False)
        rows = [["", ""]]
    skip = 0 if found is None else found + 1
    width = max(map(len, rows[found or 0 :]))
    header = [""] * width if found is None else rows[found]
    while found is not None and not header[-1]:
        header.pop()

    def blocks() -> Iterator[bytes]:
        for block in text():
            if not block.endswith(b"\n"):
                raise RecuncError(f"A line of {label} is megabytes long. Check that it is a table.")
            yield prepare(block)

    def read(places: list[int]) -> list[pa.ChunkedArray]:
        wanted = [*places, *range(len(header), width), width]
        columns = [cells[skip:] for cells in _columns(label, blocks, dialect, width, wanted)]
        for beyond in (cells for cells in columns[len(places) :] if cells.null_count < len(cells)):
            row = pc.index(pc.not_equal(pc.utf8_trim_whitespace(beyond), ""), True).as_py()
            if row >= 0:
                raise RecuncError(
                    f"Row {skip + row + 1} of {label} has more cells than the header or the first "
                    "rows. Put quotes around values that hold the separator, or name every column."
                )
        return columns[: len(places)]

    return Table(label, header, read, range(skip + 1, 2**62))


def _dialect_of(separator: str) -> tuple[_Dialect, Callable[[bytes], bytes]]:
    """Return a separator's dialect, and what makes a block of text fit it."""
    if separator == " ":  # columns that are lined up with several spaces have no empty cells
        return _Dialect(" "), partial(re.compile(rb"(?m)^ +| +(?= |$)").sub, b"")
    if len(separator.encode()) > 1:
        return _Dialect(UNIT), lambda block: block.replace(separator.encode(), UNIT.encode())
    return _Dialect(separator), lambda block: block


def _likeliest_separator(start: bytes, expected: list[Vocabulary]) -> str:
    """Return the separator that gives a known header, or else the most cells in equal rows."""
    fits: dict[str, tuple[bool, int]] = {}
    for separator in (*SEPARATORS, " "):
        dialect, prepare = _dialect_of(separator)
        rows = [row for row in dialect.rows([prepare(start)]) if row]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        names = max(known_names(row, expected) if row[1:] else 0 for row in rows[:TITLE_ROWS])
        # A space is as often inside a value, so it needs numbered ids or a header on its side.
        numbered = sum(bool(row[1:]) and all(map(NUMBERED_ID.fullmatch, row[:2])) for row in rows)
        if separator == " " and 2 * numbered < len(rows) and (fits or names < 2):
            continue
        if 2 * widths.total() >= len(rows) or names == 2:
            width, count = widths.most_common(1)[0]
            fits[separator] = (names == 2, width * count)
    return max(fits, key=fits.__getitem__, default=",")


def _is_ragged(rows: list[Row]) -> bool:
    """Return whether the rows hold only ids, in many different numbers, and each its own user."""
    rows = [list(filter(None, row)) for row in rows if any(row)]
    is_ids = all(NUMBERED_ID.fullmatch(cell) for row in rows for cell in row)
    lengths = {len(row) for row in rows if len(row) > 1}
    return is_ids and len(lengths) > 2 and len({row[0] for row in rows}) == len(rows)


def _columns(
    label: str, blocks: Text, dialect: _Dialect, width: int, places: list[int]
) -> list[pa.ChunkedArray]:
    """Read columns in the first dialect that the whole text keeps to.

    The last of the places is past the width, and holds whatever a row has there.
    """
    dialects = [dialect, replace(dialect, escape=None if dialect.escape else "\\")]
    if dialect.separator in ("\t", UNIT):  # these are seldom quoted, so a quote may be plain text
        dialects.append(_Dialect(dialect.separator, has_quotes=False))
    faults = []
    for attempt in dialects:
        try:
            return stacked(list(_batches(blocks(), attempt, width, places)), len(places))
        except csv.Error as fault:
            faults.append(fault)
    raise RecuncError(
        f"In {label}, {faults[0]}. Remove that quote, or put the value in quotes and double it; "
        f"or state the {option('separator')}."
    )


def _batches(
    blocks: Iterator[bytes], dialect: _Dialect, width: int, places: list[int]
) -> Iterator[list[pa.ChunkedArray]]:
    """Parse blocks side by side. From the first irregular quote on, go row by row."""
    count = 0
    parse = partial(_parsed_block, dialect, width, places)
    groups = ahead(iter(lambda: list(itertools.islice(blocks, BLOCKS_AT_ONCE)), []))
    with closing(groups):  # ending its thread in the garbage collector could deadlock
        for group in groups:
            for index, batch in enumerate(list(side_by_side(parse, group))):
                if batch is None:
                    rest = itertools.chain(group[index:], itertools.chain.from_iterable(groups))
                    rows = _checked_rows(rest, dialect, width, count)
                    while part := list(itertools.islice(rows, BATCH_ROWS)):
                        yield _transposed(part, places)
                    return
                count += len(batch[0])
                yield batch


def _parsed_block(
    dialect: _Dialect, width: int, places: list[int], block: bytes
) -> list[pa.ChunkedArray] | None:
    """Return a block's columns, or None if its quotes need the rows around them."""
    if not dialect.has_whole_rows(block):
        return None
    names = [str(place) for place in range(width)]
    wanted = [names[place] for place in places[:-1]]
    with suppress(pa.ArrowInvalid):  # rows of several lengths
        parsed = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block), column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.has_quotes and '"',
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
            ),
        )
        columns = list(map(_unmarked, parsed.columns)) if b"'" in block else parsed.columns
        return [*columns, pa.chunked_array([pa.nulls(len(parsed), pa.string())])]
    return _transposed(list(dialect.rows([block])), places)


def _checked_rows(
    blocks: Iterable[bytes], dialect: _Dialect, width: int, count: int
) -> Iterator[Row]:
    """Yield the rows after `count` others. Two stray quotes would join all that is between them."""
    rows = dialect.rows(blocks, strict=True)
    for number in itertools.count(count + 1):
        try:
            row = next(rows)
        except StopIteration:
            return
        except csv.Error:
            raise csv.Error(f"a quote near row {number} does not end with its cell") from None
        for first, *between, last in (cell.split("\n") for cell in row if "\n" in cell):
            lines = between or [first + last]
            like_rows = sum(line.count(dialect.separator) == width - 1 for line in lines)
            if 2 * like_rows > len(lines) and width > (1 if between else 2):
                raise csv.Error(f"the quote before '{first[:40]}' makes one cell of several rows")
        yield row


def _transposed(rows: list[Row], places: list[int]) -> list[pa.ChunkedArray]:
    columns = [[row[place] if place < len(row) else "" for row in rows] for place in places[:-1]]
    columns.append(["".join(row[places[-1] :]) for row in rows])
    return [_unmarked(pa.chunked_array([cells], pa.string())) for cells in columns]


def _unmarked(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove the apostrophe that keeps a spreadsheet from taking text for a formula or a number."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, MARKED_AS_TEXT, r"\1", max_replacements=1)
