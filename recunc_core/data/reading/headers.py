"""Which row names the columns, and what those names mean."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import TypeAlias

from recunc_core.data.reading.table import Row, Table
from recunc_core.errors import RecuncError

Vocabulary: TypeAlias = tuple[frozenset[str], ...]
"""Names that a column may have, the most telling first."""

TITLE_ROWS = 30
MOST_LISTED = 40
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
    words("household hh contact subscriber playlist", "", *ID_ENDINGS) | words("steamid"),
)
ITEM: Vocabulary = (
    words(THINGS, *ID_ENDINGS) | words(THINGS, "", "s") | words("iid sku skuid asin isbn"),
    SKU | words(OTHER_THINGS, "", *ID_ENDINGS) | words("listingid parentasin"),
    words(f"{THINGS} lineitem orderitem", "name", "title") | words("title"),
    words("app gmap poi location doc", *ID_ENDINGS),
)
LISTS: Vocabulary = (
    words(f"{THINGS} sku recommendeditem", "s", "ids", "list", "idlist")
    | words("recommendations recs prediction predictions topk impressions history sequence basket")
    | words("lines lineitems orderitems"),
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
    if str(choice).isdecimal() and int(choice) - 1 in table.places:
        return int(choice) - 1
    raise RecuncError(
        f"There is no column '{choice}' in {table.label}. Choose one of {listing(table.names)}, "
        f"or a position from 1 to {len(table.header)}."
    )


def listing(names: Row) -> str:
    """Quote names for a message."""
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(f"'{name[:40]}'" for name in names[:MOST_LISTED]) + more


def expecting(usual: Iterable[Vocabulary], stated: Iterable[object]) -> list[Vocabulary]:
    """Return the names that mark a header: the usual ones, and those that the user has given."""
    names = (name for name in stated if isinstance(name, str) and not name.isdecimal())
    return [*usual, LISTS, *((spellings(name) - {"", "none"},) for name in names)]


def known_names(row: Row, expected: list[Vocabulary]) -> int:
    """Count the expected columns that the row names, up to the two that make it a header."""
    return min(2, sum(bool(candidates(row, vocabulary)) for vocabulary in expected))


def find_header(rows: list[Row], expected: list[Vocabulary], stated: bool | None) -> int | None:
    """Return which of a table's first rows is its header. Any rows above it are a title."""
    filled = [sum(map(bool, row)) for row in rows[:TITLE_ROWS]]
    fewest = min(2, max(map(len, rows)))
    full = [index for index, count in enumerate(filled) if count >= fewest]
    if stated is False or not full:
        return None
    known = {index: known_names(rows[index], expected) for index in full}
    usual = sorted(filled[index] for index in full)[len(full) // 2]
    best = max(full, key=known.__getitem__)
    above = [rows[index] for index in full if index < best and filled[index] >= usual]
    if known[best] == 2 and not any(map(_is_numbered, above)):
        return best
    first = next(index for index in full if filled[index] >= usual)
    is_named = stated or candidates(rows[first][:1], USER[:1])
    is_header = is_named or _looks_like_names(rows[first], rows[first + 1 :], known[first])
    return first if is_header else None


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
    | words("recommend recommended isrecommended votedup thumb thumbs thumbsup")
    | {prefix + act for prefix in ("is", "has", "was", "did") for act in ACTS.split()},
)
OPINION: Vocabulary = (words("feedback reaction sentiment opinion thumb thumbs"),)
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
    "dislike": (words("dislike disliked isdisliked ishate thumbsdown notinterested skipped"),),
    "genres": GENRES[:1],
    "category": GENRES[1:],
}
"""The first candidate is taken for each of these."""

IN_ORDERS: dict[str, Vocabulary] = {
    "item": (SKU, words("product itemproduct variant listing", "id") | words("asin")),
    "time": (words("order purchase sale invoice", "date"),),
}
"""What settles a choice in a table of order lines, where `item_id` often numbers the lines."""
LINE_TITLE = (
    TITLE[0],
    words("description itemdescription productdescription"),
    words("name item product"),
)
ANY_NAME = frozenset().union(
    *chain(*ESSENTIAL.values(), *OF_A_LINE.values(), *IN_ORDERS.values()),
    *(*LISTS, *LINE_TITLE, *CLOCK, *FLAG, *OPINION, *KIND),
)


def _is_numbered(row: Row) -> bool:
    return all(re.search(r"\d", cell) for cell in row if cell)


def _looks_like_names(row: Row, below: list[Row], known: int) -> bool:
    """Return whether the row has words above numbers or numbered ids, or a known name."""
    named = [
        (name, [other[place] for other in below if any(other[place : place + 1])])
        for place, name in enumerate(row)
    ]
    if any(NUMBER_OR_DATE.fullmatch(name) or name in cells for name, cells in named):
        return False
    for name, cells in named:
        numbers = all(NUMBER_OR_DATE.fullmatch(cell) for cell in cells)
        numbered = _is_numbered(cells) and not re.search(r"\d", name)
        if name and cells and (numbers or numbered):
            return True
    return known > 0
