"""Signs that outside lists were not made from the data that they are judged on."""

import numpy as np
import pandas as pd

from recunc_core.arrays import unpack
from recunc_core.candidates import Recommendations
from recunc_core.data.events import Events
from recunc_core.data.splits import Split
from recunc_core.evaluation.forecast import Forecast
from recunc_core.evaluation.metrics import find_hits
from recunc_core.models.base import Training
from recunc_core.models.itemknn import ItemKNN
from recunc_core.store.lists import OutsideLists

NOTICEABLE = 0.01
FEWEST_HITS = 30
# Good models are ahead of these references by tens of per cent, not by such factors.
OVER_NEIGHBOURS, OVER_SIMPLE = 1.75, 3.0
SEEN = "These lists look as if they had seen the answers"


def hindsight_in_split(outside: OutsideLists, split: Split, lists: Recommendations) -> list[str]:
    assert lists.hits is not None
    found, train = [], split.training()
    pairs = unpack("pattern", outside.arrays, train.shape[1])
    if (share := pairs.multiply(train).nnz / pairs.nnz) > NOTICEABLE:
        found.append(
            f"{share:.0%} of the listed items are in their user's training data. If the "
            "recommender leaves out what it was trained on, these lists were made for another "
            "split or seed, and these figures are wrong."
        )
    users = np.flatnonzero(lists.listed[:, 0])
    top = ItemKNN.fitted_to(Training(train)).top_k(users, split.known, lists.items.shape[1])
    usual = (find_hits(top.items, split.test[users]) & lists.listed[users]).sum()
    if (hits := lists.hits.sum()) > OVER_NEIGHBOURS * usual + FEWEST_HITS:
        found.append(
            f"{SEEN}: they have {hits:,} hits, where item neighbours trained on this split get "
            f"{usual:,}. Check that the test pairs were kept from the recommender."
        )
    return found


def hindsight_in_windows(log: Events, sent: pd.DataFrame, forecast: Forecast) -> list[str]:
    evidence = []
    for side, ids, codes in (("user", log.user_ids, log.users), ("item", log.item_ids, log.items)):
        firsts = pd.Series(log.times).groupby(codes).min()
        arrival = firsts.reindex(ids.get_indexer(pd.Index(sent[side]))).to_numpy()
        if (early := (arrival >= sent["date"]).sum()) > NOTICEABLE * len(sent):
            evidence.append(f"{early:,} rows name a {side} that the log has only after their date")
    best = max(hits.sum() for hits in forecast.baselines.values())
    if (hits := forecast.observed.sum()) > OVER_SIMPLE * best + FEWEST_HITS:
        evidence.append(f"they have {hits:,} hits, where the best simple model has {best:,}")
    remedy = "Check that each list was made from earlier events alone."
    return [f"{SEEN}: {'; '.join(evidence)}. {remedy}"] if evidence else []
