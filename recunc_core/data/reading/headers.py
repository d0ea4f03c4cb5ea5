"""Which row names the columns, and what those names mean."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

import pyarrow.compute as pc

from recunc_core.data.reading.table import Row, Table
from recunc_core.errors import RecuncError

Vocabulary: TypeAlias = tuple[frozenset[str], ...]
"""Names that a column may have, the most telling first."""

TITLE_ROWS = 30
NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")

ID_ENDINGS = "id", "ids", "idx", "key", "no", "nr", "number", "code", "uuid"
PEOPLE = "user customer client visitor reviewer reader listener viewer shopper buyer player"
THINGS = "item product movie film artist track song book article video game stock business anime"
OTHER_PEOPLE = "member account profile person author student session"
OTHER_THINGS = "content program programme recipe course job pin post news album show place venue"
EVENTS = "event order invoice purchase transaction review rating click view visit"
ACTS = (
    "click clicked like liked purchase purchased bought buy watched view viewed played read "
    "converted conversion interacted interaction engaged ordered booked listened opened visited"
)
LINE = "lineitem item product line"
STATUSES = ("status", "payment", "line status", "cancelled", "refunded")


def words(text: str, *endings: str) -> frozenset[str]:
    """Return the words of the text, each with each of the endings."""
    return frozenset(word + ending for word in text.split() for ending in endings or [""])


ADDRESS: Vocabulary = (
    words(f"{PEOPLE} contact", "email", "emailaddress") | words("email emailaddress"),
    words("billing billto order", "email", "emailaddress"),
)
SKU = words("sku skuid") | words("lineitem item product variant seller", "sku")

USER: Vocabulary = (
    words(PEOPLE, *ID_ENDINGS) | words(PEOPLE, "", "s") | words("uid custid"),
    words("username customeruserid buyeruserid buyerusername userpseudoid")
    | words(OTHER_PEOPLE.removesuffix(" session"), "", *ID_ENDINGS),
    *ADDRESS,
    words(PEOPLE, "name"),
    words("session", "", *ID_ENDINGS),
    words("household hh contact subscriber", "", *ID_ENDINGS),
)
ITEM: Vocabulary = (
    words(THINGS, *ID_ENDINGS) | words(THINGS, "", "s") | words("iid sku skuid asin isbn"),
    SKU | words(OTHER_THINGS, "", *ID_ENDINGS) | words("listingid"),
    words(f"{THINGS} lineitem orderitem", "name", "title") | words("title"),
)
TITLE: Vocabulary = (
    words("title")
    | words("item lineitem orderitem product movie book artist track song", "title", "name"),
    words("name description label"),
)
GENRES: Vocabulary = (
    words("genres genre"),
    words("category categories categoryname categoryname1")
    | words("item product lineitem", "category", "categories", "categoryname"),
    words("department categorycode categoryid"),
)


@lru_cache(maxsize=1024)  # each vocabulary asks for the same cells
def spellings(name: str) -> frozenset[str]:
    """Return a name's plain forms: `User ID`, `user_id:token` and `events.userId` are `userid`."""
    name = re.split(r"[:(\[]", unicodedata.normalize("NFKC", name).casefold())[0]
    return frozenset(re.sub(r"[\W_]", "", part) for part in (name, name.rpartition(".")[2]))


def candidates(row: Row, vocabulary: Vocabulary, taken: Iterable[int | None] = ()) -> list[int]:
    """Return the free positions of the cells that have the most telling of the names."""
    free = [place for place in range(len(row)) if place not in taken]
    for names in vocabulary:
        if found := [place for place in free if spellings(row[place]) & names]:
            return found
    return []


def stated_position(table: Table, choice: str | int) -> int:
    """Return the column that the user means by a name, or by a position counted from 1."""
    if isinstance(choice, str):
        exact = [place for place, name in enumerate(table.names) if name == choice.strip()]
        found = exact or candidates(table.names, (spellings(choice) - {""},))
        if len(found) == 1:
            return found[0]
        if found:
            raise RecuncError(
                f"Several columns of {table.label} are called '{choice}'. Give the position of "
                f"the one you mean: {' or '.join(str(place + 1) for place in found)}."
            )
    if str(choice).isdecimal() and 1 <= int(choice) <= table.width:
        return int(choice) - 1
    raise RecuncError(
        f"There is no column '{choice}' in {table.label}. Choose one of {listing(table.names)}, "
        f"or a position from 1 to {table.width}."
    )


def listing(names: Row) -> str:
    """Quote names for a message."""
    return ", ".join(f"'{name[:40]}'" for name in names)


