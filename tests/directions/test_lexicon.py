import re
from collections import Counter

import pytest

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import route_table
from rxlucid.core.units import unit_table
from rxlucid.directions.grammar.matcher import FALLBACKS, RULES
from rxlucid.directions.lexicon import DATA, core_entries, count_table, own_entries, verb_table
from rxlucid.directions.scanner import placed_words, scan
from rxlucid.directions.words import PROSE, inner_words, rare_words

FROM_FIGURES = {"CLOCK", "CODE", "DATE", "SLASHED", "UK_SPAN"}
ONLY_STOP = {"AMBIGUOUS", "RISK"}
JOINED_INTO_NUMBERS = {"MULTIPLE", "point"}


@pytest.mark.parametrize("path", sorted(DATA.glob("*.tsv")), ids=lambda path: path.name)
def test_tables_are_sorted(path):
    rows = [list(row.values()) for row in read_rows(path)]
    assert rows == sorted(rows)


@pytest.mark.parametrize("locale", ["us", "uk"])
def test_a_spelling_has_one_meaning(locale):
    shorthand = [row for row in read_rows(DATA / "shorthand.tsv") if row["locale"] in ("", locale)]
    spellings = [entry[0] for entry in own_entries()] + [
        one for row in shorthand for one in listed(row["spellings"])
    ]
    assert [spelling for spelling, count in Counter(spellings).items() if count > 1] == []


def test_a_contradiction_has_its_cue_in_each_of_its_wordings():
    for row in read_rows(DATA / "contradictions.tsv"):
        wordings = re.split(r"\|(?![^(]*\))", row["pattern"])
        assert all(row["cue"] in wording for wording in wordings), row


def test_every_spelling_can_be_reached():
    """A spelling has to be cut into words as the scanner cuts text."""
    spellings = [entry[0] for entry in own_entries() if entry[0] != "-"]
    unreachable = [
        one
        for one in spellings
        if "-" not in one and [word.text for word in placed_words(one, "us")] != one.split()
    ]
    assert unreachable == []


def test_every_kind_of_word_has_a_place_in_the_grammar():
    in_rules = {piece for rule in RULES + FALLBACKS for piece in rule.pieces if piece[0].isalpha()}
    in_tables = {entry[1] for entry in (*core_entries(), *own_entries())}
    assert in_rules - in_tables == FROM_FIGURES
    assert in_tables - in_rules == ONLY_STOP | JOINED_INTO_NUMBERS


def test_rare_words_are_prose_and_in_no_other_table():
    assert set(rare_words().values()) <= PROSE
    assert not rare_words().keys() & (inner_words("us") | inner_words("uk"))
    assert [word for word, kind in rare_words().items() if scan(word, "us")[0][0].kind != kind] == []


def test_tables_agree():
    assert set(count_table()) <= set(unit_table())
    assert {facts.verb for facts in (*count_table().values(), *route_table().values())} <= set(verb_table())


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("tdsprn", ["tds", "prn"]),
        ("takeone", ["take", "one"]),
        ("tablte", ["tablet"]),
        ("vaginaly", ["vaginally"]),
        ("capsle", ["capsule"]),
        # Numbers, short words and words with two near meanings stay as they are.
        ("threee", ["threee"]),
        ("qxd", ["qxd"]),
        ("weeky", ["weeky"]),
        ("prone", ["prone"]),
        # A real word is not made into another, nor cut into scraps.
        ("barking", ["barking"]),
        ("looking", ["looking"]),
        ("heathen", ["heathen"]),
    ],
)
def test_repairs(typed, read):
    assert [word.text for word in placed_words(typed, "us")] == read


def test_words_of_real_uk_directions_are_known(shared):
    rows = read_rows(shared / "directions/uk-word-counts/words.tsv")

    unknown = [
        row
        for row in rows
        if row["word"] not in inner_words("uk")
        and any(term.kind == "UNKNOWN" for term in scan(row["word"], "uk")[0])
    ]
    assert sum(int(row["texts"]) for row in unknown) < 0.01 * sum(int(row["texts"]) for row in rows)
