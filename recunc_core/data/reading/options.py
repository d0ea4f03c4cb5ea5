"""What a user can say about how a source is read, and how much data is accepted."""

from functools import cache
from pathlib import Path
from zoneinfo import available_timezones

from pydantic import field_validator

from recunc_core.data.events import Filters
from recunc_core.data.reading.catalogue import BUNDLED, CATALOGUE
from recunc_core.errors import RecuncError

NO_COLUMN = "none"
SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
FILTERS = frozenset(Filters.model_fields)
PLACE = frozenset({"table", "query"})
"""Where in a database the rows are. Like its address, this is never stored."""
UNKEPT = {*FILTERS, *PLACE, "items", "layout"}
"""What does not hold for a dataset's later files."""
RULES = frozenset({"timezone", "keep", "drop", "keep_case"})
"""What holds for a shop's files, whatever their columns are called."""

MAX_UPLOAD_MB = 500
MAX_UNPACKED_GB = 32
MAX_EXPANSION = 200
"""Real tables compress 3 to 30 times; this refuses a compression bomb before the disk fills."""
ALWAYS_UNPACKED_MB = 100
LIMITS = {"files": 50_000, "users": 10**7, "items": 10**7, "rows": 10**9, "kinds of event": 1_000}


def is_switched_off(column: str | int | None) -> bool:
    return isinstance(column, str) and column.lower() == NO_COLUMN


@cache
def known_zones() -> dict[str, str]:
    """Return the names of the time zones, by their lower case."""
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime"})}


class ReadOptions(Filters):
    """How to read a source. None is guessed. The command line's flags describe each option.

    A column is a name, a position counted from 1, or "none".
    """

    user_column: str | int | None = None
    item_column: str | int | None = None
    rating_column: str | int | None = None
    time_column: str | int | None = None
    event_column: str | int | None = None
    quantity_column: str | int | None = None
    price_column: str | int | None = None
    order_column: str | int | None = None
    status_column: str | int | None = None
    category_column: str | int | None = None
    keep: tuple[str, ...] | None = None
    drop: tuple[str, ...] | None = None
    keep_case: bool | None = None
    timezone: str | None = None
    table: str | None = None
    query: str | None = None
    separator: str | None = None
    item_separator: str | None = None
    header: bool | None = None
    day_first: bool | None = None
    items: Path | None = None
    layout: str | None = None

    @property
    def stated(self) -> set[str]:
        """The names of the options that were given."""
        return set(self.model_dump(exclude_none=True))

    @property
    def filters(self) -> tuple[Filters, ...]:
        stated = self.model_dump(include=set(FILTERS), exclude_none=True)
        return (Filters(**stated),) if stated else ()

    @field_validator("separator", "item_separator")
    @classmethod
    def _spell_out_separator(cls, typed: str | None) -> str | None:
        if not typed:
            return None
        separator = SEPARATOR_WORDS.get(typed.lower(), typed)
        if len(separator.encode()) > 4 or set(separator) & set('"\r\n\0'):
            raise ValueError("give up to four characters other than a quote, or tab or space")
        return separator

    @field_validator("keep", "drop", mode="before")
    @classmethod
    def _list_values(cls, given: object) -> tuple[str, ...] | None:
        if given is None:
            return None
        values = given if isinstance(given, list | tuple | set) else [given]
        return tuple(sorted({str(value).strip().lower() for value in values} - {""})) or None

    @field_validator("timezone")
    @classmethod
    def _know_zone(cls, typed: str | None) -> str | None:
        if not typed:
            return None
        if zone := known_zones().get(typed.strip().lower().replace(" ", "_")):
            return zone
        raise ValueError("give a zone's name, such as Europe/Berlin or America/Los_Angeles")

    @field_validator("layout")
    @classmethod
    def _know_layout(cls, layout: str | None) -> str | None:
        known = [name for name in CATALOGUE if name not in BUNDLED]
        if layout is not None and layout not in known:
            raise ValueError(f"choose one of {', '.join(known)}")
        return layout


GUESS_EVERYTHING = ReadOptions()


def check_unpacked(label: str, size: int, packed_size: int) -> None:
    """Refuse a file that holds too much, or too much for its packed size."""
    if size > MAX_UNPACKED_GB * 10**9:
        raise RecuncError(
            f"{label} holds more than the limit of {MAX_UNPACKED_GB} GB. "
            "Use a part of the data, or leave out the columns that are not needed."
        )
    if size > max(ALWAYS_UNPACKED_MB * 10**6, MAX_EXPANSION * packed_size):
        raise RecuncError(
            f"{label} unpacks to more than the limit of {MAX_EXPANSION} times its size. "
            "If you trust it, unpack it yourself or save it as plain CSV, and name the result."
        )


def check_count(label: str, things: str, count: int) -> None:
    """Refuse a source that has too many of these things."""
    limit = LIMITS[things]
    if count > limit:
        raise RecuncError(
            f"{label} has more than the limit of {limit:,} {things}. Use a part of the data."
        )
