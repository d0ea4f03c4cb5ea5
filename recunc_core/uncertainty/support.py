"""Less data, less certainty."""

from recunc_core.arrays import Array
from recunc_core.uncertainty.base import Estimator, Evidence


class UserSupport(Estimator):
    name = "user-support"
    label = "Profile length"
    description = "Less sure about users with short histories."
    level = "user"

    def measure(self, evidence: Evidence) -> Array:
        return -evidence.user_support[:, None]


class ItemSupport(Estimator):
    name = "item-support"
    label = "Item popularity"
    description = "Less sure about items that few users have."
    level = "item"

    def measure(self, evidence: Evidence) -> Array:
        support: Array = evidence.item_support[evidence.lists.items]
        return -support
