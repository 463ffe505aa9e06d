import itertools

import numpy as np
import pytest
import torch

import rxlucid
from rxlucid.recommend.coded import encode
from rxlucid.recommend.models import graph_attention
from rxlucid.recommend.models.operations import Prescribed
from rxlucid.recommend.models.premier import Premier
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import VISIT_LISTS, Source
from tests.recommend import premier_reference as reference
from tests.recommend.toy import toy_patients


def multi_hot(vocabulary, visit):
    vectors = torch.zeros(3, len(vocabulary), dtype=torch.float64)
    for vector, source in zip(vectors, (Source.DIAGNOSIS, Source.PROCEDURE, Source.MEDICATION), strict=True):
        vector[
            [number for text in visit[VISIT_LISTS[source]] for number in vocabulary.match(source, text)]
        ] = 1
    return vectors


@pytest.mark.parametrize(("preset", "pairs_at_once"), [("inpatient", 10_000), ("outpatient", 30)])
def test_fast_model_equals_the_equations(preset, pairs_at_once, monkeypatch):
    monkeypatch.setattr(graph_attention, "CACHED_PAIRS", pairs_at_once)
    torch.manual_seed(1)
    patients = toy_patients(6, seed=4)
    patients[1]["visits"][0]["diagnoses"] = []
    cohort = rxlucid.read_cohort(patients)
    settings = Premier.default_settings(len(patients), True, preset).model_copy(update={"batch_size": 6})
    vocabulary = Vocabulary.of(cohort, settings.sources, with_categories=False)
    model, n = Premier(vocabulary, settings).double(), vocabulary.drug_count
    assert (model.procedure is None) == (preset == "outpatient")
    for weight in model.parameters():
        weight.data.normal_(0, 0.2)

    a_d, a_c = np.zeros((n, n)), np.zeros((n, n))
    for j, k in [(0, 1), (2, 5), (0, 4)]:
        a_d[j, k] = a_d[k, j] = 1
    histories = [[multi_hot(vocabulary, visit) for visit in one["visits"]] for one in patients]
    for visit in itertools.chain(*histories):
        a_c += np.outer(visit[2, :n], visit[2, :n])
    assert (a_c == 0).any()
    coded = encode(cohort, vocabulary)
    (batch,) = model.prepare(coded, torch.from_numpy(a_d), np.random.default_rng(0))
    model.eval()

    z_c, z_d = reference.graph(model.cooccurrence, a_c), reference.graph(model.interaction, a_d)
    prefixes = [history[:t] for history in histories for t in range(1, len(history) + 1)]
    prefixes = [prefixes[visit] for visit in batch.visits]
    y_hats, scores = zip(*(reference.predict(model, prefix, z_c, z_d) for prefix in prefixes), strict=True)
    logits = model(batch)
    torch.testing.assert_close(logits.sigmoid(), torch.stack(y_hats))

    slow = reference.loss(y_hats, [prefix[-1][2, :n] for prefix in prefixes], a_d, settings.loss_weights)
    fast = model.loss(batch, Prescribed(*map(torch.from_numpy, coded.prescribed(batch.visits))), 0) * len(
        prefixes
    )
    torch.testing.assert_close(fast, slow)
    weights = list(model.parameters())
    torch.testing.assert_close(torch.autograd.grad(fast, weights), torch.autograd.grad(slow, weights))

    with torch.no_grad():
        rows, drugs = np.divmod(np.arange(len(prefixes) * n), n)
        evidence = model.explain(batch)[1](rows, drugs)
        for source in scores[0]:
            own = evidence.source == list(Source).index(source)
            summed = np.bincount(evidence.pair[own], evidence.contribution[own], len(rows))
            np.testing.assert_allclose(summed, torch.cat([one[source] for one in scores]), atol=1e-9)


def test_presets_are_the_papers():
    inpatient, outpatient = (Premier.default_settings(1000, procedures, None) for procedures in (True, False))
    published = ("epochs", "learning_rate", "dropout", "loss_weights", "width")
    assert [getattr(inpatient, name) for name in published] == [40, 1e-4, 0.4, (0.79, 0.01, 0.2), 64]
    assert [getattr(outpatient, name) for name in published] == [30, 2e-4, 0.6, (0.75, 0.05, 0.2), 64]
    assert Source.PROCEDURE not in outpatient.sources
