"""The schema of the name tables."""

from collections import Counter, defaultdict

import pytest

from rxlucid.core.forms import form_table
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import Route
from rxlucid.drugs import atc, catalog, classes
from rxlucid.drugs.brands import brand_families
from rxlucid.drugs.catalog import DRUG_DATA
from rxlucid.drugs.identify import identify
from rxlucid.drugs.lexicon import Role, name_key, table_key, table_terms
from rxlucid.drugs.order_text import ingredient_roles

COLUMNS = {
    "atc_classes": "code name routes",
    "atc_moved": "former current",
    "brand_families": "brand alone strengths other_ways",
    "class_words": "class atc also except other_names",
    "ingredient_roles": "ingredient role percent",
    "ingredients": "ingredient atc other_names brands",
    "not_drugs": "sort names acts_as",
    "order_words": "role words",
    "products": "ingredients atc other_names brands",
    "salts": "salt only_of",
}
ENTRIES = [*catalog.ingredients().values(), *catalog.products()]
CODES = [code for entry in ENTRIES for code in entry.codes]


def rows(table):
    return read_rows(DRUG_DATA / f"{table}.tsv")


@pytest.mark.parametrize("table", COLUMNS)
def test_tables_are_sorted_and_have_their_columns(table):
    lines = ["\t".join(row.values()) for row in rows(table)]
    assert list(rows(table)[0]) == COLUMNS[table].split()
    assert lines == sorted(set(lines))


def test_ingredients_are_many_and_each_is_listed_once():
    assert len(catalog.ingredients()) == len(rows("ingredients")) >= 2500
    assert all(name == name.lower().strip() for name in catalog.ingredients())


def test_every_table_names_known_ingredients():
    named = {name for entry in catalog.products() for name in entry.ingredients} | set(ingredient_roles())
    named |= {name for row in rows("salts") for name in listed(row["only_of"])}
    named |= {name for row in rows("class_words") for name in listed(row["also"]) + listed(row["except"])}
    assert named - set(catalog.ingredients()) == set()


def test_a_combination_is_listed_once_in_order():
    combinations = [entry.ingredients for entry in catalog.products() if len(entry.ingredients) > 1]
    assert len(set(combinations)) == len(combinations)
    assert all(list(names) == sorted(names) for names in combinations)


def test_every_code_has_named_classes():
    codes = {code.atc for code in CODES} | {
        code for row in rows("class_words") for code in listed(row["atc"])
    }
    assert all(atc.CODE_SHAPE.fullmatch(code) for code in codes)
    above = {atc.at_level(code, level) for code in codes for level in range(1, 5)} - {None}
    assert {code for code in above if not atc.class_name(code)} == set()


def test_a_substance_code_names_one_drug_unless_it_is_marked_shared():
    owners = Counter(code.atc for code in CODES if len(code.atc) == 7 and not code.shared)
    assert [code for code, count in owners.items() if count > 1] == []


def test_moved_codes_lead_to_ours():
    ours = {code.atc for code in CODES}
    assert [row for row in rows("atc_moved") if row["former"] in ours or row["current"] not in ours] == []


def test_no_drug_name_means_something_else_too():
    meanings = defaultdict(set)
    for term in table_terms():
        spelling = term.spelling.partition("@")[0]
        assert table_key(spelling) == name_key(spelling)
        if term.role not in (Role.SALT, Role.CLASS):  # "Potassium" and "tetracycline" rightly are both.
            meanings[table_key(spelling)].add((term.role, term.entry))
    assert {key: found for key, found in meanings.items() if len(found) > 1} == {}


def test_every_name_resolves_to_its_own_row():
    wrong = {}
    for term in table_terms():
        if term.entry:
            drug = identify(name := term.spelling.partition("@")[0])
            stands_alone = name not in brand_families() or brand_families()[name].alone
            if drug.complete != stands_alone or drug.ingredients != term.entry.ingredients:
                wrong[term.spelling] = drug
    assert wrong == {}


def test_a_family_is_a_known_brand_with_known_forms_and_routes():
    assert set(brand_families()) <= {
        term.spelling.partition("@")[0] for term in table_terms() if term.is_brand
    }
    assert {way for family in brand_families().values() for way in family.other_ways} <= {
        *form_table(),
        *Route,
    }


def test_a_class_word_with_codes_has_members():
    assert [
        row for row in rows("class_words") if row["atc"] and not classes.class_members(row["class"])
    ] == []
