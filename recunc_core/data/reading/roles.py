"""Which column is the user, the item, the time, and each of the rest."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recunc_core.arrays import Array
from recunc_core.data.events import DISLIKE_WORDS
from recunc_core.data.reading import headers
from recunc_core.data.reading.headers import Vocabulary, candidates, listing, spellings, words
from recunc_core.data.reading.nesting import FRACTION
from recunc_core.data.reading.options import ReadOptions, is_switched_off
from recunc_core.data.reading.table import NO_ID, Column, Table
from recunc_core.errors import option

CHOSEN = (*headers.ESSENTIAL, "event", "quantity", "price", "order", "status", "category")
"""The roles that have an option."""
OPTION_OF = dict.fromkeys(headers.STATUSES, "status") | {"genres": "category", "dislike": "rating"}
"""The roles that another role's option switches off."""
USUAL_KINDS = 12
FEW_UNKNOWN = 4
FEWEST_TO_JUDGE = 20

NUMBER = r"[-+−]?[\d.,]*\d([eE][-+]?\d+)?"
YES = r"true|yes|y|t|like[ds]?|love[ds]?|(thumbs?[ _-]?)?up(vote)?|positive|good|👍"
NO = "false|no|n|f|neutral"
FEEDBACK = f"(?i){NUMBER}|{YES}|{NO}|{DISLIKE_WORDS}"
DATE_ALONE = r"\w+[-/. ]+\w+[-/., ]+\d+([ T]00:00:00(\.0+)?)?"
SURELY_TIME = r"1\d{9}(\d{3})?(\.\d+)?|\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{4}.*"
LOOKS_LIKE_TIME = r"\d{8,}(\.\d+)?|(\d+[-/. ]\w+[-/. ]|\w{3,9} \d\d?, )\d\d+.*|.*\d:\d\d:\d\d.*"
SEVERAL_IDS = r"[\w-]*\d[\w-]*([ ;|][\w-]*\d[\w-]*)+"
PRODUCT_ID = r"B0[0-9A-Z]{8}|0\d{8}[\dX]|97[89]\d{10}|(?i:i|item|sku|product|movie)[_-]?\d+"
PERSON_ID = r"A[0-9A-Z]{11,27}|\S+@\S+|(?i:u|user|customer)[_-]?\d+"


@dataclass
class Roles:
    """What each column of a table is taken for."""

    positions: dict[str, int] = field(default_factory=dict)
    """Counted from 0. Besides the roles in CHOSEN and OF_A_LINE:

    `flag` says yes or no to each row. `spare` is the only column of unknown meaning; if all that it
    holds is 0 and 1, the user is told. With `year` and `month`, `time` is the day of the month,
    and with `clock` the date.
    """
    doubts: list[str] = field(default_factory=list)
    """What the user has to settle before the table can be read."""
    time_doubt: str | None = None

    @property
    def has_orders(self) -> bool:
        return not self.positions.keys().isdisjoint({"order", "quantity"})


@dataclass
class Lines:
    """A table's columns while its rows are sifted: which are kept, and why the others are not."""

    table: Table
    columns: dict[str, Column]
    """By role."""
    options: ReadOptions
    keep: Array
    times: pa.ChunkedArray | None = None
    """Plain text: nearly all of them differ, so encoding them would save nothing."""
    dropped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    decisions: Counter[str] = field(default_factory=Counter)
    """Rows that were kept but not taken to the letter, by what was done."""

    def drop(self, rows: Array, reason: str) -> None:
        """Drop the marked rows, and count those that were still kept."""
        if rows.any():
            self.dropped[reason] += int(np.count_nonzero(rows & self.keep))
            self.keep &= ~rows

    def keeps(self, value: str) -> bool:
        return value in (self.options.keep or ())

    def drop_values(self, column: Column, wrong: Array, reason: str) -> None:
        """Drop the rows of the marked values, as the user overrules. `reason` has a {} for each."""
        text = column.values.str.lower()
        wrong = (wrong | text.isin(self.options.drop or ())) & ~text.isin(self.options.keep or ())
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
        rows = column.rows_with(wrong) & self.keep
        if not rows.any():
            return 0, ""
        row = int(rows.argmax())
        place = self.table.place(row, column.position)
        return int(rows.sum()), f"'{column.values[column.codes[row]][:60]}' in {place}"


