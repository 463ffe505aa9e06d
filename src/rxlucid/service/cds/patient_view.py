"""patient-view: recommendations with their reasons, offered as draft orders where that is safe."""

from datetime import UTC, datetime

from rxlucid.api.recommender import Recommender
from rxlucid.core.errors import InputError
from rxlucid.drugs.alerts import NOT_SCREENED, Severity, Status
from rxlucid.drugs.drug import Drug, DrugKind
from rxlucid.drugs.screen import Screen
from rxlucid.recommend.results import Medication, Recommendation
from rxlucid.records.codes import Source
from rxlucid.records.cohort import Cohort
from rxlucid.records.patient import Patient
from rxlucid.records.readers.fhir import read_resources
from rxlucid.service.cds.allergies import NOT_ASKED, read_allergies
from rxlucid.service.cds.calls import PatientContext
from rxlucid.service.cds.cards import Action, Card, Topic, alert_card, bullets, card, not_checked_card, plain
from rxlucid.service.cds.chart import Chart, Json
from rxlucid.service.engine import limit_patients
from rxlucid.service.messages import RefusalError

REQUIRED = ("conditions", "medications")
ATC = "http://www.whocc.no/atc"


def recommendation_cards(
    context: PatientContext, chart: Chart, recommender: Recommender, screen: Screen
) -> list[Card]:
    if lacking := [f"{key} ({chart.gaps[key]})" for key in REQUIRED if key in chart.gaps]:
        raise RefusalError(412, f"no recommendation can be made without {' and '.join(lacking)}")
    person = {"resourceType": "Patient", "id": chart.patient_id}
    # The order hooks find some allergens that an import does not, and the two must agree.
    allergies, unread = read_allergies(chart, screen)
    subject = {"reference": f"Patient/{chart.patient_id}"}
    found = [
        {"resourceType": "AllergyIntolerance", "patient": subject, "code": {"text": one}} for one in allergies
    ]
    try:
        documents = [person, chart.bundle(*chart.entries), *found]
        cohort = read_resources(documents, fetched=chart.whole_kinds, now=datetime.now(UTC)).cohort
    except InputError as error:
        raise RefusalError(412, f"the patient's record cannot be read: {error}") from None
    record = _drugs_on_record(cohort)
    limit_patients([record])
    # Every alert counts against a draft, whatever the least severity that is shown.
    (answer,) = recommender.recommend(cohort)
    taken = [*(record["active_medications"] or ()), *(record["visits"][-1]["medications"] or ())]
    knows_allergies = "allergies" not in chart.gaps and NOT_ASKED not in unread
    drafter = _Drafter(context, knows_allergies, answer, [screen.identify(one).drug for one in taken], screen)
    unchecked = [one for one in answer.unchecked if one.input != "allergies"]
    unchecked += [*chart.unchecked(), *unread]
    is_simulated = recommender.card.simulated
    cards = [
        *_list_card(answer, drafter, is_simulated),
        *_withheld_card(answer),
        *(
            alert_card([alert], drafter.origins(alert.inputs))
            for alert in answer.alerts
            if alert.severity.rank >= screen.least_rank
        ),
    ]
    if is_simulated:
        for one in cards:
            one.source.label = "rxlucid (simulated model, not for care)"
    return cards + not_checked_card(unchecked)


def _drugs_on_record(cohort: Cohort) -> Patient:
    """The one patient's drugs, at a twentieth of the cost of `to_frame`."""
    by_visit: list[list[str]] = [[] for _ in range(len(cohort.visits))]
    for visit, source, code in cohort.events.iter_rows():
        if source == Source.MEDICATION:
            by_visit[visit].append(code)
    person = cohort.patients.row(0, named=True)
    return {
        "patient_id": person["patient_id"],
        "active_medications": person["active_medications"],
        "visits": [{"medications": drugs} for drugs in by_visit],
    }


