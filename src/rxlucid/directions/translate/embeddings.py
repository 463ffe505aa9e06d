"""Starting values for word embeddings: from the user's directions, a vectors file or a pretrained model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor

from rxlucid.core.errors import InputError
from rxlucid.core.files import file_kind, open_text
from rxlucid.directions.translate.settings import GENERAL_MODEL, Settings
from rxlucid.directions.translate.tokens import GLUE
from rxlucid.directions.translate.vocabulary import SPECIAL_WORDS, Example

WINDOW, MOST_CONTEXTS = 2, 1000
_VECTOR_FILES = (".txt", ".vec", ".bin")
_EMBEDDING_NAMES = ("word_embeddings.weight", "embed_tokens.weight", "shared.weight", "wte.weight")


def starting_vectors(settings: Settings, words: list[str], examples: Sequence[Example]) -> Tensor | None:
    """[word, width] with a mean square of 1, and zeros for a word without a vector. None for random ones."""
    if settings.embeddings == "random":
        return None
    name = settings.vectors
    if name and (settings.embeddings == "domain" or file_kind(name) in _VECTOR_FILES or Path(name).is_file()):
        vectors = _from_file(name, words)
    elif settings.embeddings == "general":
        vectors = _from_pretrained(name or GENERAL_MODEL, words)
    else:
        vectors = _from_directions(words, examples)
    vectors[: len(SPECIAL_WORDS)] = 0
    return _to_width(vectors, settings.width)


def _to_width(vectors: Tensor, width: int) -> Tensor:
    """The main components, turned at random so that each dimension carries a like share."""
    known = vectors.any(1)
    centred = vectors[known] - vectors[known].mean(0)
    components = torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)[:, :width]
    turn = torch.linalg.qr(torch.randn(width, width, generator=torch.Generator().manual_seed(0))).Q
    result = vectors.new_zeros(len(vectors), width)
    result[known] = torch.nn.functional.normalize(centred @ components @ turn[: components.shape[1]])
    return result * width**0.5  # type: ignore[no-any-return]


def _from_directions(words: list[str], examples: Sequence[Example]) -> Tensor:
    """Positive pointwise mutual information with near words, which is what skip-gram vectors factorise."""
    rows, gap = {word: row for row, word in enumerate(words)}, [0] * WINDOW
    texts = (text for source, label in examples for text in (source.words, label))
    stream = np.array([row for text in texts for row in [*(rows.get(word, 0) for word in text), *gap]])
    contexts = np.argsort(-np.bincount(stream, minlength=len(words))[1:], kind="stable")[:MOST_CONTEXTS] + 1
    columns = np.full(len(words), -1)
    columns[contexts] = np.arange(len(contexts))
    counts = np.zeros((len(words), len(contexts)), dtype=np.float32)
    for distance in range(1, WINDOW + 1):
        before, after = stream[:-distance], stream[distance:]
        for word, near in ((before, columns[after]), (after, columns[before])):
            kept = (word > 0) & (near >= 0)
            np.add.at(counts, (word[kept], near[kept]), 1 / distance)
    smoothed = counts.sum(0) ** 0.75
    expected = counts.sum(1, keepdims=True) * smoothed / max(smoothed.sum(), 1)
    return torch.from_numpy(np.log(np.maximum(counts / np.maximum(expected, 1e-9), 1)))


def _from_file(path: str, words: list[str]) -> Tensor:
    """The text format of word2vec, GloVe and fastText: a word and its numbers on each line."""
    wanted = {word.strip(GLUE) for word in words}
    found: dict[str, Tensor] = {}
    fix, size = "Give word vectors as text: a word and its numbers on each line.", None
    if file_kind(path) == ".bin":
        raise InputError("holds binary vectors", file=path, fix=fix)
    with open_text(path) as lines:
        for number, line in enumerate(lines, start=1):
            word, *values = line.split(maxsplit=1) or [""]
            if (word := word.lower()) not in wanted or word in found or not values:
                continue
            cells = values[0].split()
            if number == 1 and len(cells) == 1:  # word2vec's header: the counts of words and dimensions.
                continue
            try:
                vector = torch.tensor([float(cell) for cell in cells])
            except ValueError:
                raise InputError("has a value that is no number", file=path, line=number, fix=fix) from None
            if len(vector) != (size := size or len(vector)) or not vector.isfinite().all():
                raise InputError(f"does not have {size} finite numbers", file=path, line=number, fix=fix)
            found[word] = vector
    if size is None or sum(bool(vector.any()) for vector in found.values()) < 2:
        raise InputError("has vectors for fewer than 2 words of these pairs", file=path, fix=fix)
    return torch.stack([found.get(word.strip(GLUE), torch.zeros(size)) for word in words])


def _pretrained_files(name: str) -> list[str]:
    files = ("tokenizer.json", "model.safetensors")
    if Path(name).is_dir():
        if not all((Path(name) / file).is_file() for file in files):
            raise InputError(f"does not hold {' and '.join(files)}", file=name)
        return [str(Path(name) / file) for file in files]
    from huggingface_hub import hf_hub_download

    try:
        return [hf_hub_download(name, file) for file in files]
    except Exception as error:  # The hub's errors share no narrower base with its HTTP client's.
        cause = f"{name!r} cannot be loaded from the Hugging Face hub ({str(error).splitlines()[0][:160]})"
        fix = f"Name a model or a folder with {' and '.join(files)}, or a vectors file."
        raise InputError(cause, fix=fix) from None


def _from_pretrained(name: str, words: list[str]) -> Tensor:
    """Each word is the mean of its subwords' input embeddings. None of the model's code is run."""
    try:
        from tokenizers import Tokenizer

        tokenizer_file, weights_file = _pretrained_files(name)
    except ImportError:
        fix = "Run pip install 'rxlucid[hub]', or give --vectors a file."
        raise InputError("a pretrained model needs huggingface_hub and tokenizers", fix=fix) from None
    with safe_open(weights_file, "pt") as weights:
        key = next((key for key in weights.keys() if key.endswith(_EMBEDDING_NAMES)), None)  # noqa: SIM118
        if key is None:
            raise InputError(f"{name!r} has no word embeddings", fix=f"Try {GENERAL_MODEL}.")
        table = weights.get_tensor(key).float()
    tokenizer = Tokenizer.from_file(tokenizer_file).compile()
    subwords = (
        tokenizer.encode(word.strip(GLUE), add_special_tokens=False, padding=None).ids for word in words
    )
    return torch.stack([table[ids].sum(0) / max(len(ids), 1) for ids in subwords])
