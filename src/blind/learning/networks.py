"""Stacks of linear layers and ELUs that compute what rsl-rl's MLP does, faster.

Weights come and go as `Dense`: the MLP's own names and shapes.
"""

import itertools

import torch
from llvmlite import binding
from torch import Tensor, nn

from blind.learning.elu import bias_elu

Dense = dict[str, Tensor]
Parts = tuple[Tensor, ...]
CACHE_ROWS = 4096  # on the CPU, a larger batch goes through in pieces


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


class Layer(nn.Module):
    """A matrix for each part, as [inputs, outputs]: products are up to 15% faster than with torch's transposed ones."""

    def __init__(self, inputs: list[int], outputs: list[int]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.zeros(shape) for shape in zip(inputs, outputs, strict=True))
        self.bias = nn.Parameter(torch.zeros(outputs[0]))

    def forward(self, parts: Parts) -> Parts:
        """Without the bias."""
        return tuple(x @ weight.to(x.dtype) for x, weight in zip(parts, self.weights, strict=True))


class Network(nn.Module):
    """Hidden layers run in `dtype`, in rollout and update alike, so that PPO's ratio starts at 1.

    The last layer is always float32: bfloat16's 8 bits would be noise beside a small action std.
    """

    def __init__(self, widths: list[list[int]], dtype: torch.dtype) -> None:
        """`widths` has the width of each part, from the inputs to the outputs."""
        super().__init__()
        self.dtype = dtype
        self._layers = [Layer(*pair) for pair in itertools.pairwise(widths)]
        self.layers = nn.ModuleList(self._layers)

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and len(x) > CACHE_ROWS:
            return torch.cat([self(rows) for rows in x.split(CACHE_ROWS)])
        parts = self._split(x.to(self.dtype))
        *hidden, last = self._layers
        for layer in hidden:
            parts = bias_elu(layer.bias, *layer(parts))
        first, *rest = last(tuple(part.float() for part in parts))
        return self._join(first + last.bias, *rest)

    def _split(self, x: Tensor) -> Parts:
        return (x,)

    def _join(self, *parts: Tensor) -> Tensor:
        return parts[0]

    def _to_dense(self, depth: int, weights: list[Tensor], bias: Tensor) -> tuple[Tensor, Tensor]:
        return weights[0].T, bias

    def _from_dense(self, depth: int, weight: Tensor, bias: Tensor) -> tuple[list[Tensor], Tensor]:
        return [weight.T], bias

    @torch.no_grad()
    def dense(self) -> Dense:
        found = {}
        for i, layer in enumerate(self._layers):
            for name, value in zip(("weight", "bias"), self._to_dense(i, [*layer.weights], layer.bias), strict=True):
                found[f"mlp.{2 * i}.{name}"] = value.clone(memory_format=torch.contiguous_format)
        return found

    @torch.no_grad()
    def load_dense(self, dense: Dense) -> None:
        for i, (layer, pair) in enumerate(zip(self._layers, layers_of(dense), strict=True)):
            weights, bias = self._from_dense(i, *(value.to(layer.bias.device) for value in pair))
            for parameter, value in zip([*layer.weights, layer.bias], [*weights, bias], strict=True):
                parameter.copy_(value)


def layers_of(dense: Dense) -> list[tuple[Tensor, Tensor]]:
    """Each layer's weight [outputs, inputs] and bias."""
    count = sum(name.endswith(".weight") for name in dense)
    return [(dense[f"mlp.{2 * i}.weight"], dense[f"mlp.{2 * i}.bias"]) for i in range(count)]


def widths_of(dense: Dense) -> list[int]:
    layers = layers_of(dense)
    return [layers[0][0].shape[1], *(len(bias) for _, bias in layers)]


def policy_from(dense: Dense, device: str = "cpu") -> Network:
    """The mean action of a checkpoint's actor, in float32."""
    network = Network([[width] for width in widths_of(dense)], torch.float32)
    network.load_dense(dense)
    return network.to(device).requires_grad_(False)
