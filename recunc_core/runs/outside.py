"""What a request brings with it: an outside recommender's lists, and the items in stock."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from recunc_core.data.ids import IdIndex, spelled_as
from recunc_core.data.windows import Rolling
from recunc_core.errors import RecuncError, option
from recunc_core.progress import Progress, Reporter
from recunc_core.reading.lists import read_lists
from recunc_core.reading.options import NO_COLUMN
from recunc_core.reading.permissions import Side, read_permissions
from recunc_core.reading.side_files import SideSource
from recunc_core.runs.protocols.schedule import Schedule
from recunc_core.specs import SplitSpec
from recunc_core.store.datasets import Dataset
from recunc_core.store.forgotten import forgotten_in
from recunc_core.store.lists import OutsideLists, import_lists, lists_for, usable_pairs
from recunc_core.store.logs import open_log, store_ids


def read_outside(
    sources: SideSource | Sequence[SideSource], dataset: Dataset, rolling: Rolling | None
) -> tuple[list[pd.DataFrame], str]:
    """The files' rows, checked against the data, and a name for them."""
    sources = [sources] if isinstance(sources, SideSource) else sources
    names, tables = dataset.events() if rolling else dataset.load(), []
    for source in sources:
        table = read_lists(source, dated=bool(rolling), zone=dataset.timezone)
        table["user"] = spelled_as(pd.Index(table["user"]), names.user_ids)
        unknown = pd.Index(table["user"]).difference(names.user_ids)
        tables.append(table[~table["user"].isin(unknown[forgotten_in(dataset, unknown)])])
        usable_pairs(table, names)
    return tables, "lists" if isinstance(sources[0], pd.DataFrame) else Path(sources[0]).stem


def store_outside(
    tables: list[pd.DataFrame], name: str, dataset: Dataset, split: SplitSpec, tell: Reporter
) -> OutsideLists:
    """Under a horizon, lists without a date are the next ones to send.

    If those are all there is, they join the history that was last imported for the dataset.
    """
    continued = None
    if split.rolling:
        end = Schedule(*open_log(dataset, split)).end
        tables = [table if "date" in table else table.assign(date=end) for table in tables]
        soonest = min(table["date"].min() for table in tables)
        if soonest + split.rolling.horizon > end:
            if not (earlier := lists_for(dataset, dated=True)):
                raise RecuncError(
                    "These lists have no outcome yet, and there are no earlier ones to learn "
                    f"chances from. Give {option('lists')} a file of earlier lists too, with a "
                    "date column."
                )
            continued = earlier[-1]
            name, history = continued.name, continued.rows()
            tables.insert(0, history[history["date"] < soonest])
            tell(Progress(f"Chances are learnt from the earlier lists '{name}'.", is_warning=True))
        if len({_has_scores(table) for table in tables}) > 1:
            tables = [_by_rank(table) for table in tables]
    rows = pd.concat(tables, join="inner", ignore_index=True)
    stored = import_lists(rows, dataset, name)
    if continued and continued.data != dataset.fingerprint:  # the new entry has its rows
        continued.entry.delete()
    return stored


def _has_scores(table: pd.DataFrame) -> bool:
    """Lists that came without are scored by minus their rank."""
    return "rank" in table or not ((table["score"] < 0) & (table["score"] % 1 == 0)).all()


def _by_rank(table: pd.DataFrame) -> pd.DataFrame:
    order = table["rank"] if "rank" in table else -table["score"]
    ranks = order.groupby([table["date"], table["user"]]).rank(method="first")
    return table.assign(score=-ranks).drop(columns="rank", errors="ignore")


def permitted_ids(
    source: SideSource | Iterable[object],
    side: Side,
    dataset: Dataset,
    index: IdIndex,
    tell: Reporter,
    column: str | int | None = None,
    yes: str | Sequence[str] | None = None,
) -> "pd.Index[str]":
    """The ids that a consent or stock file allows, after saying how many it does and does not."""
    known = index.user_ids if side == "user" else index.item_ids
    found = read_permissions(source, side, known, column, yes)
    if side == "user":
        found = found.refusing(found.unknown[forgotten_in(dataset, found.unknown)])
    if isinstance(source, SideSource) or found.refused or len(found.unknown):
        tell(Progress(found.sentence, is_warning=True))
    return found.allowed


def excluded_ids(
    source: SideSource | Iterable[object], index: IdIndex, tell: Reporter
) -> "pd.Index[str]":
    """Every item that a file names, whatever its other columns say."""
    found = read_permissions(source, "item", index.item_ids, NO_COLUMN, keyword="exclude_items")
    counts = f"{found.counts['allowed']:,} items, and {len(found.unknown):,} unknown in the data"
    tell(Progress(f"Never listed: {counts}.", is_news=True))
    return found.allowed


def with_stock(split: SplitSpec, dataset: Dataset, ids: "pd.Index[str]") -> SplitSpec:
    """Every window's lists are then selected from these items."""
    if not split.rolling:
        raise RecuncError(
            f"{option('only_items')} applies to lists that will be sent. Add {option('horizon')}, "
            f"or export with {option('final', True)}."
        )
    stock = store_ids(dataset, ids)
    return split.model_copy(update={"rolling": split.rolling.model_copy(update={"stock": stock})})
