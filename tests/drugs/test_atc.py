import pytest

from benchmarks import drug_names
from rxlucid.core.routes import Route
from rxlucid.drugs import atc
from rxlucid.drugs.atc import Member
from rxlucid.drugs.drug import DrugKind
from rxlucid.drugs.identify import identify


def test_levels_and_names():
    assert [atc.at_level("C10AA05", level) for level in range(1, 6)] == [
        "C",
        "C10",
        "C10A",
        "C10AA",
        "C10AA05",
    ]
    assert atc.at_level("C10A", 4) is None
    assert (atc.class_name("c10aa"), atc.class_name("C99")) == ("Statins", None)


def test_members_come_with_their_route():
    assert Member("timolol", Route.OPHTHALMIC) in atc.members("S01E")
    assert Member("timolol", None) in atc.members("C07")


def test_partners_are_members_only_of_a_class_of_combinations():
    assert Member("hydrochlorothiazide", None) in atc.members("C09B")
    assert Member("hydrochlorothiazide", None) not in atc.members("C09")


@pytest.mark.parametrize(
    ("code", "ingredients", "route"),
    [
        ("atc:C10AA05", ("atorvastatin",), None),
        (" ATC: c10aa05", ("atorvastatin",), None),
        ("C09AA02", ("enalapril",), None),
        ("atc:S01ED01", ("timolol",), Route.OPHTHALMIC),
        ("atc:A07AA09", ("vancomycin",), Route.ORAL),
        ("atc:J01CR02", ("amoxicillin", "clavulanate"), None),
        ("atc:N03AX12", ("gabapentin",), None),  # Its code before 2023.
    ],
)
def test_a_substance_code_is_a_drug(code, ingredients, route):
    drug = identify(code)
    assert (drug.kind, drug.ingredients, drug.route) == (DrugKind.DRUG, ingredients, route)


@pytest.mark.parametrize(
    ("code", "member"), [("atc:C10A", "ezetimibe"), ("C10AA", "simvastatin"), ("atc:S01ED51", "timolol")]
)
def test_a_class_or_collective_code_has_members_only(code, member):
    drug = identify(code)
    assert (drug.kind, drug.ingredients) == (DrugKind.CLASS, ())
    assert member in drug.members


def test_an_unknown_substance_keeps_its_class():
    assert (identify("atc:C10AA99").kind, identify("atc:C10AA99").atc) == (DrugKind.UNKNOWN, ("C10AA99",))
    assert (identify("atc:Z99").kind, identify("atc:Z99").atc) == (DrugKind.UNKNOWN, ())


def test_a_name_shaped_like_a_code_is_a_name():
    assert identify("B12").ingredients == ("cyanocobalamin",)


def test_codes_agree_with_the_who_index(shared):
    verdicts = drug_names.atc_agreement(shared)
    assert verdicts["not in the index"] == []
    assert drug_names.agreeing_share(verdicts) >= 0.98
