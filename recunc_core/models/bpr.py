"""Bayesian personalised ranking (Rendle et al. 2009), from implicit."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix

from recunc_core.arrays import column_counts
from recunc_core.models.abilities import Ability
from recunc_core.models.base import Fitted, Settings, Shape, Span, Training
from recunc_core.models.factors import FactorModel
from recunc_core.models.training import Dimensions, DivergedError, LearningRate


class BPRSettings(Settings):
    factors: Dimensions = 64
    learning_rate: LearningRate = 0.01
    regularization: float = Field(0.01, ge=0, le=10, description="L2 penalty on the vectors.")
    iterations: int = Field(150, ge=1, le=10_000, description="Passes over the data.")
    popularity: float = Field(
        1,
        ge=0,
        le=5,
        description="Weight of ln(1 + the item's users) in the score. implicit draws negatives by "
        "popularity, which cancels it; this puts it back. 0 is implicit's own score.",
    )


class BPR(FactorModel[BPRSettings]):
    name = "bpr"
    label = "BPR"
    description = "Learns to rank a user's items above others, from the implicit library."
    settings_type = BPRSettings
    search_space = {
        "factors": Span(16, 256),
        "learning_rate": Span(0.002, 0.1),
        "regularization": Span(0.001, 0.1),
        "popularity": Span(0.0, 1.5, log=False),
    }
    can = frozenset({Ability.SEED})
    effort = 4
    fits_on_one_core = True

    @classmethod
    def fit(cls, settings: BPRSettings, training: Training) -> list[Fitted]:
        from implicit.cpu.bpr import BayesianPersonalizedRanking
        from implicit.recommender_base import ModelFitError

        (seed,) = training.seeds
        # On more than one thread its updates race, and a seed no longer fixes the result.
        model = BayesianPersonalizedRanking(
            **settings.model_dump(exclude={"popularity"}), random_state=seed, num_threads=1
        )
        try:
            model.fit(csr_matrix(training.matrix), show_progress=False)
        except ModelFitError:
            raise DivergedError("Training diverged. Lower the learning rate.") from None
        # The last column is the items' bias; the users' is 1.
        model.item_factors[:, -1] += settings.popularity * np.log1p(column_counts(training.matrix))
        return [Fitted({"users": model.user_factors, "items": model.item_factors})]

    @classmethod
    def memory(cls, settings: BPRSettings, shape: Shape) -> int:
        return 8 * (shape.users + shape.items) * settings.factors + 16 * shape.interactions
