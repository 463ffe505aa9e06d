"""The path that a GPU takes, as far as it can be followed without one."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import rxlucid
from rxlucid.api import translator
from rxlucid.learning.loop import Trainer
from tests.recommend.toy import toy_patients

# On a GPU each of these waits for the device, or copies from the host.
WAITING = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "bincount", "lift_fresh", "equal")


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.names.add(operation.__name__)
        if operation.__name__.startswith("index") and isinstance(args[1], list):
            self.names |= {"nonzero" for index in args[1] if index is not None and index.dtype is torch.bool}
        return operation(*args, **kwargs or {})


def operations_in_later_steps(train, monkeypatch):
    """Those of the second epoch's steps, when the batches are on the device already."""
    seen, run_epoch = Operations(), Trainer._train_epoch

    def watched(self, batches, steps, seed, watch):
        run_epoch(self, batches, steps, seed, watch)
        with seen:
            for number in range(steps):
                self.step(batches[number], 0.5, 0.5)

    monkeypatch.setattr(Trainer, "_train_epoch", watched)
    train()
    return seen.names


@pytest.mark.parametrize("model", ["lucid", "premier", "transformer", "lstm"])
def test_a_step_never_waits_for_the_host(model, monkeypatch):
    def train():
        if model in ("lucid", "premier"):
            return rxlucid.train(toy_patients(60), model=model, epochs=1)
        pairs = [{"source": f"{n} tabs qd", "target": f"Take {n} tablets daily."} for n in range(2, 120)]
        return translator.train(pairs, model=model, epochs=1, width=16)

    names = operations_in_later_steps(train, monkeypatch)
    assert any("fused_adamw" in name for name in names)
    assert [name for name in names if any(word in name for word in WAITING)] == []


@pytest.mark.parametrize("model", ["lucid", "premier"])
def test_mixed_precision_learns_what_full_precision_does(model):
    full, mixed = (
        rxlucid.train(toy_patients(300), model=model, epochs=4, threads=1, mixed_precision=choice)
        for choice in (False, True)
    )
    assert mixed.card.training.valid.pr_auc == pytest.approx(full.card.training.valid.pr_auc, abs=0.02)
    assert not torch.equal(mixed.model.network.output.weight, full.model.network.output.weight)


def test_lucids_step_compiles_as_one_graph(monkeypatch):
    graphs, compile_ = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda *a, **k: compile_(*a, **k, backend=backend, fullgraph=True))
    plain, compiled = (
        rxlucid.train(toy_patients(200), epochs=3, threads=1, compiled=on) for on in (False, True)
    )
    assert 1 <= len(graphs) <= 3
    assert torch.allclose(compiled.model.network.embedding, plain.model.network.embedding, atol=1e-4)
