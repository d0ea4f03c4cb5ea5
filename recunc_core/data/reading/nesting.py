"""Several items in one cell, one row or one nested field, as a row for each item."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.data.reading import headers
from recunc_core.data.reading.headers import candidates, spellings, stated_position
from recunc_core.data.reading.options import NO_COLUMN, SEPARATOR_WORDS, is_switched_off
from recunc_core.data.reading.table import Table, objects_text
from recunc_core.errors import RecuncError, option

ORDER_LINES = headers.words("items lineitems orderitems product products lines")
NUMBERED = re.compile(
    r"(?:(?P<field>score|chance)|(?:line)?item|product|rec(?:ommendation)?|rank|top)(?P<place>\d+)"
)
BESIDE = {"scores": "score", "ratings": "rating", "timestamps": "timestamp", "ecommerce": "order"}
"""Columns with a value for each of a row's items. GA4 keeps the order's id in the last."""

BRACKETED = re.compile(r"\[\s*([{\"'(\d\]]|np\.|$)|\{\s*[\"'\d}]")
PACKED = re.compile(r"(\w+):[^|]*\|\w+:")  # name:Tea|quantity:2;name:Mug|quantity:1
COUNTED = re.compile(r"(?:^|, )(-?\d+)× (.*?)(?=, -?\d+× |$)")  # 2× Tea, 1× Mug
ELEMENT = re.compile(r"'([^']*)'|\"([^\"]*)\"|([^\s,\[\]{}]+)")
ID = r"[\w-]*\d[\w-]*"
FRACTION = r"[-+]?\d*[.,]\d*[1-9]\d*(e.*)?"
GAPS = (",", ";", "|", "\t", " ")
BATCH_ROWS = 20_000

Line = dict[str, Any]
Group = dict[str, int]
"""The column of the items, under "item", and those that go with them."""


def unnested(
    table: Table, stated: str | int | None, separator: str | None = None, *, asks: bool = True
) -> Table:
    """Return a table with a row for each item. An item's field `sku` is the column `items.sku`.

    `stated` is the user's choice of the item column, and `separator` of what parts its items.
    Cells that could be one id or several are refused if it `asks`, and otherwise left whole.
    """
    if is_switched_off(separator) or len(table.header) < 2:
        return table
    chosen = None
    with suppress(RecuncError):  # it may name a field of the items
        chosen = None if stated is None else stated_position(table, stated)
    groups = [] if chosen is not None else _numbered_groups(table)
    if groups:
        return _with_a_row_for_each(table, groups, separator, "item")
    nested = [p for p in table.places if spellings(table.names[p]) & ORDER_LINES]
    nested = [place for place in nested if _is_nested(table, place)]
    named = nested[:1] or candidates(table.names, headers.ITEM + headers.LISTS)
    places = named if table.has_header else [1]
    if chosen is None and len(places) != 1:
        return table  # the user is asked to choose the item's column
    place = places[0] if chosen is None else chosen
    if not _is_nested(table, place):
        separator = separator or _gap_between_items(table, place, asks)
        if not separator:
            return table
    group = {"item": place}
    for other, name in enumerate(table.names):
        if name in BESIDE and (_is_nested(table, other) or name == "scores"):
            group[BESIDE[name]] = other
    keeps_name = chosen is not None or not table.has_header
    name = table.header[place] if keeps_name else "item"
    return _with_a_row_for_each(table, [group], separator, name)


def _is_nested(table: Table, place: int) -> bool:
    cells = table.sample(place).tolist()
    matches = sum(any(form.match(cell) for form in (BRACKETED, PACKED, COUNTED)) for cell in cells)
    return 2 * matches > len(cells)


def _numbered_groups(table: Table) -> list[Group]:
    """Return a group for each number in columns such as `item_1`, `score_1` and `item_2`."""
    groups: dict[int, Group] = {}
    for place, name in enumerate(table.names):
        for found in filter(None, map(NUMBERED.fullmatch, spellings(name))):
            groups.setdefault(int(found["place"]), {})[found["field"] or "item"] = place
    listing = [group for _, group in sorted(groups.items()) if "item" in group]
    if not listing or candidates(table.names, headers.ITEM[:2]):
        return []
    table.cells(place for group in listing for place in group.values())
    filled = [cells for cells in (table.sample(group["item"]) for group in listing) if len(cells)]
    values = set().union(*filled)
    is_fractions = 2 * sum(bool(re.fullmatch(FRACTION, value)) for value in values) > len(values)
    if is_fractions or len(values) < len(filled) / 2 + 1 < len(filled):
        raise RecuncError(
            f"{table.label} looks like a grid, with a column for each item. Reshape it to a row "
            "for each user and item, as pandas' melt does."
        )
    return listing


def _gap_between_items(table: Table, place: int, asks: bool) -> str | None:
    """Return what parts the items in a column's cells, if they are several."""
    cells = table.sample(place)
    is_plural = bool(candidates([table.names[place].replace("(s)", "s")], headers.LISTS))
    for gap in (gap for gap in GAPS if cells.str.contains(gap, regex=False).any()):
        with_gap = cells[cells.str.contains(gap, regex=False)]
        is_ids = with_gap.str.fullmatch(f"{ID}( ?[{gap}]+ ?{ID})+[{gap}]*")
        if is_plural and is_ids.any() and is_ids.all():
            return gap
        is_usual = 2 * is_ids.sum() > len(cells)
        is_ragged = with_gap.str.count(f"[{gap}]").nunique() > 2
        if is_usual and (
            is_ragged or table.is_unique((candidates(table.names, headers.USER) or [0])[0])
        ):
            return gap
        if asks and (is_usual or (is_plural and gap != " " and len(with_gap))):
            typed = next((word for word, mark in SEPARATOR_WORDS.items() if mark == gap), gap)
            raise RecuncError(
                f"In {table.label}, '{with_gap[0][:60]}' in the column '{table.names[place]}' "
                f"could be several items or one. Say {option('item_separator', typed)} or "
                f"{option('item_separator', NO_COLUMN)}."
            )
    return None


