"""Less data, less certainty."""

from recunc_core.arrays import Array
from recunc_core.candidates import Candidates
from recunc_core.data.splits import Split
from recunc_core.uncertainty.base import Estimator


class UserSupport(Estimator):
    name = "user-support"
    label = "Profile length"
    description = "Less sure about users with short histories."
    level = "user"

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.features["user_support"]


class ItemSupport(Estimator):
    name = "item-support"
    label = "Item popularity"
    description = "Less sure about items that few users have."
    level = "item"

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.pair_features["item_support"]
