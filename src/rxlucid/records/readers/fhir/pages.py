"""Whether the pages of a search are all there."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rxlucid.records.readers.fhir.elements import Json, listed
from rxlucid.records.readers.fhir.records import Reference

_PARTIAL = ("incomplete", "suppressed", "throttled", "timeout", "too-costly")  # Codes of an OperationOutcome.
_BACK = ("prev", "previous")
_OF_DRUGS = ("MedicationRequest", "MedicationOrder", "MedicationStatement")
_INCLUDED = ("Medication", "OperationOutcome", "Patient")

Listed = tuple[str, Reference | None]  # A type of resource, and the patient that it is about.


class Page(NamedTuple):
    links: dict[str, str]  # By relation.
    total: int
    matches: int
    has_failed: bool
    holds: frozenset[Listed]


def is_match(entry: Json) -> bool:
    return bool((entry.get("search") or {}).get("mode", "match") == "match")


def count_matches(entries: Iterable[Json], *, of_medications: bool = False) -> int:
    """Those that a search's `total` counts. Some servers do not say that a Medication was only included."""
    kinds = Counter(entry["resource"].get("resourceType") for entry in entries if is_match(entry))
    return kinds.total() - kinds["OperationOutcome"] - (0 if of_medications else kinds["Medication"])


def reports_failure(resource: Json) -> bool:
    return resource.get("resourceType") == "OperationOutcome" and any(
        issue.get("severity") in ("error", "fatal") or issue.get("code") in _PARTIAL
        for issue in listed(resource.get("issue"))
    )


def page_of(bundle: Json, holds: list[Listed]) -> Page:
    links = {link.get("relation"): str(link["url"]) for link in listed(bundle.get("link")) if link.get("url")}
    entries = [entry for entry in listed(bundle.get("entry")) if isinstance(entry.get("resource"), dict)]
    total, kinds = bundle.get("total"), {entry["resource"].get("resourceType") for entry in entries}
    is_of_drugs_alone = not kinds.isdisjoint(_OF_DRUGS) and kinds <= {*_OF_DRUGS, *_INCLUDED}
    is_of_drugs_alone &= links.keys().isdisjoint(_BACK)  # Or it is the last page of $everything.
    return Page(
        links,
        total if isinstance(total, int) else 0,
        count_matches(entries, of_medications=not is_of_drugs_alone),
        any(reports_failure(entry["resource"]) for entry in entries),
        frozenset(holds),
    )


def cut_short(pages: list[Page]) -> Iterator[list[Page]]:
    """The pages of each search that lacks one, or has fewer matches than its total."""
    by_address = {page.links["self"]: page for page in pages if "self" in page.links}
    led_to = {page.links["next"] for page in pages if "next" in page.links}
    for first in (page for page in pages if page.links.get("self") not in led_to):
        search = [first]
        while len(search) <= len(pages) and (onward := by_address.get(search[-1].links.get("next", ""))):
            search.append(onward)
        if (
            "next" in search[-1].links
            or not first.links.keys().isdisjoint(_BACK)
            or max(page.total for page in search) > sum(page.matches for page in search)
            or any(page.has_failed for page in search)
        ):
            yield search
