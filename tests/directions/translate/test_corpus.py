import re

import pytest

from rxlucid.core.errors import InputError
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.directions.lexicon import lexicon
from rxlucid.directions.translate import DATA
from rxlucid.directions.translate.corpus import generate
from rxlucid.directions.translate.pairs import source_key
from rxlucid.directions.translate.styles import in_style, style_names


def test_every_slot_and_kind_in_the_tables_exists():
    phrases, frames = read_rows(DATA / "phrases.tsv"), read_rows(DATA / "frames.tsv")
    general = {row["slot"] for row in phrases if not row["product"]}
    products = {one for row in phrases if row["slot"] == "product" for one in listed(row["wordings"])}
    kinds = {term.kind for node in lexicon("us").following.values() for term in node.terms}
    wordings = " ".join(row["wordings"] for row in phrases)
    assert set(re.findall(r"\{(\w+)\}", wordings)) <= general
    assert {slot.partition("?")[0] for row in frames for slot in row["slots"].split()} <= general
    assert set(re.findall(r"\{@(\w+)\}", wordings)) <= kinds | {"DIRECTED", "SAME", "SOME", "REMARK"}
    assert {row["product"] for row in phrases if row["slot"] == "drug"} == products
    assert all(int(row["weight"]) > 0 for row in phrases + frames)
    keys = [(row["slot"], row["product"]) for row in phrases]
    assert keys == sorted(keys)


def test_no_template_or_source_is_in_two_splits(pairs):
    splits = {}
    for pair in pairs:
        assert splits.setdefault(pair.template, pair.split) == pair.split
    assert set(splits.values()) == {"train", "valid", "test"}
    assert len({source_key(pair.source) for pair in pairs}) == len(pairs) == 400


def test_a_seed_gives_the_same_sources_in_every_style():
    corpora = [list(generate(30, style, seed=4)) for style in style_names()]
    assert len({tuple(pair.source for pair in corpus) for corpus in corpora}) == 1
    assert len({tuple(pair.target for pair in corpus) for corpus in corpora}) == 3


@pytest.mark.parametrize(
    ("style", "text"),
    [
        (
            "formal",
            "Take two (2) tablets twice each day orally when required. Maximum four (4) tablets per day.",
        ),
        ("retail", "TAKE 2 TABLETS BY MOUTH TWICE DAILY AS NEEDED. DO NOT EXCEED 4 TABLETS IN 24 HOURS"),
    ],
)
def test_styles(style, text):
    label = "Take 2 tablets by mouth 2 times a day as needed. Do not take more than 4 tablets in 24 hours."
    assert in_style(label, style) == text


@pytest.mark.parametrize("options", [{"count": 0}, {"style": "fancy"}, {"typos": 2}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        generate(**{"count": 5} | options)
