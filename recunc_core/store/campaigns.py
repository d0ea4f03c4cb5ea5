"""Storing campaigns: mailings that recur, so that nothing has to be given twice."""

from contextlib import AbstractContextManager

from recunc_core.errors import RecuncError, option
from recunc_core.identity import content_key
from recunc_core.selection.mailing_spec import IdList, MailingSpec
from recunc_core.store.entries import DamagedEntryError, Entry, NewerFormatError, Store
from recunc_core.store.packing import pack_text, unpack_text
from recunc_core.store.saving import MAX_NAME_LENGTH
from recunc_core.store.sending import Content, settle_killed_send

FOLDER = "campaigns"


def campaign_content(store: Store, spec: MailingSpec) -> Content:
    """Return the entry that keeps a campaign's mailing for the next one."""
    assert spec.campaign is not None
    about = {
        "name": spec.campaign,
        "dataset": spec.dataset,
        "method": spec.method,
        "options": spec.options,
        "files": {
            name: [each.path, each.column, each.values, each.dated]
            for name, each in spec.id_lists.items()
        },
    }
    ids = pack_text({name: each.ids for name, each in spec.id_lists.items()})
    return Content(_entry(store, spec.campaign), about, {"ids": ids})


def campaign_names(store: Store) -> tuple[list[str], list[str]]:
    """Return the campaigns' names, and the ids of the entries whose name cannot be read."""
    settle_killed_send(store)
    names, unreadable = [], []
    for entry in store.entries(FOLDER):
        try:
            names.append(entry.about()["name"])
        except (DamagedEntryError, NewerFormatError):
            unreadable.append(entry.key)
    return sorted(names), unreadable


def stored_campaign(store: Store, name: str) -> MailingSpec | None:
    """Return a campaign as it was last sent, or None if it never was."""
    settle_killed_send(store)
    entry = _entry(store, name)
    if entry not in store.entries(FOLDER):
        return None
    try:
        with entry.reading():
            about = entry.about()
            ids = unpack_text(entry.arrays("ids"))
            return MailingSpec(
                campaign=name,
                dataset=about["dataset"],
                method=about["method"],
                **about["options"],
                **{key: IdList(ids[key], *how) for key, how in about["files"].items()},
            )
    except DamagedEntryError:
        raise RecuncError(
            f"The campaign '{name}' is damaged, and mailing without its consent list could reach "
            f"people who refused. Delete the cache entry {entry.key}, and give its options again."
        ) from None


def find_campaign(store: Store, name: str) -> MailingSpec:
    """Return a campaign as it was last sent, or say how to start it."""
    campaign = stored_campaign(store, name)
    if campaign is None:
        names, _ = campaign_names(store)
        others = f", only {', '.join(names)}" if names else ""
        raise RecuncError(
            f"There is no campaign '{name}'{others}. To start one, also give {option('data')} and "
            f"{option('horizon')} when you export. It is stored once its first file is written."
        )
    return campaign


def campaign_lock(store: Store, name: str) -> AbstractContextManager[None]:
    """Make two exports of one campaign take turns."""
    return store.locked(f"campaign-{_entry(store, name).key}")


def _entry(store: Store, name: str) -> Entry:
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise RecuncError(f"Name the {option('campaign')} in 1 to {MAX_NAME_LENGTH} letters.")
    return store.entry(FOLDER, content_key("campaign", name))
