"""Files that say who may be mailed and what is in stock. In doubt they are refused."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.data.ids import folded, is_in, spelled_as
from recunc_core.data.reading.headers import candidates, listing, spellings, stated_position, words
from recunc_core.data.reading.options import NO_COLUMN, is_switched_off
from recunc_core.data.reading.side_files import KEYS, filled_rows, side_table
from recunc_core.data.reading.sources import Source
from recunc_core.data.reading.table import MISSING, Column, Table, plain_numbers
from recunc_core.errors import RecuncError, option
from recunc_core.shop.orders.lines import amounts

Side: TypeAlias = Literal["user", "item"]


@dataclass(frozen=True)
class _Words:
    """Patterns for names and values, written in lower case with nothing between their words."""

    subject: str
    yes_column: str
    no_column: str
    """A yes in such a column refuses."""
    description: str
    """A column that neither allows nor refuses."""
    other_matter: str
    """A column of yes and no that may be passed over beside one that decides."""
    yes: str
    no: str


OTHER_CHANNELS = "sms|phone|whatsapp"
WORDS = {
    "user": _Words(
        "consent",
        yes_column=r"(is|has|buyer|customer)?(accepts?|allows?|can|okto)?(e?mail)?(marketing|newsletter)?"
        r"(e?mails?)?(consent(ed|given)?|opt(ed)?in|subscri(bed|ber|ption)|permission|allowed"
        r"|mailable|(?<=marketing)|(?<=newsletter)|(?<=[ns]email)|(?<=toemail))(status|state)?"
        r"|gdpr(consent)?|emailstatus",
        no_column=r"(?!.*(sms|phone|call)).*(unsub|opt(ed)?out|donot|dont|^no(e?mail"
        r"|marketing|newsletter)|suppress|bounce|block|blacklist|complain|deleted|erased|withdrawn|revoked).*",
        description=r"(first|last|full|given|family|sur|company|customer|user)?name|phone(number)?|city"
        r"|country|zip|postcode|address\d?|company",
        other_matter=rf".*({OTHER_CHANNELS}|tax|verified|total|orders|spent|rating|count).*",
        yes=r"subscribed|opt(ed)?in|consent(ed)?|granted|accepted|allowed",
        no=r"(un|not|non|never)subscribed|opt(ed)?out|cleaned|bounced|suppressed|pending|unconfirmed"
        r"|denied|declined|refused|revoked|withdrawn|redacted|invalid|transactional",
    ),
    "item": _Words(
        "stock",
        yes_column=r"(is|variant|current|total|units)?((in)?stock|inventory|available|availability"
        r"|onhand|quantity|qty)+(level|count|status|units)?|(is)?(active|published|sal(e?)able)",
        no_column=r"(is)?(outofstock|soldout|discontinued|archived|deleted|hidden)",
        description=r"(item|product)?(name|title|description|category|type|brand|price)|vendor|genres"
        r"|handle|url|image",
        other_matter=r".*(tax|ship|gift|feature|review|backorder|individual|position|price|gram|weight"
        r"|committed|incoming|unavailable).*",
        yes=r"instock|available|active|publish(ed)?|enabled|lowstock",
        no=r"outofstock|soldout|unavailable|notavailable|discontinued|(on)?backorder|draft|archived"
        r"|inactive|disabled",
    ),
}
REASON_COLUMN = r".*(reason|campaign|suppression).*"
"""A refusing column of this name says why or when, so anything in it refuses."""
NOTHING = ("[]", "{}", "-", "no", "false", "0")
MAY_REFUSE_COLUMN = (
    r"(?!.*(sms|phone|call)).*(spam|abuse|junk|clean|invalid|deliverab|exclu|den(y|ied)|bann|stop"
    r"|refus|declin|object|restrict|remov|inactive|disabled|deactivat|anonymi|forgot|erasure|^dnc$"
    r"|nocontact|abmeld|abgemeld|sperr|widerr|widerspr|d[eé]sinscri|d[eé]sabonn).*"
)
MAY_REFUSE_VALUE = (
    r"unsub|opt(?:ed)?out|suppress|spam|bounce|complain|blacklist|blocklist|undeliverable|withdrew"
    r"|withdrawn|(?:donot|don'?t|never|^no)(?:e?mail|contact|send|market|newsletter)"
)
DATE = r"[1-9]\d{3}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d\d.*"
SHOWN_VALUES = 6
ALLOWS, ABSTAINS, REFUSES = 1, 0, -1


@dataclass(frozen=True)
class Permissions:
    """What a consent or stock file says about a dataset's users or items."""

    side: Side
    allowed: "pd.Index[str]"
    """With those that are unknown."""
    refused: int
    unknown: "pd.Index[str]"
    """Allowed, and not in the data."""
    unlisted: int
    """In the data and not in the file, and so left out."""
    columns: tuple[str, ...]
    """Those that decided. With none, every id in the file is allowed."""

    @property
    def counts(self) -> dict[str, int]:
        known = len(self.allowed) - len(self.unknown)
        counts = {"allowed": known, "refused": self.refused, "unknown": len(self.unknown)}
        return counts | {"unlisted": self.unlisted}

    def refusing(self, strangers: "pd.Index[str]") -> Self:
        """Return the permissions with these unknown ids refused."""
        allowed, unknown = (ids[~is_in(ids, strangers)] for ids in (self.allowed, self.unknown))
        return replace(
            self, allowed=allowed, unknown=unknown, refused=self.refused + len(strangers)
        )

    @property
    def sentence(self) -> str:
        counts = self.counts
        subject = WORDS[self.side].subject.capitalize()
        by = f", by {listing(list(self.columns))}" if self.columns else ""
        example = f" (such as '{self.unknown[0][:60]}')" if len(self.unknown) else ""
        return (
            f"{subject}{by}: {counts['allowed']:,} allowed, {self.refused:,} refused, "
            f"{counts['unknown']:,} allowed but unknown in the data{example}, and "
            f"{self.unlisted:,} left out because the file does not list them."
        )


