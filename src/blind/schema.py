"""What every settings dataclass is made of. Light on purpose: settings are checked before torch is imported."""

from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic import BeforeValidator, Field

T = TypeVar("T")


def _no_bool(value: Any) -> Any:
    # YAML reads `off` and `no` as false, which would pass for 0.
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


# Adding 0.0 turns -0.0 into 0.0, so that the two name one run.
Number = Annotated[float, Field(ge=-1e6, le=1e6), BeforeValidator(_no_bool), pydantic.AfterValidator(lambda x: x + 0.0)]
NonNegative = Annotated[Number, Field(ge=0)]
Positive = Annotated[Number, Field(gt=0)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=1_000_000), BeforeValidator(_no_bool)]
Seed = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_no_bool)]


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("should be [low, high] with low <= high")
    return bounds


Range = Annotated[tuple[Number, Number], pydantic.AfterValidator(_ordered)]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], pydantic.AfterValidator(_ordered)]


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings(cls: type[T]) -> type[T]:
    """A frozen dataclass that refuses unknown keys, wrong types and values out of range."""
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    return pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=config)  # type: ignore[return-value]
