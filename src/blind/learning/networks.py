"""rsl-rl's MLP model, with the same parameters and a faster forward pass."""

import torch
from llvmlite import binding
from rsl_rl.models import MLPModel
from rsl_rl.modules import MLP
from tensordict import TensorDict
from torch import Tensor, nn

from blind.learning.elu import LinearElu


def choose_dtype(precision: str, device: str) -> torch.dtype:
    """`auto` is bfloat16 only where the processor has instructions for it: emulated, it is slower than float32."""
    if precision != "auto":
        return getattr(torch, precision)
    if torch.device(device).type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = binding.get_host_cpu_features()
        native = bool(features.get("avx512bf16") or features.get("amx-bf16"))
    return torch.bfloat16 if native else torch.float32


class Network(MLP):
    """Hidden layers run in `dtype`, in rollout and update alike, so that PPO's ratio starts at 1.

    The last layer is always float32: bfloat16's 8 bits would be noise beside a small action std.
    """

    def __init__(self, inputs: int, outputs: int, layers: tuple[int, ...], dtype: torch.dtype) -> None:
        super().__init__(inputs, outputs, layers)
        self.dtype = dtype

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = (layer for layer in self if isinstance(layer, nn.Linear))
        x = x.to(self.dtype)
        for layer in hidden:
            if x.is_cpu and self.dtype == torch.float32:
                x = LinearElu.apply(x, layer.weight, layer.bias)
            else:
                x = nn.functional.elu_(nn.functional.linear(x, layer.weight.to(self.dtype), layer.bias.to(self.dtype)))
        return last(x.float())


class Model(MLPModel):
    def __init__(
        self, obs: TensorDict, group: str, outputs: int, layers: tuple[int, ...], dtype: torch.dtype, std: float | None
    ) -> None:
        super().__init__(
            obs,
            {group: [group]},
            group,
            outputs,
            network_cfg={"class_name": Network, "layers": layers, "dtype": dtype},
            distribution_cfg={"class_name": "GaussianDistribution", "init_std": std} if std else None,
        )

    def get_latent(self, obs: TensorDict, *_: object) -> Tensor:  # type: ignore[override]
        return obs[self.obs_groups[0]]  # the stock model copies its one group, to join it to no others


def policy_from(weights: dict[str, Tensor], device: str = "cpu") -> Network:
    """The mean action of a checkpoint's actor, in float32."""
    layers = {name.removeprefix("mlp."): value for name, value in weights.items() if name.startswith("mlp.")}
    shapes = [value.shape for value in layers.values() if value.ndim == 2]
    network = Network(shapes[0][1], shapes[-1][0], tuple(shape[0] for shape in shapes[:-1]), torch.float32)
    network.load_state_dict(layers)
    return network.to(device).requires_grad_(False)
