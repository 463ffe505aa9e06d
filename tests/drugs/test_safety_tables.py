from string import Formatter

import pytest

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.drugs import catalog
from rxlucid.drugs.alerts import GRADES
from rxlucid.drugs.allergy_text import WHOLE_CLASS
from rxlucid.drugs.properties import ABSORBED, SAFETY_DATA, assessments, by_route, drug_classes, implied
from rxlucid.drugs.rules import read_rules

RULE_TABLES = ["interactions.tsv", "exceptions.tsv", "cross_reactions.tsv"]
PROPERTIES = {row["property"] for row in read_rows(SAFETY_DATA / "properties.tsv")}
GROUPS = PROPERTIES | set(drug_classes())


def own_terms(row):
    return [*listed(row["properties"]), *(term for terms in by_route(row).values() for term in terms)]


@pytest.mark.parametrize("path", sorted(SAFETY_DATA.glob("*.tsv")), ids=lambda path: path.name)
def test_a_table_is_sorted_and_has_no_row_twice(path):
    rows = [tuple(row.values()) for row in read_rows(path)]
    assert rows == sorted(set(rows))
    if not path.stem.endswith("_words"):
        assert len({row[0] for row in rows}) == len(rows)


def test_a_term_means_one_thing():
    assert not PROPERTIES & set(drug_classes())
    assert not GROUPS & set(catalog.ingredients())
    assert set(implied(GROUPS)) == GROUPS


def test_ingredients_and_their_properties_exist():
    assert set(assessments()) <= set(catalog.ingredients())
    assert {term for row in assessments().values() for term in own_terms(row)} <= GROUPS | {ABSORBED}


def test_every_class_and_property_has_a_member():
    of_drugs = [term for row in assessments().values() for term in own_terms(row)]
    of_fluids = {row["acts_as"] for row in read_rows(catalog.DRUG_DATA / "not_drugs.tsv")} - {""}
    assert of_fluids <= set(drug_classes())
    assert set(implied([*of_drugs, *of_fluids])) >= GROUPS


@pytest.mark.parametrize("table", RULE_TABLES)
def test_rules_name_known_terms_and_are_worded(table):
    words = read_rows(SAFETY_DATA / "allergy_words.tsv")
    substances = {listed(row["words"])[0] for row in words if row["role"] == "substance"}
    known = GROUPS | set(assessments()) | substances | {WHOLE_CLASS + name for name in drug_classes()}
    for rule in read_rules(table):
        assert {term.removeprefix("-") for term in rule.first + rule.second} <= known, rule.name
        assert GRADES[rule.rank] != "none" or table == "exceptions.tsv", rule.name
        for text in (rule.effect, rule.advice):
            assert text.endswith("."), rule.name
            assert {part[1] for part in Formatter().parse(text)} <= {None, "a", "b", "excess", "loss"}