def read_permissions(
    source: Source | Iterable[object],
    side: Side,
    known: "pd.Index[str]",
    column: str | int | None = None,
    yes: str | Sequence[str] | None = None,
    keyword: str | None = None,
) -> Permissions:
    """Read which of the `known` users or items a file allows.

    `column` and its `yes` values decide, if they are given. `keyword` is the option that named the
    file.
    """
    # Python may name only new users. A file that does is another shop's, or has other ids.
    may_be_new = side == "user" and not isinstance(source, Source)
    if not isinstance(source, Source) and not hasattr(source, "columns"):
        source = pd.DataFrame({side: list(source)})
    hints = (words("consent optin subscribed newsletter status stock instock inventory quantity"),)
    with side_table(source, [KEYS[side], hints]) as table:
        columns = table.columns(table.places)
        key = _id_column(table, columns, side, known)
        rows = filled_rows([key])
        others = [c for c in columns if c is not key and _is_there(c)]
        heading = key.name if table.has_header else key.text[rows][0]
        is_exclusion = "@" not in heading and _matches(WORDS[side].no_column, heading)
        if column is None and is_exclusion and heading not in known:
            raise _question(table, side, f"seems to list the {side}s to leave out: '{heading}'")
        deciding = _deciding(table, others, side, column, yes)
        if side == "user":
            _require_no_hidden_refusal(table, others, deciding)
        is_allowed = _is_allowed(deciding, side, rows, [yes] if isinstance(yes, str) else yes)
        ids = spelled_as(key.as_ids().text, known)
        allowed = ids[rows & is_allowed].unique()
        refused = ids[rows & ~is_allowed].unique()
        # An id without digits may have been taken for the header.
        if table.row_numbers[0] > 1 and not deciding and key.name in known:
            allowed = allowed.insert(0, key.name).unique()
    # One no is enough for a person, and one warehouse that has it for a product.
    if side == "user":
        allowed = allowed[~is_in(folded(allowed), folded(refused))]
    refused = refused[~is_in(refused, allowed)]
    names = tuple(each.name for each in deciding)
    unlisted = int((~is_in(known, allowed.append(refused))).sum())
    found = Permissions(
        side, allowed, len(refused), allowed[~is_in(allowed, known)], unlisted, names
    )
    if may_be_new:
        return found
    if unlisted == len(known):
        named = option(keyword or f"only_{side}s")
        raise RecuncError(
            f"No id in {named} is among this data's {side}s: the file has "
            f"'{ids[rows][0][:60]}', and the data '{known[0]}'. Check that the two belong "
            "together, and that no spreadsheet has changed the ids."
        )
    if not found.counts["allowed"]:
        raise RecuncError(f"{table.label} allows no {side} of this data. {found.sentence}")
    return found


