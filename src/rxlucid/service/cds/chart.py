"""A patient's chart from prefetch and the FHIR server, with a record of what could not be had."""

import asyncio
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rxlucid.core.errors import InputError
from rxlucid.drugs.alerts import Unchecked
from rxlucid.records.readers.fhir.elements import reference_key
from rxlucid.records.readers.fhir.pages import count_matches, is_match, reports_failure
from rxlucid.records.readers.fhir.resources import ORDER, Resources
from rxlucid.service.cds.calls import Call
from rxlucid.service.cds.fhir_access import FhirAccess, UnreadError

Json = dict[str, Any]

FETCH_SECONDS = 4.0
MOST_PAGES, MOST_MEDICATIONS = 50, 200
PATIENT_TOKEN = "{{context.patientId}}"
_MEDICATION = re.compile(r"(?:^|/)(Medication/[\w.-]+)(?:/_history/[\w.-]+)?$", re.ASCII)
_MIXTURE_DEPTH = 3
_ALSO_FOUND = ("OperationOutcome", "Medication", "MedicationOrder", "MedicationStatement")
_DRUG_KINDS = (ORDER, "MedicationOrder", "MedicationStatement")
_STATUSES = {  # Of an order or a statement in FHIR, but for "unknown".
    *("active", "cancelled", "completed", "draft", "ended", "entered-in-error"),
    *("intended", "not-taken", "on-hold", "stopped"),
}


class Need(NamedTuple):
    kind: str
    name: str  # For a card.
    narrowed: str = ""

    @property
    def template(self) -> str:
        if self.kind == "Patient":
            return f"Patient/{PATIENT_TOKEN}"
        return f"{self.kind}?patient={PATIENT_TOKEN}{self.narrowed}"


FOR_ORDERS = {
    "medications": Need(ORDER, "active drugs", "&status=active,on-hold,unknown"),
    "allergies": Need("AllergyIntolerance", "allergies"),
    "conditions": Need("Condition", "allergies among the diagnoses"),
}
FOR_RECOMMENDING = {
    "patient": Need("Patient", "age and sex"),
    "encounters": Need("Encounter", "earlier visits"),
    "conditions": Need("Condition", "diagnoses"),
    "procedures": Need("Procedure", "procedures"),
    "medications": Need(ORDER, "active drugs"),
    "allergies": FOR_ORDERS["allergies"],
}
LABS = {"labs": Need("Observation", "lab results", "&category=laboratory")}


@dataclass
class Chart:
    patient_id: str
    needs: Mapping[str, Need]
    entries: dict[str, list[Json]] = field(default_factory=dict)  # Bundle entries, by prefetch key.
    gaps: dict[str, str] = field(default_factory=dict)  # Why a key's data is missing, or not whole.
    medications: list[Json] = field(default_factory=list)  # Those that orders cite and we fetched.

    def bundle(self, *keys: str) -> Json:
        entries = list(_told_apart(entry for key in keys for entry in self.entries[key]))
        return {"resourceType": "Bundle", "entry": entries + [{"resource": one} for one in self.medications]}

    @property
    def whole_kinds(self) -> list[str]:
        return [need.kind for key, need in self.needs.items() if key not in self.gaps]

    def unchecked(self) -> list[Unchecked]:
        return [
            Unchecked(self.needs[key].name, f"{'not all' if self.entries[key] else 'none'} were read: {why}")
            for key, why in sorted(self.gaps.items())
        ]


def _told_apart(entries: Iterable[Json]) -> Iterator[Json]:
    """A search gives one version of a record, so another drug or allergy with its id must not replace it."""
    first: dict[tuple[str, str], Json] = {}
    for entry in entries:
        resource, kind = entry["resource"], entry["resource"]["resourceType"]
        is_listed = kind in (*_DRUG_KINDS, "AllergyIntolerance")
        if is_listed and first.setdefault((kind, str(resource.get("id"))), resource) != resource:
            yield {"resource": resource | {"id": None}}
        else:
            yield entry


def order_needs(call: Call, servers: list[str]) -> dict[str, Need]:
    """Diagnoses are searched for only where the client leaves all of the fetching to us."""
    is_ours = not call.prefetch and (call.fhirServer or "").rstrip("/") in servers
    has_conditions = is_ours or "conditions" in (call.prefetch or {})
    return {key: need for key, need in FOR_ORDERS.items() if key != "conditions" or has_conditions}


def entries_of(bundle: Json) -> list[Json]:
    """A Bundle's entries, each with a resource that states its type."""
    entries = bundle.get("entry") or []
    if bundle.get("resourceType") != "Bundle" or not isinstance(entries, list):
        raise UnreadError("what came is not a Bundle")
    for entry in entries:
        resource = entry.get("resource") if isinstance(entry, dict) else None
        if not isinstance(resource, dict) or not isinstance(resource.get("resourceType"), str):
            raise UnreadError("an entry holds no resource")
    return entries


def read_leniently(entries: Iterable[Json]) -> tuple[Resources, list[Unchecked]]:
    """One malformed record is reported, and does not stop the check against the others."""
    resources, unread = Resources(), []
    for entry in entries:
        try:
            resources.add({"resourceType": "Bundle", "entry": [entry]})
        except InputError as error:
            unread.append(Unchecked(label_of(entry["resource"]), error.cause))
    return resources, unread


def label_of(resource: Json) -> str:
    return f"{resource['resourceType']}/{resource.get('id') or ''}".rstrip("/")


