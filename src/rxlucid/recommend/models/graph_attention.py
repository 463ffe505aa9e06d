"""The two-layer graph attention network of eq. 8 to 10."""

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu

HEADS = 2
CACHED_PAIRS = 2**17


class GraphAttention(nn.Module):
    """Gives each drug a vector from its neighbours. A drug is its own neighbour."""

    neighbours: Tensor

    def __init__(self, drugs: int, width: int) -> None:
        super().__init__()
        self.register_buffer("neighbours", torch.eye(drugs, dtype=torch.bool))
        # The nodes' features are the identity, so the first layer's W·n is a row of this table.
        self.first = nn.Parameter(torch.empty(HEADS, drugs, width))
        self.second = nn.Linear(HEADS * width, width, bias=False)
        self.first_attention = nn.Parameter(torch.empty(width, 2))
        self.second_attention = nn.Parameter(torch.empty(width, 2))
        for weight in (*self.first.data, self.first_attention, self.second_attention):
            nn.init.xavier_uniform_(weight)

    def connect(self, adjacency: Tensor) -> None:
        self.neighbours.copy_(adjacency != 0).fill_diagonal_(True)

    def forward(self) -> Tensor:
        """[drug, width]"""
        # A block of drugs at a time stays in the processor's cache: with thousands, three times as fast.
        block = max(CACHED_PAIRS // len(self.neighbours), 1) if self.first.is_cpu else len(self.neighbours)
        blocks = torch.split(self.neighbours, block)
        barriers = [1 - 1 / linked.to(self.first.dtype) for linked in blocks]  # 0 on an edge, else -inf
        heads = self._attend(self.first, self.first_attention, barriers)
        nodes = self.second(torch.cat(heads.unbind(), dim=1))
        return self._attend(nodes, self.second_attention, barriers)

    @staticmethod
    def _attend(nodes: Tensor, attention: Tensor, barriers: list[Tensor]) -> Tensor:
        own, neighbour = (nodes @ attention).unbind(-1)  # a·[x‖y] is one term for x plus one for y.
        attended = [
            (leaky_relu(some[..., :, None] + neighbour[..., None, :], 0.2) + barrier).softmax(-1) @ nodes
            for some, barrier in zip(torch.split(own, len(barriers[0]), dim=-1), barriers, strict=True)
        ]
        return elu(torch.cat(attended, dim=-2))
