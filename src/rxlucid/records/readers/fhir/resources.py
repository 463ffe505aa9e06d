"""Taking from each FHIR resource the little that a cohort needs, so that the JSON need not be kept."""

from collections import Counter
from datetime import datetime
from typing import Any, NamedTuple

from rxlucid.core.errors import InputError
from rxlucid.records.readers.fhir import elements
from rxlucid.records.readers.fhir.elements import (
    FOREVER,
    NO_VERSION,
    Coding,
    Json,
    best_coding,
    listed,
    reference_key,
    time_of,
    words,
)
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
COMPONENT = "Observation.component"
_TYPES = ("Patient", "Encounter", "Condition", "Procedure", "Observation", "AllergyIntolerance", *DRUG_TIMES)
_PAST = {"inactive", "remission", "resolved"}
_RANGE = {"low", "high", "text"}
_DEEPEST = 8  # Bundles in Bundles, and mixtures of mixtures.

Reference = tuple[int, str]  # The Bundle that it stands in, and its key.


class Person(NamedTuple):
    sex: str | None
    birth: datetime | None
    identifiers: tuple[tuple[str, str], ...]


class Stay(NamedTuple):
    end: datetime | None
    part_of: Reference | None
    is_emergency: bool
    is_open: bool
    cites: tuple[Reference, ...]  # Its conditions.


class Medicine(NamedTuple):
    entry: DrugEntry
    cited: Reference | None = None
    parts: tuple["Medicine", ...] = ()


class Result(NamedTuple):
    test: Coding
    value: float | None
    unit: str | None
    low: float | None
    high: float | None
    flag: str | None
    comparator: str | None
    range: str | None  # As text, where it has no numbers.


class Record(NamedTuple):
    id: str
    patient: Reference | None
    encounter: Reference | None
    drop: Reason | None
    version: tuple[float, int]
    time: datetime | None = None
    detail: Any = None  # A Person, Stay, Coding, Medicine, Result or DrugEntry, by the type of resource.
    until: datetime | None = None
    in_use: bool = False
    is_order: bool = False
    is_past: bool = False


