"""What a shop's export holds besides purchases: cancelled orders, guests, postage and refunds."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.data.events import PURCHASE, RETURN
from recunc_core.data.ids import folded, spelled_as
from recunc_core.data.reading.headers import ANY_TOTAL, STATUSES, spellings, words
from recunc_core.data.reading.roles import Lines
from recunc_core.data.reading.table import Column, plain_numbers
from recunc_core.errors import option

NO_PURCHASE = re.compile(
    r"(wc |order |payment |fully )?(cancel+(ed|ation)?( by \w+)?|refund(ed)?|return(ed)?|void(ed)?"
    r"|fail(ed|ure)|declined|denied|rejected|expired|abandoned|reversed|charge ?back|(suspected )?"
    r"fraud|(checkout |auto )?draft|trash|deleted|unpaid|not paid|(pending|awaiting) payment"
    r"|pending( paypal)?|storniert|erstattet"
    r"|annul[ée]e?|rembours[ée]e?|cancelad[oa]|reembolsad[oa])"
)
MAGENTO = words("increment_id order_increment_id parent_item_id qty_ordered")
MOST_STATUSES = 30
GUESTS = r"(?i)guest( ?(user|customer|checkout))?|anonymous|walk[- ]?in( customer)?|not logged in"
NOBODY = ("0", "-1")
"""What a shop's system writes for a guest, and a research dataset for its first user."""
FEE = words(
    "shipping postage delivery carriage freight handling fee fees charge charges surcharge "
    "discount discounts coupon tip gratuity tax vat adjustment amount manual versand versandkosten "
    "total totals subtotal"
)
"""The words that make an id or a title a fee, if all its others are `OF_A_FEE`."""
OF_A_FEE = FEE | words(
    "and standard std express economy priority free flat rate next day local international "
    "domestic ground uk us eu extra additional cost costs code custom order service bank card "
    "payment cod packing packaging sales promo protection insurance upgrade grand"
)
SURELY_A_FEE = words("fee postage surcharge")
CUSTOMERS = "(?i)cust|buyer|client|shopper"
PRODUCTS = "(?i)item|product|sku|stock|listing"

GROUPING = " '’\xa0\u202f"
AMOUNT = rf"^\D{{0,6}}?(?P<digits>[.,]?\d(?:[\d.,{GROUPING}]*\d)?(?:[eE][-+]?\d+)?)\D{{0,8}}$"
DECIMAL_COMMA = r",(?:\d{1,2}|\d{4,})$|\..*,|^0,|\.\d{3}\."
DECIMAL_POINT = r"\.(?:\d{1,2}|\d{4,})$|,.*\.|^0\."
NEGATIVE = r"^\D*[-−(].*[1-9]|[1-9].*-$"


def complete_orders(lines: Lines) -> None:
    """Give each line the customer, time and status that another line of its order has."""
    columns = lines.columns
    if "order" not in columns:
        return
    order = columns["order"]
    rows = np.arange(len(lines.keep))
    timeless = np.ones(len(rows), bool)
    if lines.times is not None:
        timeless = pc.equal(pc.utf8_trim_whitespace(lines.times), "").to_numpy()
    continues = order.holds("") & columns["user"].holds("") & timeless
    above = np.maximum.accumulate(np.where(continues, 0, rows))
    order = columns["order"] = order.recoded(order.codes[above], order.values)
    is_known = ~order.holds("")

    def source_rows(empty: Array) -> Array:
        """Return, for each row, itself, or if its cell is empty its order's first that is not."""
        is_source = is_known & ~empty
        first = np.full(len(order.values), -1)
        first[order.codes[is_source][::-1]] = rows[is_source][::-1]
        return np.where(empty & (first[order.codes] >= 0), first[order.codes], rows)

    completed = np.zeros(len(rows), bool)
    for role in columns.keys() & {"user", "status", "payment", "cancelled"}:
        column = columns[role]
        empty = column.holds("")
        if empty.any():
            sources = source_rows(empty)
            columns[role] = column.recoded(column.codes[sources], column.values)
            completed |= sources != rows
    if lines.times is not None and timeless.any():
        sources = source_rows(timeless)
        lines.times = lines.times.take(sources)
        completed |= sources != rows
    lines.note(completed, "completed from another line of the order")
    if titles := columns.get("title"):
        items = columns["item"]
        unnamed = items.holds("") & ~titles.holds("")
        if unnamed.any():
            codes = np.where(unnamed, titles.codes + len(items.values), items.codes)
            columns["item"] = items.recoded(codes, items.values.append(titles.values))
            lines.note(unnamed, "no item id, so the title is the id")