def read_ahead(table: Table) -> Table:
    """Read in one pass the columns that may get a role: all, unless many have unknown names."""
    known = [p for p in table.places if spellings(table.header[p]) & headers.ANY_NAME]
    has_many = len(table.header) - len(known) > FEW_UNKNOWN
    table.cells(known if known and has_many else table.places)
    return table


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    """Follow the options, and guess the other columns by name, or without a header by content."""
    roles = Roles()
    is_guessed = options.separator is None and not table.has_header
    if len(table.header) < 2 or (is_guessed and table.mostly(0, r".*([;\t]|::).*|\d+ \d+ \d+")):
        roles.doubts.append(
            f"It is unclear what separates the cells of {table.label}. State it with "
            f"{option('separator')}, or look for a stray quote."
        )
        return roles
    choices = {role: getattr(options, f"{role}_column") for role in CHOSEN}
    for role, choice in choices.items():
        if choice is None or (role not in ("user", "item") and is_switched_off(choice)):
            continue
        position = headers.stated_position(table, choice)
        if position in roles.positions.values():
            roles.doubts.append(
                f"The column '{table.names[position]}' was chosen twice. "
                f"Give {option(f'{role}_column')} another one."
            )
        roles.positions[role] = position
    unstated = [role for role, choice in choices.items() if choice is None]
    if table.has_header:
        _guess_by_name(table, roles, unstated)
        _guess_the_rest(table, roles, unstated, options)
    else:
        _guess_by_content(table, roles, unstated)
    return roles


def _guess_by_name(table: Table, roles: Roles, unstated: list[str]) -> None:
    """Find the user, the item, the rating and the time. Between equal names, the user chooses."""
    positions = roles.positions
    is_shopify = any(name.lower().startswith("lineitem") for name in table.names)
    for role in ("order", "quantity"):
        names = headers.OF_A_LINE[role]
        if role == "order" and is_shopify:
            names = (words("name"), *names)
        if role in unstated and (places := _free(table, roles, names, role)):
            positions[role] = places[0]
    for role in (role for role in unstated if role in headers.ESSENTIAL):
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
                f"{option('header', False)} if that row is data. A grid must first be reshaped "
                "to a row for each user and item."
            )


def _guess_the_rest(table: Table, roles: Roles, unstated: list[str], options: ReadOptions) -> None:
    positions = roles.positions

    def free(vocabulary: Vocabulary) -> list[int]:
        return _free(table, roles, vocabulary)

    def take(role: str, places: Iterable[int]) -> None:
        """Give the role the first of the places, unless it has one."""
        for place in places:
            positions.setdefault(role, place)

    if "rating" in unstated:
        # A `label` may as well be a record company, and `feedback` a sentence.
        flags = [p for p in free(headers.FLAG) if table.mostly(p, FEEDBACK)]
        flags = flags or [p for p in free(headers.OPINION) if _names_kinds(table, p)]
        if len(flags) == 1:
            positions["flag"] = flags[0]
        elif flags and "rating" not in positions:
            roles.doubts.append(_several(table, flags, "what marks an interaction", "rating"))
    if "time" in positions:
        years, months = free((words("year"),)), free((words("month"),))
        if "day" in spellings(table.names[positions["time"]]) and years and months:
            positions |= {"year": years[0], "month": months[0]}
        clocks = [place for place in free(headers.CLOCK) if table.mostly(place, r"\d\d?:\d\d.*")]
        if clocks and ("year" in positions or table.mostly(positions["time"], DATE_ALONE)):
            positions["clock"] = clocks[0]
    if "event" in unstated:
        take("event", (place for place in free(headers.KIND) if _names_kinds(table, place)))
    for role, vocabulary in headers.OF_A_LINE.items():
        if not is_switched_off(getattr(options, f"{OPTION_OF.get(role, role)}_column", None)):
            take(role, _free(table, roles, vocabulary, role))
    for names in headers.LINE_TITLE if roles.has_orders else headers.LINE_TITLE[:-1]:
        take("title", (place for place in free((names,)) if _names_items(table, roles, place)))
    rest = [p for p, name in enumerate(table.header) if name and p not in positions.values()]
    says_nothing = positions.keys().isdisjoint({"rating", "flag", "quantity"})
    if "rating" in unstated and says_nothing and len(rest) <= FEW_UNKNOWN:
        take("flag", (place for place in rest if _has_dislikes(table, place)))
        if len(rest) == 1 and "flag" not in positions and table.mostly(rest[0], FEEDBACK):
            positions["spare"] = rest[0]