class Resources:
    def __init__(self) -> None:
        self.records: dict[str, dict[object, Record]] = {kind: {} for kind in (*_TYPES, COMPONENT)}
        self.passed_over: Counter[tuple[str, Reason]] = Counter()
        self.in_bulk: set[str] = set()  # Types that came outside a Bundle, as a whole population's do.
        self.has_more_pages = False
        self.has_failures = False  # The server said that it could not give everything.
        self.replaced: dict[str, Reference] = {}  # For a patient who was merged into another.
        self._targets: dict[Reference, Any] = {}  # An id, or for a Medication a Medicine.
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
        return self._targets.get(reference) or self._targets.get((0, reference[1]))

    def drug_of(self, resource: Json) -> Medicine:
        try:
            both = resource.get("medication") or {}  # R5 joins the two spellings.
            concept = resource.get("medicationCodeableConcept") or both.get("concept")
            medicine = self._medicine(
                concept, resource.get("medicationReference") or both.get("reference"), resource, 0
            )
            return medicine._replace(entry=medicine.entry._replace(route=elements.route_of(resource)))
        except (AttributeError, TypeError, KeyError) as error:
            raise _malformed(ORDER, error) from None

    def drug_entry(self, medicine: Medicine, within: tuple[Reference, ...] = ()) -> DrugEntry:
        """With references followed, once every resource has been read."""
        entry = medicine.entry._replace(parts=tuple(self.drug_entry(part, within) for part in medicine.parts))
        can_follow = medicine.cited not in within and len(within) < _DEEPEST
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
        if depth > _DEEPEST:
            raise InputError(f"Bundles are nested more than {_DEEPEST} deep", fix="Give the inner ones.")
        if isinstance(document, list):
            return sum(self._add(one, None, depth + 1) for one in document)
        kind = document.get("resourceType") if isinstance(document, dict) else None
        if kind is None:
            if isinstance(document, dict) and (
                "subject" in document or "patient" in document or "id" in document
            ):
                raise InputError("a resource has no resourceType", fix="Add it.")
            return 0  # Such as the manifest or log of a bulk export.
        if kind == "Bundle":
            if not self._bundle:
                self._bundle = self._bundles = self._bundles + 1
            self.has_more_pages |= any(
                link.get("relation") == "next" for link in listed(document.get("link"))
            )
            entries = listed(document.get("entry"))
            return 1 + sum(
                self._add(entry.get("resource"), entry.get("fullUrl"), depth + 1) for entry in entries
            )
        kind = kind.strip().replace("MedicationOrder", ORDER)  # Its name in DSTU2.
        try:
            self._take(kind, document, address)
        except (AttributeError, TypeError, KeyError) as error:
            raise _malformed(kind, error) from None
        return 1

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
            self._register(kind, resource, own_id, address, self._medication(resource, resource, 0))
            return
        if kind in ("Patient", "Encounter", "Condition"):
            self._register(kind, resource, own_id, address, own_id)
        statuses = words(resource.get("verificationStatus")) + words(resource.get("status"))
        drop = next(filter(None, map(reason_of, statuses)), None)
        record = Record(
            own_id,
            self._reference(resource.get("subject") or resource.get("patient"), "Patient"),
            self._reference(resource.get("encounter") or resource.get("context"), "Encounter"),
            drop or (Reason.MODIFIED if resource.get("modifierExtension") else None),
            elements.version_of(resource),
        )
        self._store(kind, self._filled(kind, resource, record))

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

    def _filled(self, kind: str, resource: Json, record: Record) -> Record:
        if kind in DRUG_TIMES:
            return self._drug_record(kind, resource, record)
        if kind == "Observation":
            record = record._replace(
                time=time_of(
                    resource, "effectiveDateTime", "effectiveInstant", "effectivePeriod.start", "issued"
                )
            )
            for place, part in enumerate(listed(resource.get("component"))):
                self._store(COMPONENT, record._replace(id=f"{record.id}/{place}", detail=_result(part)))
            return record._replace(detail=_result(resource))
        if kind == "Condition":
            time = time_of(resource, "recordedDate", "assertedDate", "onsetDateTime", "onsetPeriod.start")
            record = record._replace(is_past=not _PAST.isdisjoint(words(resource.get("clinicalStatus"))))
            return record._replace(
                time=time, detail=best_coding(resource.get("code")), until=_lasts_until(resource)
            )
        if kind == "Procedure":
            time = time_of(resource, "performedDateTime", "performedPeriod.start", "occurrenceDateTime")
            return record._replace(time=time, detail=best_coding(resource.get("code")))
        if kind == "Encounter":
            return self._encounter(resource, record)
        if kind == "AllergyIntolerance":
            return _allergy(resource, record)
        identifiers = tuple(
            (str(one.get("system")), str(one["value"]))
            for one in listed(resource.get("identifier"))
            if one.get("value")
        )
        for link in listed(resource.get("link")):
            if link.get("type") == "replaced-by" and (heir := self._reference(link.get("other"), kind)):
                self.replaced[record.id] = heir
        sex = next(iter(words(resource.get("gender"))), None)
        return record._replace(drop=None, detail=Person(sex, time_of(resource, "birthDate"), identifiers))

    def _encounter(self, resource: Json, record: Record) -> Record:
        cited = (one.get("condition") for one in listed(resource.get("diagnosis")))
        stay = Stay(
            end=time_of(resource, "period.end", "actualPeriod.end"),
            part_of=self._reference(resource.get("partOf"), "Encounter"),
            is_emergency="emer" in words(resource.get("class")),
            is_open=resource.get("status") in ("arrived", "triaged", "in-progress", "onleave"),
            cites=tuple(
                filter(None, (self._reference(one, "Condition") for one in cited if isinstance(one, dict)))
            ),
        )
        return record._replace(time=time_of(resource, "period.start", "actualPeriod.start"), detail=stay)

    def _drug_record(self, kind: str, resource: Json, record: Record) -> Record:
        intent, status = (next(iter(words(resource.get(key))), "") for key in ("intent", "status"))
        drop = record.drop
        if (
            resource.get("doNotPerform") in (True, "true") or resource.get("taken") == "n"
        ):  # `taken` is of STU3.
            drop = Reason.CANCELLED
        drop = drop or reason_of(intent)
        # An order that may be running counts for the safety check, even if it is not sure enough for history.
        may_be_running = meaning_of("in use", status) or status == "unknown"
        in_use = may_be_running and drop in (None, Reason.MODIFIED) and kind in (ORDER, "MedicationStatement")
        time = time_of(resource, *DRUG_TIMES[kind]) or time_of(
            resource.get("dispenseRequest") or {}, "validityPeriod.start"
        )
        is_order = kind == ORDER and intent != "plan"
        medicine = self.drug_of(resource)
        if in_use and not (medicine.cited or medicine.parts or medicine.entry.names or medicine.entry.codes):
            # Dropping it would say that the patient takes nothing.
            medicine = Medicine(DrugEntry(("unnamed drug",)))
        return record._replace(time=time, detail=medicine, drop=drop, in_use=bool(in_use), is_order=is_order)

    def _medicine(self, concept: Json | None, reference: Json | None, holder: Json, depth: int) -> Medicine:
        entry = elements.drug_entry(concept or {"text": (reference or {}).get("display")})
        cited = self._reference(reference, "Medication")
        if cited and cited[1].startswith("#") and depth < _DEEPEST:
            for inner in listed(holder.get("contained")):
                if f"#{inner.get('id')}" in (cited[1], f"#{cited[1]}"):
                    found = self._medication(inner, holder, depth + 1)
                    return found._replace(entry=found.entry._replace(names=found.entry.names + entry.names))
        return Medicine(entry, cited)

    def _medication(self, resource: Json, holder: Json, depth: int) -> Medicine:
        parts = tuple(
            self._medicine(part.get("itemCodeableConcept"), part.get("itemReference"), holder, depth)
            for part in listed(resource.get("ingredient"))
            if part.get("isActive") is not False
        )
        return Medicine(elements.drug_entry(resource.get("code"), resource.get("identifier")), None, parts)

    def _reference(self, reference: Json | None, kind: str) -> Reference | None:
        return (self._bundle, key) if (key := reference_key(reference, kind)) else None

    def _register(self, kind: str, resource: Json, own_id: str, address: str | None, target: Any) -> None:
        keys = [f"{kind}/{own_id}", f"urn:uuid:{own_id}", reference_key({"reference": address}, kind)]
        for key in filter(None, (*keys, *elements.identifier_keys(kind, resource.get("identifier")))):
            self._targets[self._bundle, key] = self._targets[0, key] = target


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


