"""Kinds of event: which are hits, and which undo one."""

import re
from collections.abc import Collection, Sequence

from recunc_core.errors import RecuncError, option

PURCHASE = re.compile(r"purchased?|purchases|buy|bought|order(s|ed)?|transaction|sales?|paid")
RETURN = re.compile(r"(order[ _-]?)?(return(s|ed)?|refund(s|ed)?|cancel(s|l?ed|l?ation)?)")


def chosen_kinds(wanted: str | Sequence[str], known: Collection[str]) -> tuple[str, ...]:
    """The kinds that a user named, in any letter case, with or without commas between them."""
    if not known:
        raise RecuncError(
            f"This data has no kinds of event for {option('target')} to choose from. Import its "
            f"file again, and name their column with {option('event_column')}."
        )
    typed = [
        str(text).strip().lower() for text in ([wanted] if isinstance(wanted, str) else wanted)
    ]
    kinds = {part.strip() for t in typed for part in ([t] if t in known else t.split(","))}
    if unknown := sorted(kinds - set(known)):
        raise RecuncError(
            f"No event is of the kind '{unknown[0]}'. For {option('target')}, choose among "
            f"{', '.join(known)}."
        )
    return tuple(sorted(kinds))


def purchase_kinds(known: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(filter(PURCHASE.fullmatch, known)))