def _id_column(table: Table, columns: list[Column], side: Side, known: "pd.Index[str]") -> Column:
    """Return the column of ids that matches the data best: a shop lists numbers and addresses."""

    def matches(column: Column) -> int:
        return int(is_in(folded(column.as_ids().values), folded(known)).sum())

    named = [c for c in columns if _is_id(c, side)]
    # A line number may match by chance, so a plain `id` comes last.
    telling = [c for c in named if "id" not in spellings(c.name) and matches(c)]
    unnamed = [c for c in columns if not _is_named(c, side) and c.values.size > 1]
    return max(telling or named or unnamed[:1] or columns[:1], key=matches)


def _is_there(column: Column) -> bool:
    """Return whether the column has a name or a value. A separator at a line's end adds neither."""
    return bool(column.table.header[column.position]) or any(column.values)


def _is_id(column: Column, side: Side) -> bool:
    return bool(candidates([column.name], KEYS[side]))


def _matches(pattern: str, name: str) -> bool:
    return any(re.fullmatch(pattern, spelling) for spelling in spellings(name))


def _is_named(column: Column, side: Side) -> bool:
    known = WORDS[side]
    return _matches(f"{known.yes_column}|{known.no_column}|status", column.name)


def _deciding(
    table: Table,
    others: list[Column],
    side: Side,
    stated: str | int | None,
    yes: str | Sequence[str] | None,
) -> list[Column]:
    """Return the columns that decide, with the one for the `yes` values first. In doubt, ask."""
    known = WORDS[side]
    refusing = [column for column in others if _matches(known.no_column, column.name)]
    if is_switched_off(stated):
        return refusing if side == "user" else []
    if stated is not None:
        chosen = table.column(stated_position(table, stated))
        return [chosen, *(column for column in refusing if column.position != chosen.position)]
    allowing = [
        column
        for column in others
        if column not in refusing and (_is_named(column, side) or _is_an_answer(column, side))
    ]
    rest = [column for column in others if column not in allowing + refusing]
    if allowing:
        unclear = [c for c in rest if _is_binary(c) and not _matches(known.other_matter, c.name)]
    else:  # a list of who has left does not say that all the others have agreed
        unclear = [c for c in rest if _is_binary(c) or not _is_harmless(c, side)]
    if yes is not None:
        meant = allowing + unclear or refusing
        if len(meant) != 1:
            raise _question(table, side, "has no one column that those values could be for")
        return meant + [column for column in refusing if column not in meant]
    if unclear:
        names = listing([column.name for column in unclear[:SHOWN_VALUES]])
        raise _question(table, side, f"has a column that may allow or refuse {side}s: {names}")
    return allowing + refusing


def _require_no_hidden_refusal(table: Table, others: list[Column], deciding: list[Column]) -> None:
    """Stop at a column that did not decide, and whose name or values may be refusals."""
    decided = [column.position for column in deciding]
    for column in others:
        is_other_channel = re.search(OTHER_CHANNELS, column.name.lower())
        if column.position in decided or is_other_channel or _is_harmless(column, "user"):
            continue
        values = column.values[~column.values.str.lower().isin([*MISSING, *NOTHING])]
        if not _matches(MAY_REFUSE_COLUMN, column.name):
            is_address = values.str.contains(r"\S@\S+\.|://")
            values = values[_plain(values).str.contains(MAY_REFUSE_VALUE) & ~is_address]
        if len(values):
            raise RecuncError(
                f"{table.label} has '{values[0][:60]}' in the column '{column.name}', which may "
                "be a refusal. Take those people out of the file, or remove the column if it is "
                "none. If anything in it refuses, name it 'Suppression reason'."
            )


def _is_harmless(column: Column, side: Side) -> bool:
    return _is_id(column, side) or _matches(WORDS[side].description, column.name)


def _is_binary(column: Column) -> bool:
    numbers = plain_numbers(column.values[column.values != ""], answers=True)
    return bool(len(numbers) and np.isin(numbers, (0, 1)).all())


