"""What a shop's export holds besides purchases: cancelled orders, guests, postage and refunds."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.data.events import PURCHASE
from recunc_core.data.ids import folded, spelled_as
from recunc_core.data.reading.headers import ANY_TOTAL, STATUSES, spellings, words
from recunc_core.data.reading.options import ReadOptions
from recunc_core.data.reading.roles import Lines
from recunc_core.data.reading.table import Column, amounts, plain_numbers
from recunc_core.errors import option

NO_PURCHASE = re.compile(
    r"(wc |order |payment |fully )?(cancel+(ed|ation)?( by \w+)?|refund(ed)?|return(ed)?|void(ed)?"
    r"|fail(ed|ure)|declined|denied|rejected|expired|abandoned|reversed|charge ?back|(suspected )?"
    r"fraud|(checkout |auto )?draft|trash|deleted|unpaid|not paid|(pending|awaiting) payment"
    r"|pending( paypal)?|storniert|erstattet"
    r"|annul[ée]e?|rembours[ée]e?|cancelad[oa]|reembolsad[oa])"
)
MOST_STATUSES = 30
GUESTS = r"(?i)guest( ?(user|customer|checkout))?|anonymous|walk[- ]?in( customer)?|not logged in"
NOBODY = ("0", "-1")
"""What a shop's system writes for a guest, and a research dataset for its first user."""
FEE = words(
    "shipping postage delivery carriage freight handling fee fees charge charges surcharge "
    "discount discounts coupon tip gratuity tax vat adjustment amount manual versand versandkosten "
    "total totals subtotal"
)
OF_A_FEE = FEE | words(
    "and standard std express economy priority free flat rate next day local international "
    "domestic ground uk us eu extra additional cost costs code custom order service bank card "
    "payment cod packing packaging sales promo protection insurance upgrade grand"
)
SURELY_A_FEE = words("fee postage surcharge")


def complete_orders(lines: Lines) -> None:
    """Give each line the customer, time and status that another line of its order has."""
    columns = lines.columns
    if "order" not in columns:
        return
    order, rows = columns["order"], np.arange(len(lines.keep))
    timeless = np.ones(len(rows), bool) if lines.times is None else _is_empty(lines.times)
    continues = order.holds("") & columns["user"].holds("") & timeless
    above = np.maximum.accumulate(np.where(continues, 0, rows))
    order = columns["order"] = replace(order, codes=order.codes[above])
    is_known = ~order.holds("")

    def filling(empty: Array) -> Array:
        """For each row, the row to take the cell from."""
        giver = np.full(len(order.values), -1)
        giver[order.codes[is_known & ~empty][::-1]] = rows[is_known & ~empty][::-1]
        return np.where(empty & (giver[order.codes] >= 0), giver[order.codes], rows)

    completed = np.zeros(len(rows), bool)
    for role in ("user", "status", "payment", "cancelled"):
        if (column := columns.get(role)) and (empty := column.holds("")).any():
            givers = filling(empty)
            columns[role] = replace(column, codes=column.codes[givers])
            completed |= givers != rows
    if lines.times is not None and timeless.any():
        lines.times = lines.times.take(givers := filling(timeless))
        completed |= givers != rows
    lines.note(completed, "completed from another line of the order")
    items, titles = columns["item"], columns.get("title")
    if titles and (unnamed := items.holds("") & ~titles.holds("")).any():
        codes = np.where(unnamed, titles.codes + len(items.values), items.codes)
        columns["item"] = replace(items, codes=codes, values=items.values.append(titles.values))
        lines.note(unnamed, "no item id, so the title is the id")


def merge_addresses(lines: Lines, known: "pd.Index[str] | None") -> None:
    """One e-mail address is one user, spelled as the `known` users have it or in lower case."""
    users = lines.columns["user"]
    values = folded(users.values)
    values = values if known is None else spelled_as(values, known)
    if (changed := np.asarray(values != users.values)).any():
        lines.note(changed[users.codes], "letter case of an e-mail address changed")
        lines.columns["user"] = replace(users, values=values)


def drop_guests(
    lines: Lines, options: ReadOptions, is_shop: bool, known: "pd.Index[str] | None"
) -> None:
    users = lines.columns["user"]
    is_guest = np.asarray(users.values.str.fullmatch(GUESTS))
    if is_shop and (is_nobody := users.values.isin(NOBODY)).any():
        if known is not None:
            is_guest = is_guest | (is_nobody & ~users.values.isin(known[known.isin(NOBODY)]))
        elif not lines.columns.keys().isdisjoint(STATUSES) or _stands_for_many(
            users, is_nobody, lines.keep
        ):
            is_guest = is_guest | is_nobody
    lines.drop_values(users, _overruled(is_guest, users.values, options), "guest '{}'")


def _stands_for_many(users: Column, is_nobody: Array, rows: Array) -> bool:
    """It has far more rows than anybody else, or the other ids are no count that it starts."""
    counts = np.bincount(users.codes[rows], minlength=len(is_nobody))
    others = ~is_nobody & (counts > 0)
    is_largest = counts[is_nobody].sum() > max(2 * counts[others].max(initial=0), 5)
    return bool(is_largest or not (plain_numbers(users.values[others]) < 100).any())


