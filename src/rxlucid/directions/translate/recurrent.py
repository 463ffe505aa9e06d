"""The paper's recurrent model: a multi-layer BiLSTM encoder and an LSTM decoder with global attention."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

State = list[Tensor]  # Each has a row a label, so that a search can reorder or drop them.
_FEWEST_FUSED = 48


def by_direction(states: Tensor, of_sources: Tensor) -> Tensor:
    """The labels of a beam as steps of their direction, so that they share one copy of its source."""
    return states.reshape(len(of_sources), -1, states.shape[-1])


class BiLstm(nn.Module):
    """Two one-way LSTMs. Padding follows the words for both, so it changes nothing and needs no packing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (nn.LSTM(width, width // 2, batch_first=True) for _ in range(2))

    def forward(self, words: Tensor, mirror: Tensor) -> Tensor:
        def mirrored(states: Tensor) -> Tensor:
            return embedding(mirror, states.flatten(0, 1))

        behind = self.backwards(mirrored(words))[0]
        return torch.cat([self.forwards(words)[0], mirrored(behind)], dim=-1)


class Recurrent(nn.Module):
    """Each decoder layer attends to the source (Luong's general score), and hands on what it found.

    So an upper layer remembers where attention has been, as input feeding would let it, while training
    still runs a whole label through each LSTM at once.
    """

    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(BiLstm(width) for _ in range(layers))
        self.decoder = nn.ModuleList(nn.LSTM(width, width, batch_first=True) for _ in range(layers))
        self.queries = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(layers))
        self.merges = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(layers))
        self.bridge = nn.Linear(width, 2 * layers * width)
        self.encoded, self.decoded = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def encode(self, words: Tensor, is_word: Tensor) -> tuple[Tensor, State, State]:
        """The source's states [direction, position, width], what the decoder reads, and its first state."""
        lengths, positions = is_word.sum(1, keepdim=True), torch.arange(words.shape[1], device=words.device)
        mirror = torch.where(is_word, lengths - 1 - positions, positions)
        mirror = mirror + len(positions) * torch.arange(len(words), device=words.device)[:, None]
        for layer in self.encoder:
            words = words + layer(words, mirror)
        memory = self.dropout(self.encoded(words))
        summary = (memory * is_word[..., None]).sum(1) / lengths
        return memory, [memory], list(self.bridge(summary).tanh().float().chunk(2 * len(self.decoder), dim=1))

    def decode(self, words: Tensor, context: State, padding: Tensor, state: State) -> tuple[Tensor, State]:
        (memory,), following = context, []
        for place, (lstm, query, merge) in enumerate(
            zip(self.decoder, self.queries, self.merges, strict=True)
        ):
            output, *last = _run(lstm, words, *state[2 * place : 2 * place + 2])  # type: ignore[arg-type]
            scores = by_direction(query(output), memory) @ memory.transpose(1, 2) + padding
            found = (scores.softmax(-1) @ memory).view_as(output)
            words = words + output + merge(torch.cat([output, found], dim=-1)).tanh()
            following += last
        return self.dropout(self.decoded(words)), following


def _run(lstm: nn.LSTM, words: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    # The fused LSTM rearranges its weights at each call, which one step of a few labels cannot repay.
    if words.shape[1] == 1 and len(words) < _FEWEST_FUSED:
        hidden, cell = torch.lstm_cell(words[:, 0], (hidden, cell), *lstm.all_weights[0])
        return hidden[:, None], hidden, cell
    output, (hidden, cell) = lstm(words, (hidden[None].contiguous(), cell[None].contiguous()))
    return output, hidden[0], cell[0]
