"""What the columns of a log are called, in shops' exports and elsewhere."""

from recunc_core.reading.headers import GENRES, ITEM, SKU, TITLE, USER, Vocabulary, words

RATING: Vocabulary = (
    words("rating ratings stars starrating userrating bookrating movierating ratingvalue"),
    words("score rate overall grade vote reviewscore"),
)
EVENTS = "event order invoice purchase transaction review rating click view visit"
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
ACTS = (
    "click clicked like liked purchase purchased bought buy watched view viewed played read "
    "converted conversion interacted interaction engaged ordered booked listened opened visited"
)
FLAG: Vocabulary = (
    words(f"{ACTS} clicks label target relevant feedback response")
    | {prefix + act for prefix in ("is", "has", "was", "did") for act in ACTS.split()},
)
KIND: Vocabulary = (
    words("event action activity behavior behaviour interaction", "type", "kind")
    | words("event action behavior behaviour eventname"),
)
LINE = "lineitem item product line"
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
STATUSES = ("status", "payment", "line status", "cancelled", "refunded")

IN_ORDERS: dict[str, Vocabulary] = {
    "item": (SKU, words("product itemproduct variant listing", "id") | words("asin")),
    "time": (words("order purchase sale invoice", "date"),),
    "title": (words("name item product"),),
}
"""What settles a choice in a table of order lines, where `item_id` often numbers the lines."""
