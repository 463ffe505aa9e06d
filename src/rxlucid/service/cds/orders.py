"""order-select and order-sign: the orders in hand against each other, the active drugs and the allergies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from rxlucid.core.errors import InputError
from rxlucid.drugs.alerts import MOST_DRUGS, Alert, Unchecked
from rxlucid.drugs.allergy_text import Allergen
from rxlucid.drugs.drug import DrugKind
from rxlucid.drugs.names import resolve
from rxlucid.drugs.screen import Screen, worst_first
from rxlucid.drugs.subjects import Part, Subject
from rxlucid.records.readers.fhir.elements import listed, reference_key, words
from rxlucid.records.readers.fhir.resources import DRUG_TIMES, ORDER, Resources
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry, DrugMapper, map_allergy, read_route
from rxlucid.records.readers.pipeline.ledger import Reason
from rxlucid.records.readers.pipeline.meanings import Meaning
from rxlucid.service import limits
from rxlucid.service.cds.calls import SelectingContext, SigningContext
from rxlucid.service.cds.cards import Action, Card, alert_card, not_checked_card, one_line
from rxlucid.service.cds.chart import Chart, Json, entries_of, is_of_another
from rxlucid.service.cds.fhir_access import UnreadError
from rxlucid.service.cds.instructions import direction_card

_ORDER_KINDS = (ORDER, "MedicationOrder")  # The second is its name in DSTU2.
_NOT_TO_BE_TAKEN = {"cancelled", "completed", "entered-in-error", "stopped"}


@dataclass(frozen=True, eq=False)
class Listed:
    """A drug in hand or on the active list."""

    id: str | None
    name: str
    subjects: tuple[Subject, ...]  # The order as it is named, or else each ingredient that its codes give.
    unchecked: tuple[Unchecked, ...]
    draft: Json | None = None

    @property
    def parts(self) -> frozenset[Part]:
        return frozenset(part for subject in self.subjects for part in subject.parts)

    @property
    def ingredients(self) -> set[str]:
        return {part.exposure.ingredient for part in self.parts}

    @property
    def described(self) -> str:
        return f"{'Being ordered' if self.draft else 'Active'}: {self.name}"

    def is_redrafted_in(self, drafts: "Mapping[str | None, Listed]") -> bool:
        """A client may number its drafts from 1, so a draft of another drug does not stand for this order."""
        draft = drafts.get(self.id)
        return draft is not None and not (draft.parts and draft.ingredients.isdisjoint(self.ingredients))

    def replaces(self, other: "Listed") -> bool:
        prior = (self.draft or {}).get("priorPrescription")
        return isinstance(prior, dict) and reference_key(prior, ORDER) == f"{ORDER}/{other.id}"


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
    resources, unchecked = _read_leniently([*entries, *chart.bundle(*chart.entries)["entry"]], len(entries))
    orders = [entry for entry in entries if entry["resource"]["resourceType"] in _ORDER_KINDS]
    drafts, in_hand, redrafted = [], [], {}
    for entry in orders:
        order = entry["resource"]
        draft = _draft(order, resources, screen)
        redrafted[draft.id] = draft
        # While an order is being chosen, it may have no drug yet.
        if _is_to_be_taken(order) and (is_signing or any(key.startswith("medication") for key in order)):
            drafts.append(draft)
            if not isinstance(context, SelectingContext) or _is_selected(entry, context.selections):
                in_hand.append(draft)
    absent = _absent_selections(context, entries)
    if not in_hand:
        return not_checked_card(absent)

    # An order that is signed again, changed or stopped is on the active list too; its draft stands for it.
    on_record = [
        (kind, _listed(record.id, resources.drug_entry(record.detail), screen))
        for kind in DRUG_TIMES
        for record in resources.records[kind].values()
        if record.in_use
    ]
    active = [one for kind, one in on_record if not (kind == ORDER and one.is_redrafted_in(redrafted))]
    allergies = _allergies(resources, screen)
    limits.limit_pairs([sum(len(one.parts) for one in (*drafts, *active)) + len(allergies)])
    unchecked += [
        *absent,
        *chart.unchecked(),
        *(note for one in (*drafts, *active) for note in one.unchecked),
    ]
    unchecked += [note for text in allergies if (note := screen.allergy(text).unchecked)]

    others = [
        *(one for one in drafts if one not in in_hand),
        *{one.parts: one for one in active}.values(),
    ]
    cards: list[Card] = []
    for place, order in enumerate(in_hand):
        cards += _allergy_cards(order, allergies, screen)
        cards += _inner_cards(order, screen)
        cards += _pair_cards(order, [*in_hand[:place], *others], in_hand, screen)
        cards += direction_card(order.draft or {}, order.name, locale, is_signing)
    return cards + not_checked_card(unchecked)


def _read_leniently(entries: list[Json], draft_count: int) -> tuple[Resources, list[Unchecked]]:
    """One malformed record is reported, and does not stop the check against the others."""
    resources, unread = Resources(), []
    for place, entry in enumerate(entries):
        kind = entry["resource"]["resourceType"]
        if place >= draft_count or kind == "Medication":
            try:
                resources.add({"resourceType": "Bundle", "entry": [entry]})
            except InputError as error:
                unread.append(Unchecked(f"{kind}/{entry['resource'].get('id', '')}", error.cause))
    return resources, unread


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


def _absent_selections(context: SigningContext, entries: list[Json]) -> list[Unchecked]:
    selections = context.selections if isinstance(context, SelectingContext) else []
    limits.at_most(MOST_DRUGS, len(selections), "selections")
    return [
        Unchecked(one, "it is selected, but is not among the draft orders")
        for one in selections
        if one.strip() and not any(_is_selected(entry, [one]) for entry in entries)
    ]


def _draft(order: Json, resources: Resources, screen: Screen) -> Listed:
    own_id = order["id"] if isinstance(order.get("id"), str) else None
    try:
        entry = resources.drug_entry(resources.drug_of(order))
    except InputError:
        entry = DrugEntry()
    return _listed(own_id, entry, screen, order)


def _listed(own_id: str | None, entry: DrugEntry, screen: Screen, draft: Json | None = None) -> Listed:
    meaning, subjects = _identified(entry, screen)
    names = [
        *filter(None, entry.names),
        " / ".join(code for code, _ in meaning.codes),
        f"order {own_id or ''}",
    ]
    name = one_line(next(filter(one_line, names)), 200)
    notes = [Unchecked(name, note.why) for one in subjects if (note := one.unchecked)]
    if not subjects and meaning.drop is not Reason.CARRIER:
        notes.append(Unchecked(name, "it names no drug that could be read"))
    return Listed(own_id, name, subjects, tuple(notes), draft)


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
    for one in (entry, *entry.parts):
        for text in filter(None, (*one.names, *one.codes)):
            drug = resolve(text, route)
            if drug.complete and drug.kind is DrugKind.DRUG:
                added = [name for name in drug.ingredients if name not in known]
                further += [screen.identify(name, drug.route) for name in added]
                known.update(added)
    return tuple(further)


def _allergies(resources: Resources, screen: Screen) -> list[str]:
    entries = [
        record.detail for record in resources.records["AllergyIntolerance"].values() if not record.drop
    ]
    # The parts are the substances of an allergy's reactions.
    concepts = (one for entry in entries for one in (entry._replace(parts=()), *entry.parts))
    return list(dict.fromkeys(text for one in concepts for text in _allergy_texts(one, screen)))


def _allergy_texts(concept: DrugEntry, screen: Screen) -> list[str]:
    """What the importer makes of it, and each name in which `check` finds a further allergen."""
    meaning = map_allergy(concept)
    if not meaning.codes:
        return ["unnamed allergen"] * (meaning.drop is Reason.NO_CODE)
    texts, covered = [], set[Allergen]()
    for text in (*(code for code, _ in meaning.codes), *filter(None, concept.names)):
        if not covered.issuperset(allergens := screen.allergy(text).allergens):
            texts.append(text)
            covered.update(allergens)
    return texts or [code for code, _ in meaning.codes]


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
        if order.replaces(other) and order.ingredients == other.ingredients:
            continue  # A renewal.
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
