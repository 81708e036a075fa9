"""A network that treats left and right alike, so that what it learns on one side it knows on the other.

Every vector in it is held as two parts: the even, which a mirror leaves alone, and the odd, which it negates. No weight
joins the one to the other. That is an ordinary MLP with each weight tied to its mirror image, for half the arithmetic,
and it learns from each sample all that it would from the sample's image too.
"""

import torch
from torch import Tensor

from blind.learning.networks import Network, Parts

Mirror = tuple[list[int], list[float]]  # a vector's image has sign[i] * vector[index[i]] in slot i


def bases(mirror: Mirror) -> list[Tensor]:
    """Orthonormal columns for the even part, and for the odd."""
    index, sign = map(torch.tensor, mirror)
    same = torch.eye(len(index))
    image, first_of_pair = same[index] * sign[:, None], index >= torch.arange(len(index))
    both = same + image, same - image
    return [torch.nn.functional.normalize(part[:, first_of_pair & part.any(0)], dim=0) for part in both]


class SymmetricNetwork(Network):
    even_in: Tensor
    odd_in: Tensor
    out: Tensor

    def __init__(self, widths: list[int], frame: Mirror, outputs: Mirror, dtype: torch.dtype) -> None:
        """The inputs are a stack of frames. A hidden layer's image is itself in reverse."""
        of_frame, self._frames = bases(frame), widths[0] // len(frame[0])
        every = [
            [torch.block_diag(*[basis] * self._frames) for basis in of_frame],
            *(bases((list(range(width))[::-1], [1.0] * width)) for width in widths[1:-1]),
            bases(outputs),
        ]
        super().__init__([[basis.shape[1] for basis in pair] for pair in every], dtype)
        self._bases = every
        for name, basis in zip(("even_in", "odd_in"), of_frame, strict=True):
            self.register_buffer(name, basis.to(dtype), persistent=False)
        self.register_buffer("out", torch.cat(every[-1], 1).T, persistent=False)

    def _split(self, x: Tensor) -> Parts:
        frames = x.reshape(-1, len(self.even_in))
        return (frames @ self.even_in).view(len(x), -1), (frames @ self.odd_in).view(len(x), -1)

    def _join(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, 1) @ self.out

    def _around(self, depth: int) -> list[list[Tensor]]:
        """For each part, the bases of a layer's inputs and outputs."""
        pairs = zip(*self._bases[depth : depth + 2], strict=True)
        return [[basis.to(self.out.device) for basis in pair] for pair in pairs]

    def _to_dense(self, depth: int, weights: list[Tensor], bias: Tensor) -> tuple[Tensor, Tensor]:
        around = self._around(depth)
        even, odd = (out @ weight.T @ into.T for weight, (into, out) in zip(weights, around, strict=True))
        return even + odd, around[0][1] @ bias

    def _from_dense(self, depth: int, weight: Tensor, bias: Tensor) -> tuple[list[Tensor], Tensor]:
        """Keeps the symmetric share of the weights."""
        around = self._around(depth)
        return [into.T @ weight.T @ out for into, out in around], bias @ around[0][1]
