"""Tensor operations that several models use."""

import warnings

import torch
from torch import Tensor, nn

from rxlucid.recommend.ragged import Floats, Ints


def cross_entropy(logits: Tensor, rows: Tensor, drugs: Tensor) -> Tensor:
    """Eq. 14, summed over visits and drugs, without a dense matrix of targets."""
    return nn.functional.softplus(logits).sum() - logits[rows, drugs].sum()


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
