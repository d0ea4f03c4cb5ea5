"""Tables that hold a whole order in a row, as tables with a row for each of its lines."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from recunc_core.data.reading.headers import spellings
from recunc_core.data.reading.table import BATCH_ROWS, HEAD_ROWS, Table, objects_text
from recunc_core.errors import RecuncError

LINES = re.compile(r"(line|order)?items|products?|lines|lineitem\d+")
"""Columns that list an order's lines: as JSON, `sku:A|quantity:2;sku:B` or `2× Tea, 1× Mug`."""
ORDER_FIELDS = "ecommerce"
"""The column in which GA4 keeps an order's id."""
NESTED = re.compile(r"\[\s*([{\"\d\]]|$)|\{\s*\"|\w+:[^|]*\|\w+:|\d+× ")
COUNTED = re.compile(r"(?:^|, )(-?\d+)× (.*?)(?=, -?\d+× |$)")

Line = dict[str, Any]


def unnested(table: Table) -> Table:
    """Return a table with a row for each line. A line's field `sku` is the column `items.sku`."""
    with_lines = [place for place in range(table.width) if _lists_lines(table, place)]
    with_order = [place for place, name in enumerate(table.names) if name == ORDER_FIELDS]
    if not with_lines:
        return table
    nested = with_lines + with_order
    plain = [place for place in range(table.width) if place not in nested]

    def lines_of(columns: list[pa.Array]) -> Iterator[list[Line]]:
        """Yield each row's lines. A row that lists nothing has one, so that it is counted."""
        for cells in zip(*(column.to_pylist() for column in columns), strict=True):
            lines = [line for cell in cells[: len(with_lines)] for line in _parsed(cell, table)]
            shared = {
                f"{ORDER_FIELDS}.{key}": value
                for cell in cells[len(with_lines) :]
                for fields in _parsed(cell, table)
                for key, value in fields.items()
            }
            yield [{f"items.{k}": v for k, v in line.items()} | shared for line in lines or [{}]]

    def every_row() -> Iterator[list[Line]]:
        return itertools.chain.from_iterable(map(lines_of, table.batches(nested)))

    with_items = (row for row in every_row() if any(key.startswith("items.") for key in row[0]))
    first = itertools.islice(with_items, 10 * HEAD_ROWS)
    fields = list(dict.fromkeys(key for row in first for line in row for key in line))

    def scan(positions: list[int], size: int, first_only: bool) -> Iterator[list[pa.Array]]:
        own = [plain[place] for place in positions if place < len(plain)]
        for columns in table.batches(own + nested, head=first_only, size=BATCH_ROWS // 20):
            rows = list(lines_of(columns[len(own) :]))
            lines = list(itertools.chain.from_iterable(rows))
            repeats = np.repeat(np.arange(len(rows)), list(map(len, rows)))
            yield [
                columns[own.index(plain[place])].take(repeats)
                if place < len(plain)
                else objects_text([line.get(fields[place - len(plain)]) for line in lines])
                for place in positions
            ]

    def row_number(line: int) -> int:
        ends = enumerate(itertools.accumulate(map(len, every_row())))
        return table.row_number(table.skip + next(row for row, end in ends if end > line))

    names = [table.names[place] for place in plain] + fields
    return Table(table.label, len(names), scan, row_number, names)


def _lists_lines(table: Table, position: int) -> bool:
    is_named = any(map(LINES.fullmatch, spellings(table.names[position])))
    return is_named and any(NESTED.match(row[position]) for row in table.head)


def _parsed(cell: str, table: Table) -> list[Line]:
    """Return the fields of each line in a cell."""
    if COUNTED.match(cell):
        return [{"quantity": count, "item": item} for count, item in COUNTED.findall(cell)]
    if not cell.startswith(("[", "{")):
        packed = (line.split("|") for line in re.split(r";(?=\w+:)", cell) if line)
        return [dict(field.partition(":")[::2] for field in line) for line in packed]
    try:
        found = json.loads(cell, parse_float=str, parse_int=str)
    except (ValueError, RecursionError):
        raise RecuncError(
            f"In {table.label}, '{cell[:40]}' looks like several items but is not JSON. Export "
            "one row for each line of an order."
        ) from None
    lines = found if isinstance(found, list) else [found]
    return [line if isinstance(line, dict) else {"item": line} for line in lines]
