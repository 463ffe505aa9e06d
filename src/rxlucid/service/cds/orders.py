"""order-select and order-sign: the orders in hand against each other, the active drugs and the allergies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import product
from typing import Any

from rxlucid.core.errors import InputError
from rxlucid.drugs.alerts import MOST_DRUGS, Alert, Unchecked
from rxlucid.drugs.drug import DrugKind
from rxlucid.drugs.names import resolve
from rxlucid.drugs.screen import Screen, worst_first
from rxlucid.drugs.subjects import Part, Subject
from rxlucid.records.readers.fhir.elements import listed, reference_key, words
from rxlucid.records.readers.fhir.mixtures import additives
from rxlucid.records.readers.fhir.records import Record
from rxlucid.records.readers.fhir.resources import DRUG_TIMES, ORDER, Resources
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry, DrugMapper, read_route
from rxlucid.records.readers.pipeline.ledger import Reason
from rxlucid.records.readers.pipeline.meanings import Meaning
from rxlucid.service import limits
from rxlucid.service.cds.allergies import read_allergies
from rxlucid.service.cds.calls import SelectingContext, SigningContext
from rxlucid.service.cds.cards import Action, Card, alert_card, not_checked_card, one_line
from rxlucid.service.cds.chart import Chart, Json, entries_of, is_of_another, label_of, read_leniently
from rxlucid.service.cds.fhir_access import UnreadError
from rxlucid.service.cds.instructions import direction_card

_ORDER_KINDS = (ORDER, "MedicationOrder", "MedicationStatement")  # The second is its name in DSTU2.
_NOT_TO_BE_TAKEN = {"cancelled", "completed", "entered-in-error", "stopped"}


@dataclass(frozen=True, eq=False)
class Listed:
    """A drug in hand or on the active list."""

    id: str | None
    name: str
    subjects: tuple[Subject, ...]  # The order as it is named, or else each ingredient that its codes give.
    unchecked: tuple[Unchecked, ...]
    draft: Json | None = None
    is_over: bool = False  # It has ended, but was ordered in the last day.

    @property
    def parts(self) -> frozenset[Part]:
        return frozenset(part for subject in self.subjects for part in subject.parts)

    @property
    def ingredients(self) -> set[str]:
        return {part.exposure.ingredient for part in self.parts}

    @property
    def described(self) -> str:
        standing = "Ordered in the last 24 hours" if self.is_over else "Active"
        return f"{'Being ordered' if self.draft else standing}: {self.name}"

    def is_redrafted_in(self, drafts: "Mapping[str | None, Listed]") -> bool:
        """A client may number its drafts from 1, so a draft of another drug does not stand for this order."""
        draft = drafts.get(self.id)
        if draft is None:
            return False
        if draft.parts:
            return draft.ingredients == self.ingredients
        return draft.name == self.name or not _is_to_be_taken(draft.draft or {})

    def renews(self, other: "Listed") -> bool:
        prior = (self.draft or {}).get("priorPrescription")
        replaces = isinstance(prior, dict) and reference_key(prior, ORDER) == f"{ORDER}/{other.id}"
        return replaces and self.ingredients == other.ingredients


def draft_entries(context: SigningContext) -> list[Json]:
    try:
        entries = entries_of(context.draftOrders)
    except UnreadError as error:
        raise InputError(f"context.draftOrders cannot be read: {error}") from None
    limits.at_most(MOST_DRUGS, len(entries), "draft orders")
    if any(is_of_another(entry["resource"], context.patientId) for entry in entries):
        raise InputError("a draft order is for another patient than context.patientId")
    return entries


def order_cards(context: SigningContext, chart: Chart, screen: Screen, locale: str) -> list[Card]:
    entries, is_signing = draft_entries(context), not isinstance(context, SelectingContext)
    charted = chart.bundle("medications")["entry"]
    # The drafts and the chart may each have a Medication of one id, and then each means its own.
    resources, unchecked = read_leniently([*_medications(entries), *charted])
    cited_by_drafts, _ = read_leniently(_medications([*charted, *entries]))
    orders = [entry for entry in entries if entry["resource"]["resourceType"] in _ORDER_KINDS]
    selections = _selections(context)
    drafts, in_hand, redrafted = [], [], {}
    for entry in orders:
        order = entry["resource"]
        draft = _draft(order, cited_by_drafts, screen)
        redrafted[draft.id] = draft
        # While an order is being chosen, it may have no drug yet.
        if _is_to_be_taken(order) and (is_signing or any(key.startswith("medication") for key in order)):
            drafts.append(draft)
            if not selections or _is_selected(entry, selections):
                in_hand.append(draft)
    absent = [*_absent_selections(selections, entries), *_other_drug_orders(entries)]
    if not in_hand:
        return not_checked_card(absent)

    # An order that is signed again, changed or stopped is on the active list too; its draft stands for it.
    on_record = [
        (kind, _listed(record.id, resources.drug_entry(record.detail), screen, is_over=not record.in_use))
        for kind in DRUG_TIMES
        for record in resources.records[kind].values()
        if record.in_use or _is_of_the_last_day(record)
    ]
    active = [one for kind, one in on_record if not (kind == ORDER and one.is_redrafted_in(redrafted))]
    allergies, unread = read_allergies(chart, screen)
    limits.limit_pairs([sum(len(one.parts) for one in (*drafts, *active)) + len(allergies)])
    unchecked += [
        *absent,
        *chart.unchecked(),
        *unread,
        *(note for one in (*drafts, *active) for note in one.unchecked),
    ]
    unchecked += [note for text in allergies if (note := screen.allergy(text).unchecked)]

    unselected = [one for one in drafts if one not in in_hand]
    active.sort(
        key=lambda one: not one.is_over
    )  # Of two orders of one drug, the later in this list is shown.
    cards: list[Card] = []
    for place, order in enumerate(in_hand):
        cards += _allergy_cards(order, allergies, screen)
        cards += _inner_cards(order, screen)
        others = [one for one in (*in_hand[:place], *unselected) if not order.renews(one)]
        others += {one.parts: one for one in active if not order.renews(one)}.values()
        cards += _pair_cards(order, others, in_hand, screen)
        cards += direction_card(order.draft or {}, order.name, locale, is_signing)
    return cards + not_checked_card(unchecked)


def _medications(entries: list[Json]) -> list[Json]:
    return [entry for entry in entries if entry["resource"]["resourceType"] == "Medication"]


def _is_of_the_last_day(record: Record) -> bool:
    """A single dose is `completed` as soon as it is given, and still acts."""
    if record.drop or not record.time:
        return False
    return datetime.now(UTC) - record.time.replace(tzinfo=record.time.tzinfo or UTC) < timedelta(days=1)


def _is_to_be_taken(order: Json) -> bool:
    status = order.get("status")
    is_over = isinstance(status, str) and not _NOT_TO_BE_TAKEN.isdisjoint(words(status))
    return not is_over and order.get("doNotPerform") not in (True, "true")


def _is_selected(entry: Json, selections: Sequence[str]) -> bool:
    kind, own_id = entry["resource"]["resourceType"], entry["resource"].get("id")
    return any(
        one == entry.get("fullUrl") or reference_key({"reference": one}, kind) == f"{kind}/{own_id}"
        for one in selections
    )


def _selections(context: SigningContext) -> list[str]:
    """With none, every draft is in hand."""
    selections = context.selections if isinstance(context, SelectingContext) else []
    limits.at_most(MOST_DRUGS, len(selections), "selections")
    return [one for one in selections if one.strip()]


def _absent_selections(selections: list[str], entries: list[Json]) -> list[Unchecked]:
    return [
        Unchecked(one, "it is selected, but is not among the draft orders")
        for one in selections
        if not any(_is_selected(entry, [one]) for entry in entries)
    ]


def _other_drug_orders(entries: list[Json]) -> list[Unchecked]:
    """Such as an Immunization, or an order set that contains its orders."""
    return [
        Unchecked(label_of(resource), f"it names a drug, but is not a {ORDER}")
        for resource in (entry["resource"] for entry in entries)
        if resource["resourceType"] not in _ORDER_KINDS and _names_a_drug(resource)
    ]


def _names_a_drug(value: Any) -> bool:
    if isinstance(value, dict):
        return any(key.startswith(("medication", "vaccine")) or _names_a_drug(value[key]) for key in value)
    return isinstance(value, list) and any(map(_names_a_drug, value))


def _draft(order: Json, resources: Resources, screen: Screen) -> Listed:
    own_id = order["id"] if isinstance(order.get("id"), str) else None
    try:
        entry = resources.drug_entry(resources.drug_of(order))
    except InputError:
        entry = DrugEntry()
    return _listed(own_id, entry, screen, order)


def _listed(
    own_id: str | None, entry: DrugEntry, screen: Screen, draft: Json | None = None, is_over: bool = False
) -> Listed:
    meaning, subjects = _identified(entry, screen)
    names = [
        # A coding may say "timolol" where the text says "timolol eye drops", which a direction must fit.
        *sorted(filter(None, entry.names), key=lambda name: not _is_a_product(name)),
        " / ".join(code for code, _ in meaning.codes),
        f"order {own_id or ''}",
    ]
    name = one_line(next(filter(one_line, names)), 200)
    notes = [Unchecked(name, note.why) for one in subjects if (note := one.unchecked)]
    if not subjects and meaning.drop is not Reason.CARRIER:
        notes.append(Unchecked(name, "it names no drug that could be read"))
    return Listed(own_id, name, subjects, tuple(notes), draft, is_over)


def _is_a_product(name: str) -> bool:
    drug = resolve(name)
    return bool(drug.complete and drug.ingredients and drug.form)


@lru_cache(maxsize=2**14)
def _identified(entry: DrugEntry, screen: Screen) -> tuple[Meaning, tuple[Subject, ...]]:
    """A site orders the same products again and again. A new table gives a new `screen`."""
    meaning = DrugMapper("ingredient")(entry)
    subjects = _as_named(entry, screen) or tuple(screen.identify(code) for code, _ in meaning.codes)
    return meaning, subjects + _further(entry, subjects, screen)


def _as_named(entry: DrugEntry, screen: Screen) -> tuple[Subject, ...]:
    """The order as `check` reads its name. A cohort's terms lose a systemic route, and a flush's heparin."""
    route = read_route(entry.route)
    named = (screen.identify(name, route) for name in entry.names if name)
    subject = next((one for one in named if one.drug.complete and not one.is_class), None)
    # With no route in the name, a code may tell that "timolol" is the eye drops.
    if subject is None or (entry.codes and subject.drug.kind is DrugKind.DRUG and not subject.drug.route):
        return ()
    return (subject,)


def _further(entry: DrugEntry, subjects: tuple[Subject, ...], screen: Screen) -> tuple[Subject, ...]:
    """What other names and listed ingredients add: a bag that is named "saline" may list potassium."""
    known = {part.exposure.ingredient for one in subjects for part in one.parts}
    route = read_route(entry.route) or next((one.drug.route for one in subjects), None)
    further = []
    for one in (entry, *additives(entry)):
        drugs = [resolve(text, route) for text in (*one.names, *one.codes) if text]
        if one is not entry and not any(drug.complete for drug in drugs):
            further.append(screen.identify(drugs[0].input, route))  # It says what was not understood.
            known.update(drugs[0].ingredients)
        for drug in drugs:
            added = [name for name in drug.ingredients if name not in known]
            further += [screen.identify(name, drug.route) for name in added]
            known.update(added)
    return tuple(further)


def _allergy_cards(order: Listed, allergies: list[str], screen: Screen) -> Iterator[Card]:
    found = (screen.allergy_alert(screen.allergy(text), one) for text in allergies for one in order.subjects)
    if alerts := worst_first(filter(None, found)):
        yield alert_card(alerts, [order.described], _removals([order]))


def _inner_cards(order: Listed, screen: Screen) -> Iterator[Card]:
    if alerts := worst_first(alert for one in order.subjects for alert in screen.inner_alerts(one)):
        yield alert_card(alerts, [order.described], _removals([order]))


def _pair_cards(order: Listed, others: list[Listed], in_hand: list[Listed], screen: Screen) -> Iterator[Card]:
    for other in others:
        pairs = product(order.subjects, other.subjects)
        alerts: list[Alert] = [alert for pair in pairs for alert in screen.pair_alerts(*pair)]
        if alerts:
            removable = [one for one in (order, other) if one in in_hand]
            yield alert_card(worst_first(alerts), [order.described, other.described], _removals(removable))


def _removals(orders: list[Listed]) -> list[Action]:
    """Only for a draft: an order that was signed before is stopped, not deleted."""
    return [
        Action(
            type="delete",
            description=f"Remove the order for {one.name}",
            resourceId=f"{one.draft['resourceType']}/{one.id}",
        )
        for one in orders
        if one.id and one.draft and listed(one.draft.get("status")) in ([], ["draft"])
    ]
