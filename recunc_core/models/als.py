"""Alternating least squares for implicit feedback (Hu, Koren and Volinsky 2008), from implicit."""

from pydantic import Field
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from recunc_core.models.abilities import Ability
from recunc_core.models.base import Fitted, Settings, Shape, Span, Training
from recunc_core.models.factors import FactorModel
from recunc_core.models.training import Dimensions
from recunc_core.threads import free_cores


class ALSSettings(Settings):
    factors: Dimensions = 64
    regularization: float = Field(20, gt=0, le=1e5, description="Ridge penalty on the vectors.")
    alpha: float = Field(
        3, ge=1, le=1000, description="Weight of an observed pair; an unobserved one has 1."
    )
    iterations: int = Field(15, ge=1, le=500, description="Alternations of users and items.")


class ALS(FactorModel[ALSSettings]):
    name = "als"
    label = "ALS"
    description = "Matrix factorisation by alternating least squares, from the implicit library."
    settings_type = ALSSettings
    search_space = {
        "factors": Span(16, 256),
        "regularization": Span(1.0, 200.0),
        "alpha": Span(1.0, 30.0),
    }
    can = frozenset({Ability.SEED, Ability.SIMILARITY})
    effort = 3

    @classmethod
    def fit(cls, settings: ALSSettings, training: Training) -> list[Fitted]:
        from implicit.cpu.als import AlternatingLeastSquares

        (seed,) = training.seeds
        with threadpool_limits(1, "blas"):  # implicit runs threads of its own
            model = AlternatingLeastSquares(
                **settings.model_dump(), random_state=seed, num_threads=free_cores()
            )
            model.fit(csr_matrix(training.matrix), show_progress=False)
        return [Fitted({"users": model.user_factors, "items": model.item_factors})]

    @classmethod
    def memory(cls, settings: ALSSettings, shape: Shape) -> int:
        return 8 * (shape.users + shape.items) * settings.factors + 24 * shape.interactions
