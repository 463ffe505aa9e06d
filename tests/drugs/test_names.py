import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import drug_names
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import Route
from rxlucid.drugs import store
from rxlucid.drugs.names import DrugKind, ingredient_names, resolve
from rxlucid.drugs.order_text import ingredient_roles

ORDERS = read_rows(Path(__file__).with_name("order_strings.tsv"))
NAMES = st.sampled_from(sorted(ingredient_names() - set(ingredient_roles())))
FILLERS = st.sampled_from(["1", "2.5", "/", "-", "+", "mg", "in", "no", "d", "free", "for", "vaccine"])
NONSENSE = st.from_regex(r"zq[a-z]{3,8}x", fullmatch=True)


@pytest.fixture(autouse=True, scope="module")
def no_added_tables(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(store.FOLDER_VARIABLE, str(tmp_path_factory.mktemp("knowledge")))
        yield


@pytest.mark.parametrize("order", ORDERS, ids=[order["text"] for order in ORDERS])
def test_order_strings(order):
    drug = resolve(order["text"])
    assert (drug.kind, bool(drug.leftover)) == (order["kind"], order["leftover"] == "yes")
    if drug.kind is DrugKind.DRUG:
        assert (list(drug.ingredients), drug.route or "") == (listed(order["ingredients"]), order["route"])


@pytest.mark.parametrize(
    ("text", "route", "codes"),
    [
        ("timolol tablets", None, ["C07AA06"]),
        ("timolol eye drops", None, ["S01ED01"]),
        ("timolol", Route.OPHTHALMIC, ["S01ED01"]),
        ("aspirin", None, ["B01AC06", "N02BA01"]),
        ("vancomycin", Route.ENTERAL, ["A07AA09"]),
        ("vancomycin", Route.INTRAVENOUS, ["J01XA01"]),
        ("fluticasone nasal", None, ["R01AD08"]),
        ("fluticasone furoate nasal spray", None, ["R01AD12"]),
        ("Flovent HFA", Route.ORAL, ["R03BA05"]),
        ("hydrocortisone cream", None, ["D07AA02"]),
        ("sumatriptan nasal spray", None, ["N02CC01"]),
        ("fentanyl patch", Route.TOPICAL, ["N02AB03"]),
        ("gabapentin cream", None, []),
        ("oxyCODONE-APAP 5/325", None, ["N02AJ17"]),
        ("hydrochlorothiazide-lisinopril", None, ["C09BA03"]),
        ("Humalog Mix 75/25", None, ["A10AD04"]),
        ("warfarin + metformin", None, ["A10BA02", "B01AA03"]),
        ("ciprofloxacin-dexamethasone otic", None, ["S02CA06"]),
        ("ciprofloxacin and dexamethasone IV", None, ["J01MA02", "H02AB02"]),
    ],
)
def test_codes_fit_the_route(text, route, codes):
    assert list(resolve(text, route).atc) == codes


def test_the_orders_own_route_wins_over_the_name():
    assert resolve("ciprofloxacin eye drops", Route.OTIC).route is Route.OTIC


def test_only_a_drug_without_systemic_use_has_a_usual_route():
    assert (resolve("latanoprost").route, resolve("latanoprost").usual_route) == (None, Route.OPHTHALMIC)
    assert resolve("ketoconazole").usual_route is None


def test_a_look_alike_is_offered_and_never_substituted():
    drug = resolve("hydroxazine 25 mg")
    assert (drug.kind, drug.ingredients, drug.atc) == (DrugKind.UNKNOWN, (), ())
    assert {"hydroxyzine", "hydralazine"} <= set(drug.near)
    assert resolve("hydroxyzine").near == ()
    assert "ferrous sulfate" in resolve("ferrous").near


def test_a_class_has_members_and_no_ingredients():
    statins = resolve("Statin")
    assert (statins.kind, statins.ingredients, statins.atc) == (DrugKind.CLASS, (), ("C10AA",))
    assert "simvastatin" in statins.members and "nystatin" not in statins.members
    assert resolve("Hydantoins").members[-1] == "phenytoin"


def test_a_heparin_flush_is_no_treatment_but_still_holds_heparin():
    flush = resolve("Heparin Flush (10 units/ml)")
    assert (flush.kind, flush.label, flush.ingredients) == (DrugKind.NOT_A_DRUG, "flush", ("heparin",))


@pytest.mark.parametrize("text", ["", "  ", "rxnorm:6809", "ndc:0", "warfarin " * 1000])
def test_what_names_nothing_is_unknown(text):
    assert resolve(text).kind is DrugKind.UNKNOWN


@given(NAMES, st.sampled_from([str.upper, str.title, "  {} 10 mg ".format, "{}, 5 mg, daily".format]))
def test_case_and_dose_do_not_change_the_drug(name, write):
    drug = resolve(write(name))
    assert drug.complete and drug.ingredients == (name,)


@given(NAMES, NONSENSE, st.sampled_from(["{} / {}", "{1}-{0}", "{} 5 mg with {}", "{} ({})", "{} [{}]"]))
def test_an_unknown_word_never_passes(name, word, pattern):
    assert word in resolve(pattern.format(name, word)).leftover


@given(NAMES, st.sampled_from(["warfarin, {}-free", "non-{} warfarin", "warfarin without {}"]))
def test_what_is_ruled_out_is_not_added(name, pattern):
    assert set(resolve(pattern.format(name)).ingredients) <= {"warfarin"}


@given(st.text(max_size=60) | st.lists(NAMES | FILLERS).map(" ".join))
def test_any_text_gives_a_consistent_answer(text):
    drug = resolve(text)
    assert drug.input == text
    assert set(drug.ingredients) <= ingredient_names()
    assert bool(drug.ingredients) == (drug.kind is DrugKind.DRUG) or drug.label == "flush"


def test_a_known_name_needs_no_heavy_import():
    script = (
        "import sys; from rxlucid.drugs.names import resolve; resolve('Coumadin 5 mg'); "
        "print({'polars', 'numpy', 'pydantic', 'rapidfuzz', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_real_orders_resolve(shared):
    assert drug_names.resolved_share(drug_names.meps_fills(shared))[0] >= 0.97
    for path in ("mimic-iii-demo/PRESCRIPTIONS.csv.gz", "mimic-iv-demo/hosp/prescriptions.csv.gz"):
        assert drug_names.resolved_share(drug_names.mimic_rows(shared / "ehr" / path))[0] >= 0.95


@pytest.mark.parametrize("route", [None, Route.ORAL, Route.TOPICAL, Route.INTRAVENOUS])
def test_a_canonical_name_is_read_as_any_other_spelling_of_it_is(route):
    differing = [
        name
        for name in ingredient_names()
        if resolve(name, route) != replace(resolve(name.upper(), route), input=name)
    ]
    assert differing == []
