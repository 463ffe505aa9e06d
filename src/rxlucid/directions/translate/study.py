"""The paper's experiments on any corpus."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, stdev

import numpy as np

from rxlucid.core.errors import InputError
from rxlucid.directions.translate import metrics
from rxlucid.directions.translate.embeddings import starting_vectors
from rxlucid.directions.translate.evaluation import Evaluation, Scores, Trial, score, share
from rxlucid.directions.translate.pairs import source_key
from rxlucid.directions.translate.settings import Settings
from rxlucid.directions.translate.training import Corpus, Run, kept_settings, train_translator
from rxlucid.directions.translate.translator import KIND, Translator, load_translator
from rxlucid.learning.model_folder import check_destination


@dataclass(frozen=True)
class System:
    """A model with a kind of embedding: means and sample deviations over seeds, on the test pairs."""

    model: str
    embeddings: str
    seeds: int
    valid_bleu: float
    bleu: float
    bleu_deviation: float | None
    meteor: float | None
    meteor_deviation: float | None
    exact_match: float
    train_seconds: float
    p_against_best: float | None  # None for the best, which is chosen on the validation pairs.
    p_against_random: float | None  # The same model with random embeddings.


@dataclass(frozen=True)
class AgainstNormalised:
    bleu: float
    meteor: float | None
    changed: float  # The share of these texts that normalising would change.


@dataclass(frozen=True)
class Study:
    data: str
    settings: Settings  # Of the best system's first seed.
    train_pairs: int
    systems: list[System]
    ensemble: Evaluation  # The best system's seeds together; the rest is about it.
    stages: dict[str, Scores]
    normalised_references: dict[str, AgainstNormalised]


def _trained(corpus: Corpus, settings: Settings, run: Run, folder: Path) -> Translator:
    """A model that an earlier, stopped study finished is used again."""
    check_destination(folder, KIND)
    with suppress(InputError):  # It is not there, or is damaged.
        saved = load_translator(folder)
        if saved.card.training and (saved.card.training.data, saved.card.settings) == (
            corpus.digest,
            kept_settings(settings),
        ):
            return saved
    translator = train_translator(corpus, settings, run)
    translator.save(folder)
    return translator


def _deviation(values: Sequence[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None


def _systems(trials: dict[Settings, list[Trial]], best: Settings) -> list[System]:
    counts = {
        settings: np.stack([metrics.bleu_counts(trial.outputs, trial.references) for trial in seeds])
        for settings, seeds in trials.items()
    }
    groups = [pair.template or source_key(pair.source) for pair in trials[best][0].pairs]

    def against(one: Settings, other: Settings) -> float | None:
        return (
            metrics.paired_p_value(counts[one], counts[other], groups)
            if one != other and other in counts
            else None
        )

    systems = []
    for settings, seeds in trials.items():
        scores = [score(trial.outputs, trial.references) for trial in seeds]
        bleus, meteors = (
            [one.bleu for one in scores],
            [one.meteor for one in scores if one.meteor is not None],
        )
        systems.append(
            System(
                model=settings.model,
                embeddings=settings.embeddings,
                seeds=len(seeds),
                valid_bleu=_mean_of("valid_bleu", seeds),
                bleu=mean(bleus),
                bleu_deviation=_deviation(bleus),
                meteor=mean(meteors) if meteors else None,
                meteor_deviation=_deviation(meteors),
                exact_match=mean(one.exact_match for one in scores),
                train_seconds=_mean_of("train_seconds", seeds),
                p_against_best=against(settings, best),
                p_against_random=against(
                    settings, settings.model_copy(update={"embeddings": "random", "vectors": None})
                ),
            )
        )
    return systems


def _mean_of(figure: str, trials: Sequence[Trial]) -> float:
    return float(mean(getattr(trial.translator.card.training, figure) for trial in trials))


def _stages(trial: Trial) -> dict[str, list[str]]:
    checked = trial.backed_off(
        [one or other for one, other in zip(trial.by_numbers, trial.by_components, strict=True)]
    )
    return {
        "source unchanged": [pair.source for pair in trial.pairs],
        "normalisation alone (the paper's baseline)": trial.normalised([pair.source for pair in trial.pairs]),
        "the grammar's label (rule baseline)": trial.rule_baseline(),
        "translator": trial.outputs,
        "translator, normalised": trial.normalised(trial.outputs),
        "translator, number check": trial.backed_off(trial.by_numbers),
        "translator, both checks": checked,
        "translator, both checks, normalised": trial.normalised(checked),
        "sig --engine model": trial.labels(trial.results),
    }


def _against_normalised(trial: Trial) -> dict[str, AgainstNormalised]:
    references = trial.normalised(trial.references)
    texts = {
        "references": trial.references,
        "translator": trial.outputs,
        "translator, normalised": trial.normalised(trial.outputs),
        "the grammar's label (rule baseline)": trial.rule_baseline(),
    }
    return {
        name: AgainstNormalised(
            metrics.bleu(outputs, references),
            metrics.meteor(outputs, references),
            share([one != other for one, other in zip(outputs, trial.normalised(outputs), strict=True)]),
        )
        for name, outputs in texts.items()
    }


def run_study(
    corpus: Corpus,
    grid: Sequence[Settings],
    seeds: int,
    run: Run,
    folder: Path,
    beam: int,
    tell: Callable[[str], None],
) -> Study:
    test = corpus.splits["test"]
    if not test:
        raise InputError("no pair is in the test split", fix="Give more pairs, or mark some as test.")
    for settings in grid:  # A missing file or download should stop a study at its start.
        if settings.vectors or settings.embeddings == "general":
            starting_vectors(settings, corpus.vocabulary.words, corpus.train)
    trials: dict[Settings, list[Trial]] = {}
    for settings in grid:
        for seed in range(settings.seed, settings.seed + seeds):
            name = f"{settings.model}-{settings.embeddings}-{seed}"
            tell(f"Model {sum(map(len, trials.values())) + 1} of {len(grid) * seeds}: {name}")
            translator = _trained(corpus, settings.model_copy(update={"seed": seed}), run, folder / name)
            trials.setdefault(settings, []).append(Trial(translator, test, beam, corpus.locale))
    tell("Scoring")
    best = max(trials, key=lambda settings: _mean_of("valid_bleu", trials[settings]))
    members = [trial.translator for trial in trials[best]]
    ensemble = Trial(
        replace(members[0], networks=[one.networks[0] for one in members]), test, beam, corpus.locale
    )
    return Study(
        data=corpus.digest,
        settings=kept_settings(best),
        train_pairs=len(corpus.train),
        systems=_systems(trials, best),
        ensemble=ensemble.evaluation("test"),
        stages={name: score(texts, ensemble.references) for name, texts in _stages(ensemble).items()},
        normalised_references=_against_normalised(ensemble),
    )
