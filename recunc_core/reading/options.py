"""What a user can say about how a source is to be read."""

from pathlib import Path

from pydantic import field_validator

from recunc_core.data.filters import Filters
from recunc_core.reading.bundled import BUNDLED
from recunc_core.reading.catalogue import CATALOGUE

NO_COLUMN = "none"
SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
FILTERS = frozenset(Filters.model_fields)


class ReadOptions(Filters):
    """Whatever is left as None is guessed. A column is a name, or a position counted from 1."""

    user_column: str | int | None = None
    item_column: str | int | None = None
    rating_column: str | int | None = None
    """Or "none", to ignore ratings and 0/1 columns."""
    time_column: str | int | None = None
    """Or "none", to ignore times."""
    event_column: str | int | None = None
    """The kind of each event, or "none"."""
    quantity_column: str | int | None = None
    """Rows with 0 or less are not purchases. Or "none"."""
    separator: str | None = None
    header: bool | None = None
    day_first: bool | None = None
    items: Path | None = None
    """A file of item titles."""
    layout: str | None = None
    """The catalogue name of the dataset whose files the source holds."""

    @property
    def stated(self) -> set[str]:
        """The names of the options that were given."""
        return set(self.model_dump(exclude_none=True))

    @property
    def filters(self) -> tuple[Filters, ...]:
        stated = self.model_dump(include=set(FILTERS), exclude_none=True)
        return (Filters(**stated),) if stated else ()

    @field_validator("separator")
    @classmethod
    def _spell_out_separator(cls, typed: str | None) -> str | None:
        if not typed:
            return None
        separator = SEPARATOR_WORDS.get(typed.lower(), typed)
        if len(separator.encode()) > 4 or set(separator) & set('"\r\n\0'):
            raise ValueError("give up to four characters other than a quote, or tab or space")
        return separator

    @field_validator("layout")
    @classmethod
    def _know_layout(cls, layout: str | None) -> str | None:
        known = [name for name in CATALOGUE if name not in BUNDLED]
        if layout is not None and layout not in known:
            raise ValueError(f"choose one of {', '.join(known)}")
        return layout


GUESS_EVERYTHING = ReadOptions()
