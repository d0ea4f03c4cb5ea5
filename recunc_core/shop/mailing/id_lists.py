"""Reading the lists of consent, stock and exclusions that a mailing obeys."""

import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from recunc_core.data.ids import IdIndex
from recunc_core.data.reading.files import full_path
from recunc_core.data.reading.options import NO_COLUMN
from recunc_core.data.reading.sources import Source, existing_path
from recunc_core.errors import RecuncError, option
from recunc_core.progress import Progress, Reporter
from recunc_core.shop.mailing.permissions import Side, read_permissions
from recunc_core.shop.mailing.spec import ID_LISTS, IdList, MailingSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.forgotten import forgotten_in
from recunc_core.storage.importing import Table

Ids: TypeAlias = Table | Iterable[object] | IdList


def permitted_ids(
    source: Source | Iterable[object],
    side: Side,
    dataset: Dataset,
    index: IdIndex,
    progress: Reporter,
    column: str | int | None = None,
    yes: str | Sequence[str] | None = None,
) -> "pd.Index[str]":
    """Return the ids that a consent or stock file allows, and report its counts."""
    known = index.user_ids if side == "user" else index.item_ids
    found = read_permissions(source, side, known, column, yes)
    if side == "user":
        found = found.refusing(found.unknown[forgotten_in(dataset, found.unknown)])
    if isinstance(source, Source) or found.refused or len(found.unknown):
        progress(Progress(found.sentence, is_warning=True))
    return found.allowed


def read_id_list(
    keyword: str,
    source: Ids,
    dataset: Dataset,
    progress: Reporter,
    column: Any = None,
    values: Any = None,
) -> IdList:
    """Read a file, a frame or plain ids. A list that came from a file is read from it again."""
    if isinstance(source, IdList):
        if source.path is None:
            return source
        return read_id_list(keyword, source.path, dataset, progress, source.column, source.values)
    path = None
    dated = time.time()
    if isinstance(source, str | Path):
        # A link is not resolved, because it may point to a newer file next week.
        source = full_path(source)
        if not existing_path(source):
            raise RecuncError(
                f"The file {source} is missing. Put it back, or give today's with "
                f"{option(keyword)}."
            )
        path, dated = str(source), source.stat().st_mtime
    log = dataset.events_or_pairs()
    if keyword == "exclude_items":
        found = read_permissions(source, "item", log.item_ids, NO_COLUMN, keyword=keyword)
        counts = (
            f"{found.counts['allowed']:,} items, and {len(found.unknown):,} unknown in the data"
        )
        progress(Progress(f"Never listed: {counts}.", is_news=True))
        ids = found.allowed
    else:
        side: Side = "user" if keyword == "only_users" else "item"
        ids = permitted_ids(source, side, dataset, log, progress, column, values)
    if not isinstance(values, str | None):
        values = list(values)
    return IdList(ids, path, column, values, dated)


def todays_id_lists(
    stored: MailingSpec, changes: Mapping[str, Any], dataset: Dataset, progress: Reporter
) -> dict[str, IdList | None]:
    """Read each list afresh: the one in `changes`, or else the stored one's file."""
    lists: dict[str, IdList | None] = {}
    for keyword, reading_keywords in ID_LISTS.items():
        former = stored.id_lists.get(keyword)
        source = changes.get(keyword, former)
        how = [changes.get(name) for name in reading_keywords]
        if isinstance(source, IdList) and source.path and any(how):
            source = source.path
        elif former and not any(how) and _is_file_of(former, source):
            source = former
        if any(how) and (source is None or isinstance(source, IdList)):
            raise RecuncError(f"Give the file that has that column with {option(keyword)}.")
        if former and former.path is None and keyword not in changes:
            _require_may_be_reused(keyword, former, progress)
        if source is None:
            lists[keyword] = None
        else:
            lists[keyword] = read_id_list(keyword, source, dataset, progress, *how)
    return lists


def date_of(id_list: IdList) -> str:
    """Say how old a list is."""
    if id_list.dated is None:
        return "an unknown date"
    day = date.fromtimestamp(id_list.dated)
    return f"{day.day} {day:%b %Y}"


def _is_file_of(former: IdList, source: object) -> bool:
    return isinstance(source, str | Path) and str(full_path(source)) == former.path


def _require_may_be_reused(keyword: str, former: IdList, progress: Reporter) -> None:
    """Refuse stored consent that has no file. Of other such lists, say how old they are."""
    stored = f"The campaign has {option(keyword)} only as a list from {date_of(former)}"
    if keyword == "only_users":
        raise RecuncError(
            f"{stored}, and people may have withdrawn since. Give today's list. If you give it as "
            "a file, every later mailing reads that file again."
        )
    progress(Progress(f"{stored}, which is used again.", is_warning=True))