def find_header(table: Table, expected: list[Vocabulary], header: bool | None = None) -> Table:
    """Return the table with its header row, and any title above that, set apart from the data."""
    if table.header is not None or header is False:
        return table
    rows = table.head[:TITLE_ROWS]
    filled = [sum(map(bool, row)) for row in table.head]
    full = [index for index in range(len(rows)) if filled[index] >= min(2, table.width)]
    if not full:
        return table
    known = {index: sum(bool(candidates(rows[index], v)) for v in expected) for index in full}
    usual = sorted(filled[index] for index in full)[len(full) // 2]
    first = next(index for index in full if filled[index] >= usual)
    best = max(full, key=lambda index: (min(known[index], 2), -index))
    above = [index for index in full if index < best]
    if known[best] >= 2 and not any(_is_data(rows[index], usual) for index in above):
        index = best
    elif header or _looks_like_names(rows[first], table.head[first + 1 :], known[first]):
        index = first
    else:
        return table
    return replace(table, header=rows[index], skip=index + 1)


def refuse_shifted_rows(table: Table) -> None:
    """Refuse a cell past the header's end: a separator inside a value has moved it there."""
    if not table.can_shift or not table.skip or not table.header or table.header[-1]:
        return
    beyond = list(range(max(p for p, name in enumerate(table.header) if name) + 1, table.width))
    start = 0
    for columns in table.batches(beyond):
        for cells in columns:
            row = pc.index(pc.not_equal(cells, ""), True).as_py()
            if row >= 0:
                raise RecuncError(
                    f"Row {table.row_number(table.skip + start + row)} of {table.label} has more "
                    "cells than the header has names. Put quotes around values that hold the "
                    "separator, or name every column."
                )
        start += len(columns[0])


RATING: Vocabulary = (
    words("rating ratings stars starrating userrating bookrating movierating ratingvalue"),
    words("score rate overall grade vote reviewscore"),
)
TIME: Vocabulary = (
    words("timestamp ts datetime unixtime unixtimestamp timestampms epoch unixreviewtime")
    | words(EVENTS, "timestamp", "datetime"),
    words("date tdat when")
    | words(EVENTS, "date")
    | words("created rated purchased ordered watched viewed clicked played", "at", "on"),
    words("time created day") | words(EVENTS, "time"),
    words("saledate datecreated createddate ordercreatedat dateordered orderplaced placedat"),
    words("datecreatedgmt postdate processedat soldat paidat datepaid paiddate"),
)
CLOCK: Vocabulary = (words("time clock timeofday") | words(f"{EVENTS} sale", "time"),)
FLAG: Vocabulary = (
    words(f"{ACTS} clicks label target relevant feedback response")
    | {prefix + act for prefix in ("is", "has", "was", "did") for act in ACTS.split()},
)
KIND: Vocabulary = (
    words("event action activity behavior behaviour interaction", "type", "kind")
    | words("event action behavior behaviour eventname"),
)
UNIT_PRICE = words("price unitprice priceperunit priceeach itemcost") | words(LINE, "price")
LINE_TOTAL = words("netsales itemstotal rowtotal salesvalue lineamount productnetrevenue") | words(
    LINE, "total", "revenue"
)
ANY_TOTAL = LINE_TOTAL | words("grosssales total subtotal amount revenue sales value spend")

ESSENTIAL = {"user": USER, "item": ITEM, "rating": RATING, "time": TIME}
"""Between equal candidates for these, the user has to choose."""
OF_A_LINE: dict[str, Vocabulary] = {
    "order": (
        words("order invoice amazonorder", "id") | words("incrementid orderincrementid"),
        words("order invoice", "", "no", "nr", "number", "name", "ref", "reference"),
        words("transaction basket receipt", "id", "no", "number"),
    ),
    "quantity": (
        words("quantity qty units quantityordered orderquantity"),
        words(LINE, "quantity", "qty") | words("quantitypurchased qtyordered quantityshipped"),
    ),
    "price": (UNIT_PRICE, LINE_TOTAL, words("grosssales")),
    "status": (words("orderstatus orderstate poststatus"), words("status")),
    "payment": (words("financialstatus paymentstatus"),),
    "line status": (words("itemstatus linestatus"),),
    "cancelled": (words("cancelled canceled iscancelled iscanceled", "", "at", "on", "date"),),
    "refunded": (words("refunded isrefunded"),),
    "parent": (words("parentitemid"),),
    "genres": GENRES[:1],
    "category": GENRES[1:],
    "title": (TITLE[0], words("description") | words("item product", "description")),
}
"""The first candidate is taken for each of these."""

IN_ORDERS: dict[str, Vocabulary] = {
    "item": (SKU, words("product itemproduct variant listing", "id") | words("asin")),
    "time": (words("order purchase sale invoice", "date"),),
    "title": (words("name item product"),),
}
"""What settles a choice in a table of order lines, where `item_id` often numbers the lines."""


def _is_data(row: Row, usual: int) -> bool:
    return sum(map(bool, row)) >= usual and all(re.search(r"\d", cell) for cell in row if cell)


def _looks_like_names(row: Row, below: list[Row], known: int) -> bool:
    """Return whether the row has words above numbers or numbered ids, or a known name."""
    columns = [[other[place] for other in below if other[place]] for place in range(len(row))]
    named = list(zip(row, columns, strict=True))
    if any(NUMBER_OR_DATE.fullmatch(name) or name in cells for name, cells in named):
        return False
    for name, cells in named:
        numbers = all(NUMBER_OR_DATE.fullmatch(cell) for cell in cells)
        numbered = all(re.search(r"\d", cell) for cell in cells) and not re.search(r"\d", name)
        if name and cells and (numbers or numbered):
            return True
    return known > 0