def _free(table: Table, roles: Roles, vocabulary: Vocabulary, role: str = "") -> list[int]:
    """Return the best named columns without a role. A whole order's amounts are no line's."""
    of_orders = table.repeated if role in ("price", "quantity") else ()
    return candidates(table.names, vocabulary, [*roles.positions.values(), *of_orders])


def _likeliest(table: Table, roles: Roles, role: str) -> list[int]:
    """Return the best candidates for an essential role."""

    def filled(vocabulary: Vocabulary) -> list[int]:
        for names in vocabulary:
            if found := [p for p in _free(table, roles, (names,)) if _is_filled(table, p)]:
                return found
        return []

    places = _free(table, roles, headers.ESSENTIAL[role])
    if role == "user" and len(_free(table, roles, (frozenset().union(*headers.USER),))) > 1:
        places = filled(headers.USER) or places
        if len(places) == 1 and table.mostly(places[0], r"\D+ \D+"):  # several people have one name
            return filled(headers.ADDRESS) or places
        visitors = filled((words("userpseudoid anonymousid"),))
        if len(places) == 1 and visitors and table.column(places[0]).holds("", *NO_ID).mean() > 0.5:
            return visitors
    elif roles.has_orders and role in headers.IN_ORDERS:
        may_number_lines = any("itemid" in spellings(table.names[place]) for place in places)
        if len(places) != 1:
            surer = filled(headers.IN_ORDERS[role]) or _free(table, roles, headers.IN_ORDERS[role])
            return surer[:1] or places
        if may_number_lines or not _is_filled(table, places[0]):
            return filled(headers.IN_ORDERS[role])[:1] or places
    return places


def _guess_by_content(table: Table, roles: Roles, unstated: list[str]) -> None:
    """Take the first two columns for the user and the item, and the others for what they hold."""
    positions = roles.positions
    used = telling_places(table)
    if len(set(used) - set(positions.values())) < len({"user", "item"} & set(unstated)):
        roles.doubts.append(f"{table.label} has no two columns for a user and an item.")
    elif "user" in unstated and "item" in unstated and (doubt := _not_pairs(table, used)):
        roles.doubts.append(f"{table.label} has no header, and {doubt}")
    if roles.doubts:
        return
    for role in (role for role in ("user", "item") if role in unstated):
        positions[role] = next(p for p in used if p not in positions.values())
    is_usual_order = {positions["user"], positions["item"]} == set(used[:2])
    for place in [place for place in used if place not in positions.values()]:
        if table.header[place] == "items.clicked":
            positions["flag"] = place
        elif table.mostly(place, LOOKS_LIKE_TIME if is_usual_order else SURELY_TIME):
            if "time" in unstated:
                positions.setdefault("time", place)
        elif not is_usual_order or place not in used[2:4]:
            continue
        elif not table.mostly(place, FEEDBACK):
            if "event" in unstated and _names_kinds(table, place):
                positions.setdefault("event", place)
        elif "rating" in unstated and (place == used[2] or "time" in positions):
            if not _follows(table.column(place), table.column(positions["item"]), 1):  # a category
                positions.setdefault("rating", place)
        elif "time" in unstated and len(used) == 4 and table.mostly(used[2], FEEDBACK):
            positions["time"] = place  # any number that grows with time


def as_feedback(column: Column) -> Column:
    """Return the column with 1 for a yes or a like, 0 for a no, and -1 for a dislike."""
    values = pa.array(column.values.array, pa.string())
    for number, pattern in (("1", YES), ("0", NO), ("-1", DISLIKE_WORDS)):
        values = pc.if_else(pc.match_substring_regex(values, f"(?i)^({pattern})$"), number, values)
    return replace(column, values=pd.Index(values, dtype="str"))


