"""A trained translator: its card and networks, on disk and at work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import torch
from pydantic import BaseModel
from torch import nn

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.directions.translate.network import Network
from rxlucid.directions.translate.search import beam_search, greedy
from rxlucid.directions.translate.settings import Settings, Training, check_beam
from rxlucid.directions.translate.tokens import LONGEST_SOURCE, Source, Spelling
from rxlucid.directions.translate.vocabulary import Vocabulary
from rxlucid.learning.model_folder import CARD, RESTORE, load_model, save_model

ROWS_AT_ONCE = 256
KIND = "translator"


class Card(BaseModel):
    kind: Literal["translator"]
    settings: Settings
    locale: str = "us"  # Of the training pairs.
    normalise: bool
    training: Training | None = None
    spelling: Spelling
    vocabulary: Vocabulary


class Found(NamedTuple):
    labels: list[str]
    is_best: bool = False  # Known only of greedy search: no beam would rank another label first.


@dataclass(frozen=True)
class Translator:
    """It writes whatever its networks choose. Only `pipeline` makes that safe to show."""

    card: Card
    networks: Sequence[Network]

    def translate(self, sources: Sequence[Source], beam: int = 1) -> list[list[str]]:
        """Up to `beam` labels for each source, best first; none for one that is too long."""
        return [found.labels for found in self.search(sources, beam)]

    def best(self, sources: Sequence[Source], beam: int) -> list[str]:
        """The first label that `translate` would give, or "". A beam is searched only where it may win."""
        check_beam(beam)
        found = dict(zip(sources, self.search(sources, 1), strict=True))
        in_doubt = [source for source, one in found.items() if not one.is_best and beam > 1]
        found.update(zip(in_doubt, self.search(in_doubt, beam), strict=True))
        return [next(iter(found[source].labels), "") for source in sources]

    def search(self, sources: Sequence[Source], beam: int) -> list[Found]:
        check_beam(beam)
        distinct = [source for source in dict.fromkeys(sources) if len(source.words) <= LONGEST_SOURCE]
        distinct.sort(key=lambda source: len(source.words))
        found = dict(zip(distinct, self._in_batches(distinct, beam), strict=True))
        return [found.get(source) or Found([]) for source in sources]

    def _in_batches(self, sources: list[Source], beam: int) -> Iterator[Found]:
        device, size = self.networks[0].write.weight.device, ROWS_AT_ONCE // beam
        write = self.card.spelling.write
        for start in range(0, len(sources), size):
            batch = self.card.vocabulary.batch([(source, ()) for source in sources[start : start + size]])
            with torch.inference_mode():
                if beam == 1:
                    found = [
                        Found([write(one.words)], one.is_best)
                        for one in greedy(self.networks, batch.to(device))
                    ]
                else:
                    beams = beam_search(self.networks, batch.to(device), beam)
                    found = [Found(list(map(write, labels))) for labels in beams]
            yield from found

    def save(self, path: PathLike) -> None:
        """Half precision, to which training has already rounded the weights."""
        weights = nn.ModuleList(self.networks).state_dict()
        save_model(path, self.card, {name: weight.half() for name, weight in weights.items()})


def load_translator(path: PathLike) -> Translator:
    if not (Path(path) / CARD).is_file():
        cause = f"is not a model folder: it has no {CARD}"
        raise InputError(cause, file=path, fix="Make one with `rxlucid translator train`.")
    try:
        card, weights = load_model(path, Card)
    except InputError as error:
        if "(kind:" not in error.cause:
            raise
        cause, fix = "holds a model that is no translator", "Make one with `rxlucid translator train`."
        raise InputError(cause, file=path, fix=fix) from None
    with torch.random.fork_rng(devices=[]):
        networks = [Network(card.settings, card.vocabulary).eval() for _ in range(card.settings.ensemble)]
    try:
        nn.ModuleList(networks).load_state_dict(weights)
    except RuntimeError:
        raise InputError("is damaged (its weights do not fit its card)", file=path, fix=RESTORE) from None
    return Translator(card, networks)
