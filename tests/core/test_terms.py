from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rxlucid.core.forms import Strength, find_form, form_table, read_product
from rxlucid.core.knowledge import CORE_DATA, spelling_key
from rxlucid.core.routes import Route, find_route, route_table
from rxlucid.core.units import convert, find_unit, unit_table


@pytest.mark.parametrize("path", sorted(CORE_DATA.glob("*.tsv")), ids=lambda path: path.name)
def test_tables_are_sorted(path):
    rows = [line.split("\t") for line in path.read_text().splitlines()[1:]]
    assert rows == sorted(rows)


@pytest.mark.parametrize("table", [route_table, unit_table, form_table])
def test_a_spelling_has_one_meaning(table):
    spellings = Counter(spelling for row in table().values() for spelling in row.spellings)
    assert max(spellings.values()) == 1
    assert all(spelling == spelling_key(spelling) for spelling in spellings)


def test_tables_agree():
    assert set(route_table()) == set(Route)
    for form in form_table().values():
        assert form.units <= set(unit_table())
        assert form.unit is None or form.unit in form.units
        assert form.usual_route is None or form.usual_route in form.routes


def test_fields():
    assert find_route("PO/NG") == find_route("p.o.") == find_route("Oral route") == "oral"
    assert find_route("OD") is None  # Right eye, or once daily.
    assert find_form("TAB").name == "tablet"
    assert find_unit("gm").name == "g"
    assert Route.ORAL.systemic and not Route.OPHTHALMIC.systemic


def test_only_units_of_one_kind_convert():
    assert convert(0.5, "g", "mg") == 500
    assert convert(5, "mg", "mL") is None
    assert convert(1, "tablet", "capsule") is None


@pytest.mark.parametrize(
    ("name", "form", "route", "strengths"),
    [
        ("5 ML VIAL : DILTIAZEM HCL 25 MG/5ML IV SOLN", "injection", "intravenous", [(25, "mg", 5, "mL")]),
        ("Timolol 0.5% eye drops", "drops", "ophthalmic", [(0.5, "%")]),
        ("Norco 5mg / 325mg Tablet", "tablet", "oral", [(5, "mg"), (325, "mg")]),
        ("co-codamol 30/500mg caplets", "tablet", "oral", [(30, "mg"), (500, "mg")]),
        ("vitamin D3 50,000 IU cap", "capsule", "oral", [(50000, "unit")]),
        ("fentanyl 25 mcg/hr patch", "patch", "transdermal", [(25, "mcg", 1, "hour")]),
        ("amoxicillin 250mg/5ml oral suspension", "liquid", "oral", [(250, "mg", 5, "mL")]),
        ("Os-Cal", None, None, []),
    ],
)
def test_products(name, form, route, strengths):
    product = read_product(name)
    assert (product.form, product.route) == (form, route)
    assert product.strengths == tuple(Strength(*one) for one in strengths)


def test_the_rest_is_the_name():
    assert read_product("5 ML VIAL : DILTIAZEM HCL 25 MG/5ML IV SOLN").rest == "diltiazem hcl"


@given(st.lists(st.sampled_from(["1", "0", ",", ".", "/", "-", " ", "mg", "ml", "%", "iv", "tab"])))
def test_no_name_crashes(pieces):
    assert all(one.value >= 0 for one in read_product("".join(pieces)).strengths)


def test_hospital_routes_are_known(shared):
    routes = pl.read_csv(shared / "ehr/mimic-iv-demo/hosp/prescriptions.csv.gz", infer_schema=False)["route"]
    assert {route for route in routes.drop_nulls() if find_route(route) is None} == {"REPLACE"}
