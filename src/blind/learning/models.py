"""rsl-rl's model, around one of our networks."""

import math

import torch
from rsl_rl.models import MLPModel
from rsl_rl.modules import GaussianDistribution
from tensordict import TensorDict
from torch import Tensor

from blind.learning.networks import Dense, Network, widths_of
from blind.learning.symmetry import Mirror, SymmetricNetwork


class Gaussian(GaussianDistribution):
    def sample(self) -> Tensor:
        # The stock draw, but `torch.normal` checks the std, which waits for a GPU.
        return torch.randn_like(self.mean).mul_(self.std.detach()).add_(self.mean.detach())


class Model(MLPModel):
    mlp: Network  # type: ignore[assignment]

    def __init__(
        self,
        obs: TensorDict,
        group: str,
        outputs: int,
        layers: tuple[int, ...],
        dtype: torch.dtype,
        mirrors: tuple[Mirror, Mirror] | None,
        std: float | None = None,
    ) -> None:
        """`mirrors`, of a frame and of the outputs, make it symmetric. It starts from the stock model's weights."""
        distribution = {"class_name": Gaussian, "init_std": std} if std else None
        super().__init__(obs, {group: [group]}, group, outputs, layers, distribution_cfg=distribution)
        stock = {name: value for name, value in self.state_dict().items() if name.startswith("mlp.")}
        if mirrors:
            self.mlp = SymmetricNetwork(widths_of(stock), *mirrors, dtype)
            stock = {name: value * math.sqrt(2) for name, value in stock.items()}  # as half of the variance is dropped
        else:
            self.mlp = Network([[width] for width in widths_of(stock)], dtype)
        self.mlp.load_dense(stock)

    def get_latent(self, obs: TensorDict, *_: object) -> Tensor:  # type: ignore[override]
        return obs[self.obs_groups[0]]  # the stock model copies its one group, to join it to no others

    def dense(self) -> Dense:
        """What a stock model of the same widths would load."""
        rest = {name: value.clone() for name, value in self.state_dict().items() if not name.startswith("mlp.")}
        return rest | self.mlp.dense()
