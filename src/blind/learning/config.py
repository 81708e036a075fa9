"""Settings of the learner. The values are in `conf/config.yaml` and `conf/stage/`."""

from typing import Annotated, Literal

from pydantic import Field

from blind.schema import Count, Fraction, NonNegative, Positive, settings

Layers = Annotated[tuple[Annotated[Count, Field(le=8192)], ...], Field(min_length=1, max_length=16)]


@settings
class PpoConfig:
    actor_layers: Layers
    critic_layers: Layers
    steps_per_iteration: Annotated[Count, Field(ge=2, le=10_000)]
    epochs: Annotated[Count, Field(le=1000)]
    minibatches: Count
    gamma: Fraction
    lam: Fraction
    clip: Positive
    value_loss_weight: NonNegative
    entropy_weight: NonNegative
    max_gradient_norm: Positive
    precision: Literal["auto", "float32", "bfloat16"]
    # Not in the paper.
    symmetric: bool = False
    critic_sees_hazards: bool = False
    fall_cost: NonNegative = 0.0

    def __post_init__(self) -> None:
        if self.symmetric and any(width % 2 for width in (*self.actor_layers, *self.critic_layers)):
            raise ValueError("symmetric networks pair their units, so every layer's width should be even")


@settings
class Schedule:
    """How one stage learns."""

    iterations: Annotated[Count, Field(le=100_000)]
    learning_rate: Annotated[Positive, Field(le=1)]
    target_kl: Positive | None  # adapt the rate to this; None keeps it fixed
    action_std: Annotated[Positive, Field(le=100)]
    max_learning_rate: Annotated[Positive, Field(le=1)] = 1e-2  # that adapting may reach