def merge_addresses(lines: Lines, known: "pd.Index[str] | None") -> None:
    """Make one user of each e-mail address, spelled as in `known`, or else in lower case."""
    users = lines.columns["user"]
    values = folded(users.values)
    values = values if known is None else spelled_as(values, known)
    changed = np.asarray(values != users.values)
    if changed.any():
        lines.note(changed[users.codes], "letter case of an e-mail address changed")
        lines.columns["user"] = replace(users, values=values)


def drop_guests(lines: Lines, known: "pd.Index[str] | None") -> None:
    """Drop the rows of guests. In a newer export, `known` decides whether customer 0 is one."""
    users = lines.columns["user"]
    is_guest = np.array(users.values.str.fullmatch(GUESTS))
    is_nobody = users.values.isin(NOBODY)
    if is_nobody.any() and (_has_orders(lines) or re.search(CUSTOMERS, users.name)):
        has_statuses = not lines.columns.keys().isdisjoint(STATUSES)
        if known is not None:
            is_guest |= is_nobody & ~users.values.isin(known[known.isin(NOBODY)])
        elif has_statuses or _stands_for_many(users, is_nobody, lines.keep):
            is_guest |= is_nobody
    lines.drop_values(users, is_guest, "guest '{}'")


class Purchases(NamedTuple):
    """Each row's amounts, and the rows that may cancel a line of an earlier export."""

    quantities: Array | None
    prices: Array | None
    """Of one unit."""
    taken_back: Array
    unpaid: Array
    """Those of `taken_back` that cancel their line whatever its quantity."""


def keep_purchases(lines: Lines) -> Purchases:
    """Drop unpaid orders, returns with what they take back, fees and discounts."""
    identified = lines.keep.copy()
    unpaid = _drop_unpaid(lines)
    quantities = _amounts(lines, "quantity")
    prices = _amounts(lines, "price")
    returns = _drop_returns(lines)
    if quantities is not None:
        lines.drop(quantities == 0, "quantity of 0")
        quantities = np.nan_to_num(quantities, nan=1)
    _drop_fees(lines)
    if prices is not None:
        lines.drop(prices < 0, "discount or refund (negative price)")
        name = lines.columns["price"].name
        is_line_total = name == "item-price" or spellings(name) & ANY_TOTAL  # the first is Amazon's
        if quantities is not None and is_line_total:
            prices = prices / np.where(quantities == 0, 1, quantities)
    taken_back = unpaid
    if not lines.keeps("refunded"):
        taken_back = unpaid | (_drop_refunded(lines, returns, quantities) & identified)
    return Purchases(quantities, prices, taken_back, unpaid)


def _drop_unpaid(lines: Lines) -> Array:
    """Drop the orders that were cancelled, refunded or never paid, and mark their rows."""
    before = lines.keep.copy()
    is_magento = not MAGENTO.isdisjoint(lines.table.names)
    for role in filter(lines.columns.get, STATUSES):
        column = lines.columns[role]
        text = column.values.str.lower()
        if role in ("cancelled", "refunded"):  # a yes, or the date that it happened
            numbers = plain_numbers(text, answers=True)
            is_yes = text.str.contains("[1-9]") & np.isnan(numbers) | (numbers > 0)
            if role == "refunded" and not np.isin(numbers[numbers > 0], 1).all():
                continue  # sums of money, which may be a part of the price
            text = pd.Index(np.where(is_yes, role, ""), dtype="str")
        plain = text.str.replace(r"[\s_-]+", " ", regex=True)
        is_unpaid = np.array([bool(NO_PURCHASE.fullmatch(status)) for status in plain.tolist()])
        if "complete" in plain or is_magento:  # which calls a refunded order closed
            is_unpaid |= plain == "closed"
        lines.drop_values(replace(column, values=text), is_unpaid, "order with status '{}'")
    unpaid: Array = before & ~lines.keep
    for role in ("status", "payment"):
        kept = lines.columns.get(role)
        if kept and len(kept.values) <= MOST_STATUSES:
            for status in kept.values[kept.values != ""]:
                lines.note(kept.holds(status), f"status '{status.lower()}' taken as a purchase")
    if parents := lines.columns.get("parent"):
        lines.drop(~parents.holds("", "0"), "part of another line")
    return unpaid


def _drop_fees(lines: Lines) -> None:
    """Drop postage, fees and discounts: by most of their titles, or by an id that is a word."""
    items = lines.columns["item"]
    titles = lines.columns.get("title")
    # Rated items are no shop's: a film may be called Delivery.
    is_named_so = "rating" not in lines.columns and re.search(PRODUCTS, items.name)
    is_shop = _has_orders(lines) or is_named_so
    is_fee = _names_a_fee(items.values) if is_shop else np.zeros(len(items.values), bool)
    if is_shop and titles:
        is_fee &= ~items.values.str.contains(r"\d")
        as_fee = _names_a_fee(titles.values)[titles.codes]
        votes = np.where(as_fee, 1, np.where(titles.holds(""), 0, -1))
        is_fee |= np.bincount(items.codes, votes, len(is_fee)) > 0
    lines.drop_values(items, is_fee, "not a product: '{}'")


