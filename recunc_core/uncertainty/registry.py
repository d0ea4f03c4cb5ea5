"""Every estimator, by name."""

from recunc_core.uncertainty.base import Estimator
from recunc_core.uncertainty.calibrated import Calibrated
from recunc_core.uncertainty.disagreement import Ensemble, MCDropout, Posterior
from recunc_core.uncertainty.eigenvalue import Eigenvalue
from recunc_core.uncertainty.rating_variance import RatingVariance
from recunc_core.uncertainty.score import Score
from recunc_core.uncertainty.supplied import Supplied
from recunc_core.uncertainty.support import ItemSupport, UserSupport

_ALL: list[Estimator] = [
    Calibrated(),
    Eigenvalue(),
    Ensemble(),
    MCDropout(),
    Posterior(),
    Supplied(),
    Score(),
    UserSupport(),
    ItemSupport(),
    RatingVariance(),
]
ESTIMATORS = {estimator.name: estimator for estimator in _ALL}
