"""Campaigns: mailings that recur, stored so that nothing has to be given twice."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import pandas as pd

from recunc_core.data.ids import folded
from recunc_core.errors import RecuncError, option
from recunc_core.identity import content_key
from recunc_core.store.entries import DamagedEntryError, Entry, Store
from recunc_core.store.packing import pack_text, unpack_text
from recunc_core.store.saving import MAX_NAME_LENGTH

FOLDER = "campaigns"


class IdFile(NamedTuple):
    """The ids that a file of consent, stock or exclusions gave, and how to read it again."""

    ids: "pd.Index[str]"
    path: str | None = None
    column: str | int | None = None
    values: str | list[str] | None = None


@dataclass(frozen=True, eq=False)
class Campaign:
    """Its options go by their keywords in Python."""

    name: str
    dataset: str = ""
    method: dict[str, Any] = field(default_factory=dict)
    """Those of `run`."""
    options: dict[str, Any] = field(default_factory=dict)
    """Those of `Result.lists`, but for its files."""
    files: dict[str, IdFile] = field(default_factory=dict)

    def ids(self, name: str) -> "pd.Index[str] | None":
        return self.files[name].ids if name in self.files else None

    def without_user(self, user: str) -> Self | None:
        """None if its consent list does not name them."""
        if not (consent := self.files.get("only_users")):
            return None
        others = consent.ids[folded(consent.ids) != folded(pd.Index([user]))[0]]
        files = self.files | {"only_users": consent._replace(ids=others)}
        return replace(self, files=files) if len(others) < len(consent.ids) else None


def save_campaign(store: Store, campaign: Campaign) -> None:
    about = vars(campaign) | {"files": {name: each[1:] for name, each in campaign.files.items()}}
    ids = pack_text({name: each.ids for name, each in campaign.files.items()})
    _entry(store, campaign.name).write(about, ids=ids)


def campaign_names(store: Store) -> list[str]:
    names = []
    for entry in store.entries(FOLDER):
        with suppress(RecuncError):
            names.append(entry.about()["name"])
    return sorted(names)


def find_campaign(store: Store, name: str) -> Campaign:
    if not (entry := _entry(store, name)).exists():
        known = ", ".join(campaign_names(store))
        raise RecuncError(
            f"There is no campaign '{name}'{known and f', only {known}'}. To start one, also give "
            f"{option('data')} and {option('horizon')} when you export."
        )
    try:
        with entry.reading():
            about, ids = entry.about(), unpack_text(entry.arrays("ids"))
            files = {name: IdFile(ids[name], *how) for name, how in about.pop("files").items()}
            return Campaign(**about, files=files)
    except DamagedEntryError:
        raise RecuncError(
            f"The campaign '{name}' is damaged, and mailing without its consent list could reach "
            f"people who refused. Delete the cache entry {entry.key}, and give its options again."
        ) from None


@contextmanager
def changing_campaign(store: Store, name: str) -> Iterator[Campaign]:
    """As it is stored, or an empty one. Nobody else changes or sends it meanwhile."""
    entry = _entry(store, name)
    with store.locked(f"campaign-{entry.key}"):
        entry.recover()
        yield find_campaign(store, name) if entry.exists() else Campaign(name)


def _entry(store: Store, name: str) -> Entry:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise RecuncError(f"Name the {option('campaign')} in 1 to {MAX_NAME_LENGTH} letters.")
    return store.entry(FOLDER, content_key("campaign", name))
