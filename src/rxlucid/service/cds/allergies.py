"""A chart's allergies, also those that stand among its diagnoses, as texts for the safety check."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from rxlucid.drugs.alerts import NotADrugAllergy, Unchecked
from rxlucid.drugs.allergy_text import Allergen
from rxlucid.drugs.screen import Screen
from rxlucid.records.readers.fhir.elements import allergy_codes, drug_entry
from rxlucid.records.readers.fhir.resources import Resources
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry, leaves_allergies_unknown, map_allergy
from rxlucid.records.readers.pipeline.ledger import Reason
from rxlucid.records.readers.pipeline.meanings import display_name
from rxlucid.records.readers.pipeline.terms import meaning_of
from rxlucid.service.cds.chart import Chart, Json, read_leniently

NOT_ASKED = Unchecked("allergies", "the record says that they are not known")
# Not "allergic" alone: the drug in "allergic rhinitis, on cetirizine" is its treatment.
_OF_AN_ALLERGY = re.compile(r"\ballergy\b|\ballergic (to|reaction)|hypersensitivity|anaphyla", re.IGNORECASE)
_NAMES_AN_ALLERGEN = re.compile(r"\ballerg\w+ to\b", re.IGNORECASE)
_DENIAL = re.compile(r"no known\b", re.IGNORECASE)


class Allergies(NamedTuple):
    texts: list[str]
    unchecked: list[Unchecked]  # Records that are malformed, or that say nobody asked.


def read_allergies(chart: Chart, screen: Screen) -> Allergies:
    resources, unchecked = read_leniently(chart.bundle("allergies")["entry"])
    listed = _standing(resources)
    if listed and all(map(leaves_allergies_unknown, listed)):
        unchecked.append(NOT_ASKED)
    diagnosed, unread = read_leniently(_diagnosed(chart, screen))
    # The parts are the substances of an allergy's reactions.
    concepts = (
        one for entry in (*listed, *_standing(diagnosed)) for one in (entry._replace(parts=()), *entry.parts)
    )
    texts = dict.fromkeys(text for one in concepts for text in _texts(one, screen))
    return Allergies(list(texts), unchecked + unread)


def _diagnosed(chart: Chart, screen: Screen) -> Iterator[Json]:
    """A Bundle entry with an AllergyIntolerance for each Condition that records a drug allergy."""
    for condition in (entry["resource"] for entry in chart.entries.get("conditions", ())):
        with suppress(AttributeError, TypeError):  # A code of the wrong shape names no allergen.
            concept = condition.get("code")
            is_coded = bool(allergy_codes(concept))
            if is_coded or any(_is_drug_allergy(name or "", screen) for name in drug_entry(concept).names):
                # An EHR may close a visit's Z88 with the visit, so that one counts even if it is resolved.
                kept = ("subject", "code", "verificationStatus", *(() if is_coded else ("clinicalStatus",)))
                allergy = {key: condition.get(key) for key in kept}
                yield {"resource": {"resourceType": "AllergyIntolerance", **allergy}}


def _is_drug_allergy(diagnosis: str, screen: Screen) -> bool:
    if not _OF_AN_ALLERGY.search(diagnosis):
        return False
    allergy = screen.allergy(diagnosis)
    if any(one.covers and not one.misspelt for one in allergy.allergens):
        return True
    return bool(_NAMES_AN_ALLERGEN.search(diagnosis)) and not isinstance(allergy.unchecked, NotADrugAllergy)


def _standing(resources: Resources) -> list[DrugEntry]:
    return [record.detail for record in resources.records["AllergyIntolerance"].values() if not record.drop]


def _texts(concept: DrugEntry, screen: Screen) -> list[str]:
    """What the importer makes of it, and each name that holds, or may hold, a further allergen."""
    meaning, names = map_allergy(concept), list(filter(None, concept.names))
    if not meaning.codes:
        if meaning.drop is Reason.NO_CODE:
            return ["unnamed allergen"]
        # Beside a code for "none", these words may name an allergen that we do not know.
        return [one for one in names if not (meaning_of("allergy", display_name(one)) or _DENIAL.match(one))]
    texts, covered = [], set[Allergen]()
    for text in (*(code for code, _ in meaning.codes), *names):
        allergy = screen.allergy(text)
        is_partly_read = allergy.allergens and allergy.unchecked
        if is_partly_read or not covered.issuperset(allergy.allergens):
            texts.append(text)
            covered.update(allergy.allergens)
    return texts or [code for code, _ in meaning.codes]
