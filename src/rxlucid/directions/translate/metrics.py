"""BLEU, METEOR and exact match, and a paired test between two systems."""

import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

METEOR_FIX = "pip install 'rxlucid[meteor]' && python -m nltk.downloader wordnet"
RESAMPLES = 1000
_tokens = Tokenizer13a()  # type: ignore[no-untyped-call]
_sentence_bleu = BLEU(effective_order=True)

Counts = NDArray[np.float64]  # Lengths of output and reference, then matched and all n-grams for n of 1 to 4.


def bleu(outputs: Sequence[str], references: Sequence[str], lowercase: bool = False) -> float:
    if lowercase:
        outputs, references = [one.lower() for one in outputs], [one.lower() for one in references]
    return bleu_of(bleu_counts(outputs, references).sum(0))


def bleu_signature() -> str:
    metric = BLEU()
    metric.corpus_score([""], [[""]])  # The signature holds the number of references.
    return str(metric.get_signature())


def exact_match(outputs: Sequence[str], references: Sequence[str]) -> float:
    return sum(one == other for one, other in zip(outputs, references, strict=True)) / len(outputs)


@cache
def _wordnet() -> Any:
    try:
        from nltk.corpus import wordnet  # type: ignore[import-untyped]

        with warnings.catch_warnings(action="ignore"):
            wordnet.ensure_loaded()
    except (ImportError, LookupError):
        return None
    return wordnet


def meteor(outputs: Sequence[str], references: Sequence[str]) -> float | None:
    """The mean over labels, from 0 to 100, on BLEU's tokens. None without NLTK or its WordNet data."""
    if _wordnet() is None:
        return None
    pairs = zip(outputs, references, strict=True)
    return 100 * sum(_one_meteor(output, reference) for output, reference in pairs) / len(outputs)


@lru_cache(maxsize=100_000)
def _one_meteor(output: str, reference: str) -> float:
    from nltk.translate.meteor_score import single_meteor_score  # type: ignore[import-untyped]

    return float(single_meteor_score(_tokens(reference).split(), _tokens(output).split(), wordnet=_wordnet()))


def bleu_counts(outputs: Sequence[str], references: Sequence[str]) -> Counts:
    """[label, count], which add up to the counts of any set of labels."""
    return np.array([_counts(*pair) for pair in zip(outputs, references, strict=True)], float)


@lru_cache(maxsize=100_000)
def _counts(output: str, reference: str) -> tuple[int, ...]:
    """The stages of the pipeline agree on most labels, and each is scored overall and by its length."""
    score = _sentence_bleu.sentence_score(output, [reference])
    return score.sys_len, score.ref_len, *score.counts, *score.totals


def bleu_of(counts: Counts) -> float:
    length, reference_length, *ngrams = map(int, counts)
    return float(BLEU.compute_bleu(ngrams[:4], ngrams[4:], length, reference_length, "exp").score)


def paired_p_value(one: Counts, other: Counts, groups: Sequence[str]) -> float:
    """A two-sided paired bootstrap of the difference in mean BLEU, from counts [seed, label, count].

    It draws seeds as well as labels, and draws the labels of a group (a template or a source) together.
    """
    random = np.random.default_rng(0)
    names, group_of = np.unique(groups, return_inverse=True)
    differences = np.empty(RESAMPLES)
    for trial in range(RESAMPLES):
        weights = np.bincount(random.integers(len(names), size=len(names)), minlength=len(names))[group_of]
        seeds = random.integers(len(one), size=len(one))
        first, second = (np.mean([bleu_of(row) for row in (weights @ side)[seeds]]) for side in (one, other))
        differences[trial] = first - second
    crossings = min((differences <= 0).sum(), (differences >= 0).sum())
    return float(min(1, 2 * (crossings + 1) / (RESAMPLES + 1)))
