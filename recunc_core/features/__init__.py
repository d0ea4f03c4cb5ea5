"""What can be known about a candidate before its outcome. Each module registers its features."""

from recunc_core.features import from_models, from_times
from recunc_core.features.registry import FEATURES, Pairs, features_key, features_of

__all__ = ["FEATURES", "Pairs", "features_key", "features_of", "from_models", "from_times"]