def drop_unpaid(lines: Lines, options: ReadOptions) -> Array:
    """Returns the rows that went: those of orders that were cancelled, refunded or never paid."""
    before = lines.keep.copy()
    for role in STATUSES:
        if not (column := lines.columns.get(role)):
            continue
        text = column.values.str.lower()
        if role in ("cancelled", "refunded"):  # a yes, or the date that it happened
            numbers = plain_numbers(text, answers=True)
            is_yes = text.str.contains("[1-9]") & np.isnan(numbers) | (numbers > 0)
            if role == "refunded" and not np.isin(numbers[numbers > 0], 1).all():
                continue  # sums of money, which may be a part of the price
            text = pd.Index(np.where(is_yes, role, ""), dtype="str")
        plain = text.str.replace(r"[\s_-]+", " ", regex=True)
        is_unpaid = np.array([bool(NO_PURCHASE.fullmatch(status)) for status in plain.tolist()])
        if "complete" in plain:  # Magento, which calls a refunded order closed
            is_unpaid |= plain == "closed"
        lines.drop_values(
            replace(column, values=text),
            _overruled(is_unpaid, text, options),
            "order with status '{}'",
        )
    unpaid: Array = before & ~lines.keep
    for role in ("status", "payment"):
        if (column := lines.columns.get(role)) and len(column.values) <= MOST_STATUSES:
            for status in column.values[column.values != ""]:
                lines.note(column.holds(status), f"status '{status.lower()}' taken as a purchase")
    if parents := lines.columns.get("parent"):
        lines.drop(~parents.holds("", "0"), "part of another line")
    return unpaid


def drop_fees(lines: Lines, options: ReadOptions, *, guess: bool) -> None:
    """Postage, fees and discounts go by their title, or by an id that is a word."""
    items, titles = lines.columns["item"], lines.columns.get("title")
    is_fee = np.zeros(len(items.values), bool)
    if guess:
        is_fee = _names_a_fee(items.values)
    if guess and titles:
        is_fee &= ~items.values.str.contains(r"\d")
        as_fee = _names_a_fee(titles.values)[titles.codes]
        votes = np.where(as_fee, 1, np.where(titles.holds(""), 0, -1))
        is_fee |= np.bincount(items.codes, votes, len(is_fee)) > 0
    lines.drop_values(items, _overruled(is_fee, items.values, options), "not a product: '{}'")


def _names_a_fee(texts: "pd.Index[str]") -> Array:
    """A `carriage clock` is a product, and `next day carriage` is none."""
    found = np.array(texts.str.contains("|".join(sorted(FEE)), case=False))
    for place in np.flatnonzero(found).tolist():
        parts = re.findall(r"[^\W\d_]+", texts[place].lower())
        is_named = len(parts) == 2 and parts[1] in SURELY_A_FEE
        found[place] = is_named or (set(parts) <= OF_A_FEE and not FEE.isdisjoint(parts))
    return found


def _overruled(marks: Array, values: "pd.Index[str]", options: ReadOptions) -> Array:
    if not options.keep and not options.drop:
        return marks
    text = values.str.lower()
    return np.asarray((marks | text.isin(options.drop or ())) & ~text.isin(options.keep or ()))


def drop_refunded(lines: Lines, returns: Array, quantities: Array | None) -> Array:
    """Drop what a return in the same order takes back in full. Returns the other orders' returns.

    A return that names no item and no quantity is for the whole order.
    """
    order, items = lines.columns.get("order"), lines.columns["item"]
    if not order or not (returns := returns & ~order.holds("")).any():
        return np.zeros_like(returns)
    is_whole = returns & items.holds("")
    returns &= ~is_whole
    if quantities is not None:
        is_whole &= lines.columns["quantity"].holds("")
    line = pd.factorize(order.codes * np.int64(len(items.values)) + items.codes)[0]
    units = np.ones(len(line)) if quantities is None else np.abs(quantities)
    bought, returned = (np.bincount(line, units * rows)[line] for rows in (lines.keep, returns))
    is_undone = order.used_by(is_whole)[order.codes] | (returned >= bought)
    if kinds := lines.columns.get("event"):  # what led up to the purchase still happened
        is_undone &= kinds.values.str.lower().str.fullmatch(f"{PURCHASE.pattern}|payment")[
            kinds.codes
        ]
    lines.drop(is_undone, "order with status 'refunded'")
    return np.asarray(returns & (bought == 0))


def line_amounts(lines: Lines, role: str) -> Array | None:
    """Each row's quantity or price; NaN where it has none. A bad one costs only itself."""
    if not (column := lines.columns.get(role)):
        return None
    numbers = amounts(column.values)
    if found := lines.first_place(column, np.isnan(numbers) & (column.values != "")):
        lines.warnings.append(
            f"The {role} of {found[0]:,} rows is not a number, as {found[1]}. They were kept "
            f"without one. Correct them, or say {option(f'{role}_column', 'none')}."
        )
    return None if np.isnan(numbers).all() else np.asarray(numbers[column.codes])


def is_line_total(price: Column) -> bool:
    """Amazon's `item-price` is for all the units of a line."""
    return price.name == "item-price" or bool(spellings(price.name) & ANY_TOTAL)


def _is_empty(cells: pa.ChunkedArray) -> Array:
    return np.asarray(pc.equal(cells, "").to_numpy())
