"""What the shop adds to the registries: a protocol, its presenter, models and features."""

from recunc_core.data.times import ROLLING
from recunc_core.models.registry import MODELS
from recunc_core.pipeline.protocols import PROTOCOL_TYPES
from recunc_core.present.presenter import PRESENTERS
from recunc_core.shop.forecast import features  # noqa: F401 - each feature registers itself
from recunc_core.shop.forecast.backtest import Backtest
from recunc_core.shop.forecast.blend import Blend
from recunc_core.shop.forecast.models import BuyAgain, RecentKNN, Trending
from recunc_core.shop.forecast.presenter import BacktestPresenter


def register() -> None:
    """Make forecasts available. Importing `recunc_core` does this."""
    MODELS.update({model.name: model for model in (Blend, BuyAgain, RecentKNN, Trending)})
    PROTOCOL_TYPES[ROLLING] = Backtest
    PRESENTERS[ROLLING] = BacktestPresenter.of