class _Drafter:
    def __init__(
        self,
        context: PatientContext,
        knows_allergies: bool,
        answer: Recommendation,
        taken: list[Drug],
        screen: Screen,
    ) -> None:
        self._context, self._answer, self._screen = context, answer, screen
        self._knows_allergies = knows_allergies
        self._taken = {name for drug in taken for name in drug.ingredients}

    def _is_taken(self, code: str) -> bool:
        return not self._taken.isdisjoint(self._screen.identify(code).drug.ingredients)

    def origins(self, drugs: tuple[str, ...]) -> list[str]:
        """So that nobody takes an alert on a mere recommendation for one on the patient's own drugs."""
        recommended = {one.code for one in self._answer.medications if not self._is_taken(one.code)}
        return [
            f"{'Recommended, not ordered' if one in recommended else 'On record'}: {one}" for one in drugs
        ]

    def obstacle(self, medication: Medication) -> str | None:
        subject = self._screen.identify(medication.code)
        if subject.drug.kind is DrugKind.CLASS:
            return "it is a class, so choose a drug in it"
        if medication.already_ordered or self._is_taken(medication.code):
            return "it is already active"
        if subject.status is not Status.COVERED or not subject.drug.ingredients:
            return "it could not be checked"
        for alert in self._answer.alerts:
            is_named = medication.code in alert.inputs or not set(subject.drug.ingredients).isdisjoint(
                alert.drugs
            )
            if is_named and alert.severity.rank >= Severity.MAJOR.rank:
                return f"it has a {alert.severity} alert"
        return None if self._knows_allergies else "the allergies are not known"

    def action(self, medication: Medication) -> Action:
        drug, encounter = self._screen.identify(medication.code).drug, self._context.encounterId
        name = drug.name if ":" in medication.name else medication.name
        order: Json = {
            "resourceType": "MedicationRequest",
            "status": "draft",
            "intent": "proposal",
            "medicationCodeableConcept": {
                # With several codes, the right one depends on a route and use that are not chosen yet.
                "coding": [{"system": ATC, "code": code} for code in drug.atc if len(drug.atc) == 1],
                "text": name,
            },
            "subject": {"reference": f"Patient/{self._context.patientId}"},
            "encounter": encounter and {"reference": f"Encounter/{encounter}"},
            "note": [{"text": f"Proposed by rxlucid. {_reasons(medication)}".strip()}],
        }
        return Action(type="create", description=f"Draft an order for {name}", resource=order)


def _reasons(medication: Medication) -> str:
    phrases = [f"{reason.phrase} ({reason.share:.0%})" for reason in medication.reasons]
    return f"Reasons: {'; '.join(phrases)}." if phrases else ""


def _list_card(answer: Recommendation, drafter: _Drafter, is_simulated: bool) -> list[Card]:
    if not answer.medications:
        return []
    lines, actions = [], []
    for one in answer.medications:
        obstacle = drafter.obstacle(one)
        remark = f" No draft: {obstacle}." if obstacle else ""
        lines.append(f"**{plain(one.name)}**, {one.probability:.0%}. {plain(_reasons(one) + remark)}")
        if not (obstacle or is_simulated):
            actions.append(drafter.action(one))
    unknown = ", ".join(answer.unknown_codes[:20]) + " and more" * (len(answer.unknown_codes) > 20)
    paragraphs = [
        "**The model was trained on simulated patients, so it drafts no order.**" * is_simulated,
        bullets(lines),
        unknown and plain(f"Not known to the model: {unknown}."),
        f"A percentage is how likely prescribers were to give the drug, not its benefit. {NOT_SCREENED}",
    ]
    names = ", ".join(one.name for one in answer.medications)
    summary = f"{'Simulated, not for care' if is_simulated else 'Drugs to consider'}: {names}"
    return [card(Topic.RECOMMENDATION, "info", summary, paragraphs, actions)]


def _withheld_card(answer: Recommendation) -> list[Card]:
    if not answer.withheld:
        return []
    summary = f"Withheld from the recommendations: {', '.join(one.name for one in answer.withheld)}"
    lines = bullets(f"**{plain(one.name)}**: {plain(one.why)}" for one in answer.withheld)
    return [card(Topic.WITHHELD, "info", summary, [lines])]
