"""Training and judging a translator that learns a pharmacy's own wording.

`pairs` is a path (.csv, .xlsx, .jsonl), a pandas or Polars frame, records with `source`, `target` and
optionally `drug` and `split`, or (source, target) tuples. `rxlucid.simplify(..., model=...)` uses the result.
"""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import orjson

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, write_bytes
from rxlucid.directions.lexicon import LOCALES
from rxlucid.directions.translate import SHIPPED_MODEL
from rxlucid.directions.translate.corpus import generate
from rxlucid.directions.translate.evaluation import Evaluation, Trial
from rxlucid.directions.translate.pairs import (
    SPLITS,
    Columns,
    Pair,
    divide,
    read_pairs,
    split_digest,
    write_pairs,
)
from rxlucid.directions.translate.pipeline import BEAM
from rxlucid.directions.translate.settings import check_beam, settings_from
from rxlucid.directions.translate.study import Study, run_study
from rxlucid.directions.translate.tables import study_text
from rxlucid.directions.translate.training import Corpus, Run, train_translator
from rxlucid.directions.translate.translator import KIND, Translator, load_translator
from rxlucid.learning.loop import Progress
from rxlucid.learning.model_folder import check_destination
from rxlucid.learning.runtime import Acceleration

__all__ = [
    "Evaluation",
    "Pair",
    "Study",
    "Translator",
    "compare",
    "evaluate",
    "generate",
    "load",
    "train",
    "write_pairs",
]

MOST_SEEDS = 16


def load(path: PathLike | None = None) -> Translator:
    """A saved translator; with no path, the one that ships with rxlucid."""
    return load_translator(path or SHIPPED_MODEL)


def _locale(locale: str) -> str:
    if (known := locale.strip().lower()) not in LOCALES:
        raise InputError(f"the locale {locale!r:.40} is not known", fix="Use us or uk.")
    return known


def train(
    pairs: Any,
    output: PathLike | None = None,
    *,
    columns: Columns | None = None,
    locale: str = "us",
    normalise: bool | None = None,
    device: str = "cpu",
    threads: int | None = None,
    mixed_precision: bool = False,
    compiled: bool = False,
    watch: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> Translator:
    """Train on the train split and choose the epoch on the valid split. `settings` are those of `Settings`.

    With an `output`, the same call goes on from the last whole epoch after a kill.
    """
    chosen, checkpoints = settings_from(**settings), None
    if output is not None:
        check_destination(output, KIND)
        checkpoints = Path(f"{Path(output).resolve()}.checkpoints")
    corpus = Corpus(read_pairs(pairs, columns), _locale(locale))
    run = Run(device, threads, checkpoints, watch, Acceleration(mixed_precision, compiled))
    translator = train_translator(corpus, chosen, run, normalise)
    if output is not None and checkpoints:
        translator.save(output)
        shutil.rmtree(checkpoints, ignore_errors=True)
    return translator


def evaluate(
    model: Translator | PathLike | None,
    pairs: Any,
    *,
    columns: Columns | None = None,
    split: str | None = None,
    beam: int = BEAM,
    sample: int | None = None,
    sheet: PathLike = "grading.xlsx",
    seed: int = 0,
) -> Evaluation:
    """Score on the test split of the pairs that the model learned from or that name splits; else on all.

    With `sample`, that many outputs are written to `sheet`, for a person to grade.
    """
    check_beam(beam)
    if split not in (None, "all", *SPLITS):
        raise InputError(f"the split {split!r} is not known", fix="Use train, valid, test or all.")
    if sample is not None:
        _check_sheet(sheet, sample)
    translator = model if isinstance(model, Translator) else load(model)
    everything, card = read_pairs(pairs, columns), translator.card
    splits = divide(everything)
    if split is None:
        own = card.training and card.training.data == split_digest(splits, card.locale)
        split = "test" if own or any(pair.split == "test" for pair in everything) else "all"
    if not (chosen := splits.get(split, everything)):
        raise InputError(f"no pair is in the {split} split", fix="Choose another with --split.")
    trial = Trial(translator, chosen, beam, card.locale)
    if sample is not None:
        trial.write_sheet(sheet, sample, seed)
    return trial.evaluation(split)


def _check_sheet(sheet: PathLike, sample: int) -> None:
    if sample < 1 or file_kind(sheet) not in (".xlsx", ".csv", ".tsv"):
        raise InputError("a grading sheet is .xlsx or .csv, with at least 1 row", file=sheet)
    if Path(sheet).exists():
        raise InputError(
            "exists, and may hold someone's grades", file=sheet, fix="Name a new one with --sheet."
        )


def compare(
    pairs: Any,
    output: PathLike,
    *,
    models: Sequence[str] = ("lstm", "transformer"),
    embeddings: Sequence[str] = ("random", "domain"),
    general_vectors: str | None = None,
    domain_vectors: str | None = None,
    seeds: int = 3,
    beam: int = BEAM,
    columns: Columns | None = None,
    locale: str = "us",
    device: str = "cpu",
    threads: int | None = None,
    watch: Callable[[Progress], None] | None = None,
    tell: Callable[[str], None] = lambda _: None,
    **settings: Any,
) -> Study:
    """Train each model with each kind of embedding `seeds` times; write study.md, study.json and the models.

    General embeddings need a download or a file, so they run only when they are asked for.
    """
    check_beam(beam)
    vectors = {"general": general_vectors, "domain": domain_vectors}
    kinds = dict.fromkeys([*embeddings, *(kind for kind, name in vectors.items() if name)])
    grid = [
        settings_from(model=model, embeddings=kind, vectors=vectors.get(kind), **settings)
        for model in dict.fromkeys(models)
        for kind in kinds
    ]
    if not grid or not 1 <= seeds <= MOST_SEEDS or grid[0].ensemble > 1:
        raise InputError(
            f"a study takes a model, a kind of embedding and 1 to {MOST_SEEDS} seeds, which are its ensemble"
        )
    if Path(output).is_file():
        raise InputError("is a file", file=output, fix="Name a folder.")
    corpus = Corpus(read_pairs(pairs, columns), _locale(locale))
    study = run_study(corpus, grid, seeds, Run(device, threads, None, watch), Path(output), beam, tell)
    figures = orjson.dumps(study, default=lambda model: model.model_dump(), option=orjson.OPT_INDENT_2)
    for name, content in (("study.json", figures), ("study.md", f"{study_text(study)}\n".encode())):
        with write_bytes(Path(output) / name) as stream:
            stream.write(content)
    return study