def is_of_another(resource: Json, patient_id: str) -> bool:
    if resource["resourceType"] == "Patient":
        return str(resource.get("id", patient_id)) != patient_id
    try:
        key = reference_key(resource.get("subject") or resource.get("patient"), "Patient") or ""
    except (AttributeError, TypeError):
        return False
    return key.startswith("Patient/") and key != f"Patient/{patient_id}"


async def gather_chart(
    call: Call, patient_id: str, needs: Mapping[str, Need], servers: list[str], drafts: Iterable[Json] = ()
) -> Chart:
    chart, access = Chart(patient_id, needs), FhirAccess(call, servers)
    chart.entries = {key: [] for key in needs}
    chart.gaps = dict.fromkeys(needs, f"the FHIR server took over {FETCH_SECONDS:g} seconds")

    async def fill(key: str) -> None:
        try:
            await _fill(chart, key, call.prefetch or {}, access)
            del chart.gaps[key]
        except UnreadError as error:
            chart.gaps[key] = str(error)
        except (AttributeError, TypeError):
            chart.gaps[key] = "what came is not valid FHIR"
        if key == "medications":
            await _fetch_medications(chart, [*chart.entries[key], *drafts], access)

    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(FETCH_SECONDS), asyncio.TaskGroup() as group:
                for key in needs:
                    group.create_task(fill(key))
    finally:
        await access.close()
    return chart


async def _fill(chart: Chart, key: str, prefetch: Mapping[str, Json | None], access: FhirAccess) -> None:
    """A null says that the client looked and found none. An absent key, or an error, says nothing."""
    need = chart.needs[key]
    if key in prefetch and prefetch[key] is None:
        return None
    why = "it was not prefetched"
    if (given := prefetch.get(key)) is not None:
        try:
            return await _read_pages(chart, key, given, access)
        except UnreadError as error:
            why = str(error)
    try:
        first = await access.get(need.template.replace(PATIENT_TOKEN, chart.patient_id))
    except UnreadError as error:
        raise UnreadError(why if why == str(error) else f"{why}, and {error}") from None
    return await _read_pages(chart, key, first, access)


async def _read_pages(chart: Chart, key: str, page: Json, access: FhirAccess) -> None:
    """What was read before a failure stays in the chart, since it can still raise alerts."""
    kind, matches, total = chart.needs[key].kind, 0, page.get("total")
    if page.get("resourceType") == "OperationOutcome":
        raise UnreadError("the client's own search failed")
    if page.get("resourceType") == kind:
        page = {"resourceType": "Bundle", "entry": [{"resource": page}]}
    for _ in range(MOST_PAGES):
        entries = entries_of(page)
        resources = [entry["resource"] for entry in entries]
        if any(is_of_another(one, chart.patient_id) for one in resources):
            raise UnreadError("what came is about another patient")
        chart.entries[key] += [_of_patient(entry, chart.patient_id) for entry in entries]
        if any(map(reports_failure, resources)):
            raise UnreadError("the server reports that its search was not complete")
        found = [entry["resource"]["resourceType"] for entry in entries if is_match(entry)]
        if any(one not in (kind, "Patient", *_ALSO_FOUND) for one in found):
            raise UnreadError(f"what came is not a search for {kind}")
        matches += count_matches(entries)
        onward = [link.get("url") for link in page.get("link") or () if link.get("relation") == "next"]
        if not onward:
            if isinstance(total, int) and total > matches:
                raise UnreadError(f"only {matches} of {total} records came")
            return
        try:
            page = await access.get(onward[0] or "")
        except UnreadError as error:
            raise UnreadError(f"a further page was not read ({error})") from None
    raise UnreadError(f"there are over {MOST_PAGES} pages")


def _of_patient(entry: Json, patient_id: str) -> Json:
    """The search was for this patient, so a record that names them another way, or not at all, is theirs."""
    is_patient = entry["resource"]["resourceType"] == "Patient"
    owner: Json = {"id": patient_id} if is_patient else {"subject": {"reference": f"Patient/{patient_id}"}}
    status = entry["resource"].get("status") or ""
    is_unclear = isinstance(status, str) and status.strip().lower() not in _STATUSES
    if entry["resource"]["resourceType"] in _DRUG_KINDS and is_unclear:
        owner["status"] = "unknown"  # It may be active.
    return entry | {"resource": entry["resource"] | owner}


async def _fetch_medications(chart: Chart, entries: list[Json], access: FhirAccess) -> None:
    """An order whose Medication cannot be had is later reported as a drug that was not identified."""
    resources = [entry["resource"] for entry in entries]
    seen = {f"Medication/{one.get('id')}" for one in resources if one["resourceType"] == "Medication"}

    async def fetch(key: str, address: str) -> None:
        with suppress(UnreadError):
            if (found := await access.get(address)).get("resourceType") == "Medication":
                chart.medications.append(found | {"id": key.partition("/")[2]})

    for _ in range(_MIXTURE_DEPTH):
        wanted = [(key, address) for key, address in dict(_cited(resources)).items() if key not in seen]
        wanted = wanted[: max(0, MOST_MEDICATIONS - len(chart.medications))]
        seen.update(key for key, _ in wanted)
        before = len(chart.medications)
        await asyncio.gather(*(fetch(*one) for one in wanted))
        resources = chart.medications[before:]


def _cited(value: Any) -> Iterator[tuple[str, str]]:
    """(`Medication/id`, the reference as written) for every one at any depth."""
    if isinstance(value, dict):
        if isinstance(address := value.get("reference"), str) and (found := _MEDICATION.search(address)):
            yield found[1], address
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _cited(inner)
