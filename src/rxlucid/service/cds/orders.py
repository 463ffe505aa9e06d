"""order-select and order-sign: the orders in hand against each other, the active drugs and the allergies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from rxlucid.core.errors import InputError
from rxlucid.drugs.alerts import MOST_DRUGS, Alert, Unchecked
from rxlucid.drugs.screen import Screen, worst_first
from rxlucid.drugs.subjects import Subject
from rxlucid.records.readers.fhir.elements import listed, reference_key, words
from rxlucid.records.readers.fhir.resources import DRUG_TIMES, ORDER, Resources
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry, DrugMapper, map_allergy
from rxlucid.records.readers.pipeline.ledger import Reason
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
    ingredients: tuple[Subject, ...]
    unchecked: tuple[Unchecked, ...]
    draft: Json | None = None

    @property
    def described(self) -> str:
        return f"{'Being ordered' if self.draft else 'Active'}: {self.name}"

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
    drafts, in_hand = [], []
    for entry in orders:
        order = entry["resource"]
        # While an order is being chosen, it may have no drug yet.
        if _is_to_be_taken(order) and (is_signing or any(key.startswith("medication") for key in order)):
            drafts.append(_draft(order, resources, screen))
            if not isinstance(context, SelectingContext) or _is_selected(entry, context.selections):
                in_hand.append(drafts[-1])
    absent = _absent_selections(context, entries)
    if not in_hand:
        return not_checked_card(absent)

    # An order that is signed again, changed or stopped is on the active list too; its draft stands for it.
    redrafted = {str(entry["resource"].get("id")) for entry in orders}
    active = [
        _listed(record.id, resources.drug_entry(record.detail), screen)
        for kind in DRUG_TIMES
        for record in resources.records[kind].values()
        if record.in_use and not (kind == ORDER and record.id in redrafted)
    ]
    allergies = _allergies(resources)
    limits.limit_pairs([sum(len(one.ingredients) for one in (*drafts, *active)) + len(allergies)])
    unchecked += [
        *absent,
        *chart.unchecked(),
        *(note for one in (*drafts, *active) for note in one.unchecked),
    ]
    unchecked += [note for text in allergies if (note := screen.allergy(text).unchecked)]

    others = [
        *(one for one in drafts if one not in in_hand),
        *{one.ingredients: one for one in active}.values(),
    ]
    cards: list[Card] = []
    for place, order in enumerate(in_hand):
        cards += _allergy_cards(order, allergies, screen)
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
    meaning = DrugMapper("ingredient")(entry)
    ingredients = tuple(screen.identify(code) for code, _ in meaning.codes)
    names = [
        *filter(None, entry.names),
        " / ".join(code for code, _ in meaning.codes),
        f"order {own_id or ''}",
    ]
    name = one_line(next(filter(one_line, names)), 200)
    notes = [Unchecked(name, note.why) for one in ingredients if (note := one.unchecked)]
    if not ingredients and meaning.drop is not Reason.CARRIER:
        notes.append(Unchecked(name, "it names no drug that could be read"))
    return Listed(own_id, name, ingredients, tuple(notes), draft)


def _allergies(resources: Resources) -> list[str]:
    texts = []
    for record in resources.records["AllergyIntolerance"].values():
        if record.drop is None:
            meaning = map_allergy(record.detail)
            texts += [code for code, _ in meaning.codes] + ["unnamed allergen"] * (
                meaning.drop is Reason.NO_CODE
            )
    return list(dict.fromkeys(texts))


def _allergy_cards(order: Listed, allergies: list[str], screen: Screen) -> Iterator[Card]:
    found = (
        screen.allergy_alert(screen.allergy(text), one) for text in allergies for one in order.ingredients
    )
    if alerts := worst_first(filter(None, found)):
        yield alert_card(alerts, [order.described], _removals([order]))


def _pair_cards(order: Listed, others: list[Listed], in_hand: list[Listed], screen: Screen) -> Iterator[Card]:
    for other in others:
        pairs = product(order.ingredients, other.ingredients)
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