def telling_places(table: Table) -> list[int]:
    """Return the filled columns, but for a second one that has one value, as in TREC's files."""
    used = [place for place in table.places if len(table.sample(place))]
    if len(used) > 3 and set(table.sample(used[1])) in ({"0"}, {"Q0"}):
        del used[1]
    return used


def _not_pairs(table: Table, used: list[int]) -> str | None:
    """Return any reason not to take the first two columns for the user and the item."""
    choose = f"Say which columns they are with {option('user_column')} and {option('item_column')}."
    if several := [str(place + 1) for place in used if table.mostly(place, SEVERAL_IDS)]:
        return f"column {' and '.join(several)} may hold several items of each user. {choose}"
    times = [table.mostly(place, SURELY_TIME) for place in used]
    if len(used) > 2 and any(times[:2]) and not any(times[2:]):
        return f"its column {used[times.index(True)] + 1} looks like a time, not an id. {choose}"
    is_product, is_person = (
        [table.mostly(place, pattern) for place in used[:2]] for pattern in (PRODUCT_ID, PERSON_ID)
    )
    if is_product == [True, False] or is_person == [False, True]:
        first, second = (f"'{table.sample(place)[0][:40]}'" for place in used[:2])
        return (
            f"may have the item first. Is {first} a user who has the item {second}, or the other "
            f"way round? Say {option('user_column', used[0] + 1)} or "
            f"{option('user_column', used[1] + 1)}."
        )
    kinds = {table.mostly(place, NUMBER) for place in used[1:]}
    is_timed = any(table.mostly(place, LOOKS_LIKE_TIME) for place in used[2:4])
    is_ids = len(used) > 2 and table.sample(used[2]).nunique() > USUAL_KINDS
    is_row_each = is_ids and table.is_unique(used[0]) and not table.mostly(used[2], FRACTION)
    if len(kinds) == 1 and not is_timed and (len(used) > 5 or is_row_each):
        return (
            f"its {len(used)} columns look like a grid of items, or like each user's list. For "
            f"lists, name what parts the cells as the {option('item_separator')}. Reshape a grid "
            f"to a row for each user and item. If it has that already: {choose}"
        )
    return None


def _is_filled(table: Table, place: int) -> bool:
    return not table.column(place).values.isin(["", *NO_ID]).all()


def _has_dislikes(table: Table, place: int) -> bool:
    """Return whether a column holds a few values, of which one is a dislike and one is not."""
    said = set(as_feedback(table.column(place)).values) if table.sample(place).nunique() < 5 else ()
    return "-1" in said and ("1" in said or "" in said) and "2" not in said


def _names_kinds(table: Table, place: int) -> bool:
    """Return whether the column holds kinds of event. An `event` may as well be a concert."""
    kinds = set(table.sample(place).str.lower())
    is_few = 0 < len(kinds) <= USUAL_KINDS and not table.mostly(place, NUMBER)
    return is_few or not kinds.isdisjoint({"purchase", "page_view", "view_item"})


def _names_items(table: Table, roles: Roles, place: int) -> bool:
    """Return whether a column may hold titles. A review's headline differs from row to row."""
    if not _is_filled(table, place):
        return False
    if roles.has_orders or "item" not in roles.positions:
        return True
    titles, items = table.columns([place, roles.positions["item"]])
    return _follows(titles, items, 0.5) is not False


def _follows(column: Column, key: Column, share: float) -> bool | None:
    """Return whether this share of the rows that repeat a key repeat its value too.

    With one value, or few repeats, there is no telling, and the result is None.
    """
    rows = ~column.holds("")
    keys, values = key.codes[rows], column.codes[rows]
    value_of = np.full(len(key.values), -1, values.dtype)
    value_of[keys] = values
    firsts = np.count_nonzero(value_of >= 0)
    if len(keys) - firsts < FEWEST_TO_JUDGE or len(column.values) < 2:
        return None
    return bool(np.count_nonzero(value_of[keys] == values) - firsts >= share * (len(keys) - firsts))


def _several(table: Table, places: list[int], meaning: str, role: str) -> str:
    names = " and ".join(f"'{table.names[place]}'" for place in places)
    choices = " or ".join(option(f"{role}_column", table.distinct_names[place]) for place in places)
    return f"In {table.label}, {names} could each be {meaning}. Say {choices}."
