"""Which column is the user, the item, the rating and the time."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.errors import option
from recunc_core.reading.headers import (
    GENRES,
    ITEM,
    TITLE,
    USER,
    Vocabulary,
    candidates,
    find_header,
    listing,
    spellings,
    stated_position,
    words,
)
from recunc_core.reading.numerals import plain_numbers
from recunc_core.reading.options import NO_COLUMN, ReadOptions
from recunc_core.reading.table import Table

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
)
ACTS = (
    "click clicked like liked purchase purchased bought buy watched view viewed played read "
    "converted conversion interacted interaction engaged ordered booked listened opened visited"
)
FLAG: Vocabulary = (
    words(f"{ACTS} clicks label target relevant feedback response")
    | {prefix + act for prefix in ("is", "has", "was", "did") for act in ACTS.split()},
)
QUANTITY: Vocabulary = (words("quantity qty units quantityordered orderquantity"),)
KIND: Vocabulary = (
    words("event action activity behavior behaviour interaction", "type", "kind")
    | words("event action behavior behaviour eventname"),
)
VOCABULARIES = {"user": USER, "item": ITEM, "rating": RATING, "time": TIME}
DESCRIPTION = words("description") | words("item product", "description")
OPTIONAL = {"event": KIND, "quantity": QUANTITY}
USUAL_KINDS = 12
ROLE_NAMES = {"flag": "filter", "spare": None}
SURELY_TIME = re.compile(r"1\d{9}(\d{3})?(\.\d+)?|\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{4}.*")
LOOKS_LIKE_TIME = re.compile(r"\d{8,}(\.\d+)?|\d+[-/.]\w+[-/.]\d+.*")


@dataclass
class Roles:
    """Column positions, counted from 0."""

    user: int | None = None
    item: int | None = None
    rating: int | None = None
    time: int | None = None
    flag: int | None = None
    """Says by its name that a 0 means that nothing happened."""
    spare: int | None = None
    """The only column of unknown meaning. If all that it holds is 0 and 1, the user is told."""
    year: int | None = None
    month: int | None = None
    """With `year`, where `time` is the day of the month."""
    quantity: int | None = None
    event: int | None = None
    title: int | None = None
    genres: int | None = None
    doubts: list[str] = field(default_factory=list)
    """What the user has to settle before the table can be read."""
    time_doubt: str | None = None

    @property
    def positions(self) -> dict[str, int]:
        return {role: place for role, place in vars(self).items() if isinstance(place, int)}

    def by_column(self, table: Table) -> dict[str, str | None]:
        taken = {place: ROLE_NAMES.get(role, role) for role, place in self.positions.items()}
        return {name: taken.get(place) for place, name in enumerate(table.distinct_names)}


def with_header(table: Table, options: ReadOptions) -> Table:
    expected = [
        (frozenset(spellings(choice) - {""}), *vocabulary) if _is_name(choice) else vocabulary
        for role, vocabulary in VOCABULARIES.items()
        for choice in [getattr(options, f"{role}_column")]
    ]
    return find_header(table, expected, options.header)


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    roles = Roles()
    if table.width < 2:
        roles.doubts.append(
            f"Only one column was found in {table.label}. State what stands between the cells, "
            f"as in {option('separator', '::')} or {option('separator', 'space')}, or look for a "
            "stray quote."
        )
        return roles
    choices = {role: getattr(options, f"{role}_column") for role in VOCABULARIES | OPTIONAL}
    for role, choice in choices.items():
        if choice is None or (role not in ("user", "item") and str(choice).lower() == NO_COLUMN):
            continue
        position = stated_position(table, choice)
        if position in roles.positions.values():
            roles.doubts.append(
                f"The column '{table.names[position]}' was chosen twice. "
                f"Give {option(f'{role}_column')} another one."
            )
        setattr(roles, role, position)
    unstated = [role for role, choice in choices.items() if choice is None]
    if any(table.header or []):
        _guess_by_name(table, roles, unstated)
    else:
        _guess_by_position(table, roles, unstated)
        joined = sum(bool(re.search(r"[;\t]|::", row[0])) for row in table.head)
        if options.separator is None and joined >= max(1, len(table.head) / 2):
            roles.doubts.append(
                f"It is unclear what separates the cells of {table.label}. State it, as in "
                f"{option('separator', 'semicolon')}."
            )
    return roles


def _is_name(choice: str | int | None) -> bool:
    return isinstance(choice, str) and not choice.isdecimal() and choice.lower() != NO_COLUMN


def _guess_by_name(table: Table, roles: Roles, unstated: list[str]) -> None:
    def found(vocabulary: Vocabulary) -> list[int]:
        return candidates(table.names, vocabulary, roles.positions.values())

    for role in (role for role in unstated if role in VOCABULARIES):
        places = found(VOCABULARIES[role])
        if len(places) == 1:
            setattr(roles, role, places[0])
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
        flags = [place for place in found(FLAG) if _mostly_numbers(table, place)]
        if len(flags) == 1:
            roles.flag = flags[0]
        elif flags and roles.rating is None:
            roles.doubts.append(_several(table, flags, "what marks an interaction", "rating"))
    if roles.time is not None and "day" in spellings(table.names[roles.time]):
        years, months = found((words("year"),)), found((words("month"),))
        if years and months:
            roles.year, roles.month = years[0], months[0]
    if "quantity" in unstated:
        roles.quantity = next(iter(found(QUANTITY)), None)
    if "event" in unstated:
        roles.event = next((p for p in found(KIND) if _few_words(table, p)), None)
    roles.title = next(iter(found((TITLE[0], DESCRIPTION))), None)
    roles.genres = next(iter(found(GENRES[:1])), None)
    rest = [p for p, name in enumerate(table.header or []) if name]
    rest = [place for place in rest if place not in roles.positions.values()]
    if "rating" in unstated and len(rest) == 1 and roles.rating is roles.flag is roles.quantity:
        roles.spare = rest[0] if starts_binary(table, rest[0]) else None


def starts_binary(table: Table, position: int) -> bool:
    return set(_first_numbers(table, position)) <= {0, 1}


def _few_words(table: Table, position: int) -> bool:
    """An `event` may as well be a concert, and an `action` a number."""
    kinds = {row[position].lower() for row in table.head}
    return len(kinds) <= USUAL_KINDS and not _mostly_numbers(table, position)


def _mostly_numbers(table: Table, position: int) -> bool:
    """A `label` may as well be a record company, and `feedback` a sentence."""
    numbers = _first_numbers(table, position)
    return bool(2 * np.isnan(numbers).sum() <= len(numbers))


def _first_numbers(table: Table, position: int) -> Array:
    cells = [row[position] for row in table.head if row[position]]
    return plain_numbers(pd.Index(cells, dtype="str"), answers=True)


def _several(table: Table, places: list[int], meaning: str, role: str) -> str:
    names = " and ".join(f"'{table.names[place]}'" for place in places)
    remedy = f"Choose one with {option(f'{role}_column')}"
    return f"In {table.label}, {names} could each be {meaning}. {remedy}."


def _guess_by_position(table: Table, roles: Roles, unstated: list[str]) -> None:
    used = [place for place in range(table.width) if any(row[place] for row in table.head)]
    free = [place for place in used if place not in roles.positions.values()]
    for role in ("user", "item"):
        if role in unstated and free:
            setattr(roles, role, free.pop(0))
        elif role in unstated:
            roles.doubts.append(
                f"{table.label} has no column for the {role}. Check the file and its "
                f"{option('separator')}."
            )
    if "item" in unstated and (shape := _not_pairs(table, used)):
        roles.doubts.append(
            f"{table.label} has no header, and {shape}. Each row must be one user and one item: "
            f"say which columns those are with {option('user_column')} and "
            f"{option('item_column')}, or reshape the table."
        )
    if {roles.user, roles.item} != set(used[:2]):
        return  # the usual order does not hold, so it says nothing about the other columns
    after = [place for place in used[2:4] if place in free]
    for place in after:
        cells = [row[place] for row in table.head if row[place]]
        is_time = sum(bool(LOOKS_LIKE_TIME.fullmatch(cell)) for cell in cells) > len(cells) / 2
        role = "rating" if roles.time is not None or (place == used[2] and not is_time) else "time"
        if role in unstated and getattr(roles, role) is None:
            setattr(roles, role, place)


def _not_pairs(table: Table, used: list[int]) -> str | None:
    """Why the first two columns should not be taken for the user and the item."""
    columns = [[row[place] for row in table.head if row[place]] for place in used]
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
