"""Taking from each FHIR resource the little that a cohort needs, so that the JSON need not be kept."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import orjson

from rxlucid.core.errors import InputError
from rxlucid.records.readers.fhir import elements
from rxlucid.records.readers.fhir.elements import (
    FOREVER,
    NO_VERSION,
    Json,
    best_coding,
    listed,
    reference_key,
    time_of,
    words,
)
from rxlucid.records.readers.fhir.pages import Listed, Page, page_of
from rxlucid.records.readers.fhir.records import (
    DEEPEST,
    Medicine,
    Person,
    Record,
    Reference,
    Result,
    Stay,
    concept_and_reference,
    medication,
    ordered,
    reference_in,
)
from rxlucid.records.readers.pipeline.builder import PatientList
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry
from rxlucid.records.readers.pipeline.ledger import Reason
from rxlucid.records.readers.pipeline.terms import meaning_of, reason_of

ORDER = "MedicationRequest"
DRUG_TIMES = {
    ORDER: ("authoredOn", "dateWritten", "effectiveDosePeriod.start"),
    "MedicationStatement": ("effectiveDateTime", "effectivePeriod.start", "dateAsserted"),
    "MedicationDispense": ("whenHandedOver", "whenPrepared"),
    "MedicationAdministration": ("effectiveDateTime", "effectivePeriod.start"),
}
LISTS: dict[str, PatientList] = {
    "AllergyIntolerance": "allergies",
    ORDER: "active_medications",
    "MedicationStatement": "active_medications",
}
COMPONENT = "Observation.component"
_TYPES = ("Patient", "Encounter", "Condition", "Procedure", "Observation", "AllergyIntolerance", *DRUG_TIMES)
_PAST = {"inactive", "remission", "resolved"}
_CURRENT = {"active", "recurrence", "relapse"}
_RANGE = {"low", "high", "text"}
_MOST_REMEMBERED = 50_000

T = TypeVar("T")


class Resources:
    def __init__(self) -> None:
        self.records: dict[str, dict[object, Record]] = {kind: {} for kind in (*_TYPES, COMPONENT)}
        self.passed_over: Counter[tuple[str, Reason]] = Counter()
        self.in_bulk: set[str] = set()  # Types that came outside a Bundle, as a whole population's do.
        self.pages: list[Page] = []
        self.has_failures = False  # The server said that it could not give everything.
        self.replaced: dict[str, Reference] = {}  # For a patient who was merged into another.
        self._targets: dict[int, dict[str, Any]] = defaultdict(
            dict
        )  # An id or a Medicine, by Bundle and key.
        self._listed: list[Listed] = []  # The allergies and drugs of the Bundle in hand.
        self._remembered: dict[tuple[object, str], Any] = {}
        self._bundle = self._bundles = self._unnamed = 0

    def add(self, document: Any) -> int:
        """Take a resource, a Bundle or a list of them, and give the number of resources."""
        try:
            return self._add(document, None, 0)
        except (AttributeError, TypeError, KeyError) as error:
            raise _malformed("Bundle", error) from None
        finally:
            self._bundle = 0

    def target(self, reference: Reference | None) -> Any:
        """What a reference leads to: in its own Bundle first, since ids such as "1" recur in others."""
        if reference is None:
            return None
        bundle, key = reference
        return self._targets[bundle].get(key) or self._targets[0].get(key)

    def drug_of(self, resource: Json) -> Medicine:
        try:
            concept, reference = concept_and_reference(resource, "medication")
            # What a reference leads to depends on where it stands.
            around = (self._bundle, resource.get("contained")) if reference else (0, None)
            return self._once(ordered, concept, reference, elements.routes_of(resource), *around)
        except (AttributeError, TypeError, KeyError) as error:
            raise _malformed(ORDER, error) from None

    def drug_entry(self, medicine: Medicine, within: tuple[Reference, ...] = ()) -> DrugEntry:
        """With references followed, once every resource has been read."""
        entry = medicine.entry._replace(parts=tuple(self.drug_entry(part, within) for part in medicine.parts))
        can_follow = medicine.cited not in within and len(within) < DEEPEST
        if medicine.cited and can_follow and isinstance(found := self.target(medicine.cited), Medicine):
            cited = self.drug_entry(found, (*within, medicine.cited))
            entry = cited._replace(
                names=cited.names + entry.names, codes=cited.codes + entry.codes, route=entry.route
            )
        if medicine.cited and not (entry.names or entry.codes or entry.parts):
            # It was ordered, so it stays in sight as a drug that nobody could check.
            return entry._replace(codes=(f"fhir:{medicine.cited[1]}"[:200],))
        return entry

    def _add(self, document: Any, address: str | None, depth: int) -> int:
        if depth > DEEPEST:
            raise InputError(f"Bundles are nested more than {DEEPEST} deep", fix="Give the inner ones.")
        kind = document.get("resourceType") if isinstance(document, dict) else None
        if kind is None:
            if isinstance(document, list):
                return sum(self._add(one, None, depth + 1) for one in document)
            if isinstance(document, dict) and (
                "subject" in document or "patient" in document or "id" in document
            ):
                raise InputError("a resource has no resourceType", fix="Add it.")
            return 0  # Such as the manifest or log of a bulk export.
        if kind == "Bundle":
            if not self._bundle:
                self._bundle = self._bundles = self._bundles + 1
            entries, outer, self._listed = listed(document.get("entry")), self._listed, []
            count = sum(self._add(one.get("resource"), one.get("fullUrl"), depth + 1) for one in entries)
            if "link" in document or "total" in document or document.get("type") == "searchset":
                self.pages.append(page_of(document, self._listed))
            self._listed = outer
            return 1 + count
        kind = kind.strip().replace("MedicationOrder", ORDER)  # Its name in DSTU2.
        try:
            self._take(kind, document, address)
        except (AttributeError, TypeError, KeyError) as error:
            raise _malformed(kind, error) from None
        return 1

    def _once(self, read: Callable[..., T], *parts: Any) -> T:
        """An export repeats its codes and statuses, so each spelling of these elements is read once."""
        key = read, orjson.dumps(parts, repr).decode()
        if key not in self._remembered:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = read(*parts)
        found: T = self._remembered[key]
        return found

    def _take(self, kind: str, resource: Json, address: str | None) -> None:
        if kind != "Medication" and kind not in _TYPES:
            if kind.lower().rstrip(".") in map(str.lower, _TYPES):
                raise InputError(f"resourceType is {kind!r}", fix="Spell it as FHIR does.")
            if kind == "OperationOutcome":
                severities = {issue.get("severity") for issue in listed(resource.get("issue"))}
                self.has_failures |= not severities.isdisjoint(("error", "fatal"))
            self.passed_over[kind[:60], Reason.NOT_USED] += 1
            return
        if not self._bundle:
            self.in_bulk.add(kind)
        own_id = str(resource.get("id") or "").strip()
        if not own_id:
            self._unnamed += 1
            own_id = address[9:] if address and address.startswith("urn:uuid:") else f"{kind}-{self._unnamed}"
        if kind == "Medication":
            medicine = medication(resource, self._bundle, resource.get("contained"), 0)
            self._register(kind, resource, own_id, address, medicine)
            return
        if kind in ("Patient", "Encounter", "Condition"):
            self._register(kind, resource, own_id, address, own_id)
        drop = self._once(_refusal, resource.get("verificationStatus"), resource.get("status"))
        record = Record(
            own_id,
            reference_in(resource.get("subject") or resource.get("patient"), "Patient", self._bundle),
            reference_in(resource.get("encounter") or resource.get("context"), "Encounter", self._bundle),
            drop or (Reason.MODIFIED if resource.get("modifierExtension") else None),
            elements.version_of(resource),
        )
        self._fill(record, kind, resource)
        self._store(kind, record)
        if self._bundle and kind in LISTS:
            self._listed.append((kind, record.patient))

    def _store(self, kind: str, record: Record) -> None:
        """Of two versions of a resource, the later one stands."""
        key = record.id if kind == "Patient" else (record.id, record.patient and record.patient[1])
        if (other := self.records[kind].get(key)) is not None:
            if kind == "Patient" and _are_two_people(record, other):
                cause = f"two patients with other birth dates have the id {record.id[:64]!r}"
                raise InputError(cause, fix="Give each an id of their own, or import them apart.")
            self.passed_over[kind, Reason.REPEATED] += 1
            if other.version > record.version:
                return
        self.records[kind][key] = record

    def _fill(self, record: Record, kind: str, resource: Json) -> None:
        if kind in DRUG_TIMES:
            self._fill_drug(record, kind, resource)
        elif kind == "Observation":
            record.time = time_of(
                resource, "effectiveDateTime", "effectiveInstant", "effectivePeriod.start", "issued"
            )
            for place, part in enumerate(listed(resource.get("component"))):
                self._store(COMPONENT, replace(record, id=f"{record.id}/{place}", detail=self._result(part)))
            record.detail = self._result(resource)
        elif kind == "Condition":
            record.time = time_of(
                resource, "recordedDate", "assertedDate", "onsetDateTime", "onsetPeriod.start"
            )
            record.detail = self._once(best_coding, resource.get("code"))
            record.is_past, is_current = self._once(_past_and_current, resource.get("clinicalStatus"))
            record.until = time_of(resource, "abatementDateTime", "abatementPeriod.start")
            if is_current and not record.until and self._is_lasting(resource):
                record.until = FOREVER
        elif kind == "Procedure":
            record.time = time_of(
                resource, "performedDateTime", "performedPeriod.start", "occurrenceDateTime"
            )
            record.detail = self._once(best_coding, resource.get("code"))
        elif kind == "Encounter":
            record.detail = self._stay(resource)
            record.time = time_of(resource, "period.start", "actualPeriod.start")
        elif kind == "AllergyIntolerance":
            _fill_allergy(record, resource)
        else:
            self._fill_patient(record, resource)

    def _fill_patient(self, record: Record, resource: Json) -> None:
        identifiers = tuple(
            (str(one.get("system")), str(one["value"]))
            for one in listed(resource.get("identifier"))
            if one.get("value")
        )
        for link in listed(resource.get("link")):
            is_merged = link.get("type") == "replaced-by"
            if is_merged and (heir := reference_in(link.get("other"), "Patient", self._bundle)):
                self.replaced[record.id] = heir
        sex = next(iter(words(resource.get("gender"))), None)
        record.drop, record.detail = None, Person(sex, time_of(resource, "birthDate"), identifiers)

    def _stay(self, resource: Json) -> Stay:
        cited = (one.get("condition") for one in listed(resource.get("diagnosis")))
        cites = [reference_in(one, "Condition", self._bundle) for one in cited if isinstance(one, dict)]
        return Stay(
            end=time_of(resource, "period.end", "actualPeriod.end"),
            part_of=reference_in(resource.get("partOf"), "Encounter", self._bundle),
            is_emergency="emer" in self._once(words, resource.get("class")),
            is_open=resource.get("status") in ("arrived", "triaged", "in-progress", "onleave"),
            cites=tuple(filter(None, cites)),
        )

    def _fill_drug(self, record: Record, kind: str, resource: Json) -> None:
        is_plan, refusal, may_be_running = self._once(
            _standing, resource.get("intent"), resource.get("status")
        )
        # `taken` is of STU3.
        is_cancelled = resource.get("doNotPerform") in (True, "true") or resource.get("taken") == "n"
        record.drop = Reason.CANCELLED if is_cancelled else record.drop or refusal
        # An order that may be running counts for the safety check, even if it is not sure enough for history.
        record.in_use = (
            may_be_running
            and record.drop in (None, Reason.MODIFIED)
            and kind in (ORDER, "MedicationStatement")
        )
        record.time = time_of(resource, *DRUG_TIMES[kind]) or time_of(
            resource.get("dispenseRequest") or {}, "validityPeriod.start"
        )
        record.is_order = kind == ORDER and not is_plan
        record.detail = drug = self.drug_of(resource)
        if record.in_use and not (drug.cited or drug.parts or drug.entry.names or drug.entry.codes):
            # Dropping it would say that the patient takes nothing.
            record.detail = Medicine(DrugEntry(("unnamed drug",)))

    def _is_lasting(self, condition: Json) -> bool:
        """A billing diagnosis is left "active" for ever, so one needs an onset to last."""
        if any(key.startswith("abatement") for key in condition):
            return False
        is_of_one_visit = "encounter-diagnosis" in self._once(words, condition.get("category"))
        return not is_of_one_visit or any(key.startswith("onset") for key in condition)

    def _result(self, observation: Json) -> Result:
        quantity = observation.get("valueQuantity")
        unit = elements.unit_of(quantity)
        low, high, text = self._once(_normal_range, observation.get("referenceRange"), unit)
        flag = self._once(elements.lab_flag, observation.get("interpretation"))
        test, value = self._once(best_coding, observation.get("code")), elements.amount(quantity)
        return Result(test, value, unit, low, high, flag, elements.comparator_of(quantity), text)

    def _register(self, kind: str, resource: Json, own_id: str, address: str | None, target: Any) -> None:
        keys = [f"{kind}/{own_id}", f"urn:uuid:{own_id}"]
        if address is not None and (key := reference_key({"reference": address}, kind)):
            keys.append(key)
        if "identifier" in resource:
            keys += elements.identifier_keys(kind, resource["identifier"])
        in_its_bundle, anywhere = self._targets[self._bundle], self._targets[0]
        for key in keys:
            in_its_bundle[key] = anywhere[key] = target


def _malformed(kind: str, error: Exception) -> InputError:
    return InputError(
        f"a {kind} has an element of the wrong shape ({error})", fix="Check it against FHIR R4."
    )


def _are_two_people(one: Record, other: Record) -> bool:
    """And not two versions of one, whose birth date was put right."""
    births = {one.detail.birth, other.detail.birth} - {None}
    is_revised = NO_VERSION not in (one.version, other.version) and one.version != other.version
    identifiers = set(one.detail.identifiers), set(other.detail.identifiers)
    is_linked = identifiers[0] & identifiers[1] if all(identifiers) else is_revised
    return len(births) > 1 and not is_linked


def _refusal(verification: Any, status: Any) -> Reason | None:
    return next(filter(None, map(reason_of, words(verification) + words(status))), None)


def _past_and_current(clinical_status: Any) -> tuple[bool, bool]:
    said = words(clinical_status)
    return not _PAST.isdisjoint(said), not _CURRENT.isdisjoint(said)


def _standing(intent: Any, status: Any) -> tuple[bool, Reason | None, bool]:
    """Whether a drug is only a plan, why its intent makes it no fact, and whether it may be running."""
    intent, status = (next(iter(words(element)), "") for element in (intent, status))
    return intent == "plan", reason_of(intent), bool(meaning_of("in use", status)) or status == "unknown"


def _normal_range(stated: Any, unit: str | None) -> tuple[float | None, float | None, str | None]:
    """Its limits, and its text where it has no numbers."""
    # Other ranges are for treatment targets or for other groups of people.
    ranges = [one for one in listed(stated) if "normal" in (words(one.get("type")) or ["normal"])]
    limits = [ranges[0].get(side) if len(ranges) == 1 else None for side in ("low", "high")]
    if any(elements.unit_of(limit) not in (None, unit) for limit in limits):
        limits = [None, None]
    low, high = map(elements.amount, limits)
    text = str(ranges[0]["text"]) if len(ranges) == 1 and ranges[0].keys() & _RANGE == {"text"} else None
    return low, high, text


def _allergen(concept: Json) -> DrugEntry:
    entry = elements.drug_entry(concept)
    return entry._replace(names=(*entry.names, *elements.allergy_codes(concept)))


def _fill_allergy(record: Record, resource: Json) -> None:
    drop = None if record.drop is Reason.MODIFIED else record.drop  # In doubt, an allergy stands.
    if "resolved" in words(resource.get("clinicalStatus")):
        drop = drop or Reason.RESOLVED
    concepts = [resource.get("code") or resource.get("substance")]
    concepts += [reaction.get("substance") for reaction in listed(resource.get("reaction"))]
    found = map(_allergen, filter(None, concepts))
    entries = tuple(one for one in found if one.names or one.codes) or (DrugEntry(("unnamed allergen",)),)
    record.drop, record.detail = drop, entries[0]._replace(parts=entries[1:])