def _lasts_until(condition: Json) -> datetime | None:
    """When a condition ends. A billing diagnosis is left "active" for ever, so one needs an onset to last."""
    if ended := time_of(condition, "abatementDateTime", "abatementPeriod.start"):
        return ended
    is_current = not {"active", "recurrence", "relapse"}.isdisjoint(words(condition.get("clinicalStatus")))
    is_of_one_visit = "encounter-diagnosis" in words(condition.get("category"))
    has_onset, has_ended = (
        any(key.startswith(start) for key in condition) for start in ("onset", "abatement")
    )
    return FOREVER if is_current and not has_ended and (has_onset or not is_of_one_visit) else None


def _result(observation: Json) -> Result:
    quantity = observation.get("valueQuantity")
    unit = elements.unit_of(quantity)
    # Other ranges are for treatment targets or for other groups of people.
    ranges = [
        one
        for one in listed(observation.get("referenceRange"))
        if "normal" in (words(one.get("type")) or ["normal"])
    ]
    limits = [ranges[0].get(side) if len(ranges) == 1 else None for side in ("low", "high")]
    if any(elements.unit_of(limit) not in (None, unit) for limit in limits):
        limits = [None, None]
    low, high = map(elements.amount, limits)
    flag = elements.lab_flag(observation.get("interpretation"))
    comparator = str(quantity["comparator"]) if quantity and "comparator" in quantity else None
    text = str(ranges[0]["text"]) if len(ranges) == 1 and ranges[0].keys() & _RANGE == {"text"} else None
    test, value = best_coding(observation.get("code")), elements.amount(quantity)
    return Result(test, value, unit, low, high, flag, comparator, text)


def _allergy(resource: Json, record: Record) -> Record:
    drop = None if record.drop is Reason.MODIFIED else record.drop  # In doubt, an allergy stands.
    if "resolved" in words(resource.get("clinicalStatus")):
        drop = drop or Reason.RESOLVED
    concepts = [resource.get("code") or resource.get("substance")]
    concepts += [reaction.get("substance") for reaction in listed(resource.get("reaction"))]
    found = map(elements.drug_entry, filter(None, concepts))
    entries = tuple(one for one in found if one.names or one.codes) or (DrugEntry(("unnamed allergen",)),)
    return record._replace(drop=drop, detail=entries[0]._replace(parts=entries[1:]))
