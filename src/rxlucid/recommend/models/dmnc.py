"""DMNC (Le et al. 2018): a differentiable neural computer each for diagnoses and procedures, and a decoder.

The memory equations are those of Graves et al. 2016, with one read head.
"""

from typing import NamedTuple

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding, normalize, pad, softplus

from rxlucid.core.ragged import Ints, spread
from rxlucid.recommend.models.base import Settings
from rxlucid.recommend.models.drug_decoder import DecodingNetwork, Encoded
from rxlucid.recommend.models.padded import BAGS, PaddedBatch
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source


class DmncSettings(Settings):
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 5e-3
    memory_slots: PositiveInt = 16


class State(NamedTuple):
    """Each has a row a patient."""

    controller: Tensor  # [width]
    read: Tensor  # [width]
    memory: Tensor  # [slot, width]
    usage: Tensor  # [slot]
    precedence: Tensor  # [slot]
    read_weights: Tensor  # [slot]
    links: Tensor  # [slot, slot]: which was written after which


def _by_content(memory: Tensor, key: Tensor, strength: Tensor) -> Tensor:
    lengths = torch.linalg.vector_norm(memory, dim=2) + 1e-3
    cosine: Tensor = (normalize(key, dim=1)[:, None] @ memory.transpose(1, 2))[:, 0] / lengths
    return (cosine * (1 + softplus(strength))).softmax(1)


def _least_used(usage: Tensor) -> Tensor:
    # The tilt breaks ties by slot, and by more than rounding could undo.
    order = (usage.detach() + 1e-4 * torch.arange(usage.shape[1], device=usage.device)).argsort(dim=1)
    ranked = usage.gather(1, order) + 1e-6
    return torch.zeros_like(usage).scatter(
        1, order, (1 - ranked) * pad(ranked[:, :-1], (1, 0), value=1).cumprod(1)
    )


class NeuralComputer(nn.Module):
    def __init__(self, width: int, slots: int) -> None:
        super().__init__()
        self.width, self.slots = width, slots
        self.controller = nn.GRUCell(2 * width, width)
        self.interface_widths = [width] * 4 + [1, 1, 3, 3]
        self.interface = nn.Linear(width, sum(self.interface_widths))

    def blank(self, like: Tensor) -> State:
        width, slots = self.width, self.slots
        shapes = [(width,), (width,), (slots, width), (slots,), (slots,), (slots,), (slots, slots)]
        return State(*(like.new_zeros(len(like), *shape) for shape in shapes))

    def forward(self, token: Tensor, state: State) -> State:
        controller = self.controller(torch.cat([token, state.read], dim=1), state.controller)
        parts = self.interface(controller).split(self.interface_widths, dim=1)
        write_key, erase, value, read_key, write_strength, read_strength, gates, modes = parts
        free_gate, allocation_gate, write_gate = gates.sigmoid().split(1, dim=1)

        usage = state.usage * (1 - free_gate * state.read_weights)
        where = _by_content(state.memory, write_key, write_strength).lerp(_least_used(usage), allocation_gate)
        written = write_gate * where
        change = torch.addcmul(value[:, None], state.memory, -erase.sigmoid()[:, None])
        memory = state.memory.addcmul(written[:, :, None], change)
        links = (1 - written[:, :, None] - written[:, None]) * state.links
        links = (links + written[:, :, None] * state.precedence[:, None]) * (
            1 - torch.eye(self.slots).to(links)
        )
        precedence = (1 - written.sum(1, keepdim=True)) * state.precedence + written

        backward, by_content, forward = modes.softmax(1).split(1, dim=1)
        read_weights = (
            backward * (state.read_weights[:, :, None] * links).sum(1)
            + by_content * _by_content(memory, read_key, read_strength)
            + forward * (links * state.read_weights[:, None]).sum(2)
        )
        read = (read_weights[:, None] @ memory)[:, 0]
        return State(
            controller, read, memory, usage + written - usage * written, precedence, read_weights, links
        )


class Dmnc(DecodingNetwork[DmncSettings]):
    settings_type = DmncSettings
    most_visits = 4000  # It reads one code at a time, so more would take minutes.

    def __init__(self, vocabulary: Vocabulary, settings: DmncSettings) -> None:
        count, width = 1 + vocabulary.has(Source.PROCEDURE), settings.width
        super().__init__(vocabulary, settings, memories=count)
        self.embedding = nn.Parameter(
            torch.randn(len(vocabulary) + 1, width) * 0.3
        )  # The last row ends a visit.
        self.computers = nn.ModuleList(NeuralComputer(width, settings.memory_slots) for _ in range(count))
        self.first_state = nn.Linear(2 * width * count, width)

    def encode(self, batch: PaddedBatch) -> Encoded:
        summaries, memories = zip(
            *(self._read_codes(batch, bag) for bag in range(len(self.computers))), strict=True
        )
        stacked = torch.stack(memories, dim=1)
        return Encoded(
            self.first_state(torch.cat(summaries, dim=1)).tanh(),
            stacked,
            stacked.new_zeros(stacked.shape[:3]),
        )

    def _read_codes(self, batch: PaddedBatch, bag: int) -> tuple[Tensor, Tensor]:
        """Feed each patient's codes in one by one, and take the state at the end of each row's visit."""
        computer, device = self.computers[bag], self.anchor.device
        assert isinstance(computer, NeuralComputer)
        tokens, patient, last_step = self._streams(batch, bag)
        steps = np.zeros(len(tokens), dtype=np.int64)
        np.maximum.at(steps, patient, last_step + 1)
        # With the longest streams first, the patients who are still being read are always the first rows.
        order = np.argsort(-steps, kind="stable")
        place, vectors = (
            np.argsort(order)[patient],
            embedding(torch.from_numpy(tokens[order].T).to(device), self.embedding),
        )
        state, summaries, memories = computer.blank(vectors[0]), [], []
        for step, token in enumerate(vectors[: steps.max()].unbind()):
            if (active := int((steps > step).sum())) < len(state.read):
                state = State(*(part[:active] for part in state))
            state = computer(token[:active], state)
            if len(ending := torch.from_numpy(place[last_step == step]).to(device)):
                summaries.append(torch.cat([state.controller, state.read], dim=1).index_select(0, ending))
                memories.append(state.memory.index_select(0, ending))
        rows = torch.from_numpy(np.argsort(np.argsort(last_step, kind="stable"))).to(device)
        return torch.cat(summaries).index_select(0, rows), torch.cat(memories).index_select(0, rows)

    def _streams(self, batch: PaddedBatch, bag: int) -> tuple[Ints, Ints, Ints]:
        """[patient, step] tokens, and for each row its patient and the step that ends its visit."""
        offsets, slots, visits = batch.bag_offsets.cpu().numpy(), batch.slots.cpu().numpy(), batch.shape[1]
        starts, stops = offsets[bag:-1:BAGS], offsets[bag + 1 :: BAGS]
        ends = (stops - starts + 1).reshape(batch.shape).cumsum(1).ravel() - 1
        slot, place = spread(starts, stops)
        tokens = np.full((batch.shape[0], ends.max() + 1), len(self.vocabulary))
        tokens[slot // visits, ends[slot] - (stops[slot] - place)] = batch.codes.cpu().numpy()[place]
        return tokens, slots // visits, ends[slots]
