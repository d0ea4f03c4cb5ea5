"""Erasing one user from a log, all that was made from it, its campaigns and its track record."""

import secrets
from dataclasses import replace
from typing import Any

import pandas as pd

from recunc_core.data.events import Events
from recunc_core.data.ids import folded
from recunc_core.errors import RecuncError
from recunc_core.shop.forecast.storage import remove_from_stored_ids
from recunc_core.shop.mailing.effect import FORGOTTEN
from recunc_core.shop.mailing.scoring import anonymised
from recunc_core.shop.mailing.spec import MailingSpec
from recunc_core.shop.mailing.storage import (
    campaign_content,
    campaign_names,
    find_campaign,
    sent_content,
)
from recunc_core.storage.datasets import (
    Dataset,
    changing,
    list_datasets,
    named_dataset,
    replace_dataset,
)
from recunc_core.storage.entries import Store
from recunc_core.storage.forgotten import LogSample, forgotten_in, remember_forgotten
from recunc_core.storage.importing import passing
from recunc_core.storage.inventory import delete_derived, delete_unfinished
from recunc_core.storage.sending import changing_record


def forget(user: str | int, data: str | Dataset) -> dict[str, Any]:
    """Erase a user from a stored dataset and its copies, and keep them out of later imports.

    If it is interrupted, asking again finishes it.

    Parameters
    ----------
    user : their id or e-mail address.
    data : the stored dataset, or its name.

    Returns
    -------
    How many `events` went, from which `datasets`, and how many `forecasts` named them.

    Examples
    --------
    >>> recunc.forget("ann@example.org", "orders")  # doctest: +SKIP
    """
    store = Store.default()
    user = str(user).strip()
    name = data if isinstance(data, str) else data.name
    dataset = named_dataset(store, name)
    log = dataset.events_or_pairs()
    sample = LogSample.of(log)
    others = [other for other in list_datasets(store) if other.name != name and other.is_sound()]
    # The named one goes last: its events are what the copies are recognised by.
    names = [*(other.name for other in others if sample.is_in(other.events_or_pairs())), name]
    ids = _spellings(user, log)
    with changing_record(store):
        alias = f"{FORGOTTEN} {secrets.token_hex(4)}"
        records = list(anonymised(dataset, log, user, alias, names))
        campaigns = [each for each in _campaigns_without(store, user) if each.dataset in names]
        if not (len(ids) or records or campaigns or forgotten_in(dataset, pd.Index([user])).any()):
            log.user_index(user)  # says that they are unknown
        rest = log.without_users(ids)
        if not len(rest):
            raise RecuncError(f"'{user}' is the only user of '{name}'. Delete the dataset instead.")
        for record in records:
            sent_content(store, *record).write()
        for campaign in campaigns:
            campaign_content(store, campaign).write()
        for each in names:
            with changing(store, each) as copy:
                _erase(copy, user)
    delete_unfinished(store)
    return {"events": len(log) - len(rest), "datasets": names, "forecasts": len(records)}


def forgetting_sentence(erased: dict[str, Any]) -> str:
    return (
        f"The user is erased from {', '.join(erased['datasets'])} ({erased['events']:,} events), "
        f"and from {erased['forecasts']:,} of the track record's forecasts. The runs were "
        "deleted."
    )


def _campaigns_without(store: Store, user: str) -> list[MailingSpec]:
    """Return the campaigns whose consent list names the user, with the user taken out of it."""
    names, unreadable = campaign_names(store)
    if unreadable:
        raise RecuncError(
            f"The campaign {unreadable[0]} may name them, and cannot be read. Remove it with "
            f"`recunc cache delete {unreadable[0]}`."
        )
    changed = []
    for name in names:
        campaign = find_campaign(store, name)
        if consent := campaign.only_users:
            others = consent.ids[folded(consent.ids) != folded(pd.Index([user]))[0]]
            if len(others) < len(consent.ids):
                changed.append(campaign.with_changes(only_users=replace(consent, ids=others)))
    return changed


def _erase(dataset: Dataset, user: str) -> None:
    log = dataset.events_or_pairs()
    ids = _spellings(user, log)
    rest = log.without_users(ids)
    rest = replace(rest, warnings=tuple(w for w in log.warnings if f"'{user}'" not in w))
    remember_forgotten(dataset.store, dataset.name, user, rest)
    remove_from_stored_ids(dataset, user)
    delete_derived(dataset)
    if len(ids):
        data = passing(rest.interactions(), dataset.log.filters if dataset.log else ())
        replace_dataset(dataset, data, rest if dataset.log else None, None)


def _spellings(user: str, log: Events) -> "pd.Index[str]":
    """Return the ids that mean this user, including any whose every row was dropped."""
    ids = log.source_users
    return ids[folded(ids) == folded(pd.Index([user]))[0]]
