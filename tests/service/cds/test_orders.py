"""order-select and order-sign."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rxlucid
from tests.service.fhir import (
    actions,
    allergy,
    bundle,
    call,
    cards,
    draft,
    order,
    post,
    signing,
    status,
)

WARFARIN = order("Coumadin 5 mg tablet", "w")


def selecting(selections, *drafts, **chart):
    request = signing(*drafts, **chart) | {"hook": "order-select"}
    request["context"]["selections"] = selections
    return request


@pytest.mark.parametrize(
    ("ordered", "active", "severity", "indicator"),
    [
        ("clarithromycin", "simvastatin", "contraindicated", "critical"),
        ("ibuprofen", "warfarin", "major", "warning"),
        ("ibuprofen", "lisinopril", "moderate", "info"),
    ],
)
def test_an_interaction_has_the_checkers_grade_and_words(client, ordered, active, severity, indicator):
    (alert,) = rxlucid.check([ordered, active]).alerts
    (card,) = cards(client, signing(draft(ordered), active=[order(active)]))
    assert (alert.severity, card["indicator"]) == (severity, indicator)
    assert ordered in card["summary"] and active in card["summary"]
    assert alert.effect in card["detail"] and "not screened" in card["detail"]
    assert ("overrideReasons" in card) == (indicator != "info")
    assert [(one["type"], one["resourceId"]) for one in actions([card])] == [
        ("delete", "MedicationRequest/new")
    ]


def test_allergies_and_duplicates_look_inside_a_combination(client):
    request = signing(
        draft("Augmentin 875 mg", "a"),
        draft("Percocet 5/325", "b"),
        active=[order("Tylenol")],
        allergies=[allergy("Penicillin")],
    )
    first, second = cards(client, request)
    assert first["indicator"] == "critical" and "amoxicillin" in first["summary"]
    assert second["summary"].startswith("Duplicate therapy: acetaminophen")


def test_no_guidance_is_200_with_no_cards_and_active_drugs_alone_raise_none(client):
    assert cards(client, signing(draft("cetirizine"), active=[WARFARIN, order("ibuprofen")])) == []
    assert cards(client, signing({"resourceType": "ServiceRequest", "id": "x-ray"})) == []


def test_the_least_severity_is_a_setting(client_with):
    request = signing(draft("ibuprofen"), active=[WARFARIN, order("lisinopril")])
    assert [one["indicator"] for one in cards(client_with(min_severity="Major"), request)] == ["warning"]


def test_order_select_advises_on_the_selection_against_the_other_drafts(client):
    drafts = [draft("warfarin", "1"), draft("ibuprofen", "2"), draft("cetirizine", "3"), draft("", "4")]
    assert cards(client, selecting(["MedicationRequest/3", "MedicationRequest/4"], *drafts)) == []
    (card,) = cards(client, selecting(["MedicationRequest/2"], *drafts))
    assert [one["resourceId"] for one in actions([card])] == ["MedicationRequest/2"]
    (card,) = cards(client, selecting(["MedicationRequest/9"], *drafts))
    assert card["summary"] == "Not checked: MedicationRequest/9"


def test_order_sign_raises_a_pair_of_drafts_once(client):
    (card,) = cards(client, signing(draft("warfarin", "1"), draft("ibuprofen", "2")))
    assert len(card["suggestions"]) == 2


def test_an_order_signed_again_or_renewed_is_no_duplicate_of_itself(client):
    assert cards(client, signing(WARFARIN, active=[WARFARIN])) == []
    (card,) = cards(client, signing(WARFARIN, active=[WARFARIN, order("naproxen")]))
    assert "suggestions" not in card
    renewal = draft("warfarin", priorPrescription={"reference": "MedicationRequest/w"})
    assert cards(client, signing(renewal, active=[WARFARIN])) == []
    assert cards(client, signing(draft("warfarin"), active=[WARFARIN]), "duplicate")


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        *(({"status": one}, True) for one in ("active", "on-hold", "unknown")),
        *(({"status": one}, False) for one in ("completed", "stopped", "cancelled", "entered-in-error")),
        ({"intent": "plan"}, True),
        ({"doNotPerform": True}, False),
        ({"modifierExtension": [{"url": "urn:x", "valueBoolean": True}]}, True),
        ({"subject": {"reference": "urn:uuid:1"}}, True),
    ],
)
def test_which_orders_count_as_taken(client, change, counts):
    assert bool(cards(client, signing(draft("ibuprofen"), active=[WARFARIN | change]))) == counts
    assert bool(cards(client, signing(draft("ibuprofen"), WARFARIN | change))) == counts


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        ({"verificationStatus": status("unconfirmed")}, True),
        ({"clinicalStatus": status("inactive")}, True),
        ({"modifierExtension": [{"url": "urn:x", "valueBoolean": True}]}, True),
        ({"verificationStatus": status("refuted")}, False),
        ({"verificationStatus": status("entered-in-error")}, False),
        ({"code": {"coding": [{"system": "http://snomed.info/sct", "code": "716186003"}]}}, False),
    ],
)
def test_which_allergies_count(client, change, counts):
    found = cards(client, signing(draft("amoxicillin"), allergies=[allergy("penicillin", **change)]))
    assert [one["indicator"] for one in found] == ["critical"] * counts


def test_a_medication_is_found_contained_in_the_bundle_and_as_a_compound(client):
    medication = {"resourceType": "Medication", "id": "m", "code": {"text": "ibuprofen"}}
    compound = {"resourceType": "Medication", "id": "m"} | {
        "ingredient": [{"itemCodeableConcept": {"text": one}} for one in ("famotidine", "ibuprofen")]
    }
    for resources in (
        [draft("", medicationReference={"reference": "#m"}, contained=[medication])],
        [draft("", medicationReference={"reference": "Medication/m"}), medication],
        [draft("", medicationReference={"reference": "Medication/m"}), compound],
    ):
        (card,) = cards(client, signing(*resources, active=[WARFARIN]))
        assert "ibuprofen and warfarin" in card["summary"]


RXNORM_ONLY = {"coding": [{"system": "http://www.nlm.nih.gov/research/umls/rxnorm", "code": "855332"}]}


@pytest.mark.parametrize(
    ("request_", "named"),
    [
        (signing(draft("Zorblax 5 mg")), "Zorblax 5 mg"),
        (signing(draft("", medicationCodeableConcept=RXNORM_ONLY)), "rxnorm:855332"),
        (signing(draft("", medicationReference={"reference": "Medication/gone"})), "Medication/gone"),
        (signing(draft("")), "order new"),
        (signing(draft("", medicationCodeableConcept="warfarin")), "order new"),
        (signing(draft("cetirizine"), active=[order("Zorblax")]), "Zorblax"),
        (
            signing(draft("cetirizine"), active=[WARFARIN | {"authoredOn": "last week"}]),
            "MedicationRequest/w",
        ),
        (signing(draft("cetirizine"), allergies=[allergy("zorblax")]), "zorblax"),
    ],
)
def test_what_was_not_identified_gets_a_card(client, request_, named):
    (card,) = cards(client, request_)
    assert card["indicator"] == "warning"
    assert card["summary"].startswith("Not checked") and named in card["summary"]


def test_an_allergy_to_a_food_is_named_without_a_warning(client):
    (card,) = cards(client, signing(draft("cetirizine"), allergies=[allergy("Tree nut")]))
    assert (card["indicator"], card["summary"]) == ("info", "Not checked: Tree nut")


def test_the_plain_direction_is_offered_in_the_whole_order(client):
    sig = "1-2 tabs po q4-6h prn pain, max 8/day"
    sent = draft("acetaminophen 325 mg tablet", sig=sig, note=[{"text": "kept"}])
    (action,) = actions(cards(client, signing(sent)))
    dosage = {"text": sig, "patientInstruction": rxlucid.simplify(sig).text}
    assert (action["type"], action["resource"]) == ("update", sent | {"dosageInstruction": [dosage]})
    assert cards(client, signing(action["resource"])) == []


def test_a_loosely_written_order_comes_back_as_valid_r4(client):
    timing = {"repeat": {"frequency": 2, "period": 1, "periodUnit": "d"}}
    dose = {"doseQuantity": {"value": 5, "unit": "mL"}}
    for dosage in ({"doseAndRate": dose}, dose):
        sent = draft("amoxicillin oral suspension", dosageInstruction=[dosage | {"timing": timing}])
        (action,) = actions(cards(client, signing(sent | {"category": {"text": "outpatient"}})))
        assert "5 mL" in action["resource"]["dosageInstruction"][0]["patientInstruction"]


@pytest.mark.parametrize(
    ("drug", "dosage"),
    [
        ("lisinopril", {"text": "1 tab po qd bid"}),
        ("methotrexate 2.5 mg tablet", {"text": "3 tabs po daily"}),
        ("lisinopril", {"text": "1 tab po daily", "timing": {"code": {"coding": [{"code": "TID"}]}}}),
    ],
)
def test_a_doubtful_direction_is_a_warning_with_no_instruction(client, drug, dosage):
    (card,) = cards(client, signing(draft(drug, dosageInstruction=[dosage])))
    assert card["indicator"] == "warning" and "suggestions" not in card


def test_users_text_stays_text_and_summaries_stay_short(client):
    name = "<img src=x> [click](http://a.example) **now**\n# " + "long " * 60
    (card,) = cards(client, signing(draft(name)))
    assert len(card["summary"]) == 139
    assert r"\<img src=x\> \[click\](http\://a.example) \*\*now\*\* \#" in card["detail"]


def test_an_order_for_another_patient_is_refused(client):
    response = post(client, signing(draft("warfarin", subject={"reference": "Patient/p2"})))
    assert response.status_code == 422 and "another patient" in response.json()["error"]


@pytest.mark.parametrize("name", ["order-select-r4", "order-select-dstu2", "order-sign-r4"])
def test_the_specifications_examples_are_answered(client, shared, name):
    context = json.loads((shared / "cds-hooks" / f"context-{name}.json").read_text())["context"]
    request = call(name.rpartition("-")[0], {}) | {"context": context}
    assert cards(client, request, "not-checked")[0]["summary"] == "Not checked: allergies; active drugs"
    known = allergy("penicillin", patient={"reference": f"Patient/{context['patientId']}"})
    request["prefetch"] = {"medications": None, "allergies": bundle(known)}
    first, direction = cards(client, request)
    assert first["indicator"] == "critical" and "5 mL" in direction["detail"]


_KEYS = st.sampled_from(
    "id status intent subject text coding code system reference contained medicationReference timing repeat "  # noqa: SIM905
    "medicationCodeableConcept dosageInstruction doseAndRate route priorPrescription reaction meta".split()
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", " ", "warfarin", "#m", "draft"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=80)
@given(st.dictionaries(_KEYS, _VALUES, max_size=3), st.sampled_from(range(3)))
def test_one_malformed_resource_never_hides_an_alert_on_the_others(client, damage, place):
    resources = [draft("cetirizine", "c", sig="1 tab daily"), order("loratadine"), allergy("sulfa")]
    resources[place] |= damage
    request = signing(
        draft("ibuprofen"), resources[0], active=[WARFARIN, resources[1]], allergies=resources[2:]
    )
    response = post(client, request)
    assert response.status_code == 200
    assert any("ibuprofen and warfarin" in card["summary"] for card in response.json()["cards"])


@pytest.mark.parametrize(
    ("ordered", "active", "allergic_to"),
    [
        ("heparin flush 100 units/mL", "metformin", "heparin"),
        ("miconazole oral gel", "warfarin", "NKDA"),
        ("ciprofloxacin 400 mg IV", "ferrous sulfate", "NKDA"),
        ("vancomycin 125 mg capsule", "gentamicin IV", "NKDA"),
        ("Typhim Vi", "adalimumab", "NKDA"),
        ("warfarin, ibuprofen", "metformin", "NKDA"),
        ("fentanyl patch", "metformin", "codeine, opioids"),
    ],
)
def test_an_order_is_graded_as_check_grades_its_name(client, ordered, active, allergic_to):
    found = cards(client, signing(draft(ordered), active=[order(active)], allergies=[allergy(allergic_to)]))
    alerts = rxlucid.check([ordered, active], [allergic_to]).alerts
    assert [one["source"]["topic"]["code"] for one in found] == [alert.kind for alert in alerts]
    assert all(alert.severity in one["summary"].lower() for alert, one in zip(alerts, found, strict=True))


@pytest.mark.parametrize(
    ("name", "additive", "active"),
    [
        ("sodium chloride 0.9% 1000 mL", "potassium chloride", "amiloride"),
        ("bupivacaine", "fentanyl", "naltrexone"),
    ],
)
def test_an_ingredient_that_a_mixtures_name_leaves_out_is_screened(client, name, additive, active):
    parts = [{"itemCodeableConcept": {"text": one}} for one in (name, additive)]
    mixture = {"resourceType": "Medication", "id": "m", "code": {"text": name}, "ingredient": parts}
    ordered = draft(None, medicationReference={"reference": "#m"}, contained=[mixture])
    (card,) = cards(client, signing(ordered, active=[order(active)]))
    assert additive in card["summary"] and card["indicator"] != "info"


@pytest.mark.parametrize("active", [order("warfarin", "new"), order("warfarin", status=None)])
def test_an_active_order_counts_with_a_drafts_id_or_no_status(client, active):
    (card,) = cards(client, signing(draft("ibuprofen", "new"), active=[active]))
    assert "warfarin" in card["summary"]


def test_a_patient_id_with_its_type_is_refused_in_words(client):
    request = signing(draft("ibuprofen"))
    request["context"]["patientId"] = "Patient/p1"
    assert "bare id" in post(client, request).json()["error"]


def test_a_fluid_that_holds_calcium_is_screened(client):
    (card,) = cards(client, signing(draft("ceftriaxone 1 g IV"), active=[order("Lactated Ringer's 1000 mL")]))
    assert (card["indicator"], "calcium" in card["summary"]) == ("warning", True)


def mixture(name, *parts, own_id="m"):
    listed = [{"itemCodeableConcept": {"text": one}} if isinstance(one, str) else one for one in parts]
    return {"resourceType": "Medication", "id": own_id, "code": {"text": name}, "ingredient": listed}


def holding(*contained):
    return order("", "held", medicationReference={"reference": "#m"}, contained=list(contained))


@pytest.mark.parametrize(
    "active",
    [
        [WARFARIN | {"status": "suspended"}],
        [WARFARIN, order("cetirizine", "w")],
        [WARFARIN | {"dosageInstruction": ["1 tab daily"]}],
        [holding(mixture("dextrose 5%", "heparin zorblax"))],
        [holding(mixture("dextrose 5%", {"item": {"concept": {"text": "heparin"}}}))],
        [
            holding(
                mixture("dextrose 5%", {"itemReference": {"reference": "#n"}}),
                mixture("", "heparin", own_id="n"),
            )
        ],
    ],
)
def test_an_anticoagulant_is_found_however_it_is_sent(client, active):
    assert cards(client, signing(draft("ibuprofen"), active=active), "interaction")


@pytest.mark.parametrize(
    ("medication", "is_reported"),
    [
        (mixture("dextrose 5%", "zorblax"), True),
        (mixture("cetirizine", "cetirizine", {"itemCodeableConcept": RXNORM_ONLY}), True),
        (mixture("warfarin", {"itemCodeableConcept": RXNORM_ONLY}), False),
    ],
)
def test_an_unread_ingredient_is_reported_unless_the_name_accounts_for_it(client, medication, is_reported):
    request = signing(draft("loratadine"), active=[holding(medication)])
    assert bool(cards(client, request, "not-checked")) == is_reported


@pytest.mark.parametrize(("hours", "counts"), [(2, True), (30, False)])
def test_a_finished_order_of_the_last_day_is_screened(client, hours, counts):
    given = order("ketorolac", status="completed")
    given["authoredOn"] = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
    found = cards(client, signing(draft("warfarin"), active=[given]))
    assert ["last 24 hours: ketorolac" in card["detail"] for card in found] == [True] * counts
    assert cards(client, signing(draft("warfarin"), active=[given | {"status": "cancelled"}])) == []


def test_a_renewal_is_still_a_duplicate_of_a_second_order(client):
    renewal = draft("warfarin", priorPrescription={"reference": "MedicationRequest/w"})
    (card,) = cards(client, signing(renewal, active=[order("warfarin 1 mg tablet"), WARFARIN]))
    assert "Active: warfarin 1 mg" in card["detail"]


def test_ids_that_recur_among_the_drafts_hide_no_active_drug(client):
    assert cards(client, signing(draft("acetaminophen", "1"), active=[order("Percocet", "1")]), "duplicate")
    unfinished = selecting(["MedicationRequest/new"], draft("", "w"), draft("ibuprofen"), active=[WARFARIN])
    assert cards(client, unfinished, "interaction")
    citing = {"medicationReference": {"reference": "Medication/m"}}
    request = signing(
        draft("", **citing), mixture("ibuprofen"), active=[order("", "1", **citing), mixture("warfarin")]
    )
    assert "ibuprofen and warfarin" in cards(client, request)[0]["summary"]


def test_with_no_selection_every_draft_is_checked(client):
    assert cards(client, selecting([], draft("ibuprofen"), active=[WARFARIN]), "interaction")


def test_a_drug_in_another_kind_of_draft_is_checked_or_reported(client):
    statement = order("ibuprofen") | {"resourceType": "MedicationStatement"}
    assert cards(client, signing(statement, active=[WARFARIN]), "interaction")
    order_set = {"resourceType": "RequestGroup", "id": "g", "contained": [draft("ibuprofen")]}
    assert [one["summary"] for one in cards(client, signing(order_set))] == ["Not checked: RequestGroup/g"]


def test_of_two_routes_the_systemic_one_is_screened(client):
    both = order("diclofenac", dosageInstruction=[{"route": {"text": one}} for one in ("topical", "oral")])
    assert cards(client, signing(draft("warfarin"), active=[both]))[0]["indicator"] == "warning"


def test_a_direction_must_fit_the_product_and_not_only_its_ingredient(client):
    concept = {
        "coding": [RXNORM_ONLY["coding"][0] | {"code": "10600", "display": "timolol"}],
        "text": "timolol eye drops",
    }
    (card,) = cards(client, signing(draft("", sig="1 tab po daily", medicationCodeableConcept=concept)))
    assert card["summary"] == "Review the direction for timolol eye drops"


@pytest.mark.parametrize(
    "daily",
    [{"text": "6 tabs po daily"}, {"timing": {"repeat": {"frequency": 1, "period": 1, "periodUnit": "d"}}}],
)
def test_an_unread_dose_does_not_hide_daily_methotrexate(client, daily):
    doses = [{"doseQuantity": {"value": 15, "unit": "mg"}}, {"doseQuantity": {"value": 6, "unit": "tablet"}}]
    (card,) = cards(
        client, signing(draft("methotrexate", dosageInstruction=[daily | {"doseAndRate": doses}]))
    )
    assert card["indicator"] == "warning" and "too often" in card["detail"]
