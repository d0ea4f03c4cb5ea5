"""Use as `recunc.run(data, LensKit(ItemKNNScorer(feedback="implicit")))`.

Tried with LensKit 2025.8.1. It asks for pandas 2 and recunc needs 3, so install it before recunc.
"""

import numpy as np
from lenskit import recommend, topn_pipeline
from lenskit.data import ItemList, from_interactions_df


class LensKit:
    def __init__(self, scorer):
        self.scorer = scorer

    def fit(self, user_items, events):
        pairs = events[["row", "column"]].drop_duplicates().set_axis(["user_id", "item_id"], axis=1)
        self.pipeline, self.items = topn_pipeline(self.scorer), pairs["item_id"].unique()
        self.pipeline.train(from_interactions_df(pairs))

    def recommend(self, users, user_items, N, filter_already_liked_items):  # noqa: N803
        items, scores = np.full((len(users), N), -1), np.zeros((len(users), N))
        among = None if filter_already_liked_items else ItemList(item_ids=self.items)
        for row, user in enumerate(users):
            found = recommend(self.pipeline, int(user), N, among)
            items[row, : len(found)], scores[row, : len(found)] = found.ids(), found.scores()
        return items, scores
