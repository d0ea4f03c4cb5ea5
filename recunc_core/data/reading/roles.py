"""Which column is the user, the item, the time, and each of the rest."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from recunc_core.arrays import Array
from recunc_core.data.reading.headers import (
    ADDRESS,
    CLOCK,
    ESSENTIAL,
    FLAG,
    IN_ORDERS,
    KIND,
    OF_A_LINE,
    STATUSES,
    Vocabulary,
    candidates,
    find_header,
    listing,
    spellings,
    stated_position,
    words,
)
from recunc_core.data.reading.options import ReadOptions, is_switched_off
from recunc_core.data.reading.table import NO_ID, Column, Table, plain_numbers
from recunc_core.errors import option

OPTIONAL = ("event", "quantity", "price", "order", "status", "category")
CHOSEN = (*ESSENTIAL, *OPTIONAL)
"""The roles that have an option."""
CUSTOMERS = re.compile("customer|buyer|client|shopper|cust")
PRODUCTS = re.compile("item|product|sku|stock|listing")
OPTION_OF = dict.fromkeys(STATUSES, "status") | {"genres": "category"}
"""The roles that another role's option switches off."""
USUAL_KINDS = 12
ROLE_NAMES = {"flag": "filter", "spare": None}
DATE_ALONE = re.compile(r"\w+[-/. ]+\w+[-/., ]+\d+([ T]00:00:00(\.0+)?)?")
CLOCK_ALONE = re.compile(r"\d\d?:\d\d.*")
FULL_NAME = re.compile(r"\D+ \D+")
SURELY_TIME = re.compile(r"1\d{9}(\d{3})?(\.\d+)?|\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{4}.*")
LOOKS_LIKE_TIME = re.compile(r"\d{8,}(\.\d+)?|\d+[-/.]\w+[-/.]\d+.*")


@dataclass
class Roles:
    """What each column of a table is taken for."""

    positions: dict[str, int] = field(default_factory=dict)
    """Counted from 0. Besides the roles in `names`:

    `flag` says by its name that a 0 means that nothing happened. `spare` is the only column of
    unknown meaning; if all that it holds is 0 and 1, the user is told. With `year` and `month`,
    `time` is the day of the month, and with `clock` the date.
    """
    doubts: list[str] = field(default_factory=list)
    """What the user has to settle before the table can be read."""
    time_doubt: str | None = None

    @property
    def has_orders(self) -> bool:
        return not self.positions.keys().isdisjoint({"order", "quantity"})

    def has_customers(self, table: Table) -> bool:
        name = table.names[self.positions["user"]].lower()
        return self.has_orders or bool(CUSTOMERS.search(name))

    def has_products(self, table: Table) -> bool:
        """Return whether the items are a shop's. Rated ones are not: a film may be Delivery."""
        name = table.names[self.positions["item"]].lower()
        return self.has_orders or ("rating" not in self.positions and bool(PRODUCTS.search(name)))

    def by_column(self, table: Table) -> dict[str, str | None]:
        taken = {place: ROLE_NAMES.get(role, role) for role, place in self.positions.items()}
        return {name: taken.get(place) for place, name in enumerate(table.distinct_names)}


def with_header(table: Table, options: ReadOptions) -> Table:
    """Find the header, by the usual names and by those that the options give."""
    expected = []
    for role, vocabulary in ESSENTIAL.items():
        choice = getattr(options, f"{role}_column")
        if isinstance(choice, str) and not choice.isdecimal() and not is_switched_off(choice):
            vocabulary = (spellings(choice) - {""}, *vocabulary)
        expected.append(vocabulary)
    return find_header(table, expected, options.header)


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    """Follow the options, and guess the other columns by name, or without a header by position."""
    roles = Roles()
    if table.width < 2:
        roles.doubts.append(
            f"Only one column was found in {table.label}. State what stands between the cells, "
            f"as in {option('separator', '::')} or {option('separator', 'space')}, or look for a "
            "stray quote."
        )
        return roles
    choices = {role: getattr(options, f"{role}_column") for role in CHOSEN}
    for role, choice in choices.items():
        if choice is None or (role not in ("user", "item") and is_switched_off(choice)):
            continue
        position = stated_position(table, choice)
        if position in roles.positions.values():
            roles.doubts.append(
                f"The column '{table.names[position]}' was chosen twice. "
                f"Give {option(f'{role}_column')} another one."
            )
        roles.positions[role] = position
    unstated = [role for role, choice in choices.items() if choice is None]
    if any(table.header or []):
        _guess_by_name(table, roles, unstated, options)
    else:
        _guess_by_position(table, roles, unstated)
        joined = sum(bool(re.search(r"[;\t]|::", row[0])) for row in table.head)
        if options.separator is None and joined >= max(1, len(table.head) / 2):
            roles.doubts.append(
                f"It is unclear what separates the cells of {table.label}. State it, as in "
                f"{option('separator', 'semicolon')}."
            )
    return roles


