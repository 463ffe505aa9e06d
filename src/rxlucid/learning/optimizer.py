"""AdamW, through PyTorch's function. Its optimiser class imports the compiler: a second, and 70 MB."""

import torch
from torch.optim.adamw import adamw

from rxlucid.learning.checkpoint import Tensors


class AdamW:
    """Only matrices decay."""

    def __init__(self, weights: Tensors, betas: tuple[float, float], weight_decay: float) -> None:
        self.weights, self.betas, self.weight_decay = weights, betas, weight_decay
        self.state: dict[str, Tensors] = {
            "means": {name: torch.zeros_like(weight) for name, weight in weights.items()},
            "squares": {name: torch.zeros_like(weight) for name, weight in weights.items()},
            "steps": {name: weight.new_zeros((), dtype=torch.float32) for name, weight in weights.items()},
        }

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Apply the gradients, and clear them."""
        gradients = {name: weight.grad for name, weight in self.weights.items() if weight.grad is not None}
        for decays in (True, False):
            names = [name for name, gradient in gradients.items() if (gradient.ndim == 2) == decays]
            weights, grads, means, squares, steps = (
                [tensors[name] for name in names]
                for tensors in (self.weights, gradients, *self.state.values())
            )
            adamw(
                weights,
                grads,
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=self.betas[0],
                beta2=self.betas[1],
                lr=learning_rate,
                weight_decay=self.weight_decay * decays,
                eps=1e-8,
                maximize=False,
            )
        for weight in self.weights.values():
            weight.grad = None
