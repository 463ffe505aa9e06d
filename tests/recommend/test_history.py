import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import rxlucid
from rxlucid.recommend.coded import encode
from rxlucid.recommend.models.history import HORIZON, Kind, history_at
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source

DIAGNOSES, DRUGS = ["A00", "B00", "C00"], ["x", "y"]
EVERYTHING = {"patient_id": "all", "visits": [{"diagnoses": DIAGNOSES, "medications": DRUGS}]}
VOCABULARY = Vocabulary.of(rxlucid.read_cohort(EVERYTHING), list(Source), with_categories=False)

visits = st.fixed_dictionaries(
    {
        "diagnoses": st.lists(st.sampled_from(DIAGNOSES), max_size=2),
        "medications": st.lists(st.sampled_from(DRUGS), max_size=2),
    }
)


def plain_entries(history, today):
    """Each code's (code, kind, visit last seen, times seen), by looking back one visit at a time."""
    entries = set()
    for code in DIAGNOSES:
        seen = [i for i in range(today + 1) if code in history[i]["diagnoses"]]
        if seen and today - seen[-1] <= HORIZON:
            current = Kind.REPEATED_FINDING if len(seen) > 1 else Kind.NEW_FINDING
            entries.add((code, current if seen[-1] == today else Kind.PAST_FINDING, seen[-1], len(seen)))
    for code in DRUGS:
        seen = [i for i in range(today) if code in history[i]["medications"]]
        ago = sum(bool(visit["medications"]) for visit in history[seen[-1] : today]) if seen else 0
        if 0 < ago <= HORIZON:
            entries.add((code, Kind.LATEST_DRUG if ago == 1 else Kind.OLDER_DRUG, seen[-1], len(seen)))
    return entries


def check(histories, step):
    cohort = rxlucid.read_cohort([{"patient_id": i, "visits": one} for i, one in enumerate(histories)])
    places = [(history, today) for history in histories for today in range(len(history))]
    wanted = np.arange(0, len(places), step)
    found = history_at(encode(cohort, VOCABULARY), wanted)
    for row, visit in enumerate(wanted):
        own = found.row == row
        codes = [VOCABULARY.terms[code].code for code in found.code[own]]
        times = np.expm1(found.features[1, own]).round()
        entries = list(zip(codes, found.kind[own], found.visit[own], times, strict=True))
        assert sorted(entries) == sorted(plain_entries(*places[visit]))


@settings(max_examples=60)
@given(st.lists(st.lists(visits, min_size=1, max_size=6), min_size=1, max_size=4), st.integers(1, 3))
def test_entries_equal_a_plain_look_back(histories, step):
    check(histories, step)


def test_old_codes_are_forgotten_so_that_long_histories_stay_linear():
    later = [{"diagnoses": ["B00"], "medications": ["y"] * (i % 2)} for i in range(3 * HORIZON)]
    check([[{"diagnoses": ["A00"], "medications": ["x"]}, *later]], 1)
