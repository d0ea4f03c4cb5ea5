"""The figure that early stopping and tuning watch. It never sees the test part."""

import numpy as np

from recunc_core.arrays import Matrix, row_lengths
from recunc_core.errors import TooLittleDataError
from recunc_core.evaluation.metrics import average_precision, find_hits
from recunc_core.models.ranking import Ranker
from recunc_core.seeds import random_for

VALIDATION_K = 5


class Validator:
    """MAP@5 on the validation pairs of a fixed sample of users."""

    def __init__(
        self, train: Matrix, validation: Matrix, most_users: int, excluded: Matrix | None = None
    ) -> None:
        users = np.flatnonzero((row_lengths(validation) > 0) & (row_lengths(train) > 0))
        if not len(users):
            raise TooLittleDataError(
                "The data is too small: no user has an item to validate on, which early stopping "
                "and tuning need. Use itemknn or puresvd with their defaults, or more data."
            )
        self.users = np.sort(random_for("validation users", 0).permutation(users)[:most_users])
        self.excluded, self.wanted = train if excluded is None else excluded, validation[self.users]

    def __call__(self, ranker: Ranker) -> float:
        hits = find_hits(ranker.top_k(self.users, self.excluded, VALIDATION_K).items, self.wanted)
        return float(average_precision(hits, row_lengths(self.wanted))[:, -1].mean())
