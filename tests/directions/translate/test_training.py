import csv
import shutil
from dataclasses import replace

import numpy as np
import orjson
import pytest
import torch
from sacrebleu.metrics.bleu import BLEU
from safetensors.torch import save_file

from rxlucid.api import translator as api
from rxlucid.core.errors import InputError
from rxlucid.directions.translate import SHIPPED_MODEL, metrics
from rxlucid.directions.translate.embeddings import starting_vectors
from rxlucid.directions.translate.settings import Settings
from rxlucid.directions.translate.tables import evaluation_text
from rxlucid.directions.translate.tokens import label_words, read_source
from rxlucid.directions.translate.vocabulary import SPECIAL_WORDS

TINY = {"width": 16, "epochs": 2, "threads": 1}
WORDS = [*SPECIAL_WORDS, "tablet", "capsule", "daily", "unheard"]
TOY = [
    (f"{dose} {short} q{hours}h", f"EVERY {hours} HOURS TAKE {dose} {unit}")
    for dose in range(1, 13)
    for hours in range(2, 13)
    for short, unit in (("tab", "TABS"), ("cap", "CAPS"))
]


@pytest.mark.parametrize("model", ["lstm", "transformer"])
def test_a_house_style_is_learned_and_saved(tmp_path, model):
    trained = api.train(TOY, tmp_path / "m", model=model, width=48, epochs=8, batch_size=8, threads=1)
    figures = api.evaluate(tmp_path / "m", TOY, beam=1)
    assert (figures.split, figures.pairs) == ("test", trained.card.training.test_pairs)
    assert figures.exact_match > 0.9 and figures.accepted > 0.9 and figures.rule_baseline.exact_match == 0
    assert not trained.card.normalise
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


def test_a_stopped_training_goes_on_to_the_same_weights(tmp_path):
    def stop(progress):
        if progress.epochs == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.train(TOY, tmp_path / "resumed", watch=stop, ensemble=2, **TINY)
    starts = []
    api.train(TOY, tmp_path / "resumed", watch=lambda one: starts.append(one.epochs), ensemble=2, **TINY)
    api.train(TOY, tmp_path / "whole", ensemble=2, **TINY)
    assert starts[0] == 1 and len(api.load(tmp_path / "whole").networks) == 2
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("resumed", "whole")}) == 1


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        (TOY[:10], {}, "Give at least 50"),
        (TOY, {"model": "gru"}, "'lstm' or 'transformer'"),
        (TOY, {"width": 100}, "multiple of 8"),
        (TOY, {"embeddings": "random", "vectors": "v.txt"}, "take no vectors"),
        (TOY, {"vectors": "missing.txt"}, "cannot be read"),
        (TOY, {"locale": "fr"}, "us or uk"),
    ],
)
def test_bad_options_name_the_fix(pairs, options, message):
    with pytest.raises(InputError, match=message):
        api.train(pairs, **options)


def test_another_kind_of_model_is_neither_loaded_nor_written_over(tmp_path):
    (tmp_path / "model.json").write_text('{"format_version": 1}')
    for use in (api.load, lambda path: api.train(TOY, path)):
        with pytest.raises(InputError, match=r"(no|not a model folder of a) translator"):
            use(tmp_path)


@pytest.mark.parametrize(
    ("card", "weights"), [(slice(0), slice(None)), (slice(400), slice(0)), (slice(None), slice(50))]
)
def test_a_damaged_translator_can_be_trained_again(tmp_path, card, weights):
    folder = shutil.copytree(SHIPPED_MODEL, tmp_path / "model")
    for name, kept in (("model.json", card), ("model.safetensors", weights)):
        (folder / name).write_bytes((folder / name).read_bytes()[kept])
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="train it again"):
        api.load(folder)
    api.train(TOY, folder, **TINY)
    assert api.load(folder).card.settings.width == 16 and (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("has_card", [True, False])
def test_weights_of_another_model_are_never_written_over(tmp_path, has_card):
    save_file({"embeddings.weight": torch.ones(2)}, tmp_path / "model.safetensors")
    if has_card:
        (tmp_path / "model.json").write_text("{")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="not a model folder of a translator"):
        api.train(TOY, tmp_path, **TINY)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def cosine(vectors, one, other):
    return float(torch.cosine_similarity(vectors[WORDS.index(one)], vectors[WORDS.index(other)], dim=0))


def test_domain_vectors_bring_words_of_like_use_together():
    texts = [f"take {n} {unit} daily" for n in (1, 2) for unit in ("tablet", "capsule")]
    words = [*WORDS, "take", "1", "2"]
    vectors = starting_vectors(
        Settings(width=16), words, [(read_source(one), label_words(one)) for one in texts]
    )
    assert cosine(vectors, "tablet", "capsule") > 0.9 > cosine(vectors, "tablet", "daily")