def _is_an_answer(column: Column, side: Side) -> bool:
    """Return whether the values, such as `unsubscribed`, speak without a name above them."""
    pattern = f"{WORDS[side].yes}|{WORDS[side].no}|"
    is_answer = any(column.values) and _plain(column.values).str.fullmatch(pattern).all()
    return bool(is_answer) and not re.search(OTHER_CHANNELS, column.name.lower())


def _plain(values: "pd.Index[str]") -> "pd.Index[str]":
    return values.str.lower().str.replace(r"[\s_-]", "", regex=True)


def _is_allowed(
    deciding: list[Column], side: Side, rows: Array, yes: Sequence[str] | None
) -> Array:
    """Mark the rows that a column allows and none refuses. `yes` is for the first column."""
    if not deciding:
        return np.ones(len(rows), bool)
    first, *others = deciding
    votes = np.array([_votes(first, side, rows, yes), *(_votes(c, side, rows) for c in others)])
    return np.asarray((votes != REFUSES).all(axis=0) & (votes == ALLOWS).any(axis=0))


def _votes(column: Column, side: Side, rows: Array, yes: Sequence[str] | None = None) -> Array:
    """Return ALLOWS, REFUSES or ABSTAINS for each row, or ask about a value that is unclear."""
    known = WORDS[side]
    text = column.values.str.lower()
    if yes is not None:
        is_yes = text.isin([str(value).strip().lower() for value in yes])
        return np.where(is_yes, ALLOWS, REFUSES)[column.codes]
    is_reversed = _matches(known.no_column, column.name)
    if is_reversed and _matches(REASON_COLUMN, column.name):
        return np.where(text.isin([*MISSING, *NOTHING]), ALLOWS, REFUSES)[column.codes]
    is_status = "status" in spellings(column.name)
    numbers = plain_numbers(text, answers=True)
    if is_status:  # 1 is subscribed in one system and pending in the next
        numbers[~np.isnan(plain_numbers(text))] = np.nan
    elif side == "item":
        numbers = np.where(np.isnan(numbers) & text.str.match(r"-?\d"), amounts(text), numbers)
    else:
        numbers[~np.isin(numbers, (0, 1))] = np.nan
    empty_vote = REFUSES if side == "user" else ABSTAINS
    if is_reversed:
        numbers[text.str.fullmatch(DATE)] = 1
        empty_vote = ALLOWS
    # Each rule overrules those before it.
    votes = np.where(text.isin([*MISSING, "[]"]), empty_vote, np.nan)
    votes[numbers > 0] = REFUSES if is_reversed else ALLOWS
    votes[numbers <= 0] = ALLOWS if is_reversed else REFUSES
    votes[_plain(text).str.fullmatch(known.yes)] = ALLOWS
    votes[_plain(text).str.fullmatch(known.no)] = REFUSES
    unclear = np.isnan(votes) & column.used_by(rows)
    if unclear.any():
        values = listing(column.values[unclear][:SHOWN_VALUES].tolist())
        raise _question(column.table, side, f"has {values} in the column '{column.name}'")
    cells = pd.Series(votes[column.codes])
    if "variantinventoryqty" in spellings(column.name):
        cells[_sold_without_stock(column.table)] = ALLOWS
    # Shopify writes a product's status, and whether it is published, on its first variant only.
    if is_status or "published" in spellings(column.name):
        cells = cells.mask(cells == ABSTAINS).ffill().fillna(ABSTAINS)
    return np.asarray(cells)


def _sold_without_stock(table: Table) -> Array:
    """Mark the variants that Shopify sells at a stock of 0: untracked, or set to continue."""
    marks = np.zeros(len(table.column(0).codes), bool)
    for name, values in (("Tracker", ("",)), ("Policy", ("continue", "CONTINUE"))):
        if f"Variant Inventory {name}" in table.names:
            marks |= table.column(table.names.index(f"Variant Inventory {name}")).holds(*values)
    return marks


def _question(table: Table, side: Side, fault: str) -> RecuncError:
    subject = WORDS[side].subject
    return RecuncError(
        f"{table.label} {fault}. Say which column decides with {option(f'{subject}_column')}, and "
        f"which of its values mean yes with {option(f'{subject}_value')}. If being in the file "
        f"means yes, say {option(f'{subject}_column', NO_COLUMN)}."
    )
