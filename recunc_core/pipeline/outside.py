"""An outside recommender's lists: taking them in, and checking that they were made fairly."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from recunc_core.arrays import unpack
from recunc_core.data.ids import spelled_as
from recunc_core.data.reading.formats import as_frame
from recunc_core.data.reading.side_files import SideSource, read_lists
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
SEEN = "These lists look as if they had seen the answers"


def read_outside(
    sources: SideSource | Sequence[SideSource], dataset: Dataset, rolling: Rolling | None
) -> tuple[list[pd.DataFrame], str]:
    """Read lists and check them against the data. Return their rows, and a name for them."""
    sources = list(map(as_table, sources if isinstance(sources, list | tuple) else [sources]))
    if not sources:
        raise RecuncError(f"{option('lists')} is empty. Give a file or a table.")
    names = dataset.events() if rolling else dataset.load()
    tables = []
    for source in sources:
        table = read_lists(source, dated=bool(rolling), zone=dataset.timezone)
        table["user"] = spelled_as(pd.Index(table["user"]), names.user_ids)
        unknown = pd.Index(table["user"]).difference(names.user_ids)
        tables.append(table[~table["user"].isin(unknown[forgotten_in(dataset, unknown)])])
        usable_pairs(table, names)
    return tables, "lists" if isinstance(sources[0], pd.DataFrame) else Path(sources[0]).stem


def store_outside(
    tables: list[pd.DataFrame],
    name: str,
    dataset: Dataset,
    split: SplitSpec,
    progress: Reporter,
    label: str | None = None,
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


# Good models are ahead of these references by tens of per cent, not by such factors.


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
    top = ItemKNN.fitted_to(Training(train)).top_k(users, split.known, lists.items.shape[1])
    usual = (find_hits(top.items, split.test[users]) & lists.listed[users]).sum()
    hits = lists.hits.sum()
    if hits > OVER_NEIGHBOURS * usual + CHANCE_HITS:
        found.append(
            f"{SEEN}: they have {hits:,} hits, where item neighbours trained on this split get "
            f"{usual:,}. Check that the test pairs were kept from the recommender."
        )
    return found


def with_own_files(
    dataset: Dataset,
    split: SplitSpec,
    lists: Table | Sequence[Table] | None,
    heldout: Table | None,
    progress: Reporter,
    validation: Table | None = None,
    label: str | None = None,
) -> tuple[Dataset, SplitSpec, str | None]:
    """Store any held-out pairs and lists. Return the data and split, and the lists' key."""
    if validation is not None and heldout is None:
        raise RecuncError(f"{option('validation')} goes beside your own {option('heldout')} pairs.")
    # Read first, so that a bad file leaves nothing behind.
    outside = None if lists is None else read_outside(lists, dataset, split.rolling)
    if heldout is not None:
        validation = None if validation is None else as_table(validation)
        dataset, protocol = import_heldout(as_table(heldout), dataset, None, progress, validation)
        split = plan_split(dataset, protocol, split.seed)
    key = store_outside(*outside, dataset, split, progress, label).key if outside else None
    return dataset, split, key


def as_table(source: object) -> Table:
    """Return a path or a DataFrame as it is, and convert anything else that `load` reads."""
    return source if isinstance(source, Table) else as_frame(source)