def starts_binary(table: Table, position: int) -> bool:
    """Return whether the column's first rows hold only yes and no."""
    return set(_first_numbers(table, position)) <= {0, 1}


@dataclass
class Lines:
    """A table's columns while its rows are sifted: which are kept, and why the others are not."""

    table: Table
    columns: dict[str, Column]
    """By role."""
    times: pa.ChunkedArray | None
    """Plain text: nearly all of them differ, so encoding them would save nothing."""
    keep: Array
    dropped: Counter[str]
    warnings: list[str] = field(default_factory=list)
    decisions: Counter[str] = field(default_factory=Counter)
    """Rows that were kept but not taken to the letter, by what was done."""

    def drop(self, rows: Array, reason: str) -> None:
        """Drop the marked rows, and count those that were still kept."""
        self.dropped[reason] += int(np.count_nonzero(rows & self.keep))
        self.keep[rows] = False

    def drop_values(self, column: Column, wrong: Array, reason: str) -> None:
        """Drop the rows with the marked values. `reason` has a place for the value."""
        if not wrong.any():
            return
        counts = np.bincount(column.codes[self.keep], minlength=len(wrong))
        for code in np.flatnonzero(wrong & (counts > 0)).tolist():
            self.dropped[reason.format(column.values[code][:60])] += int(counts[code])
        self.keep[wrong[column.codes]] = False

    def note(self, rows: Array, decision: str) -> None:
        self.decisions[decision] += int(np.count_nonzero(rows & self.keep))

    def find(self, column: Column, wrong: Array) -> tuple[int, str]:
        """Count the kept rows that have a marked value, and say where the first one is."""
        rows = wrong[column.codes] & self.keep if wrong.any() else wrong
        if not rows.any():
            return 0, ""
        row = int(rows.argmax())
        place = self.table.place(row, column.position)
        return int(rows.sum()), f"'{column.values[column.codes[row]][:60]}' in {place}"


def _guess_by_name(table: Table, roles: Roles, unstated: list[str], options: ReadOptions) -> None:
    positions = roles.positions

    def found(vocabulary: Vocabulary) -> list[int]:
        return candidates(table.names, vocabulary, positions.values())

    def take(role: str, places: Iterable[int]) -> None:
        """Give the role the first of the places, unless it has one."""
        for place in places:
            positions.setdefault(role, place)

    if "order" in unstated and any(name.lower().startswith("lineitem") for name in table.names):
        take("order", found((words("name"),)))  # as Shopify calls an order's number
    for role in ("order", "quantity"):
        if role in unstated:
            take(role, found(OF_A_LINE[role]))
    for role in (role for role in unstated if role in ESSENTIAL):
        places = _likeliest(table, roles, role)
        if len(places) == 1:
            positions[role] = places[0]
        elif places and role == "time":
            roles.time_doubt = _several(table, places, "the time", role)
        elif places:
            roles.doubts.append(_several(table, places, f"the {role}", role))
        elif role in ("user", "item"):
            roles.doubts.append(
                f"No column of {table.label} is named like the {role}: it has "
                f"{listing(table.names)}. Choose one with {option(f'{role}_column')}, or say "
                f"{option('header', False)} if that row is data."
            )
    if "rating" in unstated:
        # A `label` may as well be a record company, and `feedback` a sentence.
        flags = [place for place in found(FLAG) if _mostly_numbers(table, place)]
        if len(flags) == 1:
            positions["flag"] = flags[0]
        elif flags and "rating" not in positions:
            roles.doubts.append(_several(table, flags, "what marks an interaction", "rating"))
    if "time" in positions:
        time = positions["time"]
        years = found((words("year"),))
        months = found((words("month"),))
        if "day" in spellings(table.names[time]) and years and months:
            positions |= {"year": years[0], "month": months[0]}
        if _mostly(table, time, DATE_ALONE) or "year" in positions:
            take("clock", (place for place in found(CLOCK) if _mostly(table, place, CLOCK_ALONE)))
    if "event" in unstated:
        take("event", (place for place in found(KIND) if _names_kinds(table, place)))
    for role, vocabulary in OF_A_LINE.items():
        if not is_switched_off(getattr(options, f"{OPTION_OF.get(role, role)}_column", None)):
            take(role, found(vocabulary))
    if roles.has_orders:
        take("title", found(IN_ORDERS["title"]))
    rest = [p for p, name in enumerate(table.header or []) if name and p not in positions.values()]
    has_no_use = positions.keys().isdisjoint({"rating", "flag", "quantity"})
    if "rating" in unstated and len(rest) == 1 and has_no_use and starts_binary(table, rest[0]):
        positions["spare"] = rest[0]


