"""The networks' parameters. They are apart from the rest so that reading them loads no torch."""

from typing import Annotated

from pydantic import Field

from recunc_core.models.training import (
    Averaging,
    Decay,
    Dimensions,
    Epochs,
    EpochSettings,
    InitialScale,
    LearningRate,
    Negatives,
    PlateauPatience,
    Start,
    ValidationUsers,
)

VectorDropout = Annotated[
    float,
    Field(ge=0, le=0.9, description="Share of each user's and item's vector hidden in a step."),
]


class NetworkSettings(EpochSettings):
    epochs: Epochs = 60
    plateau_patience: PlateauPatience = 6
    validation_users: ValidationUsers = 2000
    dimensions: Dimensions = 128
    learning_rate: LearningRate = 0.003
    decay: Decay = 0.1
    negatives: Negatives = 6
    initial_scale: InitialScale = 0.01
    negative_weight: float = Field(
        3,
        gt=0,
        le=100,
        description="Weight of each negative in the loss: like drawing more, for less work.",
    )
    vector_dropout: VectorDropout = 0
    batch_size: int = Field(
        2048, ge=1, le=65_536, description="Most interactions in a step. Small data takes fewer."
    )
    averaging: Averaging = 1
    start: Start = "als"


class MLPSettings(NetworkSettings):
    dropout: float = Field(
        0.1, ge=0, le=0.9, description="Share of hidden units switched off in each training step."
    )


class BayesianMLPSettings(NetworkSettings):
    vector_dropout: VectorDropout = 0.5
    kl_weight: float = Field(
        0.1, ge=0, le=100, description="Weight of the prior against the data; 1 is plain Bayes."
    )
    prior_mix: float = Field(0.5, gt=0, lt=1, description="π: the prior's share of wide Gaussian.")
    prior_wide: float = Field(1, ge=-3, le=5, description="−ln σ₁ of the prior's wide Gaussian.")
    prior_narrow: float = Field(
        6, ge=0, le=10, description="−ln σ₂ of the prior's narrow Gaussian."
    )