def _drop_refunded(lines: Lines, returns: Array, quantities: Array | None) -> Array:
    """Drop what a return in the same order takes back in full, and mark the other orders' returns.

    A return that names no item and no quantity is for the whole order.
    """
    order = lines.columns.get("order")
    if not order or not returns.any():
        return np.zeros_like(returns)
    items = lines.columns["item"]
    returns = returns & ~order.holds("")
    is_whole = returns & items.holds("")
    returns &= ~is_whole
    if quantities is not None:
        is_whole &= lines.columns["quantity"].holds("")
    line = pd.factorize(order.codes * np.int64(len(items.values)) + items.codes)[0]
    units = np.ones(len(line)) if quantities is None else np.abs(quantities)
    bought = np.bincount(line, np.where(lines.keep, units, 0))[line]
    returned = np.bincount(line, np.where(returns, units, 0))[line]
    is_undone = order.used_by(is_whole)[order.codes] | (returned >= bought)
    if kinds := lines.columns.get("event"):  # what led up to the purchase still happened
        is_purchase = kinds.values.str.lower().str.fullmatch(f"{PURCHASE.pattern}|payment")
        is_undone &= is_purchase[kinds.codes]
    lines.drop(is_undone, "order with status 'refunded'")
    return np.asarray(returns & (bought == 0))


def amounts(values: "pd.Index[str]") -> Array:
    """Read numbers that may have a currency, a unit or thousands separators. The rest is NaN.

    One mark is the decimal mark of the whole column, as the values that leave no doubt have it.
    """
    parts = pd.Series(values).str.extract(AMOUNT)
    digits = parts["digits"].str.replace(f"[{GROUPING}]", "", regex=True)
    is_comma = digits.str.contains(DECIMAL_COMMA, na=False)
    if is_comma.any() and not digits.str.contains(DECIMAL_POINT, na=False).any():
        is_comma[:] = True
    digits = digits.str.replace(",", "").where(~is_comma, digits.str.replace(".", ""))
    is_negative = np.asarray(values.str.contains(NEGATIVE))
    numbers = plain_numbers(pd.Index(digits.fillna(""), dtype="str"))
    return np.where(is_negative, -numbers, numbers)


def _amounts(lines: Lines, role: str) -> Array | None:
    """Return each row's quantity or price, with NaN where it has none or a bad one."""
    column = lines.columns.get(role)
    if not column:
        return None
    numbers = amounts(column.values)
    count, first = lines.find(column, np.isnan(numbers) & (column.values != ""))
    if count:
        lines.warnings.append(
            f"The {role} of {count:,} rows is not a number, as {first}. They were kept "
            f"without one. Correct them, or say {option(f'{role}_column', 'none')}."
        )
    return None if np.isnan(numbers).all() else np.asarray(numbers[column.codes])


def _stands_for_many(users: Column, is_nobody: Array, rows: Array) -> bool:
    """Return whether customer 0 has far the most rows, or no other id is a small number."""
    counts = np.bincount(users.codes[rows], minlength=len(is_nobody))
    others = ~is_nobody & (counts > 0)
    is_largest = counts[is_nobody].sum() > max(2 * counts[others].max(initial=0), 5)
    return bool(is_largest or not (plain_numbers(users.values[others]) < 100).any())


def _names_a_fee(texts: "pd.Index[str]") -> Array:
    """Mark the texts that name a fee: `next day carriage` does, and `carriage clock` not."""
    found = np.array(texts.str.contains("|".join(sorted(FEE)), case=False))
    for place in np.flatnonzero(found).tolist():
        parts = re.findall(r"[^\W\d_]+", texts[place].lower())
        is_named = len(parts) == 2 and parts[1] in SURELY_A_FEE
        found[place] = is_named or (set(parts) <= OF_A_FEE and not FEE.isdisjoint(parts))
    return found


def _has_orders(lines: Lines) -> bool:
    return "order" in lines.columns or "quantity" in lines.columns


def _drop_returns(lines: Lines) -> Array:
    """Drop the rows that give something back, and mark them."""
    returns = np.zeros_like(lines.keep)
    if quantity := lines.columns.get("quantity"):
        returns |= quantity.rows_with(quantity.values.str.contains(NEGATIVE))
        lines.drop(returns, "return (negative quantity)")
    if event := lines.columns.get("event"):
        returns |= event.rows_with(event.values.str.lower().str.fullmatch(RETURN.pattern))
        lines.drop(returns, f"return or cancellation in column '{event.name}'")
    return returns
