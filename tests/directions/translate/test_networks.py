from math import log
from random import Random

import pytest
import torch

from rxlucid.directions.translate.network import Network
from rxlucid.directions.translate.search import beam_search, greedy
from rxlucid.directions.translate.settings import Settings
from rxlucid.directions.translate.tokens import label_words, read_source
from rxlucid.directions.translate.vocabulary import END, build_vocabulary


@pytest.fixture(scope="module")
def examples(pairs):
    return [(read_source(pair.source, pair.drug), label_words(pair.target)) for pair in pairs]


@pytest.fixture(scope="module")
def vocabulary(examples):
    return build_vocabulary(examples)


@pytest.fixture(params=["lstm", "transformer"])
def network(request, vocabulary):
    torch.manual_seed(0)
    with torch.no_grad():
        yield Network(Settings(model=request.param, width=16), vocabulary).eval()


def test_padding_and_batch_mates_change_no_loss(network, vocabulary, examples):
    alone = sum(float(network.loss(vocabulary.batch([one]).to("cpu"))) for one in examples[:6])
    assert float(network.loss(vocabulary.batch(examples[:6]).to("cpu"))) == pytest.approx(alone, rel=1e-5)


def test_word_by_word_gives_the_probabilities_of_training(network, vocabulary, examples):
    batch = vocabulary.batch(examples[:1]).to("cpu")
    (encoded, state), total = network.encode(batch), 0
    for last, following in zip(batch.target.T, batch.target[0, 1:], strict=False):
        probabilities, state = network.step(last, encoded, state)
        assert float(probabilities.sum()) == pytest.approx(1, abs=1e-5)
        total -= log(probabilities[0, following])
    assert following == END
    assert total == pytest.approx(float(network.loss(batch)), rel=1e-4)


def test_a_beam_of_one_and_an_ensemble_of_twins_are_greedy(network, vocabulary, examples):
    batch = vocabulary.batch(examples[:5]).to("cpu")
    found = greedy([network], batch)
    assert beam_search([network], batch, 1) == [[one.words] for one in found]
    assert greedy([network, network], batch) == found


def test_an_ensemble_follows_the_member_that_is_sure(shipped):
    (trained,), card = shipped.networks, shipped.card
    batch = card.vocabulary.batch([(read_source("2 tabs po tid"), ())]).to("cpu")
    with torch.no_grad():
        untrained = Network(card.settings, card.vocabulary).eval()
        both, sure, unsure = (
            greedy(members, batch)[0].words for members in ([untrained, trained], [trained], [untrained])
        )
    assert both == sure != unsure


@pytest.mark.parametrize("beam", [1, 4])
def test_a_label_does_not_depend_on_its_batch(shipped, examples, beam):
    sources = [source for source, _ in examples[:12]]
    together = shipped.translate(sources, beam)
    assert [labels[0] for labels in together] == [shipped.translate([one], beam)[0][0] for one in sources]
    assert all(len(labels) == beam for labels in together)


def test_a_beam_shares_its_source_without_mixing_directions(network, vocabulary, examples):
    together = beam_search([network], vocabulary.batch(examples[:3]).to("cpu"), 3)
    assert together == [
        beam_search([network], vocabulary.batch([one]).to("cpu"), 3)[0] for one in examples[:3]
    ]


def test_the_beam_is_left_out_only_where_it_would_agree(shipped, examples):
    scrambled = [
        read_source(" ".join(Random(0).sample(one.words, len(one.words)))) for one, _ in examples[:40]
    ]
    sources = [source for source, _ in examples[:40]] + scrambled
    first, beams = shipped.search(sources, 1), [labels[0] for labels in shipped.translate(sources, 5)]
    assert shipped.best(sources, 5) == beams != [found.labels[0] for found in first]
    assert sum(found.is_best for found in first) > 30


def test_unseen_numbers_and_words_are_copied(shipped):
    assert not {"6.35", "blepharospasmitis"} & set(shipped.card.vocabulary.words)
    [[label]] = shipped.translate([read_source("take 6.35 ml po bid for blepharospasmitis")])
    assert label == "Take 6.35 mL by mouth 2 times a day for blepharospasmitis."


def test_a_word_in_one_patients_refills_stays_out_of_the_vocabulary(examples):
    private = (read_source("1 tab daily per smithers"), label_words("Take 1 tablet daily per Smithers."))
    assert "smithers" not in build_vocabulary([*examples, *[private] * 12]).words