def _with_a_row_for_each(
    table: Table, groups: list[Group], separator: str | None, name: str
) -> Table:
    """Return the items in the place of their first column, and their fields as last columns."""
    taken = [place for group in groups for place in group.values()]
    # pandas writes 7 as 7.0 in the columns that short lists leave empty.
    columns = [pc.replace_substring_regex(c, r"^(\d+)\.0$", r"\1") for c in table.cells(taken)]
    has_labels = bool(separator) and table.mostly(taken[0], r"(\w+-[01][\s,;|]*)+")
    counts = []
    batches = []
    for start in range(0, len(columns[0]), BATCH_ROWS):
        lines: list[Line] = []
        for row in zip(*(cells[start:][:BATCH_ROWS].to_pylist() for cells in columns), strict=True):
            cells = dict(zip(taken, row, strict=True))
            found = [line for group in groups for line in _lines(group, cells, separator, table)]
            lines += found or [{}]  # a row that lists nothing is still counted
            counts.append(len(found) or 1)
        for line in lines if has_labels else []:  # as in N7-1 N8-0
            line["item"], _, line["items.clicked"] = line.get("item", "").rpartition("-")
        fields = dict.fromkeys(["item", *(field for line in lines for field in line)])
        batches.append(pa.table({f: objects_text([line.get(f) for line in lines]) for f in fields}))
    items = pa.concat_tables(batches, promote_options="default")
    origins = np.repeat(np.arange(len(counts)), counts)

    sources: list[int | str] = [p for p in table.places if p not in taken]
    if any(items["item"].unique().to_pylist()):
        sources.insert(len(set(range(taken[0])) - set(taken)), "item")
    sources += items.column_names[1:]

    def read(places: list[int]) -> list[pa.ChunkedArray]:
        wanted = [sources[place] for place in places]
        table.cells(source for source in wanted if isinstance(source, int))
        return [
            table.cells([source])[0].take(origins)
            if isinstance(source, int)
            else items[source].fill_null("")
            for source in wanted
        ]

    names: dict[Any, str] = {"item": name, **dict(enumerate(table.header))}
    repeated = frozenset(place for place, source in enumerate(sources) if isinstance(source, int))
    numbers = np.asarray(table.row_numbers[: len(counts)])[origins]
    return Table(table.label, [str(names.get(s, s)) for s in sources], read, numbers, repeated)


def _lines(group: Group, cells: dict[int, str], separator: str | None, table: Table) -> list[Line]:
    """Return the fields of each item of a group. One value beside the items holds for all."""
    lines = [_as_line(element) for element in _elements(cells[group["item"]], separator, table)]
    if "order" in group and not lines:  # a refund of the whole order
        lines = [{}]
    for field, place in group.items():
        if field != "item":
            values = _elements(cells[place], separator, table)
            for line, value in zip(lines, values * len(lines), strict=False):
                is_order = isinstance(value, dict)
                line[f"items.{field}"] = value.get("transaction_id") if is_order else value
    return lines


def _as_line(element: Any) -> Line:
    if isinstance(element, dict):
        return {f"items.{field}": value for field, value in element.items()}
    if isinstance(element, list | tuple):
        return dict(zip(("item", "items.score"), element, strict=False))
    return {"item": element}


def _elements(cell: str, separator: str | None, table: Table) -> list[Any]:
    """Return what a cell lists: ids, pairs of an id and a score, or dicts of fields."""
    cell = cell.strip()
    if COUNTED.match(cell):
        return [{"quantity": count, "item": item} for count, item in COUNTED.findall(cell)]
    if packed := PACKED.match(cell):
        lines = re.split(rf";(?={packed[1]}:)", cell)
        return [dict(field.partition(":")[::2] for field in line.split("|")) for line in lines]
    if not BRACKETED.match(cell):
        parts = cell.split(separator) if separator else [cell]
        return [part for part in map(str.strip, parts) if part]
    try:
        found = json.loads(cell, parse_float=str, parse_int=str)
    except (ValueError, RecursionError):
        found = _printed_by_python(cell, table)
    if isinstance(found, dict) and found and all(re.search(r"\d", str(key)) for key in found):
        return list(found.items())  # each item's score
    return found if isinstance(found, list) else [found]


def _printed_by_python(cell: str, table: Table) -> Any:
    cell = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", cell)
    if re.fullmatch(r"[\[{][^\[{(:]*[]}]", cell) and "..." not in cell:  # numpy writes no commas
        return ["".join(spelled) for spelled in ELEMENT.findall(cell)]
    try:
        return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        raise RecuncError(
            f"In {table.label}, '{cell[:40]}' looks like several items but cannot be read. Write "
            f"a row for each item, or say {option('item_separator', NO_COLUMN)}."
        ) from None
