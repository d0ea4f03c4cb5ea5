"""What a user can say about how a source is to be read."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, field_validator

from recunc_core.reading.catalogue import CATALOGUE

NO_COLUMN = "none"
SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
FILTERS = frozenset({"min_rating", "min_user_interactions", "min_item_interactions"})


class ReadOptions(BaseModel):
    """Whatever is left as None is guessed. A column is a name, or a position counted from 1."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    user_column: str | int | None = None
    item_column: str | int | None = None
    rating_column: str | int | None = None
    """Or "none", to ignore ratings and 0/1 columns."""
    time_column: str | int | None = None
    """Or "none", to ignore times."""
    separator: str | None = None
    header: bool | None = None
    day_first: bool | None = None
    items: Path | None = None
    """A file of item titles."""
    min_rating: float | None = None
    min_user_interactions: int | None = Field(default=None, ge=0)
    min_item_interactions: int | None = Field(default=None, ge=0)
    layout: str | None = None
    """The catalogue name of the dataset whose files the source holds."""

    @property
    def stated(self) -> set[str]:
        """The names of the options that were given."""
        return set(self.model_dump(exclude_none=True))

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
        known = [name for name in CATALOGUE if name != "sample"]
        if layout is not None and layout not in known:
            raise ValueError(f"choose one of {', '.join(known)}")
        return layout


GUESS_EVERYTHING = ReadOptions()
