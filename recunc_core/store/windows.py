"""A window's lists in the cache, under what was known at its start. A longer log finds them too."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from recunc_core.arrays import Array, Arrays, group, grouped
from recunc_core.data.ids import IdIndex
from recunc_core.models.ranking import Lists
from recunc_core.store.entries import Entry
from recunc_core.store.packing import pack_text, unpack_text
from recunc_core.uncertainty.base import Evidence

FOLDER = "windows"


@dataclass(frozen=True)
class Draft:
    """One window's lists before they have chances."""

    names: IdIndex
    evidence: Evidence
    repeats: Array
    """Marks the listed items that the user already has."""
    rivals: Arrays
    """The items of the simple models' lists by name, and of the first member's under PLAIN."""
    fallback: Array
    """The items for a user of whom nothing is known."""
    notes: dict[str, int]
    curves: list[list[float]]
    epochs: list[int]


PLAIN = "plain"


def save_draft(entry: Entry, draft: Draft, about: Mapping[str, object]) -> None:
    evidence = draft.evidence
    arrays = evidence.lists._asdict() | {"repeats": draft.repeats, "fallback": draft.fallback}
    arrays |= {"user_support": evidence.user_support, "item_support": evidence.item_support}
    arrays |= grouped("extras", evidence.extras) | grouped("rivals", draft.rivals)
    if evidence.opinions is not None:
        arrays["opinions"] = evidence.opinions
    facts = {"notes": draft.notes, "curves": draft.curves, "epochs": draft.epochs}
    ids = replace(draft.names, filtered_users=None).id_fields()
    entry.write({**about, **facts}, lists=arrays, names=pack_text(ids))


def load_draft(entry: Entry) -> Draft:
    with entry.reading():
        about, arrays = entry.about(), entry.arrays("lists")
        evidence = Evidence(
            Lists(arrays["items"], arrays["scores"]),
            arrays["items"].shape[1],
            arrays["user_support"],
            arrays["item_support"],
            group("extras", arrays),
            arrays.get("opinions"),
        )
        return Draft(
            IdIndex(**unpack_text(entry.arrays("names"))),
            evidence,
            arrays["repeats"],
            group("rivals", arrays),
            arrays["fallback"],
            about["notes"],
            about["curves"],
            about["epochs"],
        )
