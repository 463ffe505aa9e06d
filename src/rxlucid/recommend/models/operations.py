"""Tensor operations that several models use."""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rxlucid.core.ragged import Floats, Ints


class Prescribed(NamedTuple):
    """The (row, drug) pairs that were prescribed, sorted by row. It indexes a matrix of logits."""

    rows: Tensor
    drugs: Tensor

    def dense(self, like: Tensor) -> Tensor:
        return torch.zeros_like(like).index_put_(self, like.new_ones(()))


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """As PyTorch's own, whose Bernoulli sampling is several times as slow on a CPU."""
    return values * (torch.rand_like(values) >= rate) / (1 - rate) if training else values


def cross_entropy(logits: Tensor, given: Prescribed) -> Tensor:
    """Eq. 14, summed over visits and drugs, without a dense matrix of targets."""
    return nn.functional.softplus(logits).sum() - logits[given].sum()


def interacting_pairs(chosen: Tensor, interactions: Tensor) -> Tensor:
    """For each row of [row, drug] choices or probabilities, the (expected) number of interacting pairs."""
    return (chosen @ (interactions != 0).tril(-1).to(chosen.dtype) * chosen).sum(1)


def interaction_rate(chosen: Tensor, interactions: Tensor) -> Tensor:
    size = chosen.sum(1)
    return interacting_pairs(chosen, interactions) / (size * (size - 1) / 2).clamp(min=1)


def dot_products(queries: Tensor, keys: Tensor, offsets: Ints, chosen_keys: Ints) -> Floats:
    """queries[i] · keys[j] for each j in list i of `chosen_keys`, without copying a vector for each."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Sparse tensors are called beta.
        wanted = torch.sparse_csr_tensor(
            torch.from_numpy(offsets),
            torch.from_numpy(chosen_keys),
            queries.new_zeros(len(chosen_keys)),
            (len(queries), len(keys)),
            check_invariants=False,
        )
        products: Tensor = torch.sparse.sampled_addmm(wanted, queries, keys.T)
    return products.values().numpy()