def _likeliest(table: Table, roles: Roles, role: str) -> list[int]:
    """Return the best candidates for an essential role. With several, the user has to choose."""

    def found(vocabulary: Vocabulary, *, filled: bool = False) -> list[int]:
        empty = [p for p in range(table.width) if filled and _is_empty(table, p)]
        return candidates(table.names, vocabulary, [*roles.positions.values(), *empty])

    places = found(ESSENTIAL[role])
    if role == "user":
        places = found(ESSENTIAL[role], filled=True) or places
        is_names = len(places) == 1 and _mostly(table, places[0], FULL_NAME)
        return (is_names and found(ADDRESS, filled=True)) or places
    may_number_lines = any("itemid" in spellings(table.names[place]) for place in places)
    is_settled = len(places) == 1 and not may_number_lines and not _is_empty(table, places[0])
    if roles.has_orders and role in IN_ORDERS and not is_settled:
        surer = found(IN_ORDERS[role], filled=True)
        if surer or len(places) != 1:
            return (surer or found(IN_ORDERS[role]))[:1] or places
    return places


def _is_empty(table: Table, position: int) -> bool:
    return all(row[position] in ("", *NO_ID) for row in table.head)


def _mostly(table: Table, position: int, pattern: re.Pattern[str]) -> bool:
    cells = _first_cells(table, position)
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)


def _names_kinds(table: Table, position: int) -> bool:
    """Return whether the column holds kinds of event. An `event` may as well be a concert."""
    kinds = {row[position].lower() for row in table.head}
    is_few = len(kinds) <= USUAL_KINDS and not _mostly_numbers(table, position)
    return is_few or not kinds.isdisjoint({"purchase", "page_view", "view_item"})


def _mostly_numbers(table: Table, position: int) -> bool:
    numbers = _first_numbers(table, position)
    return bool(2 * np.isnan(numbers).sum() <= len(numbers))


def _first_numbers(table: Table, position: int) -> Array:
    return plain_numbers(pd.Index(_first_cells(table, position), dtype="str"), answers=True)


def _first_cells(table: Table, position: int) -> list[str]:
    return [row[position] for row in table.head if row[position]]


def _several(table: Table, places: list[int], meaning: str, role: str) -> str:
    names = " and ".join(f"'{table.names[place]}'" for place in places)
    remedy = f"Choose one with {option(f'{role}_column')}"
    return f"In {table.label}, {names} could each be {meaning}. {remedy}."


def _guess_by_position(table: Table, roles: Roles, unstated: list[str]) -> None:
    used = [place for place in range(table.width) if any(row[place] for row in table.head)]
    free = [place for place in used if place not in roles.positions.values()]
    for role in ("user", "item"):
        if role in unstated and free:
            roles.positions[role] = free.pop(0)
        elif role in unstated:
            roles.doubts.append(
                f"{table.label} has no column for the {role}. Check the file and its "
                f"{option('separator')}."
            )
    shape = _not_pairs(table, used)
    if shape and "item" in unstated:
        roles.doubts.append(
            f"{table.label} has no header, and {shape}. Each row must be one user and one item: "
            f"say which columns those are with {option('user_column')} and "
            f"{option('item_column')}, or reshape the table."
        )
    if {roles.positions.get("user"), roles.positions.get("item")} != set(used[:2]):
        return  # the usual order does not hold, so it says nothing about the other columns
    for place in used[2:4]:
        may_be_rating = place == used[2] and not _mostly(table, place, LOOKS_LIKE_TIME)
        role = "rating" if may_be_rating or "time" in roles.positions else "time"
        if place in free and role in unstated:
            roles.positions.setdefault(role, place)


def _not_pairs(table: Table, used: list[int]) -> str | None:
    """Return any reason not to take the first two columns for the user and the item."""
    columns = [_first_cells(table, place) for place in used]
    times = [all(map(SURELY_TIME.fullmatch, cells)) for cells in columns]
    if len(used) > 2 and any(times[:2]) and not any(times[2:]):
        return f"its column {used[times.index(True)] + 1} looks like a time"
    forms = [{re.sub(r"[\d.]+", "9", cell) for cell in cells} for cells in columns[1:]]
    is_wordy = all(
        len(form) > len(cells) / 10 for form, cells in zip(forms, columns[1:], strict=True)
    )
    is_alike = is_wordy or all(form <= forms[0] for form in forms)
    is_ragged = len({len(cells) for cells in columns[1:]}) > 2
    is_timed = any(all(map(LOOKS_LIKE_TIME.fullmatch, cells)) for cells in columns[2:4])
    if is_alike and not is_timed and (len(used) > 5 or is_ragged):
        return f"its {len(used)} columns look like a grid of items, or like each user's list"
    return None