def test_vectors_from_a_file(tmp_path):
    path = tmp_path / "clinical.vec"
    path.write_text("3 2\nTablet 1 0.1\ncapsule 1 0\n\ndaily -1 1\n")
    vectors = starting_vectors(Settings(width=16, vectors=str(path)), WORDS, [])
    assert cosine(vectors, "tablet", "capsule") > 0.9 and not vectors[-1].any()
    path.write_text("tablet 1 0\ncapsule 1\n")
    with pytest.raises(InputError, match="line 2"):
        starting_vectors(Settings(vectors=str(path)), WORDS, [])


def test_vectors_from_a_pretrained_models_folder(tmp_path):
    pytest.importorskip("tokenizers")
    subwords = {"[UNK]": 0, "tab": 1, "##let": 2, "capsule": 3, "daily": 4}
    model = {"type": "WordPiece", "vocab": subwords, "unk_token": "[UNK]"}
    model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    (tmp_path / "tokenizer.json").write_bytes(orjson.dumps({"version": "1.0", "model": model}))
    table = torch.tensor([[0.0, -3], [2, 0], [0, 2], [1, 1], [-4, 1]])
    save_file({"embeddings.word_embeddings.weight": table}, tmp_path / "model.safetensors")
    vectors = starting_vectors(Settings(width=16, embeddings="general", vectors=str(tmp_path)), WORDS, [])
    assert cosine(vectors, "tablet", "capsule") == pytest.approx(1) != cosine(vectors, "tablet", "daily")


def test_counts_add_up_to_sacrebleu_and_the_paired_test_tells_systems_apart(pairs):
    references, sources = [pair.target for pair in pairs[:60]], [pair.source for pair in pairs[:60]]
    worse, better = (metrics.bleu_counts(texts, references)[np.newaxis] for texts in (sources, references))
    for lowercase in (False, True):
        theirs = BLEU(lowercase=lowercase).corpus_score(["", *sources], [["Take 1.", *references]])
        assert metrics.bleu(["", *sources], ["Take 1.", *references], lowercase) == theirs.score
    assert metrics.paired_p_value(better, worse, sources) < 0.01
    assert metrics.paired_p_value(worse, worse, sources) == 1


def test_meteor_without_wordnet_names_the_command(shipped, pairs, monkeypatch):
    monkeypatch.setattr(metrics, "_wordnet", lambda: None)
    figures = api.evaluate(shipped, pairs[:20], split="all", beam=1)
    assert figures.meteor is None and "nltk.downloader wordnet" in evaluation_text(figures)
    assert "nltk" not in evaluation_text(replace(figures, meteor_unavailable=None))
    assert figures.short.pairs + figures.long.pairs == 20 and "tok:13a" in figures.signature


def test_meteor_credits_a_synonym(monkeypatch):
    pytest.importorskip("nltk")

    class Wordnet:
        """One set of synonyms, which is also its own lemma."""

        def synsets(self, word):
            return [self] if word == "pill" else []

        def lemmas(self):
            return [self]

        def name(self):
            return "tablet"

    monkeypatch.setattr(metrics, "_wordnet", Wordnet)
    assert metrics.meteor(["Take 1 pill"], ["take 1 tablet"]) == pytest.approx(100 * (1 - 0.5 / 27))


def test_a_grading_sheet_is_never_written_over(tmp_path, shipped, pairs):
    options = {"split": "all", "beam": 1, "sample": 7, "sheet": tmp_path / "grades.csv"}
    api.evaluate(shipped, pairs[:20], **options)
    rows = list(csv.DictReader(options["sheet"].read_text("utf-8-sig").splitlines()))
    assert len(rows) == 7 and {row["grade (Correct, Missing or Wrong)"] for row in rows} == {""}
    with pytest.raises(InputError, match="grades"):
        api.evaluate(shipped, pairs[:20], **options)


def test_a_study_runs_every_experiment_and_keeps_its_models(tmp_path):
    options = {"models": ["lstm"], "seeds": 2, "beam": 1, **TINY}
    study = api.compare(TOY, tmp_path, **options)
    random, domain = study.systems
    assert (random.embeddings, domain.embeddings, domain.seeds) == ("random", "domain", 2)
    assert random.p_against_random is None and 0 < domain.p_against_random <= 1
    assert study.settings.embeddings == max(study.systems, key=lambda one: one.valid_bleu).embeddings
    assert study.stages["translator"].bleu == study.ensemble.bleu
    assert study.normalised_references["references"].changed == 1
    assert "lstm, ensemble" in (tmp_path / "study.md").read_text()
    assert api.compare(TOY, tmp_path, watch=pytest.fail, **options) == study


def test_the_shipped_model_is_small_and_learned_from_generated_pairs(shipped):
    assert sum(path.stat().st_size for path in SHIPPED_MODEL.iterdir()) < 6_000_000
    assert shipped.card.training.generated
