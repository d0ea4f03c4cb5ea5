"""An outside recommender's lists: taking them in, and checking that they were made fairly."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import row_lengths, unpack
from recunc_core.data.ids import IdIndex, is_in, spelled_as
from recunc_core.data.reading.lists import read_lists
from recunc_core.data.splits import Split
from recunc_core.data.times import Rolling
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.metrics import find_hits
from recunc_core.models.base import Training
from recunc_core.models.itemknn import ItemKNN
from recunc_core.pipeline.planning import plan_split
from recunc_core.progress import Progress, Reporter
from recunc_core.specs import SplitSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.forgotten import forgotten_in
from recunc_core.storage.importing import Table
from recunc_core.storage.outside import (
    OutsideLists,
    import_heldout,
    import_lists,
    lists_for,
    usable_pairs,
)
from recunc_core.uncertainty.candidates import Recommendations

NOTICEABLE = 0.01
CHANCE_HITS = 30
OVER_NEIGHBOURS = 1.75
"""Good models are ahead of item neighbours by tens of per cent, not by such a factor."""
FEWEST_INDICES = 10
NEARLY_ALL = 0.95
SEEN = "These lists look as if they had seen the answers"


def with_own_files(
    dataset: Dataset,
    split: SplitSpec,
    progress: Reporter,
    *,
    lists: Table | Sequence[Table] | None = None,
    heldout: Table | None = None,
    validation: Table | None = None,
    label: str | None = None,
    list_columns: Mapping[str, str | int] | Sequence[str] | None = None,
    lower_is_better: bool | None = None,
) -> tuple[Dataset, SplitSpec, str | None]:
    """Store any held-out pairs and lists. Return the data and split, and the lists' key.

    `list_columns` is a dict, or texts such as "score=est".
    """
    if validation is not None and heldout is None:
        raise RecuncError(f"{option('validation')} goes beside your own {option('heldout')} pairs.")
    sources = [] if lists is None else lists if isinstance(lists, list | tuple) else [lists]
    if lists is not None and not sources:
        raise RecuncError(f"{option('lists')} is empty. Give a file or a table.")
    if not isinstance(list_columns, Mapping):
        texts = list_columns.split(",") if isinstance(list_columns, str) else list_columns or []
        list_columns = dict(text.strip().partition("=")[::2] for text in texts if text.strip())
    # Read first, so that a bad file leaves nothing behind.
    reading = {"columns": list_columns, "lower_is_better": lower_is_better}
    tables = [_read_outside(source, dataset, split.rolling, reading) for source in sources]
    if heldout is not None:
        dataset, protocol = import_heldout(heldout, dataset, progress, validation)
        split = plan_split(dataset, protocol, split.seed)
    if not tables:
        return dataset, split, None
    for table in tables:
        _refuse_indices(table, dataset.events() if split.rolling else dataset.load())
    name = Path(sources[0]).stem if isinstance(sources[0], str | Path) else "lists"
    return dataset, split, _store_outside(tables, name, dataset, split, progress, label).key


def _read_outside(
    source: object, dataset: Dataset, rolling: Rolling | None, reading: dict[str, Any]
) -> pd.DataFrame:
    """Read lists, with their users spelled as in the data, and without any who were forgotten."""
    names = dataset.events() if rolling else dataset.load()
    table = read_lists(source, dated=bool(rolling), zone=dataset.timezone, **reading)
    table["user"] = spelled_as(pd.Index(table["user"]), names.user_ids)
    usable_pairs(table, names)
    unknown = pd.Index(table["user"]).difference(names.user_ids)
    return table[~table["user"].isin(unknown[forgotten_in(dataset, unknown)])]


def _refuse_indices(table: pd.DataFrame, names: IdIndex) -> None:
    """Refuse lists whose ids all fit a matrix's rows or columns, where some are not the data's."""
    for side, known in (("user", names.source_users), ("item", names.item_ids)):
        listed = pd.Index(table[side].unique(), dtype="str").drop("-1", errors="ignore")
        positions = pd.RangeIndex(len(known)).astype("str")
        unknown = listed[~is_in(listed, known)]
        # Ids that count from 0 themselves may merely have gaps.
        is_telling = "0" in unknown or ("0" not in known and len(unknown) > len(listed) / 10)
        if is_telling and len(listed) >= FEWEST_INDICES and is_in(listed, positions).all():
            raise RecuncError(
                f"The lists seem to hold matrix indices, not ids: every {side} is a number below "
                f"{len(known):,}, and {len(unknown):,} of them, such as '{unknown[0]}', are not in "
                "the data. Map them back to the data's own ids."
            )


def _store_outside(
    tables: list[pd.DataFrame],
    name: str,
    dataset: Dataset,
    split: SplitSpec,
    progress: Reporter,
    label: str | None,
) -> OutsideLists:
    """Store lists. Under a horizon, those without a date are the next ones to send.

    If those are all there is, they join the history that was last imported for the dataset.
    """
    continued = None
    if split.rolling:
        end = split.rolling.end(dataset.require_log().last or 0)
        tables = [table if "date" in table else table.assign(date=end) for table in tables]
        soonest = min(table["date"].min() for table in tables)
        if soonest + split.rolling.horizon > end:
            # A model that was tried in Python is not the system that made these lists.
            earlier = [each for each in lists_for(dataset, dated=True) if not each.from_model]
            if not earlier:
                raise RecuncError(
                    "These lists have no outcome yet, and there are no earlier ones to learn "
                    f"chances from. Give {option('lists')} a file of earlier lists too, with a "
                    "date column."
                )
            continued = earlier[-1]
            name = continued.name
            history = continued.rows()
            tables.insert(0, history[history["date"] < soonest])
            progress(
                Progress(f"Chances are learnt from the earlier lists '{name}'.", is_warning=True)
            )
        if len({_has_scores(table) for table in tables}) > 1:
            tables = [_by_rank(table) for table in tables]
    rows = pd.concat(tables, join="inner", ignore_index=True)
    stored = import_lists(rows, dataset, label or name, is_named=bool(label))
    if continued and continued.data != dataset.fingerprint:  # the new entry has its rows
        continued.entry.delete()
    return stored


def _has_scores(table: pd.DataFrame) -> bool:
    """Return whether lists came with scores. Those without are scored by minus their rank."""
    return "rank" in table or not ((table["score"] < 0) & (table["score"] % 1 == 0)).all()


def _by_rank(table: pd.DataFrame) -> pd.DataFrame:
    order = table["rank"] if "rank" in table else -table["score"]
    ranks = order.groupby([table["date"], table["user"]]).rank(method="first")
    return table.assign(score=-ranks).drop(columns="rank", errors="ignore")


def hindsight_in_split(outside: OutsideLists, split: Split, lists: Recommendations) -> list[str]:
    """Warn of signs that lists were made for another split, or had seen the answers."""
    assert lists.hits is not None
    found = []
    train = split.training()
    pairs = unpack("pattern", outside.arrays, train.shape[1])
    share = pairs.multiply(train).nnz / pairs.nnz
    if share > NOTICEABLE:
        found.append(
            f"{share:.0%} of the listed items are in their user's training data. If the "
            "recommender leaves out what it was trained on, these lists were made for another "
            "split or seed, and these figures are wrong."
        )
    users = np.flatnonzero(lists.listed[:, 0])
    tested = split.test[users].nnz
    scored = pairs.multiply(split.test).nnz
    is_short = np.median(row_lengths(pairs)[users]) < train.shape[1] / 3
    if is_short and max(NEARLY_ALL * tested, CHANCE_HITS) <= scored < pairs.nnz / 3:
        found.append(
            f"These lists hold {scored / tested:.0%} of the test items and few in all, as if "
            "each had been scored among sampled negatives. That is far easier than choosing from "
            "all items, so these figures are too high. List each user's best of all items."
        )
    top = ItemKNN.fitted_to(Training(train)).top_k(users, split.known, lists.items.shape[1])
    usual = (find_hits(top.items, split.test[users]) & lists.listed[users]).sum()
    hits = lists.hits.sum()
    if hits > OVER_NEIGHBOURS * usual + CHANCE_HITS:
        found.append(
            f"{SEEN}: they have {hits:,} hits, where item neighbours trained on this split get "
            f"{usual:,}. Check that the test pairs were kept from the recommender."
        )
    return found
